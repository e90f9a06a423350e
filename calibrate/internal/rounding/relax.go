package rounding

import (
	"math"

	"gonum.org/v1/gonum/blas/blas32"
)

const (
	// slack is how many steps a weight may be from its grid point. The rest of the half step is for a conversion to FP16 on the way.
	slack = 0.35
	// sweeps is how often Relax visits each weight.
	sweeps = 2
)

// Covariance is what Relax needs to know of one block of inputs.
type Covariance struct{ means, matrix []float32 }

// Covariance prepares for Relax.
func (m *Moments) Covariance(in Inputs) *Covariance {
	n := len(m.sums)
	means, upper := m.statistics(in)
	c := &Covariance{means: means, matrix: make([]float32, n*n)}
	for i := range n {
		for j := i; j < n; j++ {
			c.matrix[i*n+j], c.matrix[j*n+i] = float32(upper[i*n+j]), float32(upper[i*n+j])
		}
	}
	return c
}

// Relax moves the weights that Round gave back toward the exact ones, but only so far that each still rounds to the same step.
// INT8 then computes what it did, and a layer that runs in FP16 loses much less. It is coordinate descent on the output's error.
func Relax(weights, exact []float32, blocks []*Covariance) {
	anchor, limit := largest(exact)
	reach := slack * limit / steps
	if !(reach > 0 && limit <= math.MaxFloat32) {
		return
	}
	// moved is each weight's distance from its step. The bias suits the steps, so any drift of the output's mean is an error too.
	errs, moved, drift, dot := aligned(len(weights)), make([]float32, len(weights)), float32(0), blas32.Implementation().Sdot
	// The descent soon removes errors that the inputs' correlations make large, but hardly the others. So it starts with few of those.
	first := 0
	for _, b := range blocks {
		for row, mean := range b.means {
			i := first + row
			moved[i] = min(max(exact[i]-weights[i], -reach), reach)
			errs[i], drift = weights[i]+moved[i]-exact[i], drift+mean*moved[i]
		}
		first += len(b.means)
	}
	for range sweeps {
		first := 0
		for _, b := range blocks {
			n := len(b.means)
			for row, mean := range b.means {
				i, curvature := first+row, b.matrix[row*n+row]+mean*mean
				if i == anchor || exact[i] == 0 || !(curvature > 0 && curvature <= math.MaxFloat32) {
					continue
				}
				slope := dot(n, b.matrix[row*n:], 1, errs[first:], 1) + mean*drift
				change := min(max(moved[i]-slope/curvature, -reach, -limit-weights[i]), reach, limit-weights[i]) - moved[i]
				moved[i], errs[i], drift = moved[i]+change, errs[i]+change, drift+mean*change
			}
			first += n
		}
	}
	for i := range weights {
		weights[i] += moved[i]
	}
}
