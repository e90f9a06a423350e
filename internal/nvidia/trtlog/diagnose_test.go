package trtlog_test

import (
	"strings"
	"testing"

	"dlaforge/internal/nvidia/trtlog"
)

func trtexec(options string, lines ...string) string {
	return "&&&& RUNNING TensorRT.trtexec [TensorRT v100300] # trtexec " + options + "\n" + strings.Join(lines, "\n")
}

// Each message comes twice or more, in logs that call for different answers.
func TestTheRestOfTheLogChoosesTheCure(t *testing.T) {
	const (
		refused  = "[E] Error Code 2: Internal Error (Layer '%' is not supported on DLA but GPU fallback is not enabled.)"
		noKernel = "[E] [TRT] Error Code 10: Internal Error (Could not find any implementation for node {ForeignNode[a...b]}.)"
		internal = "[E] Error Code 2: Internal Error (Assertion x != nullptr failed. )"
		unbound  = "[E] Error Code 3: API Usage Error (Parameter check failed, condition: nullPtrAllowed. )"
		magic    = "[E] Error Code 1: Serialization (Serialization assertion plan->header.magicTag == rt::kPLAN_MAGIC_TAG failed.)"
		submit   = "[E] [TRT] DLA Error in submit: 7 (Failure to submit program to DLA engine.)"
		noLayer  = "[E] Error Code 10: Internal Error (Could not find any implementation for node %.)"
		noEngine = "[E] Error[2]: Error Code 2: Internal Error (Assertion enginePtr != nullptr failed. )"
		noCore   = "[E] Cannot create DLA engine, 0 not available"
		skipped  = "[I] [TRT] Some tactics do not have sufficient workspace memory to run."
		timing   = "[V] [TRT] --------------- Timing Runner: {ForeignNode[a...b]} "
	)
	layer := func(name string) string { return strings.Replace(refused, "%", name, 1) }
	node := func(name string) string { return strings.Replace(noLayer, "%", name, 1) }
	for _, c := range []struct{ log, says, never string }{
		{trtexec("--useDLACore=0", layer("gather")), "--allowGPUFallback", "constant"},
		{trtexec("--useDLACore=0", strings.ReplaceAll(layer("gather"), " ", "\u00a0")), "--allowGPUFallback", "constant"},
		{trtexec("--useDLACore=0 --buildDLAStandalone", layer("gather")), "rewrite --no-fallback", "--allowGPUFallback"},
		{trtexec("--useDLACore=0 --safe", layer("/x/Constant_2_output_0")), "does not support a constant", "--allowGPUFallback"},
		{timing + "(DLA)\n" + noKernel, "--recover", "context"},
		{timing + "(Myelin[0x80000023])\n" + noKernel, "for the GPU", "--recover"},
		{"[V] [TRT] Skipping tactic 3 due to exception Assertion context.dlaContext != nullptr failed.\n" + noKernel, "no DLA context", "--recover"},
		{trtexec("--useDLACore=0 --fp16", internal), "DLA region", "calibrat"},
		{trtexec("--int8", internal), "own calibration", "DLA region"},
		{"[E] [TRT] 2: [optimizer.cpp::filterPTQFormats::4442] Error Code 2: Internal Error (Assertion !n->candidateRequirements.empty() failed. " +
			"fc requires output to be in floating point precision. No format available with unquantized output.)", "constraint", "another version"},
		{trtexec("--fp16", internal), "does not show the cause", "calibrat"},
		{trtexec("--int8 --calib=old.cache", unbound), "calibrate MODEL --from", "address"},
		{"[TRT] " + unbound, "address", "--from"},
		{trtexec("--loadEngine=a.bin --useDLACore=0", magic), "cuDLA loadable", "Ultralytics"},
		{trtexec("--loadEngine=a.engine", magic), "another version", "cuDLA"},
		{"NVMEDIA_DLA : 1, ERROR: BindInputTensorArgs failed (Input).\n" + submit, "could not be bound", "core"},
		{submit, "does not show why", "SRAM"},
		{"ERROR: [TRT]: dla/runner.cpp (1) - Assertion Error in f: 0 (execParams.dlaCore >= 0 && execParams.dlaCore < n)", "chose no DLA core", "--recover"},
		{timing + "(Myelin)\ntrtexec: value.h:1: f(): Assertion `ok' failed.", "compiler for the GPU (Myelin), which ended the process at a b", "DLA"},
		{"load cuDLA module from memory FAILED in main.cpp:1, CUDLA ERR: 7", "--buildDLAStandalone", "SRAM"},
		{"cudla import external semaphore FAILED 1", "does not show why", "loadable"},

		{trtexec("--useDLACore=0 --buildDLAStandalone", layer("/stem/_input_quantizer/Constant_1_output_0")), "Q/DQ nodes", "Slice"},
		{trtexec("--useDLACore=0", "[W] [TRT] Layer '644' (CONSTANT): Unsupported on DLA. Switching this layer's device type to GPU.", layer("644")),
			"a constant", "analyze"},
		{noKernel, "whether they were for the DLA or the GPU", "workspace"},
		{"[I] [TRT] [DlaLayer] {ForeignNode[a...b]}\n" + noKernel, "a subgraph for the DLA", "workspace"},
		{trtexec("--useDLACore=0", "[I] [TRT] [GpuLayer] MYELIN: {ForeignNode[a...b]}", "[W] [TRT] Layer 'a' (GATHER): Unsupported on DLA. Switching this layer's device type to GPU.", noKernel),
			"for the GPU", "--recover"},
		{skipped + "\n[E] [TRT] Try increasing the workspace size with setMaxWorkspaceSize().\n" + node("fc"), "enlarge the workspace", "--verbose"},
		{skipped + "\n[V] [TRT] --------------- Timing Runner: fc (Cask)\n" + node("fc"), "does not show why", "workspace"},
		{"[W] [TRT] Device memory is insufficient to use tactic.\n" + node("pool"), "stop other programs", "enlarge"},
		{trtexec("--best", node("w + QuantizeLinear_7 + ConvTranspose_9"), noEngine), "no INT8 kernel", "workspace"},
		{trtexec("--int8", node("conv")), "add --fp16", "workspace"},
		{trtexec("--int8", "[W] [TRT] Calibrator won't be used in explicit precision mode.", internal), "does not show the cause", "calibrat"},
		{"[TRT] " + internal + "\n" + noEngine, "does not show the cause", "--recover"},
		{"[E] [TRT] builder.cpp (1757) - Assertion Error in operator(): 0 (et.region->getType() == RegionType::kNVM)", "code for the DLA", "compiler"},
		{"[E] [TRT] runner.cpp (71) - DLA Error in execute: 7 (Input tensor register failed.)", "could not be bound", "SRAM"},
		{"[E] [TRT] runner.cpp (71) - DLA Error in execute: 7 (Timeout.)", "does not show why", "load"},
		{trtexec("--loadEngine=yolo.engine --useDLACore=0", magic), "Ultralytics", "It may be"},
		{trtexec("--useDLACore=0", "[I] Compute Capability: 8.7", noCore), "--runtime nvidia", "core 0"},
		{trtexec("--useDLACore=1", strings.Replace(noCore, "0", "1", 1)), "try core 0", "container"},
		{trtexec("--useDLACore=0", "[I] Compute Capability: 5.3", noCore), "this machine has no DLA", "container"},
		{"[I] TensorRT version: 10.16.2\n" + noCore, "10.16.2 cannot use a DLA", "container"},
		{trtexec("--workspace=64", "[E] Unknown option: --workspace 64"), "--memPoolSize", "--layerDeviceTypes"},
		{trtexec("--fp61", "[E] Unknown option: --fp61"), "--help", "workspace"},
	} {
		log, err := trtlog.Parse("log", strings.NewReader(c.log))
		if err != nil || log.Outcome != trtlog.Failed || len(log.Problems) != 1 {
			t.Errorf("got %+v (%v) for\n%s", log, err, c.log)
			continue
		}
		p := log.Failure()
		if answer := p.Summary + " at " + strings.Join(p.Layers, " ") + ". " + p.Cure; !strings.Contains(answer, c.says) || strings.Contains(answer, c.never) {
			t.Errorf("got %q, want %q and not %q, for\n%s", answer, c.says, c.never, c.log)
		}
	}
}

func TestFallbacksOfALogWithoutWarnings(t *testing.T) {
	lists := []string{
		"[I] [TRT] [DlaLayer] {ForeignNode[a...c]}", "[I] [TRT] [GpuLayer] POOLING: pool", "[I] [TRT] [GpuLayer] CONSTANT: k",
	}
	log := trtlog.ParseText(trtexec("--useDLACore=0 --allowGPUFallback", lists...))
	if len(log.Fallbacks) != 1 || log.Fallbacks[0].Layer != "pool" || log.Fallbacks[0].Kind != "POOLING" || !log.LacksWarnings {
		t.Errorf("got %+v", log.Fallbacks)
	}
	if chosen := trtlog.ParseText(trtexec("--useDLACore=0 --layerDeviceTypes=pool:GPU", lists...)); len(chosen.Fallbacks) > 0 {
		t.Errorf("a layer that the user put on the GPU is the fallback %+v", chosen.Fallbacks)
	}
}

func TestLayersWithNoScaleAreFallbacks(t *testing.T) {
	const noScale = "[W] [TRT] Node: /head/Relu cannot run in INT8 mode due to missing scale and zero point. This node will not run on DLA."
	for before, want := range map[string]string{"": "calibrate", "[W] [TRT] Calibrator won't be used in explicit precision mode.": "cannot use the scales"} {
		log := trtlog.ParseText(trtexec("--int8 --useDLACore=0 --allowGPUFallback", before, noScale))
		if len(log.Fallbacks) != 1 || log.Fallbacks[0].Layer != "/head/Relu" || len(log.Problems) != 1 ||
			!strings.Contains(log.Problems[0].Summary+log.Problems[0].Cure, want) {
			t.Errorf("got %+v and %+v, want %q", log.Fallbacks, log.Problems, want)
		}
	}
}

func TestDynamicTensorsAreOneCause(t *testing.T) {
	var lines []string
	for _, name := range []string{"mod", "add"} {
		lines = append(lines, "[W] [TRT] DLA does not support dynamic shape tensor: before_"+name+"_output",
			"[W] [TRT] Validation failed for DLA layer: "+name+". Switching to GPU fallback.")
	}
	if causes := trtlog.ParseText(strings.Join(lines, "\n")).Causes(); len(causes) != 1 || !strings.Contains(causes[0].Cure, "depends on the data") {
		t.Errorf("got %+v", causes)
	}
}
