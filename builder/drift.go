package builder

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"dlaforge/builder/internal/disagreement"
	"dlaforge/builder/layermap"
	"dlaforge/builder/manifest"
	"dlaforge/internal/fault"
	"dlaforge/internal/nvidia/trtlog"
	"dlaforge/profiles"
)

func withDriftHint(m fault.Message) error {
	return m.WithHint("%s moves them to the GPU and plans again; %s keeps the engine as TensorRT built it", fault.Recover, fault.AllowDrift)
}

// judgeAnswers compares canRunOnDLA with our rules and with the plan, before the long part of the build.
func (a *attempt) judgeAnswers(answers []bool) error {
	if answers == nil {
		return nil
	}
	ids := map[string]int{}
	for _, layer := range a.analysis.Net.Layers {
		ids[layer.Node.Name] = layer.ID
	}
	var refused []*layermap.Node
	for _, node := range a.layers.Nodes {
		if node.Precision == profiles.FP32 || len(node.Layers) == 0 {
			continue
		}
		verdict := a.analysis.Verdicts(node.Precision)[ids[node.Name]]
		switch accepted := a.layers.Accepted(node, answers); {
		case accepted && !verdict.OnDLA:
			a.record(node, profiles.DLA, disagreement.Asked, string(verdict.Findings[0].Rule)+": "+verdict.Findings[0].Message)
		case verdict.OnDLA && a.layers.Refused(node, answers):
			a.record(node, profiles.GPU, disagreement.Asked, "")
			if node.Device == profiles.DLA {
				refused = append(refused, node)
			}
		}
	}
	if len(refused) == 0 || a.AllowDrift && !a.withoutFallback() {
		return nil
	}
	m := fault.Gate("plan.refused", "TensorRT says that the DLA cannot run these nodes of the plan: %s", listNodes(refused))
	if a.withoutFallback() {
		return m.WithHint("change those nodes, or build with GPU fallback")
	}
	return &setback{error: withDriftHint(m), nodes: namesOf(refused), why: "TensorRT refuses them for the DLA"}
}

func (a *attempt) record(node *layermap.Node, found profiles.Device, step, why string) {
	r := disagreement.Record{
		Board: a.target.Board, Family: a.target.Family, TensorRT: a.session.Info.Version.String(),
		Node: node.Name, Precision: node.Precision, Found: found, Step: step, Why: why,
	}
	for _, layer := range a.analysis.Net.Layers {
		if layer.Node.Name == node.Name {
			r.Layer = disagreement.Signature(layer.Node, a.analysis.Shapes)
		}
	}
	a.addRecord(r)
}

// addRecord keeps one record for each kind of layer on each stack.
func (j *job) addRecord(r disagreement.Record) {
	at := slices.IndexFunc(j.disagreements, func(old disagreement.Record) bool {
		return old.Layer == r.Layer && old.Precision == r.Precision && old.Family == r.Family && old.TensorRT == r.TensorRT
	})
	if at < 0 {
		j.disagreements = append(j.disagreements, r)
	} else {
		j.disagreements[at].Why = cmp.Or(j.disagreements[at].Why, r.Why)
	}
}

// compare reads the real placement back, and fails if it is not the plan's.
func (a *attempt) compare(log *trtlog.Log) error {
	a.drift, a.notices = []manifest.Drift{}, []string{}
	if a.Rehearse {
		return nil
	}
	a.outcome = a.layers.Read(log, a.loaded.Layers)
	if a.Standalone {
		// With no fallback, success is the proof.
		a.outcome.Subgraphs = a.layers.Nodes[:1]
		for node, found := range a.outcome.Nodes {
			a.outcome.Nodes[node] = layermap.Found{Assignment: layermap.Assignment{Device: profiles.DLA, Precision: found.Precision}}
		}
	} else if a.usesDLA() && !a.outcome.Proven {
		return fmt.Errorf("neither TensorRT's log nor the engine shows where the layers run, so the engine cannot be checked against the plan")
	}
	fallen := a.findDrift(log)
	if len(a.drift) == 0 || a.AllowDrift {
		a.notify(a.notices...)
		return nil
	}
	err := fault.Gate("plan.drift", "TensorRT did not place the layers as the plan says:\n%s", summarize(a.drift))
	if len(fallen) == 0 {
		return err.WithHint("%s keeps the engine", fault.AllowDrift)
	}
	return &setback{error: withDriftHint(err), nodes: fallen, why: "TensorRT put them on the GPU"}
}

// findDrift fills in the drift and the notices, and returns the nodes that fell back to the GPU.
func (a *attempt) findDrift(log *trtlog.Log) (fallen []string) {
	var merged, raised []*layermap.Node
	for _, node := range a.layers.Nodes {
		found := a.outcome.Nodes[node]
		drift := manifest.Drift{Node: node.Name, Planned: string(node.Device), Found: string(found.Device), Why: found.Why}
		switch a.layers.Judge(node, found) {
		case layermap.None:
		case layermap.Merged:
			merged = append(merged, node)
		case layermap.Raised:
			raised = append(raised, node)
		case layermap.OtherPrecision:
			drift.Planned, drift.Found = "dla "+string(node.Precision), "dla "+string(found.Precision)
			a.drift = append(a.drift, drift)
		case layermap.OtherDevice:
			if node.Device == profiles.DLA {
				fallen, drift.Why = append(fallen, node.Name), a.explainFall(node, found, log)
			}
			a.drift = append(a.drift, drift)
		}
	}
	if len(merged) > 0 {
		a.notices = append(a.notices, "TensorRT fused these reshapes into layers on the other device: "+listNodes(merged))
	}
	if len(raised) > 0 {
		a.notices = append(a.notices, "the DLA runs these nodes, which do little work, in FP16 instead of INT8: "+listNodes(raised))
	}
	if nodes := a.outcome.NotInINT8; len(nodes) > 0 {
		a.notices = append(a.notices,
			"the GPU runs these nodes in FP16 or FP32 instead of INT8, since TensorRT takes the fastest kernels that it may use: "+listNodes(nodes))
	}
	for _, problem := range log.Problems {
		if problem.ID == trtlog.PrecisionIgnored {
			a.notices = append(a.notices, fmt.Sprintf("TensorRT has no kernel in the planned precision for some layers, such as %s, so it took the fastest",
				cmp.Or(layermap.List(problem.Layers), "one that its log does not name")))
		}
	}
	if len(fallen) == 0 && len(a.outcome.Subgraphs) > a.plan.Subgraphs() {
		a.notices = append(a.notices, a.describeSplits())
	}
	return fallen
}

// explainFall says why a node left the DLA, and records it if the fault is the layer's own.
func (a *attempt) explainFall(node *layermap.Node, found layermap.Found, log *trtlog.Log) string {
	if log.SubgraphCap > 0 && (found.OverCap || found.Why == "") {
		return fmt.Sprintf("a DLA core holds only %d subgraphs", log.SubgraphCap)
	}
	if found.Why != "" {
		a.record(node, profiles.GPU, disagreement.Built, found.Why)
	}
	return found.Why
}

// describeSplits names the nodes that start a subgraph in the middle of a region. TensorRT splits for reasons of its
// compiler that no rule predicts, and the work still runs where it was planned.
func (a *attempt) describeSplits() string {
	given, started := a.plan.Assignments(a.model), map[int]bool{}
	var splits []*layermap.Node
	for _, first := range a.outcome.Subgraphs {
		if first == nil || first.Device != profiles.DLA {
			continue
		}
		region := given[first.Name].Region
		if started[region] {
			splits = append(splits, first)
		}
		started[region] = true
	}
	notice := fmt.Sprintf("TensorRT made %d DLA subgraphs instead of the planned %d", len(a.outcome.Subgraphs), a.plan.Subgraphs())
	if len(splits) > 0 {
		notice += ", with extra splits at " + listNodes(splits)
	}
	return notice + "; each costs some latency, and counts towards the core's limit on subgraphs"
}

// summarize gives one line for each kind of drift.
func summarize(drift []manifest.Drift) string {
	var kinds []manifest.Drift
	nodes := map[manifest.Drift][]string{}
	for _, d := range drift {
		name := d.Node
		if d.Node = ""; nodes[d] == nil {
			kinds = append(kinds, d)
		}
		nodes[d] = append(nodes[d], name)
	}
	var lines []string
	for _, kind := range kinds {
		line := fmt.Sprintf("  planned %s, found %s: %s", kind.Planned, kind.Found, layermap.List(nodes[kind]))
		if kind.Why != "" {
			line += " (" + kind.Why + ")"
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}
