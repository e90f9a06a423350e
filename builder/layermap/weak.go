package layermap

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"dlaforge/internal/nvidia/trt"
	"dlaforge/onnx"
	"dlaforge/onnx/rewrite/endtoend"
	"dlaforge/profiles"
)

func isFloat(t trt.Tensor) bool { return t.Type == "float32" || t.Type == "float16" }

// Ranges extends ranges by ONNX tensor to the tensors that the parser made inside nodes, and drops those that the
// network lacks. Without a range on both sides a layer silently leaves INT8.
func (lm *Map) Ranges(known map[string]float32) map[string]float32 {
	ranges := maps.Clone(known)
	maps.DeleteFunc(ranges, func(name string, _ float32) bool { return !isFloat(lm.tensors[name]) })
	for i, layer := range lm.Network.Layers {
		if lm.owner[i] == nil && !lm.folded[i] && onlyMoves(layer) {
			lm.copyRange(ranges, layer.Inputs[0], layer.Outputs[0].Name)
		}
	}
	for _, node := range lm.Nodes {
		if node.Precision != profiles.INT8 {
			continue
		}
		for _, i := range node.Layers {
			for _, input := range lm.Network.Layers[i].Inputs {
				lm.rangeConstant(ranges, input)
			}
			lm.rangeInner(ranges, lm.Network.Layers[i])
		}
		// Reshapes hand a range on: forwards from the node's inputs, and backwards from its outputs.
		for _, i := range node.Layers {
			if layer := lm.Network.Layers[i]; onlyMoves(layer) {
				lm.copyRange(ranges, layer.Inputs[0], layer.Outputs[0].Name)
			}
		}
		for _, i := range slices.Backward(node.Layers) {
			switch layer := lm.Network.Layers[i]; {
			case onlyMoves(layer):
				lm.copyRange(ranges, layer.Outputs[0].Name, layer.Inputs[0])
			case node.Is("HardSwish") && layer.Kind == "Activation":
				ranges[layer.Outputs[0].Name] = 1
			case node.Is("Gemm", "Conv", "ConvTranspose", "Clip", "Max", "Min") && len(layer.Outputs) == 1:
				// The builder fuses the product with its bias, and later bounds discard what is out of range anyway.
				lm.copyRange(ranges, node.Outputs[0], layer.Outputs[0].Name)
			}
		}
	}
	return ranges
}

// rangeConstant covers a constant operand, which is a tensor like any other to TensorRT. The parser makes a layer with
// the constant's name, and then reshapes it to the other operand's rank.
func (lm *Map) rangeConstant(ranges map[string]float32, tensor string) float32 {
	i, folded := lm.foldedBy[tensor]
	if !folded || ranges[tensor] > 0 {
		return ranges[tensor]
	}
	layer := lm.Network.Layers[i]
	var bound float32
	switch {
	case len(layer.Outputs) != 1 || !isFloat(layer.Outputs[0]):
	case layer.Kind == "Constant":
		bound = peak(cmp.Or(lm.known.Value(layer.Name), lm.known.Value(tensor)))
	case onlyMoves(layer):
		bound = lm.rangeConstant(ranges, layer.Inputs[0])
	default:
		bound = peak(lm.known.Value(tensor))
	}
	if bound > 0 {
		ranges[tensor] = bound
	}
	return bound
}

// peak is the largest magnitude, 1 for zeros, and 0 where no range can cover the values.
func peak(t *onnx.Tensor) float32 {
	if t == nil || !t.DType.IsFloat() {
		return 0
	}
	values, err := t.Floats()
	var largest float32
	for _, v := range values {
		largest = max(largest, v, -v)
	}
	if err != nil || !(largest <= math.MaxFloat32) {
		return 0
	}
	return cmp.Or(largest, 1)
}

func (lm *Map) copyRange(ranges map[string]float32, from, to string) {
	if bound, known := ranges[from]; known && ranges[to] == 0 && isFloat(lm.tensors[to]) {
		ranges[to] = bound
	}
}

// MissingRanges lists the INT8 nodes with a floating-point tensor that has no range, and which will so compute in FP16.
func (lm *Map) MissingRanges(ranges map[string]float32) (nodes []*Node) {
	for _, node := range lm.Nodes {
		if node.Precision == profiles.INT8 && slices.ContainsFunc(node.Layers, func(i int) bool { return !lm.hasRanges(i, ranges) }) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

func (lm *Map) hasRanges(i int, ranges map[string]float32) bool {
	lacks := func(name string) bool { return isFloat(lm.tensors[name]) && ranges[name] == 0 }
	layer := lm.Network.Layers[i]
	return !slices.ContainsFunc(layer.Inputs, lacks) && !slices.ContainsFunc(layer.Outputs, func(t trt.Tensor) bool { return lacks(t.Name) })
}

// Constraints gives the precisions by layer, and the output types, of a weakly typed build whose lowest precision is lowest.
//
// A plugin whose first output is not floating-point, such as NMS with its count, is held by its output types alone.
// TensorRT 8.5 finds that such a layer meets no precision, and then drops all of its constraints or fails.
func (lm *Map) Constraints(lowest profiles.Precision, ranges map[string]float32, obey bool) (map[int]string, []trt.OutputType) {
	precisions := lm.precisions(lowest, ranges, obey)
	outputTypes := lm.outputTypes(precisions)
	maps.DeleteFunc(precisions, func(i int, _ string) bool {
		layer := lm.Network.Layers[i]
		return layer.Kind == "Plugin" && !isFloat(layer.Outputs[0])
	})
	return precisions, outputTypes
}

// precisions holds each node that must stay above the lowest precision, and INT8 on the DLA. On the GPU TensorRT times the
// kernels, and may take a higher precision where that is faster; obey forbids that for convolutions and matrix products.
// A node that rises alone is left free, as in NVIDIA's own YOLOv5 builds: a constraint could keep the DLA from fusing a
// Sigmoid into its Mul, and put the gate's coarse scale to use.
func (lm *Map) precisions(lowest profiles.Precision, ranges map[string]float32, obey bool) map[int]string {
	dtypes := map[profiles.Precision]string{profiles.FP32: "float32", profiles.FP16: "float16", profiles.INT8: "int8"}
	precisions := map[int]string{}
	var obeyed map[int]bool
	if obey && lowest != profiles.FP32 {
		obeyed = lm.holdable(lowest)
	}
	for _, node := range lm.Nodes {
		int8OnDLA := node.Precision == profiles.INT8 && node.Device == profiles.DLA
		for _, i := range node.Layers {
			layer := lm.Network.Layers[i]
			constrained := obeyed[i] && node.Device == profiles.GPU
			if node.AlwaysFP16 || node.Precision == lowest && !int8OnDLA && !constrained {
				continue
			}
			readsFloat := slices.ContainsFunc(layer.Inputs, func(name string) bool { return isFloat(lm.tensors[name]) })
			computes := readsFloat && slices.ContainsFunc(layer.Outputs, isFloat) && layer.Kind != "Cast"
			// The DLA takes a comparison and its Cast only if both are held to INT8.
			if int8OnDLA && (readsFloat && layer.Outputs[0].Type == "bool" || lm.castsComparison(i)) {
				computes = true
			}
			if computes && (node.Precision != profiles.INT8 || lm.hasRanges(i, ranges)) {
				precisions[i] = dtypes[node.Precision]
			}
			if computes && endtoend.SelectsBoxes(node.Node) {
				lm.holdConstants(precisions, layer)
			}
		}
	}
	for i, layer := range lm.Network.Layers {
		if lowest != profiles.FP32 && !lm.folded[i] && lm.needsFP32(layer) {
			precisions[i] = dtypes[profiles.FP32]
		}
	}
	return precisions
}

// holdable marks the convolutions and matrix products that can be held to a precision. INT8 excludes those whose result reaches
// an output before another of them reads it: TensorRT 8.5 wants the output unquantized, and fails an assertion.
func (lm *Map) holdable(precision profiles.Precision) map[int]bool {
	layers := lm.Network.Layers
	marked, reachesOutput := map[int]bool{}, make([]bool, len(layers))
	for i, layer := range slices.Backward(layers) {
		readByHeavy := slices.ContainsFunc(lm.after[i], func(next int) bool { return isHeavy(layers[next]) })
		reachesOutput[i] = slices.ContainsFunc(layer.Outputs, lm.isOutput) ||
			!readByHeavy && slices.ContainsFunc(lm.after[i], func(next int) bool { return reachesOutput[next] })
		marked[i] = isHeavy(layer) && (precision != profiles.INT8 || !reachesOutput[i])
	}
	return marked
}

func (lm *Map) isOutput(tensor trt.Tensor) bool {
	return slices.ContainsFunc(lm.Network.Outputs, func(t trt.Tensor) bool { return t.Name == tensor.Name })
}

// holdConstants keeps the constants that a layer reads in FP32. Left free, TensorRT may store them in FP16.
func (lm *Map) holdConstants(precisions map[int]string, reader trt.Layer) {
	for _, input := range reader.Inputs {
		if i, folded := lm.foldedBy[input]; folded && lm.Network.Layers[i].Outputs[0].Type == "float32" {
			precisions[i] = "float32"
			lm.holdConstants(precisions, lm.Network.Layers[i])
		}
	}
}

// castsComparison reports whether a layer makes numbers of a Boolean tensor.
func (lm *Map) castsComparison(i int) bool {
	layer := lm.Network.Layers[i]
	return onlyMoves(layer) && lm.tensors[layer.Inputs[0]].Type == "bool" && isFloat(layer.Outputs[0])
}

// outputTypes keeps the results of FP32 layers in FP32. A precision alone lets TensorRT round them to FP16, where they
// may overflow. An output of the network has its own type. The Cast after a comparison on the DLA gets FP16,
// since the DLA cannot write the model's FP32.
func (lm *Map) outputTypes(precisions map[int]string) (types []trt.OutputType) {
	for i, layer := range lm.Network.Layers {
		for j, output := range layer.Outputs {
			if precisions[i] == "float32" && isFloat(output) && !lm.isOutput(output) {
				types = append(types, trt.OutputType{Layer: i, Output: j, Type: "float32"})
			} else if precisions[i] == "int8" && lm.castsComparison(i) {
				types = append(types, trt.OutputType{Layer: i, Output: j, Type: "float16"})
			}
		}
	}
	return types
}
