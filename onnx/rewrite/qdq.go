package rewrite

import (
	"slices"

	"dlaforge/internal/fault"
	"dlaforge/onnx"
	"dlaforge/onnx/rewrite/edit"
)

// QDQOptions says what InsertQDQ quantizes.
type QDQOptions struct {
	// Scales gives each activation's range over 127. Weights take their scales from their values;
	// only those that the model computes in some way other than reshaping need one here.
	Scales map[string]float32
	// DLA names the nodes that run in INT8 on the DLA. Every activation that they read or write is
	// quantized, since one that is not would split the subgraph.
	DLA []string
	// GPU names the nodes that run in INT8 on the GPU. Only the inputs of convolutions, matrix products and average pools,
	// and the skip path of a residual Add, are quantized, so that TensorRT still fuses each with what follows.
	GPU []string
}

// InsertQDQ adds symmetric INT8 Q/DQ pairs: per tensor for activations, per output channel for weights, none for biases.
// The model is raised to opset 13, or to 19 if it is in FP16. A DLA node that wrote an output now writes a tensor of another name.
func InsertQDQ(m *onnx.Model, o QDQOptions) (*onnx.Model, error) {
	g, err := edit.Open(m)
	if err != nil {
		return nil, err
	}
	q := &quantizer{g: &edit.Quantizer{Graph: g}, scales: o.Scales, onGPU: nameSet(o.GPU), pairs: map[operand]string{}}
	onDLA := nameSet(o.DLA)
	// Choose everything first: the choices look at neighbours, which the edits replace.
	var reads []read
	var writes []string
	for _, n := range g.Nodes() {
		switch {
		case onDLA[n.Name]:
			reads, writes = append(reads, q.dlaReads(n)...), append(writes, q.dlaWrites(n)...)
		case q.onGPU[n.Name]:
			reads = append(reads, q.gpuReads(n)...)
		}
	}
	if err := q.apply(reads, writes); err != nil {
		return nil, err
	}
	return q.g.Finish()
}

func nameSet(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}

type quantizer struct {
	g      *edit.Quantizer
	scales map[string]float32
	onGPU  map[string]bool
	// pairs holds the output of each Q/DQ pair that was made.
	pairs map[operand]string
}

// read is one input of one node.
type read struct {
	node  *onnx.Node
	input int
}

// operand is a tensor and the axis along which its scales vary.
type operand struct {
	tensor string
	axis   int
}

func takesWeights(n *onnx.Node) bool { return n.Is("Conv", "ConvTranspose", "Gemm", "MatMul") }

func (q *quantizer) isQuantizable(tensor string) bool {
	dtype := q.g.Type(tensor).DType
	return dtype == onnx.Float32 || dtype == onnx.Float16
}

func (q *quantizer) isActivation(tensor string) bool {
	return tensor != "" && q.isQuantizable(tensor) && !q.g.IsConstant(tensor)
}

// foldsIntoConv reports whether a tensor lies between a convolution and its BatchNormalization. TensorRT makes
// one layer of the two, and the channels between them differ too much in range to share a scale.
func (q *quantizer) foldsIntoConv(tensor string) bool {
	producer, reader := q.g.Producer(tensor), q.g.SoleReader(tensor)
	return producer != nil && producer.Is("Conv", "ConvTranspose") && reader != nil && reader.Is("BatchNormalization")
}

func (q *quantizer) dlaReads(n *onnx.Node) (reads []read) {
	if takesWeights(n) {
		return q.gpuReads(n)
	}
	for i, name := range n.Inputs {
		if q.isActivation(name) && !q.foldsIntoConv(name) && !isParameter(n, i) {
			reads = append(reads, read{n, i})
		}
	}
	return reads
}

func (q *quantizer) dlaWrites(n *onnx.Node) []string {
	return slices.DeleteFunc(slices.Clone(n.Outputs), func(name string) bool { return !q.isActivation(name) || q.foldsIntoConv(name) })
}

func (q *quantizer) gpuReads(n *onnx.Node) []read {
	scaled := func(i int) bool { return q.isActivation(n.Input(i)) && q.scales[n.Input(i)] > 0 }
	switch {
	case takesWeights(n) && len(n.Inputs) > 1 && q.isQuantizable(n.Input(0)):
		return []read{{n, 0}, {n, 1}}
	case n.Is("AveragePool", "GlobalAveragePool") && scaled(0):
		return []read{{n, 0}}
	case n.Is("Add") && q.endsConv(n.Input(0)) && scaled(1):
		return []read{{n, 1}}
	case n.Is("Add") && q.endsConv(n.Input(1)) && scaled(0):
		return []read{{n, 0}}
	}
	return nil
}

// endsConv reports whether a tensor comes straight from an INT8 convolution, into which its one reader can fuse.
func (q *quantizer) endsConv(tensor string) bool {
	producer := q.g.Producer(tensor)
	if producer == nil || q.g.SoleReader(tensor) == nil {
		return false
	}
	return producer.Is("Conv") && q.onGPU[producer.Name] || producer.Is("BatchNormalization") && q.endsConv(producer.Input(0))
}

func (q *quantizer) apply(reads []read, writes []string) error {
	for _, r := range reads {
		dequantized, err := q.pair(operand{r.node.Inputs[r.input], q.channelAxis(r)})
		if err != nil {
			return err
		}
		q.g.SetInput(r.node, r.input, dequantized)
	}
	for _, name := range writes {
		dequantized, err := q.pair(operand{name, edit.PerTensor})
		if err != nil {
			return err
		}
		for _, reader := range q.g.UnroundedReaders(name) {
			q.g.Reread(reader, name, dequantized)
		}
		if q.g.IsOutput(name) {
			q.g.Rename(name, q.g.Fresh(name+"_unquantized"))
			q.g.Rename(dequantized, name)
		}
	}
	return nil
}

// pair returns the operand after a Q/DQ pair, which its readers share.
func (q *quantizer) pair(of operand) (string, error) {
	if made := q.pairs[of]; made != "" {
		return made, nil
	}
	scales, err := q.weightScales(of)
	if err != nil {
		return "", err
	}
	axis := of.axis
	if scales == nil {
		if !(q.scales[of.tensor] > 0) {
			return "", fault.Inputf("the tensor %q has no scale; calibrate this model again", of.tensor)
		}
		scales, axis = []float32{q.scales[of.tensor]}, edit.PerTensor
	}
	q.pairs[of] = q.g.Pair(of.tensor, axis, scales...)
	return q.pairs[of], nil
}
