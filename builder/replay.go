package builder

import (
	"path/filepath"
	"slices"

	"dlaforge/builder/internal/ioformat"
	"dlaforge/builder/manifest"
	"dlaforge/calibrate"
	"dlaforge/internal/fault"
	"dlaforge/onnx"
	"dlaforge/onnx/dla/analysis"
	"dlaforge/partition"
	"dlaforge/profiles"
)

// describeLayers records what the board's TensorRT is told of single layers, so that another tool can tell it the same.
func (a *attempt) describeLayers(m *Manifest) error {
	lm, s := a.boardLayers, &m.Settings
	s.GPULayers, s.LayerPrecisions, s.LayerOutputTypes = []string{}, map[string]string{}, map[string][]string{}
	if a.usesDLA() {
		_, onGPU := lm.Devices(make([]bool, len(lm.Network.Layers)))
		for _, layer := range onGPU {
			s.GPULayers = append(s.GPULayers, lm.Network.Layers[layer].Name)
		}
	}
	if a.target.StronglyTyped() {
		return nil
	}
	precisions, outputTypes := lm.Constraints(a.plan.Precision, lm.Ranges(a.ranges), a.ObeyPrecisions)
	for layer, dtype := range precisions {
		s.LayerPrecisions[lm.Network.Layers[layer].Name] = dtype
	}
	for _, held := range outputTypes {
		layer := lm.Network.Layers[held.Layer]
		if s.LayerOutputTypes[layer.Name] == nil {
			for _, output := range layer.Outputs {
				s.LayerOutputTypes[layer.Name] = append(s.LayerOutputTypes[layer.Name], output.Type)
			}
		}
		s.LayerOutputTypes[layer.Name][held.Output] = held.Type
	}
	return nil
}

// SaveParsedModel writes the ONNX file that the board's TensorRT is given for the build in dir: with fixed shapes, and either
// without Q/DQ nodes or retyped. It is made from the model that the manifest names, or from a copy of that at modelPath.
func SaveParsedModel(dir, modelPath, output string, h Host) error {
	m, err := manifest.Read(dir)
	if err != nil {
		return err
	}
	if err := h.loadCatalog(); err != nil {
		return err
	}
	model, err := (&runnable{Manifest: m, dir: dir}).loadModel(modelPath)
	if err != nil {
		return err
	}
	defer model.Close()
	files, err := describeAll(model.Files())
	if err != nil {
		return err
	}
	same := func(a, b manifest.File) bool { return a.SHA256 == b.SHA256 }
	if !slices.EqualFunc(files, append([]manifest.File{m.Model.File}, m.Model.Weights...), same) {
		return fault.Input("model.changed", "%s or its weights are not what the engine was built from", model.Path()).
			WithHint("pass %s with %s as it was", fault.Flag("model"), filepath.Base(m.Model.Name))
	}
	a := &attempt{job: &job{Options: Options{Host: h}, dir: dir, model: model}}
	if err := a.recall(m); err != nil {
		return err
	}
	form := a.plainModel
	if a.target.StronglyTyped() {
		form = a.typedModel
	}
	adapted, err := a.handOver(form, a.target.TensorRT)
	if err != nil {
		return err
	}
	return adapted.Model.Save(output)
}

// recall restores what the forms of a model depend on, from a finished build.
func (a *attempt) recall(m *Manifest) (err error) {
	if a.plan, err = partition.ReadPlan(filepath.Join(a.dir, manifest.PlanFile)); err != nil {
		return err
	}
	if a.target, err = a.Catalog.Resolve(m.Target); err != nil {
		return err
	}
	pins, err := a.plan.Shapes()
	if err != nil {
		return err
	}
	if a.analysis, err = analysis.New(a.model, a.target, pins); err != nil {
		return err
	}
	a.ForceSparsity = m.Settings.ForcedSparsity
	a.profiles, a.formats, a.ioScales = m.Profiles, map[string]ioformat.Choice{}, map[string]float32{}
	for _, t := range slices.Concat(m.Inputs, m.Outputs) {
		if was := a.analysis.Shapes.Type(t.Name).DType; was.IsFloat() && was != onnx.Float64 && was.String() != t.DType {
			a.formats[t.Name], a.ioScales[t.Name] = ioformat.Choice{DType: t.DType}, t.Scale
		}
	}
	if m.Precision == profiles.INT8 {
		a.scales, err = calibrate.ReadScales(a.dir)
	}
	return err
}
