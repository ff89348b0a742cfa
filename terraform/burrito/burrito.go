// Package burrito runs the layer machine on the TerraformLayer objects of Burrito
// (github.com/padok-team/burrito), in place of Burrito's own layer controller. The repository and run
// controllers, the runners, the datastore and the dashboard stay as they are.
package burrito

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"strconv"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/statemachine/adapter/untyped"
	"github.com/settle/settle/statemachine/bulkhead"
	"github.com/settle/settle/terraform/layer"
)

const (
	group          = "config.terraform.padok.cloud"
	controllerName = "layer"
)

var (
	layerKind      = schema.GroupVersionKind{Group: group, Version: "v1alpha1", Kind: "TerraformLayer"}
	repositoryKind = layerKind.GroupVersion().WithKind("TerraformRepository")
	runKind        = layerKind.GroupVersion().WithKind("TerraformRun")
	leaseKind      = schema.GroupVersionKind{Group: "coordination.k8s.io", Version: "v1", Kind: "Lease"}
)

type object = *unstructured.Unstructured

// Options configure the controller. With a manager the zero value works, without a datastore.
type Options struct {
	Env     adapter.Env
	Machine layer.Options
	// Datastore supplies plan summaries; see [NewDatastore]. With nil, lastResult shows none, and the
	// delete guard holds every plan that is not approved.
	Datastore Datastore
	// LockName names the Lease that locks a directory, in the layer's namespace. It must agree with
	// the run controller. Nil is [LockName].
	LockName func(Directory) string
	// PassTimeout is the deadline of one pass over a layer. Zero means none, so that a request to the
	// datastore has all of its own timeout.
	PassTimeout time.Duration
	// StatusMetrics exports burrito_terraform_layer_status and burrito_terraform_layer_state, which
	// Burrito's layer controller did, through controller-runtime's registry.
	StatusMetrics bool
}

// Directory is where a layer's code lives.
type Directory struct {
	// RepositoryNamespace is the layer's own if the layer names none.
	Repository, RepositoryNamespace string
	Path, Branch                    string
}

// LockName is the formula of Burrito v0.13.0, which leaves the branch out.
func LockName(d Directory) string {
	h := fnv.New32a()
	h.Write([]byte(d.Repository + d.RepositoryNamespace + d.Path))
	return "burrito-layer-lock-" + strconv.FormatUint(uint64(h.Sum32()), 10)
}

// Rules returns the permissions that the controller needs.
func Rules() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{
		adapter.Rule(group, "terraformlayers", "get", "list", "watch", "patch"),
		adapter.Rule(group, "terraformlayers/status", "patch"),
		adapter.Rule(group, "terraformrepositories", "get", "list", "watch"),
		adapter.Rule(group, "terraformruns", "get", "list", "watch", "create", "delete"),
		adapter.Rule(leaseKind.Group, "leases", "get", "list", "watch"),
		adapter.EventRule(),
	}
}

// controller holds what observing and acting need.
type controller struct {
	adapter.Reconciler[object, layer.Observed, layer.Records]
	datastore Datastore
	lockName  func(Directory) string
	// ownerIndex is the cache's index of runs by owner, and lockIndex that of layers by the name of their
	// lock. Both are empty without a manager.
	ownerIndex, lockIndex string

	turns    turns
	bulkhead bulkhead.Bulkhead
}

// New returns the reconciler for a program that sets up its own watches. It needs Env.Client and
// Env.Live, and no index.
func New(opts Options) (reconcile.Reconciler, error) {
	c, err := newController(opts)
	if err != nil {
		return nil, err
	}
	if opts.StatusMetrics {
		if err := statusMetrics.register(); err != nil {
			return nil, err
		}
		statusMetrics.controllers.Store(c.Name, c)
	}
	return &c.Reconciler, nil
}

func newController(opts Options) (*controller, error) {
	if opts.PassTimeout < 0 {
		return nil, errors.New("burrito: Options.PassTimeout is negative")
	}
	machine, err := layer.New(opts.Machine)
	if err != nil {
		return nil, err
	}
	c := &controller{datastore: opts.Datastore, lockName: opts.LockName}
	if c.lockName == nil {
		c.lockName = LockName
	}
	if opts.Env.Name == "" {
		opts.Env.Name = controllerName
	}
	c.Reconciler = adapter.Reconciler[object, layer.Observed, layer.Records]{
		Env: opts.Env, Machine: machine, Object: untyped.Object(layerKind),
		Observe: c.observe, Do: c.do, Load: load, Save: save, Timeout: opts.PassTimeout,
		// The runner reports on the layer and only then lets its run finish.
		Reread: true,
	}
	return c, c.Validate()
}

// Setup adds the controller to the manager, with watches on layers, runs, repositories and Leases.
func Setup(ctx context.Context, mgr manager.Manager, opts Options) error {
	opts.Env = opts.Env.WithManager(mgr, controllerName)
	c, err := newController(opts)
	if err != nil {
		return err
	}
	c.ownerIndex = "settle." + c.Name + ".owner" // All the controllers of a manager share the names.
	if err := mgr.GetFieldIndexer().IndexField(ctx, untyped.Object(runKind), c.ownerIndex, ownerUIDs); err != nil {
		return fmt.Errorf("index Burrito's runs (are its CRDs installed?): %w", err)
	}
	c.lockIndex = "settle." + c.Name + ".lock"
	err = mgr.GetFieldIndexer().IndexField(ctx, untyped.Object(layerKind), c.lockIndex, func(obj client.Object) []string {
		return []string{c.lockOf(obj.(object)).Name}
	})
	if err != nil {
		return fmt.Errorf("index Burrito's layers (are its CRDs installed?): %w", err)
	}
	if opts.StatusMetrics {
		if err := statusMetrics.addTo(mgr, c); err != nil {
			return err
		}
	}
	byRepository, errRepository := c.Referrers(ctx, mgr, func(obj object) []client.ObjectKey {
		d := directory(obj)
		return []client.ObjectKey{{Namespace: d.RepositoryNamespace, Name: d.Repository}}
	})
	byLock, errLock := c.Referrers(ctx, mgr, func(obj object) []client.ObjectKey {
		return []client.ObjectKey{c.lockOf(obj)}
	})
	b, err := c.Builder(mgr)
	if err := errors.Join(errRepository, errLock, err); err != nil {
		return err
	}
	return b.
		Watches(untyped.Object(runKind), handler.EnqueueRequestForOwner(mgr.GetScheme(), mgr.GetRESTMapper(), untyped.Object(layerKind))).
		Watches(untyped.Object(runKind), handler.EnqueueRequestsFromMapFunc(c.wakeSiblingsOfOwner)).
		Watches(untyped.Object(layerKind), handler.EnqueueRequestsFromMapFunc(c.wakeSiblings), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(untyped.Object(repositoryKind), byRepository).
		Watches(untyped.Object(leaseKind), byLock).
		Complete(&c.Reconciler)
}
