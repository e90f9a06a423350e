package edit

import (
	"slices"

	"dlaforge/onnx"
)

const (
	// MinHalf is the smallest FP16 number above zero.
	MinHalf = 1.0 / (1 << 24)
	// HalfScalesOpset is the first in which Q/DQ nodes take FP16, and perChannelOpset the first in which they take an axis.
	HalfScalesOpset, perChannelOpset = 19, 13
	// PerTensor is the axis of a pair that has one scale.
	PerTensor = -1
)

// Quantizer adds symmetric INT8 Q/DQ pairs to a graph.
type Quantizer struct {
	*Graph
	opset int64
}

// Pair returns a tensor after a new Q/DQ pair, whose scales vary along an axis.
func (q *Quantizer) Pair(tensor string, axis int, scales ...float32) string {
	given := q.Type(tensor)
	if q.opset = max(q.opset, perChannelOpset); given.DType == onnx.Float16 {
		q.opset = HalfScalesOpset
	}
	var dims []int64
	var attrs Attrs
	if axis != PerTensor {
		dims, attrs = []int64{int64(len(scales))}, Attrs{"axis": axis}
	}
	// A strongly typed build narrows scales to FP16, and TensorRT refuses a scale of 0.
	positive := make([]float32, len(scales))
	for i, scale := range scales {
		positive[i] = max(scale, MinHalf)
	}
	scale := q.Floats(tensor+"/scale", given.DType, dims, positive...)
	zero := q.Constant(tensor+"/zero_point", onnx.NewTensor("", onnx.Int8, dims, make([]byte, len(scales))))
	quantized := q.Add(tensor+"/Q", "QuantizeLinear", attrs, tensor, scale, zero)
	dequantized := q.Add(tensor+"/DQ", "DequantizeLinear", attrs, quantized, scale, zero)
	q.SetType(dequantized, given)
	return dequantized
}

// UnroundedReaders lists the nodes that use a tensor's values with no pair before them.
func (q *Quantizer) UnroundedReaders(tensor string) []*onnx.Node {
	return slices.DeleteFunc(slices.Clone(q.Readers(tensor)), func(n *onnx.Node) bool { return n.Is("QuantizeLinear", "Shape", "Size") })
}

// Finish first raises the model to the opset that its new pairs need.
func (q *Quantizer) Finish() (*onnx.Model, error) {
	if err := q.Upgrade(q.opset); err != nil {
		return nil, err
	}
	return q.Graph.Finish()
}
