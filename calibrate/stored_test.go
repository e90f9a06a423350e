package calibrate_test

import (
	"math"
	"path/filepath"
	"slices"
	"testing"

	"dlaforge/calibrate"
	"dlaforge/onnx"
	"dlaforge/onnx/onnxtest"
	"dlaforge/onnx/ort/orttest"
	"dlaforge/onnx/rewrite"
	"dlaforge/profiles"
)

// The tensor that the pool reads has one channel 300 times the others, and no convolution reads it.
func TestAWeaklyTypedGPURoundsBetweenConvolutions(t *testing.T) {
	orttest.Load(t)
	b := onnxtest.New(13)
	gains := func(first float32) string {
		return b.Constant(onnx.FloatTensor("", onnx.Float32, []int64{1, 4, 1, 1}, []float32{first, 1, 1, 1}))
	}
	x := b.Conv("stem", b.Input("x", 1, 3, 8, 8), 3, 4, 1)
	x = b.Node("up", "Mul", nil, b.Node("add", "Add", nil, b.Conv("left", x, 4, 4, 1), b.Conv("right", x, 4, 4, 1)), gains(300))
	x = b.Node("down", "Mul", nil, b.Node("pool", "MaxPool", onnxtest.Attrs{"kernel_shape": []int64{2, 2}}, x), gains(1.0/300))
	m := b.Model(t, b.Conv("head", x, 4, 4, 1))

	simulate := func(m *onnx.Model, board string) *calibrate.Accuracy {
		target := must(must(profiles.Load()).Resolve(profiles.Spec{Board: board}))
		o := calibrate.Options{Data: pictures(t), Target: target, Metric: "snr_db", Method: calibrate.MinMax}
		return must(calibrate.Run(t.Context(), m, filepath.Join(t.TempDir(), "scales"), o)).Accuracy
	}
	for _, m := range []*onnx.Model{m, must(rewrite.ToFP16(m, rewrite.FP16Options{}))} {
		got := simulate(m, "orin-nano-8gb")
		if worst := got.Worst[0]; got.SNR > 15 || !slices.Contains(worst.Nodes, "up") || math.Abs(worst.SNR-got.SNR) > 3 {
			t.Errorf("the model has %.1f dB, and its noisiest layer is %+v", got.SNR, worst)
		}
	}
	if got := simulate(m, "thor-t5000"); got.SNR < 25 {
		t.Errorf("a strongly typed engine rounds only at Q/DQ nodes, but the model has %.1f dB", got.SNR)
	}
}
