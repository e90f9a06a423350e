package endtoend_test

import (
	"fmt"
	"image"
	"image/color"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"dlaforge/onnx"
	"dlaforge/onnx/head"
	"dlaforge/onnx/onnxtest"
	"dlaforge/onnx/ort/orttest"
	"dlaforge/onnx/parser"
	"dlaforge/onnx/parser/parsertest"
	"dlaforge/onnx/preprocess"
	"dlaforge/onnx/rewrite/endtoend"
)

// noise returns a picture, and the same as a frame for m, made as its metadata says.
func noise(m *onnx.Model, f endtoend.Frame) (image.Image, *onnx.Tensor) {
	picture, random := image.NewNRGBA(image.Rect(0, 0, f.Width, f.Height)), rand.New(rand.NewPCG(1, 2))
	level := func() uint8 { return uint8(40 + random.IntN(176)) }
	for i := range f.Width * f.Height {
		picture.SetNRGBA(i%f.Width, i/f.Width, color.NRGBA{level(), level(), level(), 255})
	}
	d, _, _ := preprocess.Resolve(m, preprocess.Request{Spec: "caffe"})
	dims := []int64{1, int64(f.Height), int64(f.Width), 3}
	return picture, prepared(must(d.For("frame", f.DType, dims)), picture, "frame", f.DType, dims)
}

func prepared(p *preprocess.Pipeline, picture image.Image, name string, dtype onnx.DType, dims []int64) *onnx.Tensor {
	data := make([]byte, p.Bytes())
	p.Apply(picture, data)
	return onnx.NewTensor(name, dtype, dims, data)
}

func TestFrameBecomesWhatThePipelineMakes(t *testing.T) {
	descriptions := []preprocess.Description{{Filter: preprocess.Nearest}, {Filter: preprocess.PillowBicubic, Resize: preprocess.Letterbox}}
	for _, name := range preprocess.Presets() {
		d, _ := preprocess.Preset(name)
		descriptions = append(descriptions, d)
	}
	bordersDiffer, _ := preprocess.Preset("caffe")
	bordersDiffer.Resize, bordersDiffer.Pad = preprocess.Letterbox, 114
	descriptions = append(descriptions, bordersDiffer)
	frames := []endtoend.Frame{
		{Width: 96, Height: 54, Color: preprocess.RGB, DType: onnx.Uint8}, {Width: 41, Height: 77, Color: preprocess.BGR, DType: onnx.Uint8},
		{Width: 32, Height: 24, Color: preprocess.RGB, DType: onnx.Float32}, {Width: 17, Height: 9, Color: preprocess.BGR, DType: onnx.Uint8},
	}
	for i, d := range descriptions {
		for j, f := range frames {
			input := []struct {
				dtype onnx.DType
				dims  []int64
			}{{onnx.Float32, []int64{1, 3, 24, 32}}, {onnx.Float32, []int64{1, 24, 32, 3}}, {onnx.Float16, []int64{3, 24, 32}}, {onnx.Float32, []int64{1, 1, 24, 32}},
				{onnx.Uint8, []int64{1, 24, 32, 3}}}[(i+j)%5]
			pipeline, err := d.For("image", input.dtype, input.dims)
			if err != nil {
				input.dtype, input.dims = onnx.Float32, []int64{1, 3, 24, 32}
				pipeline = must(d.For("image", input.dtype, input.dims))
			}
			b := onnxtest.New([]int64{9, 13, 18}[j%3])
			source := b.Model(t, b.Node("seen", "Cast", onnxtest.Attrs{"to": int64(onnx.Float32)}, b.TypedInput("image", input.dtype, input.dims...)))
			m := must(endtoend.AddFrame(source, f, d))
			picture, frame := noise(m, f)
			want, got := must(prepared(pipeline, picture, "", input.dtype, input.dims).Floats()), must(orttest.Run(t, m, frame)[0].Floats())
			// The pipeline rounds to 8 bits: once, or up to three times with Pillow's filters and grey.
			gain, _ := pipeline.Description.Affine(0)
			if !slices.EqualFunc(want, got, func(a, b float32) bool { return math.Abs(float64(a-b)) < 1.5*gain }) {
				t.Errorf("%s, from %+v to %v: got %v..., want %v...", pipeline.Description, f, input, got[:6], want[:6])
			}
			for _, release := range parsertest.Releases {
				refusal := fmt.Sprint(parser.Refusal(must(parser.Adapt(m, release)).Errors, release))
				if parser.Has(f.DType, release) != (refusal == "<nil>") || refusal != "<nil>" && !strings.Contains(refusal, "rewrite --frame") {
					t.Errorf("%+v on %s: %s", f, release, refusal)
				}
			}
		}
	}
}

func TestClassMapOfAFrameLiesOnThePicture(t *testing.T) {
	b := onnxtest.New(13)
	pool := onnxtest.Attrs{"kernel_shape": []int64{2, 2}, "strides": []int64{2, 2}}
	source := b.Model(t, b.Node("scores", "AveragePool", pool, b.Input("image", 1, 3, 32, 32)))
	d, _ := preprocess.Preset("ultralytics")
	f := endtoend.Frame{Width: 320, Height: 160, Color: preprocess.RGB, DType: onnx.Uint8}
	// The frame's upper quarter is green, and the rest blue.
	pixels := slices.Concat(slices.Repeat([]byte{0, 255, 0}, 320*40), slices.Repeat([]byte{0, 0, 255}, 320*120))
	e := observe(t, must(endtoend.AddFrame(source, f, d)), onnx.NewTensor("frame", onnx.Uint8, []int64{1, 160, 320, 3}, pixels))
	h := must(head.Recognize(e))
	want := slices.Concat(slices.Repeat([]int32{1}, 320*40), slices.Repeat([]int32{2}, 320*120))
	if got := h.Mask(e.Outputs, 0, h.Stretched(320, 160)); !slices.Equal(got, want) {
		t.Errorf("blue starts in row %d, want 40", slices.Index(got, 2)/320)
	}
}
