// Package tofu runs the machine of package branchplan on the Terraform objects of tofu-controller
// (github.com/flux-iac/tofu-controller) and the GitRepositories of Flux (fluxcd.io). It replaces
// tofu-controller's branch planner, whose ConfigMap and copies it takes over.
//
// Of a primary it writes one annotation, as the memory of what it has reported, and nothing else.
package tofu

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/settle/settle/internal/own"
	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/statemachine/adapter/untyped"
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

// Setup adds the controller, its watches and its indexes to the manager.
func Setup(ctx context.Context, mgr manager.Manager, opts Options) error {
	readsManagersCache := opts.Env.Client == nil
	opts.Env = opts.Env.WithManager(mgr, controllerName)
	p, r, err := newReconciler(opts)
	if err != nil {
		return err
	}
	if readsManagersCache {
		p.index, err = addIndex(ctx, mgr.GetFieldIndexer())
		if err != nil {
			return fmt.Errorf("tofu: %w", err)
		}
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
	copies := func(kind schema.GroupVersionKind, matters predicate.Predicate) source.Source {
		return source.Kind[client.Object](mgr.GetCache(), untyped.Object(kind), handler.EnqueueRequestsFromMapFunc(toPrimary), matters)
	}
	planMatters := edited
	if opts.Machine.PostPlans {
		planMatters = predicate.Or[client.Object](edited, predicate.Funcs{UpdateFunc: resultChanged})
	}
	return b.WatchesRawSource(copies(terraformKind, planMatters)).WatchesRawSource(copies(sourceKind, edited)).Complete(r)
}

// resultChanged notices a new plan or error. A poll could miss an error, which the next attempt wipes out.
func resultChanged(e event.UpdateEvent) bool {
	differs := func(field string) bool {
		before, _, _ := unstructured.NestedFieldNoCopy(e.ObjectOld.(*object).Object, "status", field)
		after, _, _ := unstructured.NestedFieldNoCopy(e.ObjectNew.(*object).Object, "status", field)
		return !reflect.DeepEqual(before, after)
	}
	return differs("lastPlanAt") || differs("conditions")
}

func toPrimary(_ context.Context, obj client.Object) []reconcile.Request {
	u, _ := obj.(*object)
	if primary, ok := branchplan.PrimaryOf(u); ok && checkRef(primary) == nil {
		return []reconcile.Request{{NamespacedName: client.ObjectKey(primary)}}
	}
	return nil
}

// New returns the reconciler without a manager, and so needs Env.Client and Env.Live. A request names
// a primary, which may be gone: see [branchplan.PrimaryOf]. It has no index, so each pass looks through
// all cached objects.
func New(opts Options) (reconcile.Reconciler, error) {
	_, r, err := newReconciler(opts)
	if err != nil {
		return nil, err
	}
	return r, nil
}

// planner is what the passes of one reconciler share.
type planner struct {
	opts    Options
	env     adapter.Env
	poll    *pollCache
	host    *hostCalls
	created *createdCopies
	// index names the field index of the cache, and is empty if there is none.
	index string
	// configFault is the text that was last reported of the ConfigMap.
	configFault atomic.Value
}

func newReconciler(opts Options) (*planner, *reconciler, error) {
	opts, err := opts.resolve()
	if err != nil {
		return nil, nil, fmt.Errorf("tofu: %w", err)
	}
	machine, err := branchplan.New(opts.Machine)
	if err != nil {
		return nil, nil, err
	}
	poll := &pollCache{clock: opts.Env.Clock, interval: cmp.Or(opts.Machine.PollInterval, branchplan.DefaultPollInterval)}
	p := &planner{opts: opts, env: opts.Env, poll: poll, host: newHostCalls(poll), created: &createdCopies{cache.NewExpiring()}}
	r := &reconciler{
		Env: opts.Env, Machine: machine, Object: untyped.Object(terraformKind), Observe: p.observe, Do: p.do, Timeout: opts.PassTimeout,
		Load: func(u *object) (statemachine.Status[branchplan.Records], error) {
			// A damaged annotation is written anew. That repeats events, which is better than a stop.
			status, _ := statusHome.Load(u)
			return status, nil
		},
		Save: func(u *object, status statemachine.Status[branchplan.Records]) error {
			return statusHome.Save(u, status)
		},
	}
	return p, r, r.Validate()
}
