package main

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle/automation"
	"github.com/settle/settle/automation/ocm"
	"github.com/settle/settle/statemachine/adapter"
)

func setupAutomation(ctx context.Context, mgr manager.Manager, env adapter.Env, f *flags) error {
	// doc:setup
	return ocm.Setup(ctx, mgr, ocm.Options{Env: env, Machine: automation.Options{KeepSpec: f.keepSpec}})
	// doc:end
}
