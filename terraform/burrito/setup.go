package burrito

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/statemachine/adapter/untyped"
	"github.com/settle/settle/statemachine/bulkhead"
	"github.com/settle/settle/terraform/layer"
)

const (
	group       = "config.terraform.padok.cloud"
	defaultName = "layer"
)

var (
	layerKind       = schema.GroupVersionKind{Group: group, Version: "v1alpha1", Kind: "TerraformLayer"}
	repositoryKind  = layerKind.GroupVersion().WithKind("TerraformRepository")
	runKind         = layerKind.GroupVersion().WithKind("TerraformRun")
	pullRequestKind = layerKind.GroupVersion().WithKind("TerraformPullRequest")
	leaseKind       = schema.GroupVersionKind{Group: "coordination.k8s.io", Version: "v1", Kind: "Lease"}
)

type object = *unstructured.Unstructured

// controller holds what observing and acting need.
type controller struct {
	adapter.Reconciler[object, layer.Observed, layer.Records]
	datastore Datastore
	lockName  func(Directory) string
	// The indexes are zero without a manager.
	runsByOwner, layersByLock, layersByPath adapter.Index

	createTurns turns
	unsure      unsureCreates
	bulkhead    bulkhead.Bulkhead
}

// Setup adds the controller to the manager, with watches on layers, runs, repositories and Leases. The controller
// handles the layers that the manager's cache selects, and no other option of that cache affects it.
func Setup(ctx context.Context, mgr manager.Manager, opts Options) error {
	guest, err := untyped.NewGuest(mgr, untyped.Object(layerKind), untyped.Object(runKind), untyped.Object(repositoryKind), untyped.Object(leaseKind))
	if err != nil {
		return fmt.Errorf("burrito: %w", err)
	}
	opts.Env = opts.Env.WithManager(guest, defaultName)
	c, err := newController(opts)
	if err != nil {
		return err
	}
	if opts.StatusMetrics {
		if err := statusMetrics.addWhileLeading(mgr, c); err != nil {
			return err
		}
	}
	return c.Setup(ctx, guest, func(w *adapter.Wiring[object]) {
		c.runsByOwner = w.Owns(untyped.Object(runKind))
		c.watchSiblings(w)
		c.watchParents(w)
		w.Refers(untyped.Object(repositoryKind), func(obj object) []client.ObjectKey { return []client.ObjectKey{repositoryOf(obj)} })
		w.Refers(untyped.Object(leaseKind), func(obj object) []client.ObjectKey { return []client.ObjectKey{c.lockOf(obj)} })
	})
}

// New returns the reconciler for a program that sets up its own watches. It needs Env.Client and
// Env.Live, and no index.
func New(opts Options) (reconcile.Reconciler, error) {
	c, err := newController(opts)
	if err != nil {
		return nil, err
	}
	reconciler, err := c.Validated()
	if err != nil || !opts.StatusMetrics {
		return reconciler, err
	}
	if err := statusMetrics.register(); err != nil {
		return nil, err
	}
	statusMetrics.controllers.Store(c.Name, c)
	return reconciler, nil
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
	c.Reconciler = adapter.Reconciler[object, layer.Observed, layer.Records]{
		Env: opts.Env, DefaultName: defaultName, Machine: machine, Object: untyped.Object(layerKind),
		Observe: c.observe, Do: c.do, Load: load, Save: save, Timeout: opts.PassTimeout,
		// The machine rebuilds a damaged status from the runs.
		IgnoreDamage: true,
		// The runner reports on the layer and only then lets its run finish. A finished run beside a layer
		// that was read before that report would look like work that is still to do.
		Reread: true,
	}
	c.selectByParents()
	return c, nil
}

// cache reads from the cache, also where a pass is reading from the server.
func (c *controller) cache() adapter.Reader { return adapter.Reader{Reader: c.Client} }
