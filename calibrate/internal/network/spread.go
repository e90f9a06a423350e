package network

import (
	"slices"

	"dlaforge/onnx"
)

// Spread fills in the scales that follow from those given, for scales that were made elsewhere and cover only some tensors.
func (n *Network) Spread(scales Scales) {
	set := func(name string, scale float32) {
		if scales[name] == 0 && scale > 0 && n.takesScale[name] {
			scales[name] = scale
		}
	}
	nodes := n.Model.Graph.Nodes
	// What a later layer clips anyway need not fit an earlier tensor, so a reader's scale is the better one.
	for _, node := range slices.Backward(nodes) {
		for _, name := range n.activations(node.Inputs) {
			if n.soleReader(name) == node && len(node.Outputs) == 1 && n.passesBack(node) {
				set(name, scales[node.Outputs[0]])
			}
		}
	}
	for _, node := range nodes {
		for _, name := range node.Outputs {
			set(name, n.bound(node, scales))
		}
	}
}

func (n *Network) passesBack(node *onnx.Node) bool {
	if node.Is("BatchNormalization") {
		// TensorRT folds it into the convolution, and wants a scale between them only for form's sake.
		producer := n.producer[node.Input(0)]
		return producer != nil && isConv(producer)
	}
	return rearranges(node) || node.Is("Relu", "Clip", "MaxPool", "Concat", "Pad", "Resize", "Upsample")
}

// isBounded reports whether a node's results never pass 1.
func isBounded(node *onnx.Node) bool { return node.Is("Sigmoid", "HardSigmoid", "Tanh", "Softmax") }

// bound returns a scale that covers a node's outputs, or 0.
func (n *Network) bound(node *onnx.Node, scales Scales) float32 {
	switch {
	case isBounded(node):
		return 1.0 / 127
	case rearranges(node), node.Is("Relu", "Clip", "MaxPool", "AveragePool", "GlobalAveragePool", "GlobalMaxPool",
		"Pad", "Resize", "Upsample", "Slice", "Split"):
		return scales[node.Input(0)]
	case node.Is("Concat"):
		var largest float32
		for _, name := range node.Inputs {
			if scales[name] == 0 {
				return 0
			}
			largest = max(largest, scales[name])
		}
		return largest
	}
	return 0
}
