package soundness

import "fmt"

const (
	// Runs is how many inputs a verdict takes.
	Runs = 8
	// MostRuns are tried if one of those speaks against the engine.
	MostRuns = 24
	// Rounding can flip a result on one or two inputs; a wrong layer shows on more.
	toConvict = 3
)

// Tally counts the votes on one tensor.
type Tally struct {
	Tensor string
	// Agreed sums the errors on the inputs that agree, and Differed on those that speak against the engine.
	Agreed, Differed, Unclear Error
	// Allowed is the noise that rounding explains on the inputs of Differed.
	Allowed   float64
	OtherSize bool

	agrees, unclear, abstains, differs, overflows int
	// real counts the votes on real inputs, and realAgrees those that agree.
	real, realAgrees int
	certain          bool
}

// Add counts a vote. An input that is made up may overflow where real ones do not; isExcused says that this one does.
func (t *Tally) Add(c Comparison, isReal, isExcused bool) {
	if t.Tensor = c.Tensor; c.Vote == Abstains {
		t.abstains++
		return
	}
	if isReal {
		if t.real++; c.Vote == Agrees {
			t.realAgrees++
		}
	}
	switch {
	case c.Vote == Agrees:
		t.agrees, t.Agreed = t.agrees+1, t.Agreed.Add(c.Error)
		return
	case c.Vote == Unclear:
		t.unclear, t.Unclear = t.unclear+1, t.Unclear.Add(c.Error)
		return
	case c.Vote == OtherSize:
		t.OtherSize, t.certain = true, true
	case c.Vote == NotFinite && isReal:
		t.certain = true
	case c.Vote == NotFinite || isExcused:
		t.overflows++
	default:
		t.differs++
	}
	t.Differed, t.Allowed = t.Differed.Add(c.Error), t.Allowed+c.Allowed
}

// Convicted reports whether the votes so far prove the engine broken, whatever the others will be.
func (t *Tally) Convicted() bool { return t.certain || t.differs >= toConvict }

// Broken is Convicted after the last vote. It also holds if the engine was wrong on every input.
func (t *Tally) Broken() bool {
	return t.Convicted() || t.agrees+t.unclear+t.abstains == 0 && t.differs+t.overflows > 0
}

// votes counts the inputs that said something of the tensor.
func (t *Tally) votes() int { return t.agrees + t.unclear + t.differs + t.overflows }

// Silent reports whether no input has said anything of the tensor.
func (t *Tally) Silent() bool { return t.votes() == 0 && !t.certain }

// LacksVotes reports whether so many inputs showed nothing, as pictures with no object do, that the rest could not convict.
func (t *Tally) LacksVotes() bool { return t.abstains > 0 && t.votes() < toConvict }

// Suspected reports whether an input has spoken against the engine, so that more of them should be tried.
func (t *Tally) Suspected() bool { return t.differs > 0 }

// Sound reports whether the votes show that the engine computes the tensor: none against, and few unclear.
// Real inputs decide, if there are any, since made-up ones may lie outside an INT8 engine's ranges.
func (t *Tally) Sound() bool {
	agrees, of := t.agrees, t.agrees+t.unclear
	if t.real > 0 {
		agrees, of = t.realAgrees, t.real
	}
	return !t.Broken() && !t.Suspected() && agrees > 0 && 4*agrees >= 3*of
}

// Complaint continues a sentence about a tensor that is wrong.
func (t *Tally) Complaint() string {
	switch allowed := (Error{Signal: t.Differed.Signal, Noise: t.Allowed}); {
	case t.OtherSize:
		return "has another size"
	case t.differs+t.overflows == 0 && !t.certain:
		return t.Overall().String()
	case t.Differed.Integer || !t.Differed.isFinite() || allowed.Noise == 0:
		return t.Differed.String()
	default:
		return fmt.Sprintf("%s, where rounding alone would give at least %.0f", t.Differed, allowed.SNR())
	}
}

// Overall is the error on all inputs.
func (t *Tally) Overall() Error { return t.Agreed.Add(t.Unclear).Add(t.Differed) }

// Doubted reports whether most inputs speak against the tensor. With few inputs, it stands in for Broken.
func (t *Tally) Doubted() bool { return t.certain || t.differs+t.overflows > t.agrees+t.unclear }
