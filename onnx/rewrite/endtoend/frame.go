package endtoend

import (
	"cmp"
	"image"
	"math"
	"slices"

	"dlaforge/internal/fault"
	"dlaforge/onnx"
	"dlaforge/onnx/head"
	"dlaforge/onnx/preprocess"
	"dlaforge/onnx/rewrite/edit"
)

// The sides of a frame lie between these. A smaller one could be taken for the channels.
const shortestSide, longestSide = 8, 8192

// Frame describes the input that AddFrame makes, which is images x Height x Width x 3.
type Frame struct {
	Width, Height int
	// Color is RGB or BGR.
	Color preprocess.Color
	// DType is uint8, or float32 for a TensorRT that lacks it.
	DType onnx.DType
}

// Check refuses a frame that makes no sense.
func (f Frame) Check() error {
	if min(f.Width, f.Height) < shortestSide || max(f.Width, f.Height) > longestSide {
		return fault.Inputf("each side of a frame must be from %d to %d pixels, and %dx%d is not", shortestSide, longestSide, f.Width, f.Height)
	}
	if f.Color != preprocess.RGB && f.Color != preprocess.BGR {
		return fault.Inputf("a frame's colour order is rgb or bgr, not %q", f.Color)
	}
	return nil
}

// AddFrame returns m with a frame in place of the input that takes pictures, which the new nodes make as d says.
// If m ends in the outputs of AddNMS, those are moved to the frame's pixels.
func AddFrame(m *onnx.Model, f Frame, d preprocess.Description) (*onnx.Model, error) {
	g, err := edit.Open(m)
	if err == nil {
		err = cmp.Or(f.Check(), g.Upgrade(oldestOpset))
	}
	if err != nil {
		return nil, err
	}
	input, pipeline, err := pictureInput(g, d)
	if err != nil {
		return nil, err
	}
	r := resizer{writer{g, framePrefix}, f, pipeline, pipeline.Place(f.Width, f.Height)}
	// Integers can only be cast, which then does no harm.
	dtype := input.DType
	if !dtype.IsFloat() {
		if dtype = onnx.Float32; slices.ContainsFunc(g.Readers(input.Name), func(n *onnx.Node) bool { return !n.Is("Cast") }) {
			return nil, fault.Input("frame.integers", "the model computes on its input %q as %s, which resized pixels are not", input.Name, input.DType).
				WithHint("export it with a floating-point input")
		}
	}
	frame, batch := g.Fresh("frame"), onnx.Dim{Size: 1}
	x := frame
	if f.DType != onnx.Float32 {
		x = r.cast(frame, onnx.Float32)
	}
	if x = r.normalize(r.resize(x)); len(input.Shape) == 3 {
		x = r.reshape(x, g.Dims(input.Name)...)
	} else {
		batch = input.Shape[0]
	}
	if dtype != onnx.Float32 {
		x = r.cast(x, dtype)
	}
	g.Rename(x, input.Name)
	*input = onnx.Value{Name: frame, Type: onnx.Type{DType: f.DType, Shape: append(onnx.Shape{batch}, onnx.ShapeOf(int64(f.Height), int64(f.Width), 3)...)}}
	if m.Meta(head.SelectionKey) != "" {
		r.moveBoxes()
	}
	if err := r.describeInput(); err != nil {
		return nil, err
	}
	return r.finish(preprocess.FrameKey, head.Resized{
		FrameWidth: f.Width, FrameHeight: f.Height, Width: pipeline.Width, Height: pipeline.Height,
		Placed: [4]int{r.placed.Min.X, r.placed.Min.Y, r.placed.Max.X, r.placed.Max.Y}, Preprocess: pipeline.Description,
	})
}

func pictureInput(g *edit.Graph, d preprocess.Description) (found *onnx.Value, pipeline *preprocess.Pipeline, refusal error) {
	refusal = fault.Inputf("the model has no input that takes pictures")
	for _, input := range slices.Backward(g.Model.Graph.Inputs) {
		dims := g.Dims(input.Name)
		if len(dims) == 4 {
			dims[0] = 1
		}
		bound, err := d.For(input.Name, input.DType, dims)
		switch {
		case len(dims) >= 3 && slices.Contains(dims, -1):
			refusal = fault.Input("frame.shape", "the input %q has no fixed size to resize frames to", input.Name).
				WithHint("give it one with %s", fault.Shape)
		case err != nil:
			refusal = err
		case found != nil:
			return nil, nil, fault.Inputf("both %q and %q take pictures, and a frame can replace one input only", input.Name, found.Name)
		default:
			found, pipeline = input, bound
		}
	}
	if found == nil {
		return nil, nil, refusal
	}
	return found, pipeline, nil
}

// resizer writes in ONNX what a preprocess.Pipeline does to a picture of the frame's size, except that it rounds nothing to 8 bits.
type resizer struct {
	writer
	frame    Frame
	pipeline *preprocess.Pipeline
	// placed is where the frame lies in the network's input.
	placed image.Rectangle
}

// resize takes and gives images x height x width x 3. It gathers the rows and columns that the filter reads, where a Resize node
// would need the whole frame transposed first, and lacks Pillow's filters in TensorRT.
func (r resizer) resize(x string) string {
	columns, rows := r.pipeline.Taps(r.frame.Width, r.frame.Height)
	x = r.blend(r.blend(x, 1, r.frame.Height, rows), 2, r.frame.Width, columns)
	if r.pipeline.Description.Filter == preprocess.PillowBicubic {
		x = r.clip(x, 0, math.MaxUint8)
	}
	return x
}

// blend sums, along one axis, the first source pixel of each new one times its weight, the second, and so on.
func (r resizer) blend(x string, axis, length int, taps []preprocess.Tap) (sum string) {
	longest := len(slices.MaxFunc(taps, func(a, b preprocess.Tap) int { return len(a.Weights) - len(b.Weights) }).Weights)
	if longest == 1 && len(taps) == length && taps[length-1].First == length-1 && taps[0].First == 0 {
		return x
	}
	count := int64(len(taps))
	for step := range longest {
		indices, weights := make([]int64, count), make([]float32, count)
		for i, tap := range taps {
			if indices[i] = int64(min(tap.First+step, length-1)); step < len(tap.Weights) {
				weights[i] = tap.Weights[step]
			}
		}
		term := r.gather(x, axis, r.int32s([]int64{count}, indices...))
		if longest > 1 {
			dims := []int64{1, 1, 1, 1}
			dims[axis] = count
			term = r.op("Mul", term, r.floats(dims, weights...))
		}
		if step > 0 {
			term = r.op("Add", sum, term)
		}
		sum = term
	}
	return sum
}

// normalize takes the resized picture to the network's colours, layout, size and range.
func (r resizer) normalize(x string) string {
	d, channelAxis, heightAxis := r.pipeline.Description, 3, 1
	if d.Layout == preprocess.NCHW {
		x, channelAxis, heightAxis = r.transpose(x, 0, 3, 1, 2), 1, 2
	}
	byChannel := func(values []float32) string {
		dims := []int64{1, 1, 1, 1}
		dims[channelAxis] = int64(len(values))
		return r.floats(dims, values...)
	}
	switch luma := []float32{0.299, 0.587, 0.114}; {
	case d.Color == preprocess.Gray:
		if r.frame.Color == preprocess.BGR {
			slices.Reverse(luma)
		}
		x = r.sum(r.op("Mul", x, byChannel(luma)), int64(channelAxis))
	case d.Color != r.frame.Color:
		x = r.gather(x, channelAxis, r.int32s([]int64{3}, 2, 1, 0))
	}
	gains, biases, borders := make([]float32, d.Channels()), make([]float32, d.Channels()), make([]float32, d.Channels())
	for c := range gains {
		gain, bias := d.Affine(c)
		gains[c], biases[c], borders[c] = float32(gain), float32(bias), float32(float64(d.Pad)*gain+bias)
	}
	scale := func(x string) string {
		if x = r.op("Mul", x, byChannel(gains)); slices.ContainsFunc(biases, func(bias float32) bool { return bias != 0 }) {
			x = r.op("Add", x, byChannel(biases))
		}
		return x
	}
	// Before the padding, TensorRT fuses the scaling into the resizing. But Pad takes only one value for all channels.
	if slices.Min(borders) == slices.Max(borders) {
		return r.pad(scale(x), heightAxis, borders[0])
	}
	return scale(r.pad(x, heightAxis, float32(d.Pad)))
}

// pad fills the network's input around the resized frame.
func (r resizer) pad(x string, heightAxis int, value float32) string {
	pads := make([]int64, 8)
	pads[heightAxis], pads[heightAxis+4] = int64(max(r.placed.Min.Y, 0)), int64(max(r.pipeline.Height-r.placed.Max.Y, 0))
	pads[heightAxis+1], pads[heightAxis+5] = int64(max(r.placed.Min.X, 0)), int64(max(r.pipeline.Width-r.placed.Max.X, 0))
	if slices.Max(pads) == 0 {
		return x
	}
	return r.op("Pad", x, r.ints(pads...), r.scalar(value))
}

// describeInput says how other pictures become frames, as for calibration: they are fitted to the frame the way the frame is to the network.
func (r resizer) describeInput() error {
	inner := r.pipeline.Description
	d, err := preprocess.Description{
		Name: "frame", Resize: inner.Resize, Filter: inner.Filter, Anchor: inner.Anchor, Pad: inner.Pad, Truncate: inner.Truncate,
		Color: r.frame.Color, Layout: preprocess.NHWC,
	}.Checked()
	if err == nil {
		preprocess.Describe(r.Model, d)
	}
	return err
}

// moveBoxes takes the selected boxes from the network's pixels to the frame's, as head.Boxes does.
func (r resizer) moveBoxes() {
	w := writer{r.Graph, boxesPrefix}
	width, height := float32(r.frame.Width), float32(r.frame.Height)
	gainX, gainY := width/float32(r.placed.Dx()), height/float32(r.placed.Dy())
	left, top := float32(r.placed.Min.X), float32(r.placed.Min.Y)
	for _, output := range w.Model.Graph.Outputs {
		var start, gain, limit []float32
		switch output.Name {
		case head.BoxesOutput:
			start, gain, limit = []float32{left, top, left, top}, []float32{gainX, gainY, gainX, gainY}, []float32{width, height, width, height}
		case head.RotatedOutput:
			start, gain = []float32{left, top, 0, 0, 0}, []float32{gainX, gainY, gainX, gainY, 1}
		case head.KeypointsOutput:
			each := output.Shape[3].Size
			start, gain, limit = []float32{left, top, 0}[:each], []float32{gainX, gainY, 1}[:each], []float32{width, height, 1}[:each]
		default:
			continue
		}
		x := w.op("Mul", w.op("Sub", vacate(w.Graph, output.Name), w.row(start...)), w.row(gain...))
		if limit != nil {
			x = w.op("Min", w.op("Relu", x), w.row(limit...))
		}
		isBox := w.op("Greater", w.reshape(head.ScoresOutput, []int64{0, 0, 1, 1}[:len(output.Shape)]...), w.scalar(0))
		w.Rename(w.op("Where", isBox, x, w.scalar(0)), output.Name)
	}
}
