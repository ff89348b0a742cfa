package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle/examples/operator/github"
	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/terraform/tofu"
)

func setupBranchPlan(ctx context.Context, mgr manager.Manager, env adapter.Env, f *flags) error {
	if f.pollInterval <= 0 {
		return fmt.Errorf("--poll-interval: %s is not positive", f.pollInterval)
	}
	policy := f.branchPlan
	policy.PollInterval = f.pollInterval
	// doc:setup
	host, err := github.New(github.Options{APIURL: f.githubAPIURL})
	if err != nil {
		return fmt.Errorf("--github-api-url: %w", err)
	}
	return tofu.Setup(ctx, mgr, tofu.Options{
		Env:              env,
		Machine:          policy,
		Host:             host,
		RuntimeNamespace: strings.TrimSpace(os.Getenv("RUNTIME_NAMESPACE")),
	})
	// doc:end
}
