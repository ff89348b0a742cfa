package ocm

import (
	"context"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle/automation"
	"github.com/settle/settle/automation/internal/wire"
	"github.com/settle/settle/statemachine/adapter/untyped"
)

// ownerIndex carries the controller's name, so that one manager can hold several.
func (c *controller) ownerIndex() string { return "settle." + c.Name + ".owner" }

func (c *controller) index(ctx context.Context, indexer client.FieldIndexer) error {
	c.indexed = true
	return indexer.IndexField(ctx, untyped.Object(wire.Job()), c.ownerIndex(), func(job client.Object) []string {
		if name, _ := automation.OwnerOf(job); name != "" && matters(job) {
			return []string{name}
		}
		return nil
	})
}

func automationOfJob(_ context.Context, job client.Object) []reconcile.Request {
	name, _ := automation.OwnerOf(job)
	if name == "" {
		return nil
	}
	return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: job.GetNamespace(), Name: name}}}
}

func policyOf(obj *object) []client.ObjectKey {
	name, _ := field(obj, "spec", "policyRef").(string)
	return []client.ObjectKey{{Namespace: obj.GetNamespace(), Name: name}}
}

func policyChanged(e event.UpdateEvent) bool {
	differs := func(path ...string) bool {
		return !reflect.DeepEqual(field(e.ObjectOld, path...), field(e.ObjectNew, path...))
	}
	// A watch that was interrupted shows a replaced policy as an update.
	return differs("metadata", "uid") || differs("spec", "disabled") || differs("status", "status")
}

// field returns a value of an unstructured object without copying it, or nil.
func field(obj client.Object, path ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(obj.(*object).Object, path...)
	return value
}
