package timing

import (
	"cmp"
	"slices"

	"dlaforge/builder/layermap"
	"dlaforge/internal/nvidia/trt"
	"dlaforge/partition/correction"
)

// Memory is what an engine takes, in bytes.
type Memory struct {
	// Engine is the size of its file, which is mostly weights. Scratch is TensorRT's figure for the activations and the
	// workspace of one execution context, and Buffers are the inputs and outputs. Total is their sum.
	Engine  int64 `json:"engine"`
	Scratch int64 `json:"scratch"`
	Buffers int64 `json:"buffers"`
	Total   int64 `json:"total"`
	// Loading is how far the GPU's free memory fell while the engine was loaded, without the buffers.
	// It includes what TensorRT and the DLA's driver take, and what other programs did meanwhile.
	Loading int64 `json:"loading"`
}

// Profile is the time of each layer of an engine that runs alone.
type Profile struct {
	Runs int `json:"runs"`
	// TotalMS sums the layers. It is above the engine's compute time, since timing a layer takes time too.
	TotalMS float64 `json:"total_ms"`
	// EstimateMS is for the whole engine, and ReformatEstimateMS for all its reformats. They are nil with no estimate.
	EstimateMS         *float64 `json:"estimate_ms"`
	ReformatEstimateMS *float64 `json:"reformat_estimate_ms"`
	// Layers are in the order in which they run.
	Layers []Layer `json:"layers"`
}

// Layer is one layer of a built engine, in which TensorRT may have fused several nodes.
type Layer struct {
	// Name is TensorRT's.
	Name  string    `json:"name"`
	Kind  LayerKind `json:"kind"`
	Nodes []string  `json:"nodes"`
	// Where names the PyTorch modules and source lines of the first and the last node, if the model records them.
	Where string `json:"where,omitempty"`
	// MS is the median over the runs.
	MS float64 `json:"ms"`
	// EstimateMS is nil for a layer with no node.
	EstimateMS *float64 `json:"estimate_ms"`
	// IncludesWait marks a DLA subgraph whose time TensorRT billed to the reformat after it, and which has that time.
	IncludesWait bool `json:"includes_wait"`
}

// LayerKind says what a layer does, and where.
type LayerKind string

// The kinds of layers.
const (
	Subgraph LayerKind = "dla_subgraph"
	Kernel   LayerKind = "gpu"
	Reformat LayerKind = "reformat"
)

// NewProfile joins the profiler's times with the layers that they are for.
func NewProfile(runs int, times []trt.LayerTime, built []layermap.Built) *Profile {
	p := &Profile{Runs: runs}
	for i, b := range built {
		layer := Layer{Name: b.Name, Kind: Kernel, Nodes: append([]string{}, b.Nodes...), MS: times[i].MS}
		switch {
		case b.OnDLA:
			layer.Kind = Subgraph
		case b.IsReformat:
			layer.Kind = Reformat
		}
		p.Layers, p.TotalMS = append(p.Layers, layer), p.TotalMS+layer.MS
	}
	p.billWaits()
	return p
}

// billWaits mends the profiles of older versions, which time only the start of a subgraph, and bill the wait for it
// to a reformat that follows. No real reformat takes several times as long as the subgraph before it.
func (p *Profile) billWaits() {
	const suspect = 4
	for i := range p.Layers {
		subgraph := &p.Layers[i]
		for next := i + 1; subgraph.Kind == Subgraph && next < len(p.Layers) && p.Layers[next].Kind == Reformat; next++ {
			if wait := &p.Layers[next]; wait.MS > suspect*subgraph.MS {
				subgraph.MS, subgraph.IncludesWait, wait.MS = subgraph.MS+wait.MS, true, 0
			}
		}
	}
}

// AddEstimates sets the cost model's times beside the measured ones. Layers that share a node share its estimate.
func AddEstimates(p *Profile, b correction.Breakdown) {
	p.EstimateMS, p.ReformatEstimateMS = &b.TotalMS, &b.ReformatMS
	shares := map[string]float64{}
	for _, layer := range p.Layers {
		for _, node := range layer.Nodes {
			shares[node]++
		}
	}
	for i, layer := range p.Layers {
		ms := 0.0
		if layer.Kind == Subgraph {
			ms = b.SubgraphMS
		}
		for _, node := range layer.Nodes {
			ms += b.NodeMS[node] / shares[node]
		}
		if len(layer.Nodes) > 0 {
			p.Layers[i].EstimateMS = &ms
		}
	}
}

// parts gives the profile in the form that corrects the cost model.
func (p *Profile) parts() (parts []correction.Part) {
	for _, layer := range p.Layers {
		parts = append(parts, correction.Part{Nodes: layer.Nodes, OnDLA: layer.Kind == Subgraph, MS: layer.MS})
	}
	return parts
}

// Slowest lists the layers by falling time.
func (p *Profile) Slowest() []Layer {
	return slices.SortedStableFunc(slices.Values(p.Layers), func(a, b Layer) int { return cmp.Compare(b.MS, a.MS) })
}
