package gpusuite

import (
	"os"
	"path/filepath"
	"testing"

	"dlaforge/builder"
	"dlaforge/internal/testenv"
)

// These tests build other people's models, so they skip where ../shared is absent.

// buildShared builds a model of ../shared into the folder "engine", and wants the check at the end of the build to pass.
func (l *lab) buildShared(name, precision string, flags ...string) *builder.Result {
	l.Helper()
	l.must(os.WriteFile("engine.onnx", l.read(testenv.Shared(l, name)), 0o666))
	built := dlaforge[*builder.Result](l, append(l.buildArguments("engine", precision), flags...)...)
	l.wantVerified(built)
	return built
}

// The layers are so small that a large GPU would choose FP32 for them all, so the precisions are obeyed.
func TestTrainedDigitsInINT8(t *testing.T) {
	l, digits := newLab(t), testenv.Shared(t, "models/trained/mnist500_images.npy")
	built := l.buildShared("models/trained/mnist_cntk.onnx", "int8", "--data", digits, "--obey-precisions")
	l.wantKernel("engine", "Convolution110", "Int8")
	v := dlaforge[builder.Verification](l, "verify", "engine", "--min-accuracy", "98%")
	t.Logf("%s %.3f and %.1f dB on %d samples; %.1f dB simulated", v.Metric, v.Value, v.SNR, v.Samples, built.Calibration.Accuracy.SNR)
}

// TensorRT 8.5's parser drops the axes of the first model's ReduceMean, and renames a tensor of the second.
func TestModelsThatOldParsersChange(t *testing.T) {
	for _, name := range []string{"faults/mean18.onnx", "models/trained/squeezenet_fp16.onnx"} {
		t.Run(filepath.Base(name), func(t *testing.T) { newLab(t).buildShared(name, "fp16") })
	}
}
