package accuracy

import "math"

// DefaultFloor tells a broken engine from a sound one. Sound INT8 varies so much by model that it is best held to
// the value that calibration simulated on the same samples, which may be nil.
func (m Metric) DefaultFloor(samples int, isINT8 bool, simulated *float64) float64 {
	const fewestToSpareOne = 5
	fraction, decibels, count := 0.95, 25.0, float64(samples)
	switch {
	case simulated != nil:
		// On few samples, chance alone moves a fraction by up to the root's inverse.
		fraction, decibels = max(*simulated-max(0.1, 1/math.Sqrt(count)), LeastUseful), min(max(*simulated-10, 12), decibels)
	case isINT8:
		fraction, decibels = 0.7, 12
	case m == Top1 && samples >= fewestToSpareOne:
		// One near tie can fall either way.
		fraction = min(fraction, (count-1)/count)
	}
	if m == SNR {
		return decibels
	}
	return fraction
}

// LeastUseful is the fraction under which a model is wrong more often than right.
const LeastUseful = 0.5

// Measured is a fraction that an engine reached on that many different samples.
type Measured struct {
	Value float64
	// Interval is nil for a figure that is no fraction.
	Interval *Interval
	Samples  int
}

// SurelyUnder reports whether even the upper end of the interval is under a value. That end is widened to the number of
// different samples, since a batch is filled up with repeats.
func (m Measured) SurelyUnder(value float64) bool {
	return m.Interval != nil && max(m.Interval[1], wilson(m.Value, float64(m.Samples))[1]) < value
}

// Contradicts reports whether the engine surely keeps less than half of what a useful simulation does. That is a fault and not
// rounding, though the tensors may not show it: most of a detector's scores are for the background, which any engine gets right.
func (m Measured) Contradicts(simulated float64) bool {
	return simulated >= LeastUseful && m.SurelyUnder(simulated/2)
}
