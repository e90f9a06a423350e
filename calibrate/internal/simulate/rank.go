package simulate

import (
	"cmp"
	"context"
	"math"
	"slices"

	"dlaforge/calibrate/accuracy"
	"dlaforge/calibrate/internal/network"
	"dlaforge/calibrate/internal/observe"
	"dlaforge/calibrate/internal/workers"
	"dlaforge/onnx"
)

const (
	// probeRuns is how many runs judge one unit. Noise is a mean over many values, and settles quickly.
	probeRuns = 4
	// Up to fewUnits, every unit is measured.
	fewUnits = 16
	// sessionCopies is how many copies of the weights a session holds while it is made.
	sessionCopies = 5
)

// Unit is a group of nodes, and the signal-to-noise ratio of the outputs when only they are in INT8.
type Unit struct {
	Nodes           []string
	SNR, TypicalSNR float64
}

// Rank measures units alone, and returns them worst first. If fewer than all are wanted, it measures blocks of
// neighbours first and looks only into the noisiest, so that its time grows with the root of their number.
func (s *Simulator) Rank(ctx context.Context, layout network.Layout, units [][]string, wanted int,
	progress func(done, total int)) ([]Unit, error) {
	if s.Reference != nil {
		// What the network itself differs from the reference by would hide the noise of one unit.
		own := *s
		own.Reference, own.Request.Labels = nil, nil
		own.Data, _ = s.Data.Split(s.Data.Samples() - probeRuns*s.Data.Batch())
		if err := own.Start(ctx, accuracy.SNR, nil); err != nil {
			return nil, err
		}
		s = &own
	}
	units = slices.DeleteFunc(slices.Clone(units), func(unit []string) bool { return !s.Rounds(layout.Only(unit)) })
	var before, after int
	report := func(done, total int) {
		if progress != nil {
			progress(before+done, before+total+after)
		}
	}
	if wanted < len(units) && len(units) > fewUnits {
		blocks := slices.Collect(slices.Chunk(units, int(math.Sqrt(float64(len(units))/3))))
		joined := make([][]string, len(blocks))
		for i, block := range blocks {
			joined[i] = slices.Concat(block...)
		}
		after = wanted * len(blocks[0])
		noisiest, err := s.alone(ctx, layout, joined, report)
		if err != nil {
			return nil, err
		}
		units, before, after = nil, len(blocks), 0
		for _, block := range noisiest[:min(wanted, len(noisiest))] {
			units = append(units, blocks[slices.IndexFunc(joined, func(nodes []string) bool { return nodes[0] == block.Nodes[0] })]...)
		}
	}
	return s.alone(ctx, layout, units, report)
}

// alone measures each group with nothing else in INT8. Making the session is most of the work, so workers take whole groups.
func (s *Simulator) alone(ctx context.Context, layout network.Layout, groups [][]string, progress func(done, total int)) ([]Unit, error) {
	ranked := make([]Unit, len(groups))
	count := workers.Count(s.Workers, observe.RunBytes(s.Network)+sessionCopies*weightBytes(s.Network.Model))
	err := workers.Each(ctx, count, len(groups), progress, func(_, i int) error {
		m, err := s.Quantize(layout.Only(groups[i]))
		if err != nil {
			return err
		}
		figure, err := s.measure(ctx, m, 1, min(probeRuns, len(s.reference)), nil)
		ranked[i] = Unit{groups[i], figure.SNR, figure.TypicalSNR}
		return err
	})
	slices.SortStableFunc(ranked, func(a, b Unit) int { return cmp.Compare(a.SNR, b.SNR) })
	return ranked, err
}

func weightBytes(m *onnx.Model) (total int64) {
	for _, weights := range m.Graph.Initializers {
		total += 4 * weights.Len()
	}
	return total
}
