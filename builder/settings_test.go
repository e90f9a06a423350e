package builder_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"dlaforge/builder"
	"dlaforge/builder/export"
	"dlaforge/internal/fault"
	"dlaforge/internal/nvidia/trt"
	"dlaforge/onnx"
	"dlaforge/onnx/onnxtest"
	"dlaforge/onnx/rewrite"
	"dlaforge/partition"
	"dlaforge/profiles"
)

// trtexec exports the rig's engine, and returns the command without its files.
func (r *rig) trtexec() (string, *export.Result) {
	r.Helper()
	exported, err := export.Write(export.Trtexec, r.dir, "", export.Options{AllowRehearsal: true})
	r.must(err)
	return strings.Join(exported.Command[2:], " "), exported
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in %s", part, text)
		}
	}
}

func (r *rig) pin(pins ...partition.Pin) { r.planning.Previous = &partition.Plan{Pins: pins} }

func TestFP32NodesDoNotRunInTF32(t *testing.T) {
	r := newRig(t, oneRegion(t), scenario{})
	equal(t, "TF32 is off in FP16", r.told(r.build()).Config.NoTF32, false)
	r.pin(partition.Pin{Match: "conv", Precision: profiles.FP32})
	equal(t, "TF32 is off with a pin", r.told(r.build()).Config.NoTF32, true)

	r.planning.Precision, r.planning.Previous = profiles.FP32, nil
	result := r.build()
	told := r.told(result)
	equal(t, "an FP32 build", fmt.Sprint(told.Config.Flags, told.Config.NoTF32, told.Config.DLA), "[prefer_precisions] true <nil>")
	equal(t, "precision", result.Placement[0].Precision, profiles.FP32)
	command, _ := r.trtexec()
	equal(t, "trtexec", command, "--saveEngine=trtexec.engine --precisionConstraints=prefer --memPoolSize=workspace:16384 --noTF32 --skipInference")
	r.TF32 = true
	equal(t, "TF32 is off when asked for", r.told(r.build()).Config.NoTF32, false)

	r.InputFormats = []string{"fp16"}
	r.fails(fault.CodeInput, "cannot be fp16 in an FP32 plan")
	halved, err := rewrite.ToFP16(oneRegion(t), rewrite.FP16Options{})
	r.must(err)
	r.model, r.InputFormats = onnxtest.Save(t, halved), nil
	r.fails(fault.CodeInput, "needs an FP32 model")
}

func TestObeyedPrecisionsHoldTheGPUsConvolutions(t *testing.T) {
	b := onnxtest.New(13)
	x := b.Conv("conv1", b.Input("image", 1, 3, 16, 20), 3, 8, 3)
	x = b.Node("add1", "Add", nil, x, b.Conv("conv2", x, 8, 8, 1))
	r := likeTheSuite(t, b.Model(t, b.Node("add2", "Add", nil, x, b.Conv("conv4", b.Conv("conv3", x, 8, 8, 1), 8, 8, 1))))
	held := func() string {
		result := r.build()
		equal(t, "constraints in the manifest", len(result.Settings.LayerPrecisions), len(r.told(result).Config.Precisions))
		return fmt.Sprint(result.Settings.LayerPrecisions)
	}
	r.ObeyPrecisions = true
	equal(t, "in FP16", held(), "map[conv1:float16 conv2:float16 conv3:float16 conv4:float16]")
	r.inINT8()
	equal(t, "in INT8, where TensorRT refuses to hold the last", held(), "map[conv1:int8 conv2:int8 conv3:int8]")
	r.ObeyPrecisions = false
	equal(t, "without the flag", held(), "map[]")
}

func TestObeyedPrecisionsExportToTheOldestTrtexec(t *testing.T) {
	r := likeTheSuite(t, oneRegion(t))
	r.follow(scenario{Version: trt.Version{Major: 8, Minor: 2, Patch: 1, Build: 8}})
	r.spec.TensorRT, r.ObeyPrecisions = "8.2", true
	r.build()
	command, _ := r.trtexec()
	contains(t, command, "--precisionConstraints=obey")
}

func TestObeyedPrecisionsAndTacticSources(t *testing.T) {
	r := newRig(t, oneRegion(t), scenario{})
	r.ObeyPrecisions, r.TacticSources = true, []string{"+cublasLt, -JIT_CONVOLUTIONS", "-cudnn"}
	told := r.told(r.build())
	equal(t, "flags", fmt.Sprint(told.Config.Flags), "[fp16 obey_precisions gpu_fallback]")
	equal(t, "sources", fmt.Sprint(told.Config.TacticSources), "map[cublas_lt:true cudnn:false jit_convolutions:false]")
	command, _ := r.trtexec()
	contains(t, command, "--precisionConstraints=obey", "--tacticSources=+CUBLAS_LT,-CUDNN,-JIT_CONVOLUTIONS")

	r.follow(scenario{Real: true})
	r.Rehearse, r.planning.Precision = true, profiles.FP32
	equal(t, "the board's sources in a rehearsal", len(r.build().Settings.TacticSources), 3)

	for sources, want := range map[string]string{"cudnn": "+cudnn to use it", "-cudn": `"cudnn"`, "+cudnn,-cudnn": "both on and off", "-": "unknown"} {
		r.TacticSources = []string{sources}
		r.fails(fault.CodeInput, want)
	}
	r.spec.JetPack, r.spec.TensorRT, r.TacticSources = "", "11.4.1", []string{"+cudnn"}
	r.fails(fault.CodeInput, "no tactic source cudnn")
}

func TestForcedSparsityIsForTimingOnly(t *testing.T) {
	r := newRig(t, threeRegions(t), scenario{})
	r.ForceSparsity = true
	contains(t, fmt.Sprint(r.told(r.build()).Config.Flags), "sparse_weights")
	command, exported := r.trtexec()
	contains(t, command, "--sparsity=enable")
	for _, weights := range onnxtest.Load(t, filepath.Join(exported.Dir, "model.trtexec.onnx")).Graph.Initializers {
		values, _ := weights.Floats()
		if len(weights.Dims) == 4 && weights.Dims[1]%4 == 0 {
			equal(t, "weights left", len(slices.DeleteFunc(values, func(v float32) bool { return v == 0 })), int(weights.Len()/2))
		}
	}
	_, err := export.Write(export.Triton, r.dir, "", export.Options{})
	contains(t, fmt.Sprint(err), "pruned weights")
}

func TestHWC4InputHasItsConvolutionsPrecision(t *testing.T) {
	r := newRig(t, oneRegion(t), scenario{}).inINT8()
	r.InputFormats = []string{"fp16:dla_hwc4"}
	r.fails(fault.CodeInput, "has conv in int8", "image=int8:dla_hwc4")
	r.pin(partition.Pin{Match: "conv", Precision: profiles.FP16})
	r.build()
	r.InputFormats = []string{"int8:dla_hwc4"}
	r.fails(fault.CodeInput, "has conv in fp16")
}

func TestComparisonAndItsCastAreHeldToINT8(t *testing.T) {
	b := onnxtest.New(13)
	x := b.Input("image", 1, 3, 16, 20)
	left, right := b.Conv("left", x, 3, 8, 3), b.Conv("right", x, 3, 8, 3)
	mask := b.Node("cast", "Cast", onnxtest.Attrs{"to": int64(onnx.Float32)}, b.Node("greater", "Greater", nil, left, right))
	r := newRig(t, b.Model(t, b.Conv("last", b.Node("mul", "Mul", nil, left, mask), 8, 8, 3)), scenario{}).inINT8()
	r.planning.Objective.Placement = partition.Best
	r.pin(partition.Pin{Match: "*", Device: profiles.DLA})
	told := r.told(r.build())
	cast := slices.Index(told.Outputs, mask)
	for _, layer := range []int{slices.Index(told.Outputs, "greater_out"), cast} {
		equal(t, told.Layers[layer], fmt.Sprint(told.Config.Precisions[layer], " ", slices.Contains(told.Job.OnDLA, layer)), "int8 true")
	}
	equal(t, "output types", fmt.Sprint(told.Config.OutputTypes), fmt.Sprintf("[{%d 0 float16}]", cast))
}

func TestQDQLayersFollowTheirNodesOnTensorRT11(t *testing.T) {
	r := newRig(t, threeRegions(t), scenario{Version: trt.Version{Major: 11, Minor: 4, Patch: 1}}).inINT8()
	r.spec.JetPack, r.spec.TensorRT = "", "11.4.1"
	r.pin(partition.Pin{Match: "conv2", Device: profiles.GPU, Precision: profiles.INT8})
	told := r.told(r.build())
	equal(t, "adjusted for the DLA", told.AdjustForDLA, true)
	// feeder steps back from a layer's input to the layer that writes it.
	feeder := func(layer, input int) int { return slices.Index(told.Outputs, told.Inputs[layer][input]) }
	conv1, conv2 := slices.Index(told.Layers, "conv1"), slices.Index(told.Layers, "conv2")
	for what, layer := range map[string]int{"input's DQ": feeder(conv2, 0), "weights' DQ": feeder(conv2, 1), "weights' Q": feeder(feeder(conv2, 1), 0)} {
		equal(t, "the GPU has its convolution's "+what, slices.Contains(told.Job.OnGPU, layer), true)
	}
	for what, layer := range map[string]int{"weights' DQ": feeder(conv1, 1), "output's Q": feeder(feeder(conv2, 0), 0)} {
		equal(t, "the GPU has the DLA's "+what, slices.Contains(told.Job.OnGPU, layer), false)
	}
	command, _ := r.trtexec()
	contains(t, command, "--adjustForDLA")
}

func TestSRAMIsHalvedOnlyBeforeTensorRT10(t *testing.T) {
	r := newRig(t, threeRegions(t), scenario{})
	equal(t, "on 10.3", r.plan().DLA.SRAMMiB, 1)
	r.spec.JetPack = "5.1"
	equal(t, "on 8.5", r.plan().DLA.SRAMMiB, 0.5)
}

func TestAGuessedModuleIsAWarning(t *testing.T) {
	r := newRig(t, oneRegion(t), scenario{})
	r.must(os.RemoveAll(r.root))
	r.write(r.root+"/sys/devices/soc0/family", "Tegra")
	r.write(r.root+"/sys/devices/soc0/soc_id", "35")
	r.write(r.root+"/proc/meminfo", "MemTotal: 31280000 kB\n")
	r.spec.Board = "agx-orin-32gb"
	r.build()
	contains(t, strings.Join(r.notices, "\n"), "shows no part number")
	r.spec = profiles.Spec{Board: "xavier-nx-8gb"}
	r.fails(fault.CodeMissing, "the target is Xavier NX")
}

func TestARehearsalExportsTheBoardsSettings(t *testing.T) {
	r := newRig(t, oneRegion(t), scenario{Real: true})
	r.Rehearse, r.Standalone, r.DLALocalDRAMMiB, r.InputFormats = true, true, 64, []string{"fp16:dla_hwc4"}
	equal(t, "the rehearsal's own format", r.build().Inputs[0].Format, "linear")
	command, _ := r.trtexec()
	contains(t, command, "trtexec.loadable", "--buildDLAStandalone --inputIOFormats=fp16:dla_hwc4 --outputIOFormats=fp16:chw16", "dlaLocalDRAM:64")
	r.spec.JetPack = "5.1"
	r.build()
	command, exported := r.trtexec()
	contains(t, command, "--safe")
	contains(t, fmt.Sprint(exported.Notices), "libnvinfer_safe")
}

// chunked is PyTorch's chunk, whose bounds are computed from a Shape, and then a scale that follows no convolution.
func chunked(t *testing.T) *onnx.Model {
	b := onnxtest.New(13)
	x := b.Conv("conv", b.Input("image", 1, 3, 16, 20), 3, 8, 3)
	x = b.Node("silu", "Mul", nil, x, b.Node("gate", "Sigmoid", nil, x))
	channels := b.Node("channels", "Gather", nil, b.Node("shape", "Shape", nil, x), b.Ints(1))
	half := b.Node("half", "Div", nil, channels, b.Ints(2))
	first := b.Node("first", "Slice", nil, x, b.Ints(0), half, b.Ints(1))
	second := b.Node("second", "Slice", nil, x, half, channels, b.Ints(1))
	joined := b.Node("concat", "Concat", onnxtest.Attrs{"axis": int64(1)}, first, b.Conv("inner", second, 4, 4, 3))
	rows := b.Node("rows", "Slice", nil, joined, b.Ints(1), b.Ints(1<<62), b.Ints(2))
	return b.Model(t, b.Node("scale", "Mul", nil, rows, b.Scalar(0.25)))
}

func TestNoFallback(t *testing.T) {
	r := newRig(t, oneRegion(t), scenario{})
	r.NoFallback = true
	result := r.build()
	told := r.told(result)
	equal(t, "flags", fmt.Sprint(told.Config.Flags, *told.Config.DLA), "[fp16 prefer_precisions direct_io] {0 false}")
	equal(t, "formats", fmt.Sprint(told.Config.IO), "[{image float16 chw16} {relu_out float16 chw16}]")
	equal(t, "file", result.Engine.Name, "model.engine")
	command, _ := r.trtexec()
	contains(t, command, "--useDLACore=0 --inputIOFormats=fp16:chw16")

	r.model = onnxtest.Save(t, threeRegions(t))
	r.fails(fault.CodeInput, "no GPU fallback", "erf1")
	r.model = onnxtest.Save(t, chunked(t))
	r.fails(fault.CodeGate, "constant and shape layers", "rewrite --no-fallback")
}

// The layers come from NVIDIA's own parser, so this shows that the rewrites leave it no constant to make a layer of.
func TestBuildModelRemovesConstantLayers(t *testing.T) {
	r := newRig(t, chunked(t), scenario{})
	r.NoFallback = true
	catalog, err := profiles.Load()
	r.must(err)
	target, err := catalog.Resolve(r.spec)
	r.must(err)
	result, err := builder.BuildModel(t.Context(), r.model, target, partition.Options{Precision: profiles.FP16}, r.dir, r.Options)
	r.must(err)
	equal(t, "layers", fmt.Sprint(r.told(result).Kinds), "map[Activation:2 Concatenation:1 Convolution:3 ElementWise:2 Scale:1 Slice:1]")
}
