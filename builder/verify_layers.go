package builder

import (
	"cmp"
	"context"
	"math"
	"slices"

	"dlaforge/builder/internal/soundness"
	"dlaforge/builder/manifest"
	"dlaforge/calibrate"
	"dlaforge/calibrate/accuracy"
	"dlaforge/internal/fault"
	"dlaforge/internal/nvidia/lanes"
	"dlaforge/onnx"
	"dlaforge/onnx/origin"
	"dlaforge/onnx/ort"
	"dlaforge/partition"
	"dlaforge/profiles"
)

// LayerReport compares an engine with its model node by node.
type LayerReport struct {
	// Broken is set if the engine's outputs, or its accuracy, are further from the model's than rounding explains.
	Broken bool `json:"broken"`
	// Departure is nil if the engine follows the model.
	Departure *Departure `json:"departure"`
	// Nodes are those whose results were read, in the model's order.
	Nodes []NodeError `json:"nodes"`
	// Builds counts the test engines that were built.
	Builds int `json:"builds"`
}

// NodeError is how far one of a node's results is from the model's.
type NodeError struct {
	Node   string `json:"node"`
	Op     string `json:"op"`
	Tensor string `json:"tensor"`
	// SNR is the signal-to-noise ratio in decibels. For integers it sets all values against those that differ.
	SNR float64 `json:"snr_db"`
	// Wrong is set if rounding does not explain it.
	Wrong bool `json:"wrong"`
	// Where names the PyTorch module and source line, if the model records them.
	Where string `json:"where,omitempty"`
}

// One test engine exposes at most this many tensors and bytes. The search then closes in on what lies between them.
const mostExposed, mostExposedBytes = 512, 256 << 20

// probeSamples is how many samples each test engine runs.
const probeSamples = 3

// layerSearch finds where an engine leaves its model. An engine shows only its outputs, so the search builds others that
// show more. Close it when done.
type layerSearch struct {
	*verifier
	// model is the one that the engine was built from.
	model  *onnx.Model
	plan   *partition.Plan
	scales *calibrate.Scales
	trial  *trial
	// outputs is the evidence on the engine itself, and samples those that show its fault best.
	outputs *evidence
	samples []sample
	// faulty is the engine's worst output on those samples, or empty if they show no fault. A test engine is wrong too
	// if it has under leastSNR there.
	faulty   string
	leastSNR float64
	// wrongInModel is an output in which the built model is as far from the reference, or nil.
	wrongInModel *soundness.Tally
	// seen has the latest tally of each tensor.
	seen   map[string]soundness.Tally
	report LayerReport
}

// openSearch tries the loaded engine against the reference.
func (v *verifier) openSearch(ctx context.Context, client lanes.Client, reference *onnx.Model) (err error) {
	s := &layerSearch{verifier: v, seen: map[string]soundness.Tally{}, report: LayerReport{Nodes: []NodeError{}}}
	if s.plan, err = partition.ReadPlan(v.engine.path(manifest.PlanFile)); err != nil {
		return err
	}
	if v.engine.Precision == profiles.INT8 {
		if s.scales, err = calibrate.ReadScales(v.engine.dir); err != nil {
			return err
		}
	}
	library, err := ort.Load(ctx, v.runtime())
	if err != nil {
		return err
	}
	path := ""
	if len(v.engine.Model.Rewrites) == 0 && !exists(v.engine.path(v.engine.Model.Name)) {
		path = v.Model
	}
	if s.model, err = v.engine.loadModel(path); err != nil {
		return err
	}
	v.search = s
	if err := s.plan.Check(s.model, v.engine.target); err != nil {
		return err
	}
	if s.trial, err = newTrial(library, v.engine, s.model, s.plan, s.scales); err != nil {
		return err
	}
	quiet := *v
	quiet.Notify, quiet.result = nil, &Verification{Model: v.result.Model}
	if quiet.Data, err = v.dataSpecs(); err != nil {
		quiet.Data = nil
	}
	if s.outputs, err = quiet.tryOutputs(ctx, s.trial, reference, client, v.notify); err != nil {
		return err
	}
	if wrong := s.outputs.broken(); wrong != nil {
		s.report.Broken, s.faulty, s.leastSNR = true, wrong.Tensor, math.Inf(-1)
		s.samples = s.outputs.against[:min(len(s.outputs.against), probeSamples)]
	} else {
		s.noteWorstSamples()
	}
	if s.faulty == "" {
		return nil
	}
	return s.checkBuiltModel(ctx, reference)
}

// noteWorstSamples is for an engine that no single output convicts. Should its accuracy show it to be broken,
// a test engine counts as right once it is clearly nearer to the model on the samples where this one is furthest off.
func (s *layerSearch) noteWorstSamples() {
	const clearlyNearer, showsNoFault = 6, 40 // decibels
	// The real samples come first.
	s.samples = slices.Clone(s.outputs.ran[:cmp.Or(s.outputs.countReal(), len(s.outputs.ran))])
	slices.SortStableFunc(s.samples, func(a, b sample) int { return cmp.Compare(a.snr(), b.snr()) })
	s.samples = s.samples[:min(len(s.samples), probeSamples)]
	found := evidence{tallies: make([]soundness.Tally, len(s.outputs.tallies))}
	for _, ran := range s.samples {
		for i, c := range ran.comparisons {
			found.tallies[i].Add(c, ran.isReal, false)
		}
	}
	if worst := found.worst(); worst.Overall().SNR() < showsNoFault {
		s.faulty, s.leastSNR = worst.Tensor, worst.Overall().SNR()+clearlyNearer
	}
}

// isWrong reports whether a test engine's tensor shows the fault.
func (s *layerSearch) isWrong(t soundness.Tally) bool {
	return t.Doubted() || t.Tensor == s.faulty && t.Overall().SNR() < s.leastSNR
}

func (s *layerSearch) Close() {
	if s.trial != nil {
		s.trial.Close()
	}
	s.model.Close()
}

// checkBuiltModel finds out whether the model itself already differs from the reference as the engine does.
func (s *layerSearch) checkBuiltModel(ctx context.Context, reference *onnx.Model) error {
	session, err := s.openReference(ctx, reference)
	if err != nil {
		return err
	}
	defer session.Close()
	built := soundness.NewJudge(s.trial.library, s.trial.Network, s.engine.outputNames())
	defer built.Close()
	found, err := s.trial.run(ctx, s.engine.outputNames(), session.Run, built.Run, s.samples)
	if err == nil {
		s.wrongInModel = found.first(s.isWrong)
	}
	return err
}

// isFarBelowSimulation also holds for a build from stored scales. They keep no figure, but do say if it was of no use.
func (s *layerSearch) isFarBelowSimulation(r *Verification) bool {
	if r.Simulated != nil {
		return r.measured().Contradicts(*r.Simulated)
	}
	return r.HeldBack && s.scales != nil && s.scales.LowAgreement == nil && r.measured().Contradicts(accuracy.LeastUseful)
}

func (e *evidence) doubted() *soundness.Tally {
	return e.first(func(t soundness.Tally) bool { return t.Doubted() })
}

// hasAccuracy reports whether the usual figure can be measured too. Data that was named must be found, and a floor needs some.
func (s *layerSearch) hasAccuracy() bool {
	wrong := s.outputs.broken()
	return (wrong == nil || !wrong.OtherSize) && (len(s.Data) > 0 || len(s.engine.Data) > 0 || s.MinAccuracy > 0 || s.MaxDrop != nil)
}

// conclude judges the engine, and then searches it. A broken engine fails, whatever its figure.
func (s *layerSearch) conclude(ctx context.Context) (r *Verification, missed error) {
	if s.hasAccuracy() {
		if r, missed = s.judge(); r == nil {
			return nil, missed
		}
	} else {
		r = s.result
		worst := s.outputs.worst()
		r.Metric, r.Value, r.SNR = string(accuracy.SNR), worst.Overall().SNR(), worst.Overall().SNR()
		r.Samples, r.Seeded, r.Passed = len(s.outputs.ran), s.outputs.countReal() < len(s.outputs.ran), true
	}
	r.Layers, s.report.Broken = &s.report, s.report.Broken || s.isFarBelowSimulation(r)
	if wrong := s.outputs.broken(); wrong != nil && !s.NoGate {
		r.Passed = false
		missed = fault.Gatef("the results of the engine in %s differ from the model's: its output %s %s", r.Dir, wrong.Tensor, wrong.Complaint())
	}
	// Seeded input says nothing of what INT8 loses on real input.
	isLossy := s.outputs.unproven() != nil && (!r.Seeded || r.Precision != profiles.INT8)
	err := s.run(ctx, missed != nil || isLossy)
	if err != nil && missed != nil && ctx.Err() == nil {
		return r, fault.Gatef("%w; %w", missed, err)
	}
	return r, cmp.Or(err, missed)
}

// run fills in the report. missedFloor asks for the node that rounding hurts most, if the engine is not broken.
func (s *layerSearch) run(ctx context.Context, missedFloor bool) (err error) {
	if s.report.Broken && s.wrongInModel != nil {
		s.report.Departure = s.blameModel(s.wrongInModel)
		return nil
	}
	defer s.listNodes()
	exposed := s.thin(s.candidates())
	found, err := s.look(ctx, exposed)
	switch {
	case err != nil:
		return err
	case !s.report.Broken && missedFloor:
		return s.blameRounding(ctx, exposed)
	case !s.report.Broken:
		return nil
	case s.faulty != "" && found.first(s.isWrong) == nil:
		return s.findFusion(ctx, exposed)
	case found.doubted() == nil:
		return s.blameRounding(ctx, exposed)
	case s.firstWrong() == "":
		return nil // an input that is an output too
	}
	// Between the first wrong tensor and the right ones before it may lie others that were not exposed.
	first := s.firstWrong()
	for between := s.unseenBefore(first); len(between) > 0; between = s.unseenBefore(first) {
		more := s.thin(between)
		if _, err := s.look(ctx, more); err != nil {
			return err
		}
		if earlier := s.firstWrong(); earlier != first {
			first, exposed = earlier, more
		}
	}
	return s.blameNode(ctx, first, exposed)
}

// look probes tensors, and keeps what it sees of those that are new.
func (s *layerSearch) look(ctx context.Context, tensors []string) (*evidence, error) {
	found, err := s.probe(ctx, s.plan, tensors)
	if err != nil {
		return nil, err
	}
	// A tensor that TensorRT never got has an empty tally.
	for _, tally := range append(slices.Clone(found.tallies), emptyTallies(tensors)...) {
		if _, seen := s.seen[tally.Tensor]; !seen {
			s.seen[tally.Tensor] = tally
		}
	}
	return found, nil
}

func emptyTallies(tensors []string) (tallies []soundness.Tally) {
	for _, name := range tensors {
		tallies = append(tallies, soundness.Tally{Tensor: name})
	}
	return tallies
}

// candidates lists, in the model's order, the inner tensors that an engine can give as outputs.
func (s *layerSearch) candidates() (tensors []string) {
	g, read := s.trial.Model.Graph, map[string]bool{}
	for _, node := range g.Nodes {
		for _, name := range node.Reads() {
			read[name] = true
		}
	}
	for _, output := range g.Outputs {
		read[output.Name] = false
	}
	for _, node := range g.Nodes {
		// Some parsers make no layer for these, and would give one tensor two names.
		if _, runs := s.trial.planned[node.Name]; !runs || node.Is("Identity", "Dropout", "Flatten") {
			continue
		}
		for _, name := range node.Outputs {
			t := s.trial.Shapes.Type(name)
			_, static := t.Shape.Sizes()
			known := slices.Contains([]onnx.DType{onnx.Float32, onnx.Float16, onnx.Int32, onnx.Int64, onnx.Bool}, t.DType)
			if read[name] && static && known && !s.trial.Shapes.IsConstant(name) {
				tensors = append(tensors, name)
			}
		}
	}
	return tensors
}

// thin takes every nth tensor, so that a test engine's outputs fit in a small board's memory.
func (s *layerSearch) thin(tensors []string) (kept []string) {
	for step := 1; step <= len(tensors); step++ {
		bytes := int64(0)
		kept = nil
		for i := step / 2; i < len(tensors); i += step {
			dims, _ := s.trial.Shapes.Type(tensors[i]).Shape.Sizes()
			kept, bytes = append(kept, tensors[i]), bytes+4*(&onnx.Tensor{Dims: dims}).Len()
		}
		if len(kept) <= mostExposed && bytes <= mostExposedBytes {
			break
		}
	}
	return kept
}

// before lists, in the model's order, the tensors from which an error may have reached the given ones.
// It does not look past one that is seen to be right.
func (s *layerSearch) before(tensors ...string) (found []string) {
	const clearlyRight = 30 // decibels
	reached := map[string]bool{}
	for _, name := range tensors {
		reached[name] = true
	}
	for _, node := range slices.Backward(s.trial.Model.Graph.Nodes) {
		for _, name := range node.Outputs {
			if tally := s.seen[name]; reached[name] && (!tally.Sound() || tally.Overall().SNR() < clearlyRight) {
				found = append(found, name)
				for _, input := range node.Reads() {
					reached[input] = true
				}
			}
		}
	}
	slices.Reverse(found)
	return found
}

// firstWrong prefers a tensor that leads to a wrong output: an overflow that a later node clips away does no harm.
func (s *layerSearch) firstWrong() string {
	tensors := s.before(s.faulty)
	for _, node := range s.trial.Model.Graph.Nodes {
		tensors = append(tensors, node.Outputs...)
	}
	for _, name := range tensors {
		if tally := s.seen[name]; tally.Doubted() {
			return name
		}
	}
	return ""
}

// unseenBefore lists the candidates between a tensor and the nearest ones before it that were seen.
func (s *layerSearch) unseenBefore(tensor string) (unseen []string) {
	reached := map[string]bool{tensor: true}
	for _, node := range slices.Backward(s.trial.Model.Graph.Nodes) {
		if !slices.ContainsFunc(node.Outputs, func(name string) bool { return reached[name] }) {
			continue
		}
		for _, name := range node.Reads() {
			_, seen := s.seen[name]
			reached[name] = !seen
		}
	}
	return slices.DeleteFunc(s.candidates(), func(name string) bool { return !reached[name] || name == tensor })
}

// findFusion is for a fault that goes away when tensors are exposed, since that keeps TensorRT from fusing their nodes.
// It halves the exposed ones until one is left whose exposure is the cure.
func (s *layerSearch) findFusion(ctx context.Context, exposed []string) error {
	isRight := func(tensors []string) (bool, error) {
		found, err := s.probe(ctx, s.plan, tensors)
		return err == nil && found.first(s.isWrong) == nil, err
	}
	if right, err := isRight(nil); err != nil || right || len(exposed) == 0 {
		if right {
			s.report.Departure = s.blameBuild()
		}
		return err
	}
	// The fault shows with exposed[:low], and not with exposed[:high].
	low, high := 0, len(exposed)
	for high-low > 1 {
		right, err := isRight(exposed[:(low+high)/2])
		switch {
		case err != nil:
			return err
		case right:
			high = (low + high) / 2
		default:
			low = (low + high) / 2
		}
	}
	return s.blameFusion(ctx, exposed[low])
}

func (s *layerSearch) listNodes() {
	origins := origin.Read(s.model)
	for _, node := range s.trial.Model.Graph.Nodes {
		for _, name := range node.Outputs {
			if tally := s.seen[name]; tally.Overall() != (soundness.Error{}) {
				s.report.Nodes = append(s.report.Nodes,
					NodeError{node.Name, node.Op, name, tally.Overall().SNR(), tally.Doubted(), origins[node.Name].String()})
			}
		}
	}
}
