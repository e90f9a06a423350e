package soundness

import (
	"slices"

	"dlaforge/onnx"
	"dlaforge/onnx/head"
	"dlaforge/profiles"
)

const (
	// Rounding moves a score by less than these, in FP16 and in INT8. A box nearer to the threshold may come or go.
	halfScoreError, int8ScoreError = 0.05, 0.2
	// sameObject is the overlap of two boxes for one object. It is low, since rounding may make NMS keep a neighbour instead.
	sameObject = 0.4
	// Of the boxes on both sides, a sound engine leaves at most fewMissed unmatched, and a broken one at least mostMissed.
	fewMissed, mostMissed = 0.2, 0.8
)

// voteByBoxes replaces the votes on the outputs of `rewrite --nms`. Their values cannot be compared one by one:
// a box that rounding adds moves all after it, and where there is no box, any engine gives zeros.
func (j *Judge) voteByBoxes(want, got []*onnx.Tensor, results []Comparison) {
	if !j.selects {
		return
	}
	isINT8, scoreError := false, halfScoreError
	for _, precision := range j.Precisions {
		if precision == profiles.INT8 {
			isINT8, scoreError = true, int8ScoreError
		}
	}
	wanted, found := j.selected(want), j.selected(got)
	e := Error{Integer: true, ofBoxes: true}
	for image := range min(len(wanted), len(found)) {
		e = e.Add(wanted[image].missedIn(found[image], scoreError)).Add(found[image].missedIn(wanted[image], scoreError))
	}
	vote := Unclear
	switch {
	case e.Signal == 0:
		vote = Abstains
	case e.Noise <= fewMissed*e.Signal:
		vote = Agrees
	case e.Noise >= mostMissed*e.Signal && !isINT8:
		vote = Differs
	}
	for i, r := range results {
		if slices.Contains(head.SelectionOutputs(), r.Tensor) && r.Vote != OtherSize {
			results[i] = Comparison{Tensor: r.Tensor, Vote: vote, Error: e}
		}
	}
}

// selection is the boxes of one picture, and the score under which there may have been others.
type selection struct {
	boxes []head.Box
	least float64
}

// selected has an item for each picture. It is nil unless the tensors include the selection's outputs.
func (j *Judge) selected(tensors []*onnx.Tensor) (all []selection) {
	arrays, err := head.Arrays(tensors)
	if err != nil {
		return nil
	}
	for i := range arrays {
		arrays[i].Name = j.tensors[i].Name
	}
	h, err := head.Recognize(head.Evidence{Outputs: arrays, Metadata: head.MetadataOf(j.Model)})
	if err != nil || h.Selection == nil {
		return nil
	}
	for image := range h.Images(arrays) {
		s := selection{h.Candidates(arrays, image, head.Thresholds{}), h.Selection.Score}
		if len(s.boxes) == h.Selection.MaxBoxes {
			s.least = float64(s.boxes[len(s.boxes)-1].Score)
		}
		all = append(all, s)
	}
	return all
}

// missedIn counts the boxes that the other side must have too, and those of them that it lacks.
func (s selection) missedIn(other selection, scoreError float64) (e Error) {
	for _, b := range s.boxes {
		if float64(b.Score) < s.least+scoreError {
			break
		}
		if e.Signal++; !slices.ContainsFunc(other.boxes, func(o head.Box) bool { return o.Class == b.Class && b.Overlap(&o) >= sameObject }) {
			e.Noise++
		}
	}
	return e
}
