package rounding

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/blas/blas32"
)

func unchanged(inputs int) Inputs {
	return Inputs{Gains: slices.Repeat([]float32{1}, inputs), Offsets: make([]float32, inputs), HasBias: true}
}

func TestRelaxLowersTheErrorAndKeepsEachStep(t *testing.T) {
	const inputs, count, step = 32, 1024, 0.01
	random := rand.New(rand.NewPCG(1, 2))
	samples := blas32.General{Rows: inputs, Cols: count, Stride: count, Data: make([]float32, inputs*count)}
	for at := range samples.Data {
		if samples.Data[at] = float32(max(random.NormFloat64(), 0)); at >= count {
			samples.Data[at] += samples.Data[at-count] / 2
		}
	}
	moments := NewMoments(inputs)
	moments.Add(samples)
	var onGrid, relaxed float64
	for range 20 {
		exact := make([]float32, inputs)
		for i := range exact {
			exact[i] = 2*random.Float32() - 1
		}
		exact[3], exact[4] = -127*step, 0
		rounded := slices.Clone(exact)
		shift := Round(rounded, []*Block{moments.Block(unchanged(inputs))})
		moved := slices.Clone(rounded)
		Relax(moved, exact, []*Covariance{moments.Covariance(unchanged(inputs))})
		for i, weight := range moved {
			if abs(weight-rounded[i]) > 0.4*step || (i == 3 || i == 4) && weight != rounded[i] {
				t.Fatalf("weight %d moves from the step %g to %g", i, rounded[i], weight)
			}
		}
		errorOf := func(weights []float32) (squares float64) {
			for sample := range count {
				err := shift
				for i, weight := range weights {
					err += (weight - exact[i]) * samples.Data[i*count+sample]
				}
				squares += float64(err * err)
			}
			return squares
		}
		onGrid, relaxed = onGrid+errorOf(rounded), relaxed+errorOf(moved)
	}
	if relaxed > onGrid/4 {
		t.Errorf("in floating point the squared error is %g, and on the grid %g", relaxed, onGrid)
	}
}

func TestRoundBeatsNearestOnCorrelatedInputs(t *testing.T) {
	const inputs, count = 32, 1024
	random := rand.New(rand.NewPCG(1, 2))
	samples := blas32.General{Rows: inputs, Cols: count, Stride: count, Data: make([]float32, inputs*count)}
	for sample := range count {
		common := 3 + random.NormFloat64()
		for i := range inputs {
			samples.Data[i*count+sample] = float32(common + random.NormFloat64()/10)
		}
	}
	moments := NewMoments(inputs)
	moments.Add(samples)
	blocks := []*Block{moments.Block(unchanged(inputs))}
	var ours, nearest, bias float64
	for range 50 {
		weights := make([]float32, inputs)
		for i := range weights {
			weights[i] = 2*random.Float32() - 1
		}
		weights[3], weights[4] = -1.27, 0
		rounded := slices.Clone(weights)
		shift := Round(rounded, blocks)
		if math.Abs(float64(rounded[3])+1.27) > 1e-6 || rounded[4] != 0 {
			t.Fatalf("the largest weight became %g, and a zero %g", rounded[3], rounded[4])
		}
		var errs, plain [count]float64
		for at, value := range samples.Data {
			w := float64(weights[at/count])
			errs[at%count] += (float64(rounded[at/count]) - w) * float64(value)
			plain[at%count] += (math.Round(w*100)/100 - w) * float64(value)
		}
		var mean float64
		for sample, err := range errs {
			err += float64(shift)
			ours, nearest, mean = ours+err*err, nearest+plain[sample]*plain[sample], mean+err/count
		}
		bias = max(bias, math.Abs(mean))
	}
	if ours > nearest/50 || bias > 1e-5 {
		t.Errorf("the squared error is %g, against %g for the nearest steps; the mean moves by %g", ours, nearest, bias)
	}
}

// Small buffers land at different alignments from one call to the next.
func TestResultsRepeatToTheLastBit(t *testing.T) {
	const count = 64
	random := rand.New(rand.NewPCG(3, 4))
	draw := func(n int) (values []float32) {
		for range n {
			values = append(values, float32(random.NormFloat64()))
		}
		return values
	}
	for inputs := 2; inputs < 12; inputs++ {
		moments := NewMoments(inputs)
		moments.Add(blas32.General{Rows: inputs, Cols: count, Stride: count, Data: draw(inputs * count)})
		blocks, covariances := []*Block{moments.Block(unchanged(inputs))}, []*Covariance{moments.Covariance(unchanged(inputs))}
		for range 2000 {
			exact := draw(inputs)
			results := [][]float32{slices.Clone(exact), slices.Clone(exact), slices.Clone(exact)}
			for _, weights := range results {
				Round(weights, blocks)
			}
			for _, weights := range results {
				Relax(weights, exact, covariances)
			}
			if !slices.Equal(results[0], results[1]) || !slices.Equal(results[0], results[2]) {
				t.Fatalf("with %d inputs: %v", inputs, results)
			}
		}
	}
}
