package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"dlaforge/cmd/internal/view"
	"dlaforge/cmd/internal/view/graph"
	"dlaforge/onnx"
	"dlaforge/onnx/dla"
	"dlaforge/onnx/dla/analysis"
	"dlaforge/onnx/rewrite/passes"
	"dlaforge/partition/whatif"
	"dlaforge/profiles"
)

// Each change adds a whole graph to the page. Once they hold this many layers, the rest have only their figures.
const maxChangedLayers = 60_000

var effects = map[passes.Kind]Effect{
	passes.Exact: {"same", "Same results"}, passes.Inexact: {"differs", "Changes results"}, passes.Retrain: {"differs", "Needs retraining"},
}

// WhatIf makes the page of whatif. It opens on the best change to the model that keeps its results, else on the best.
func WhatIf(r *whatif.Report, m *onnx.Model, o whatif.Options) (*Page, error) {
	source, err := newSubject(m, o.Target, o.Shapes)
	if err != nil {
		return nil, err
	}
	unchanged := whatif.Change{Title: "The model as it is", Outcome: r.Baseline}
	before, err := source.after(unchanged, o)
	if err != nil {
		return nil, err
	}
	before.Key, before.Card, before.notices = "before", "Before: the model as it is", slices.Concat(r.Advice, before.notices)
	before.Change = "The model as it is, with no change"
	header, _ := view.ChangeRow(unchanged)
	page := &Page{Model: r.Model, Scenes: []Scene{before}, Table: &Table{
		Title: "Choose a change", Header: header[:len(header)-1], Rows: []Row{changeRow(unchanged, 0)}, HasCommands: true,
		Note: view.Count(len(r.Changes), "change") + ", ranked by " + strings.Replace(r.RankedBy, "gpu-time", "GPU time", 1) +
			": first those to the model, then other targets. The graph shows TensorRT's default placement; \"planned\" figures are for the best plan.",
	}}
	ofModel := func(c whatif.Change) bool { return c.Target == nil && c.Precision == "" }
	changes := slices.Concat(
		slices.DeleteFunc(slices.Clone(r.Changes), func(c whatif.Change) bool { return !ofModel(c) }),
		slices.DeleteFunc(slices.Clone(r.Changes), ofModel))
	opening := slices.IndexFunc(changes, func(c whatif.Change) bool { return c.Rewritten != nil && c.Effect == passes.Exact })
	if opening < 0 {
		opening = slices.IndexFunc(changes, func(c whatif.Change) bool { return c.Rewritten != nil })
	}
	page.Shown = opening + 1
	for i, c := range changes {
		scene := undrawn(c, o)
		if i == opening || (i+2)*len(source.Net.Layers) <= maxChangedLayers {
			if scene, err = source.after(c, o); err != nil {
				return nil, err
			}
		}
		scene.Key, scene.Card, scene.Change = fmt.Sprint("change-", i+1), "After: "+c.Title, "With this change: "+c.Title
		page.Scenes, page.Table.Rows = append(page.Scenes, scene), append(page.Table.Rows, changeRow(c, i+1))
	}
	return page, nil
}

func changeRow(c whatif.Change, scene int) Row {
	_, cells := view.ChangeRow(c)
	cells[0] = c.Title
	if c.Rewritten != nil && c.Uncertain > 0 {
		cells[0] += fmt.Sprintf(" (%s uncertain: %s)", view.Count(c.Uncertain, "layer"), strings.Join(c.UncertainRules, ", "))
	}
	return Row{Cells: cells[:len(cells)-1], Scene: scene, Effect: effectOf(c), Command: c.Command}
}

// effectOf does not promise the same results for another precision, although the model stays the same.
func effectOf(c whatif.Change) Effect {
	switch c.Precision {
	case profiles.INT8:
		return Effect{"differs", "Changes results: INT8 loses some accuracy"}
	case profiles.FP16:
		return Effect{"same", "Closer to the model's results than INT8"}
	}
	return effects[c.Effect]
}

// after is the scene of TensorRT's default placement after a change, with the change's own estimate.
func (s subject) after(c whatif.Change, o whatif.Options) (_ Scene, err error) {
	target := *cmp.Or(c.Target, &o.Target)
	if c.Rewritten != nil {
		if s, err = newSubject(c.Rewritten, target, nil); err != nil { // its shapes are frozen
			return Scene{}, err
		}
	}
	r, err := s.analyze(target, cmp.Or(c.Precision, o.Precision))
	if err != nil {
		return Scene{}, err
	}
	r.Estimate = c.Estimate
	scene := s.byDefault(r, target)
	if c.Kind == whatif.Sparsity { // the times of single layers are those of the dense model
		scene.layerMs, scene.sections = nil, slices.DeleteFunc(scene.sections, func(s section) bool { return s.Key == "costliest" })
	}
	if assumed := whatif.AssumedPlacement(c); assumed != nil {
		scene.assume(assumed, r)
	}
	return scene, nil
}

// assume redraws a scene as if the DLA supported more layers.
func (s *Scene) assume(p *analysis.Placement, r *dla.Report) {
	places := s.Graph.Places
	for id := range places {
		places[id].Subgraph, places[id].Precision = 0, p.Precision[id]
	}
	for i, ids := range p.Subgraphs {
		for _, id := range ids {
			if places[id].Subgraph, places[id].Findings = i+1, nil; !places[id].Eligible {
				places[id] = graph.Place{Subgraph: i + 1, Precision: p.Precision[id], Notes: []dla.Finding{{Message: "assumed to be supported"}}}
			}
		}
	}
	s.Verdict, s.layerMs = "this is hypothetical: the DLA does not support these operators", nil
	s.sections = []section{s.grouper().causes(r.Causes, func(id int) bool { return !places[id].OnDLA() }, noCost)}
	s.estimated(r.Estimate, len(p.OverCap))
}

func undrawn(c whatif.Change, o whatif.Options) Scene {
	return Scene{
		Target: fmt.Sprintf("%s, %s", cmp.Or(c.Target, &o.Target), strings.ToUpper(string(cmp.Or(c.Precision, o.Precision)))),
		Figures: append([]figure{
			{workLabel, view.Work(c.Coverage.MACs, c.GPULayers), "", view.Count(c.GPULayers, "layer") + " on the GPU"},
			{subgraphsLabel, view.Subgraphs(c.Subgraphs, c.OverCap), "", ""},
		}, timeFigures(c.Estimate)...),
		Footnote: footnote(c.Estimate, c.Subgraphs, c.OverCap),
		sections: []section{{
			Title: "This change has no graph",
			Text:  "The model is too large to draw after every change. To see this one, run its command, then `dlaforge analyze --html`.",
		}},
	}
}
