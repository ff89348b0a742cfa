package main

import (
	"context"
	"flag"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle/jenkins/jenkinsio"
	"github.com/settle/settle/jenkins/userconfig"
	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/statemachine/adapter/untyped"
)

type userConfigFlags struct {
	removedJobs      string
	restoreFallbacks int
}

func (f *userConfigFlags) define(set *flag.FlagSet) {
	set.StringVar(&f.removedJobs, "removed-jobs", "delete", "userconfig: delete, disable or keep the jobs that a seed no longer generates")
	set.IntVar(&f.restoreFallbacks, "restore-fallbacks", 0, "userconfig: older backups to try when the newest cannot be restored")
}

func setupUserConfig(ctx context.Context, mgr manager.Manager, env adapter.Env, f *flags) error {
	return jenkinsio.Setup(ctx, mgr, userConfigOptions(env, f))
}

func userConfigOptions(env adapter.Env, f *flags) jenkinsio.Options {
	return jenkinsio.Options{
		Env: env, URL: f.jenkinsURL, PassTimeout: f.passTimeout,
		RemovedJobs: f.removedJobs,
		Machine:     userconfig.Options{RestoreFallbacks: f.restoreFallbacks},
	}
}

func previewUserConfig(ctx context.Context, from client.Reader, env adapter.Env, f *flags, namespaces []string) ([]untyped.Remark, error) {
	return jenkinsio.Preview(ctx, from, userConfigOptions(env, f), namespaces...)
}
