package layermap

import (
	"encoding/json"
	"slices"
	"strings"

	"dlaforge/builder/manifest"
	"dlaforge/internal/nvidia/trtlog"
	"dlaforge/profiles"
)

// Built is a layer of a built engine: a GPU kernel, a reformat or a whole DLA subgraph.
type Built struct {
	Name  string
	OnDLA bool
	// IsReformat marks a layer that only copies or converts a tensor.
	IsReformat bool
	// Nodes are those that it computes, in the model's order.
	Nodes []string
}

// BuiltLayers finds the nodes in the layers of an engine, which are given by name, in the order in which they run.
// placement is the manifest's, regions gives each node's region of the plan, and inspector may be empty.
func BuiltLayers(names []string, inspector string, placement []manifest.Node, regions map[string]int) []Built {
	details := map[string]inspected{}
	for _, layer := range parseInspector(inspector) {
		details[layer.Name] = layer
	}
	byLayer, byName := map[string]int{}, map[string]int{}
	for i, node := range placement {
		byName[node.Name] = i
		for _, layer := range node.Layers {
			byLayer[layer] = i
		}
	}
	built, members := make([]Built, len(names)), make([][]int, len(names))
	for i, name := range names {
		detail := details[name]
		// A copy that TensorRT inserts is named after its neighbour.
		isCopy := strings.HasPrefix(name, "Reformatting CopyNode")
		if built[i] = (Built{Name: name, OnDLA: detail.LayerType == "DLA", IsReformat: isCopy || detail.isReformat()}); !isCopy {
			members[i] = append(lookUp(byLayer, append(trtlog.Parts(name), name)), lookUp(byName, detail.nodes())...)
		}
	}
	fillForeignNodes(built, members, placement, byLayer, regions)
	for i := range built {
		slices.Sort(members[i])
		for _, node := range slices.Compact(members[i]) {
			built[i].Nodes = append(built[i].Nodes, placement[node].Name)
		}
		built[i].IsReformat = built[i].IsReformat && len(built[i].Nodes) == 0
	}
	return built
}

func lookUp(index map[string]int, names []string) (found []int) {
	for _, name := range names {
		if at, ok := index[name]; ok {
			found = append(found, at)
		}
	}
	return found
}

// fillForeignNodes gives the nodes that no layer names to the DLA subgraphs and the compiled GPU code, whose names hold
// only their first and last layers. A subgraph is a region of the plan. Compiled code takes what lies between its ends.
func fillForeignNodes(built []Built, members [][]int, placement []manifest.Node, byLayer, regions map[string]int) {
	claimed := map[int]bool{}
	for _, node := range slices.Concat(members...) {
		claimed[node] = true
	}
	for i, layer := range built {
		if layer.IsReformat || !strings.HasPrefix(layer.Name, "{") || len(members[i]) == 0 {
			continue
		}
		first, last := slices.Min(members[i]), slices.Max(members[i])
		// An end is often a constant, which is no node's. Then the layer reaches to the next node that ran elsewhere.
		ends := trtlog.Parts(layer.Name)
		isOpen := func(end int) bool {
			return strings.Contains(layer.Name, "...") && lookUp(byLayer, ends[end:end+1]) == nil
		}
		for isOpen(0) && first > 0 && !claimed[first-1] {
			first--
		}
		for isOpen(len(ends)-1) && last+1 < len(placement) && !claimed[last+1] {
			last++
		}
		region, hasRegion := regions[placement[members[i][0]].Name]
		for at, node := range placement {
			inside := at >= first && at <= last
			if layer.OnDLA && hasRegion {
				inside = regions[node.Name] == region
			}
			if inside && !claimed[at] && (node.Device == profiles.DLA) == layer.OnDLA {
				members[i], claimed[at] = append(members[i], at), true
			}
		}
	}
}

// inspected is a layer of a built engine, as the inspector describes it.
type inspected struct {
	Name, LayerType, Metadata string
	Inputs, Outputs           []inspectedTensor
}

type inspectedTensor struct {
	Format string `json:"Format/Datatype"`
}

func parseInspector(text string) []inspected {
	var engine struct{ Layers []inspected }
	if json.Unmarshal([]byte(text), &engine) != nil {
		return nil
	}
	return engine.Layers
}

// UnmarshalJSON also takes a bare name, which is all that the inspector gives without detailed profiling.
func (l *inspected) UnmarshalJSON(text []byte) error {
	type fields inspected
	if json.Unmarshal(text, &l.Name) == nil {
		return nil
	}
	return json.Unmarshal(text, (*fields)(l))
}

func (l *inspected) isReformat() bool {
	return slices.Contains([]string{"Reformat", "NoOp", "FinishNvmRegion"}, l.LayerType)
}

// computesInFloat reports whether the formats of a layer's tensors show a floating-point kernel. With dynamic shapes they show
// nothing, and compiled code may quantize inside.
func (l *inspected) computesInFloat() bool {
	has := func(dtype string) bool {
		return slices.ContainsFunc(slices.Concat(l.Inputs, l.Outputs), func(t inspectedTensor) bool { return strings.Contains(t.Format, dtype) })
	}
	return slices.ContainsFunc([]string{"FP16", "FP32", "Half", "Float"}, has) && !has("Int8") && !l.isReformat() && !strings.HasPrefix(l.Name, "{")
}

// nodes lists the ONNX nodes that TensorRT records for the layer, from 8.6 on.
func (l *inspected) nodes() (names []string) {
	for _, entry := range strings.Split(l.Metadata, "[ONNX Layer: ")[1:] {
		names = append(names, strings.TrimSuffix(strings.TrimRight(entry, "\x1e\x1f"), "]"))
	}
	return names
}
