package calibrate

import (
	"cmp"
	"context"

	"dlaforge/calibrate/accuracy"
	"dlaforge/calibrate/internal/network"
	"dlaforge/calibrate/internal/simulate"
	"dlaforge/internal/fault"
	"dlaforge/onnx"
	"dlaforge/onnx/lineage"
	"dlaforge/onnx/ort"
)

// LowAgreement is a simulated figure that is under 50%.
type LowAgreement struct {
	Metric  string  `yaml:"metric" json:"metric"`
	Value   float64 `yaml:"value" json:"value"`
	Samples int     `yaml:"samples" json:"samples"`
	// FP16 is the figure with no layer in INT8.
	FP16 float64 `yaml:"fp16" json:"fp16"`
}

// CheckAgreement returns an error, whose ExitCode is 3, if calibration found that an engine with these scales would be of no use.
func (s *Scales) CheckAgreement() error {
	if s.LowAgreement == nil {
		return nil
	}
	return s.LowAgreement.failure("simulated INT8")
}

func (low LowAgreement) failure(subject string) error {
	metric, inFP16 := accuracy.Metric(low.Metric), fault.Precision.To("fp16")
	failure := fault.Gate("accuracy.useless", "%s has %s on %d samples; under %g%%, the engine would be wrong more often than right",
		subject, metric.Format(low.Value), low.Samples, 100*accuracy.LeastUseful)
	switch {
	case low.FP16 >= poorFraction:
		failure = failure.WithHint("check the preprocessing, or build with %s, which has %s", inFP16, metric.Format(low.FP16)).
			WithFlagHint("%s with %s keeps only the noisiest layers in FP16", fault.MinAccuracy.To("90%"), fault.Data).
			WithProjectHint("`gates.min_%s: 0.9` keeps only the noisiest layers in FP16", metric)
	case low.FP16 != low.Value:
		failure = failure.WithHint("even %s has only %s", inFP16, metric.Format(low.FP16))
		fallthrough
	default:
		failure = failure.WithHint("if the model was changed, retrain it or build its source")
	}
	return failure.WithFlagHint("%s builds it anyway", fault.MinAccuracy.To(0)).
		WithProjectHint("`gates.allow_low_accuracy: true` builds it anyway")
}

// CheckChanges measures, in floating point, what a model's inexact changes have lost against its true source.
// It is for a build that needs no calibration, and uses the data and the floor of o. It does nothing without data or changes.
// The figure is among the messages. Under the floor, or with none under 50%, there is also an error whose ExitCode is 3.
func CheckChanges(ctx context.Context, m *onnx.Model, o Options) ([]Message, error) {
	if record, err := lineage.Read(m); err != nil || len(record.Inexact) == 0 || !o.HasData() {
		return nil, err
	}
	j, err := newJob(m.Sealed(), o)
	if err != nil {
		return nil, err
	}
	defer j.close()
	j.result.Messages = nil // the caller has told of the shapes
	err = j.checkChanges(ctx)
	return j.result.Messages, err
}

func (j *job) checkChanges(ctx context.Context) (err error) {
	if err := j.openTrueSource(); err != nil || j.trueSource == nil {
		return err
	}
	if j.library, err = ort.Load(ctx, ort.Settings{Library: j.ONNXRuntime, CacheDir: j.CacheDir}); err != nil {
		return err
	}
	if j.HoldBack = 0; j.Samples < 0 || j.Samples > maxHoldBack {
		j.Samples = maxHoldBack
	}
	if err := j.openData(ctx); err != nil {
		return err
	}
	sim := j.simulator()
	sim.Data = j.data
	if err := sim.Start(ctx, accuracy.Metric(j.Metric), j.progress("Running the source")); err != nil {
		return err
	}
	figure, err := sim.Compare(ctx, j.net.Model, j.progress("Running the changed model"))
	if err = cmp.Or(err, figure.Metric.CheckFloor(j.MinAccuracy, j.Metric != "")); err != nil {
		return err
	}
	report := &Accuracy{Metric: string(figure.Metric), Value: figure.Value, SNR: figure.SNR, Samples: j.data.Samples(), Against: j.against}
	j.tell(fault.New("accuracy.changed", "in floating point, the changed model has %s against %s, on %d samples", figure, j.against, report.Samples))
	switch {
	case j.MinAccuracy > 0 && figure.Value < j.MinAccuracy:
		err = fault.Gate("floor.missed", "against %s, the changed model has %s, under the minimum of %g", j.against, figure, j.MinAccuracy).
			WithHint("retrain it, or build its source")
	case j.isUseless(report):
		err = LowAgreement{report.Metric, report.Value, report.Samples, report.Value}.failure("against " + j.against + ", the changed model")
	}
	return err
}

// isUseless leaves a lower floor to the user who set it. Noise alone proves nothing about the task.
func (j *job) isUseless(report *Accuracy) bool {
	return report.Metric != string(accuracy.SNR) && report.Value < min(cmp.Or(j.MinAccuracy, accuracy.LeastUseful), accuracy.LeastUseful)
}

// judge follows the pins. It tells the loss of a changed model from that of INT8, and marks scales that are of no use.
func (j *job) judge(ctx context.Context, sim *simulate.Simulator) error {
	report, scales := j.result.Accuracy, *j.result.Scales // they may be the caller's
	j.result.Scales, scales.LowAgreement = &scales, nil
	isLow := j.isUseless(report)
	if report.Against = j.against; !isLow && j.against == "" {
		return nil
	}
	plain, err := sim.Measure(ctx, network.Layout{}, j.progress("Simulating FP16"))
	if report.FP16 = &plain.Value; isLow {
		scales.LowAgreement = &LowAgreement{Metric: report.Metric, Value: report.Value, Samples: report.Samples, FP16: plain.Value}
	}
	return err
}
