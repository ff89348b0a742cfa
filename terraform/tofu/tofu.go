// Package tofu runs the machine of package branchplan on the Terraform objects of tofu-controller
// (github.com/flux-iac/tofu-controller) and the GitRepositories of Flux (fluxcd.io). It replaces the
// polling half of tofu-controller's branch planner, whose ConfigMap and copies it takes over.
//
// Of a primary it writes one annotation, as the memory of what it has reported, and nothing else.
package tofu

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/settle/settle/internal/binding"
	"github.com/settle/settle/internal/own"
	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/terraform/branchplan"
)

const (
	controllerName = "branchplan"
	statusHome     = adapter.Annotation[branchplan.Records](own.Prefix + "branchplan")
)

var (
	terraformKind = schema.GroupVersionKind{Group: "infra.contrib.fluxcd.io", Version: "v1alpha2", Kind: "Terraform"}
	sourceKind    = schema.GroupVersionKind{Group: "source.toolkit.fluxcd.io", Version: "v1", Kind: "GitRepository"}
)

type (
	object     = unstructured.Unstructured
	reconciler = adapter.Reconciler[*object, branchplan.Observed, branchplan.Records]
)

// Options configures the binding. Host is required.
type Options struct {
	// Env.Selector chooses among primaries. The cache behind Env.Client must hold every copy and
	// every primary source, whatever their labels.
	Env adapter.Env
	// Machine is the policy. An empty Planner becomes RuntimeNamespace and Env.Selector.
	Machine branchplan.Options
	// Host reaches the git host.
	Host GitHost
	// RuntimeNamespace holds the ConfigMap "branch-planner". Empty means "flux-system".
	RuntimeNamespace string
}

// Setup adds the controller and its watches to the manager.
func Setup(_ context.Context, mgr manager.Manager, opts Options) error {
	opts.Env = opts.Env.WithManager(mgr, controllerName)
	r, err := newReconciler(opts)
	if err != nil {
		return err
	}
	b, err := r.Builder(mgr)
	if err != nil {
		return err
	}
	// tofu-controller and Flux write the status of these objects all the time. What it holds can wait
	// for the next poll, as can a change to a primary source.
	edited := predicate.Or[client.Object](predicate.GenerationChangedPredicate{}, predicate.LabelChangedPredicate{})
	b = b.WithEventFilter(edited).WithEventFilter(predicate.NewPredicateFuncs(func(obj client.Object) bool {
		return obj.GetLabels()[branchplan.PlannerLabel] != "true"
	}))
	// A raw source bypasses the event filters. At start-up it also finds the copies of primaries that are gone.
	for _, kind := range []schema.GroupVersionKind{terraformKind, sourceKind} {
		b = b.WatchesRawSource(source.Kind[client.Object](mgr.GetCache(), binding.Object(kind), handler.EnqueueRequestsFromMapFunc(toPrimary), edited))
	}
	return b.Complete(r)
}

func toPrimary(_ context.Context, obj client.Object) []reconcile.Request {
	u, _ := obj.(*object)
	if primary, ok := branchplan.PrimaryOf(u); ok && checkRef(primary) == nil {
		return []reconcile.Request{{NamespacedName: client.ObjectKey(primary)}}
	}
	return nil
}

// New returns the reconciler without a manager, and so needs Env.Client and Env.Live. A request names
// a primary, which may be gone: see [branchplan.PrimaryOf].
func New(opts Options) (reconcile.Reconciler, error) {
	r, err := newReconciler(opts)
	if err != nil {
		return nil, err
	}
	return r, nil
}

// planner is what the passes of one reconciler share.
type planner struct {
	env       adapter.Env
	host      GitHost
	namespace string
	poll      *pollCache
	config    configState
}

func newReconciler(opts Options) (*reconciler, error) {
	if opts.Host == nil {
		return nil, errors.New("tofu: Options.Host is required")
	}
	namespace := cmp.Or(opts.RuntimeNamespace, "flux-system")
	if len(validation.IsDNS1123Label(namespace)) > 0 {
		return nil, fmt.Errorf("tofu: RuntimeNamespace: %q is not a namespace's name", namespace)
	}
	env := opts.Env
	env.Name = cmp.Or(env.Name, controllerName)
	if env.Clock == nil {
		env.Clock = clock.RealClock{}
	}
	if env.Selector != nil && env.Selector.Empty() {
		env.Selector = nil
	}
	if opts.Machine.Planner == "" {
		if opts.Machine.Planner = namespace; env.Selector != nil {
			opts.Machine.Planner += "/" + env.Selector.String()
		}
	}
	machine, err := branchplan.New(opts.Machine)
	if err != nil {
		return nil, err
	}
	p := &planner{
		env: env, host: opts.Host, namespace: namespace,
		poll: &pollCache{clock: env.Clock, interval: cmp.Or(opts.Machine.PollInterval, branchplan.DefaultPollInterval)},
	}
	r := &reconciler{
		Env: env, Machine: machine, Object: binding.Object(terraformKind), Observe: p.observe, Do: p.do,
		Load: func(u *object) (statemachine.Status[branchplan.Records], error) {
			// A damaged annotation is written anew. That repeats events, which is better than a stop.
			status, _ := statusHome.Load(u)
			return status, nil
		},
		Save: func(u *object, status statemachine.Status[branchplan.Records]) error {
			return statusHome.Save(u, status)
		},
	}
	return r, r.Validate()
}

// Rules returns the permissions that the binding needs. Those on Terraform objects and
// GitRepositories must hold in all namespaces; that on Secrets is needed only for the token's.
func Rules() []rbacv1.PolicyRule {
	configMap := binding.Rule("", "configmaps", "get")
	configMap.ResourceNames = []string{configName}
	return []rbacv1.PolicyRule{
		binding.Rule(terraformKind.Group, "terraforms", "get", "list", "watch", "create", "update", "patch", "delete"),
		binding.Rule(terraformKind.Group, "terraforms/status", "patch"),
		binding.Rule(sourceKind.Group, "gitrepositories", "get", "list", "watch", "create", "update", "delete"),
		configMap,
		binding.Rule("", "secrets", "get"),
		binding.EventRule(),
	}
}
