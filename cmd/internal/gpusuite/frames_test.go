package gpusuite

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"slices"
	"testing"

	"dlaforge/builder"
	"dlaforge/builder/enginetest"
	"dlaforge/builder/manifest"
	"dlaforge/calibrate/dataset"
	"dlaforge/calibrate/predict"
	"dlaforge/internal/nvidia/trtlog"
	"dlaforge/onnx"
	"dlaforge/onnx/ort"
	"dlaforge/onnx/preprocess"
)

//go:embed testdata/frames_peer.py
var framesPeer string

const (
	detectorSide = 640
	spotsIoU     = "0.45"
	spotsFile    = "pictures/0.png"
)

// frameToBoxes writes plain.onnx, frames.onnx for 1080p frames, and that many pictures. It returns the number of objects on each.
func (l *lab) frameToBoxes(source *onnx.Model, pictures int, flags ...string) (objects int) {
	l.must(source.Save("plain.onnx"))
	for variant := range pictures {
		objects = enginetest.SaveSpots(l, fmt.Sprintf("pictures/%d.png", variant), detectorSide, variant)
	}
	l.addFrame("plain.onnx", "1920x1080", append(flags, "--iou", spotsIoU)...)
	return objects
}

// addFrame writes frames.onnx, which goes from a frame of that size to boxes and is otherwise the model as it was.
func (l *lab) addFrame(model, size string, flags ...string) {
	l.exits(0, "dlaforge", append([]string{
		"rewrite", model, "-o", "frames.onnx", "--frame", size, "--nms", "--board", "host", "--tensorrt", l.release(), "--only", "none", "--no-check",
	}, flags...)...)
}

func (l *lab) boxesOf(model, picture string, flags ...string) []predict.Box {
	return dlaforge[predict.Report](l, append([]string{"run", model, picture}, flags...)...).Results[0].Boxes
}

// expectBoxes allows that many of the frame's pixels in corners and keypoints, and that much in a score.
func (l *lab) expectBoxes(got, want []predict.Box, objects int, pixels, score float64) {
	l.Helper()
	coordinates := func(b predict.Box) []float32 { return append(slices.Concat(b.Keypoints...), b.XYXY[:]...) }
	if len(got) != objects || len(want) != objects {
		l.Errorf("of %d objects, the engine finds %d and the reference %d: %v", objects, len(got), len(want), got)
	}
	for _, w := range want {
		if !slices.ContainsFunc(got, func(g predict.Box) bool {
			return g.Class.Class == w.Class.Class && math.Abs(float64(g.Score-w.Score)) <= score &&
				slices.EqualFunc(coordinates(g), coordinates(w), func(a, b float32) bool { return math.Abs(float64(a-b)) <= pixels })
		}) {
			l.Errorf("the engine lacks %v; it finds %v", w, got)
		}
	}
}

func TestFrameToBoxes(t *testing.T) {
	l := newLab(t)
	objects := l.frameToBoxes(enginetest.Detector(t, detectorSide, 2), 3)
	want := l.boxesOf("plain.onnx", spotsFile, "--iou", spotsIoU)
	for _, c := range []struct {
		precision, flag string
		pixels, score   float64
	}{{"fp16", "--no-tune", 1.5, 0.01}, {"fp16", "--obey-precisions", 1.5, 0.01}, {"int8", "--no-tune", 3, 0.1}} {
		t.Run(c.precision+c.flag, func(t *testing.T) {
			l := l.in(t)
			built := dlaforge[*builder.Result](l, append(l.buildArguments("frames", c.precision), "--data", "pictures", "--no-rewrite", c.flag)...)
			if built.Verified.Status != manifest.Passed || built.Inputs[0].DType != "uint8" {
				t.Errorf("the input is %s, and the check %s: %s", built.Inputs[0].DType, built.Verified.Status, built.Unverified)
			}
			// The rows that the NMS plugin's boxes carry do not fit in FP16.
			if log := trtlog.ParseText(string(l.read("frames", manifest.LogFile))); slices.ContainsFunc(log.Problems, func(p trtlog.Problem) bool {
				return p.ID == trtlog.PrecisionIgnored
			}) {
				t.Errorf("TensorRT ignores a constraint: %v", built.Notices)
			}
			l.expectBoxes(l.boxesOf("frames", spotsFile), want, objects, c.pixels, c.score)
		})
	}
}

// Three pictures fill one batch of two, and half of the next.
func TestBoxesOfABatch(t *testing.T) {
	l := newLab(t)
	objects := l.frameToBoxes(enginetest.Detector(t, detectorSide, 2), 3, "--batch", "2")
	l.wantVerified(dlaforge[*builder.Result](l, append(l.buildArguments("frames", "fp16"), "--data", "pictures", "--no-rewrite")...))
	results := dlaforge[predict.Report](l, "run", "frames", "pictures").Results
	if len(results) != 3 {
		t.Fatalf("three pictures give %d results", len(results))
	}
	for _, result := range results {
		l.expectBoxes(result.Boxes, l.boxesOf("plain.onnx", result.Input, "--iou", spotsIoU), objects, 1.5, 0.01)
	}
}

// BenchmarkFrameToBoxes sets an engine that goes from a 1080p frame to boxes against the same network between OpenCV's preprocessing
// and Ultralytics' NMS on the CPU. Both sides are sums of medians, with the copies to and from the GPU. The speedup is to be 3 or more.
// It needs a Python with ultralytics, which PYTHON may name.
func BenchmarkFrameToBoxes(b *testing.B) {
	l := newLab(b)
	source := enginetest.Detector(b, detectorSide, 64)
	objects := l.frameToBoxes(source, 1)
	for _, dir := range []string{"frames", "plain"} {
		dlaforge[*builder.Result](l, append(l.buildArguments(dir, "fp16"), "--no-rewrite", "--no-verify")...)
	}
	got := l.boxesOf("frames", spotsFile)
	l.expectBoxes(got, l.boxesOf("plain.onnx", spotsFile, "--iou", spotsIoU), objects, 3, 0.02)

	measure, rounds := []string{"--end-to-end", "--picture", spotsFile}, map[string][]float64{}
	for b.Loop() {
		inside, outside := l.bench(append(measure, "frames")...).Engines[0], l.bench(append(measure, "plain")...).Engines[0]
		peer := l.runPeer(source)
		l.expectBoxes(got, peer.Boxes, objects, 3, 0.02)
		ours, theirs := inside.EndToEnd.TotalMS, peer.PreprocessMS+outside.Latency.Median+peer.NMSMS
		fmt.Fprintf(b.Output(), "ours %.3f ms; the peer %.3f + %.3f + %.3f ms\n", ours, peer.PreprocessMS, outside.Latency.Median, peer.NMSMS)
		for unit, value := range map[string]float64{
			"ms": ours, "speedup": theirs / ours, "cpu-steps-ms": outside.EndToEnd.TotalMS,
			"peer-ms": theirs, "peer-preprocess-ms": peer.PreprocessMS, "peer-engine-ms": outside.Latency.Median, "peer-nms-ms": peer.NMSMS,
		} {
			rounds[unit] = append(rounds[unit], value)
		}
	}
	b.ReportMetric(0, "ns/op")
	for unit, values := range rounds {
		b.ReportMetric(median(values), unit)
	}
}

type peerResult struct {
	PreprocessMS float64       `json:"preprocess_ms"`
	NMSMS        float64       `json:"nms_ms"`
	Boxes        []predict.Box `json:"boxes"`
}

// runPeer gives the peer the picture, and the source's output for it.
func (l *lab) runPeer(source *onnx.Model) (result peerResult) {
	picture, err := dataset.ReadPicture(spotsFile)
	l.must(err)
	description, _ := preprocess.Preset("ultralytics")
	dims := []int64{1, 3, detectorSide, detectorSide}
	pipeline, err := description.For("images", onnx.Float32, dims)
	l.must(err)
	input := make([]byte, pipeline.Bytes())
	pipeline.Apply(picture, input)
	library, err := ort.Load(l.Context(), l.onnxRuntime)
	l.must(err)
	outputs, err := ort.RunChain(library, []*onnx.Tensor{onnx.NewTensor("images", onnx.Float32, dims, input)}, source)
	l.must(err)
	output, err := outputs[0].Bytes()
	l.must(cmp.Or(err, os.WriteFile("output.bin", output, 0o666), os.WriteFile("peer.py", []byte(framesPeer), 0o666)))
	l.must(json.Unmarshal(l.exits(0, cmp.Or(os.Getenv("PYTHON"), "python3"), "peer.py", spotsFile, "output.bin", fmt.Sprint(detectorSide), spotsIoU), &result))
	return result
}
