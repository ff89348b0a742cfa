package main

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/settle/settle/hack/harness/internal/rig"
	"github.com/settle/settle/terraform/layer"
)

const revision = "c1"

// layersCase measures from the operator's start until every layer is planned and awaits approval. The
// layers share a namespace, which is where a cost for each pair of layers would show. It also fails if
// settled layers cause a write.
var layersCase = scaleCase{
	name: "layers", small: 500, large: 5000, crds: rig.CRDs, measure: measureLayers,
	limited: []quantity{elapsedTime, cpuTime, requestCount, peakMemory, allocatedMemory},
}

func measureLayers(ctx context.Context, t *trial) (cost, error) {
	project := rig.Project{Client: t.server.Client, Namespace: "default"}
	runner := rig.StartRunner(project, &rig.Script{Commits: rig.Commits{revision: {"web"}}})
	defer runner.Close()
	runner.NoLock = true
	t.flags = append(t.flags, runner.Flags()...)
	// Metrics are sampled four times a second, so series for each layer would measure the sampling.
	t.flags = append(t.flags, "--layer-status-metrics=false")
	if err := project.AddRepository(ctx, false); err != nil {
		return cost{}, err
	}
	err := t.populate(ctx, func(ctx context.Context, i int) error {
		return project.AddLayer(ctx, fmt.Sprintf("layer-%05d", i), revision, nil)
	})
	if err != nil {
		return cost{}, err
	}

	var spent cost
	ctx, finish := context.WithCancel(ctx)
	defer finish()
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() error { return runner.Serve(ctx, t.server.Config) })
	both.Go(func() error {
		err := t.withOperator(func(p *process) error {
			if err := awaitPlans(ctx, p, project, t.size); err != nil {
				return err
			}
			spent = p.spent()
			return wakeLayers(ctx, p, project, t.size)
		})
		if err == nil {
			err = t.withOperator(func(p *process) error { return awaitRestart(ctx, p, t.size) })
		}
		if err == nil {
			finish()
		}
		return err
	})
	err = both.Wait()
	return spent, err
}

// awaitPlans waits until each layer has had its plan, and checks that none had two.
func awaitPlans(ctx context.Context, p *process, project rig.Project, layers int) error {
	err := p.await(ctx, "planned", layers, func(m rig.Metrics) float64 {
		return m.Sum("settle_objects", "state="+string(layer.ApplyNeeded))
	})
	if err != nil {
		return err
	}
	runs, err := project.Runs(ctx)
	switch {
	case err != nil:
		return err
	case len(runs) != layers:
		return fmt.Errorf("there are %d runs, and there should be one for each layer", len(runs))
	case writes(p.metrics) < float64(layers):
		return errors.New("the operator's metrics do not count its writes")
	}
	return nil
}

// wakeLayers causes one more pass over each settled layer.
func wakeLayers(ctx context.Context, p *process, project rig.Project, layers int) error {
	before := p.metrics
	if err := project.WakeLayers(ctx); err != nil {
		return err
	}
	if err := p.await(ctx, "woken", layers, func(m rig.Metrics) float64 { return passes(m) - passes(before) }); err != nil {
		return err
	}
	return quiet("once settled", before, p.metrics)
}

// awaitRestart waits until a new process has passed over each layer.
func awaitRestart(ctx context.Context, p *process, layers int) error {
	if err := p.await(ctx, "seen after a restart", layers, func(m rig.Metrics) float64 { return m.Sum("settle_objects") }); err != nil {
		return err
	}
	return quiet("after the restart", nil, p.metrics)
}

func quiet(when string, before, after rig.Metrics) error {
	written := writes(after) - writes(before)
	fmt.Printf("  %s: %.0f passes, %.0f requests, %.0f writes\n", when, passes(after)-passes(before), requests(after)-requests(before), written)
	if written != 0 {
		return fmt.Errorf("%.0f writes %s, and there should be none", written, when)
	}
	return nil
}
