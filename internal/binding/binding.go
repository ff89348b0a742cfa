// Package binding holds what the bindings share for working with other projects' CRDs.
package binding

import (
	"encoding/json"
	"fmt"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"
)

// Object returns an empty object of the kind.
func Object(kind schema.GroupVersionKind) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	u.SetGroupVersionKind(kind)
	return u
}

// Named returns an object of the kind that has only a namespace and a name.
func Named(kind schema.GroupVersionKind, namespace, name string) *unstructured.Unstructured {
	u := Object(kind)
	u.SetNamespace(namespace)
	u.SetName(name)
	return u
}

// List returns an empty list of the kind.
func List(kind schema.GroupVersionKind) *unstructured.UnstructuredList {
	l := &unstructured.UnstructuredList{}
	l.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	return l
}

// Decode fills into from a top-level field of u, such as "spec", and leaves it alone if the field is
// absent. Integers stay exact, and an error names the path of the value that does not fit.
func Decode(u *unstructured.Unstructured, field string, into any) error {
	raw, err := json.Marshal(u.Object[field])
	if err == nil {
		err = kjson.Unmarshal(raw, into)
	}
	if err != nil {
		return fmt.Errorf("%s of %s %s: %w", field, u.GetKind(), u.GetName(), err)
	}
	return nil
}

// Rule returns the permission to use the verbs on one resource.
func Rule(group, resource string, verbs ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: verbs}
}

// EventRule returns the permission that the adapter needs to send events.
func EventRule() rbacv1.PolicyRule { return Rule("events.k8s.io", "events", "create", "patch") }
