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

// The reference is the source in ONNX Runtime, with resizing, decoding and NMS in Go. The photographs are Ultralytics' examples.
func TestTrainedDetectorsFromFrameToBoxes(t *testing.T) {
	for _, c := range []struct {
		model, preprocess string
		flags             []string
		objects           int
	}{
		{"ultraface_rfb320", "{mean: [127], std: [128]}", nil, 2},
		{"fastestdet", "{color: bgr, scale: 0.00392157}", nil, 3},
		{"yunet_n_dynamic", "{resize: letterbox, color: bgr}", []string{"--shape", "input=1x3x384x640"}, 2},
	} {
		t.Run(c.model, func(t *testing.T) {
			l, photographs := newLab(t), testenv.Tool(t, "serving/ultralytics/assets")
			source, frame := testenv.Shared(t, "models/trained/"+c.model+".onnx"), filepath.Join(photographs, "zidane.jpg")
			l.must(os.WriteFile("preprocess.yaml", []byte(c.preprocess), 0o666))
			flags := append([]string{"--preprocess", "preprocess.yaml", "--score", "0.7"}, c.flags...)
			l.addFrame(source, "1280x720", flags...)
			l.wantVerified(dlaforge[*builder.Result](l, append(l.buildArguments("frames", "fp16"), "--data", photographs)...))
			l.expectBoxes(l.boxesOf("frames", frame), l.boxesOf(source, frame, flags...), c.objects, 3, 0.02)
		})
	}
}

// TensorRT 8.5's parser drops the axes of the first model's ReduceMean, and renames a tensor of the second.
func TestModelsThatOldParsersChange(t *testing.T) {
	for _, name := range []string{"faults/mean18.onnx", "models/trained/squeezenet_fp16.onnx"} {
		t.Run(filepath.Base(name), func(t *testing.T) { newLab(t).buildShared(name, "fp16") })
	}
}
