package network_test

import (
	"slices"
	"strings"
	"testing"

	"dlaforge/calibrate/internal/network"
	"dlaforge/onnx"
	"dlaforge/onnx/onnxtest"
	"dlaforge/profiles"
)

// mobileBlocks has the patterns of MobileNetV3, plain and tuned.
func mobileBlocks(t *testing.T) *onnx.Model {
	b := onnxtest.New(14)
	depthwise := func(name, x string) string {
		return b.Node(name, "Conv", onnxtest.Attrs{"group": 4}, x, b.Weights(4, 1, 1, 1))
	}
	norm := func(name, x string) string {
		return b.Node(name, "BatchNormalization", nil, x, b.Weights(4), b.Weights(4), b.Weights(4), b.Floats(1, 1, 1, 1))
	}
	x := b.Node("first", "Relu", nil, b.Input("image", 1, 4, 8, 8))
	x = b.Node("fused_swish", "HardSwish", nil, b.Conv("expand", x, 4, 4, 1))
	x = b.Node("fused_relu", "Relu", nil, norm("fused_norm", depthwise("clamped", x)))
	x = b.Node("own_swish", "HardSwish", nil, depthwise("depthwise", x))
	mean := b.Node("mean", "ReduceMean", onnxtest.Attrs{"axes": []int64{2, 3}}, x)
	x = b.Node("excite", "Mul", nil, x, b.Node("gate", "Sigmoid", nil, b.Conv("squeeze", mean, 4, 4, 1)))
	x = b.Conv("tuned", x, 4, 4, 1)
	x = b.Node("split_swish", "Mul", nil, x, b.Node("clip", "HardSigmoid", nil, norm("scale", x)))
	return b.Model(t, b.Node("last", "HardSwish", nil, depthwise("head", x)))
}

// What is stored follows the engines that TensorRT 8.5.2 built of MobileNetV3.
func TestTensorsBetweenUnfusedGPUKernelsAreRounded(t *testing.T) {
	n, err := network.New(mobileBlocks(t), nil)
	if err != nil {
		t.Fatal(err)
	}
	layout, scales := network.Layout{}, network.Scales{"image": 0.01}
	for _, node := range n.Model.Graph.Nodes {
		layout[node.Name], scales[node.Outputs[0]] = profiles.GPU, 0.01
	}
	stored := func() string { return strings.ReplaceAll(strings.Join(n.StoredOnGPU(layout), " "), "_out", "") }
	if got, want := stored(), "fused_swish fused_relu depthwise own_swish mean excite tuned scale split_swish"; got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}

	m, err := n.Quantize(scales, layout)
	if err == nil {
		m, err = network.Round(m, n.StoredOnGPU(layout), scales)
	}
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]bool{"own_swish": true, "scale": true, "clip": true, "fused_swish": false, "last": false} {
		reader := m.Graph.Nodes[slices.IndexFunc(m.Graph.Nodes, func(node *onnx.Node) bool { return node.Name == name })]
		got := slices.ContainsFunc(m.Graph.Nodes, func(node *onnx.Node) bool { return node.Is("DequantizeLinear") && node.Outputs[0] == reader.Input(0) })
		if got != want {
			t.Errorf("%s reads a rounded tensor: %t", name, got)
		}
	}

	delete(layout, "own_swish")
	layout["scale"] = profiles.DLA
	if got, want := stored(), "fused_swish fused_relu depthwise mean excite tuned split_swish"; got != want {
		t.Errorf("with one node in FP16 and one on the DLA: got %s\nwant %s", got, want)
	}
}
