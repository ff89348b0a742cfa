package main

import (
	"context"
	"errors"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/terraform/burrito"
	"github.com/settle/settle/terraform/layer"
)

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
