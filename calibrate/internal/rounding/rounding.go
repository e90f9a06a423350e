// Package rounding puts weights on TensorRT's INT8 grid so that the layer's output changes least.
//
// Rounding each weight to the nearest step ignores that inputs are correlated. Here the error of one weight is made up
// for by those still to be rounded. That is Babai's nearest-plane method, which the literature on networks calls GPTQ.
package rounding

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas32"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/lapack/lapack64"
)

const (
	// steps is the largest INT8 weight. TensorRT gives it to the largest magnitude of each output channel.
	steps = 127
	// damping is added to every variance, as a share of their mean, so that no input is trusted to be silent.
	damping = 0.001
)

// Moments sums the inputs of a block of weights, and their products. Correlations between blocks are ignored.
type Moments struct {
	count    int
	sums     []float64
	products blas32.Symmetric
}

// NewMoments starts the sums for a number of inputs.
func NewMoments(inputs int) *Moments {
	products := blas32.Symmetric{Uplo: blas.Upper, N: inputs, Stride: inputs, Data: make([]float32, inputs*inputs)}
	return &Moments{sums: make([]float64, inputs), products: products}
}

// Add counts samples, which has a row for each input and a column for each sample.
func (m *Moments) Add(samples blas32.General) {
	m.count += samples.Cols
	blas32.Syrk(blas.NoTrans, 1, samples, 1, m.products)
	for i := range m.sums {
		for _, value := range samples.Data[i*samples.Stride:][:samples.Cols] {
			m.sums[i] += float64(value)
		}
	}
}

// Variances returns the variance of each input.
func (m *Moments) Variances() []float64 {
	variances := make([]float64, len(m.sums))
	for i, sum := range m.sums {
		mean := sum / float64(m.count)
		variances[i] = max(float64(m.products.Data[i*len(m.sums)+i])/float64(m.count)-mean*mean, 0)
	}
	return variances
}

// Inputs says what was done to a block's inputs since they were counted.
type Inputs struct {
	// Each was multiplied by its gain, and then had its offset added.
	Gains, Offsets []float32
	// With HasBias, errors that are the same for every sample cost nothing, since the bias takes them. Offsets need one.
	HasBias bool
}

// statistics returns the inputs' means, and their covariance as an upper triangle. Both are zero if an input was not finite.
func (m *Moments) statistics(in Inputs) (means []float32, covariance []float64) {
	n, count := len(m.sums), float64(m.count)
	means, covariance = make([]float32, n), make([]float64, n*n)
	var total float64
	for i := range n {
		for j := i; j < n; j++ {
			value := float64(m.products.Data[i*n+j]) / count
			if in.HasBias {
				value -= m.sums[i] / count * m.sums[j] / count
			}
			covariance[i*n+j] = value * float64(in.Gains[i]) * float64(in.Gains[j])
		}
		total += max(covariance[i*n+i], 0)
		if in.HasBias {
			means[i] = float32(m.sums[i]/count)*in.Gains[i] + in.Offsets[i]
		}
	}
	if math.IsNaN(total) || math.IsInf(total, 0) {
		return make([]float32, n), make([]float64, n*n)
	}
	// Few samples show correlations that are not there, so those count for less.
	doubt := float64(n) / count / 4
	for i := range n {
		covariance[i*n+i] = max(covariance[i*n+i], 0)*(1+doubt) + damping*total/float64(n)
	}
	return means, covariance
}

// Block rounds the weights of one block of inputs.
type Block struct {
	means []float32
	// order lists the inputs by rising variance. The last is rounded first, while most others can still make up for it.
	order []int
	// factor is the covariance's upper Cholesky factor in that order, each row divided by its diagonal element.
	// It is nil if the inputs gave none, and then weights are rounded to the nearest step.
	factor []float32
}

// Block prepares for Round.
func (m *Moments) Block(in Inputs) *Block {
	n := len(m.sums)
	means, covariance := m.statistics(in)
	b := &Block{means: means, order: make([]int, n)}
	for i := range n {
		b.order[i] = i
	}
	slices.SortStableFunc(b.order, func(i, j int) int { return cmp.Compare(covariance[i*n+i], covariance[j*n+j]) })
	matrix := blas64.Symmetric{Uplo: blas.Upper, N: n, Stride: n, Data: make([]float64, n*n)}
	for row, i := range b.order {
		for column := row; column < n; column++ {
			matrix.Data[row*n+column] = covariance[min(i, b.order[column])*n+max(i, b.order[column])]
		}
	}
	if upper, ok := lapack64.Potrf(matrix); ok {
		b.factor = make([]float32, n*n)
		for row := range n {
			for column := row + 1; column < n; column++ {
				b.factor[row*n+column] = float32(upper.Data[row*n+column] / upper.Data[row*n+row])
			}
		}
	}
	return b
}

// Round puts one output channel's weights, whose inputs the blocks cover in order, on the grid. The largest weight
// stays as it is, so TensorRT finds the same grid again. The result is what the bias must gain to keep the output's mean.
func Round(weights []float32, blocks []*Block) (shift float32) {
	anchor, limit := largest(weights)
	step := limit / steps
	if !(step > 0 && limit <= math.MaxFloat32) {
		return 0
	}
	errs, dot := aligned(len(blocks[0].order)), blas32.Implementation().Sdot
	for _, b := range blocks {
		n := len(b.order)
		for row, i := range slices.Backward(b.order) {
			wanted := weights[i]
			// Zeros stay, since they may be a pattern of sparsity.
			if i != anchor && wanted != 0 && b.factor != nil {
				wanted += dot(n-row-1, b.factor[row*n+row+1:], 1, errs[row+1:], 1)
			}
			rounded := min(max(float32(math.RoundToEven(float64(wanted/step)))*step, -limit), limit)
			errs[row], weights[i] = weights[i]-rounded, rounded
			shift += errs[row] * b.means[i]
		}
		weights, anchor = weights[n:], anchor-n
	}
	return shift
}

// aligned returns zeros that start on a 16-byte boundary, as every allocation of 32 bytes or more does. The order in which
// gonum sums a dot product depends on that, and so does its last bit.
func aligned(n int) []float32 { return make([]float32, n, max(n, 8)) }

func abs(value float32) float32 { return math.Float32frombits(math.Float32bits(value) & math.MaxInt32) }

// largest finds the weight that sets the grid.
func largest(weights []float32) (at int, magnitude float32) {
	for i, weight := range weights {
		if abs(weight) > abs(weights[at]) {
			at = i
		}
	}
	return at, abs(weights[at])
}
