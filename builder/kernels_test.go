package builder_test

import (
	"slices"

	"dlaforge/internal/nvidia/trt"
	"dlaforge/onnx"
	"dlaforge/onnx/shapes"
)

// kernels says how the double's engines compute. The zero value is exact. Nodes go by their names.
type kernels struct {
	// Round rounds each result to FP16, unless its layer is held to FP32, or to INT8 if it has a range.
	Round bool
	// DropAxes reduces over all axes, as TensorRT 8.5.2 does when they are an input.
	DropAxes string
	// These nodes negate their result: on the DLA, in less than FP32, or when fused with the node before,
	// which an output between them or another precision prevents.
	WrongOnDLA, WrongInFP16, WrongFused string
	// LosesStride is a convolution that takes steps of 1, and so sees only a corner of its input, as a fused INT8 kernel of
	// TensorRT 8.5.2 does on an H200. It is right in FP32, or if its result is an output.
	LosesStride string
}

// compileModel gives the model that the engine computes.
func (d *double) compileModel(job trt.Job) ([]byte, error) {
	m, err := onnx.Load(d.parsed)
	if err != nil {
		return nil, err
	}
	defer m.Close()
	known, err := shapes.Infer(m, shapes.Options{})
	if err != nil {
		return nil, err
	}
	g, config := m.Graph, d.told.Config
	inFP32 := func(node string) bool { return config.Precisions[slices.Index(d.told.Layers, node)] == "float32" }
	previous := ""
	for _, node := range slices.Clone(g.Nodes) {
		then := func(op string, inputs ...string) *onnx.Node {
			at := slices.IndexFunc(g.Nodes, func(n *onnx.Node) bool { return n == node })
			name := node.Outputs[0]
			node.Outputs[0] = node.Name + "/before " + op
			node = &onnx.Node{Name: node.Name + "+", Op: op, Inputs: append([]string{node.Outputs[0]}, inputs...), Outputs: []string{name}}
			g.Nodes = slices.Insert(g.Nodes, at+1, node)
			return node
		}
		name, result := node.Name, node.Outputs[0]
		onDLA := config.DLA != nil && !slices.Contains(job.OnGPU, slices.Index(d.told.Layers, name))
		fused := inFP32(name) == inFP32(previous) && !slices.ContainsFunc(g.Outputs, func(v *onnx.Value) bool { return v.Name == node.Input(0) })
		if previous = name; name == d.DropAxes {
			node.Inputs = node.Inputs[:1]
			node.SetAttr("axes", nil)
		}
		if name == d.WrongOnDLA && onDLA || name == d.WrongInFP16 && !inFP32(name) || name == d.WrongFused && fused {
			then("Neg")
		}
		if name == d.LosesStride && !inFP32(name) && !slices.ContainsFunc(g.Outputs, func(v *onnx.Value) bool { return v.Name == result }) {
			dims, _ := known.Type(result).Shape.Sizes()
			starts, ends := onnx.IntTensor("starts", onnx.Int64, []int64{4}, make([]int64, 4)), onnx.IntTensor("ends", onnx.Int64, []int64{4}, dims)
			g.Initializers = append(g.Initializers, starts, ends)
			node.SetAttr("strides", []int64{1, 1})
			then("Slice", starts.Name, ends.Name)
		}
		switch bound := config.Ranges[result]; {
		case !d.Round || inFP32(name) || known.Type(result).DType != onnx.Float32 || known.IsConstant(result):
		case bound > 0:
			scale, zero := onnx.FloatTensor(name+"/scale", onnx.Float32, nil, []float32{bound / 127}), onnx.IntTensor(name+"/0", onnx.Int8, nil, []int64{0})
			g.Initializers = append(g.Initializers, scale, zero)
			then("QuantizeLinear", scale.Name, zero.Name)
			then("DequantizeLinear", scale.Name, zero.Name)
		default:
			then("Cast").SetAttr("to", int64(onnx.Float16))
			then("Cast").SetAttr("to", int64(onnx.Float32))
		}
	}
	g.ValueInfo = nil
	for _, output := range g.Outputs {
		output.Shape = nil
	}
	return m.Encode()
}
