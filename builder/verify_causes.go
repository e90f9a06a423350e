package builder

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"dlaforge/builder/internal/ioformat"
	"dlaforge/builder/internal/overflow"
	"dlaforge/builder/internal/soundness"
	"dlaforge/onnx"
	"dlaforge/onnx/origin"
	"dlaforge/partition"
	"dlaforge/profiles"
)

// Departure is where and why an engine leaves its model.
type Departure struct {
	// Node is empty if no node is at fault.
	Node string `json:"node"`
	Op   string `json:"op"`
	// Where names the PyTorch module and source line, if the model records them.
	Where string `json:"where,omitempty"`
	// Finding says what is wrong with the node's result.
	Finding string `json:"finding"`
	// Cause is one of the constants below, and Why tells it in words.
	Cause string `json:"cause"`
	Why   string `json:"why"`
	// Pins go under `pins:` in the plan. Cured says that a test engine with them was right at this node.
	Pins  []Cure `json:"pins"`
	Cured bool   `json:"cured"`
}

// Cure is a pin for one node.
type Cure struct {
	Match     string             `json:"match"`
	Device    profiles.Device    `json:"device,omitempty"`
	Precision profiles.Precision `json:"precision,omitempty"`
}

// The causes of a Departure.
const (
	// CauseOverflow is a value beyond FP16's range.
	CauseOverflow = "fp16_overflow"
	// CauseRounding is a sound node that loses much to its precision.
	CauseRounding = "rounding"
	// CauseDLA is a node that is wrong on the DLA.
	CauseDLA = "dla"
	// CauseKernel is a node that is wrong on the GPU in its precision, and right in FP32.
	CauseKernel = "kernel"
	// CauseFusion is a node that is wrong only when TensorRT fuses it with the next.
	CauseFusion = "fusion"
	// CauseMisread is a node that is wrong in every precision, so that no pin cures it.
	CauseMisread = "misread"
	// CauseModel is a difference between the model that was built and the one to compare with.
	CauseModel = "model"
	// CauseFormat is a fault that a build with linear inputs and outputs does not have.
	CauseFormat = "format"
	// CauseBuild is a fault that a new build of the same plan does not have.
	CauseBuild = "build"
)

func (s *layerSearch) blameModel(output *soundness.Tally) *Departure {
	why := "the engine was built from another model, or from other weights"
	if len(s.engine.Model.Rewrites) > 0 {
		why = "the rewritten model already differs from this one; if this is its source, build with --no-rewrite"
	}
	return &Departure{Finding: "the output " + output.Tensor + " " + output.Complaint(), Cause: CauseModel, Why: why, Pins: []Cure{}}
}

// blameBuild is for an engine that is wrong, when a test engine with no further output is right.
func (s *layerSearch) blameBuild() *Departure {
	for _, t := range slices.Concat(s.engine.Inputs, s.engine.Outputs) {
		if t.Format != ioformat.Linear {
			why := fmt.Sprintf("a build with linear inputs and outputs is right, "+
				"so TensorRT may lay out a format such as %s of %s differently from its documentation",
				t.Format, t.Name)
			return &Departure{Cause: CauseFormat, Why: why, Pins: []Cure{}}
		}
	}
	return &Departure{
		Cause: CauseBuild, Pins: []Cure{},
		Why: "a new build of the same plan is right, so this one came from another release of dlaforge, or from another choice of kernels",
	}
}

func (s *layerSearch) producer(tensor string) *onnx.Node {
	nodes := s.trial.Model.Graph.Nodes
	return nodes[slices.IndexFunc(nodes, func(n *onnx.Node) bool { return slices.Contains(n.Outputs, tensor) })]
}

func (s *layerSearch) depart(tensor, finding string) *Departure {
	node := s.producer(tensor)
	s.report.Departure = &Departure{Node: node.Name, Op: node.Op, Finding: "its result " + finding, Pins: []Cure{}}
	s.report.Departure.Where = origin.Read(s.model).Describe(node.Name)
	return s.report.Departure
}

// blameNode explains the first wrong tensor, which was seen with the given ones exposed. It blames FP16's range only for
// values that were measured, and a precision or a device only if a test engine without it is right.
func (s *layerSearch) blameNode(ctx context.Context, tensor string, exposed []string) error {
	tally := s.seen[tensor]
	d := s.depart(tensor, tally.Complaint())
	isRight := func(t soundness.Tally) bool { return t.Tensor != tensor || !t.Doubted() }
	over := s.trial.overflows(overflow.Limit, s.samples...)
	if at := slices.IndexFunc(over, func(n overflow.Node) bool { return n.Name == d.Node }); at >= 0 && !tally.OtherSize {
		d.Cause, d.Why = CauseOverflow, fmt.Sprintf("%s reaches %.3g, but the largest FP16 value is %d",
			over[at].Tensor, over[at].Peak, overflow.Limit)
		return s.try(ctx, cures(overflow.Names(s.trial.overflows(overflow.Safe, s.samples...)), "", profiles.FP32), exposed, isRight)
	}
	given := s.trial.planned[d.Node]
	if given.Device == profiles.DLA && !tally.OtherSize {
		d.Cause, d.Why = CauseDLA, "its result is wrong on the DLA and right on the GPU"
		if err := s.try(ctx, cures([]string{d.Node}, profiles.GPU, ""), exposed, isRight); d.Cured || err != nil {
			return err
		}
	}
	if given.Precision != profiles.FP32 && !tally.OtherSize {
		d.Cause, d.Why = CauseKernel, fmt.Sprintf("it is wrong in %s and right in fp32: a sum inside it may overflow, or a small value vanish", given.Precision)
		if err := s.try(ctx, cures([]string{d.Node}, profiles.GPU, profiles.FP32), exposed, isRight); d.Cured || err != nil {
			return err
		}
	}
	d.Cause, d.Pins = CauseMisread, []Cure{}
	d.Why = fmt.Sprintf("%s %s does not read this %s as ONNX defines it; the precision is not the cause",
		s.engine.BuiltWith.Product, s.engine.BuiltWith.TensorRT, d.Op)
	return nil
}

// blameFusion pins the nodes on both sides of the tensor whose exposure hides the fault.
func (s *layerSearch) blameFusion(ctx context.Context, tensor string) error {
	d := s.depart(tensor, "is right when it is an output, and only then are the engine's outputs right")
	d.Cause, d.Why = CauseFusion, "TensorRT fuses it with the node after it, and gets that wrong"
	nodes := []string{d.Node}
	for _, node := range s.trial.Model.Graph.Nodes {
		if _, runs := s.trial.planned[node.Name]; runs && slices.Contains(node.Reads(), tensor) {
			nodes = append(nodes, node.Name)
		}
	}
	isRight := func(t soundness.Tally) bool { return !s.isWrong(t) }
	// Another precision for one of them parts the two, and for both changes their kernel.
	for _, pinned := range [][]string{nodes[:1], nodes} {
		if err := s.try(ctx, cures(pinned, profiles.GPU, profiles.FP32), nil, isRight); d.Cured || err != nil {
			return err
		}
	}
	d.Pins = []Cure{}
	return nil
}

// blameRounding finds the node at which an engine loses most, when rounding could explain the result of each.
func (s *layerSearch) blameRounding(ctx context.Context, exposed []string) error {
	// Noise under harmless does not count as a loss, and a pin must win back gain. Both are in decibels.
	const harmless, gain = 40.0, 3.0
	snr, tensor, loss := map[string]float64{}, "", gain
	for _, node := range s.trial.Model.Graph.Nodes {
		entering := harmless
		for _, name := range node.Reads() {
			if value, known := snr[name]; known {
				entering = min(entering, value)
			}
		}
		for _, name := range node.Outputs {
			tally := s.seen[name]
			if snr[name] = entering; tally.Overall() != (soundness.Error{}) {
				snr[name] = tally.Overall().SNR()
			}
			if given, runs := s.trial.planned[node.Name]; entering-snr[name] > loss && runs && given.Precision != profiles.FP32 {
				tensor, loss = name, entering-snr[name]
			}
		}
	}
	if tensor == "" {
		return nil
	}
	tally := s.seen[tensor]
	d := s.depart(tensor, tally.Overall().String())
	from, to := s.trial.planned[d.Node].Precision, profiles.FP32
	if from == profiles.INT8 {
		to = profiles.FP16
	}
	d.Cause, d.Why = CauseRounding, fmt.Sprintf("no node is computed wrongly; this one loses the most accuracy in %s: %.0f dB", from, loss)
	if s.report.Broken {
		d.Cause, d.Why = CauseKernel, fmt.Sprintf("the engine loses far more than its simulation, and most at this node: %.0f dB", loss)
	}
	if peak, bound := s.trial.peaks(s.samples...)[tensor], s.trial.Ranges[tensor]; bound > 0 && peak > 2*bound {
		d.Why += fmt.Sprintf("; its values reach %.3g, but its INT8 range ends at %.3g", peak, bound)
	}
	isBetter := func(t soundness.Tally) bool { return t.Tensor != tensor || t.Overall().SNR() > snr[tensor]+gain }
	return s.try(ctx, cures([]string{d.Node}, "", to), exposed, isBetter)
}

var globCharacters = regexp.MustCompile(`[\\*?\[\]{}]`)

func cures(nodes []string, device profiles.Device, precision profiles.Precision) (pins []Cure) {
	for _, node := range nodes {
		pins = append(pins, Cure{globCharacters.ReplaceAllString(node, `\$0`), device, precision})
	}
	return pins
}

// try gives the departure the pins, and builds a test engine with them to see whether every tensor then is as wanted.
func (s *layerSearch) try(ctx context.Context, pins []Cure, exposed []string, isWanted func(soundness.Tally) bool) error {
	d, plan := s.report.Departure, *s.plan
	d.Pins, plan.Pins = pins, slices.Clone(plan.Pins)
	for _, pin := range pins {
		plan.Pins = append(plan.Pins, partition.Pin{Match: pin.Match, Device: pin.Device, Precision: pin.Precision})
	}
	solved, err := plan.Replan(s.model, s.engine.target)
	if err != nil {
		return fmt.Errorf("the pin for %s could not be tried: %w", d.Node, err)
	}
	found, err := s.probe(ctx, solved.Plan, exposed)
	d.Cured = err == nil && found.first(func(t soundness.Tally) bool { return !isWanted(t) }) == nil
	return err
}
