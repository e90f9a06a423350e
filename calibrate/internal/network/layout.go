package network

import (
	"maps"
	"slices"

	"dlaforge/onnx"
	"dlaforge/onnx/rewrite"
	"dlaforge/profiles"
)

// Layout gives the device of each node that computes in INT8, by name.
type Layout map[string]profiles.Device

// Only returns the part of the layout that holds the given nodes.
func (l Layout) Only(nodes []string) Layout {
	part := Layout{}
	for _, name := range nodes {
		if device, ok := l[name]; ok {
			part[name] = device
		}
	}
	return part
}

// Scales gives tensors' ranges over 127, by name.
type Scales map[string]float32

// ScaledTensors lists the tensors with a scale that a node reads or writes.
func (n *Network) ScaledTensors(node *onnx.Node) []string {
	return slices.DeleteFunc(slices.Concat(node.Inputs, node.Outputs), func(name string) bool { return !n.takesScale[name] })
}

// MissingScales lists the tensors without which a node cannot compute in INT8 on a device, and that have no scale.
// The DLA stores every tensor in INT8; the GPU needs only the operands of a product.
func (n *Network) MissingScales(node *onnx.Node, device profiles.Device, scales Scales) []string {
	needed := n.ScaledTensors(node)
	if device == profiles.GPU {
		if needed = nil; isProduct(node) {
			needed = n.activations(node.Inputs[:min(2, len(node.Inputs))])
		}
	}
	return slices.DeleteFunc(needed, func(name string) bool { return scales[name] > 0 || n.Shapes.IsConstant(name) })
}

// Products says which element-wise products must have equal scales on both inputs.
type Products int

const (
	// NoProducts suits Q/DQ, where each input brings its own scale.
	NoProducts Products = iota
	// AllProducts is the rule of TensorRT up to 10.7.
	AllProducts
)

// Equalize returns the scales after the DLA's rules: the input and output of a pooling, the inputs of an element-wise layer,
// and the inputs and output of a concatenation each share the largest of their scales. A dead tensor takes its group's.
func (n *Network) Equalize(scales Scales, dead map[string]bool, layout Layout, products Products) Scales {
	leaders := map[string]string{}
	var leader func(string) string
	leader = func(name string) string {
		if next, ok := leaders[name]; ok {
			leaders[name] = leader(next)
			return leaders[name]
		}
		return name
	}
	for _, node := range n.Model.Graph.Nodes {
		if layout[node.Name] != profiles.DLA {
			continue
		}
		group := slices.DeleteFunc(n.tied(node, products), func(name string) bool { return scales[name] == 0 })
		for _, name := range group {
			if a, b := leader(name), leader(group[0]); a != b {
				leaders[a] = b
			}
		}
	}
	largest := Scales{}
	for name, scale := range scales {
		if !dead[name] {
			largest[leader(name)] = max(largest[leader(name)], scale)
		}
	}
	equal := maps.Clone(scales)
	for name := range scales {
		if scale, ok := largest[leader(name)]; ok {
			equal[name] = scale
		}
	}
	return equal
}

func (n *Network) tied(node *onnx.Node, products Products) []string {
	switch {
	case node.Is("MaxPool", "AveragePool", "GlobalMaxPool", "GlobalAveragePool", "Concat"), n.clamped(node.Input(0)) != "":
		return n.ScaledTensors(node)
	case node.Is("Add", "Sub", "Sum", "Max", "Min", "Equal", "Greater", "Less"),
		node.Is("Mul") && products == AllProducts:
		return n.activations(node.Inputs)
	}
	return nil
}

// Quantize returns the model with the Q/DQ pairs of a layout.
func (n *Network) Quantize(scales Scales, layout Layout) (*onnx.Model, error) {
	o := rewrite.QDQOptions{Scales: scales}
	for name, device := range layout {
		if device == profiles.DLA {
			o.DLA = append(o.DLA, name)
		} else {
			o.GPU = append(o.GPU, name)
		}
	}
	return rewrite.InsertQDQ(n.Model, o)
}

// RoundToHalf edits a model that Quantize made, so that each product outside the layout has its result rounded to FP16.
// That is most of what FP16 costs. A tensor that does not fit FP16 is left alone, as a build would leave it in FP32.
func (n *Network) RoundToHalf(m *onnx.Model, layout Layout, fits func(tensor string) bool) error {
	cast := func(from, to string, dtype onnx.DType) *onnx.Node {
		return &onnx.Node{Op: "Cast", Inputs: []string{from}, Outputs: []string{to}, Attrs: []*onnx.Attr{{Name: "to", Value: int64(dtype)}}}
	}
	for _, node := range m.Graph.Nodes {
		if _, isINT8 := layout[node.Name]; isINT8 || !isProduct(node) {
			continue
		}
		if name := node.Outputs[0]; n.Shapes.Type(name).DType == onnx.Float32 && fits(name) {
			exact, half := name+"/dlaforge.exact", name+"/dlaforge.half"
			node.Outputs[0] = exact
			m.Graph.Nodes = append(m.Graph.Nodes, cast(exact, half, onnx.Float16), cast(half, name, onnx.Float32))
		}
	}
	return m.Graph.Normalize()
}

// Units groups the layout's nodes into what changes precision together: a convolution, a product or a meeting of
// branches, with the activations and other light nodes that follow it. Pinning less would leave its output quantized.
func (n *Network) Units(layout Layout) [][]string {
	var units [][]string
	unitOf := map[string]int{}
	for _, node := range n.Model.Graph.Nodes {
		var before []int
		for _, name := range n.activations(node.Inputs) {
			unit, ok := unitOf[name]
			if !ok {
				unit = -1
			}
			before = append(before, unit)
		}
		unit := len(units)
		if before = slices.Compact(before); len(before) == 1 && before[0] >= 0 && !isProduct(node) {
			unit = before[0]
		} else {
			units = append(units, nil)
		}
		if _, ok := layout[node.Name]; ok {
			units[unit] = append(units[unit], node.Name)
		}
		for _, name := range node.Outputs {
			unitOf[name] = unit
		}
	}
	return slices.DeleteFunc(units, func(unit []string) bool { return unit == nil })
}

// WithoutLoneConcats takes from the nodes that are to leave a layout each Concat whose neighbours all stay in INT8.
// They round its inputs and its output anyway, so FP16 would only add conversions.
func (n *Network) WithoutLoneConcats(layout Layout, leaving []string) []string {
	leaves := func(node *onnx.Node) bool {
		return node == nil || layout[node.Name] == "" || slices.Contains(leaving, node.Name)
	}
	lone := map[string]bool{}
	for _, node := range n.Model.Graph.Nodes {
		if node.Is("Concat") && !n.isOutput[node.Outputs[0]] && !slices.ContainsFunc(n.readers[node.Outputs[0]], leaves) {
			lone[node.Name] = !slices.ContainsFunc(node.Inputs, func(name string) bool { return leaves(n.producer[name]) })
		}
	}
	return slices.DeleteFunc(slices.Clone(leaving), func(name string) bool { return lone[name] })
}

// Quantizes reports whether Quantize rounds anything in a layout. On the GPU, only a product makes it do so.
func (n *Network) Quantizes(layout Layout) bool {
	return slices.ContainsFunc(n.Model.Graph.Nodes, func(node *onnx.Node) bool {
		device, isINT8 := layout[node.Name]
		return isINT8 && (device == profiles.DLA || isProduct(node))
	})
}
