package burrito

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/statemachine/adapter/untyped"
	"github.com/settle/settle/terraform/layer"
)

// Layers of one directory share a lock. Burrito's run controller takes the Lease only after a run has
// been created, and starts the run even if that fails. So the Lease alone does not keep two such
// layers apart: each has to look at the other's runs too.

func (c *controller) lockOf(obj object) client.ObjectKey {
	return client.ObjectKey{Namespace: obj.GetNamespace(), Name: c.lockName(directory(obj))}
}

// siblings returns, by name, the other layers in the cache that have the layer's lock. They must not be changed.
func (c *controller) siblings(ctx context.Context, obj object) ([]object, error) {
	lock := c.lockOf(obj)
	opts := []client.ListOption{client.InNamespace(lock.Namespace), client.UnsafeDisableDeepCopy}
	if c.lockIndex != "" {
		opts = append(opts, client.MatchingFields{c.lockIndex: lock.Name})
	}
	list := untyped.List(layerKind)
	if err := c.Client.List(ctx, list, opts...); err != nil {
		return nil, fmt.Errorf("list the layers that share the lock: %w", err)
	}
	var found []object
	for i := range list.Items {
		if other := &list.Items[i]; other.GetName() != obj.GetName() && c.lockOf(other) == lock {
			found = append(found, other)
		}
	}
	slices.SortFunc(found, func(a, b object) int { return strings.Compare(a.GetName(), b.GetName()) })
	return found, nil
}

// rival returns an unfinished run of one of the layer's siblings, or the zero value.
func (c *controller) rival(ctx context.Context, from adapter.Reader, obj object) (layer.Rival, error) {
	siblings, err := c.siblings(ctx, obj)
	if err != nil {
		return layer.Rival{}, err
	}
	for _, sibling := range siblings {
		runs, err := c.runsOfSibling(ctx, from, sibling)
		if err != nil {
			return layer.Rival{}, fmt.Errorf("read the runs of layer %s, which shares the lock: %w", sibling.GetName(), err)
		}
		if i := slices.IndexFunc(runs, func(run layer.Run) bool { return !finished(run) }); i >= 0 {
			return layer.Rival{Layer: sibling.GetName(), Run: runs[i].Name}, nil
		}
	}
	return layer.Rival{}, nil
}

// runsOfSibling starts from the present form of the sibling, since that gives the names of its
// unrecorded runs.
func (c *controller) runsOfSibling(ctx context.Context, from adapter.Reader, sibling object) ([]layer.Run, error) {
	if !from.Live {
		return c.runs(ctx, from, sibling)
	}
	current := untyped.Object(layerKind)
	if err := from.Get(ctx, client.ObjectKeyFromObject(sibling), current); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return c.runs(ctx, from, current)
}

// createAlone creates the run unless the server shows a rival, which it then returns beside an error.
// Passes take turns at this for each lock, so of two that have decided at once, one sees the other's run.
func (c *controller) createAlone(ctx context.Context, on *adapter.Target[object], run object) (any, error) {
	done, err := c.turns.take(ctx, c.lockOf(on.Object))
	if err != nil {
		return nil, err
	}
	defer done()
	rival, err := c.rival(ctx, adapter.Reader{Reader: c.Live, Live: true}, on.Object)
	if err != nil {
		return nil, err
	}
	if rival != (layer.Rival{}) {
		return rival, fmt.Errorf("run %s of layer %s takes the same lock, and has not finished", rival.Run, rival.Layer)
	}
	return nil, on.Do(ctx, adapter.Create{Object: run})
}

// turns lets one caller at a time have each key. The zero value is ready.
type turns struct {
	// taken holds, by key, a channel that is closed when the turn ends.
	taken sync.Map
}

func (t *turns) take(ctx context.Context, key client.ObjectKey) (done func(), err error) {
	mine := make(chan struct{})
	for {
		theirs, busy := t.taken.LoadOrStore(key, mine)
		if !busy {
			return func() {
				t.taken.Delete(key)
				close(mine)
			}, nil
		}
		select {
		case <-theirs.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// wakeSiblings maps a layer to those that share its lock.
func (c *controller) wakeSiblings(ctx context.Context, obj client.Object) (requests []reconcile.Request) {
	siblings, err := c.siblings(ctx, obj.(object))
	if err != nil {
		log.FromContext(ctx).Error(err, "Could not wake the layers that share a lock", "layer", client.ObjectKeyFromObject(obj))
	}
	for _, sibling := range siblings {
		requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(sibling)})
	}
	return requests
}

// wakeSiblingsOfOwner maps a run to the layers that may be waiting for it. If its owner is gone, the
// owner's own event has woken them.
func (c *controller) wakeSiblingsOfOwner(ctx context.Context, run client.Object) (requests []reconcile.Request) {
	for _, ref := range run.GetOwnerReferences() {
		owner := untyped.Object(layerKind)
		if ref.Kind == layerKind.Kind && c.Client.Get(ctx, client.ObjectKey{Namespace: run.GetNamespace(), Name: ref.Name}, owner) == nil {
			requests = append(requests, c.wakeSiblings(ctx, owner)...)
		}
	}
	return requests
}
