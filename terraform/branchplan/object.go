package branchplan

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

type object = unstructured.Unstructured

const (
	terraformKind = "Terraform"
	sourceKind    = "GitRepository"
)

// The functions of this file that only read take a nil object for an empty one.

// field returns the value at the path, without copying it, or the zero T if there is no T.
func field[T any](u *object, path ...string) T {
	var value any
	if u != nil {
		value, _, _ = unstructured.NestedFieldNoCopy(u.Object, path...)
	}
	typed, _ := value.(T)
	return typed
}

func labelsOf(u *object) map[string]any { return field[map[string]any](u, "metadata", "labels") }

func label(u *object, key string) string { return field[string](u, "metadata", "labels", key) }

func annotation(u *object, key string) string {
	return field[string](u, "metadata", "annotations", key)
}

func refOf(u *object) Ref {
	return Ref{field[string](u, "metadata", "namespace"), field[string](u, "metadata", "name")}
}

func kindOf(u *object) string { return field[string](u, "kind") }

func describe(u *object) string { return kindOf(u) + " " + refOf(u).String() }

// terminating reports whether the object has been deleted, and waits for a finalizer.
func terminating(u *object) bool { return field[string](u, "metadata", "deletionTimestamp") != "" }

// specOf returns the spec itself, so an edit changes the object.
func specOf(u *object) map[string]any { return field[map[string]any](u, "spec") }

// clone copies maps and lists. Unlike DeepCopy it does not panic on an int in a literal.
func clone(tree map[string]any) map[string]any {
	out := make(map[string]any, len(tree))
	for key, value := range tree {
		out[key] = cloneValue(value)
	}
	return out
}

func cloneValue(value any) any {
	switch value := value.(type) {
	case map[string]any:
		return clone(value)
	case []any:
		out := make([]any, len(value))
		for i := range value {
			out[i] = cloneValue(value[i])
		}
		return out
	}
	return value
}

// child returns the map under the key, and puts one there if there is none.
func child(parent map[string]any, key string) map[string]any {
	m, _ := parent[key].(map[string]any)
	if m == nil {
		m = map[string]any{}
		parent[key] = m
	}
	return m
}

// encode is for values that are JSON by construction.
func encode(value any) string {
	raw, _ := json.Marshal(value)
	return string(raw)
}
