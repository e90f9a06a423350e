package builder

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"dlaforge/builder/layermap"
	"dlaforge/builder/manifest"
	"dlaforge/builder/timing"
	"dlaforge/internal/nvidia/lanes"
	"dlaforge/onnx"
	"dlaforge/onnx/origin"
	"dlaforge/partition"
)

const longestProfile = 2 * time.Second

// profile times the layers of each engine alone. It takes a process of its own, since the profiler slows an engine for good.
func (b *bench) profile(ctx context.Context) error {
	if b.Progress != nil {
		b.Progress("Timing the layers", 0, 0)
	}
	quiet := b.Host
	quiet.Notify = nil
	return quiet.withEngines(ctx, b.engines, b.Plugins, func(client lanes.Client) error {
		for i, engine := range b.engines {
			inputs, err := b.timedInputs(i)
			if err == nil {
				_, err = engine.infer(client, i, inputs)
			}
			if err != nil {
				return err
			}
			found, err := client.Profile(i, cmp.Or(b.Warmup, DefaultWarmup), min(cmp.Or(b.Duration, longestProfile), longestProfile))
			if err != nil {
				return err
			}
			b.report.Engines[i].Profile = b.byNode(engine, found)
		}
		return nil
	})
}

// timedInputs are those on which the whole engine was timed. The time of NMS depends on them.
func (b *bench) timedInputs(lane int) ([]*onnx.Tensor, error) {
	if b.EndToEnd == nil {
		return b.engines[lane].noise(), nil
	}
	return b.applications[lane].prepare()
}

func (b *bench) byNode(engine *runnable, found lanes.Profile) *timing.Profile {
	var names []string
	for _, layer := range found.Layers {
		names = append(names, layer.Name)
	}
	profile := timing.NewProfile(found.Runs, found.Layers, layermap.BuiltLayers(names, found.Inspector, engine.Placement, engine.regions()))
	origins := engine.origins()
	for i, layer := range profile.Layers {
		// A subgraph may hold the whole network, so only its ends are named.
		if nodes := layer.Nodes; len(nodes) > 0 {
			profile.Layers[i].Where = origins.Describe(nodes[0], nodes[len(nodes)-1])
		}
	}
	if engine.Rehearsal {
		return profile
	}
	if expected, err := b.estimate(engine); err != nil {
		b.notify(fmt.Sprintf("the layers of %s have no estimates: %v", engine.dir, err))
	} else {
		timing.AddEstimates(profile, expected.Breakdown())
	}
	return profile
}

// origins is empty if the engine's model is not on this machine.
func (r *runnable) origins() origin.Index {
	plan, err := partition.ReadPlan(r.path(manifest.PlanFile))
	if err != nil {
		return nil
	}
	model, err := plan.LoadModel()
	if err != nil {
		return nil
	}
	defer model.Close()
	return origin.Read(model)
}

// regions gives each node's region of the plan, if the engine follows its plan.
func (r *runnable) regions() map[string]int {
	plan, err := partition.ReadPlan(r.path(manifest.PlanFile))
	if err != nil || r.DLA == nil || r.DLA.Subgraphs != plan.Subgraphs() || len(r.Drift) > 0 {
		return nil
	}
	regions := map[string]int{}
	for i, region := range plan.Regions {
		for _, node := range region.Nodes {
			regions[node] = i
		}
	}
	return regions
}
