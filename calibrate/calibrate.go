// Package calibrate finds the INT8 scales of a model on the CPU, says what they cost in accuracy,
// and derives the calibration cache or the Q/DQ model that a TensorRT needs.
//
// Run writes a folder. ReadScales opens it again, for a build.
package calibrate

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"dlaforge/calibrate/dataset"
	"dlaforge/calibrate/internal/network"
	"dlaforge/calibrate/internal/tune"
	"dlaforge/internal/fault"
	"dlaforge/internal/fsutil"
	"dlaforge/onnx"
	"dlaforge/onnx/lineage"
	"dlaforge/onnx/origin"
	"dlaforge/onnx/ort"
	"dlaforge/onnx/preprocess"
	"dlaforge/onnx/shapes"
	"dlaforge/profiles"
)

// Run calibrates m and writes the scales and their forms into dir, whole or not at all.
//
// If the plan needs other FP16 pins, the result holds the new plan, which the caller should store or build from.
// If the floor on accuracy is missed, Run still writes dir, and returns the result with an error whose ExitCode is 3.
func Run(ctx context.Context, m *onnx.Model, dir string, o Options) (*Result, error) {
	j, err := newJob(m.Sealed(), o)
	if err != nil {
		return nil, err
	}
	if err := j.checkRequest(); err != nil {
		return nil, err
	}
	defer j.close()
	j.tell(lineage.Messages(m)...)
	inputs := append(m.Files(), o.From)
	if o.HasData() {
		if j.library, err = ort.Load(ctx, ort.Settings{Library: o.ONNXRuntime, CacheDir: o.CacheDir}); err != nil {
			return nil, err
		}
		if err := j.openData(ctx); err != nil {
			return nil, err
		}
		inputs = append(inputs, j.data.Files()...)
	}
	folder := fsutil.Folder{Path: dir, Names: []string{ScalesFile, CacheFile, QDQFile, QDQFile + ".data", PreviewFile}, Inputs: inputs}
	err = folder.Fill(func(staging string) error {
		for _, step := range []func(context.Context) error{j.findScales, j.place, j.checkTrained, j.check} {
			if err := step(ctx); err != nil {
				return err
			}
		}
		if err := j.write(staging); err != nil {
			return err
		}
		return ctx.Err()
	})
	if err != nil {
		return nil, err
	}
	j.result.nameModules(origin.Read(m))
	return j.result, j.missed
}

// job is one call of Run.
type job struct {
	Options
	model   *onnx.Model
	net     *network.Network
	library *ort.Library
	// data is all of the samples; it is split into kept, to calibrate on, and held.
	data, kept, held *dataset.Set

	// tuned is nil unless the model was tuned.
	tuned *tune.Record
	// known holds the ranges of tensors that need not be measured.
	known map[string]tune.Range

	relatives

	layout network.Layout
	result *Result
	// missed is set if the floor on accuracy was not met.
	missed error
}

func newJob(m *onnx.Model, o Options) (j *job, err error) {
	j = &job{model: m, result: newResult(o.Target)}
	if j.Options, err = o.normalized(); err != nil {
		return nil, err
	}
	if err := m.CheckWeights(); err != nil {
		return nil, fmt.Errorf("calibration needs the trained weights, but %w", err)
	}
	if j.tuned, err = tune.ReadRecord(m); err != nil {
		return nil, err
	}
	j.Shapes = shapes.Pins{}
	if o.Plan != nil {
		planned, err := o.Plan.Shapes()
		if err != nil {
			return nil, err
		}
		maps.Copy(j.Shapes, planned)
	}
	maps.Copy(j.Shapes, o.Shapes)
	if j.net, err = network.New(m, j.Shapes); err != nil {
		return nil, err
	}
	j.tell(j.net.Shapes.Messages()...)
	return j, nil
}

func (j *job) checkRequest() error {
	switch {
	case j.Target.Board == "":
		return fault.Inputf("calibration needs a target, from profiles.Catalog.Resolve")
	case !j.HasData() && j.From == "" && len(j.net.Trained) == 0:
		return fault.Input("data.missing", "calibration needs real inputs").
			WithHint("give %s, or take existing scales with %s", fault.Data, fault.From)
	case len(j.net.Tensors) == 0:
		return fault.Inputf("the model has no FP32 or FP16 activations, so there is nothing to calibrate")
	case j.Plan == nil:
		return nil
	}
	plan := j.Plan
	if plan.Precision != profiles.INT8 {
		// A pipeline runs the same steps for every precision.
		j.tell(fault.New("plan.not_int8", "the plan is for %s, which needs no calibration, so it gives only the target and the shapes, and "+
			"stays as it is", plan.Precision).WithFlagHint("`build --scales` takes these scales all the same"))
		j.Plan = nil
	}
	return plan.Check(j.model, j.Target)
}

func (j *job) tell(messages ...Message) {
	j.result.Messages = append(j.result.Messages, messages...)
	j.result.Notices = fault.Texts(j.result.Messages)
}

func (j *job) noticef(format string, args ...any) { j.tell(fault.New("", format, args...)) }

func (j *job) preprocessing() preprocess.Request {
	return preprocess.Request{Spec: j.Preprocess, Serve: j.Serve}
}

func (j *job) openData(ctx context.Context) (err error) {
	o := dataset.Options{
		Data: j.Data, Provider: j.Source, Preprocess: j.preprocessing(), Limit: max(j.Samples, 0), Seed: j.Seed, Progress: j.progress("Reading"),
	}
	o.Runtime = ort.Settings{Library: j.ONNXRuntime, CacheDir: j.CacheDir}
	o.Inputs = dataset.InputsOf(j.model, j.net.Shapes)
	if j.data, err = dataset.Open(ctx, j.model, o); err != nil {
		return err
	}
	if j.HoldBack >= j.data.Samples() {
		return fault.Input("hold_back.all", "%s %d leaves none of the %d samples to calibrate on",
			fault.HoldBack, j.HoldBack, j.data.Samples())
	}
	j.kept, j.held = j.data.Split(j.heldBack(j.data.Samples(), j.data.Batch()))
	j.tell(j.data.Notices...)
	if j.result.Found = j.data.Found; j.library != nil && !j.NoCheck {
		j.openPost()
	}
	for _, skipped := range j.data.Skipped {
		j.result.Skipped = append(j.result.Skipped, Skipped(skipped))
	}
	return nil
}

func (j *job) dataOrigin() *DataOrigin {
	return &DataOrigin{Digest: j.data.Digest, Samples: j.kept.Samples(), HeldBack: j.held.Samples(), Seed: j.Seed,
		Method: j.Method, Percentile: j.Percentile}
}

func (j *job) close() {
	if j.relatives.close(); j.data != nil {
		j.data.Close()
	}
}

func (j *job) write(staging string) error {
	put := func(name string, data []byte, err error) error {
		if err != nil || data == nil {
			return err
		}
		j.result.Files = append(j.result.Files, name)
		return os.WriteFile(filepath.Join(staging, name), data, 0o666)
	}
	text, err := j.result.Scales.encode()
	if err := put(ScalesFile, text, err); err != nil {
		return err
	}
	d := j.result.Scales.on(j.net, j.layout)
	j.result.count(d)
	if !j.net.Quantizes(j.layout) {
		j.noticef("no layer is left for INT8 to speed up, so an engine will run as in FP16")
	}
	if slices.Contains(j.Emit, Cache) {
		if j.Plan == nil {
			d.layout = j.restOnGPU(j.layout)
		}
		cache, uncovered, err := d.cache(j.Target.TensorRT)
		if err := put(CacheFile, cache, err); err != nil {
			return err
		}
		if len(uncovered) > 0 && !j.Target.StronglyTyped() {
			j.noticef("%s has no scales for the tensors that TensorRT adds inside %d of the nodes, such as %q, so trtexec and DeepStream "+
				"will warn and will not run those nodes in INT8; `dlaforge build` is not affected", CacheFile, len(uncovered), uncovered[0])
		}
	}
	if slices.Contains(j.Emit, QDQ) {
		if d.layout = j.layout; j.Plan == nil && !j.Target.StronglyTyped() {
			// This TensorRT runs Q/DQ only on the GPU, and no plan asks for anything else.
			d.layout = j.restOnGPU(nil)
		}
		quantized, err := d.qdq()
		if err != nil {
			return err
		}
		if err := quantized.Save(filepath.Join(staging, QDQFile)); err != nil {
			return err
		}
		j.result.Files = append(j.result.Files, QDQFile)
	}
	if j.data == nil {
		return nil
	}
	preview, err := j.data.Preview()
	return put(PreviewFile, preview, err)
}
