package builder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"dlaforge/builder/internal/overflow"
	"dlaforge/builder/internal/soundness"
	"dlaforge/calibrate"
	"dlaforge/calibrate/dataset"
	"dlaforge/internal/fault"
	"dlaforge/onnx"
	"dlaforge/onnx/ort"
	"dlaforge/onnx/shapes"
	"dlaforge/partition"
	"dlaforge/profiles"
)

// sample is one run's inputs, which are read when first needed.
type sample struct {
	read   func() ([]*onnx.Tensor, error)
	inputs []*onnx.Tensor
	isReal bool
	// comparisons are by tensor, once the sample has run.
	comparisons []soundness.Comparison
}

// snr is that of the engine's worst tensor on a sample that has run.
func (s sample) snr() float64 {
	return slices.MinFunc(s.comparisons, func(a, b soundness.Comparison) int { return cmp.Compare(a.SNR(), b.SNR()) }).SNR()
}

// runner computes some tensors from a sample's inputs: an engine, or a model in ONNX Runtime.
type runner func(inputs []*onnx.Tensor) ([]*onnx.Tensor, error)

// trial judges whether engines of one plan compute their model, apart from rounding. Close it when done.
type trial struct {
	soundness.Network
	library *ort.Library
	planned map[string]partition.Assignment
	meter   *overflow.Meter
	// runs is how many inputs are enough, if none speaks against the engine.
	runs int
}

// newTrial takes the model that the loaded engine was built from, with its plan and, for INT8, its scales.
func newTrial(library *ort.Library, engine *runnable, m *onnx.Model, plan *partition.Plan, scales *calibrate.Scales) (_ *trial, err error) {
	t := &trial{library: library, planned: plan.Assignments(m), runs: soundness.Runs}
	pins, err := plan.Shapes()
	if err != nil {
		return nil, err
	}
	if pins == nil {
		pins = shapes.Pins{}
	}
	for name, dims := range engine.spec.Shapes {
		pins[name] = dims
	}
	if t.Model, t.Shapes, err = overflow.Plain(m, pins); err != nil {
		return nil, err
	}
	t.Precisions, t.Ranges = map[string]profiles.Precision{}, map[string]float32{}
	for name, given := range t.planned {
		t.Precisions[name] = given.Precision
	}
	if plan.Precision == profiles.INT8 {
		if t.Ranges, err = scales.Ranges(m, plan); err != nil {
			return nil, err
		}
	}
	for _, tensor := range slices.Concat(engine.Inputs, engine.Outputs) {
		if tensor.Scale > 0 {
			t.Ranges[tensor.Name] = 127 * tensor.Scale
		}
	}
	return t, nil
}

func (t *trial) Close() {
	if t.meter != nil {
		t.meter.Close()
	}
}

// samples takes the first runs of the data, which may be nil, and makes up the rest.
func (t *trial) samples(data *dataset.Set, seeded soundness.Seeded) (samples []sample) {
	seeded.Ranges = t.Ranges
	for run := range soundness.MostRuns {
		s := sample{read: func() ([]*onnx.Tensor, error) { return seeded.Tensors(run), nil }}
		if s.isReal = data != nil && run < data.Len(); s.isReal {
			s.read = func() ([]*onnx.Tensor, error) { return data.Tensors(run) }
		}
		samples = append(samples, s)
	}
	return samples
}

// overflows lists the nodes that the plan has in less than FP32, and whose values on the samples pass the limit.
func (t *trial) overflows(limit float32, samples ...sample) []overflow.Node {
	return overflow.Narrow(t.peaks(samples...).Over(limit, t.Model, t.Shapes), t.planned)
}

// peaks only explains a difference, so where they cannot be measured there are none.
func (t *trial) peaks(samples ...sample) overflow.Peaks {
	peaks := overflow.Peaks{}
	if t.meter == nil {
		meter, err := overflow.NewMeter(t.library, t.Model, t.Shapes)
		if err != nil {
			return peaks
		}
		t.meter = meter
	}
	for _, s := range samples {
		_ = t.meter.Raise(peaks, s.inputs)
	}
	return peaks
}

// evidence is what a trial found.
type evidence struct {
	// tallies are by tensor.
	tallies []soundness.Tally
	// ran has the samples that were compared, and against those on which a tensor was wrong.
	ran, against []sample
}

// errEngineFails marks an engine that loads, and then fails on an input that the model takes.
var errEngineFails = errors.New("the engine fails to run")

// run compares the tensors of an engine with a reference's, or with no reference with the trial's own model's.
// It stops once it is sure that one is wrong.
func (t *trial) run(ctx context.Context, tensors []string, reference, engine runner, samples []sample) (*evidence, error) {
	judge := soundness.NewJudge(t.library, t.Network, tensors)
	defer judge.Close()
	if reference == nil {
		reference = judge.Run
	}
	e := &evidence{tallies: make([]soundness.Tally, len(tensors))}
	var refusal error
	for _, s := range samples {
		if len(e.ran) >= t.runs && e.first(func(t soundness.Tally) bool { return t.Suspected() || s.isReal && t.LacksVotes() }) == nil {
			break
		}
		var err error
		if s.inputs == nil {
			if s.inputs, err = s.read(); err != nil {
				return nil, err
			}
		}
		want, err := reference(s.inputs)
		if refusal = err; err != nil {
			continue // as with an index that was made up
		}
		got, err := engine(s.inputs)
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case err != nil:
			return nil, fmt.Errorf("%w: %w", errEngineFails, err)
		}
		s.comparisons = judge.Compare(s.inputs, want, got)
		isWrong := slices.ContainsFunc(s.comparisons, func(c soundness.Comparison) bool { return c.Vote >= soundness.Differs })
		isExcused := isWrong && !s.isReal && len(t.overflows(overflow.Limit, s)) > 0
		for i, c := range s.comparisons {
			e.tallies[i].Add(c, s.isReal, isExcused)
		}
		if e.ran = append(e.ran, s); isWrong {
			e.against = append(e.against, s)
		}
		if e.first(func(t soundness.Tally) bool { return t.Convicted() }) != nil {
			break
		}
	}
	if len(e.ran) == 0 {
		return nil, fault.Inputf("the model runs on none of the inputs: %w", refusal)
	}
	return e, nil
}

// broken returns the first tensor that the engine gets wrong, or nil.
func (e *evidence) broken() *soundness.Tally {
	return e.first(func(t soundness.Tally) bool { return t.Broken() })
}

// unproven returns the first tensor that is not shown to be right, or nil.
func (e *evidence) unproven() *soundness.Tally {
	return e.first(func(t soundness.Tally) bool { return !t.Sound() })
}

// worst returns the tensor that is furthest from the model's.
func (e *evidence) worst() soundness.Tally {
	return slices.MinFunc(e.tallies, func(a, b soundness.Tally) int { return cmp.Compare(a.Overall().SNR(), b.Overall().SNR()) })
}

func (e *evidence) first(is func(soundness.Tally) bool) *soundness.Tally {
	if at := slices.IndexFunc(e.tallies, is); at >= 0 {
		return &e.tallies[at]
	}
	return nil
}

func (e *evidence) countReal() (count int) {
	for _, s := range e.ran {
		if s.isReal {
			count++
		}
	}
	return count
}
