package fleet

import (
	"context"
	"fmt"

	"dlaforge/builder/internal/pipeline"
	"dlaforge/calibrate/accuracy"
	"dlaforge/internal/fault"
	"dlaforge/partition"
)

// engine is one model on one target. Once it has adopted its source, its steps change nothing in it: each takes the results of earlier ones, and returns its own.
type engine struct {
	run    *run
	target *target
	source *source
}

func (e *engine) name() string { return e.source.settings.Name }

func (e *engine) subject() string { return e.target.settings.Name + "/" + e.name() }

func (e *engine) tell(line string) { e.run.say(e.subject(), line) }

// request is for the pipeline's stages, whose notices are then about subject.
func (e *engine) request(subject string) pipeline.Request {
	request := e.source.request
	request.Target = e.target.profile
	request.Notify = func(messages ...fault.Message) { e.run.notify(subject, messages...) }
	return request
}

// finish does all that follows planning, and writes what it finds into o. With an error, it names the step.
func (e *engine) finish(ctx context.Context, f form, p planned, identify func() (stack, error), o *Outcome) (step string, err error) {
	on, err := identify()
	if err != nil {
		return "build", err
	}
	if e.source.unservable != nil {
		return "export", e.source.unservable
	}
	if err := e.checkChanges(ctx, f, p.plan); err != nil {
		return "verify", err
	}
	if f, p, err = e.tune(ctx, f, p); err != nil {
		return "calibrate", err
	}
	fit, err := e.calibrate(ctx, f, p)
	if err != nil {
		return "calibrate", err
	}
	if o.Estimate = fit.Estimate; fit.Simulated != nil {
		o.Simulated = &Figure{Metric: fit.Simulated.Metric, Value: fit.Simulated.Value, Samples: fit.Simulated.Samples}
	}
	if err := e.checkCoverage(fit.Estimate); err != nil {
		return "plan", err
	}
	recorded, err := e.record(ctx, fit.Data)
	if err != nil {
		return "verify", err
	}
	b, err := e.build(ctx, buildInputs{f, fit, recorded, on})
	if o.Why = b.why; err != nil {
		return "build", err
	}
	if o.Unverified = b.result.Unverified; b.result.Verification != nil {
		if o.Accuracy, err = e.checkAccuracy(b, fit); err != nil {
			return "verify", err
		}
	}
	if o.Dir, err = e.publish(publication{f, b.entry, o.Simulated, o.Accuracy}); err != nil {
		return "publish", err
	}
	if o.Status = Cached; b.why != "" {
		o.Status = Built
	}
	return "", nil
}

func (e *engine) checkCoverage(estimate *partition.Estimate) error {
	if work, least := estimate.DLAWork, e.source.settings.Gates.MinCoverage; work < least && e.target.profile.DLACores > 0 {
		return fault.Gatef("the plan gives the DLA %.1f%% of the work, under min_coverage of %g%%; `dlaforge whatif` says what would raise it",
			100*work, 100*least)
	}
	return nil
}

// checkAccuracy holds what the board measured to the project's gate, or else to the default floor.
func (e *engine) checkAccuracy(b built, fit fitted) (*Accuracy, error) {
	found := b.result.Verification
	measured := &Accuracy{Figure: Figure{Metric: found.Metric, Value: found.Value, Samples: found.Samples}, HeldBack: found.HeldBack,
		Interval: found.Interval, Boxes: found.Boxes, Labelled: found.Labelled}
	if s := fit.Simulated; s != nil && s.Metric == found.Metric && s.Samples == found.Samples {
		measured.Simulated = &s.Value
	}
	metric, floor := e.source.settings.Gates.Accuracy()
	switch hasDrop := e.source.settings.Gates.MaxDrop != nil; {
	case hasDrop && found.Labelled == nil:
		return measured, fault.Gatef("the board did not measure max_drop, so the engine is not published; update dlaforge there")
	case hasDrop && !found.Labelled.Passed:
		return measured, fmt.Errorf("%w; it is not published", found.Labelled.Failure("the engine"))
	case hasDrop && metric == "":
		return measured, nil
	}
	gate := "min_" + metric
	if metric == "" && found.Floor != nil {
		metric, floor, gate = found.Metric, *found.Floor, "the default minimum"
		if measured.Simulated != nil && found.HeldBack { // which the board did not know
			floor = accuracy.Metric(metric).DefaultFloor(found.Samples, true, measured.Simulated)
		}
	}
	// Allowing a model that loses much in INT8 does not allow a broken engine.
	isBroken := measured.Simulated != nil && found.HeldBack &&
		accuracy.Measured{Value: found.Value, Interval: found.Interval, Samples: found.Samples}.Contradicts(*measured.Simulated)
	if named, _ := e.source.settings.Gates.Accuracy(); named == "" && e.source.settings.Gates.AllowLowAccuracy && !isBroken {
		return measured, nil
	}
	switch measured.Floor = floor; {
	case found.Metric != metric:
		return measured, fault.Inputf("the model finds no boxes in the samples, so %s has no value; check the data and the preprocessing", gate)
	case !(found.Value >= floor):
		return measured, fault.Gatef("the engine has %s on %d samples, under %s of %.4g; it is not published",
			accuracy.Metric(metric).Format(found.Value), found.Samples, gate, floor)
	}
	return measured, nil
}
