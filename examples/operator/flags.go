package main

import (
	"flag"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/settle/settle/terraform/branchplan"
)

// flags holds the command line. controller-runtime defines --kubeconfig itself.
type flags struct {
	controllers, selector, record string
	workers                       int

	metricsAddress, probeAddress string
	leaderElect                  bool
	leaderID, leaderNamespace    string

	driftInterval                    time.Duration
	datastoreURL, datastoreTokenFile string
	maxRetries                       int
	nonDestructiveApply              bool

	keepSpec bool

	pollInterval time.Duration
	githubAPIURL string
	branchPlan   branchplan.Options

	jenkinsURL string
}

func defineFlags(set *flag.FlagSet) *flags {
	var f flags
	set.StringVar(&f.controllers, "controllers", "", "comma list of layer, branchplan, automation, lifecycle, userconfig")
	set.StringVar(&f.selector, "selector", "", "handle only objects that match this label selector")
	set.StringVar(&f.record, "record", "", "append every input and decision to this file, for machinetest.Replay")
	set.IntVar(&f.workers, "workers", 4, "passes that each controller runs at once")

	set.StringVar(&f.metricsAddress, "metrics-bind-address", "0", "address for metrics; 0 opens no port")
	set.StringVar(&f.probeAddress, "health-probe-bind-address", "0", "address for /healthz and /readyz; 0 opens no port")
	set.BoolVar(&f.leaderElect, "leader-elect", false, "work only while holding the leader's lease")
	set.StringVar(&f.leaderID, "leader-election-id", "settle-operator", "name of the lease; give each selector its own")
	set.StringVar(&f.leaderNamespace, "leader-election-namespace", "", "namespace of the lease (default: the pod's, or outside a pod \"default\")")

	set.DurationVar(&f.driftInterval, "drift-interval", 4*time.Hour, "layer: plan again when the last plan is this old")
	set.StringVar(&f.datastoreURL, "datastore-url", "", "layer: base URL of Burrito's datastore")
	set.StringVar(&f.datastoreTokenFile, "datastore-token-file", "", "layer: file that holds the datastore's token")
	set.IntVar(&f.maxRetries, "max-retries", 5, "layer: retries at which a failed run is final; use the value that Burrito's run controller has")
	set.BoolVar(&f.nonDestructiveApply, "non-destructive-apply", false, "layer: hold plans that delete, unless a layer or its repository says otherwise")

	set.BoolVar(&f.keepSpec, "keep-spec", false, "automation: leave the mode at once after its launch, for specs that GitOps restores")

	set.DurationVar(&f.pollInterval, "poll-interval", 30*time.Second, "branchplan: time between two listings of pull requests")
	set.StringVar(&f.githubAPIURL, "github-api-url", "", "branchplan: the URL directly above /repos/OWNER/REPO/pulls (default: GitHub's)")
	set.DurationVar(&f.branchPlan.BranchInterval, "branch-interval", 0, "branchplan: how often Flux fetches a pull request's branch (default: --poll-interval)")
	set.Func("allowed-namespaces", "branchplan: comma list of the namespaces that may hold primaries (default: all)", appendTo(&f.branchPlan.AllowedNamespaces))
	set.BoolVar(&f.branchPlan.AllowCrossNamespace, "allow-cross-namespace-refs", false, "branchplan: let a primary use a source in another namespace")
	set.BoolVar(&f.branchPlan.AllowForks, "allow-forks", false, "branchplan: plan pull requests from forks, whose code then runs with the primary's credentials")
	set.BoolVar(&f.branchPlan.AnyBase, "any-base", false, "branchplan: also plan pull requests into other branches than the source's")
	set.StringVar(&f.branchPlan.Label, "pull-request-label", "", "branchplan: plan only pull requests with this label")
	set.Func("extra-paths", "branchplan: comma list of paths that count beside spec.path under path scope", appendTo(&f.branchPlan.ExtraPaths))
	set.BoolVar(&f.branchPlan.NoLock, "no-plan-lock", false, "branchplan: plan without taking the state lock")
	set.BoolVar(&f.branchPlan.KeepCLIConfig, "keep-cli-config", false, "branchplan: keep spec.cliConfigSecretRef unless the primary has spec.cloud")

	set.StringVar(&f.jenkinsURL, "jenkins-url", "", "lifecycle, userconfig: address of Jenkins, for running outside the cluster")
	return &f
}

// appendTo returns a flag's setter that adds the items of a comma list.
func appendTo(list *[]string) func(string) error {
	return func(value string) error {
		for item := range strings.SplitSeq(value, ",") {
			if item = strings.TrimSpace(item); item != "" {
				*list = append(*list, item)
			}
		}
		return nil
	}
}

func setLogger() {
	logger := logr.FromSlogHandler(slog.NewTextHandler(os.Stderr, nil))
	log.SetLogger(logger)
	klog.SetLogger(logger)
}
