package builder_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"dlaforge/builder"
	"dlaforge/builder/manifest"
	"dlaforge/calibrate"
	"dlaforge/internal/fault"
	"dlaforge/internal/shapepics"
	"dlaforge/onnx"
	"dlaforge/onnx/onnxtest"
	"dlaforge/onnx/ort/orttest"
	"dlaforge/partition"
	"dlaforge/profiles"
)

// centered takes the mean over the channels off a convolution's result.
func centered(t *testing.T) *onnx.Model {
	b := onnxtest.New(18)
	x := b.Conv("conv1", b.Input("image", 1, 3, 16, 20), 3, 8, 3)
	x = b.Node("center", "Sub", nil, x, b.Node("mean", "ReduceMean", nil, x, b.Ints(1)))
	return b.Model(t, b.Conv("conv2", x, 8, 4, 3))
}

// magnified has values of about gain between its nodes up and down.
func magnified(t *testing.T, gain float32) *onnx.Model {
	b := onnxtest.New(13)
	x := b.Node("up", "Mul", nil, b.Conv("conv1", b.Input("image", 1, 3, 16, 20), 3, 8, 3), b.Scalar(gain/1e4))
	x = b.Node("up2", "Mul", nil, x, b.Scalar(1e4))
	x = b.Node("down", "Mul", nil, b.Node("relu", "Relu", nil, x), b.Scalar(1/gain))
	return b.Model(t, b.Conv("conv2", x, 8, 4, 3))
}

// verifying builds for the GPU with the last step on, and with kernels that round.
func verifying(t *testing.T, m *onnx.Model, k kernels) *rig {
	orttest.Load(t)
	k.Round = true
	r := newRig(t, m, scenario{kernels: k})
	r.NoVerify, r.planning.Objective.Placement = false, partition.GPUOnly
	return r
}

func (r *rig) withFP16Data() *rig {
	r.inINT8().planning.Precision = profiles.FP16
	return r
}

func TestBuildRefusesAWrongEngine(t *testing.T) {
	r := verifying(t, centered(t), kernels{DropAxes: "mean"})
	r.fails(fault.CodeGate, "differ from the model's: on generated input, its output conv2_out", "--no-verify", "Log: ")
	if _, err := os.Stat(r.dir); err == nil {
		t.Errorf("the build left %s", list(r.dir))
	}
	r.inINT8().Calibration.NoCheck = false
	r.fails(fault.CodeGate, "on the data and generated input")
	r.NoVerify = true
	equal(t, "status", r.build().Verified.Status, manifest.Skipped)
}

func TestBuildPassesASoundEngine(t *testing.T) {
	r := verifying(t, centered(t), kernels{})
	v := r.build().Verified
	equal(t, "FP16", fmt.Sprint(v.Status, v.RealInputs, v.SeededInputs, *v.SNR > 50), "passed0 8 true")
	r.inINT8().Calibration.NoCheck = false
	r.InputFormats, r.OutputFormats = []string{"int8:chw32"}, []string{"int8"}
	r.build()
	stored, err := builder.ReadManifest(r.dir)
	r.must(err)
	equal(t, "INT8", fmt.Sprint(stored.Verified.Status, stored.Verified.RealInputs, stored.Verified.SeededInputs), "passed2 6")
}

func TestAScalarOutputGetsTheShapeOne(t *testing.T) {
	b := onnxtest.New(13)
	m := b.Model(t, b.Node("most", "ReduceMax", onnxtest.Attrs{"keepdims": 0}, b.Conv("conv", b.Input("image", 1, 3, 16, 20), 3, 8, 3)))
	built := verifying(t, m, kernels{}).build()
	equal(t, "output", fmt.Sprint(built.Verified.Status, built.Outputs[0].Shape), "passed[1]")
}

func TestBuildVerifiesOutputsWhoseSizeVaries(t *testing.T) {
	r := verifying(t, oneRegion(t), kernels{})
	t.Setenv(damageVariable, "varies")
	equal(t, "status", r.build().Verified.Status, manifest.Passed)
}

func TestBuildVerifiesBothEndsOfARange(t *testing.T) {
	b := onnxtest.New(13)
	x := b.Conv("conv", b.Input("image", -1, 1, 1, 1), 1, 1, 1)
	m := b.Model(t, b.Node("center", "Add", nil, x, b.Node("mean", "ReduceMean", onnxtest.Attrs{"axes": []int64{1}}, x)))
	r := verifying(t, m, kernels{})
	r.ShapeRanges = []string{"image=1x1x1x1:4x1x1x1"}
	equal(t, "status", r.build().Verified.Status, manifest.Passed)
	r.follow(scenario{kernels: kernels{DropAxes: "mean"}}) // which is right for a batch of one
	r.fails(fault.CodeGate, "with image=4x1x1x1, the engine's results differ")
}

func TestBuildSaysWhenItCannotVerify(t *testing.T) {
	r := newRig(t, oneRegion(t), scenario{})
	r.NoVerify, r.Standalone = false, true
	built := r.build()
	equal(t, "status", built.Verified.Status, manifest.NotRun)
	equal(t, "why", built.Unverified != "", true)

	r.Standalone = false
	t.Setenv(damageVariable, "crash")
	r.fails(fault.CodeGate, "the engine fails to run: TensorRT crashed")
}

func TestACrashOnAHeldBackSampleRefusesTheEngine(t *testing.T) {
	b := onnxtest.New(13)
	x := b.Node("pool", "GlobalAveragePool", nil, b.Conv("conv", b.Input("image", 1, 3, 16, 20), 3, 5, 3))
	r, pictures := verifying(t, b.Model(t, b.Node("flat", "Flatten", nil, x)), kernels{}), t.TempDir()
	r.must(shapepics.Write(pictures, 24, 1))
	r.planning.Precision, r.AllowLowAccuracy = profiles.INT8, true
	r.Calibration = calibrate.Options{Data: []string{pictures}, Preprocess: "unit", HoldBack: 12}
	t.Setenv(damageVariable, "late crash")
	r.fails(fault.CodeGate, "the engine fails to run")
}

func TestFP16KeepsLargeValuesInFP32(t *testing.T) {
	r := verifying(t, magnified(t, 1e7), kernels{})
	r.fails(fault.CodeGate, "at the node up2", "--data")

	built := r.withFP16Data().build()
	equal(t, "pins", fmt.Sprint(built.Verified.Status, built.Plan.Generated[0].Nodes, built.Replanned), "passed[up2 relu down] true")
	equal(t, "stored", len(r.readPlan().Generated), 1)
	equal(t, "built again", len(r.buildPlan(r.readPlan()).Plan.Generated), 1)
}

func TestSeededInputThatOverflowsFailsNoEngine(t *testing.T) {
	r := verifying(t, magnified(t, 3e4), kernels{})
	equal(t, "status", r.build().Verified.Status, manifest.Passed)
	equal(t, "warned", r.noticed("wrong on some of the generated inputs: at the node up2"), true)
}

func (r *rig) readPlan() *partition.Plan {
	plan, err := partition.ReadPlan(filepath.Join(r.dir, manifest.PlanFile))
	r.must(err)
	return plan
}

func (r *rig) buildPlan(plan *partition.Plan) *builder.Result {
	result, err := builder.Build(r.Context(), plan, r.dir, r.Options)
	r.must(err)
	return result
}

func TestVerifyFindsTheLayer(t *testing.T) {
	// This one has more tensors than one test engine shows.
	b := onnxtest.New(13)
	x := b.Input("image", 1, 1, 4, 4)
	for i := range 600 {
		x = b.Node(fmt.Sprint("n", i), "Neg", nil, x)
	}
	long := b.Model(t, b.Node("shift", "Add", nil, x, b.Scalar(1)))
	for name, c := range map[string]struct {
		model   *onnx.Model
		kernels kernels
		onDLA   bool
		want    string
	}{
		"misread":  {centered(t), kernels{DropAxes: "mean"}, false, "mean misread [] false"},
		"overflow": {magnified(t, 1e7), kernels{}, false, "up2 fp16_overflow [{up2  fp32} {relu  fp32} {down  fp32}] true"},
		"DLA":      {threeRegions(t), kernels{WrongOnDLA: "conv3"}, true, "conv3 dla [{conv3 gpu }] true"},
		"kernel":   {threeRegions(t), kernels{WrongInFP16: "erf1"}, false, "erf1 kernel [{erf1 gpu fp32}] true"},
		"long":     {long, kernels{WrongInFP16: "n598"}, false, "n598 kernel [{n598 gpu fp32}] true"},
		"fusion":   {threeRegions(t), kernels{WrongFused: "relu2"}, false, "conv2 fusion [{conv2 gpu fp32}] true"},
	} {
		t.Run(name, func(t *testing.T) {
			r := verifying(t, c.model, c.kernels)
			if r.NoVerify = true; c.onDLA {
				r.planning.Objective.Placement = partition.TensorRTDefault
			}
			r.build()
			v, err := r.verify(builder.VerifyOptions{Layers: true})
			r.refused(err, fault.CodeGate, "differ from the model's")
			d := v.Layers.Departure
			if d == nil {
				t.Fatalf("no departure: %v", err)
			}
			equal(t, "departure", fmt.Sprint(d.Node, " ", d.Cause, " ", d.Pins, " ", d.Cured), c.want)
		})
	}
}

func TestVerifyBlamesNoLayerWithoutCause(t *testing.T) {
	r := verifying(t, centered(t), kernels{DropAxes: "mean"})
	r.NoVerify = true
	r.build()
	r.follow(scenario{kernels: kernels{Round: true}})
	v, _ := r.verify(builder.VerifyOptions{Layers: true})
	equal(t, "an old fault", v.Layers.Departure.Cause, builder.CauseBuild)

	r.build()
	v = r.verified(builder.VerifyOptions{Layers: true})
	equal(t, "a sound engine", fmt.Sprint(v.Seeded, v.Layers.Departure, len(v.Layers.Nodes), v.Layers.Builds), "true <nil> 4 1")

	b := onnxtest.New(18)
	other := b.Model(t, b.Conv("conv2", b.Input("image", 1, 3, 16, 20), 3, 4, 3))
	v, _ = r.verify(builder.VerifyOptions{Layers: true, Model: onnxtest.Save(t, other)})
	equal(t, "another model", fmt.Sprint(v.Layers.Departure.Cause, v.Layers.Builds), "model0")
}

func TestVerifyFindsWhereINT8LosesMost(t *testing.T) {
	b := onnxtest.New(13)
	x := b.Node("lift", "Add", nil, b.Conv("conv1", b.Input("image", 1, 3, 16, 20), 3, 8, 3), b.Scalar(100))
	r := verifying(t, b.Model(t, b.Conv("conv2", b.Node("lower", "Sub", nil, x, b.Scalar(100)), 8, 4, 3)), kernels{}).inINT8()
	r.planning.Objective.Placement = partition.TensorRTDefault
	built := r.build()
	equal(t, "status", built.Verified.Status, manifest.Inconclusive)
	v, err := r.verify(builder.VerifyOptions{Layers: true, MinAccuracy: 30, Metric: "snr"})
	r.refused(err, fault.CodeGate, "under the minimum")
	d := v.Layers.Departure
	equal(t, "departure", fmt.Sprint(v.Layers.Broken, " ", d.Node, " ", d.Cause), "false lower rounding")
}

// TensorRT 8.5.2 fails without one: "Assertion profile != nullptr failed. need profile".
func TestSizesThatDependOnTheDataGetAProfile(t *testing.T) {
	b := onnxtest.New(13)
	m := b.Model(t, b.Node("kept", "NonMaxSuppression", nil, b.Input("boxes", 1, 20, 4), b.Input("scores", 1, 2, 20), b.Ints(5)))
	m.Graph.Outputs[0].DType = onnx.Int64
	r := newRig(t, m, scenario{})
	r.planning.Objective.Placement = partition.GPUOnly
	equal(t, "profiles", fmt.Sprint(r.told(r.build()).Config.Profiles), "[map[]]")
}
