package builder_test

import (
	"fmt"
	"image"
	"image/jpeg"
	"os"
	"path/filepath"
	"testing"

	"dlaforge/builder"
	"dlaforge/builder/manifest"
	"dlaforge/internal/fault"
	"dlaforge/internal/nvidia/trt"
	"dlaforge/internal/testenv"
	"dlaforge/onnx"
	"dlaforge/onnx/onnxtest"
	"dlaforge/onnx/ort/orttest"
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
	r := verifying(t, faceDetector(t), kernels{})
	follow := func(k kernels) { r.follow(scenario{kernels: k, Version: trt.Version{Major: 10, Minor: 16, Patch: 2}}) }
	r.spec.JetPack, r.planning.Precision = "7.2", profiles.INT8
	r.Calibration.Data, r.Calibration.HoldBack = []string{cropsOfTwoFaces(r, 20)}, 8
	follow(kernels{Round: true})
	equal(t, "a sound engine", r.build().Verified.Status, manifest.Passed)

	follow(kernels{Round: true, LosesStride: faulty})
	r.fails(fault.CodeGate, "it has box recall 0.0% on the 8 held-back samples, where its simulation has box recall ")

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

// faceDetector is the trained UltraFace, ending in NMS.
func faceDetector(t *testing.T) *onnx.Model {
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	g, err := edit.Open(onnxtest.Load(t, testenv.Shared(t, "models/trained/ultraface_rfb320.onnx")))
	must(err)
	must(g.Upgrade(13)) // for the double's Q/DQ and Slice nodes
	description, err := preprocess.Description{Mean: []float64{127}, Std: []float64{128}}.Checked()
	must(err)
	preprocess.Describe(g.Model, description)
	catalog, err := profiles.Load()
	must(err)
	target, err := catalog.Resolve(profiles.Spec{Board: "agx-orin-64gb", JetPack: "7.2"})
	must(err)
	o := partition.RewriteOptions{Precision: profiles.FP16, NMS: &partition.NMS{}}
	o.ONNXRuntime = orttest.Folder()
	rewritten, err := partition.RewriteModel(t.Context(), g.Model, target, o)
	must(err)
	return rewritten.Model
}
