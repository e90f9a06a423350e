package gpusuite

import (
	"flag"
	"math"
	"slices"
	"testing"

	"dlaforge/builder"
	"dlaforge/builder/enginetest"
	"dlaforge/onnx"
)

var (
	tuneModel = flag.String("tune-model", "", "the absolute path of a trained model to tune, in place of the generated one")
	tuneData  = flag.String("tune-data", "", "the absolute path of its data; pictures need preprocessing in the model's metadata")
)

// The two builds have the same convolutions, so the second finds their kernels in the timing cache.
// Precisions are obeyed, since a large GPU would otherwise choose FP32 for small layers.
func TestTuningHelpsARealEngine(t *testing.T) {
	const leastGain, mostUnderSimulation = 3, 3 // decibels
	l := newLab(t)
	m, data := l.modelToTune()
	measure := func(dir string, flags ...string) (built *builder.Result, engine float64) {
		built = l.build(dir, m, "int8", slices.Concat(data, flags, []string{"--metric", "snr", "--no-verify", "--obey-precisions"})...)
		if *tuneModel == "" {
			l.wantKernel(dir, "mix", "Int8")
		}
		v := dlaforge[builder.Verification](l, "verify", dir, "--metric", "snr", "--no-gate")
		simulated := built.Calibration.Accuracy.SNR
		t.Logf("%s: the engine has %.1f dB on %d held-back samples, and the simulation %.1f; they are %.1f dB apart",
			dir, v.SNR, v.Samples, simulated, math.Abs(v.SNR-simulated))
		if v.SNR < simulated-mostUnderSimulation {
			t.Errorf("%s: the engine is much worse than its simulation", dir)
		}
		return built, v.SNR
	}
	_, before := measure("plain", "--no-tune")
	tuned, after := measure("tuned")
	if !slices.Contains(tuned.Model.Rewrites, "tune") {
		t.Fatalf("the build did not tune the model; its rewrites are %q", tuned.Model.Rewrites)
	}
	if after < before+leastGain {
		t.Errorf("tuning takes the engine from %.1f dB to %.1f", before, after)
	}
}

func (l *lab) modelToTune() (m *onnx.Model, dataFlags []string) {
	if *tuneModel == "" {
		m = enginetest.UnevenBlocks(l)
		return m, l.data(m, 60)
	}
	m, err := onnx.Load(*tuneModel)
	l.must(err)
	l.Cleanup(func() { l.must(m.Close()) })
	return m, []string{"--data", *tuneData}
}
