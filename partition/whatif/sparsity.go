package whatif

import (
	"dlaforge/onnx/dla/cost"
	"dlaforge/onnx/rewrite/passes"
	"dlaforge/partition/autorewrite"
)

// sparsity prices the model with its weights pruned to 2:4, in the same placements.
func (a *asker) sparsity(dense autorewrite.Outcome) []Change {
	costs := cost.Of(a.base).WithSparsity()
	change := Change{
		Kind: Sparsity, Title: "prune the weights to 2:4 sparsity, and build with --sparsity", Effect: passes.Retrain,
		Outcome: autorewrite.Repriced(dense, costs, a.base.GPUOnly(a.Precision)), Args: a.planCommand(a.Target, a.Precision),
	}
	if !change.improves(Change{Outcome: dense}) {
		return nil
	}
	return []Change{change}
}
