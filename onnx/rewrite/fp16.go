package rewrite

import (
	"errors"
	"slices"

	"dlaforge/onnx"
	"dlaforge/onnx/rewrite/edit"
)

const maxHalf = 65504

// FP16Options steers ToFP16.
type FP16Options struct {
	// KeepFP32 names nodes to leave in FP32.
	KeepFP32 []string
	// Ranges gives the largest magnitude seen in tensors, by name. For a tensor that is not
	// listed, the operators that lead to it decide whether it might overflow.
	Ranges map[string]float32
}

// ToFP16 retypes a model for a strongly typed build. Inputs and outputs keep their types, behind Cast nodes, so a
// node that wrote an output now writes a tensor of another name. These stay in FP32: what might overflow, shape
// arithmetic, control flow with its bodies, and operators that have no FP16 form. A Q/DQ model is raised to opset 19.
func ToFP16(m *onnx.Model, o FP16Options) (*onnx.Model, error) {
	g, err := edit.Open(m)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(g.Nodes(), isQuantizer) {
		if err := g.Upgrade(edit.HalfScalesOpset); err != nil {
			return nil, err
		}
	}
	halved := chooseHalf(g, o)
	r := retyper{g: g, isHalf: map[string]bool{}, twins: map[string]string{}}
	for _, n := range g.Nodes() {
		if err := r.node(n, halved[n]); err != nil {
			return nil, err
		}
	}
	r.restoreOutputs()
	g.Model.Graph.ValueInfo = slices.DeleteFunc(g.Model.Graph.ValueInfo, func(v *onnx.Value) bool { return r.isHalf[v.Name] })
	return g.Finish()
}

func isQuantizer(n *onnx.Node) bool { return n.Is("QuantizeLinear", "DequantizeLinear") }

type retyper struct {
	g *edit.Graph
	// isHalf marks the tensors that were FP32 and are now FP16.
	isHalf map[string]bool
	// twins gives a tensor's copy in the other type.
	twins map[string]string
}

func (r retyper) node(n *onnx.Node, half bool) error {
	if !half {
		for _, name := range slices.Clone(n.Reads()) {
			if r.isHalf[name] && !n.Is("Shape", "Size", "Cast") {
				r.g.Reread(n, name, r.cast(name, onnx.Float32))
			}
		}
		return nil
	}
	for i, name := range slices.Clone(n.Inputs) {
		switch {
		case name == "" || r.g.Type(name).DType != onnx.Float32 || n.Is("Cast"):
		case isParameter(n, i) && r.isHalf[name]:
			r.g.SetInput(n, i, r.cast(name, onnx.Float32))
		case !isParameter(n, i) && !r.isHalf[name]:
			twin, err := r.halve(name, isQuantizer(n) && i == 1)
			if err != nil {
				return err
			}
			r.g.SetInput(n, i, twin)
		}
	}
	for _, attr := range []string{"to", "output_dtype", "precision"} {
		if n.Int(attr, 0) == int64(onnx.Float32) {
			n.SetAttr(attr, int64(onnx.Float16))
		}
	}
	for _, name := range n.Outputs {
		r.isHalf[name] = r.g.Type(name).DType == onnx.Float32
	}
	return nil
}

// isParameter reports whether an input steers an operator, in FP32, whatever the type of its data.
func isParameter(n *onnx.Node, i int) bool { return i > 0 && n.Is("Resize", "Upsample", "Dropout") }

func (r retyper) cast(name string, to onnx.DType) string {
	if r.twins[name] == "" {
		r.twins[name] = r.g.Add(name+"/to_"+to.String(), "Cast", edit.Attrs{"to": int64(to)}, name)
	}
	return r.twins[name]
}

// halve returns an FP16 copy of a tensor. Weights that are absent are cast, like an activation.
func (r retyper) halve(name string, isScale bool) (string, error) {
	value := r.g.Value(name)
	if value == nil || r.twins[name] != "" {
		return r.cast(name, onnx.Float16), nil
	}
	values, err := value.Floats()
	if errors.Is(err, onnx.ErrNoWeights) {
		return r.cast(name, onnx.Float16), nil
	}
	if err != nil {
		return "", err
	}
	lowest := float32(-maxHalf)
	if isScale {
		lowest = edit.MinHalf
	}
	for i, v := range values {
		if isFinite(v) {
			values[i] = min(max(v, lowest), maxHalf)
		}
	}
	r.twins[name] = r.g.Floats(name+"_fp16", onnx.Float16, value.Dims, values...)
	return r.twins[name], nil
}

func isFinite(v float32) bool { return v-v == 0 } //nolint:staticcheck // infinities and NaN give NaN

func (r retyper) restoreOutputs() {
	for _, output := range r.g.Model.Graph.Outputs {
		if r.isHalf[output.Name] {
			r.isHalf[output.Name] = false
			half := r.g.Fresh(output.Name + "_fp16")
			r.g.Rename(output.Name, half)
			r.g.Rename(r.g.Add(output.Name+"/to_output", "Cast", edit.Attrs{"to": int64(onnx.Float32)}, half), output.Name)
		}
	}
}
