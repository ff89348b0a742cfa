package ocm

import (
	"context"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle/automation"
	"github.com/settle/settle/automation/internal/wire"
	"github.com/settle/settle/internal/binding"
)

// The indexes carry the controller's name, so that one manager can hold several.
func (c *controller) policyIndex() string { return c.Name + ".policyRef" }
func (c *controller) ownerIndex() string  { return c.Name + ".automation" }

func (c *controller) index(ctx context.Context, indexer client.FieldIndexer) error {
	c.indexed = true
	err := indexer.IndexField(ctx, binding.Object(wire.Automation()), c.policyIndex(), func(obj client.Object) []string {
		ref, _ := field(obj, "spec", "policyRef").(string)
		return []string{ref}
	})
	if err != nil {
		return err
	}
	return indexer.IndexField(ctx, binding.Object(wire.Job()), c.ownerIndex(), func(job client.Object) []string {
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

func (c *controller) automationsOfPolicy(ctx context.Context, policy client.Object) []reconcile.Request {
	list := binding.List(wire.Automation())
	err := c.Client.List(ctx, list, client.InNamespace(policy.GetNamespace()),
		client.MatchingFields{c.policyIndex(): policy.GetName()}, client.UnsafeDisableDeepCopy)
	if err != nil {
		log.FromContext(ctx).Error(err, "Could not list the automations of a policy", "policy", client.ObjectKeyFromObject(policy))
	}
	requests := make([]reconcile.Request, len(list.Items))
	for i := range list.Items {
		requests[i].NamespacedName = client.ObjectKeyFromObject(&list.Items[i])
	}
	return requests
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
