package builder_test

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"dlaforge/builder"
	"dlaforge/builder/enginetest"
	"dlaforge/builder/manifest"
	"dlaforge/calibrate"
	"dlaforge/calibrate/predict"
	"dlaforge/internal/fault"
	"dlaforge/internal/nvidia/trt"
	"dlaforge/onnx"
	"dlaforge/onnx/lineage"
	"dlaforge/onnx/onnxtest"
	"dlaforge/onnx/ort"
	"dlaforge/onnx/ort/orttest"
	"dlaforge/onnx/parser"
	"dlaforge/partition"
	"dlaforge/profiles"
)

const detectorSide = 128

// frameRig builds a detector after the given rewrite. The double parses with TensorRT-RTX, so it stands for a release without the plugin.
type frameRig struct {
	*rig
	source   *onnx.Model
	pictures string
}

func frameToBoxes() partition.RewriteOptions {
	return partition.RewriteOptions{NMS: &partition.NMS{IoU: 0.45}, Frame: &partition.Frame{Width: 384, Height: 216}}
}

func newFrameRig(t *testing.T, s scenario, o partition.RewriteOptions) frameRig {
	orttest.Load(t)
	s.Version = trt.Version{Major: 10, Minor: 16, Patch: 2}
	source := enginetest.Detector(t, detectorSide, 1)
	r := frameRig{newRig(t, source, s), source, t.TempDir()}
	r.spec.JetPack = "7.2"
	for variant := range 4 {
		enginetest.SaveSpots(t, filepath.Join(r.pictures, fmt.Sprint(variant, ".png")), detectorSide, variant)
	}
	catalog, err := profiles.Load()
	r.must(err)
	target, err := catalog.Resolve(profiles.Spec{Board: "agx-orin-64gb", JetPack: "6.2"})
	r.must(err)
	o.Precision, o.ONNXRuntime = profiles.FP16, r.ONNXRuntime
	rewritten, err := partition.RewriteModel(t.Context(), source, target, o)
	r.must(err)
	r.must(lineage.SaveCut(rewritten.Pre, rewritten.Model, rewritten.Post, r.model))
	return r
}

func TestEngineGivesTheSourcesBoxesFromAFrame(t *testing.T) {
	r := newFrameRig(t, scenario{}, frameToBoxes())
	r.NoVerify = false
	built := r.build()
	equal(t, "on noise", built.Verified.Status+": "+built.Unverified, manifest.Inconclusive+": on generated input, neither it nor the "+
		"model finds a clear box; "+
		"run `dlaforge verify --data` with pictures of the objects that it detects")
	r.Calibration.Data = []string{r.pictures}
	built = r.build()
	equal(t, "on pictures", built.Verified.Status, manifest.Passed)
	equal(t, "input", fmt.Sprint(built.Inputs[0].DType, built.Inputs[0].Shape), "uint8[1 216 384 3]")
	for layer, precision := range r.told(built).Config.Precisions {
		if name := r.told(built).Layers[layer]; precision != "float32" || strings.HasPrefix(name, "dlaforge.frame/") {
			t.Errorf("%s is held to %s", name, precision)
		}
	}

	got, err := builder.Predict(t.Context(), r.dir, []string{r.pictures}, builder.PredictOptions{Host: r.Host})
	r.must(err)
	options := predict.Options{Inputs: []string{r.pictures}, Runtime: ort.Settings{Library: r.ONNXRuntime}}
	options.Thresholds.IoU = 0.45
	want, err := predict.Model(t.Context(), r.source, options)
	r.must(err)
	near := func(a, b float32) bool { return math.Abs(float64(a-b)) < 0.01 }
	for i, result := range want.Results {
		if len(result.Boxes) != 2 || !slices.EqualFunc(result.Boxes, got.Results[i].Boxes, func(a, b predict.Box) bool {
			return a.Label == b.Label && near(a.Score, b.Score) && slices.EqualFunc(a.XYXY[:], b.XYXY[:], near)
		}) {
			t.Errorf("the engine finds %v, and the source %v", got.Results[i].Boxes, result.Boxes)
		}
	}
	verified, err := builder.Verify(t.Context(), r.dir, builder.VerifyOptions{Host: r.Host, Data: []string{r.pictures}, MinAccuracy: 0.99})
	r.must(err)
	equal(t, "verify", verified.Passed, true)

	t.Setenv(damageVariable, "scale")
	r.fails(fault.CodeGate, "its output boxes differs")
}

func TestRehearsalOfFrameToBoxesInINT8(t *testing.T) {
	r := newFrameRig(t, scenario{Real: true}, frameToBoxes())
	r.Rehearse, r.spec.JetPack, r.planning.Precision = true, "6.2", profiles.INT8
	r.Calibration.Data, r.Calibration.NoCheck = []string{r.pictures}, true
	built := r.build()
	wanted := map[string]string{"dlaforge.frame": "gpu fp16", "dlaforge.nms": "gpu fp32", "conv0": "dla int8"}
	seen := map[string]bool{}
	for name, given := range built.Plan.Assignments(onnxtest.Load(t, r.model)) {
		if kind, _, _ := strings.Cut(name, "/"); wanted[kind] != "" {
			equal(t, name, string(given.Device)+" "+string(given.Precision), wanted[kind])
			seen[kind] = true
		}
	}
	equal(t, "kinds of nodes", len(seen), len(wanted))
	equal(t, "told of the stand-in", r.noticed("TensorRT-RTX has no NMS"), true)

	scales, err := calibrate.ReadScales(r.dir)
	r.must(err)
	scores := scales.Tensors[slices.IndexFunc(scales.Tensors, func(t calibrate.Tensor) bool { return t.Name == "sigmoid_out" })]
	equal(t, "the best scores are not clipped", 127*scores.Scale >= 0.999*scores.Max, true)

	parsed := filepath.Join(t.TempDir(), "parsed.onnx")
	r.must(builder.SaveParsedModel(r.dir, "", parsed, r.Host))
	equal(t, "the board gets the plugin", slices.ContainsFunc(onnxtest.Load(t, parsed).Graph.Nodes, func(n *onnx.Node) bool { return n.Op == parser.NMSPlugin }), true)
}

func TestBenchFromFrameToResults(t *testing.T) {
	for name, o := range map[string]partition.RewriteOptions{"inside": frameToBoxes(), "outside": {}, "cut": {Cuts: []string{"head"}, NMS: &partition.NMS{IoU: 0.45}}} {
		t.Run(name, func(t *testing.T) {
			r := newFrameRig(t, scenario{}, o)
			r.build()
			frames := &builder.EndToEnd{Picture: filepath.Join(r.pictures, "0.png")}
			b, err := r.bench(t.Context(), builder.BenchOptions{EndToEnd: frames, Layers: true, Duration: 50 * time.Millisecond})
			r.must(err)
			e := b.Engines[0].EndToEnd
			equal(t, "frame", fmt.Sprint(e.Width, e.Height), "384 216")
			equal(t, "there is preprocessing", e.Preprocess.Median > 0, name != "inside")
			equal(t, "total", e.TotalMS, e.Preprocess.Median+b.Engines[0].Latency.Median+e.Decode.Median)
			if *e.Boxes < 2 || e.Decode.Median <= 0 {
				t.Errorf("it found %d boxes in %g ms", *e.Boxes, e.Decode.Median)
			}
			if layers := b.Engines[0].Profile.Layers; name == "inside" {
				equal(t, "boxes on the input that the layers were timed on", int(layers[len(layers)-1].MS), *e.Boxes)
			}
			frames.Frame = "wide"
			_, err = r.bench(t.Context(), builder.BenchOptions{EndToEnd: frames})
			r.refused(err, fault.CodeInput, "1920x1080")
		})
	}
}
