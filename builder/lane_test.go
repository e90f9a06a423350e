package builder_test

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"time"

	"dlaforge/builder"
	"dlaforge/builder/internal/ioformat"
	"dlaforge/builder/manifest"
	"dlaforge/internal/nvidia/lanes"
	"dlaforge/internal/nvidia/trt"
	"dlaforge/onnx"
	"dlaforge/onnx/ort"
	"dlaforge/onnx/ort/orttest"
	"dlaforge/onnx/shapes"
)

// damageVariable says how the lane goes wrong: "scale" halves its outputs, "lift" adds to them, "shift" moves them by one,
// and "crash" dies.
// With "strides" it takes buffers of twice the size, and with "varies" it knows its outputs' sizes only after a run.
const damageVariable = "DLAFORGE_TEST_DAMAGE"

// modelLane stands in for a running engine. It runs the model that the double was given in ONNX Runtime, between buffers of
// the engine's types and formats. A frame takes 1 ms on DLA core 0, and 2 ms on core 1.
type modelLane struct {
	spec     lanes.Spec
	info     lanes.Info
	engine   told
	manifest *builder.Manifest
	model    *onnx.Model
	buffers  [][]byte
	session  *ort.Session
}

func laneVerbs() map[string]trt.Handler {
	return lanes.Handlers(func(specs []lanes.Spec) (opened []lanes.Lane, err error) {
		for _, spec := range specs {
			l := &modelLane{spec: spec, info: lanes.Info{GPU: "Orin", SMs: cmp.Or(spec.SMs, 16), ZeroCopy: !spec.Copy, ScratchBytes: 1 << 20}}
			if err := l.open(); err != nil {
				return nil, err
			}
			opened = append(opened, l)
		}
		return opened, nil
	})
}

func (l *modelLane) open() (err error) {
	if l.manifest, err = builder.ReadManifest(filepath.Dir(l.spec.Path)); err != nil {
		return err
	}
	text, err := os.ReadFile(l.spec.Path)
	if err := cmp.Or(err, json.Unmarshal(text, &l.engine)); err != nil {
		return err
	}
	if l.model, err = onnx.Decode(l.engine.Model); err != nil {
		return err
	}
	if err := l.describe(); err != nil {
		return err
	}
	library, err := ort.Load(context.Background(), ort.Settings{Library: orttest.Folder()})
	if err == nil {
		l.session, err = library.Open(l.model, ort.Options{Threads: 1})
	}
	return err
}

func (l *modelLane) describe() error {
	known, err := shapes.Infer(l.model, shapes.Options{Pins: l.spec.Shapes})
	if err != nil {
		return err
	}
	l.info.Tensors = lanes.Tensors{Shapes: map[string][]int64{}, Spans: map[string]int64{}, MaxBytes: map[string]int64{}}
	for i, t := range slices.Concat(l.manifest.Inputs, l.manifest.Outputs) {
		dims, _ := known.Type(t.Name).Shape.Sizes()
		if l.info.Shapes[t.Name] = dims; os.Getenv(damageVariable) == "varies" && i >= len(l.manifest.Inputs) {
			dims[1], l.info.MaxBytes[t.Name] = -1, 1<<20
		} else if os.Getenv(damageVariable) == "strides" {
			l.info.Spans[t.Name] = int64(2 * l.codec(t).Bytes * 8 / l.codec(t).DType.Bits())
		}
	}
	return nil
}

func (l *modelLane) codec(t manifest.Tensor) *ioformat.Codec {
	codec, err := ioformat.NewCodec(t.Name, l.info.Shapes[t.Name], t.DType, t.Format, t.Scale, 2)
	if err != nil {
		panic(err)
	}
	return codec
}

func (l *modelLane) Info() lanes.Info { return l.info }

func (l *modelLane) Allocate(ports []lanes.Port) ([][]byte, error) {
	for i, t := range slices.Concat(l.manifest.Inputs, l.manifest.Outputs) {
		if span := l.info.Spans[t.Name]; span > 0 && int64(ports[i].Bytes*8/l.codec(t).DType.Bits()) < span {
			crash()
		}
		l.buffers = append(l.buffers, make([]byte, ports[i].Bytes))
	}
	return l.buffers, nil
}

func (l *modelLane) Submit() error {
	var inputs []*onnx.Tensor
	for i, input := range l.manifest.Inputs {
		codec := l.codec(input)
		t, _ := codec.Unpack(l.buffers[i][:codec.Bytes])
		if t.DType.IsFloat() {
			values, _ := t.Floats()
			t = onnx.FloatTensor(t.Name, l.model.Graph.Inputs[i].DType, t.Dims, values)
		}
		inputs = append(inputs, t)
	}
	outputs, err := l.session.Run(inputs)
	if err != nil {
		return err
	}
	for i, output := range outputs {
		if output.DType.IsFloat() {
			values, _ := output.Floats()
			output = onnx.FloatTensor(output.Name, onnx.Float32, output.Dims, damaged(values))
		}
		l.info.Shapes[output.Name] = output.Dims
		buffer, _ := l.codec(l.manifest.Outputs[i]).Pack(output)
		copy(l.buffers[len(inputs)+i], buffer)
	}
	return nil
}

func damaged(values []float32) []float32 {
	switch os.Getenv(damageVariable) {
	case "scale":
		for i := range values {
			values[i] /= 2
		}
	case "lift":
		for i := range values {
			values[i] += 0.25
		}
	case "shift":
		return append(values[1:], values[0])
	case "crash":
		crash()
	case "late crash":
		if damagedOutputs++; damagedOutputs > 10 {
			crash()
		}
	}
	return values
}

var damagedOutputs int

func (l *modelLane) Await() (lanes.Timing, error) {
	timing := lanes.Timing{Compute: time.Duration(1+max(l.spec.Core, 0)) * time.Millisecond}
	if l.spec.Copy {
		timing.In, timing.Out = 200*time.Microsecond, 100*time.Microsecond
	}
	time.Sleep(timing.Compute)
	return timing, nil
}

// Profile gives each DLA subgraph 0.3 ms, each GPU layer 0.05 and each reformat 0.01. The last takes 1 ms more for each box that it selected.
func (l *modelLane) Profile() (times []trt.LayerTime, err error) {
	for _, layer := range l.engine.layers() {
		ms := map[string]float64{"DLA": 0.3, "Reformat": 0.01}[layer["LayerType"]]
		times = append(times, trt.LayerTime{Name: layer["Name"], MS: cmp.Or(ms, 0.05)})
	}
	if at := slices.IndexFunc(l.manifest.Outputs, func(t manifest.Tensor) bool { return t.Name == "count" }); at >= 0 {
		times[len(times)-1].MS += float64(l.buffers[len(l.manifest.Inputs)+at][0])
	}
	time.Sleep(time.Millisecond)
	return times, nil
}

func (l *modelLane) Inspect() (string, error) { return l.engine.inspect() }
