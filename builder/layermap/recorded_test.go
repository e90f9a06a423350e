package layermap_test

import (
	"bytes"
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"dlaforge/builder/enginetest"
	"dlaforge/builder/layermap"
	"dlaforge/internal/fault"
	"dlaforge/internal/nvidia/trt"
	"dlaforge/internal/nvidia/trt/trttest"
	"dlaforge/internal/nvidia/trtlog"
	"dlaforge/onnx/onnxtest"
	"dlaforge/onnx/parser"
	"dlaforge/onnx/parser/parsertest"
	"dlaforge/onnx/shapes"
	"dlaforge/profiles"
)

// The GPU suite recorded what the real 8.5.2 made of each case.
func TestOurRulesAgreeWithTheRealParserOf85(t *testing.T) {
	var misread []string
	for line := range bytes.Lines(must(os.ReadFile("../testdata/recorded/parser-8.5.jsonl"))) {
		var recorded parsertest.Recording
		if err := json.Unmarshal(line, &recorded); err != nil {
			t.Fatal(err)
		}
		m := caseNamed(recorded.Case).Model(t)
		form := must(parser.Adapt(m, parsertest.Releases[2]))
		if (recorded.HandedOver == nil) != (len(form.Errors) > 0) {
			t.Errorf("%s: the errors are now %v", recorded.Case, form.Errors)
		} else if recorded.HandedOver != nil {
			if err := mapAll(recorded.HandedOver, m, form); err != nil {
				t.Errorf("%s: %v", recorded.Case, err)
			}
		}
		wrong := recorded.AsItIs == nil
		if !wrong {
			err := layermap.CheckDimensions(recorded.AsItIs, m, must(shapes.Infer(m, shapes.Options{})))
			if wrong = err != nil; wrong && fault.ExitCode(err) == fault.CodeGate && strings.Contains(err.Error(), "misread node n (") {
				misread = append(misread, recorded.Case)
			}
		}
		changed := len(form.Rewrites)+len(form.Routine) > 0 || len(form.Model.Graph.Nodes) < len(m.Graph.Nodes)
		if wrong && !changed && len(form.Errors) == 0 {
			t.Errorf("%s goes to the parser as it is, and that refuses or misreads it: %s", recorded.Case, recorded.Refusal)
		}
	}
	// The parser took these without a word.
	for _, name := range []string{"reduce_mean", "reduce_then_broadcast", "split_uneven", "shape_range", "rnn_batch_first"} {
		if !slices.Contains(misread, name) {
			t.Errorf("comparing dimensions finds %v, and not %s", misread, name)
		}
	}
}

// The two recordings are of one model, so the FP16 engine is what an INT8 build looks like if TensorRT takes no INT8 kernel.
func TestINT8NodesWithFloatingPointKernelsAreFound(t *testing.T) {
	m := enginetest.Classifier(t)
	network := must(trttest.Start(t).Parse(trt.Source{Path: onnxtest.Save(t, m), StronglyTyped: true}))
	planned := map[string]layermap.Assignment{}
	for _, node := range m.Graph.Nodes {
		planned[node.Name] = layermap.Assignment{Device: profiles.GPU, Precision: profiles.INT8}
	}
	planned["block/conv2"] = layermap.Assignment{Device: profiles.GPU, Precision: profiles.FP16}
	layers := must(layermap.New(network, m, planned))
	for recording, want := range map[string][]string{"int8": nil, "fp16": {"stem", "block/conv1", "dense"}} {
		inspector := must(os.ReadFile("../testdata/recorded/8.5/" + recording + "/engine.layers.json"))
		var got []string
		for _, node := range layers.Read(&trtlog.Log{}, string(inspector)).NotInINT8 {
			got = append(got, node.Name)
		}
		if !slices.Equal(got, want) {
			t.Errorf("in the %s engine: got %q, want %q", recording, got, want)
		}
		unknown := regexp.MustCompile(`("Format/Datatype": )".*"`).ReplaceAllString(string(inspector), `$1"N/A due to dynamic shapes"`)
		if found := layers.Read(&trtlog.Log{}, unknown).NotInINT8; found != nil {
			t.Errorf("with no formats, %d nodes of the %s engine are found", len(found), recording)
		}
	}
}
