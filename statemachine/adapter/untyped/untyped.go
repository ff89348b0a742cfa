// Package untyped helps a controller to work on another project's CRDs without importing its types. It
// keeps the objects unstructured, so that fields which it does not know survive.
package untyped

import (
	"context"
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/statemachine/adapter"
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

// Find reads an object of the kind, as [adapter.Get] does. It returns nil and no error only if the object is
// known to be absent.
func Find(ctx context.Context, from client.Reader, kind schema.GroupVersionKind, namespace, name string, opts ...client.GetOption) (*unstructured.Unstructured, error) {
	u := Object(kind)
	found, err := adapter.Get(ctx, from, namespace, name, u, opts...)
	if !found {
		return nil, err
	}
	return u, nil
}

// Encode returns the object that value stands for, which is a struct or a map with an apiVersion and a kind.
func Encode(value any) (*unstructured.Unstructured, error) {
	raw, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	u := &unstructured.Unstructured{}
	if err := u.UnmarshalJSON(raw); err != nil {
		return nil, err
	}
	return u, nil
}

// Field returns the value at the path, without copying it. It returns the zero T for a nil object, and for
// a value that is absent or of another type. So use Decode for a setting whose misspelling must not pass for "off".
func Field[T any](u *unstructured.Unstructured, path ...string) T {
	var value any
	if u != nil {
		value, _, _ = unstructured.NestedFieldNoCopy(u.Object, path...)
	}
	typed, _ := value.(T)
	return typed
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
