package autorewrite

import (
	"cmp"
	"slices"

	"dlaforge/onnx"
	"dlaforge/onnx/dla/analysis"
	"dlaforge/onnx/dla/cost"
	"dlaforge/profiles"
)

// The plan's objective decides between two forms of a model, and that is GPU time by default. These weights only break ties.
const (
	latencyWeight = 0.01
	// subgraphWeight is a fraction of the time on the GPU alone: a core holds few subgraphs, and all engines share them.
	subgraphWeight = 0.005
	// lowRankRisk is the part of a subgraph's start that a DLA layer below rank 4 is charged.
	// On boards such a layer has become a subgraph of its own, between reshapes on the GPU.
	lowRankRisk = 0.25
	// doubtMs prefers a layer that is certain to run on the DLA to one that probably does.
	doubtMs = 1e-5
	// layerMs prefers fewer layers on the DLA: one that is gone needs no fusing and no INT8 scale.
	layerMs = 1e-7
	// strandedMs is for a change whose result stays on the GPU, which must earn its place beyond the estimate's noise.
	strandedMs = 0.005
	rounding   = 1e-9
)

// Outcome is what TensorRT, left alone, makes of a model. Times are estimates.
type Outcome struct {
	Subgraphs int `json:"subgraphs"`
	// OverCap counts the subgraphs that run on the GPU because a core holds no more.
	OverCap   int               `json:"subgraphs_over_cap"`
	Coverage  analysis.Coverage `json:"coverage"`
	Estimate  cost.Estimate     `json:"estimate"`
	GPULayers int               `json:"gpu_layers"`
	// Uncertain counts the layers on the DLA whose verdict no board log confirms, and UncertainRules names the rules.
	Uncertain      int      `json:"uncertain_layers"`
	UncertainRules []string `json:"uncertain_rules"`
	// Planned is what the best plan makes of the model instead. It is nil where none was looked for.
	Planned *Planned `json:"planned,omitempty"`

	placement *analysis.Placement
	dlaLayers int
	lowRankMs float64
}

// Measure sums up one placement.
func Measure(a *analysis.Analysis, precision profiles.Precision, p *analysis.Placement) Outcome {
	costs := cost.Of(a)
	o := Outcome{
		Subgraphs: len(p.Subgraphs), OverCap: len(p.OverCap), UncertainRules: []string{}, placement: p,
		Coverage: p.Coverage(a.Net), Estimate: costs.Estimate(p, a.GPUOnly(precision)),
	}
	for id, verdict := range a.Verdicts(precision) {
		if p.Device[id] != profiles.DLA {
			o.GPULayers++
			continue
		}
		if o.dlaLayers++; a.Net.Layers[id].Reshaped {
			o.lowRankMs += lowRankRisk * costs.Subgraph().Latency
		}
		if !verdict.Certain {
			o.Uncertain++
			for _, note := range verdict.Notes {
				o.UncertainRules = append(o.UncertainRules, string(note.Rule))
			}
		}
	}
	slices.Sort(o.UncertainRules)
	o.UncertainRules = slices.Compact(o.UncertainRules)
	return o
}

// Repriced estimates the same placements with other costs.
func Repriced(o Outcome, costs *cost.Model, gpuOnly *analysis.Placement) Outcome {
	if o.Estimate = costs.Estimate(o.placement, gpuOnly); o.Planned != nil {
		planned := *o.Planned
		planned.Estimate = costs.Estimate(planned.placement, gpuOnly)
		o.Planned = &planned
	}
	return o
}

// score is less for the better placement. value is what the plan minimizes, and gpuOnlyMs gives the scale of the model.
func (o Outcome) score(value, gpuOnlyMs float64) float64 {
	return value + latencyWeight*o.Estimate.LatencyMs + subgraphWeight*gpuOnlyMs*float64(o.Subgraphs) +
		o.lowRankMs + doubtMs*float64(o.Uncertain) + layerMs*float64(o.dlaLayers)
}

// judged is a model with a placement: TensorRT's default, until a plan replaces it.
type judged struct {
	*analysis.Analysis
	precision profiles.Precision
	// layers maps a node's name to its layer's ID.
	layers map[string]int
	plan   Plan
	// outcome is that of the placement.
	outcome Outcome
}

func judge(m *onnx.Model, o Options) (*judged, error) {
	a, err := analysis.New(m, o.Target, nil)
	if err != nil {
		return nil, err
	}
	j := &judged{Analysis: a, precision: cmp.Or(o.Precision, profiles.INT8), layers: a.Net.LayerIDs()}
	j.plan.Placement = j.Default(j.precision)
	j.outcome = Measure(j.Analysis, j.precision, j.plan.Placement)
	j.plan.Value = j.outcome.Estimate.GPUMs
	return j, nil
}

// devicesLike gives each layer the device that it has in another form's placement, or else that of the layer before it.
func (j *judged) devicesLike(other *judged) []profiles.Device {
	devices, last := make([]profiles.Device, len(j.Net.Layers)), profiles.GPU
	for id, layer := range j.Net.Layers {
		if same, ok := other.layers[layer.Node.Name]; ok {
			last = other.plan.Device[same]
		}
		devices[id] = last
	}
	return devices
}

func (j *judged) isRefused(node string) bool {
	id, ok := j.layers[node]
	return ok && !j.Verdicts(j.precision)[id].OnDLA
}

// isBlocked reports whether a node is off the DLA, or on it only by an uncertain verdict.
func (j *judged) isBlocked(node string) bool {
	id, ok := j.layers[node]
	if !ok {
		return false
	}
	verdict := j.Verdicts(j.precision)[id]
	return !verdict.OnDLA || !verdict.Certain || verdict.OnlyIfPinned
}

func (j *judged) isOnGPU(node string) bool {
	id, ok := j.layers[node]
	return ok && j.plan.Device[id] != profiles.DLA
}

func (j *judged) isOnDLA(node string) bool {
	id, ok := j.layers[node]
	return ok && j.plan.Device[id] == profiles.DLA
}
