package main

import (
	"context"
	"flag"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle/automation"
	"github.com/settle/settle/automation/ocm"
	"github.com/settle/settle/statemachine/adapter"
)

var keepSpec = flag.Bool("keep-spec", false, "automation: leave the mode at once after its launch, for specs that GitOps restores")

func init() { controllers["automation"] = setupAutomation }

func setupAutomation(ctx context.Context, mgr manager.Manager, env adapter.Env, _ *flags) error {
	// doc:setup
	return ocm.Setup(ctx, mgr, ocm.Options{Env: env, Machine: automation.Options{KeepSpec: *keepSpec}})
	// doc:end
}
