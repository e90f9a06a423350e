package rewrite

import (
	"math"

	"dlaforge/internal/fault"
	"dlaforge/onnx"
	"dlaforge/onnx/rewrite/edit"
)

// channelAxis returns the axis of the output channels if r reads weights.
func (q *quantizer) channelAxis(r read) int {
	n := r.node
	if r.input != 1 || !takesWeights(n) || !q.g.IsConstant(n.Input(1)) {
		return edit.PerTensor
	}
	switch rank := len(q.g.Dims(n.Input(1))); {
	case rank < 2:
		return edit.PerTensor
	case n.Is("Conv"), n.Is("Gemm") && n.Int("transB", 0) != 0:
		return 0
	case n.Is("MatMul"):
		return rank - 1
	case n.Is("ConvTranspose") && n.Int("group", 1) > 1:
		// Its output channels are spread over two axes.
		return edit.PerTensor
	}
	return 1
}

// weightScales returns nil for an activation, and for a constant whose values cannot be had without running the model.
func (q *quantizer) weightScales(of operand) ([]float32, error) {
	if !q.g.IsConstant(of.tensor) {
		return nil, nil
	}
	dims := q.g.Dims(of.tensor)
	if value := q.storedValue(of.tensor); value != nil && (&onnx.Tensor{Dims: dims}).Len() == value.Len() {
		values, err := value.Floats()
		if err != nil {
			return nil, err
		}
		return channelScales(of, dims, values)
	}
	producer := q.g.Producer(of.tensor)
	if producer == nil || !producer.Is("Transpose") {
		return nil, nil
	}
	source := operand{producer.Input(0), of.axis}
	if perm := producer.Ints("perm"); of.axis != edit.PerTensor {
		if source.axis = len(dims) - 1 - of.axis; of.axis < len(perm) {
			source.axis = int(perm[of.axis])
		}
	}
	return q.weightScales(source)
}

// storedValue looks through the nodes that keep a constant's values and their order.
func (q *quantizer) storedValue(tensor string) *onnx.Tensor {
	for q.g.Value(tensor) == nil {
		producer := q.g.Producer(tensor)
		if producer == nil || !producer.Is("Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity", "Cast") {
			return nil
		}
		tensor = producer.Input(0)
	}
	return q.g.Value(tensor)
}

func channelScales(of operand, dims []int64, values []float32) ([]float32, error) {
	channels, run := 1, len(values)
	if of.axis != edit.PerTensor {
		channels, run = int(dims[of.axis]), int((&onnx.Tensor{Dims: dims[of.axis+1:]}).Len())
	}
	peaks := make([]uint32, channels)
	for start := 0; start < len(values); start += run {
		channel := start / run % channels
		for _, value := range values[start : start+run] {
			peaks[channel] = max(peaks[channel], math.Float32bits(value)&math.MaxInt32)
		}
	}
	scales := make([]float32, channels)
	for i, peak := range peaks {
		if scales[i] = math.Float32frombits(peak) / 127; !isFinite(scales[i]) {
			return nil, fault.Inputf("the weights %q hold NaN or infinity; export a sound model", of.tensor)
		}
	}
	return scales, nil
}
