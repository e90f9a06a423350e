// Package simulate runs a model with INT8 rounding in place, and compares its results with the plain model's.
package simulate

import (
	"cmp"
	"context"
	"fmt"

	"dlaforge/calibrate/accuracy"
	"dlaforge/calibrate/dataset"
	"dlaforge/calibrate/internal/network"
	"dlaforge/calibrate/internal/observe"
	"dlaforge/calibrate/internal/workers"
	"dlaforge/onnx"
	"dlaforge/onnx/lineage/parts"
	"dlaforge/onnx/ort"
	"dlaforge/onnx/rewrite/endtoend"
)

// Simulator measures layouts of one network on one set of data. Call Start first.
type Simulator struct {
	Library *ort.Library
	Network *network.Network
	// Reference, if set, stands for the plain model.
	Reference *onnx.Model
	// Post, if set, is what was cut off the end of the model. Results are compared after it.
	Post    *parts.Part
	Data    *dataset.Set
	Workers int
	// Quantize returns the model with the rounding of a layout.
	Quantize func(network.Layout) (*onnx.Model, error)
	// Rounds reports whether a layout has any such rounding.
	Rounds func(network.Layout) bool
	// FitsHalf reports whether a tensor is known to stay within FP16's range.
	FitsHalf func(tensor string) bool

	// Request is what is known of the task, but for the metric that Start is given.
	Request accuracy.Request

	task      *accuracy.Task
	reference []*accuracy.Observation
	measured  map[string]accuracy.Figure
}

// Start runs the plain model, and recognizes its task unless a metric is given.
func (s *Simulator) Start(ctx context.Context, metric accuracy.Metric, progress func(done, total int)) error {
	session, err := s.open(cmp.Or(s.Reference, s.Network.Model))
	if err != nil {
		return err
	}
	defer session.Close()
	feed := observe.NewFeed(s.Data)
	outputs, err := s.run(session, feed, 0)
	if err != nil {
		return err
	}
	s.Request.Metric = metric
	if s.task, err = accuracy.Recognize(feed.Tensors, outputs, s.Request); err != nil {
		return err
	}
	s.measured, s.reference = map[string]accuracy.Figure{}, make([]*accuracy.Observation, s.Data.Len())
	return s.each(ctx, session, s.Workers, len(s.reference), progress, func(run int, o *accuracy.Observation) { s.reference[run] = o })
}

// Metric is the one that fits the task.
func (s *Simulator) Metric() accuracy.Metric { return s.task.Metric }

// Measure compares a layout, with its other layers in FP16, with the plain model on all of the data.
func (s *Simulator) Measure(ctx context.Context, layout network.Layout, progress func(done, total int)) (accuracy.Figure, error) {
	key := fmt.Sprintf("%q", layout)
	if figure, ok := s.measured[key]; ok {
		return figure, nil
	}
	m, err := s.Model(layout)
	if err != nil {
		return accuracy.Figure{}, err
	}
	figure, err := s.Compare(ctx, m, progress)
	if err == nil {
		s.measured[key] = figure
	}
	return figure, err
}

// Model returns the network with the rounding of a layout, and its other layers in FP16.
func (s *Simulator) Model(layout network.Layout) (*onnx.Model, error) {
	m, err := s.Quantize(layout)
	if err != nil {
		return nil, err
	}
	return m, s.Network.RoundToHalf(m, layout, s.FitsHalf)
}

// Compare compares any model of the same inputs and outputs with the plain one.
func (s *Simulator) Compare(ctx context.Context, m *onnx.Model, progress func(done, total int)) (accuracy.Figure, error) {
	return s.measure(ctx, m, s.Workers, len(s.reference), progress)
}

func (s *Simulator) measure(ctx context.Context, m *onnx.Model, workers, runs int, progress func(int, int)) (accuracy.Figure, error) {
	session, err := s.open(m)
	if err != nil {
		return accuracy.Figure{}, err
	}
	defer session.Close()
	tallies := make([]accuracy.Tally, runs)
	err = s.each(ctx, session, workers, runs, progress, func(run int, o *accuracy.Observation) { tallies[run].Add(s.reference[run], o) })
	if err != nil {
		return accuracy.Figure{}, err
	}
	var total accuracy.Tally
	for _, tally := range tallies {
		total.Merge(tally)
	}
	return total.Figure(), nil
}

func (s *Simulator) open(m *onnx.Model) (*ort.Session, error) {
	o := ort.Options{Threads: 1}
	for _, output := range m.Graph.Outputs {
		o.Outputs = append(o.Outputs, &onnx.Value{Name: output.Name, Type: s.Network.Shapes.Type(output.Name)})
	}
	for _, name := range endtoend.BeforeSelection(s.Network.Model) {
		o.Outputs = append(o.Outputs, &onnx.Value{Name: name, Type: s.Network.Shapes.Type(name)})
	}
	return s.Library.Open(m, o)
}

func (s *Simulator) run(session *ort.Session, feed *observe.Feed, run int) ([]*onnx.Tensor, error) {
	if err := feed.Read(s.Data, run); err != nil {
		return nil, err
	}
	outputs, err := session.Run(feed.Tensors)
	if err != nil {
		return nil, err
	}
	return s.Post.Finish(feed.Tensors, outputs)
}

// each observes the first runs of the data.
func (s *Simulator) each(ctx context.Context, session *ort.Session, limit, runs int, progress func(int, int),
	use func(int, *accuracy.Observation)) error {
	feeds := make([]*observe.Feed, min(runs, workers.Count(limit, observe.RunBytes(s.Network))))
	for i := range feeds {
		feeds[i] = observe.NewFeed(s.Data)
	}
	return workers.Each(ctx, len(feeds), runs, progress, func(worker, run int) error {
		outputs, err := s.run(session, feeds[worker], run)
		if err != nil {
			return err
		}
		observed, err := s.task.Observe(run, outputs)
		if err == nil {
			use(run, observed)
		}
		return err
	})
}
