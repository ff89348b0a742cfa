package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/terraform/burrito"
	"github.com/settle/settle/terraform/layer"
)

type layerFlags struct {
	driftInterval                    time.Duration
	datastoreURL, datastoreTokenFile string
	maxRetries                       int
	nonDestructiveApply              bool
}

func (f *layerFlags) define(set *flag.FlagSet) {
	set.DurationVar(&f.driftInterval, "drift-interval", 4*time.Hour, "layer: plan again when the last plan is this old")
	set.StringVar(&f.datastoreURL, "datastore-url", "", "layer: base URL of Burrito's datastore")
	set.StringVar(&f.datastoreTokenFile, "datastore-token-file", "", "layer: file that holds the datastore's token")
	set.IntVar(&f.maxRetries, "max-retries", 5, "layer: retries at which a failed run is final; use the value that Burrito's run controller has")
	set.BoolVar(&f.nonDestructiveApply, "non-destructive-apply", false, "layer: hold plans that delete, unless a layer or its repository says otherwise")
}

func setupLayer(ctx context.Context, mgr manager.Manager, env adapter.Env, f *flags) error {
	if f.driftInterval <= 0 {
		return errors.New("--drift-interval must be above zero")
	}
	opts := burrito.Options{
		Env:     env,
		Machine: layer.Options{Drift: f.driftInterval, MaxRetries: &f.maxRetries, NonDestructiveApply: f.nonDestructiveApply},
	}
	if f.datastoreURL != "" {
		var err error
		opts.Datastore, err = burrito.NewDatastore(burrito.DatastoreOptions{URL: f.datastoreURL, TokenFile: f.datastoreTokenFile})
		if err != nil {
			return fmt.Errorf("--datastore-url: %w", err)
		}
	}
	return burrito.Setup(ctx, mgr, opts)
}
