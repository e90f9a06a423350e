package trtlog_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"dlaforge/internal/nvidia/trtlog"
)

const lateSplit = `[12/04/2024-11:57:45] [TRT] [W] Layer 'k' (CONSTANT): Unsupported on DLA. Switching this layer's device type to GPU.
[12/04/2024-11:57:45] [TRT] [W] Layer '(Unnamed Layer* 8) [Shuffle]' (SHUFFLE): Unsupported on DLA. Switching this layer's device type to GPU.
[12/04/2024-11:57:45] [TRT] [W] This version of DLA does not support reshape layers directly connected to Slice or Concat
[12/04/2024-11:57:45] [TRT] [W] Validation failed for DLA layer: /attn/Reshape. Switching to GPU fallback.
[12/04/2024-11:57:45] [TRT] [W] Splitting DLA subgraph at: /attn/Reshape because DLA validation failed for this layer.
[12/04/2024-11:57:45] [TRT] [W] Layer 'pick' (GATHER): Unsupported on DLA. Switching this layer's device type to GPU.
`

func TestFallbacksOfEachVersion(t *testing.T) {
	for text, want := range map[string][]string{
		lateSplit: {
			"/attn/Reshape: This version of DLA does not support reshape layers directly connected to Slice or Concat",
			"pick: the DLA does not support GATHER layers"},
		`[W] [TRT] DLA Layer c1 does not support dynamic shapes in any dimension.
[07/29/2021-19:44:10] [07/29/2021-19:44:10] [W] [TRT] Default DLA is enabled but layer c1 is not supported on DLA, falling back to GPU.
[W] [TRT] Default DLA is enabled but layer fc.weight is not supported on DLA, falling back to GPU.
[W] [TRT] DLA only supports FP16 and Int8 precision type. Switching g device type to GPU.
[W] [TRT] Default DLA is enabled but layer g is not supported on DLA, falling back to GPU.`: {
			"c1: DLA Layer does not support dynamic shapes in any dimension", "g: DLA only supports FP16 and Int8 precision type"},
		"WARNING: [TRT]: DLA supports only 8 subgraphs per DLA core. Switching to GPU for layer conv_6": {
			"conv_6: DLA supports only 8 subgraphs per DLA core"},
		"WARNING: route: Concatenation on DLA requires at least two inputs.\n" +
			"WARNING: Default DLA is enabled but layer route is not running on DLA, falling back to GPU.": {
			"route: Concatenation on DLA requires at least two inputs"},
		"Jan 05 10:00:00 orin app[71]: \x1b[33m[W] [TRT] Layer 'it's' (TOPK): Unsupported on DLA. Switching this layer's device type to GPU.\x1b[0m": {
			"it's: the DLA does not support TOPK layers"},
	} {
		var got []string
		for _, f := range trtlog.ParseText(text).Fallbacks {
			got = append(got, f.Layer+": "+f.Cause)
		}
		if !slices.Equal(got, want) {
			t.Errorf("got  %q\nwant %q", got, want)
		}
	}
}

func TestOlderPlacementLists(t *testing.T) {
	for text, want := range map[string]string{
		`[I] [TRT] ---------- Layers Running on DLA ----------
[I] [TRT] [DlaLayer] {ForeignNode[a...c]}
[I] [TRT] [DlaLayer] {ForeignNode[f]}
[I] [TRT] ---------- Layers Running on GPU ----------
[I] [TRT] [GpuLayer] POINTWISE: PWN(PWN(d), e)`: "D?DGGD",
		`INFO: [TRT]: --------------- Layers running on DLA:
INFO: [TRT]: {a,b,c}, {f},
INFO: [TRT]: --------------- Layers running on GPU:
INFO: [TRT]: d + e,`: "DDDGGD",
		"[I] [TRT] ---------- Layers Running on DLA ----------\n[I] [TRT] ---------- Layers Running on GPU ----------": "GGGGGG",
		"[I] [TRT] Engine generation completed in 2 seconds.":                                                          "??????",
	} {
		log, got := trtlog.ParseText(text), ""
		for _, layer := range "abcdef" {
			onDLA, known := log.OnDLA(string(layer))
			got += map[[2]bool]string{{true, true}: "D", {false, true}: "G", {}: "?"}[[2]bool{onDLA, known}]
		}
		if got != want {
			t.Errorf("got %s, want %s for\n%s", got, want, text)
		}
	}
}

func TestOutcomesAndProblems(t *testing.T) {
	const running, passed = "&&&& RUNNING TensorRT.trtexec [TensorRT v8502] # trtexec --int8 --calib=x\n", "\n&&&& PASSED TensorRT.trtexec"
	for _, test := range []struct {
		text             string
		outcome          trtlog.Outcome
		problems, layers string
	}{
		{running, trtlog.Unknown, "", ""},
		{running + "Killed", trtlog.Failed, "killed", ""},
		{running + "Segmentation fault (core dumped)", trtlog.Failed, "crash", ""},
		{running + "&&&& FAILED TensorRT.trtexec", trtlog.Failed, "error", ""},
		{running + "[I] [TRT] Starting Calibration." + passed, trtlog.Passed, "int8.made_up_scales", ""},
		{running + "[W] [TRT] Skipping tactic 3 due to OutOfMemory" + passed, trtlog.Passed, "", ""},
		{running + "[E] Cannot create DLA engine, 0 not available\n[E] Engine set up failed", trtlog.Failed, "dla.no_core", ""},
		{"[W] [TRT] Calibrator is not being used.\n[I] [TRT] Engine generation completed in 1 s", trtlog.Passed, "int8.no_calibrator", ""},
		{"[E] [TRT] odd\n[E] Error[10]: Error Code 10: Internal Error (Could not find any implementation for node {ForeignNode[a...b + c]}.)",
			trtlog.Failed, "subgraph.no_implementation error", "a b c"},
		{"[E] Error Code 2: Internal Error (Assertion allowGPUFallback failed. Layer '644' is not supported on DLA but GPU fallback is not enabled.)",
			trtlog.Failed, "dla.refused", "644"},
		{"[E] [TRT] While parsing node number 7 [Foo -> \"y\"]:\n[E] [TRT] ERROR: x.cpp:1 In function importFoo:\n[8] Assertion failed: rank > 2",
			trtlog.Failed, "error", "node_of_y"},
		{"ERROR: [TRT]: a: ActivationLayer (with ActivationType = LEAKY_RELU) not supported for DLA.", trtlog.Unknown, "", ""},
		{"4: Error Code 4: Internal Error (Safe DLA is enabled but not all layers are running on DLA.)\nSegmentation fault",
			trtlog.Failed, "dla.standalone crash", ""},
		{"[E] [TRT] While parsing node number 0 [Foo -> \"y\"]:\nNode name: foo\n[E] [TRT] ERROR: x.cpp:2 In function check:\n[1] Odd.",
			trtlog.Failed, "error", "foo"},
		{"[TRT] [E] 1: Serialization assertion plan->header.magicTag == rt::kPLAN_MAGIC_TAG failed.", trtlog.Failed, "engine.version", ""},
	} {
		log := trtlog.ParseText(test.text)
		if log.Outcome != test.outcome || problemIDs(log) != test.problems || (log.Failure() != nil) != (test.outcome == trtlog.Failed) {
			t.Errorf("got %s with %q for\n%s", log.Outcome, problemIDs(log), test.text)
		} else if test.layers != "" && strings.Join(log.Failure().Layers, " ") != test.layers {
			t.Errorf("blames %q, want %s", log.Failure().Layers, test.layers)
		}
	}
}

func TestParts(t *testing.T) {
	for name, want := range map[string][]string{
		"a + PWN(PWN(b, (Unnamed Layer* 2) [Shuffle]), f(x))":     {"a", "b", "(Unnamed Layer* 2) [Shuffle]", "f(x)"},
		"{ForeignNode[a + (Unnamed Layer* 1) [ElementWise]...z]}": {"a", "(Unnamed Layer* 1) [ElementWise]", "z"},
		"a, b || c": {"a, b", "c"},
	} {
		if got := trtlog.Parts(name); !slices.Equal(got, want) {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestEncodingsGiveTheSameResult(t *testing.T) {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	if _, err := writer.Write([]byte(lateSplit)); err != nil || writer.Close() != nil {
		t.Fatal("cannot pack the log")
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(lateSplit)
	want := trtlog.ParseText(lateSplit)
	for _, text := range []string{packed.String(), utf16, "\ufeff" + strings.ReplaceAll(lateSplit, "\n", "\r\n"), lateSplit + strings.Repeat("x", 3<<20)} {
		if got, err := trtlog.Parse("log", strings.NewReader(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%.20q: got %v, %v", text, got, err)
		}
	}
	if _, err := trtlog.Parse("log", bytes.NewReader(packed.Bytes()[:packed.Len()-12])); err == nil {
		t.Error("a truncated gzip file was accepted")
	}
}

func FuzzParse(f *testing.F) {
	f.Add(lateSplit)
	f.Add("[V] [TRT] {ForeignNode[a...b]}: DLA Network Layer Information:\nLayer(SCALE): PWN(a)), Precision: Half, x\nGPU Compute Time: median = 1 ms")
	f.Fuzz(func(t *testing.T, text string) {
		log := trtlog.ParseText(text)
		if _, err := json.Marshal([]any{log, log.Causes()}); err != nil || (log.Outcome == trtlog.Failed) != (log.Failure() != nil) {
			t.Errorf("outcome %s, failure %v, JSON %v", log.Outcome, log.Failure(), err)
		}
	})
}

// TensorRT 8.5.2 says both lines whenever it is given a timing cache. Without the first, the second is a real refusal.
func TestMyelinsErrorsAboutTheTimingCacheAreANote(t *testing.T) {
	const myelin = "[E] [TRT] 1: [myelinCache.h::deserializeFromBuffer::52] Error Code 1: Myelin (Myelin error from unknown graph)\n"
	const unused = "[E] [TRT] 4: The timing cache will not be used!\n"
	for text, want := range map[string]trtlog.Severity{myelin + unused: trtlog.Note, unused: trtlog.Error} {
		if problems := trtlog.ParseText(text).Problems; len(problems) != 1 || problems[0].Severity != want {
			t.Errorf("%s: got %+v, want one %s", text, problems, want)
		}
	}
}

// TensorRT 8.5.2 said the first when constraints were preferred, and the second when they had to be obeyed.
func TestAConstraintThatNoKernelMeets(t *testing.T) {
	for id, text := range map[string]string{
		"precision.ignored": "[W] [TRT] No implementation of layer nms/kept obeys the requested constraints. I.e. no conforming implementation " +
			"was found for requested layer computation precision and output precision. Using fastest implementation instead.",
		"precision.no_format": "[E] [TRT] 2: [optimizer.cpp::getFormatRequirements::3103] Error Code 2: Internal Error " +
			"(Assertion !n->candidateRequirements.empty() failed. No supported formats for nms/kept)",
	} {
		if problems := trtlog.ParseText(text).Problems; len(problems) != 1 || problems[0].ID != id || !slices.Equal(problems[0].Layers, []string{"nms/kept"}) {
			t.Errorf("got %+v, want %s for nms/kept", problems, id)
		}
	}
}
