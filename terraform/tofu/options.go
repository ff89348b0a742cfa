package tofu

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/clock"

	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/terraform/branchplan"
)

// Options configures the binding. Host is required.
type Options struct {
	// Env.Selector chooses among primaries. The cache behind Env.Client must hold every copy and
	// every primary source, whatever their labels. Setup uses an index only if Env.Client is nil.
	Env adapter.Env
	// Machine is the policy. An empty Planner is made of RuntimeNamespace, Env.Selector and ConfigMap.
	Machine branchplan.Options
	// Host reaches the git host. For Machine.PostPlans it must also be a [CommentEditor].
	Host GitHost
	// RuntimeNamespace is the default of every other namespace. Empty means "flux-system".
	RuntimeNamespace string
	// ConfigMap lists the primaries. Its namespace defaults to RuntimeNamespace, and its name to
	// "branch-planner". If that one is missing, all of RuntimeNamespace is planned. If any other is
	// missing, nothing is changed.
	ConfigMap branchplan.Ref
	// PassTimeout is the deadline of one pass. Zero means none, beside Host's own for each call. A pass
	// writes only once it has asked about every pull request, so leave time for that.
	PassTimeout time.Duration
}

func (o Options) runtimeNamespace() string { return cmp.Or(o.RuntimeNamespace, "flux-system") }

// resolve checks the options, and returns them with the defaults of Env and Machine.Planner filled in.
func (o Options) resolve() (Options, error) {
	_, canEdit := o.Host.(CommentEditor)
	switch {
	case o.Host == nil:
		return o, errors.New("Options.Host is required")
	case o.Machine.PostPlans && !canEdit:
		return o, errors.New("Options.Machine.PostPlans needs a Host that is also a CommentEditor")
	case len(validation.IsDNS1123Label(o.runtimeNamespace())) > 0:
		return o, fmt.Errorf("RuntimeNamespace: %q is not a namespace's name", o.RuntimeNamespace)
	case o.PassTimeout < 0:
		return o, fmt.Errorf("Options.PassTimeout is %s, and must not be negative", o.PassTimeout)
	}
	if err := checkRef(o.configMap()); err != nil {
		return o, fmt.Errorf("Options.ConfigMap: %w", err)
	}
	o.Env.Name = cmp.Or(o.Env.Name, controllerName)
	if o.Env.Clock == nil {
		o.Env.Clock = clock.RealClock{}
	}
	if o.Env.Selector != nil && o.Env.Selector.Empty() {
		o.Env.Selector = nil
	}
	o.Machine.Planner = cmp.Or(o.Machine.Planner, o.plannerName())
	return o, nil
}

// plannerName is a stored format. Planners that list different primaries must differ in it, or each
// would remove the other's copies.
func (o Options) plannerName() string {
	name := o.runtimeNamespace()
	if o.Env.Selector != nil {
		name += "/" + o.Env.Selector.String()
	}
	if !o.hasUsualConfigMap() {
		name += "@" + o.configMap().String()
	}
	return name
}

// Rules returns the permissions that the binding needs with the usual ConfigMap, if it posts no plans.
// Those on Terraform objects and GitRepositories must hold in all namespaces; that on Secrets is
// needed only for the token's.
func Rules() []rbacv1.PolicyRule { return RulesFor(Options{}) }

// RulesFor is [Rules] for any options. Machine.PostPlans adds the reading of ConfigMaps, which is
// needed in the namespaces of the primaries.
func RulesFor(opts Options) []rbacv1.PolicyRule {
	configMap := adapter.Rule("", "configmaps", "get")
	configMap.ResourceNames = []string{opts.configMap().Name}
	rules := []rbacv1.PolicyRule{
		adapter.Rule(terraformKind.Group, "terraforms", "get", "list", "watch", "create", "update", "patch", "delete"),
		adapter.Rule(terraformKind.Group, "terraforms/status", "patch"),
		adapter.Rule(sourceKind.Group, "gitrepositories", "get", "list", "watch", "create", "update", "delete"),
		configMap,
		adapter.Rule("", "secrets", "get"),
		adapter.EventRule(),
	}
	if opts.Machine.PostPlans {
		rules = append(rules, adapter.Rule("", "configmaps", "get", "list"))
	}
	return rules
}
