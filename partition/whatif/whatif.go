// Package whatif tries changes to a model and to its target, and ranks them by what they gain. It needs no weights.
//
// This package is shared between dlaforge's own packages. Its API may change in any release.
package whatif

import (
	"cmp"
	"context"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"dlaforge/internal/fault"
	"dlaforge/onnx"
	"dlaforge/onnx/dla/analysis"
	"dlaforge/onnx/origin"
	"dlaforge/onnx/parser"
	"dlaforge/onnx/rewrite"
	"dlaforge/onnx/rewrite/passes"
	"dlaforge/onnx/shapes"
	"dlaforge/partition/autorewrite"
	"dlaforge/profiles"
)

// Kind is a kind of change.
type Kind string

// The kinds. Assumption and Replacement answer the user's own questions.
const (
	Rewrite     Kind = "rewrite"
	Combination Kind = "combination"
	Cut         Kind = "cut"
	Swap        Kind = "swap"
	Sparsity    Kind = "sparsity"
	Size        Kind = "size"
	Precision   Kind = "precision"
	Power       Kind = "power"
	JetPack     Kind = "jetpack"
	Board       Kind = "board"
	Assumption  Kind = "assumption"
	Replacement Kind = "replacement"
)

// Options hold the starting point and the user's own questions.
type Options struct {
	Catalog   *profiles.Catalog
	Target    profiles.Target
	Precision profiles.Precision
	Shapes    shapes.Pins
	// Assume lists operators to take as supported, and Replace swaps as OLD=NEW.
	Assume, Replace []string
	// By is what to rank by first: gpu-time, latency, subgraphs or coverage.
	By string
	// Planner gives each row its best plan, and chooses the rewrites. Without it, only TensorRT's default placement is tried.
	Planner autorewrite.Planner
	// Path, Flags and TargetFlags are the user's words for the model, for what no change touches, and for the target.
	Path               string
	Flags, TargetFlags []string
}

// Report holds the changes, best first.
type Report struct {
	Model     string              `json:"model"`
	Target    profiles.Spec       `json:"target"`
	Precision profiles.Precision  `json:"precision"`
	RankedBy  string              `json:"ranked_by"`
	Baseline  autorewrite.Outcome `json:"baseline"`
	// Parser lists what the target's parser refuses or misreads in the model as it is.
	Parser parser.Report `json:"parser"`
	// Incomplete is set if an input has dynamic sizes. Nothing is tried then, and the baseline's times are far too low.
	Incomplete bool `json:"incomplete,omitempty"`
	// Uncertainty is the estimates' typical relative error.
	Uncertainty float64  `json:"uncertainty"`
	Changes     []Change `json:"changes"`
	// Advice holds what would help, but needs more than a command of ours.
	Advice  []string `json:"advice"`
	Notices []string `json:"notices"`
}

// Change is one row: what to do, and what it leads to.
type Change struct {
	Kind  Kind   `json:"kind"`
	Title string `json:"change"`
	// Effect says whether the model's results stay the same.
	Effect passes.Kind `json:"effect"`
	autorewrite.Outcome
	Gain Gain `json:"gain"`
	// Args is the command, word by word; Command is left for whoever knows the shell.
	Args    []string `json:"args"`
	Command string   `json:"command"`

	// Rewritten is the structure of the changed model, if the change is to the model.
	Rewritten *onnx.Model `json:"-"`
	// Target and Precision are set if the change is to them.
	Target    *profiles.Target   `json:"-"`
	Precision profiles.Precision `json:"-"`
	assumed   *analysis.Placement
}

// AssumedPlacement is set if the change is to what the DLA supports. As a field or a method it would be part of the released API.
func AssumedPlacement(c Change) *analysis.Placement { return c.assumed }

// Gain is the difference from the baseline. Above zero is better.
type Gain struct {
	GPUMs     float64 `json:"gpu_ms"`
	LatencyMs float64 `json:"latency_ms"`
	Subgraphs int     `json:"subgraphs"`
	MACs      float64 `json:"macs"`
}

// asker holds what every question starts from.
type asker struct {
	Options
	base *analysis.Analysis
	// lean is the model without its shape arithmetic, which can be most of its nodes, and which no rewrite depends on.
	lean    *onnx.Model
	origins origin.Index
}

// question returns the changes of one kind that it found.
type question func() ([]Change, error)

// Run tries every change.
func Run(ctx context.Context, m *onnx.Model, o Options) (*Report, error) {
	o.By = cmp.Or(o.By, "gpu-time")
	order, err := ranking(o.By)
	if err != nil {
		return nil, err
	}
	base, err := analysis.New(m, o.Target, o.Shapes)
	if err != nil {
		return nil, err
	}
	a := &asker{o, base, m, origin.Read(m)}
	baseline, err := a.measure(base, o.Precision)
	if err != nil {
		return nil, err
	}
	r := &Report{
		Model: o.Path, Target: o.Target.Spec(), Precision: o.Precision, RankedBy: o.By,
		Baseline: baseline, Uncertainty: baseline.Estimate.Uncertainty,
		Parser: base.Parser(), Changes: []Change{}, Advice: []string{}, Notices: append([]string{}, base.Notices()...),
	}
	if fix := analysis.ShapeFix(base.Net); fix != "" {
		r.Incomplete, r.Advice = true, []string{"the DLA does not support dynamic sizes, and no time can be estimated for them; " + fix}
		return r, nil
	}
	if err := a.askAll(ctx, r); err != nil {
		return nil, err
	}
	for i, c := range r.Changes {
		r.Changes[i].Gain = gain(r.Baseline, c.Outcome)
		if len(r.Parser.Errors) > 0 && c.Kind == Cut && c.Rewritten != nil {
			if cut, err := analysis.New(c.Rewritten, o.Target, nil); err == nil && cut.CheckParser(nil) == nil {
				r.Changes[i].Title += "; TensorRT can parse what is left"
			}
		}
	}
	slices.SortStableFunc(r.Changes, order)
	return r, nil
}

// GPUAloneWins is true if the DLA is not worth using, with the model as it is or after any change to it.
func (r *Report) GPUAloneWins() bool {
	pays := func(o autorewrite.Outcome) bool {
		if o.Planned != nil {
			return o.Planned.Subgraphs > 0
		}
		return o.Subgraphs > 0 && o.Estimate.DLAHelps()
	}
	return !pays(r.Baseline) && !slices.ContainsFunc(r.Changes, func(c Change) bool { return c.Rewritten != nil && pays(c.Outcome) })
}

func (a *asker) askAll(ctx context.Context, r *Report) error {
	own, err := a.ownQuestions()
	if err != nil {
		return err
	}
	isDynamic := func(input *onnx.Value) bool { _, static := input.Shape.Sizes(); return !static }
	if len(a.Shapes) > 0 || !slices.ContainsFunc(a.lean.Graph.Inputs, isDynamic) {
		if a.lean, err = rewrite.Freeze(a.lean, a.Shapes); err != nil {
			return err
		}
	}
	sizes := func() (changes []Change, err error) {
		changes, r.Advice, err = a.sizes()
		return changes, err
	}
	rewrites := func() ([]Change, error) { return a.rewrites(ctx) }
	sparsity := func() ([]Change, error) { return a.sparsity(r.Baseline), nil }
	targets := func() ([]Change, error) { return a.otherTargets(ctx) }
	r.Changes, err = answer(ctx, append(own, rewrites, sizes, sparsity, a.otherPrecision, targets))
	return err
}

func (a *asker) measure(of *analysis.Analysis, precision profiles.Precision) (autorewrite.Outcome, error) {
	return autorewrite.BaselineOf(of, precision).Outcome(of, a.Planner)
}

func gain(from, to autorewrite.Outcome) Gain {
	return Gain{
		GPUMs: from.Estimate.GPUMs - to.Estimate.GPUMs, LatencyMs: from.Estimate.LatencyMs - to.Estimate.LatencyMs,
		Subgraphs: from.Subgraphs - to.Subgraphs, MACs: to.Coverage.MACs - from.Coverage.MACs,
	}
}

// answer asks the questions side by side, and keeps their order.
func answer(ctx context.Context, questions []question) ([]Change, error) {
	answers := make([][]Change, len(questions))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, ask := range questions {
		group.Go(func() (err error) {
			if err = ctx.Err(); err == nil {
				answers[i], err = ask()
			}
			return err
		})
	}
	err := group.Wait()
	return slices.Concat(answers...), err
}

func ranking(by string) (func(a, b Change) int, error) {
	names := []string{"gpu-time", "latency", "subgraphs", "coverage"}
	first := slices.Index(names, by)
	if first < 0 {
		return nil, fault.Input("whatif.by", "%s must be gpu-time, latency, subgraphs or coverage, not %q", fault.Flag("by"), by)
	}
	keys := func(c Change) []float64 {
		subgraphs := float64(c.Subgraphs)
		if c.Subgraphs == 0 {
			// Leaving the DLA idle is no way to join its subgraphs.
			subgraphs = 1 << 20
		}
		all := []float64{c.Estimate.GPUMs, c.Estimate.LatencyMs, subgraphs, -c.Coverage.MACs}
		return append([]float64{all[first]}, all...)
	}
	return func(a, b Change) int { return slices.Compare(keys(a), keys(b)) }, nil
}

// command builds the words of a command on the user's model.
func (a *asker) command(name string, target []string, precision profiles.Precision, pins shapes.Pins, more ...string) []string {
	words := slices.Concat([]string{"dlaforge", name, a.Path}, a.Flags, target, []string{"--precision", string(precision)})
	for _, pin := range pins.Strings() {
		words = append(words, "--shape", pin)
	}
	return append(words, more...)
}

// output names a file in the working folder after the model.
func (a *asker) output(suffix string) string {
	name := filepath.Base(a.Path)
	if name = strings.TrimSuffix(name, filepath.Ext(name)) + suffix; strings.HasPrefix(name, "-") {
		return "./" + name
	}
	return name
}
