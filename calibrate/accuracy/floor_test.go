package accuracy

import (
	"math"
	"testing"
)

func TestDefaultFloor(t *testing.T) {
	for _, c := range []struct {
		metric    Metric
		samples   int
		isINT8    bool
		simulated *float64
		want      float64
	}{
		{BoxRecall, 10, false, nil, 0.95},
		{Top1, 10, false, nil, 0.9},
		{Top1, 200, true, nil, 0.7},
		{Top1, 200, true, new(0.99), 0.89},
		{MaskIoU, 25, true, new(0.77), 0.57},
		{BoxRecall, 200, true, new(0.1), 0.5},
		{SNR, 200, true, new(29.0), 19},
		{SNR, 200, true, new(150.0), 25},
	} {
		if got := c.metric.DefaultFloor(c.samples, c.isINT8, c.simulated); math.Abs(got-c.want) > 1e-9 {
			t.Errorf("%+v has the floor %g", c, got)
		}
	}
}

func TestAnEngineContradictsItsSimulation(t *testing.T) {
	for name, c := range map[string]struct {
		Measured
		simulated float64
		want      bool
	}{
		"no box of 23":                {Measured{Interval: &Interval{0, 0.144}, Samples: 60}, 0.91, true},
		"one sample, repeated":        {Measured{Interval: &Interval{0, 0.325}, Samples: 1}, 1, false},
		"a simulation of no use":      {Measured{Interval: &Interval{0, 0.02}, Samples: 200}, 0.3, false},
		"worse, but more than half":   {Measured{Value: 0.6, Interval: &Interval{0.53, 0.67}, Samples: 200}, 0.95, false},
		"decibels, with no intervals": {Measured{Value: 2, Samples: 200}, 30, false},
	} {
		if c.Contradicts(c.simulated) != c.want {
			t.Errorf("%s: want %t", name, c.want)
		}
	}
}
