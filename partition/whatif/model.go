package whatif

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"dlaforge/onnx"
	"dlaforge/onnx/dla/analysis"
	"dlaforge/onnx/dla/cost"
	"dlaforge/onnx/rewrite/passes"
	"dlaforge/partition/autorewrite"
	"dlaforge/profiles"
)

// noticeable is the share of the GPU's time or of the latency that a change with a price, such as retraining, must save.
const noticeable = 0.02

// sketch runs what `dlaforge rewrite` would with the same flags. Shapes in o stand in for the user's.
func (a *asker) sketch(kind Kind, o autorewrite.Options, flags ...string) (Change, *autorewrite.Result, error) {
	o.Target, o.Precision, o.Planner = a.Target, a.Precision, a.Planner
	model, pins := a.lean, a.Shapes
	if o.Shapes != nil {
		model, pins = a.base.Model, o.Shapes
	}
	result, err := autorewrite.Sketch(model, o)
	if err != nil {
		return Change{}, nil, err
	}
	args := a.command("rewrite", a.TargetFlags, a.Precision, pins, append(flags, "-o", a.output(".dla.onnx"))...)
	return Change{Kind: kind, Effect: passes.Exact, Outcome: result.After, Args: args, Rewritten: result.Main}, result, nil
}

// rewrites tries the exact rewrites together and alone, and then what can be added to them.
func (a *asker) rewrites(ctx context.Context) ([]Change, error) {
	if a.Target.DLACores == 0 {
		return nil, nil
	}
	best, result, err := a.sketch(Combination, autorewrite.Options{})
	if err != nil {
		return nil, err
	}
	var names []string
	for _, applied := range result.Applied {
		names = append(names, applied.Name)
	}
	questions := []question{
		func() ([]Change, error) { return a.cut(best) },
		func() ([]Change, error) { return a.rank4Outputs(best) },
		func() ([]Change, error) { return a.swaps(ctx, best) },
	}
	for _, r := range passes.All() {
		if slices.Contains(names, r.Name) {
			questions = append(questions, func() ([]Change, error) { return a.alone(r) })
		}
	}
	changes, err := answer(ctx, questions)
	if len(names) > 1 {
		best.Title = "the exact rewrites together: " + strings.Join(names, ", ")
		changes = slices.Insert(changes, 0, best)
	}
	return changes, err
}

func (a *asker) alone(r passes.Rewrite) ([]Change, error) {
	change, result, err := a.sketch(Rewrite, autorewrite.Options{Only: []string{r.Name}}, "--only", r.Name)
	if err != nil || len(result.Applied) == 0 {
		return nil, err
	}
	change.Title = fmt.Sprintf("%s (%s): %s", r.Name, a.describe(result.Applied[0].Nodes), r.Summary)
	return []Change{change}, nil
}

func withRewrites(result *autorewrite.Result) string {
	if slices.ContainsFunc(result.Applied, func(a autorewrite.Applied) bool { return a.Kind == passes.Exact }) {
		return ", with the exact rewrites"
	}
	return ""
}

// describe counts nodes, and names their PyTorch modules where the exporter recorded those: "12 nodes in blocks.*.mlp.act".
func (a *asker) describe(nodes []string) string {
	text := fmt.Sprintf("%d nodes", len(nodes))
	if len(nodes) == 1 {
		text = "1 node"
	}
	switch groups := a.origins.Groups(nodes...); len(groups) {
	case 0:
		return text
	case 1:
		return fmt.Sprintf("%s in %s", text, groups[0])
	default:
		return fmt.Sprintf("%s in %s and other modules", text, groups[0])
	}
}

func (a *asker) cut(best Change) ([]Change, error) {
	change, result, err := a.sketch(Cut, autorewrite.Options{Cuts: []string{autorewrite.AutoCut}}, "--cut", autorewrite.AutoCut)
	if err != nil || len(result.Chain()) == 1 || !change.improves(best) {
		return nil, err
	}
	var sides []string
	if result.Pre != nil {
		sides = append(sides, "pre-processing")
	}
	if result.Post != nil {
		sides = append(sides, "post-processing")
	}
	change.Title = "cut off the " + strings.Join(sides, " and ") + withRewrites(result) + "; it must then run elsewhere"
	return []Change{change}, nil
}

func (a *asker) rank4Outputs(best Change) ([]Change, error) {
	endsInReshape := func(n *onnx.Node) bool {
		isOutput := func(v *onnx.Value) bool { return v.Name == n.Outputs[0] }
		return n.Is("Reshape", "Flatten", "Squeeze") && slices.ContainsFunc(best.Rewritten.Graph.Outputs, isOutput)
	}
	if !slices.ContainsFunc(best.Rewritten.Graph.Nodes, endsInReshape) {
		return nil, nil
	}
	change, result, err := a.sketch(Cut, autorewrite.Options{Rank4Outputs: true}, "--rank4-outputs")
	if err != nil || !change.improves(best) {
		return nil, err
	}
	change.Title = "keep the outputs 4-D" + withRewrites(result)
	return []Change{change}, nil
}

// improves compares the best plans of two changes, and then TensorRT's default placements if that of c is worth using.
func (c Change) improves(other Change) bool {
	isBetter := func(e, than cost.Estimate, fewerSubgraphs bool) bool {
		gpu, latency := e.GPUMs/than.GPUMs, e.LatencyMs/than.LatencyMs
		return gpu < 1-noticeable || gpu < 1+noticeable && (latency < 1-noticeable || fewerSubgraphs)
	}
	if p, q := c.Planned, other.Planned; p != nil && q != nil {
		if better := isBetter(p.Estimate, q.Estimate, false); better || !c.Estimate.DLAHelps() {
			return better
		}
	}
	return isBetter(c.Estimate, other.Estimate, c.Subgraphs+c.OverCap < other.Subgraphs+other.OverCap)
}

// ownQuestions are answered whether or not they gain. Each is asked of the model as it is.
func (a *asker) ownQuestions() (questions []question, err error) {
	var ops []string
	for _, name := range a.Assume {
		op, err := autorewrite.Operator(a.base.Model, name)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(ops, op) {
			ops = append(ops, op)
			questions = append(questions, func() ([]Change, error) { return a.assume(op), nil })
		}
	}
	if len(ops) > 1 {
		questions = append(questions, func() ([]Change, error) { return a.assume(ops...), nil })
	}
	for _, spec := range a.Replace {
		questions = append(questions, func() ([]Change, error) { return a.replace(spec) })
	}
	if len(a.Replace) > 1 {
		questions = append(questions, func() ([]Change, error) { return a.replace(a.Replace...) })
	}
	return questions, nil
}

func (a *asker) assume(ops ...string) []Change {
	p := a.base.GPUOnly(a.Precision)
	for id, verdict := range a.base.Verdicts(a.Precision) {
		if verdict.OnDLA && !verdict.OnlyIfPinned {
			p.Device[id], p.Precision[id] = profiles.DLA, verdict.Precision
		} else if a.Target.DLACores > 0 && slices.Contains(ops, a.base.Net.Layers[id].Node.Op) {
			p.Device[id] = profiles.DLA
		}
	}
	p.Group(a.base.Net, analysis.Limits{Subgraphs: int(analysis.MaxSubgraphs.On(a.Target)), WeightBytes: analysis.MaxWeightBytes.On(a.Target)})
	return []Change{{
		Kind: Assumption, Title: "if the DLA ran every " + strings.Join(ops, " and ") + " (hypothetical)",
		Effect: passes.Exact, Outcome: autorewrite.Measure(a.base, a.Precision, p), assumed: p,
		Args: a.command("whatif", a.TargetFlags, a.Precision, a.Shapes, "--assume-supported", strings.Join(ops, ",")),
	}}
}

func (a *asker) replace(specs ...string) ([]Change, error) {
	list := strings.Join(specs, ",")
	o := autorewrite.Options{Replace: specs, Only: []string{autorewrite.None}}
	change, result, err := a.sketch(Replacement, o, "--only", autorewrite.None, "--replace", list)
	if err != nil {
		return nil, err
	}
	var nodes []string
	for _, applied := range result.Applied {
		nodes = append(nodes, applied.Nodes...)
	}
	change.Title, change.Effect = fmt.Sprintf("replace %s (%s)", strings.Join(specs, " and "), a.describe(nodes)), passes.Retrain
	if len(nodes) == 0 {
		change.Title += ": the new operator does not fit the old one's inputs and shape"
	}
	return []Change{change}, nil
}
