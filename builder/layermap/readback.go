package layermap

import (
	"cmp"
	"slices"
	"strings"

	"dlaforge/internal/nvidia/trtlog"
	"dlaforge/profiles"
)

// Outcome is what TensorRT made of the planned nodes.
type Outcome struct {
	// Proven is false if neither the log nor the engine lists its layers.
	Proven bool
	Nodes  map[*Node]Found
	// Subgraphs has the first node of each DLA loadable, or nil for one that starts with no planned node.
	Subgraphs []*Node
	// NotInINT8 has the convolutions and matrix products that are planned in INT8 on the GPU, and got a floating-point kernel.
	NotInINT8 []*Node
}

// Found is where one node runs. Precision is empty unless the log tells it, and Why is the reason for a fallback.
type Found struct {
	Assignment
	Why     string
	OverCap bool
}

// Read gives the real placement, from a build's verbose log and the engine inspector's JSON, which may be empty.
func (lm *Map) Read(log *trtlog.Log, inspector string) Outcome {
	engine := parseInspector(inspector)
	detailed := slices.ContainsFunc(engine, func(l inspected) bool { return l.LayerType != "" })
	var subgraphs []string
	var others []inspected
	for _, layer := range engine {
		logged := slices.ContainsFunc(log.Subgraphs, func(s trtlog.Subgraph) bool { return s.Name == layer.Name })
		if layer.LayerType == "DLA" || logged && detailed {
			subgraphs = append(subgraphs, layer.Name)
		} else {
			others = append(others, layer)
		}
	}
	if !detailed {
		for _, subgraph := range log.Subgraphs {
			subgraphs = append(subgraphs, subgraph.Name)
		}
	}
	outcome := Outcome{Proven: detailed || log.HasPlacement, Nodes: map[*Node]Found{}}
	for _, name := range subgraphs {
		outcome.Subgraphs = append(outcome.Subgraphs, append(lm.NodesIn(trtlog.Parts(name)...), nil)[0])
	}
	seen := lm.sightings(log, subgraphs, others)
	for _, node := range lm.Nodes {
		// A node that is seen nowhere was removed or fused away, or lies on a side branch of a subgraph.
		found := Found{Assignment: Assignment{Device: node.Device}}
		on := func(device profiles.Device) bool {
			return slices.ContainsFunc(lm.main(node), func(layer int) bool { return seen[layer] == device })
		}
		if len(subgraphs) == 0 || on(profiles.GPU) {
			found.Device = profiles.GPU
		} else if on(profiles.DLA) {
			found.Device = profiles.DLA
		}
		outcome.Nodes[node] = found
	}
	lm.addDetails(log, outcome.Nodes)
	outcome.NotInINT8 = lm.notInINT8(others)
	return outcome
}

func (lm *Map) notInINT8(engine []inspected) (nodes []*Node) {
	inFloat := map[int]bool{}
	for _, built := range engine {
		if built.computesInFloat() {
			for _, i := range lm.within(built.Name) {
				inFloat[i] = isHeavy(lm.Network.Layers[i])
			}
		}
	}
	for _, node := range lm.Nodes {
		if node.Precision == profiles.INT8 && node.Device == profiles.GPU && slices.ContainsFunc(node.Layers, func(i int) bool { return inFloat[i] }) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// sightings gives the device of each layer that TensorRT mentions. Firmer evidence comes later and overwrites.
func (lm *Map) sightings(log *trtlog.Log, subgraphs []string, engine []inspected) map[int]profiles.Device {
	seen := map[int]profiles.Device{}
	mark := func(layers []int, device profiles.Device) {
		for _, layer := range layers {
			seen[layer] = device
		}
	}
	for i, layer := range lm.Network.Layers {
		if onDLA, known := log.OnDLA(layer.Name); known && onDLA {
			seen[i] = profiles.DLA
		} else if known {
			seen[i] = profiles.GPU
		}
	}
	// A refusal comes before the fusions, which may still draw the layer into a subgraph.
	for _, name := range subgraphs {
		mark(lm.within(name), profiles.DLA)
	}
	nodes := map[string]*Node{}
	for _, node := range lm.Nodes {
		nodes[node.Name] = node
	}
	for _, layer := range engine {
		// A reformat is named after its neighbour, which may be on either device.
		if layer.LayerType == "" || layer.isReformat() {
			continue
		}
		mark(lm.within(layer.Name), profiles.GPU)
		for _, name := range layer.nodes() {
			if node := nodes[name]; node != nil && seen[lm.firstMain(node)] == "" {
				mark(node.Layers, profiles.GPU)
			}
		}
	}
	return seen
}

func (lm *Map) firstMain(node *Node) int { return append(slices.Clone(lm.main(node)), -1)[0] }

// addDetails fills in the precisions on the DLA, and the reasons for fallbacks.
func (lm *Map) addDetails(log *trtlog.Log, nodes map[*Node]Found) {
	for _, subgraph := range log.Subgraphs {
		for _, layer := range subgraph.Layers {
			precision, err := profiles.ParsePrecision(layer.Precision)
			parts := trtlog.Parts(layer.Name)
			for _, node := range lm.NodesIn(parts...) {
				// The reshapes around a node's work may have another precision.
				works := slices.Contains(parts, lm.Network.Layers[lm.firstMain(node)].Name)
				if found := nodes[node]; err == nil && works && found.Device == profiles.DLA {
					found.Precision = precision
					nodes[node] = found
				}
			}
		}
	}
	for _, fallback := range log.Fallbacks {
		for _, node := range lm.NodesIn(fallback.Layer) {
			if found := nodes[node]; found.Device == profiles.GPU {
				found.Why, found.OverCap = cmp.Or(found.Why, fallback.Cause), found.OverCap || fallback.OverCap
				nodes[node] = found
			}
		}
	}
}

// within gives the layers in a built layer. Of a subgraph only the ends are named, but what lies on a path between them
// is inside too, since a subgraph is never left and entered again.
func (lm *Map) within(name string) []int {
	var layers []int
	for _, part := range append(trtlog.Parts(name), name) {
		if layer, found := lm.byName[part]; found {
			layers = append(layers, layer)
		}
	}
	if len(layers) < 2 || !strings.HasPrefix(name, "{ForeignNode[") {
		return layers
	}
	all := func(int) bool { return true }
	below, above := reach(layers, lm.after, all), reach(layers, lm.before, all)
	for layer := range below {
		if above[layer] {
			layers = append(layers, layer)
		}
	}
	return layers
}

// NodesIn gives the planned nodes that own the named layers, each once.
func (lm *Map) NodesIn(layerNames ...string) (nodes []*Node) {
	for _, name := range layerNames {
		if layer, found := lm.byName[name]; found && lm.owner[layer] != nil && !slices.Contains(nodes, lm.owner[layer]) {
			nodes = append(nodes, lm.owner[layer])
		}
	}
	return nodes
}
