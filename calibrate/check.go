package calibrate

import (
	"context"

	"dlaforge/calibrate/accuracy"
	"dlaforge/calibrate/internal/network"
	"dlaforge/calibrate/internal/simulate"
	"dlaforge/internal/fault"
	"dlaforge/onnx"
	"dlaforge/onnx/head"
)

const (
	// worstLayers is how many the report names.
	worstLayers = 5
	// harmlessSNR is reached by the rounding of FP32 alone.
	harmlessSNR = 100
	// Under poorFraction, or poorSNR in decibels, the user is warned. These are rules of thumb; a floor replaces them.
	poorFraction, poorSNR = 0.9, 20
	// With under fewBoxes, one box is more than 5% of the recall.
	fewBoxes = 20
)

// check measures simulated INT8 on the samples that were held back, and holds it to the floor.
func (j *job) check(ctx context.Context) error {
	if j.data == nil || j.NoCheck {
		return nil
	}
	if j.held.Samples() == 0 {
		if j.hasGate() {
			return fault.Input("floor.no_samples", "%s needs samples to hold back", j.gateSetting()).
				WithHint("give at least %d, or set %s", holdBackShare, fault.HoldBack)
		}
		j.noticef("accuracy is not checked, because that needs at least %d samples", holdBackShare)
		return nil
	}
	if err := j.openTrueSource(); err != nil {
		return err
	}
	sim := j.simulator()
	j.useLabels(sim)
	if err := sim.Start(ctx, accuracy.Metric(j.Metric), j.progress("Running the reference")); err != nil {
		return err
	}
	if err := j.measureAndPin(ctx, sim); err != nil {
		return err
	}
	if err := j.judge(ctx, sim); err != nil {
		return err
	}
	j.warnIfPoor()
	j.doubt(j.result.Accuracy)
	return nil
}

func (j *job) measureAndPin(ctx context.Context, sim *simulate.Simulator) error {
	figure, err := sim.Measure(ctx, j.layout, j.progress("Simulating INT8"))
	if err != nil {
		return err
	}
	if err := j.checkMetric(sim.Metric(), figure); err != nil {
		return err
	}
	report := &Accuracy{Metric: string(figure.Metric), Samples: j.held.Samples(), Worst: []Layer{}}
	if err := j.record(report, figure); err != nil {
		return err
	}
	missed := !j.meets(figure)
	units, wanted := j.net.Units(j.layout), worstLayers
	if missed && j.Plan != nil || j.wantsNoisePins(figure) {
		wanted = len(units)
	}
	ranked, err := sim.Rank(ctx, j.layout, units, wanted, j.progress("Ranking layers"))
	if err != nil {
		return err
	}
	for _, unit := range ranked[:min(len(ranked), worstLayers)] {
		if unit.SNR < harmlessSNR {
			report.Worst = append(report.Worst, Layer{Nodes: unit.Nodes, SNR: unit.SNR})
		}
	}
	j.result.Accuracy = report
	if j.tuned != nil && j.Reference == nil {
		j.noticef("accuracy is measured against the tuned model, so it leaves out what tuning itself changed "+
			"(a signal-to-noise ratio of %.1f dB); `dlaforge tune` reported the whole loss", j.tuned.SNR)
	}
	if j.wantsNoisePins(figure) {
		return j.pinNoisiest(ctx, sim, ranked)
	}
	const pinsMeetIt = "give --plan, so that enough layers can be pinned to FP16 to meet it"
	switch {
	case missed && j.Plan != nil:
		return j.meetFloor(ctx, sim, ranked)
	case report.Labelled != nil && !report.Labelled.Passed:
		j.missed = report.Labelled.Failure("simulated INT8").WithFlagHint(pinsMeetIt)
	case missed:
		j.missed = fault.Gate("floor.missed", "simulated INT8 has %s, under the minimum of %g", figure, j.MinAccuracy).WithFlagHint(pinsMeetIt)
	}
	return nil
}

// warnIfPoor follows judge. If a changed model is poor even in FP16, advice on INT8 would mislead.
func (j *job) warnIfPoor() {
	report := j.result.Accuracy
	figure := accuracy.Figure{Metric: accuracy.Metric(report.Metric), Value: report.Value}
	if j.hasGate() || !isPoor(figure) {
		return
	}
	if j.against != "" && isPoor(accuracy.Figure{Metric: figure.Metric, Value: *report.FP16}) {
		j.tell(fault.New("accuracy.low", "%s against %s is low, and INT8 is not the main cause; a changed model may need retraining", figure, j.against))
		return
	}
	low := fault.New("accuracy.low", "%s is low for INT8", figure).WithHint("check the preprocessing")
	if j.tuned == nil && len(j.net.Trained) == 0 {
		low = low.WithFlagHint("try `dlaforge tune` on the model")
	}
	j.tell(low.WithFlagHint("to keep the noisiest layers in FP16, run `calibrate` with --plan and %s", fault.MinAccuracy).
		WithProjectHint("to keep the noisiest layers in FP16, set a minimum under %s", fault.MinAccuracy))
}

// simulator measures on the samples that were held back.
func (j *job) simulator() *simulate.Simulator {
	var maxima map[string]float32
	if j.result.Scales != nil {
		maxima = j.result.Scales.Maxima()
	}
	return &simulate.Simulator{Library: j.library, Network: j.net, Reference: j.Reference, Data: j.held, Workers: j.Workers, Quantize: j.simulated,
		Request: accuracy.Request{Layout: head.Layout(j.Head), Floor: j.MinAccuracy, Metadata: head.MetadataOf(j.model)},
		Post:    j.post, Rounds: j.rounds, FitsHalf: func(tensor string) bool { return maxima[tensor] > 0 && maxima[tensor] < maxHalf/2 }}
}

func isPoor(figure accuracy.Figure) bool {
	if figure.Metric == accuracy.SNR {
		return figure.Value < poorSNR
	}
	return figure.Value < poorFraction
}

// simulated returns the model whose results stand for the target's.
func (j *job) simulated(layout network.Layout) (*onnx.Model, error) {
	d := j.result.Scales.on(j.net, layout)
	if j.Target.StronglyTyped() {
		return d.qdq()
	}
	return d.weaklyTyped()
}

// rounds reports whether simulated rounds anything in a layout.
func (j *job) rounds(layout network.Layout) bool {
	return j.net.Quantizes(layout) || !j.Target.StronglyTyped() && len(j.net.StoredOnGPU(layout)) > 0
}

// checkMetric keeps a floor from being held against a figure of another kind.
func (j *job) checkMetric(task accuracy.Metric, figure accuracy.Figure) error {
	switch {
	case task != figure.Metric && j.MinAccuracy > 0:
		return fault.Input("metric.no_boxes", "the model finds no boxes in the held-back samples, so recall cannot be measured").
			WithFlagHint("check the data and the preprocessing, or choose --metric %s", accuracy.SNR).
			WithProjectHint("check the data and the preprocessing, or set `gates.min_snr_db` instead")
	case task != figure.Metric:
		j.noticef("the model finds no boxes in the held-back samples, so only noise is measured; check the data and the preprocessing")
	}
	if err := figure.Metric.CheckFloor(j.MinAccuracy, j.Metric != ""); err != nil {
		return err
	}
	if j.MinAccuracy > 0 && figure.Metric == accuracy.Top1 && float64(j.held.Samples())*(1-j.MinAccuracy) < 0.999 {
		j.noticef("with only %d held-back samples, a single different result misses the minimum; more data gives a more reliable result", j.held.Samples())
	}
	if figure.Metric == accuracy.BoxRecall && figure.Boxes.Reference < fewBoxes {
		j.noticef("box recall is based on only %d of the model's boxes; more data with objects in it gives a more reliable result", figure.Boxes.Reference)
	}
	return nil
}
