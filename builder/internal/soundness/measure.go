package soundness

import (
	"fmt"
	"math"
	"slices"

	"dlaforge/onnx"
)

const (
	// tiny is an error that FP16 makes in any value, since its smallest step is 2^-24.
	tiny = 1.0 / (1 << 22)
	// maxSNR stands for equal tensors, and its negative for values that are not numbers.
	maxSNR = 150
)

// Error is the power of a tensor and of its difference from the model's. For integers, which are labels or indices more
// often than amounts, Signal counts the values and Noise those that differ.
type Error struct {
	Signal, Noise float64
	Integer       bool
	// ofBoxes says that the counts are of a detector's boxes.
	ofBoxes  bool
	variance float64
}

// Add returns the error over the inputs of both.
func (e Error) Add(other Error) Error {
	return Error{
		Signal: e.Signal + other.Signal, Noise: e.Noise + other.Noise, Integer: e.Integer || other.Integer, ofBoxes: e.ofBoxes || other.ofBoxes,
	}
}

func (e Error) isFinite() bool { return !math.IsInf(e.Noise, 1) }

// SNR is the signal-to-noise ratio in decibels, from -150 to 150.
func (e Error) SNR() float64 {
	if e.Noise == 0 {
		return maxSNR
	}
	return min(max(10*math.Log10(e.Signal/e.Noise), -maxSNR), maxSNR)
}

// String continues a sentence about the tensor.
func (e Error) String() string {
	switch {
	case !e.isFinite():
		return "holds infinity or NaN"
	case e.ofBoxes:
		return fmt.Sprintf("differs in %.0f of the %.0f clear boxes that the engine and the model find between them", e.Noise, e.Signal)
	case e.Integer:
		return fmt.Sprintf("differs in %.3g%% of its values", 100*min(e.Noise/e.Signal, 1))
	}
	return fmt.Sprintf("has a signal-to-noise ratio of %.1f dB", e.SNR())
}

// measure passes over the values that the model itself leaves infinite or NaN.
func measure(wanted, found *onnx.Tensor, k kind) Error {
	want, _ := wanted.Floats()
	got, _ := found.Floats()
	if !wanted.DType.IsFloat() {
		count := float64(max(len(want), len(got)))
		return Error{Signal: count, Noise: count - matches(want, got, k), Integer: true, variance: count}
	}
	size := max(len(want), len(got))
	want, got = append(want, make([]float32, size-len(want))...), append(got, make([]float32, size-len(got))...)
	if k&selected != 0 {
		slices.Sort(want)
		slices.Sort(got)
	}
	var e Error
	var sum, count float64
	for i := range want {
		a := float64(want[i])
		if math.IsInf(a, 0) || math.IsNaN(a) {
			continue
		}
		gap := math.Abs(a - float64(got[i]))
		if math.IsNaN(gap) {
			gap = math.Inf(1)
		}
		if gap > tiny {
			e.Noise += gap * gap
		}
		e.Signal, sum, count = e.Signal+a*a, sum+a, count+1
	}
	e.variance = max(e.Signal-sum*sum/max(count, 1), 0)
	return e
}

// matches counts the equal values: in place, or in any order among those that were selected.
func matches(want, got []float32, k kind) (count float64) {
	if k&selected == 0 {
		for i := range min(len(want), len(got)) {
			if want[i] == got[i] {
				count++
			}
		}
		return count
	}
	left := map[float32]int{}
	for _, value := range want {
		left[value]++
	}
	for _, value := range got {
		if left[value]--; left[value] >= 0 {
			count++
		}
	}
	return count
}

// isSaturated reports whether all values lie at zero or at the largest magnitude, as after a steep Softmax or Sigmoid.
func isSaturated(t *onnx.Tensor) bool {
	const near = 0.01
	values, _ := t.Floats()
	var peak float32
	for _, v := range values {
		peak = max(peak, v, -v)
	}
	return !slices.ContainsFunc(values, func(v float32) bool { return max(v, -v) > near*peak && max(v, -v) < (1-near)*peak })
}

// kind holds what the operators that lead to a tensor say about comparing it.
type kind uint8

const (
	// stepped follows a decision, so that a small error may change it greatly.
	stepped kind = 1 << iota
	// selected follows a choice of elements, whose order and number may vary.
	selected
	// unspecified follows an operator whose results TensorRT and ONNX Runtime may rightly disagree on: random numbers,
	// and non-maximum suppression, which TensorRT applies to a limited number of boxes.
	unspecified
)

func kindsOf(n Network) map[string]kind {
	kinds := map[string]kind{}
	for _, node := range n.Model.Graph.Nodes {
		k := kindOf(node)
		for _, name := range node.Reads() {
			k |= kinds[name]
		}
		for _, name := range node.Outputs {
			dtype := n.Shapes.Type(name).DType
			switch {
			case n.Shapes.IsConstant(name) && k&unspecified == 0 || name == "":
			case dtype.IsFloat():
				kinds[name] = k
			default:
				kinds[name] = k | stepped
			}
		}
	}
	return kinds
}

func kindOf(node *onnx.Node) (k kind) {
	switch {
	case node.Is("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike", "Bernoulli", "Multinomial"):
		return unspecified
	case node.Is("NonMaxSuppression"):
		return stepped | selected | unspecified
	case node.Is("TopK", "NonZero", "Unique", "Compress"):
		return stepped | selected
	case node.Is("Floor", "Ceil", "Round", "Sign", "Hardmax", "ThresholdedRelu", "Shrink", "Mod", "ArgMax", "ArgMin",
		"Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Equal"):
		return stepped
	}
	for _, body := range node.Bodies() {
		for _, inner := range body.Nodes {
			k |= kindOf(inner)
		}
	}
	return k
}
