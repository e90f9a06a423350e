package fleet

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"dlaforge/builder/fleet/internal/cache"
	"dlaforge/builder/fleet/project"
	"dlaforge/internal/fault"
	"dlaforge/onnx/ort"
)

// revisions stand for dlaforge itself in the cache keys of the slow steps, so that an upgrade keeps their results.
// Raise a step's number in any change that can alter its result. The other steps take seconds, and run again with each
// new executable; if they give the same files as before, nothing after them runs.
var revisions = map[string]int{
	"scales":    2, // reading data, preprocessing, histograms and the choice of ranges
	"tune":      2, // the test of need, and every step of tuning
	"ranges":    1, // the search for values too large for FP16
	"fit":       4, // FP16 pins, simulation, accuracy, and the solver
	"reference": 2, // the choice of samples and the recorded format
	"engine":    2, // the form handed to TensorRT, its settings, the manifest and verification
}

// run is what the steps of one Build or Plan share.
type run struct {
	options   Options
	plansOnly bool
	project   *project.File
	cache     *cache.Cache
	// toolDigest is that of the program, and profilesDigest that of the user's profiles.
	toolDigest, profilesDigest string
	// hasRuntime is in the keys of rewrites, so that one made without ONNX Runtime is checked once it is here.
	hasRuntime func() bool

	// computing is held by the one step that works on this machine's cores; each uses them all.
	computing sync.Mutex
	speaking  sync.Mutex
	noticed   []string
}

func (r *run) identifyTool(ctx context.Context) (err error) {
	r.hasRuntime = sync.OnceValue(func() bool {
		_, err := ort.Find(ctx, r.runtime())
		return err == nil
	})
	self, err := os.Executable()
	if err == nil {
		r.toolDigest, err = r.cache.Digest(self)
	}
	if err == nil && r.options.Profiles != "" {
		r.profilesDigest, err = r.cache.Digest(r.options.Profiles)
	}
	return err
}

func (r *run) runtime() ort.Settings {
	return ort.Settings{Library: r.options.ONNXRuntime, CacheDir: r.options.CacheDir}
}

// step adds the inputs that all steps have.
func (r *run) step(kind, subject string, inputs cache.Inputs) cache.Step {
	inputs["dlaforge"], inputs["the profiles"] = r.toolDigest, r.profilesDigest
	if revision, isSlow := revisions[kind]; isSlow {
		inputs["dlaforge"] = revision
	}
	if kind == "engine" && r.options.Rehearse {
		kind = "rehearsal"
	}
	home, _ := filepath.Abs(r.project.Path("."))
	return cache.Step{Kind: kind, Owner: home + "\n" + subject, Inputs: inputs}
}

// wouldRun ends a dry run at the first step that is not in the cache.
type wouldRun struct{ why string }

func (w wouldRun) Error() string { return "a real build would continue with: " + w.why }

// ensure is the cache's Ensure for a step that a dry run does not take.
func (r *run) ensure(ctx context.Context, step cache.Step, facts any, fill func(dir, why string) error) (*cache.Entry, error) {
	if !r.options.DryRun {
		return r.cache.Ensure(ctx, step, facts, fill)
	}
	entry, why := r.cache.Find(step, facts)
	if entry == nil {
		return nil, wouldRun{why}
	}
	return entry, nil
}

func (r *run) compute(ctx context.Context, work func() error) error {
	r.computing.Lock()
	defer r.computing.Unlock()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return work()
}

func (r *run) say(subject, line string) {
	r.speaking.Lock()
	defer r.speaking.Unlock()
	if r.options.Progress != nil {
		r.options.Progress(subject, line)
	}
}

// notify tells each thing once, though several targets may find it.
func (r *run) notify(subject string, messages ...fault.Message) {
	r.speaking.Lock()
	defer r.speaking.Unlock()
	for _, message := range messages {
		if notice := subject + ": " + message.InProject(); r.options.Notify != nil && !slices.Contains(r.noticed, notice) {
			r.noticed = append(r.noticed, notice)
			r.options.Notify(notice)
		}
	}
}

func (r *run) notifyf(subject, id, format string, args ...any) {
	r.notify(subject, fault.New(id, format, args...))
}

// output is the folder for engines. Rehearsals get another, so that no pipeline ships one.
func (r *run) output() string {
	dir := filepath.Clean(r.project.Path(r.project.Output))
	if r.options.Rehearse {
		return dir + ".rehearsal"
	}
	return dir
}

// planPath is the file to commit.
func (r *run) planPath(t *target, model string) string {
	return filepath.Join(r.project.Path(r.project.Plans), t.settings.Name, model+".plan.yaml")
}
