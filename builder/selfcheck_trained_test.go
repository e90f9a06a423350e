package builder_test

import (
	"cmp"
	"fmt"
	"image"
	"image/jpeg"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"dlaforge/builder"
	"dlaforge/builder/manifest"
	"dlaforge/calibrate"
	"dlaforge/internal/fault"
	"dlaforge/internal/nvidia/trt"
	"dlaforge/internal/testenv"
	"dlaforge/onnx"
	"dlaforge/onnx/onnxtest"
	"dlaforge/onnx/preprocess"
	"dlaforge/onnx/rewrite/edit"
	"dlaforge/partition"
	"dlaforge/profiles"
)

// cropsOfTwoFaces writes that many parts of one of Ultralytics' example photographs, and returns their folder.
func cropsOfTwoFaces(r *rig, count int) string {
	file, err := os.Open(testenv.Tool(r, "serving/ultralytics/assets/zidane.jpg"))
	r.must(err)
	defer file.Close()
	photograph, err := jpeg.Decode(file)
	r.must(err)
	dir := r.TempDir()
	for i := range count {
		crop, err := os.Create(filepath.Join(dir, fmt.Sprint(i, ".jpg")))
		r.must(err)
		r.must(jpeg.Encode(crop, photograph.(*image.YCbCr).SubImage(image.Rect(200+6*i, 2*i, 1280-4*i, 720)), nil))
		r.must(crop.Close())
	}
	return dir
}

// The faulty engine puts every face in the wrong place. No single picture shows that to be more than INT8's rounding.
func TestAnINT8DetectorFarBelowItsSimulationIsRefused(t *testing.T) {
	const faulty = "node_of_266"
	r, follow := facesRig(t)
	follow(kernels{Round: true})
	equal(t, "a sound engine", r.build().Verified.Status, manifest.Passed)

	follow(kernels{Round: true, LosesStride: faulty})
	r.fails(fault.CodeGate, "it has box recall 0.0% on the held-back samples, where its simulation has box recall ")

	r.NoVerify = true
	r.build()
	v, err := r.verify(builder.VerifyOptions{Layers: true})
	r.refused(err, fault.CodeGate, "under the minimum")
	d := v.Layers.Departure
	if d == nil {
		t.Fatalf("no departure: %v", err)
	}
	equal(t, "departure", fmt.Sprint(v.Layers.Broken, " ", d.Node, " ", d.Cause, " ", d.Cured), "true "+faulty+" fusion true")
}

// With stored scales the build has no data, so it is `verify` that must find the fault.
func TestVerifyFindsTheFaultOfADetectorBuiltFromScales(t *testing.T) {
	r, follow := facesRig(t)
	follow(kernels{Round: true})
	r.NoVerify = true
	r.build()
	o := builder.VerifyOptions{Layers: true, Data: r.Calibration.Data}

	other := o
	other.Model = onnxtest.Save(t, mirrored(onnxtest.Load(t, r.model)))
	v, _ := r.verify(other)
	equal(t, "against another model", v.Layers.Departure.Cause, builder.CauseModel)

	r.Scales, r.dir, r.Calibration, r.NoVerify = r.dir, r.dir+"2", calibrate.Options{}, false
	follow(kernels{Round: true, LosesStride: "node_of_266"})
	equal(t, "status", r.build().Verified.Status, manifest.Inconclusive)
	v, _ = r.verify(o)
	equal(t, "departure", v.Layers.Departure.Node+" "+v.Layers.Departure.Cause, "node_of_266 fusion")
}

// facesRig builds the trained UltraFace, ending in NMS.
func facesRig(t *testing.T) (r *rig, follow func(kernels)) {
	g, err := edit.Open(onnxtest.Load(t, testenv.Shared(t, "models/trained/ultraface_rfb320.onnx")))
	description, invalid := preprocess.Description{Mean: []float64{127}, Std: []float64{128}}.Checked()
	if err := cmp.Or(err, invalid); err != nil {
		t.Fatal(err)
	}
	preprocess.Describe(g.Model, description)
	if err := g.Upgrade(13); err != nil { // for the double's Q/DQ and Slice nodes
		t.Fatal(err)
	}
	r = verifying(t, g.Model, kernels{})
	r.spec.JetPack, r.planning.Precision = "7.2", profiles.INT8
	o := partition.RewriteOptions{Precision: profiles.FP16, NMS: &partition.NMS{}}
	o.ONNXRuntime = r.ONNXRuntime
	r.rewrite(o)
	r.Calibration.Data, r.Calibration.HoldBack = []string{cropsOfTwoFaces(r, 24)}, 12
	return r, func(k kernels) { r.follow(scenario{kernels: k, Version: trt.Version{Major: 10, Minor: 16, Patch: 2}}) }
}

// mirrored makes a model swap left and right, so that it finds its faces in other places.
func mirrored(m *onnx.Model) *onnx.Model {
	g := m.Graph
	flip := &onnx.Node{Name: "flip", Op: "Slice", Inputs: []string{g.Inputs[0].Name}, Outputs: []string{"flipped"}}
	for i, value := range []int64{-1, math.MinInt32, 3, -1} {
		bound := onnx.IntTensor(fmt.Sprint("flip", i), onnx.Int64, []int64{1}, []int64{value})
		g.Initializers, flip.Inputs = append(g.Initializers, bound), append(flip.Inputs, bound.Name)
	}
	g.Nodes[slices.IndexFunc(g.Nodes, func(n *onnx.Node) bool { return n.Input(0) == g.Inputs[0].Name })].Inputs[0] = "flipped"
	g.Nodes = slices.Insert(g.Nodes, 0, flip)
	return m
}
