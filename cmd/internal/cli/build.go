package cli

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"dlaforge/builder"
	"dlaforge/cmd/internal/view"
	"dlaforge/partition"
)

type buildOptions struct {
	builder.Options
	target    targetFlags
	objective partition.Objective
	output    string
	level     int
	floor     string
}

func (a *app) buildCommand() *cobra.Command {
	var o buildOptions
	var fleet fleetFlags
	cmd := &cobra.Command{
		Use:   "build [PLAN|MODEL -o DIR]",
		Short: "Build a TensorRT engine, and check it against the plan and the model",
		Long: `Build a TensorRT engine; run this on the Jetson. It exits 3 if TensorRT does not place the layers as planned,
or if the engine does not give the model's results.

With a PLAN, it builds that plan. With a MODEL, it first does the earlier steps too: rewrite, plan, tune and calibrate.

With no argument, it builds every model in dlaforge.yaml for every target there, each on its own board, and skips
what has not changed. 'dlaforge init' writes that file. It exits 3 if an engine misses a limit under "gates" in the file.

On a machine that is not the board, use --rehearse. A rehearsal builds with the TensorRT that is installed here, for the
GPU only. It shows that NVIDIA's parser accepts the model, but a Jetson cannot load the result.`,
		Example: `  dlaforge build --locked --junit report.xml
  dlaforge build plan.yaml --scales scales -o engine
  dlaforge build detector.onnx --precision int8 --data frames/ --preprocess ultralytics -o engine
  dlaforge build plan.yaml --rehearse -o rehearsal`,
		Args: fleet.orElse(cobra.MatchAll(takes("PLAN|MODEL"), refusePlanningFlags)),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return a.buildFleet(cmd.Context(), fleet, o.Rehearse)
			}
			if cmd.Flags().Changed("optimization-level") {
				o.OptimizationLevel = &o.level
			}
			return a.build(cmd.Context(), args[0], &o)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVarP(&o.output, "output", "o", "", "the `folder` to write")
	flags.BoolVar(&o.Rehearse, "rehearse", false, "do a trial build with this machine's TensorRT, for the GPU only")
	flags.BoolVar(&o.AllowDrift, "allow-drift", false, "keep the engine even if TensorRT did not place the layers as planned")
	flags.BoolVar(&o.Recover, "recover", false,
		"if TensorRT refuses or fails to build some layers on the DLA, move them to the GPU and try again")
	flags.BoolVar(&o.NoVerify, "no-verify", false, "skip the final comparison of the engine's results with the model's")
	flags.StringArrayVar(&o.Overrides, "override", nil,
		"the disagreements.yaml `file` of an earlier build; layers like those that TensorRT refused then stay on the GPU")
	flags.StringVar(&o.Scales, "scales", "", "the `folder` of INT8 scales that 'dlaforge calibrate' wrote")
	bindCalibration(cmd, &o.Calibration)
	bindAccuracyCheck(cmd, &o.Calibration)
	bindLabelling(flags, &o.Calibration.Labelling)
	flags.StringVar(&o.floor, "min-accuracy", "",
		"keep layers in FP16 until simulated INT8 agrees with the model at least this `much`, such as 98%; "+
			"0 accepts any result (by default, under 50% exits 3)")
	o.target.bind(cmd, "")
	flags.Lookup("precision").Usage = "the `precision`: int8, fp16 or fp32 (required with a MODEL)"
	flags.StringVar(&o.objective.Placement, "placement", "",
		"with a MODEL: the `way` to place layers: best (searches; used if not given), default (as TensorRT would) or gpu-only")
	flags.BoolVar(&o.NoRewrite, "no-rewrite", false, "with a MODEL: do not replace layers that the DLA does not support")
	flags.BoolVar(&o.NoTune, "no-tune", false, "with a MODEL: do not change its weights, even if that would improve INT8 accuracy")
	bindTensorRTSettings(flags, &o)
	fleet.bind(flags)
	return cmd
}

func bindTensorRTSettings(flags *pflag.FlagSet, o *buildOptions) {
	flags.StringArrayVar(&o.InputFormats, "input-format", nil,
		"the inputs' type and memory layout, as `[NAME=]TYPE[:FORMAT]`, such as int8:dla_hwc4 (default the model's type, linear)")
	flags.StringArrayVar(&o.OutputFormats, "output-format", nil,
		"the outputs' type and memory layout, as `[NAME=]TYPE[:FORMAT]`, such as fp16:chw16")
	flags.StringArrayVar(&o.ShapeRanges, "shape-range", nil,
		"a dynamic input's shapes, as `NAME=MIN[:OPT]:MAX`; GPU plans only; repeat a NAME to start another optimization profile")
	flags.BoolVar(&o.Standalone, "standalone", false, "make a cuDLA loadable instead of an engine")
	flags.BoolVar(&o.NoFallback, "no-fallback", false,
		"put every layer on the DLA, or fail; inputs and outputs then use the DLA's native formats")
	flags.Float64Var(&o.WorkspaceMiB, "workspace", 0, "the GPU's workspace, in `MiB` (default a quarter of the board's memory)")
	flags.Float64Var(&o.DLASRAMMiB, "dla-sram", 0, "the DLA's SRAM pool, in `MiB` (default the plan's)")
	flags.Float64Var(&o.DLALocalDRAMMiB, "dla-local-dram", 0, "the DLA's memory pool for intermediate tensors, in `MiB` (default 1024)")
	flags.Float64Var(&o.DLAGlobalDRAMMiB, "dla-global-dram", 0, "the DLA's memory pool for weights, in `MiB` (default 512)")
	flags.BoolVar(&o.Sparsity, "sparsity", false, "use sparse kernels where the weights are 2:4 sparse")
	flags.BoolVar(&o.ForceSparsity, "force-sparsity", false,
		"prune the weights to 2:4 first, to see how fast a sparse model would be; the engine's results are then wrong")
	flags.BoolVar(&o.TF32, "tf32", false, "let FP32 nodes compute in TF32, which is faster but only as precise as FP16")
	flags.BoolVar(&o.ObeyPrecisions, "obey-precisions", false,
		"keep layers in their planned precision even where another is faster, and fail if TensorRT has no such kernel")
	flags.StringSliceVar(&o.TacticSources, "tactic-sources", nil, "kernel libraries to use or avoid, as a `list` such as -cudnn,+cublas")
	flags.IntVar(&o.level, "optimization-level", 3, "how long TensorRT searches for fast kernels, as a `level` from 0 to 5")
	flags.StringArrayVar(&o.Plugins, "plugin", nil, "a plugin `library` of custom layers; repeatable")
	flags.StringVar(&o.TimingCache, "timing-cache", "",
		"the `file` in which TensorRT keeps kernel timings between builds, or off (default one for each target, in the cache)")
}

// refusePlanningFlags runs before the settings fill in flags, so it sees only what the user typed.
func refusePlanningFlags(cmd *cobra.Command, args []string) error {
	for _, name := range []string{"board", "jetpack", "tensorrt", "power", "precision", "shape", "placement"} {
		if isPlanPath(args[0]) && cmd.Flags().Changed(name) {
			return fmt.Errorf("the plan already sets --%s; to change it, run `dlaforge plan %s --%s ...`", name, view.Word(args[0]), name)
		}
	}
	return nil
}

// host gives the builder this machine's settings, with this program as its child process.
func (a *app) host() (builder.Host, error) {
	catalog, err := a.catalog()
	if err != nil {
		return builder.Host{}, err
	}
	self, err := os.Executable()
	return builder.Host{
		Executable: self, TensorRTRoot: a.settings.tensorRTRoot, ONNXRuntime: a.settings.onnxRuntime, CacheDir: a.settings.cacheDir,
		Catalog: catalog, Notify: func(text string) { a.notice(text) },
	}, err
}

func (a *app) build(ctx context.Context, path string, o *buildOptions) (err error) {
	if o.Host, err = a.host(); err != nil {
		return err
	}
	if o.Calibration.MinAccuracy, err = parseFloor(o.floor); err != nil {
		return err
	}
	o.AllowLowAccuracy = o.floor != "" && o.Calibration.MinAccuracy == 0
	bar := view.NewBar(a.log)
	o.Progress = bar.Report
	o.Notify = func(text string) { bar.Above(func() { a.notice(text) }) }
	result, err := a.buildFile(ctx, path, o)
	bar.Stop()
	if err != nil {
		return err
	}
	target, err := o.Catalog.Resolve(result.Target)
	if err != nil {
		return err
	}
	return a.print(result, func(w io.Writer) { view.Build(w, result, target) })
}

func (a *app) buildFile(ctx context.Context, path string, o *buildOptions) (*builder.Result, error) {
	if isPlanPath(path) {
		plan, err := partition.ReadPlan(path)
		if err != nil {
			return nil, err
		}
		return builder.Build(ctx, plan, o.output, o.Options)
	}
	precision, err := o.target.planPrecision()
	if err != nil {
		return nil, err
	}
	pins, err := o.target.pins()
	if err != nil {
		return nil, err
	}
	target, err := a.target(&o.target)
	if err != nil {
		return nil, err
	}
	planning := partition.Options{Precision: precision, Shapes: pins, Objective: o.objective}
	return builder.BuildModel(ctx, path, target, planning, o.output, o.Options)
}
