package calibrate

import (
	"slices"

	"dlaforge/calibrate/internal/cachefile"
	"dlaforge/calibrate/internal/network"
	"dlaforge/internal/fault"
	"dlaforge/onnx"
	"dlaforge/partition"
	"dlaforge/profiles"
)

// Ranges returns the dynamic range of each tensor that an INT8 node of the plan reads or writes, with the DLA's equal-scale
// rules applied. It is for a weakly typed build of m, without its Q/DQ nodes. Stale or missing scales are an error.
func (s *Scales) Ranges(m *onnx.Model, plan *partition.Plan) (map[string]float32, error) {
	d, err := s.derive(m, plan)
	if err != nil {
		return nil, err
	}
	ranges := d.implicit()
	for name, scale := range ranges {
		ranges[name] = 127 * scale
	}
	return ranges, nil
}

// Cache returns Ranges as a calibration cache for the target's TensorRT, with the tensors that its parser adds.
func (s *Scales) Cache(m *onnx.Model, plan *partition.Plan, t profiles.Target) ([]byte, error) {
	d, err := s.derive(m, plan)
	if err != nil {
		return nil, err
	}
	cache, _, err := d.cache(t.TensorRT)
	return cache, err
}

// QDQ returns m with Q/DQ nodes where the plan has INT8, for a strongly typed build. It shares m's weights.
// Stale or missing scales are an error.
func (s *Scales) QDQ(m *onnx.Model, plan *partition.Plan) (*onnx.Model, error) {
	d, err := s.derive(m, plan)
	if err != nil {
		return nil, err
	}
	return d.qdq()
}

// derivation applies scales to a layout.
type derivation struct {
	net    *network.Network
	layout network.Layout
	scales network.Scales
	dead   map[string]bool
}

func (s *Scales) derive(m *onnx.Model, plan *partition.Plan) (*derivation, error) {
	if err := s.Check(m); err != nil {
		return nil, err
	}
	pins, err := plan.Shapes()
	if err != nil {
		return nil, err
	}
	net, err := network.New(m, pins)
	if err != nil {
		return nil, err
	}
	d := s.on(net, layoutOf(plan, m))
	return d, s.checkCoverage(d)
}

func (s *Scales) on(net *network.Network, layout network.Layout) *derivation {
	d := &derivation{net: net, layout: layout, scales: network.Scales{}, dead: map[string]bool{}}
	for _, t := range s.Tensors {
		if t.Scale > 0 {
			d.scales[t.Name], d.dead[t.Name] = t.Scale, t.Note == noteDead
		}
	}
	return d
}

func layoutOf(plan *partition.Plan, m *onnx.Model) network.Layout {
	layout := network.Layout{}
	for name, given := range plan.Assignments(m) {
		if given.Precision == profiles.INT8 {
			layout[name] = given.Device
		}
	}
	return layout
}

func (s *Scales) checkCoverage(d *derivation) error {
	for _, node := range d.net.Model.Graph.Nodes {
		device, isINT8 := d.layout[node.Name]
		lacking := d.net.MissingScales(node, device, d.scales)
		if !isINT8 || len(lacking) == 0 {
			continue
		}
		why := noteMissing
		if at := slices.IndexFunc(s.Tensors, func(t Tensor) bool { return t.Name == lacking[0] }); at >= 0 {
			why = s.Tensors[at].Note
		}
		return fault.Input("scales.missing", "the plan runs node %q in INT8, but its tensor %q has no scale (%s)", node.Name, lacking[0], why).
			WithFlagHint("run `dlaforge calibrate` with --plan, which pins such nodes to FP16, and remove any pin of yours that holds it to " +
				"INT8").
			WithProjectHint("remove any pin of yours that holds it to INT8")
	}
	return nil
}

// implicit returns the scales for weak typing, in which leaving a tensor out keeps its layers out of INT8.
func (d *derivation) implicit() network.Scales {
	equal, used := d.net.Equalize(d.scales, d.dead, d.layout, network.AllProducts), network.Scales{}
	for _, node := range d.net.Model.Graph.Nodes {
		if _, isINT8 := d.layout[node.Name]; !isINT8 {
			continue
		}
		for _, name := range d.net.ScaledTensors(node) {
			if equal[name] > 0 {
				used[name] = equal[name]
			}
		}
	}
	return used
}

// cache also lists the INT8 nodes for whose inner tensors it has no name.
func (d *derivation) cache(version profiles.Version) (cache []byte, uncovered []string, err error) {
	scales := d.implicit()
	var entries []cachefile.Entry
	for _, name := range d.net.Tensors {
		if scales[name] > 0 {
			entries = append(entries, cachefile.Entry{Name: name, Scale: scales[name]})
		}
	}
	auxiliary, uncovered, err := d.net.Auxiliary(scales, d.layout, version)
	if err != nil {
		return nil, nil, err
	}
	cache, err = cachefile.Encode(version, append(entries, auxiliary...))
	return cache, uncovered, err
}

func (d *derivation) qdq() (*onnx.Model, error) {
	m, err := d.net.Quantize(d.net.Equalize(d.scales, d.dead, d.layout, network.NoProducts), d.layout)
	if err != nil {
		return nil, err
	}
	return d.net.WithTrainedWeightScales(m)
}

// weaklyTyped returns a model that rounds as an engine with the scales of implicit does.
func (d *derivation) weaklyTyped() (*onnx.Model, error) {
	scales := d.net.Equalize(d.scales, d.dead, d.layout, network.AllProducts)
	m, err := d.net.Quantize(scales, d.layout)
	if err != nil {
		return nil, err
	}
	return network.Round(m, d.net.StoredOnGPU(d.layout), scales)
}
