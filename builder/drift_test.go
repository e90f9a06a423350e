package builder_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"dlaforge/builder"
	"dlaforge/builder/internal/disagreement"
	"dlaforge/internal/fault"
	"dlaforge/internal/nvidia/trt"
	"dlaforge/onnx/onnxtest"
	"dlaforge/partition"
	"dlaforge/profiles"
)

func TestRefusalBecomesAnOverride(t *testing.T) {
	r := newRig(t, threeRegions(t), scenario{Refuse: []string{"conv3"}})
	saved := filepath.Join(r.dir+".failed", "disagreements.yaml")
	r.fails(fault.CodeGate, "cannot run these nodes of the plan: conv3", saved)
	records, err := disagreement.Read(saved)
	r.must(err)
	equal(t, "records", len(records), 1)
	if layer := records[0].Layer; !strings.HasPrefix(layer, "Conv(1x16x16x20, const 8x16x3x3") || records[0].Found != profiles.GPU {
		t.Errorf("the record is %+v", records[0])
	}
	r.Overrides = []string{saved}
	result := r.build()
	equal(t, "on the GPU", on(profiles.GPU, result), "erf1 conv3 erf2")
	equal(t, "evidence", list(r.dir+".failed"), "disagreements.yaml")
}

// The log and the engine are each enough, in the log styles of both TensorRT 8 and 10.
func TestDrift(t *testing.T) {
	old := trt.Version{Major: 8, Minor: 5, Patch: 2}
	for name, c := range map[string]struct {
		scenario
		want, onGPU string
	}{
		"late refusal":          {scenario{RefuseLate: []string{"conv2"}}, "found gpu: conv2 (DLA Layer does not fit", "conv2 erf1 erf2"},
		"late refusal, no load": {scenario{RefuseLate: []string{"conv2"}, NoLoad: true, Version: old}, "found gpu: conv2", "conv2 erf1 erf2"},
		"late refusal, no log":  {scenario{RefuseLate: []string{"conv2"}, Quiet: true}, "found gpu: conv2", "conv2 erf1 erf2"},
		"cap":                   {scenario{Cap: 1, NoLoad: true}, "conv3, relu3, conv4 (a DLA core holds only 1", "erf1 conv3 relu3 erf2 conv4"},
		"cap on TensorRT 8":     {scenario{Cap: 2, Version: old}, "found gpu: conv4", "erf1 erf2 conv4"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, threeRegions(t), c.scenario)
			if c.Version == old {
				r.spec.JetPack = "5.1"
			}
			r.fails(fault.CodeGate, c.want, "--allow-drift", "build.log")
			equal(t, "published", list(r.dir), "")
			r.AllowDrift = true
			result := r.build()
			equal(t, "on the GPU", on(profiles.GPU, result), c.onGPU)
			if len(result.Drift) == 0 {
				t.Error("the manifest hides the drift")
			}
		})
	}
}

func TestPrecisionDrift(t *testing.T) {
	r := newRig(t, threeRegions(t), scenario{InFP16: "conv2"}).inINT8()
	r.fails(fault.CodeGate, "planned dla int8, found dla fp16: conv2")
}

func TestAGPUKernelOutsideINT8IsNoDrift(t *testing.T) {
	r := newRig(t, threeRegions(t), scenario{InFP16: "conv2"}).inINT8()
	r.planning.Objective.Placement = partition.GPUOnly
	contains(t, strings.Join(r.build().Notices, "\n"), "the GPU runs these nodes in FP16 or FP32 instead of INT8", ": conv2")
}

func TestWhatAHealthyTensorRTChangesIsNoDrift(t *testing.T) {
	r := newRig(t, threeRegions(t), scenario{SplitBefore: "conv2", InFP16: "relu3", NoKernel: "erf1"}).inINT8()
	result := r.build()
	equal(t, "drift", len(result.Drift), 0)
	equal(t, "subgraphs", result.DLA.Subgraphs, 4)
	stored, err := builder.ReadManifest(r.dir)
	r.must(err)
	for _, want := range []string{
		"in FP16 instead of INT8: relu3", "4 DLA subgraphs instead of the planned 3, with extra splits at conv2", "such as erf1, so it took the fastest",
	} {
		if !strings.Contains(strings.Join(stored.Notices, "\n"), want) || !strings.Contains(strings.Join(r.notices, "\n"), want) {
			t.Errorf("%q is not in the manifest's %q, or not in %q", want, stored.Notices, r.notices)
		}
	}
}

func TestOnlyTheEngineRefusesAProduct(t *testing.T) {
	b := onnxtest.New(13)
	x := b.Node("flatten", "Flatten", nil, b.Node("pool", "GlobalAveragePool", nil, b.Conv("conv", b.Input("image", 1, 3, 8, 8), 3, 4, 3)))
	r := newRig(t, b.Model(t, b.Node("fc", "Gemm", nil, x, b.Weights(4, 2), b.Weights(2))), scenario{RefuseEarly: []string{"fc"}})
	equal(t, "on the DLA", on(profiles.DLA, r.build()), "conv fc")
	r.follow(scenario{Refuse: []string{"fc"}})
	r.fails(fault.CodeGate, "found gpu: fc")
}

func TestUnprovenEngineIsRefused(t *testing.T) {
	newRig(t, threeRegions(t), scenario{Quiet: true, NoLoad: true}).fails(fault.CodeFailed, "cannot be checked against the plan")
}

func TestFailuresAndRecovery(t *testing.T) {
	for name, c := range map[string]struct {
		scenario
		code  int
		want  []string
		onGPU string
	}{
		"error":   {scenario{Fail: "relu3"}, 1, []string{"from conv3 to relu3", "could not compile a subgraph"}, "erf1 conv3 relu3 erf2"},
		"crash":   {scenario{Crash: "conv4"}, 1, []string{"TensorRT crashed: SIGSEGV", "from conv4 to conv4"}, "erf1 erf2 conv4"},
		"no clue": {scenario{CrashSilently: "conv3"}, 1, []string{"the log does not say"}, "erf1 conv3 relu3 erf2"},
		"refusal": {scenario{Refuse: []string{"conv1"}}, 3, []string{"conv1"}, "conv1 erf1 erf2"},
		"cap":     {scenario{Cap: 2}, 3, []string{"conv4"}, "erf1 erf2 conv4"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, threeRegions(t), scenario{})
			r.build()
			good := r.read(filepath.Join(r.dir, "manifest.json"))
			r.follow(c.scenario)
			r.fails(c.code, append(c.want, "Log: "+filepath.Join(r.dir+".failed", "build.log"))...)
			equal(t, "the good build", r.read(filepath.Join(r.dir, "manifest.json")), good)

			r.Recover = true
			equal(t, "on the GPU", on(profiles.GPU, r.build()), c.onGPU)
			worked, err := partition.ReadPlan(filepath.Join(r.dir, "plan.yaml"))
			r.must(err)
			r.Recover = false
			again, err := builder.Build(t.Context(), worked, r.dir, r.Options)
			r.must(err)
			equal(t, "by the stored plan", on(profiles.GPU, again), c.onGPU)
		})
	}
}

func TestRecoveryYieldsToTheUsersPins(t *testing.T) {
	r := newRig(t, oneRegion(t), scenario{Fail: "conv"})
	r.Recover, r.planning.Previous = true, &partition.Plan{Pins: []partition.Pin{{Match: "conv", Device: profiles.DLA}}}
	r.fails(fault.CodeFailed, "from conv to conv")
}

func TestInterruptAndSecondBuild(t *testing.T) {
	started := filepath.Join(t.TempDir(), "started")
	r := newRig(t, oneRegion(t), scenario{Hang: started})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	plan, done := r.plan(), make(chan error)
	go func() {
		_, err := builder.Build(ctx, plan, r.dir, r.Options)
		done <- err
	}()
	for _, err := os.Stat(started); err != nil; _, err = os.Stat(started) {
		select {
		case err := <-done:
			t.Fatalf("the build ended early: %v", err)
		case <-time.After(10 * time.Millisecond):
		}
	}
	r.fails(fault.CodeFailed, "another dlaforge is writing")
	cancel()
	if err := <-done; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	equal(t, "left behind", list(filepath.Dir(r.dir)), "engine.failed")
	log := filepath.Join(r.dir+".failed", "build.log")
	if !strings.Contains(r.read(log), "takes for ever") || !slices.Contains(r.notices, "the log so far is in "+log) {
		t.Errorf("the log must be kept and named: %v", r.notices)
	}
}

func TestOtherFilesInTheFolderSurvive(t *testing.T) {
	r := newRig(t, oneRegion(t), scenario{})
	r.write(filepath.Join(r.dir, "scales.yaml"), "from calibrate")
	r.write(filepath.Join(r.dir, "plan.yaml"), "another plan")
	r.fails(fault.CodeInput, "plan.yaml is not from a dlaforge build")
	r.must(os.Remove(filepath.Join(r.dir, "plan.yaml")))
	r.build()
	r.build()
	equal(t, "scales", r.read(filepath.Join(r.dir, "scales.yaml")), "from calibrate")
	r.write(filepath.Join(r.dir, "manifest.json"), `{"name": "a web app"}`)
	r.fails(fault.CodeInput, "not the manifest of a dlaforge build")
}
