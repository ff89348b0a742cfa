package adapter

import (
	"context"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle/statemachine/children"
)

// This file finds the owners that an event on a child concerns.

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// ownerUIDs is the index of children.
func ownerUIDs(obj client.Object) []string {
	if ref := metav1.GetControllerOfNoCopy(obj); ref != nil {
		return []string{string(ref.UID)}
	}
	if uid := obj.GetLabels()[children.OwnerLabel]; uid != "" {
		return []string{uid}
	}
	return nil
}

// ownersOf returns the object's owner, and those that look for an object of its name.
func (c *Children) ownersOf(kind children.Kind, obj client.Object) []client.ObjectKey {
	owners := c.memory.lookingFor(kind.Key(obj.GetNamespace(), obj.GetName()))
	ref := metav1.GetControllerOfNoCopy(obj)
	switch {
	case ref != nil && schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind() == c.ownerKind.Key("", "").GroupKind():
		owner := client.ObjectKey{Name: ref.Name}
		if !c.ownerKind.ClusterScoped {
			owner.Namespace = obj.GetNamespace()
		}
		owners = append(owners, owner)
	case obj.GetLabels()[children.ControllerLabel] == c.env.Name:
		if namespace, name, ok := strings.Cut(obj.GetAnnotations()[children.OwnerAnnotation], "/"); ok {
			owners = append(owners, client.ObjectKey{Namespace: namespace, Name: name})
		}
	}
	return owners
}

func (c *Children) handlerFor(kind children.Kind) handler.EventHandler {
	wakes := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, obj client.Object) (requests []reconcile.Request) {
		for _, owner := range c.ownersOf(kind, obj) {
			requests = append(requests, reconcile.Request{NamespacedName: owner})
		}
		return requests
	})
	return notesDeletes{EventHandler: wakes, note: func(obj client.Object) {
		c.memory.noteDelete(c.ownersOf(kind, obj), kind.Key(obj.GetNamespace(), obj.GetName()))
	}}
}

// notesDeletes calls note before it wakes anyone for a deletion.
type notesDeletes struct {
	handler.EventHandler
	note func(client.Object)
}

func (h notesDeletes) Delete(ctx context.Context, e event.DeleteEvent, q queue) {
	h.note(e.Object)
	h.EventHandler.Delete(ctx, e, q)
}
