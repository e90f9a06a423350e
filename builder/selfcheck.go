package builder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"dlaforge/builder/internal/overflow"
	"dlaforge/builder/internal/pipeline"
	"dlaforge/builder/internal/soundness"
	"dlaforge/builder/manifest"
	"dlaforge/calibrate"
	"dlaforge/calibrate/accuracy"
	"dlaforge/calibrate/dataset"
	"dlaforge/internal/fault"
	"dlaforge/internal/nvidia/lanes"
	"dlaforge/onnx"
	"dlaforge/onnx/ort"
	"dlaforge/onnx/preprocess"
	"dlaforge/onnx/shapes"
)

// verifyBuilt ends a build: it runs the staged engine against the source model, and records the outcome in the manifest.
// Only an engine that is shown to be broken is an error.
func (j *job) verifyBuilt(ctx context.Context, m *Manifest) error {
	var err error
	switch {
	case j.NoVerify:
		m.Verified = &manifest.Verified{Status: manifest.Skipped}
	case j.ForceSparsity:
		err = errors.New("its weights are pruned, so it is not meant to give the model's results")
	case m.Standalone:
		err = fault.New("engine.standalone", "TensorRT cannot run a cuDLA loadable").
			WithHint("the same plan without %s can be verified", fault.Flag("standalone"))
	default:
		j.progress("Verifying", 0, 0)
		m.Verified, err = j.runAgainstSource(ctx, m)
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, errEngineFails):
		return refuseEngine(err.Error())
	case fault.ExitCode(err) == fault.CodeGate:
		return err
	case err != nil:
		m.Verified = &manifest.Verified{Status: manifest.NotRun}
		j.unverified = err.Error()
	}
	return m.Write(j.staging)
}

func refuseEngine(why string) error {
	return fault.Gate("engine.broken", "%s", why).
		WithFlagHint("nothing was written. To find the layer, build with --no-verify, and run `dlaforge verify --layers` on the result").
		WithProjectHint("to find the layer, run `dlaforge build` on its plan with --no-verify, and then `dlaforge verify --layers`")
}

// runAgainstSource tries the engine at its usual shapes and, if it has ranges, at both ends of the first profile.
func (j *job) runAgainstSource(ctx context.Context, m *Manifest) (*manifest.Verified, error) {
	engine := newRunnable(m, j.staging, j.target)
	t, found, err := j.tryEngine(ctx, engine, soundness.Runs, j.Calibration)
	if err != nil {
		return nil, err
	}
	defer t.Close()
	verified, err := j.verdict(t, found)
	if err == nil {
		err = j.compareWithSimulation(ctx, engine, verified)
	}
	if err != nil || len(m.Profiles) == 0 {
		return verified, err
	}
	smallest, largest := shapes.Pins{}, shapes.Pins{}
	for _, r := range m.Profiles[0] {
		smallest[r.Input], largest[r.Input] = r.Min, r.Max
	}
	usual := engine.spec.Shapes
	for _, end := range []shapes.Pins{smallest, largest} {
		if maps.EqualFunc(end, usual, slices.Equal) {
			continue
		}
		engine.spec.Shapes = end
		if err := j.tryOtherShapes(ctx, engine); err != nil {
			return nil, fmt.Errorf("with %s, %w", strings.Join(end.Strings(), " and "), err)
		}
	}
	return verified, nil
}

// compareWithSimulation measures an INT8 engine as its calibration measured the simulation, if that was by top-1, boxes or masks.
func (j *job) compareWithSimulation(ctx context.Context, engine *runnable, verified *manifest.Verified) error {
	if !engine.simulatesAFraction() {
		return nil
	}
	v := j.verifier(engine, j.Calibration)
	v.metric, _ = accuracy.ParseMetric(j.Calibration.Metric) // calibration has reported any error
	v.Head = j.Calibration.Head
	v.Progress = func(_ string, done, total int) { j.progress("Verifying", done, total) }
	source, err := j.reference()
	if err == nil {
		err = v.withEngines(ctx, []*runnable{engine}, j.Plugins, func(client lanes.Client) error { return v.measure(ctx, client, source) })
	}
	const notCompared = "the engine's accuracy was not compared with its simulation's: "
	switch {
	case ctx.Err() != nil || errors.Is(err, errEngineFails) || fault.ExitCode(err) == fault.CodeGate:
		return cmp.Or(ctx.Err(), err)
	case err != nil:
		j.notify(notCompared + err.Error())
		return nil //nolint:nilerr // the verdict on the first samples stands
	}
	figure, r := v.summarize(), v.result
	if r.Simulated == nil {
		j.notify(notCompared + "it takes the samples in another shape; `dlaforge verify` measures it")
		return nil
	}
	gap := fmt.Sprintf("it has %s on the held-back samples, where its simulation has %s", figure, figure.Metric.Format(*r.Simulated))
	switch measured := r.measured(); {
	case measured.Contradicts(*r.Simulated):
		return refuseEngine("the engine's results differ from the model's: " + gap)
	case measured.SurelyUnder(*r.Simulated) && r.Value < figure.Metric.DefaultFloor(r.Samples, true, r.Simulated):
		verified.Status, verified.SNR, j.unverified = manifest.Inconclusive, nil, gap
	}
	return nil
}

// reference is the source, with any preprocessing that the build folded in.
func (j *job) reference() (*onnx.Model, error) {
	folded, err := preprocess.Folded(j.model)
	if err != nil {
		return nil, err
	}
	return pipeline.Reference(j.source, folded)
}

func (j *job) verifier(engine *runnable, data calibrate.Options) *verifier {
	v := &verifier{engine: engine, provider: data.Source, result: &Verification{Model: j.source.Path()}}
	v.Host, v.Data, engine.spec.Copy = j.Host, data.Data, true
	v.Notify = nil // the build has said all that there is to say of the data
	return v
}

// tryOtherShapes looks only for a size that was taken as fixed, which shows on any input.
func (j *job) tryOtherShapes(ctx context.Context, engine *runnable) error {
	const runs = 2
	t, found, err := j.tryEngine(ctx, engine, runs, calibrate.Options{})
	switch {
	case errors.Is(err, errEngineFails) || ctx.Err() != nil:
		return err
	case err != nil:
		j.notify(fmt.Sprintf("the engine was not verified with %s: %v", strings.Join(shapes.Pins(engine.spec.Shapes).Strings(), " and "), err))
		return nil
	}
	defer t.Close()
	if wrong := found.first(func(t soundness.Tally) bool { return t.Convicted() }); wrong != nil {
		return refuseEngine(found.complaint(wrong))
	}
	return nil
}

// tryEngine loads the engine and compares it with the source, on at least that many runs of the data or of seeded input.
func (j *job) tryEngine(ctx context.Context, engine *runnable, runs int, data calibrate.Options) (t *trial, found *evidence, err error) {
	source, err := j.reference()
	if err != nil {
		return nil, nil, err
	}
	v := j.verifier(engine, data)
	err = v.withEngines(ctx, []*runnable{engine}, j.Plugins, func(client lanes.Client) error {
		library, err := ort.Load(ctx, j.runtime())
		if err != nil {
			return err
		}
		if t, err = newTrial(library, engine, j.model, j.plan, j.scales); err != nil {
			return err
		}
		t.runs = runs
		if found, err = v.tryOutputs(ctx, t, source, client, j.notify); err != nil {
			t.Close()
		}
		return err
	})
	return t, found, err
}

// tryOutputs tries the loaded engine against the reference, on the first of the verifier's data and on seeded inputs.
func (v *verifier) tryOutputs(ctx context.Context, t *trial, reference *onnx.Model, c lanes.Client, notify func(...string)) (*evidence, error) {
	session, err := v.openReference(ctx, reference)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	inputs, err := v.modelInputs(reference)
	if err != nil {
		return nil, err
	}
	var data *dataset.Set
	if len(v.Data) > 0 || v.provider != nil {
		few := *v
		few.Samples = soundness.MostRuns * batchOf(inputs)
		if data, err = few.openData(ctx, reference); err != nil {
			notify("the engine is verified only on generated inputs: " + err.Error())
		} else {
			defer data.Close()
		}
	}
	samples := t.samples(data, soundness.Seeded{Inputs: inputs, Preprocess: v.engine.Preprocess})
	return t.run(ctx, v.engine.outputNames(), session.Run, v.engine.runner(c), samples)
}

func batchOf(inputs []dataset.Input) int {
	if len(inputs) == 0 || len(inputs[0].Dims) == 0 {
		return 1
	}
	return int(max(inputs[0].Dims[0], 1))
}

func (r *runnable) runner(client lanes.Client) runner {
	return func(inputs []*onnx.Tensor) ([]*onnx.Tensor, error) { return r.infer(client, 0, inputs) }
}

func (j *job) verdict(t *trial, e *evidence) (*manifest.Verified, error) {
	var over []overflow.Node
	if len(e.against) > 0 {
		over = t.overflows(overflow.Limit, e.against...)
	}
	tooLarge := ""
	if len(over) > 0 {
		tooLarge = fmt.Sprintf("at the node %s, %s reaches %.3g, but the largest FP16 value is %d",
			over[0].Name, over[0].Tensor, over[0].Peak, overflow.Limit)
	}
	if wrong := e.broken(); wrong != nil {
		why := e.complaint(wrong)
		switch {
		case tooLarge != "" && e.countReal() == 0:
			return nil, fault.Gate("engine.overflows", "%s; %s", why, tooLarge).
				WithHint("build with %s, so that layers that overflow on that data stay in FP32", fault.Data)
		case tooLarge != "":
			why += "; " + tooLarge
		}
		return nil, refuseEngine(why)
	}
	if tooLarge != "" && e.countReal() == 0 {
		j.tell(fault.New("overflow.seeded", "the engine is wrong on some of the generated inputs: %s", tooLarge).
			WithHint("build with %s, so that layers that overflow on real inputs stay in FP32", fault.Data))
	}
	verified := &manifest.Verified{Status: manifest.Passed, RealInputs: e.countReal(), SeededInputs: len(e.ran) - e.countReal()}
	if doubt := e.unproven(); doubt != nil {
		verified.Status = manifest.Inconclusive
		j.unverified = fmt.Sprintf("on %s, its output %s %s, which rounding alone could cause", e.inputs(), doubt.Tensor, doubt.Unclear.Add(doubt.Differed))
		if doubt.Silent() {
			j.unverified = fmt.Sprintf("on %s, neither it nor the model finds a clear box; "+
				"run `dlaforge verify --data` with pictures of the objects that it detects", e.inputs())
		}
		return verified, nil
	}
	for _, tally := range e.tallies {
		if snr := tally.Agreed.SNR(); !tally.Agreed.Integer && (verified.SNR == nil || snr < *verified.SNR) {
			verified.SNR = &snr
		}
	}
	return verified, nil
}

func (e *evidence) complaint(wrong *soundness.Tally) string {
	return fmt.Sprintf("the engine's results differ from the model's: on %s, its output %s %s", e.inputs(), wrong.Tensor, wrong.Complaint())
}

// inputs says what the engine ran on.
func (e *evidence) inputs() string {
	switch e.countReal() {
	case 0:
		return "generated input"
	case len(e.ran):
		return "the data"
	}
	return "the data and generated input"
}
