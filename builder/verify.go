package builder

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"dlaforge/builder/internal/reference"
	"dlaforge/builder/manifest"
	"dlaforge/calibrate"
	"dlaforge/calibrate/accuracy"
	"dlaforge/calibrate/dataset"
	"dlaforge/internal/fault"
	"dlaforge/internal/nvidia/lanes"
	"dlaforge/onnx"
	"dlaforge/onnx/lineage/parts"
	"dlaforge/onnx/rewrite/passes"
	"dlaforge/profiles"
)

// VerifyOptions steer Verify. With the zero value it finds the model and the data through the manifest.
type VerifyOptions struct {
	Host
	// Model is the ONNX file to compare with, if the build's has moved.
	Model string
	// Data is as in calibrate.Options. Of the very data that calibrated, only the held-back samples are used.
	Data []string
	// Recorded is a folder of inputs with the model's outputs, as a fleet's build makes it. It replaces Model, Data and ONNX Runtime.
	Recorded string
	// Preprocess replaces the manifest's preprocessing for pictures.
	Preprocess string
	// Samples limits the data. It is 200 if 0, and all if negative.
	Samples int
	// Metric is as in calibrate.Options. MinAccuracy is the floor on it; 0 chooses one that a sound engine meets.
	Metric      string
	MinAccuracy float64
	// Labelling has MaxDrop, a gate by labels, which takes the place of the default floor. A recording brings its own labels.
	calibrate.Labelling
	// NoGate reports the figure and holds it to no floor.
	NoGate bool
	// Layers also finds the first node at which the engine leaves the model, by building test engines from its plan.
	// With no data it uses seeded input.
	Layers  bool
	Plugins []string
	// Progress, if set, is called from one goroutine at a time.
	Progress func(stage string, done, total int)
}

// Verification compares an engine with its FP32 model.
type Verification struct {
	Dir    string `json:"dir"`
	Passed bool   `json:"passed"`
	// Metric is top1_agreement, box_recall or mask_iou, which are fractions, or snr_db.
	Metric string  `json:"metric"`
	Value  float64 `json:"value"`
	// Interval is that of a Value that is a fraction. Boxes is set for box_recall, and Labelled with a MaxDrop.
	Interval *calibrate.Interval  `json:"interval"`
	Boxes    *calibrate.BoxCounts `json:"boxes,omitempty"`
	Labelled *calibrate.Loss      `json:"labelled,omitempty"`
	// Floor is nil with no gate on Value.
	Floor        *float64 `json:"floor"`
	DefaultFloor bool     `json:"default_floor"`
	// Simulated is the value that calibration expected, if the build calibrated and these are the same samples.
	Simulated *float64 `json:"simulated"`
	// SNR is the signal-to-noise ratio of the worst output, in decibels.
	SNR     float64 `json:"snr_db"`
	Samples int     `json:"samples"`
	// HeldBack is set if the samples are known to be those that calibration held back.
	HeldBack  bool               `json:"held_back"`
	Model     string             `json:"model"`
	Precision profiles.Precision `json:"precision"`
	// DLACore is nil for an engine that uses only the GPU.
	DLACore   *int `json:"dla_core"`
	Rehearsal bool `json:"rehearsal"`
	// Seeded is set if some samples were made up. The figure is then no measure of accuracy, and is held to no floor.
	Seeded bool `json:"seeded"`
	// Layers is nil unless it was asked for.
	Layers *LayerReport `json:"layers"`
}

// Verify runs the engine in dir and its model on the same inputs, and compares their outputs as calibration does.
// If the floor is missed, it returns the result with an error whose ExitCode is 3. On a machine that cannot run the engine that is 4.
func Verify(ctx context.Context, dir string, o VerifyOptions) (*Verification, error) {
	metric, err := accuracy.ParseMetric(o.Metric)
	switch err := cmp.Or(err, o.Validate()); {
	case err != nil:
		return nil, err
	case o.NoGate && o.MaxDrop != nil:
		return nil, fault.Input("option.conflict", "give %s or %s, not both", fault.MaxDrop, fault.Flag("no-gate"))
	case !(o.MinAccuracy >= 0):
		return nil, fault.Input("floor.negative", "%s cannot be negative", fault.MinAccuracy)
	case o.NoGate && o.MinAccuracy > 0:
		return nil, fault.Input("option.conflict", "give %s or %s, not both", fault.MinAccuracy, fault.Flag("no-gate"))
	case o.Layers && o.Recorded != "":
		return nil, fault.Inputf("comparing layers needs the model itself, not just its recorded outputs")
	}
	if err := o.loadCatalog(); err != nil {
		return nil, err
	}
	engine, err := o.checkRunnable(ctx, dir, o.Plugins)
	if err != nil {
		return nil, err
	}
	// Only the values count here, so take the buffers that trtexec takes, which every format on every device accepts.
	engine.spec.Copy = true
	// The search holds its figure against the simulation's, whose metric the outputs alone may not give.
	if o.Layers && metric == "" && o.MinAccuracy == 0 && engine.Head == nil && engine.simulatesAFraction() {
		metric = accuracy.Metric(engine.Simulated.Metric)
	}
	v := &verifier{VerifyOptions: o, engine: engine, metric: metric}
	v.result = &Verification{Dir: dir, Precision: engine.Precision, DLACore: engine.dlaCore(), Rehearsal: engine.Rehearsal}
	err = o.withEngines(ctx, []*runnable{engine}, o.Plugins, func(c lanes.Client) error { return v.run(ctx, c) })
	if v.search != nil {
		defer v.search.Close()
	}
	switch {
	case err != nil:
		return nil, err
	case v.search != nil:
		return v.search.conclude(ctx)
	}
	return v.judge()
}

func (r *runnable) simulatesAFraction() bool {
	return r.Simulated != nil && r.Simulated.Metric != string(accuracy.SNR)
}

func (r *runnable) dlaCore() *int {
	if r.DLA == nil {
		return nil
	}
	return &r.spec.Core
}

// verifier is one call of Verify.
type verifier struct {
	VerifyOptions
	// provider stands in for Data in a build that a program gave its own samples.
	provider dataset.Provider
	engine   *runnable
	metric   accuracy.Metric
	task     *accuracy.Task
	// labels is set with a MaxDrop, unless they were recorded.
	labels *accuracy.Labels
	tally  accuracy.Tally
	result *Verification
	// post is what was cut off the model's end, or nil.
	post *parts.Part
	// search is nil without Layers.
	search *layerSearch
}

func (v *verifier) run(ctx context.Context, client lanes.Client) error {
	if v.Recorded != "" {
		return v.replay(ctx, client)
	}
	model, err := v.loadModel()
	if err != nil {
		return err
	}
	defer model.Close()
	if v.Layers {
		if err := v.openSearch(ctx, client, model); err != nil || !v.search.hasAccuracy() {
			return err
		}
	}
	return v.measure(ctx, client, model)
}

// measure tallies the engine's results and the model's on the data.
func (v *verifier) measure(ctx context.Context, client lanes.Client, model *onnx.Model) error {
	session, err := v.openTrueReference(ctx, model)
	if err != nil {
		return err
	}
	defer session.Close()
	v.openPost(ctx, model)
	defer v.post.Close()
	data, err := v.openData(ctx, model)
	if err != nil {
		return err
	}
	defer data.Close()
	if v.result.Samples = data.Samples(); v.MaxDrop != nil {
		v.labels = &accuracy.Labels{Data: data, Truth: v.Truth, Names: v.Labels, Notify: v.notify}
	}
	for run := range data.Len() {
		inputs, err := data.Tensors(run)
		if err != nil {
			return err
		}
		want, err := session.Run(inputs)
		if err != nil {
			return err
		}
		if err := cmp.Or(v.compare(client, run, inputs, want), ctx.Err()); err != nil {
			return err
		}
		if v.Progress != nil {
			v.Progress("Comparing", run+1, data.Len())
		}
	}
	return nil
}

func (v *verifier) replay(ctx context.Context, client lanes.Client) error {
	recorded, err := reference.Open(v.Recorded)
	if err != nil {
		return err
	}
	if v.result.Samples, v.result.HeldBack = recorded.Samples, recorded.HeldBack; v.MaxDrop != nil {
		if v.task, err = recorded.Labelled(); err != nil {
			return err
		}
	}
	if v.engine.Model.Metadata[passes.CutMetaKey] != "" {
		if model, err := v.engine.loadModel(""); err == nil {
			defer model.Close()
			v.openPost(ctx, model)
			defer v.post.Close()
		}
	}
	return recorded.Replay(func(run int, inputs, outputs []*onnx.Tensor) error {
		_, noInput := v.pick(v.engine.Inputs, inputs)
		want, noOutput := v.pick(v.engine.Outputs, outputs)
		if err := cmp.Or(noInput, noOutput, ctx.Err()); err != nil {
			return err
		}
		if v.Progress != nil {
			v.Progress("Comparing", run+1, len(recorded.Runs))
		}
		return v.compare(client, run, inputs, want)
	})
}

// pick puts recorded tensors in the engine's order.
func (v *verifier) pick(tensors []manifest.Tensor, recorded []*onnx.Tensor) (picked []*onnx.Tensor, err error) {
	for _, tensor := range tensors {
		at := slices.IndexFunc(recorded, func(t *onnx.Tensor) bool { return t.Name == tensor.Name })
		if at < 0 {
			return nil, fault.Inputf("%s lacks the engine's tensor %q; it was recorded from another model", v.Recorded, tensor.Name)
		}
		picked = append(picked, recorded[at])
	}
	return picked, nil
}

func (v *verifier) compare(client lanes.Client, run int, inputs, want []*onnx.Tensor) error {
	got, err := v.engine.infer(client, 0, inputs)
	if err != nil {
		return fmt.Errorf("%w: %w", errEngineFails, err)
	}
	for i := range want {
		if v.engine.outputs[i] == nil {
			continue // its size depends on the data
		}
		if want[i].Len() != got[i].Len() {
			return fault.Gatef("the engine's output is %s, and the model's is %s", got[i], want[i])
		}
		got[i].Dims = want[i].Dims
	}
	if want, err = v.post.Finish(inputs, want); err != nil {
		return err
	}
	if got, err = v.post.Finish(inputs, got); err != nil {
		return err
	}
	if err := v.recognize(inputs, want); err != nil {
		return err
	}
	wanted, err := v.task.Observe(run, want)
	if err != nil {
		return err
	}
	found, err := v.task.Observe(run, got)
	if err == nil {
		v.tally.Add(wanted, found)
	}
	return err
}

// summarize puts the tally into the result.
func (v *verifier) summarize() accuracy.Figure {
	figure, r := v.tally.Figure(), v.result
	r.Metric, r.Value, r.SNR, r.Passed = string(figure.Metric), figure.Value, figure.SNR, true
	r.Interval, r.Boxes = figure.Interval, figure.Boxes
	if s := v.engine.Simulated; s != nil && r.HeldBack && s.Metric == r.Metric && s.Samples == r.Samples {
		r.Simulated = &s.Value
	}
	return figure
}

func (r *Verification) measured() accuracy.Measured {
	return accuracy.Measured{Value: r.Value, Interval: r.Interval, Samples: r.Samples}
}

func (v *verifier) judge() (*Verification, error) {
	figure, r := v.summarize(), v.result
	if err := v.checkFloor(figure); err != nil {
		return nil, err
	}
	missed, err := v.judgeByLabels(figure)
	if err != nil {
		return nil, err
	}
	if v.NoGate || v.MaxDrop != nil && v.MinAccuracy == 0 {
		return r, missed
	}
	floor := cmp.Or(v.MinAccuracy, figure.Metric.DefaultFloor(r.Samples, r.Precision == profiles.INT8, r.Simulated))
	r.Floor, r.DefaultFloor, r.Passed = &floor, v.MinAccuracy == 0, r.Value >= floor && missed == nil
	if !(r.Value >= floor) {
		return r, fault.Gatef("the engine in %s has %s, under the minimum of %.4g", r.Dir, figure, floor)
	}
	if r.DefaultFloor {
		return r, r.checkAdded()
	}
	return r, missed
}

// checkFloor keeps a floor from being held against a figure of another kind.
func (v *verifier) checkFloor(figure accuracy.Figure) error {
	const noBoxes = "the model finds no boxes in these samples, so only the signal-to-noise ratio can be measured; " +
		"check the data and the preprocessing"
	switch {
	case v.task.Metric != figure.Metric && v.MinAccuracy > 0:
		return fault.Input("metric.no_boxes", "%s, or choose %s", noBoxes, fault.Flag("metric").To(accuracy.SNR))
	case v.task.Metric != figure.Metric:
		v.notify(noBoxes)
	}
	return figure.Metric.CheckFloor(v.MinAccuracy, v.metric != "")
}
