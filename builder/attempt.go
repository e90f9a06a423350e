package builder

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"dlaforge/builder/layermap"
	"dlaforge/builder/manifest"
	"dlaforge/internal/nvidia/trt"
	"dlaforge/internal/nvidia/trtlog"
	"dlaforge/onnx"
)

// attempt is one run of TensorRT on the job's present plan.
type attempt struct {
	*job
	session *trt.Session
	strong  bool
	// building is set once the settings are accepted, after which a failure is the network's.
	building bool
	// parsed is the model as TensorRT got it, and unadapted the same before the rewrites for the parser.
	parsed, unadapted *onnx.Model
	layers            *layermap.Map
	ranges, ioScales  map[string]float32
	// boardLayers are those of the form that the board parses. They differ from layers only in a rehearsal.
	boardLayers *layermap.Map
	// inFloat names the INT8 nodes that a rehearsal builds in FP16.
	inFloat map[string]bool
	config  trt.Config
	told    manifest.Settings
	// answers are canRunOnDLA's, by layer.
	answers []bool
	loaded  trt.Loaded

	outcome layermap.Outcome
	drift   []manifest.Drift
	// notices are the differences from the plan that are no drift.
	notices []string
}

func (a *attempt) run(ctx context.Context) error {
	file, err := os.OpenFile(filepath.Join(a.staging, manifest.LogFile), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	defer file.Close()
	start, _ := file.Seek(0, io.SeekEnd)
	buffered := bufio.NewWriter(file)
	failure := a.drive(ctx, buffered)
	if err := cmp.Or(ctx.Err(), buffered.Flush()); err != nil {
		return err
	}
	end, _ := file.Seek(0, io.SeekEnd)
	text := io.NewSectionReader(file, start, end-start)
	log, err := trtlog.Parse(manifest.LogFile, text)
	if err != nil {
		log = trtlog.ParseText("")
	}
	if inChild, ok := errors.AsType[*trt.Error](failure); ok && a.building && !inChild.Disk {
		return a.diagnose(inChild, log, text)
	}
	if failure != nil {
		return failure
	}
	return a.compare(log)
}

// drive takes TensorRT from the model to the engine's file.
func (a *attempt) drive(ctx context.Context, log io.Writer) (err error) {
	options, err := a.tensorRT()
	if err != nil {
		return err
	}
	const stage, steps = "Building", 1000
	options.Plugins, options.Log = a.Plugins, log
	options.Progress = func(done float64) { a.progress(stage, int(done*steps), steps) }
	a.progress("Starting TensorRT", 0, 0)
	if a.session, err = trt.Start(ctx, options); err != nil {
		return err
	}
	defer a.session.Close()
	a.strong = a.session.Info.StronglyTyped
	if err := a.checkStack(a.session.Info); err != nil {
		return err
	}
	a.progress("Parsing", 0, 0)
	if err := cmp.Or(a.findRanges(), ctx.Err()); err != nil {
		return err
	}
	if err := a.parseForms(); err != nil {
		return err
	}
	a.warnOfFallbackNeeds()
	if a.answers, err = a.configure(); err != nil {
		return err
	}
	if err := a.judgeAnswers(a.answers); err != nil {
		return err
	}
	job := trt.Job{Engine: filepath.Join(a.staging, a.engineName())}
	job.OnDLA, job.OnGPU = a.layers.Devices(a.answers)
	if job.TimingCache, err = a.timingCache(); err != nil {
		return err
	}
	a.progress(stage, 0, 0)
	a.building = true
	built, err := a.session.Build(job)
	if err != nil {
		return err
	}
	a.notify(built.Notices...)
	a.inspect(job.Engine)
	return nil
}

func (a *attempt) configure() ([]bool, error) {
	a.config, a.told = a.settings()
	a.config.IO, a.config.Profiles = a.bindings(a.layers.Network), a.profilesForTensorRT(a.layers.Network)
	if !a.strong {
		a.config.Ranges = a.layers.Ranges(a.ranges)
		a.config.Precisions, a.config.OutputTypes = a.layers.Constraints(a.plan.Precision, a.config.Ranges, a.ObeyPrecisions)
		if nodes := a.layers.MissingRanges(a.config.Ranges); len(nodes) > 0 {
			a.notify("parts of these nodes will compute in FP16, " +
				"because TensorRT splits them into layers whose inner tensors have no INT8 scale: " + listNodes(nodes))
		}
	}
	return a.session.Configure(a.config)
}

// inspect loads the new engine. That can fail for reasons of the moment, such as a core full of other loadables,
// and the log is then the only witness.
func (a *attempt) inspect(path string) {
	if a.Rehearse || a.Standalone {
		return
	}
	a.progress("Inspecting", 0, 0)
	saved := trt.Saved{Path: path, Core: -1}
	if a.config.DLA != nil {
		saved.Core = a.config.DLA.Core
	}
	if loaded, err := a.session.Load(saved); err != nil {
		a.notify(fmt.Sprintf("the engine was built, but does not load now (%v); try `dlaforge check --load`", err))
	} else {
		a.loaded = *loaded
	}
}

func (j *job) engineName() string {
	if j.Standalone && !j.Rehearse {
		return manifest.LoadableFile
	}
	return manifest.EngineFile
}

func namesOf(nodes []*layermap.Node) (names []string) {
	for _, node := range nodes {
		names = append(names, node.Name)
	}
	return names
}

func listNodes(nodes []*layermap.Node) string { return layermap.List(namesOf(nodes)) }
