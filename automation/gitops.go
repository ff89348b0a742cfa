package automation

import "slices"

// The mode once turns itself off by a write to the spec. A GitOps tool undoes that write, which arms the automation
// again, and so on without end. The API server notes who has set the mode, so the machine can leave out that write.

// gitOpsManagers holds the field managers of tools that put a spec back when someone changes it.
var gitOpsManagers = [...]string{
	// Flux
	"kustomize-controller", "helm-controller",
	// Argo CD
	"argocd-controller", "argocd-application-controller",
	// Open Cluster Management's own policies, subscriptions and manifest works
	"config-policy-controller", "multicluster-operators-subscription", "work-agent",
	// Fleet and Config Sync
	"fleetagent", "configsync.gke.io",
}

// keepsSpec reports whether the mode once must be spent in the ledger, and not by a change of the spec.
func (opts Options) keepsSpec(a *Automation) bool {
	isGitOps := func(manager string) bool { return slices.Contains(gitOpsManagers[:], manager) }
	return opts.KeepSpec || slices.ContainsFunc(a.ModeManagers, isGitOps)
}
