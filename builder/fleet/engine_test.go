package fleet

import (
	"testing"

	"dlaforge/builder"
	"dlaforge/builder/fleet/internal/job"
	"dlaforge/builder/fleet/project"
	"dlaforge/calibrate"
	"dlaforge/internal/fault"
)

func TestAllowLowAccuracyPublishesNoBrokenEngine(t *testing.T) {
	e := &engine{source: &source{settings: &project.Model{}}}
	e.source.settings.Gates.AllowLowAccuracy = true
	found := &builder.Verification{
		Metric: "box_recall", Value: 0.1, Interval: &calibrate.Interval{0.07, 0.15}, Floor: new(0.7), Samples: 200, HeldBack: true,
	}
	for simulated, code := range map[float64]int{0.12: 0, 0.95: fault.CodeGate} {
		fit := fitted{Simulated: &calibrate.Accuracy{Metric: found.Metric, Value: simulated, Samples: found.Samples}}
		if _, err := e.checkAccuracy(built{result: job.Result{Verification: found}}, fit); fault.ExitCode(err) != code {
			t.Errorf("with %g simulated: got %v, want exit code %d", simulated, err, code)
		}
	}
}
