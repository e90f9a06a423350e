package layermap_test

import (
	"maps"
	"slices"
	"testing"

	"dlaforge/builder/layermap"
	"dlaforge/internal/nvidia/trt"
	"dlaforge/onnx"
	"dlaforge/profiles"
)

func TestAPluginThatStartsWithACountIsHeldByItsOutputTypes(t *testing.T) {
	float := func(name string) trt.Tensor { return trt.Tensor{Name: name, Type: "float32"} }
	network := &trt.Network{Inputs: []trt.Tensor{float("x")}, Outputs: []trt.Tensor{float("y")}, Layers: []trt.Layer{
		{Name: "select", Kind: "Plugin", Inputs: []string{"x"}, Outputs: []trt.Tensor{{Name: "count", Type: "int32"}, float("boxes")}},
		{Name: "move", Kind: "Plugin", Inputs: []string{"boxes"}, Outputs: []trt.Tensor{float("y")}},
	}}
	m := &onnx.Model{Graph: &onnx.Graph{Nodes: []*onnx.Node{
		{Name: "select", Op: "Select", Inputs: []string{"x"}, Outputs: []string{"count", "boxes"}},
		{Name: "move", Op: "Move", Inputs: []string{"boxes"}, Outputs: []string{"y"}},
	}}}
	inFP32 := layermap.Assignment{Device: profiles.GPU, Precision: profiles.FP32}
	layers := must(layermap.New(network, m, map[string]layermap.Assignment{"select": inFP32, "move": inFP32}))
	precisions, outputTypes := layers.Constraints(profiles.FP16, nil, true)
	if !maps.Equal(precisions, map[int]string{1: "float32"}) || !slices.Equal(outputTypes, []trt.OutputType{{Layer: 0, Output: 1, Type: "float32"}}) {
		t.Errorf("the precisions are %v, and the output types %v", precisions, outputTypes)
	}
}
