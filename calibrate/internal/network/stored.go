package network

import (
	"slices"

	"dlaforge/onnx"
	"dlaforge/onnx/rewrite/edit"
	"dlaforge/profiles"
)

// StoredOnGPU lists the tensors that a weakly typed TensorRT writes in INT8 at the end of a GPU kernel. Q/DQ nodes mark only
// the inputs of convolutions and matrix products, but such an engine stays in INT8 between convolutions, and rounds wherever it
// cannot fuse two nodes. The fusions are those seen in engines of TensorRT 8.5. A tensor counts even if only FP16 nodes read it,
// since TensorRT then writes it in INT8 or in FP16, whichever is faster.
func (n *Network) StoredOnGPU(layout Layout) (tensors []string) {
	nodes, afterConv, beforeConv := n.Model.Graph.Nodes, map[string]bool{}, map[string]bool{}
	propagate := func(node *onnx.Node, from, to []string, marked map[string]bool) {
		if isConv(node) || hasINT8Kernel(node) && slices.ContainsFunc(from, func(name string) bool { return marked[name] }) {
			for _, name := range n.activations(to) {
				marked[name] = true
			}
		}
	}
	for _, node := range slices.Backward(nodes) {
		propagate(node, node.Outputs, node.Inputs, beforeConv)
	}
	for _, node := range nodes {
		propagate(node, node.Inputs, node.Outputs, afterConv)
		for _, name := range node.Outputs {
			if afterConv[name] && beforeConv[name] && layout[node.Name] == profiles.GPU && !n.fusesWithReaders(name) {
				tensors = append(tensors, name)
			}
		}
	}
	return tensors
}

// fusesWithReaders reports whether one kernel both computes a tensor and uses it. A kernel also writes straight into a Concat.
func (n *Network) fusesWithReaders(name string) bool {
	writer, reader := n.producer[name], n.soleReader(name)
	if before := n.producer[writer.Input(0)]; writer.Is("BatchNormalization") && before != nil && isConv(before) && n.soleReader(writer.Input(0)) != nil {
		writer = before
	}
	if isConv(writer) && reader != nil && reader.Is("BatchNormalization", "Relu", "Clip", "Add", "Concat") {
		return true
	}
	takesAnyActivation := writer.Is("Conv") && writer.Int("group", 1) == 1
	return (takesAnyActivation || isPointwise(writer)) &&
		!slices.ContainsFunc(n.readers[name], func(reader *onnx.Node) bool { return !isPointwise(reader) && !reader.Is("Concat") })
}

func isConv(node *onnx.Node) bool { return node.Is("Conv", "ConvTranspose") }

func isPointwise(node *onnx.Node) bool {
	return node.Is("Relu", "LeakyRelu", "PRelu", "Clip", "Sigmoid", "HardSigmoid", "HardSwish", "Tanh", "Softplus", "Mish", "Elu", "Erf", "Gelu",
		"Add", "Sub", "Mul", "Div", "Max", "Min")
}

func hasINT8Kernel(node *onnx.Node) bool {
	return isPointwise(node) ||
		node.Is("BatchNormalization", "MaxPool", "AveragePool", "GlobalAveragePool", "ReduceMean", "Concat", "Split", "Slice", "Resize")
}

// Round returns a model that Quantize made, with more tensors rounded to INT8. One that has no scale stays as it is.
func Round(m *onnx.Model, tensors []string, scales Scales) (*onnx.Model, error) {
	if len(tensors) == 0 {
		return m, nil
	}
	g, err := edit.Open(m)
	if err != nil {
		return nil, err
	}
	q := &edit.Quantizer{Graph: g}
	for _, name := range tensors {
		if readers := q.UnroundedReaders(name); len(readers) > 0 && scales[name] > 0 {
			rounded := q.Pair(name, edit.PerTensor, scales[name])
			for _, reader := range readers {
				q.Reread(reader, name, rounded)
			}
		}
	}
	return q.Finish()
}
