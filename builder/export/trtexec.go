package export

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"dlaforge/builder"
	"dlaforge/internal/fault"
	"dlaforge/onnx"
	"dlaforge/onnx/dla/analysis"
	"dlaforge/profiles"
)

const (
	scriptFile = "trtexec.sh"
	parsedFile = "model.trtexec.onnx"
	// maxArgument is Linux's limit for one argument.
	maxArgument = 128<<10 - 1

	safeRuntimeNeed = "before TensorRT 8.6, trtexec makes a loadable only with --safe, which stops unless libnvinfer_safe.so.8 is installed " +
		"and refuses dla_linear and dla_hwc4; compile trtexec with the patch in NVIDIA's cuDLA-samples, or use `dlaforge build --standalone`"
)

// command is trtexec's in the making. Its flags are those of the target's TensorRT.
type command struct {
	*export
	args []string
	// needs is what the board must have beyond JetPack's trtexec, if anything.
	needs string
	err   error
}

func (e *export) trtexec() error {
	c := &command{export: e, args: []string{"trtexec"}}
	e.stale = []string{cacheFile, parsedFile + ".data"}
	e.files = append(e.files, file{scriptFile, c.writeScript}, file{parsedFile, c.writeModel})
	e.sources = append(e.sources, e.modelPath())
	c.add("onnx", parsedFile)
	if e.Standalone {
		c.add("saveEngine", "trtexec.loadable")
	} else {
		c.add("saveEngine", "trtexec.engine")
	}
	for _, part := range []func(){c.addPrecisions, c.addDevices, c.addFormats, c.addProfiles, c.addPools, c.addSettings} {
		part()
	}
	e.result.Command = c.args
	e.result.Summary = fmt.Sprintf("TensorRT %s, %s", e.target.TensorRT, e.device())
	e.result.Next = "sh " + shellWord(filepath.Join(e.result.Dir, scriptFile))
	return c.err
}

func (e *export) modelPath() string {
	if filepath.IsAbs(e.Model.Name) {
		return cmp.Or(e.given.ModelFile, e.Model.Name)
	}
	return cmp.Or(e.given.ModelFile, filepath.Join(e.dir, filepath.FromSlash(e.Model.Name)))
}

func (c *command) writeModel(path string) error {
	return builder.SaveParsedModel(c.dir, c.given.ModelFile, path, c.given.Host)
}

func (c *command) writeScript(path string) error {
	words := make([]string, len(c.args))
	for i, arg := range c.args {
		words[i] = shellWord(arg)
	}
	const script = `#!/bin/sh
# %s
# trtexec does not compare the engine with the plan; ` + "`dlaforge explain`" + ` reads its log.
cd "$(dirname "$0")" || exit
PATH=$PATH:/usr/src/tensorrt/bin
exec %s "$@"
`
	heading := c.heading()
	if c.needs != "" {
		heading += "\n# Note: " + c.needs + "."
	}
	return os.WriteFile(path, fmt.Appendf(nil, script, heading, strings.Join(words, " \\\n  ")), 0o777)
}

func (c *command) since(major, minor int) bool {
	return c.target.TensorRT.Compare(profiles.Version{Major: major, Minor: minor}) >= 0
}

func (c *command) refuse(format string, args ...any) {
	c.err = cmp.Or(c.err, fault.Inputf("the trtexec of TensorRT %s %s; `dlaforge build` can, since it calls TensorRT itself",
		c.target.TensorRT, fmt.Sprintf(format, args...)))
}

// add appends a flag. Its values form one list, since trtexec reads most flags only once.
func (c *command) add(flag string, values ...string) {
	arg := "--" + flag
	if len(values) > 0 {
		arg += "=" + strings.Join(values, ",")
	}
	if len(arg) > maxArgument {
		c.refuse("cannot be given the %d KiB of --%s", len(arg)>>10, flag)
	}
	c.args = append(c.args, arg)
}

// item is an entry of a list by name. trtexec splits at every comma, strips quotes, and takes a star for a wildcard.
func (c *command) item(name, value string) string {
	// The star in one of TensorRT's own names matches that name alone.
	rest := strings.TrimPrefix(name, "(Unnamed Layer* ")
	if strings.ContainsAny(name, ",'") || hasControl(name) || name == "*" || c.since(10, 0) && strings.Contains(rest, "*") {
		c.err = cmp.Or(c.err, fault.Inputf("trtexec cannot be given the name %q; rename it in the model, with no comma, quote or star", name))
	}
	return name + ":" + value
}

func (c *command) addPrecisions() {
	if c.target.StronglyTyped() {
		return // the model says it all
	}
	if c.Precision != profiles.FP32 {
		c.add("fp16")
	}
	if c.Precision == profiles.INT8 {
		c.err = cmp.Or(c.err, c.addCache())
	}
	if c.Settings.ObeyPrecisions {
		c.add("precisionConstraints", "obey")
	} else {
		c.add("precisionConstraints", "prefer")
	}
	var held []string
	for _, layer := range slices.Sorted(maps.Keys(c.Settings.LayerPrecisions)) {
		// On 8.2, layers in the build's own precision are left to TensorRT. It takes that one on the DLA, and the fastest on the GPU.
		if dtype := c.Settings.LayerPrecisions[layer]; c.since(8, 4) || trtexecType(dtype) != string(c.Precision) {
			held = append(held, c.item(layer, trtexecType(dtype)))
		}
	}
	if len(held) > 0 {
		if !c.since(8, 4) {
			c.refuse("cannot hold a layer to a precision, as the plan does with %s", held[0])
		}
		c.add("layerPrecisions", held...)
	}
	var results []string
	for _, layer := range slices.Sorted(maps.Keys(c.Settings.LayerOutputTypes)) {
		results = append(results, c.item(layer, trtexecType(strings.Join(c.Settings.LayerOutputTypes[layer], "+"))))
	}
	if len(results) > 0 {
		c.add("layerOutputTypes", results...)
	}
}

// addCache never gives --int8 without scales, for which trtexec would make some up.
func (c *command) addCache() error {
	path, err := c.checked(cacheFile)
	if err != nil {
		return err
	}
	cache, err := os.ReadFile(path)
	if strings.Contains(string(cache), ": ") {
		c.addCopy(cacheFile, path)
		c.add("int8")
		c.add("calib", cacheFile)
	}
	return err
}

func trtexecType(dtype string) string {
	return strings.NewReplacer("bfloat", "bf", "float", "fp").Replace(dtype)
}

// addDevices writes the plan as exceptions, since --useDLACore makes the DLA every layer's device.
func (c *command) addDevices() {
	if c.core < 0 {
		return
	}
	c.add("useDLACore", strconv.Itoa(c.core))
	switch {
	case c.Standalone && c.since(8, 6):
		c.add("buildDLAStandalone")
	case c.Standalone:
		c.add("safe")
		c.needs = safeRuntimeNeed
		c.notice("%s", c.needs)
	case !c.Settings.NoFallback:
		c.add("allowGPUFallback")
	}
	if c.Settings.AdjustForDLA {
		c.add("adjustForDLA")
	}
	if len(c.Settings.GPULayers) == 0 {
		return
	}
	if !c.since(8, 6) {
		c.err = cmp.Or(c.err, c.checkDefaultPlacement())
		return
	}
	var exceptions []string
	for _, layer := range c.Settings.GPULayers {
		exceptions = append(exceptions, c.item(layer, "GPU"))
	}
	c.add("layerDeviceTypes", exceptions...)
}

// checkDefaultPlacement passes a plan that TensorRT would arrive at by itself.
func (c *command) checkDefaultPlacement() error {
	plan, err := c.plan()
	if err != nil {
		return err
	}
	pins, err := plan.Shapes()
	if err != nil {
		return err
	}
	model, err := onnx.Load(c.modelPath())
	if err != nil {
		return fault.New("model.moved", "%w", err).WithFlagHint("pass --model with a copy of the engine's model")
	}
	defer model.Close()
	a, err := analysis.New(model, c.target, pins)
	if err != nil {
		return err
	}
	planned, alone := plan.Assignments(model), a.Default(c.Precision)
	for id, layer := range a.Net.Layers {
		if alone.Device[id] == profiles.DLA && planned[layer.Node.Name].Device == profiles.GPU {
			return fault.Input("trtexec.placement", "the trtexec of TensorRT %s cannot keep a layer off the DLA, as the plan does with %s",
				c.target.TensorRT, layer.Node.Name).WithHint("plan with %s, or build with dlaforge", fault.Placement.To("default"))
		}
	}
	c.notice("this trtexec takes no device for single layers; by dlaforge's rules, its own fallback gives the plan's placement")
	return nil
}

func (c *command) addFormats() {
	c.addSide("inputIOFormats", c.inputs)
	c.addSide("outputIOFormats", c.outputs)
}

// addSide gives each tensor its entry, unless trtexec's default, which is linear FP32, suits them all.
func (c *command) addSide(flag string, tensors []tensor) {
	strong := c.target.StronglyTyped()
	differs := func(t tensor) bool {
		return t.format != linear || !strong && (t.dtype == "float16" || t.dtype == "int8")
	}
	if !slices.ContainsFunc(tensors, differs) {
		return
	}
	var entries []string
	for _, t := range tensors {
		if t.format == "hwc16" && !c.since(10, 10) || !c.since(10, 0) && !slices.Contains([]string{"float32", "float16", "int8", "int32"}, t.dtype) {
			c.refuse("has no name for the type or format of %s", t)
		}
		entry := t.format
		if entry == linear {
			entry = "chw"
		}
		if !strong {
			entry = trtexecType(t.dtype) + ":" + entry
		}
		entries = append(entries, entry)
	}
	c.add(flag, entries...)
}

func (c *command) addProfiles() {
	if len(c.Profiles) > 1 && !c.since(10, 0) {
		c.refuse("cannot make %d optimization profiles", len(c.Profiles))
	}
	for i, profile := range c.Profiles {
		if len(c.Profiles) > 1 {
			c.add("profile", strconv.Itoa(i))
		}
		var low, usual, high []string
		for _, r := range profile {
			low = append(low, c.item(r.Input, joinInts(r.Min, "x")))
			usual = append(usual, c.item(r.Input, joinInts(r.Opt, "x")))
			high = append(high, c.item(r.Input, joinInts(r.Max, "x")))
		}
		c.add("minShapes", low...)
		c.add("optShapes", usual...)
		c.add("maxShapes", high...)
	}
}

// addPools writes bare numbers of MiB, since each version reads a unit in another way.
func (c *command) addPools() {
	s := c.Settings
	if !c.since(8, 4) {
		c.add("workspace", strconv.Itoa(int(s.WorkspaceMiB)))
		return
	}
	var pools []string
	for i, mib := range []float64{s.WorkspaceMiB, s.DLASRAMMiB, s.DLALocalDRAMMiB, s.DLAGlobalDRAMMiB} {
		if mib > 0 {
			pools = append(pools, []string{"workspace", "dlaSRAM", "dlaLocalDRAM", "dlaGlobalDRAM"}[i]+":"+strconv.FormatFloat(mib, 'f', -1, 64))
		}
	}
	if len(pools) > 0 {
		c.add("memPoolSize", pools...)
	}
}

func (c *command) addSettings() {
	pluginFlag, buildOnly := "plugins", "buildOnly"
	if c.since(8, 6) {
		pluginFlag, buildOnly = "staticPlugins", "skipInference"
	}
	if slices.Contains(c.Settings.Flags, "sparse_weights") {
		c.add("sparsity", "enable") // with forced sparsity, the model is pruned already
	}
	if c.Settings.NoTF32 {
		c.add("noTF32")
	}
	var sources []string
	for _, name := range slices.Sorted(maps.Keys(c.Settings.TacticSources)) {
		sources = append(sources, map[bool]string{true: "+", false: "-"}[c.Settings.TacticSources[name]]+strings.ToUpper(name))
	}
	if len(sources) > 0 {
		c.add("tacticSources", sources...)
	}
	if level := c.Settings.OptimizationLevel; level != nil {
		c.add("builderOptimizationLevel", strconv.Itoa(*level))
	}
	plugins, err := c.addPlugins()
	c.err = cmp.Or(c.err, err)
	for _, plugin := range plugins {
		c.add(pluginFlag, "./"+plugin)
	}
	c.add(buildOnly)
}
