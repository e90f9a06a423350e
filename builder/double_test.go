package builder_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"dlaforge/internal/nvidia/trt"
)

const scenarioVariable = "DLAFORGE_TEST_SCENARIO"

// scenario says how the double behaves. Layers go by their names, which for a node's main layer is the node's.
type scenario struct {
	kernels
	// Real leaves TensorRT-RTX as it is.
	Real    bool
	Version trt.Version
	NoCores bool
	// Refuse makes canRunOnDLA say no. RefuseLate says yes, and then falls back in the build.
	// RefuseEarly says no, and then takes the layer.
	Refuse, RefuseLate, RefuseEarly []string
	// SplitBefore starts a new subgraph, and InFP16 and InINT8 ignore a layer's constraint.
	SplitBefore, InFP16, InINT8 string
	// NoKernel names a layer for which TensorRT warns that it ignores the constraint.
	NoKernel string
	Cap      int
	// The build fails, crashes or crashes with no clue while it compiles the subgraph that has this layer.
	Fail, Crash, CrashSilently string
	// Hang names a file to create before the build blocks for good.
	Hang string
	// Quiet leaves the placement out of the log, and NoLoad makes loading fail.
	Quiet, NoLoad bool
}

// told is what the double writes in place of an engine.
type told struct {
	Config        trt.Config
	Job           trt.Job
	Layers        []string
	Kinds         map[string]int
	Subgraphs     []string
	GPU           []string
	StronglyTyped bool
	AdjustForDLA  bool
	// InFP16 names a GPU layer that the inspector shows with an FP16 input.
	InFP16 string
	// Inputs has the names of the tensors that each layer reads, and Outputs of the first that it writes.
	Inputs  [][]string
	Outputs []string
	// Model is what the engine computes.
	Model []byte
}

// double stands in for a Jetson's TensorRT. NVIDIA's real parser makes its layers; it then places them,
// and logs, refuses, splits, caps and crashes in the words of real boards' logs.
type double struct {
	scenario
	trt.Backend
	network *trt.Network
	parsed  string
	told    told
}

func backend() trt.Backend {
	d := &double{Backend: trt.Native()}
	if json.Unmarshal([]byte(os.Getenv(scenarioVariable)), &d.scenario) != nil || d.Real {
		return d.Backend
	}
	d.Version = cmp.Or(d.Version, trt.Version{Major: 10, Minor: 3, Build: 30})
	return d
}

func say(level, format string, args ...any) {
	fmt.Fprintf(os.Stderr, "["+level+"] [TRT] "+format+"\n", args...)
}

func (d *double) Open(l trt.Libraries) (trt.Info, error) {
	_, err := d.Backend.Open(l)
	info := trt.Info{Version: d.Version, Headers: d.Version, StronglyTyped: d.Version.Major >= 11, DLACores: 2}
	if d.NoCores {
		info.DLACores = 0
	}
	return info, err
}

func (d *double) Parse(s trt.Source) (_ *trt.Network, err error) {
	d.told.StronglyTyped, d.told.AdjustForDLA, d.parsed = s.StronglyTyped, s.AdjustForDLA, s.Path
	d.network, err = d.Backend.Parse(trt.Source{Path: s.Path, StronglyTyped: true, AdjustForDLA: s.AdjustForDLA})
	return d.network, err
}

func (d *double) takes(layer trt.Layer) bool {
	return !slices.Contains([]string{"Constant", "Unary", "Reduce", "Shuffle", "Shape"}, layer.Kind) && !slices.Contains(d.Refuse, layer.Name)
}

func (d *double) Configure(c trt.Config) (answers []bool, err error) {
	d.told.Config, d.told.Kinds = c, map[string]int{}
	for _, layer := range d.network.Layers {
		d.told.Layers = append(d.told.Layers, layer.Name)
		d.told.Kinds[layer.Kind]++
		d.told.Inputs, d.told.Outputs = append(d.told.Inputs, layer.Inputs), append(d.told.Outputs, layer.Outputs[0].Name)
		answers = append(answers, d.takes(layer) && !slices.Contains(d.RefuseEarly, layer.Name))
	}
	if c.DLA == nil {
		return nil, nil
	}
	return answers, nil
}

// group walks the layers as a chain, which the tests' models are.
func (d *double) group(job trt.Job) (subgraphs [][]int) {
	open := false
	for i, folded := range d.network.Folded() {
		layer := d.network.Layers[i]
		wanted := d.told.Config.DLA != nil && !slices.Contains(job.OnGPU, i)
		late := slices.Contains(d.RefuseLate, layer.Name)
		if wanted && late {
			say("W", "%s: DLA Layer does not fit in the convolution buffer.", layer.Name)
		}
		if wanted && (late || !d.takes(layer)) {
			say("W", "Layer '%s' (%s): Unsupported on DLA. Switching this layer's device type to GPU.", layer.Name, strings.ToUpper(layer.Kind))
			wanted = false
		}
		switch {
		case folded || slices.Contains([]string{"Cast", "Quantize", "Dequantize"}, layer.Kind):
		case !wanted:
			open, d.told.GPU = false, append(d.told.GPU, layer.Name)
		case !open || layer.Name == d.SplitBefore:
			open, subgraphs = true, append(subgraphs, []int{i})
		default:
			subgraphs[len(subgraphs)-1] = append(subgraphs[len(subgraphs)-1], i)
		}
	}
	return subgraphs
}

func (d *double) names(layers []int) (names []string) {
	for _, i := range layers {
		names = append(names, d.network.Layers[i].Name)
	}
	return names
}

func (d *double) foreignNode(layers []int) string {
	names := d.names(layers)
	return "{ForeignNode[" + strings.Join(slices.Compact([]string{names[0], names[len(names)-1]}), "...") + "]}"
}

func (d *double) Build(job trt.Job) (*trt.Built, error) {
	d.told.Job, d.told.InFP16 = job, d.InFP16
	if d.NoKernel != "" {
		say("W", "No implementation of layer %s obeys the requested constraints. Using fastest implementation instead.", d.NoKernel)
	}
	if d.Hang != "" {
		say("V", "--------------- Timing Runner: the layer that takes for ever")
		_ = os.WriteFile(d.Hang, fmt.Append(nil, os.Getpid()), 0o666)
		time.Sleep(time.Minute)
	}
	if err := d.validate(); err != nil {
		return nil, err
	}
	candidates := d.group(job)
	kept := candidates[:min(len(candidates), cmp.Or(d.Cap, 16))]
	for _, lost := range candidates[len(kept):] {
		say("W", "DLA supports only %d subgraphs per DLA core. Switching to GPU for layer %s", d.Cap, d.names(lost)[0])
	}
	if !d.Quiet {
		d.logPlacement(candidates, kept)
	}
	d.told.GPU = append(d.told.GPU, d.names(slices.Concat(candidates[len(kept):]...))...)
	for _, layers := range kept {
		if err := d.compile(layers); err != nil {
			return nil, err
		}
		d.told.Subgraphs = append(d.told.Subgraphs, d.foreignNode(layers))
	}
	var err error
	if d.told.Model, err = d.compileModel(job); err != nil {
		return nil, err
	}
	text, _ := json.Marshal(d.told)
	return &trt.Built{}, os.WriteFile(job.Engine, text, 0o666)
}

// validate refuses any layer that the DLA does not take, constants included, if fallback is off.
func (d *double) validate() error {
	if d.told.Config.DLA == nil || slices.Contains(d.told.Config.Flags, trt.GPUFallback) {
		return nil
	}
	for _, layer := range d.network.Layers {
		if !d.takes(layer) {
			say("E", "Error Code 2: Internal Error (Assertion allowGPUFallback failed. Layer '%s' is not supported on DLA "+
				"but GPU fallback is not enabled.)", layer.Name)
			return errors.New("TensorRT cannot build the engine: Error Code 4: Internal Error (DLA validation failed)")
		}
	}
	return nil
}

// logPlacement lists every eligible layer from TensorRT 10 on, and before that only the ends of the final subgraphs.
func (d *double) logPlacement(candidates, kept [][]int) {
	say("V", "---------- Layers Running on DLA ----------")
	onGPU := d.told.GPU
	if d.Version.Major < 10 {
		for _, layers := range kept {
			say("I", "[DlaLayer] %s", d.foreignNode(layers))
		}
		onGPU = slices.Concat(onGPU, d.names(slices.Concat(candidates[len(kept):]...)))
	} else {
		for _, name := range d.names(slices.Concat(candidates...)) {
			say("V", "[DlaLayer] %s", name)
		}
	}
	say("V", "---------- Layers Running on GPU ----------")
	for _, name := range onGPU {
		say("V", "[GpuLayer] LAYER: %s", name)
	}
	for _, layers := range kept {
		if d.Version.Major < 10 {
			continue
		}
		say("V", "%s: DLA Network Layer Information:", d.foreignNode(layers))
		for _, i := range layers {
			precision, layer := "Half", d.network.Layers[i]
			if (d.told.Config.Precisions[i] == "int8" || d.told.Kinds["Quantize"] > 0) && layer.Name != d.InFP16 || layer.Name == d.InINT8 {
				precision = "Int8"
			}
			fmt.Fprintf(os.Stderr, "Layer(%s): %s, Precision: %s, in -> out\n", strings.ToUpper(layer.Kind), layer.Name, precision)
		}
		say("V", "%s successfully offloaded to DLA.", d.foreignNode(layers))
	}
}

func (d *double) compile(layers []int) error {
	names := d.names(layers)
	if slices.Contains(names, d.CrashSilently) {
		for range 20 {
			say("V", "Tactic: 0x0000000000000003 Time: 1.2")
		}
		crash()
	}
	say("V", "--------------- Timing Runner: %s (DLA[0x80000016])", d.foreignNode(layers))
	if slices.Contains(names, d.Crash) {
		crash()
	}
	if slices.Contains(names, d.Fail) {
		message := "10: [optimizer.cpp::computeCosts::3728] Error Code 10: Internal Error (Could not find any implementation for node " +
			d.foreignNode(layers) + ".)"
		say("E", "%s", message)
		return errors.New("TensorRT cannot build the engine: " + message)
	}
	return nil
}

func crash() {
	self, _ := os.FindProcess(os.Getpid())
	_ = self.Signal(syscall.SIGSEGV)
	time.Sleep(time.Minute)
}

func (d *double) Load(saved trt.Saved) (*trt.Loaded, error) {
	var engine told
	text, _ := os.ReadFile(saved.Path)
	if d.NoLoad || json.Unmarshal(text, &engine) != nil {
		return nil, errors.New("TensorRT cannot load the engine: cudlaModuleLoadFromMemory failed")
	}
	layers, err := engine.inspect()
	return &trt.Loaded{Layers: layers}, err
}

func (t told) inspect() (string, error) {
	var layers []map[string]any
	for _, layer := range t.layers() {
		described := map[string]any{"Name": layer["Name"], "LayerType": layer["LayerType"]}
		if layer["Name"] == t.InFP16 {
			described["Inputs"] = []map[string]string{{"Format/Datatype": "Row major linear FP16 format"}}
		}
		layers = append(layers, described)
	}
	text, err := json.Marshal(map[string]any{"Layers": layers})
	return string(text), err
}

func (t told) layers() (layers []map[string]string) {
	for _, name := range t.Subgraphs {
		layers = append(layers, map[string]string{"Name": "Reformatting CopyNode for Input Tensor 0 to " + name, "LayerType": "Reformat"},
			map[string]string{"Name": name, "LayerType": "DLA"})
	}
	for _, name := range t.GPU {
		layers = append(layers, map[string]string{"Name": name, "LayerType": "CaskConvolution"})
	}
	return layers
}
