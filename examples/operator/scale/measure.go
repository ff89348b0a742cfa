package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/settle/settle/examples/operator/internal/rig"
	"github.com/settle/settle/internal/testenv"
	"github.com/settle/settle/terraform/layer"
)

const revision = "c1"

// cost is what the operator spent from its start until every layer was planned and awaited approval.
type cost struct {
	layers   int
	elapsed  time.Duration
	requests float64
	// resident is the highest sample, and allocated the total, in bytes.
	resident, allocated float64
}

func mean(a, b cost) cost {
	return cost{
		layers: a.layers, elapsed: (a.elapsed + b.elapsed) / 2, requests: (a.requests + b.requests) / 2,
		resident: (a.resident + b.resident) / 2, allocated: (a.allocated + b.allocated) / 2,
	}
}

// trial is one size. Its layers share a namespace, which is where a cost per pair of layers would show.
type trial struct {
	binary, dir string
	flags       []string
	layers      int
	project     rig.Project
}

func measure(ctx context.Context, binary string, layers, workers int) (_ cost, err error) {
	dir, err := os.MkdirTemp("", "settle-scale-")
	if err != nil {
		return cost{}, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	fmt.Printf("%d layers\n  starting etcd and kube-apiserver\n", layers)
	server, err := testenv.Start(rig.CRDs...)
	if err != nil {
		return cost{}, err
	}
	defer func() { err = errors.Join(err, server.Stop()) }()

	project := rig.Project{Client: server.Client, Namespace: "default"}
	runner := rig.StartRunner(project, &rig.Script{Commits: rig.Commits{revision: {"web"}}})
	defer runner.Close()
	runner.NoLock = true
	t := &trial{
		binary: binary, dir: dir, layers: layers, project: project,
		flags: append(runner.Flags(), fmt.Sprint("--workers=", workers)),
	}
	if err := t.populate(ctx); err != nil {
		return cost{}, err
	}

	var spent cost
	ctx, finish := context.WithCancel(ctx)
	defer finish()
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() error { return runner.Serve(ctx, server.Config) })
	both.Go(func() error {
		err := t.withOperator(server.Config, func(p *process) (err error) {
			if spent, err = t.plan(ctx, p); err != nil {
				return err
			}
			return t.wake(ctx, p)
		})
		if err == nil {
			err = t.withOperator(server.Config, func(p *process) error { return t.restarted(ctx, p) })
		}
		if err == nil {
			finish()
		}
		return err
	})
	err = both.Wait()
	return spent, err
}

func (t *trial) populate(ctx context.Context) error {
	if err := t.project.AddRepository(ctx, false); err != nil {
		return err
	}
	creators, ctx := errgroup.WithContext(ctx)
	creators.SetLimit(16)
	progress := newProgress("created", t.layers)
	for i := 0; i < t.layers && ctx.Err() == nil; i++ {
		creators.Go(func() error { return t.project.AddLayer(ctx, fmt.Sprintf("layer-%05d", i), revision, nil) })
		progress.show(i + 1)
	}
	return creators.Wait()
}

// plan waits until each layer has had its plan, and checks that none had two.
func (t *trial) plan(ctx context.Context, p *process) (cost, error) {
	err := p.await(ctx, "planned", t.layers, func(m rig.Metrics) float64 {
		return m.Sum("settle_objects", "state="+string(layer.ApplyNeeded))
	})
	if err != nil {
		return cost{}, err
	}
	spent := cost{
		layers: t.layers, elapsed: p.lastBusy.Sub(p.started), requests: requests(p.metrics),
		resident: p.peakResident, allocated: p.metrics.Sum("go_memstats_alloc_bytes_total"),
	}
	runs, err := t.project.Runs(ctx)
	if err == nil && len(runs) != t.layers {
		err = fmt.Errorf("there are %d runs, and there should be one for each layer", len(runs))
	}
	if err == nil && writes(p.metrics) < float64(t.layers) {
		err = errors.New("the operator's metrics do not count its writes")
	}
	return spent, err
}

// wake causes one more pass over each settled layer.
func (t *trial) wake(ctx context.Context, p *process) error {
	before := p.metrics
	if err := t.project.WakeLayers(ctx); err != nil {
		return err
	}
	if err := p.await(ctx, "woken", t.layers, func(m rig.Metrics) float64 { return passes(m) - passes(before) }); err != nil {
		return err
	}
	return quiet("once settled", before, p.metrics)
}

// restarted waits until a new process has passed over each layer.
func (t *trial) restarted(ctx context.Context, p *process) error {
	if err := p.await(ctx, "seen after a restart", t.layers, func(m rig.Metrics) float64 { return m.Sum("settle_objects") }); err != nil {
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

func passes(m rig.Metrics) float64   { return m.Sum("settle_passes_total") }
func requests(m rig.Metrics) float64 { return m.Sum("rest_client_requests_total") }
func writes(m rig.Metrics) float64 {
	return requests(m) - m.Sum("rest_client_requests_total", "method=GET")
}
