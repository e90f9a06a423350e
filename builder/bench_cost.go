package builder

import (
	"cmp"
	"errors"

	"dlaforge/builder/manifest"
	"dlaforge/builder/timing"
	"dlaforge/internal/fault"
	"dlaforge/partition"
	"dlaforge/partition/correction"
	"dlaforge/profiles"
)

// expectation is the cost model's view of an engine, in the power mode that is in force.
type expectation struct {
	*correction.Engine
	target profiles.Target
}

func (r *runnable) inPowerMode(catalog *profiles.Catalog, mode string) (profiles.Target, error) {
	spec := r.Target
	spec.Power = mode
	return catalog.Resolve(spec)
}

// comparable says why this run is not what the cost model estimates, if it is not.
func (b *bench) comparable() error {
	switch engine := b.engines[0]; {
	case len(b.engines) > 1 || engine.spec.SMs > 0:
		return fault.New("correct.shared", "an estimate is for one engine that has the whole board").
			WithHint("name only one, and add %s if its plan gives it part of the GPU", fault.Flag("sms").To(0))
	case engine.Rehearsal:
		return errors.New("the engine is a rehearsal, so its time says nothing about the target")
	case b.compareModule(engine.target, "").Status != statusOK:
		return errors.New("the engine was built for another module")
	case len(engine.Drift) > 0 || len(engine.Profiles) > 0:
		return errors.New("the engine's placement or shapes differ from the plan that the estimate is for")
	case b.report.Clocks.PowerMode == "":
		return errors.New("the power mode cannot be read here")
	case b.Correct != "" && !b.report.Clocks.Locked:
		return fault.New("clocks.unlocked", "the clocks are not locked").WithHint("add %s", fault.Flag("lock-clocks"))
	}
	return nil
}

func (b *bench) expect() (*expectation, error) {
	if err := b.comparable(); err != nil {
		return nil, err
	}
	return b.estimate(b.engines[0])
}

func (b *bench) estimate(engine *runnable) (*expectation, error) {
	target, err := engine.inPowerMode(b.Catalog, cmp.Or(b.report.Clocks.PowerMode, engine.Target.Power))
	if err != nil {
		return nil, err
	}
	plan, err := partition.ReadPlan(engine.path(manifest.PlanFile))
	if err != nil {
		return nil, err
	}
	model, err := plan.LoadModel()
	if err != nil {
		return nil, err
	}
	defer model.Close()
	plan.Target, plan.DLA.Core = target.Spec(), max(engine.spec.Core, 0)
	costs, err := correction.OfPlan(plan, model, target)
	if err != nil {
		return nil, err
	}
	return &expectation{costs, target}, nil
}

// compare sets the estimate against the measurement, and stores the correction if that was asked for.
func (b *bench) compare(e *expectation) error {
	result, err := e.Correct(timing.TimesOf(b.report.Engines[0]))
	if err == nil {
		b.report.Estimate = result
	}
	switch s := b.report.Sustain; {
	case err != nil && b.Correct == "":
		b.notify(err.Error())
		return nil
	case err != nil || b.Correct == "":
		return err
	case s != nil && s.Throttling != nil:
		return fault.Input("correct.throttled", "the estimates are for full speed, and this run slowed down").
			WithHint("correct them without %s", fault.Flag("sustain"))
	}
	if err := correction.Save(b.Correct, e.target, result.Corrections); err != nil {
		return err
	}
	b.report.Corrected = b.Correct
	return nil
}
