package timing

import (
	"encoding/json"
	"strings"

	"dlaforge/internal/fault"
	"dlaforge/internal/fsutil"
	"dlaforge/partition/correction"
	"dlaforge/profiles"
)

// ReadTimes reads what `bench --json` printed for an engine on the target, or a file that trtexec wrote.
func ReadTimes(path string, target profiles.Target) (correction.Times, error) {
	text, err := fsutil.ReadText(path)
	if err != nil {
		return correction.Times{}, err
	}
	var r Report
	if json.Unmarshal(text, &r) != nil || len(r.Engines) == 0 || r.Engines[0] == nil {
		return correction.Read(path)
	}
	var why string
	switch engine, mode := r.Engines[0], r.Clocks.PowerMode; {
	case len(r.Engines) > 1 || engine.SMs > 0:
		why = "an estimate is for one engine that has the whole board"
	case engine.Rehearsal:
		why = "the engine is a rehearsal, so its time says nothing about the target"
	case mode != "" && !strings.EqualFold(mode, target.Power):
		why = "it ran in the power mode " + mode + ", and the target's is " + target.Power
	case r.Sustain != nil && r.Sustain.Throttling != nil:
		why = "the estimates are for full speed, and this run slowed down"
	case !r.Clocks.Locked:
		why = "the clocks were not locked; run bench again with --lock-clocks"
	default:
		return TimesOf(engine), nil
	}
	return correction.Times{}, fault.Inputf("%s cannot correct the estimates: %s", path, why)
}

// TimesOf gives what the cost model can learn from an engine.
func TimesOf(e *Engine) correction.Times {
	times := correction.Times{LatencyMS: e.Compute.Median}
	if e.Profile != nil {
		times.Parts = e.Profile.parts()
	}
	return times
}
