package main

import (
	"context"
	"flag"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle/jenkins/edp"
	"github.com/settle/settle/statemachine/adapter"
)

type jenkinsFlags struct {
	jenkinsURL string
}

func (f *jenkinsFlags) define(set *flag.FlagSet) {
	set.StringVar(&f.jenkinsURL, "jenkins-url", "", "lifecycle, userconfig: address of Jenkins, for running outside the cluster")
}

// doc:setup
func setupLifecycle(ctx context.Context, mgr manager.Manager, env adapter.Env, f *flags) error {
	return edp.Setup(ctx, mgr, edp.Options{Env: env, URL: f.jenkinsURL, PassTimeout: f.passTimeout})
}

// doc:end
