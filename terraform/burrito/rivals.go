package burrito

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/statemachine/adapter/untyped"
	"github.com/settle/settle/terraform/layer"
)

// Layers of one directory share a lock. Burrito's run controller takes the Lease only after a run has
// been created, and starts the run even if that fails. So the Lease alone does not keep two such
// layers, called siblings here, apart: each has to look at the other's runs too.

func (c *controller) lockOf(obj object) client.ObjectKey {
	return client.ObjectKey{Namespace: obj.GetNamespace(), Name: c.lockName(directory(obj))}
}

// siblings returns, by name, the other layers in the cache that have the layer's lock. They must not be changed.
func (c *controller) siblings(ctx context.Context, obj object) ([]object, error) {
	lock := c.lockOf(obj)
	list := untyped.List(layerKind)
	err := c.cache().ListBy(ctx, list, c.layersByLock, lock.String(), client.InNamespace(lock.Namespace), client.UnsafeDisableDeepCopy)
	if err != nil {
		return nil, fmt.Errorf("list the layers that share the lock: %w", err)
	}
	var found []object
	for i := range list.Items {
		other := &list.Items[i]
		if other.GetName() != obj.GetName() && c.lockOf(other) == lock {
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
		for _, run := range runs {
			if !run.Finished() {
				return layer.Rival{Layer: sibling.GetName(), Run: run.Name}, nil
			}
		}
	}
	return layer.Rival{}, nil
}

// runsOfSibling first reads the sibling itself if the reader is live. The names of its unrecorded runs
// follow from its status and annotations, which the cache may show as they were earlier.
func (c *controller) runsOfSibling(ctx context.Context, from adapter.Reader, sibling object) ([]layer.Run, error) {
	if !from.Live {
		return c.runs(ctx, from, sibling)
	}
	current, err := untyped.Find(ctx, from, layerKind, sibling.GetNamespace(), sibling.GetName())
	if current == nil {
		return nil, err
	}
	return c.runs(ctx, from, current)
}

// watchSiblings indexes the layers by their locks, and wakes a layer when a sibling's run or spec changes.
func (c *controller) watchSiblings(w *adapter.Wiring[object]) {
	c.layersByLock = w.Index(untyped.Object(layerKind), func(obj client.Object) []string { return []string{c.lockOf(obj.(object)).String()} })
	w.Builder.Watches(untyped.Object(runKind), handler.EnqueueRequestsFromMapFunc(c.wakeSiblingsOfOwner))
	onSpecChange := builder.WithPredicates(predicate.GenerationChangedPredicate{})
	w.Builder.Watches(untyped.Object(layerKind), handler.EnqueueRequestsFromMapFunc(c.wakeSiblings), onSpecChange)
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
		if ref.Kind != layerKind.Kind {
			continue
		}
		owner, _ := untyped.Find(ctx, c.Client, layerKind, run.GetNamespace(), ref.Name)
		if owner != nil {
			requests = append(requests, c.wakeSiblings(ctx, owner)...)
		}
	}
	return requests
}
