package main

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle/jenkins/edp"
	"github.com/settle/settle/statemachine/adapter"
)

// doc:setup
func setupLifecycle(ctx context.Context, mgr manager.Manager, env adapter.Env, f *flags) error {
	return edp.Setup(ctx, mgr, edp.Options{Env: env, URL: f.jenkinsURL})
}

// doc:end
