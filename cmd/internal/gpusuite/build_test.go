package gpusuite

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"dlaforge/builder"
	"dlaforge/builder/enginetest"
	"dlaforge/builder/fleet"
	"dlaforge/builder/manifest"
	"dlaforge/onnx"
	"dlaforge/profiles"
)

// Sound engines of these small models are well above the floors, and a wrong layer, scale or layout is far below.
const (
	fp16Decibels = 45
	int8Decibels = 25
)

// wantKernel checks, by the engine inspector, that a layer with this node in its name reads the type, such as "Int8".
func (l *lab) wantKernel(dir, node, dtype string) {
	l.Helper()
	type tensor struct {
		Format string `json:"Format/Datatype"`
	}
	var engine struct {
		Layers []struct {
			Name, LayerType string
			Inputs          []tensor
		}
	}
	l.must(json.Unmarshal(l.read(dir, manifest.LayersFile), &engine))
	for _, layer := range engine.Layers {
		reads := slices.ContainsFunc(layer.Inputs, func(t tensor) bool { return strings.Contains(t.Format, dtype) })
		if reads && strings.Contains(layer.Name, node) && strings.Contains(layer.LayerType, "Conv") {
			return
		}
	}
	l.Errorf("%s has no %s kernel: %+v", node, dtype, engine.Layers)
}

func (l *lab) wantVerified(built *builder.Result) {
	l.Helper()
	if built.Verified.Status != manifest.Passed {
		l.Fatalf("the build's own check is %s: %s", built.Verified.Status, built.Unverified)
	}
	// An engine that selects boxes is checked by those, and has no ratio.
	if snr := built.Verified.SNR; snr != nil {
		l.Logf("the build's own check: %.1f dB", *snr)
	}
}

func TestFP16(t *testing.T) {
	l, m := newLab(t), enginetest.Classifier(t)
	built := l.build("fp16", m, "fp16", l.data(m, 2)...)
	l.wantVerified(built)
	l.wantKernel("fp16", "block/conv1", "FP16")
	l.verify("fp16", fp16Decibels)
	if verdict := dlaforge[builder.Verdict](l, "check", "fp16", "--load"); !verdict.Loads {
		t.Errorf("the engine does not load: %+v", verdict)
	}
	l.record(built)

	// The gate must also be able to fail: this model has other weights in its last layer.
	dense := m.Graph.Nodes[len(m.Graph.Nodes)-1]
	dense.SetAttr("alpha", float32(0.5))
	l.must(m.Save("other.onnx"))
	l.exits(3, "dlaforge", "verify", "fp16", "--model", "other.onnx", "--metric", "snr")
}

func TestINT8(t *testing.T) {
	l, m := newLab(t), enginetest.Classifier(t)
	built := l.build("int8", m, "int8", l.data(m, 6)...)
	l.wantVerified(built)
	l.wantKernel("int8", "block/conv1", "Int8")
	// TensorRT may keep a tensor in a higher precision than the simulation does, and so do better.
	if v := l.verify("int8", int8Decibels); !v.HeldBack || v.SNR < built.Calibration.Accuracy.SNR-3 {
		t.Errorf("calibration simulated %+v, and the engine gives %+v", built.Calibration.Accuracy, v)
	}
	l.record(built)
}

func TestQDQModelNeedsNoData(t *testing.T) {
	l, m := newLab(t), enginetest.Quantized(t)
	built := l.build("qdq", m, "int8")
	l.wantVerified(built)
	l.wantKernel("qdq", "conv2", "Int8")
	l.verify("qdq", int8Decibels, l.data(m, 1)...)
	l.record(built)
}

// The DLA's own two formats need a DLA.
func TestFormats(t *testing.T) {
	for _, c := range enginetest.AllFormats {
		t.Run(c.Name, func(t *testing.T) {
			l := newLab(t)
			m, in, out := c.Model(t)
			built := l.build(c.Name, m, c.Precision, slices.Concat(l.data(m, 40), repeated("--input-format", in), repeated("--output-format", out))...)
			buffers, info := l.runRaw(built, noise("plain", 0, c.Shape...))
			l.record(built)
			l.recordBuffers(built, buffers)
			for _, tensor := range slices.Concat(built.Inputs, built.Outputs) {
				if size := (&onnx.Tensor{Dims: tensor.Padded}).Len(); size != info.Spans[tensor.Name] {
					t.Errorf("TensorRT's strides give %s %d values, and the manifest %v", tensor.Name, info.Spans[tensor.Name], tensor.Padded)
				}
			}
			l.verify(c.Name, map[string]int{"fp16": fp16Decibels, "int8": int8Decibels}[c.Precision])
		})
	}
}

func TestShapeRanges(t *testing.T) {
	l, m := newLab(t), enginetest.AnySize(t)
	built := l.build("ranges", m, "fp16", "--shape", "image=1x3x32x32", "--shape-range", "image=1x3x9x16:2x3x32x48:4x3x64x65")
	l.record(built)
	l.writeNoise("usual.npy", 0, 2, 2, 3, 32, 48)
	l.verify("ranges", fp16Decibels, "--data", "usual.npy")

	for _, dims := range [][]int64{{1, 3, 9, 16}, {4, 3, 64, 65}} {
		input := noise("image", 0, dims...)
		want := l.runModel(m, input)
		buffers, info := l.runRaw(built, input)
		output := built.Outputs[0].Name
		if got := l.decibels(want, buffers[output]); !(got >= fp16Decibels) || !slices.Equal(info.Shapes[output], want.Dims) {
			t.Errorf("for %v the engine gives %v at %.1f dB, and the model %v", dims, info.Shapes[output], got, want.Dims)
		}
	}
}

func TestFleet(t *testing.T) {
	l, m := newLab(t), enginetest.AnySize(t)
	l.must(m.Save("model.onnx"))
	l.writeNoise("data.npy", 0, 40, 1, 3, 32, 32)
	const model = "file: model.onnx, shapes: [image=1x3x32x32], data: data.npy, fps: 30, objective: {placement: gpu-only}"
	l.must(os.WriteFile("dlaforge.yaml", []byte(`version: 1
models:
  - {name: half, precision: fp16, `+model+`, gates: {min_snr_db: 45}, serve: triton}
  - {name: eight, precision: int8, `+model+`, gates: {min_snr_db: 25}}
targets:
  - {board: `+l.board()+`}
`), 0o666))
	// A cache of its own, or the first build would find the engines of the suite's last run.
	cache := t.TempDir()
	for _, status := range []fleet.Status{fleet.Built, fleet.Cached} {
		summary := dlaforge[fleet.Summary](l, "build", "--cache-dir", cache)
		if len(summary.Engines) != 2 {
			t.Fatalf("want two engines: %+v", summary)
		}
		for _, engine := range summary.Engines {
			if engine.Status != status || engine.Accuracy == nil {
				t.Fatalf("want an engine that is %s and verified: %+v", status, engine)
			}
			if status == fleet.Cached {
				l.exits(0, "dlaforge", "check", engine.Dir, "--load")
			}
		}
	}
}

// board gives the keys of a project's target that is this machine.
func (l *lab) board() string {
	catalog, err := profiles.Load()
	l.must(err)
	here, err := catalog.Resolve(profiles.Spec{Board: profiles.Host, TensorRT: l.release()})
	l.must(err)
	return fmt.Sprintf("%s, tensorrt: %q, power: %s", here.Board, l.release(), here.Power)
}
