package trtlog

import (
	"cmp"
	"slices"
	"strings"
)

const (
	unknownError = "error"
	maxUnknown   = 20
	maxText      = 400
)

func (p *parser) readProblem(m message) bool {
	if p.readScales(m.text) {
		return true
	}
	// TensorRT 7 gives some reasons for a fallback as errors, and goes on.
	if m.level == chatter || strings.HasSuffix(m.text, "not supported for DLA.") {
		return false
	}
	isError := p.followParser(m.text) || m.level == failure || strings.Contains(m.text, "Error Code ")
	if isError && containsAny(m.text, consequences...) {
		p.errorAt = p.line
		return true
	}
	if strings.Contains(m.text, "The timing cache will not be used") && p.hasProblem("timing_cache.myelin") {
		return true
	}
	if m.text == "Killed" {
		p.report(killed, m.text)
		return false
	}
	for _, k := range knownProblems {
		if containsAny(m.text, k.signs...) {
			// The builder tries tactics that do not fit in memory, warns, and goes on.
			if k.ID != "memory" || m.level != warning {
				p.report(k.Problem, m.text)
			}
			return k.ID != "crash" && k.ID != "memory" && k.ID != "assertion" // any program may say these
		}
	}
	if isError && len(p.problemIndex) < len(knownProblems)+maxUnknown {
		p.report(Problem{ID: unknownError, Severity: Error, Summary: shorten(gist(m.text))}, m.text)
	}
	return strings.Contains(m.text, "Error Code ")
}

func (p *parser) hasProblem(id string) bool {
	return slices.ContainsFunc(p.log.Problems, func(problem Problem) bool { return problem.ID == id })
}

// followParser notes which node the ONNX parser blames, and reports whether the text is its reason,
// which comes unmarked on the line after the function's name.
func (p *parser) followParser(text string) (isReason bool) {
	isReason, p.reasonIsNext = p.reasonIsNext, strings.Contains(text, "In function ") && strings.HasSuffix(text, ":")
	if node, ok := between(text, "While parsing node number ", "]:"); ok {
		output, _ := between(node, `-> "`, `"`)
		p.parsingNode = "node_of_" + output
	}
	for _, form := range [][2]string{{`name: "`, `"`}, {"Node name: ", ""}} {
		if name, _ := between(text, form[0], form[1]); name != "" && strings.HasPrefix(p.parsingNode, "node_of_") {
			p.parsingNode = name
		}
	}
	return isReason
}

// readScales spots the two ways in which trtexec builds INT8 on no real data, and passes.
func (p *parser) readScales(text string) bool {
	switch {
	case strings.HasPrefix(text, "Calibrator is not being used") && p.isTrtexec:
		p.report(madeUpScales, text)
	case strings.HasPrefix(text, "Calibrator is not being used"):
		p.report(noCalibrator, text)
	case strings.HasPrefix(text, "Starting Calibration") && p.clues.has("--calib"):
		p.report(ignoredCache, text)
	default:
		return false
	}
	return true
}

func (p *parser) report(problem Problem, text string) {
	if problem.Severity == Error {
		p.errorAt = p.line
	}
	key := problem.ID + problem.Summary
	if i, seen := p.problemIndex[key]; seen {
		p.log.Problems[i].Count++
		return
	}
	problem.Text, problem.Line, problem.Count, problem.Layers = shorten(text), p.line, 1, p.layersIn(problem, text)
	if problem.ID == "dla.refused" && len(problem.Layers) > 0 {
		if reason := p.takeReason(problem.Layers[0]); reason != "" {
			problem.Summary += ": " + reason
		}
	}
	p.problemIndex[key] = len(p.log.Problems)
	p.log.Problems = append(p.log.Problems, problem)
}

func (p *parser) layersIn(problem Problem, text string) []string {
	if ends, ok := between(text, foreignNode, "]}"); ok {
		return Parts(foreignNode + ends + "]}")
	}
	for _, form := range [][2]string{
		{"ayer '", "'"}, {"failed for layer: ", ""}, {"but layer ", " is not"}, {"implementation for node ", ""},
		{"dimensions for ", ". At least"}, {"implementation of layer ", " obeys"}, {"No supported formats for ", ""},
	} {
		if name, ok := between(text, form[0], form[1]); ok {
			if problem.ID == "precision.no_format" {
				name = strings.TrimSuffix(name, ")") // which closes the assertion
			}
			name, _, _ = strings.Cut(name, ".)")
			return append([]string{}, Parts(strings.TrimSuffix(name, "."))...)
		}
	}
	if p.parsingNode != "" && problem.Severity == Error {
		return []string{p.parsingNode}
	}
	return []string{}
}

// gist drops the source location and the code around an error.
func gist(text string) string {
	if rest, ok := between(text, "Error Code ", ""); ok {
		if _, rest, ok = strings.Cut(rest, ": "); ok {
			return rest
		}
	}
	return text
}

func shorten(text string) string {
	if len(text) > maxText {
		text = text[:maxText] + "..."
	}
	return strings.ToValidUTF8(text, "")
}

func (p *parser) finishProblems() {
	l := &p.log
	derive := func(problem Problem) {
		problem.Count, problem.Layers = 1, []string{}
		l.Problems = append(l.Problems, problem)
	}
	if l.Outcome == Failed && !slices.ContainsFunc(l.Problems, func(p Problem) bool { return p.Severity == Error }) {
		derive(silentFailure)
	}
	if s := l.Setup; s.WantsDLA && s.SMVersion == "8.7" && s.Precision == "fp16" && l.Outcome == Passed {
		derive(slowFP16)
	}
	if l.LacksWarnings {
		derive(noWarnings)
	}
	for i := range l.Problems {
		l.Problems[i] = p.diagnose(l.Problems[i])
		if problem := &l.Problems[i]; problem.Severity == Error && l.Outcome == Passed {
			problem.Severity = Warning
		}
	}
	// What we can name is likelier to be the cause than what we cannot; a crash is the end of the story.
	rank := func(p Problem) int {
		vague := slices.Index([]string{"internal", unknownError, "assertion", "crash", "killed"}, p.ID)
		return 10*slices.Index([]Severity{Error, Warning, Note}, p.Severity) + vague
	}
	slices.SortStableFunc(l.Problems, func(a, b Problem) int { return cmp.Compare(rank(a), rank(b)) })
}
