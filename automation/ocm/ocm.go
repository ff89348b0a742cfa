// Package ocm runs the automation machine on the CRDs of Open Cluster Management
// (PolicyAutomation, Policy) and of the AWX resource operator (AnsibleJob).
//
// It replaces the automation controller of governance-policy-propagator, which must not run beside
// it. The PolicyAutomation CRD prunes conditions, so they are kept in an annotation and each change
// is reported as an event.
package ocm

import (
	"cmp"
	"context"
	"fmt"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle/automation"
	"github.com/settle/settle/automation/internal/wire"
	"github.com/settle/settle/internal/own"
	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/statemachine/adapter/untyped"
)

const (
	controllerName = "automation"
	// home and ledgerAnnotation are stored formats.
	home             = adapter.Annotation[statemachine.NoRecords](own.Prefix + "automation")
	ledgerAnnotation = own.Prefix + "launches"
	// hubDNS names the one DNS object of an OpenShift cluster.
	hubDNS = "cluster"
)

// Options configures the controller. With [Setup] the zero value is enough.
type Options struct {
	// Env.Client must reach the namespaces of the managed clusters, where the policies' copies are.
	Env adapter.Env
	// Machine is the policy.
	Machine automation.Options
	// PassTimeout is the deadline of one pass. It may be at most a third of Machine.Hold, which is
	// what zero means: a slower pass could create a job again whose hold has ended.
	PassTimeout time.Duration
}

type (
	object = unstructured.Unstructured
	status = statemachine.Status[statemachine.NoRecords]
)

type controller struct {
	adapter.Reconciler[*object, automation.Observed, statemachine.NoRecords]
	// indexed means that the cache has the index of Setup.
	indexed bool
}

// Setup adds the controller, its watches and its indexes to the manager. The CRDs of
// PolicyAutomation, Policy and AnsibleJob must exist; OpenShift's DNS need not.
func Setup(ctx context.Context, mgr manager.Manager, opts Options) error {
	opts.Env = opts.Env.WithManager(mgr, controllerName)
	c, err := newController(opts)
	if err != nil {
		return err
	}
	if err := c.index(ctx, mgr.GetFieldIndexer()); err != nil {
		return fmt.Errorf("ocm: %w", err)
	}
	byPolicy, err := c.Referrers(ctx, mgr, policyOf)
	if err != nil {
		return err
	}
	b, err := c.Builder(mgr)
	if err != nil {
		return err
	}
	return b.
		Watches(untyped.Object(wire.Job()), handler.EnqueueRequestsFromMapFunc(automationOfJob)).
		Watches(untyped.Object(wire.Policy()), byPolicy, builder.WithPredicates(predicate.Funcs{UpdateFunc: policyChanged})).
		Complete(c)
}

// New returns the reconciler alone, for tests and for hosts that have their own watches. It needs
// Env.Client and Env.Live, and no index. Call it for automations that are gone too, so that their
// jobs are released.
func New(opts Options) (reconcile.Reconciler, error) {
	c, err := newController(opts)
	if err != nil {
		return nil, err
	}
	return c, nil
}

func newController(opts Options) (*controller, error) {
	machine, err := automation.New(opts.Machine)
	if err != nil {
		return nil, err
	}
	c := &controller{}
	c.Env, c.Machine, c.Object = opts.Env, machine, untyped.Object(wire.Automation())
	c.Name = cmp.Or(c.Name, controllerName)
	c.Observe, c.Do = c.observe, c.do
	c.Timeout, err = opts.passTimeout()
	if err != nil {
		return nil, err
	}

	c.Save = func(obj *object, s status) error { return home.Save(obj, s) }
	c.Load = func(obj *object) (status, error) {
		// It only remembers what has been reported, so damage to it must not stop a launch.
		s, _ := home.Load(obj)
		return s, nil
	}
	return c, c.Validate()
}

func (o Options) passTimeout() (time.Duration, error) {
	// A commit is dated at the start of its pass, and a rival may start just before it lands. Two
	// thirds of the hold cover both passes, and the last is left for clock skew.
	longest := cmp.Or(o.Machine.Hold, automation.DefaultHold) / 3
	if o.PassTimeout < 0 || o.PassTimeout > longest {
		return 0, fmt.Errorf("ocm: Options.PassTimeout is %s, and must be from 0 to %s, a third of Machine.Hold", o.PassTimeout, longest)
	}
	return cmp.Or(o.PassTimeout, longest), nil
}

// Rules returns the permissions that the controller needs, in every namespace that it watches. The
// rule for dnses is cluster-wide; without it, jobs get an empty hub_cluster and a warning.
func Rules() []rbacv1.PolicyRule {
	dns := adapter.Rule(wire.DNS().Group, "dnses", "get")
	dns.ResourceNames = []string{hubDNS}
	return []rbacv1.PolicyRule{
		// Nothing is ever deleted. Where owner references are policed, as on OpenShift, changing an
		// object's takes "delete" on it, and blocking an owner's deletion takes its finalizers.
		adapter.Rule(wire.Group, "policyautomations", "get", "list", "watch", "patch", "delete"),
		adapter.Rule(wire.Group, "policyautomations/status", "patch"),
		adapter.Rule(wire.Group, "policyautomations/finalizers", "update"),
		adapter.Rule(wire.Group, "policies", "get", "list", "watch"),
		adapter.Rule(wire.Group, "policies/finalizers", "update"),
		adapter.Rule(wire.Job().Group, "ansiblejobs", "get", "list", "watch", "create", "patch"),
		dns,
		adapter.EventRule(),
	}
}
