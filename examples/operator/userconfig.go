package main

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle/jenkins/jenkinsio"
	"github.com/settle/settle/statemachine/adapter"
)

func setupUserConfig(ctx context.Context, mgr manager.Manager, env adapter.Env, f *flags) error {
	// doc:setup
	return jenkinsio.Setup(ctx, mgr, jenkinsio.Options{Env: env, URL: f.jenkinsURL, PassTimeout: f.passTimeout})
	// doc:end
}
