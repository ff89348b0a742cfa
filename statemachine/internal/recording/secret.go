package recording

import (
	"maps"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Machines must keep the values of Secrets out of inputs and decisions. This file catches the slips:
// it finds a Secret anywhere in a value, and empties it. Its annotations go too, as kubectl copies
// the data there.

// IsSecret reports whether v is a pointer to a Secret, typed or not.
func IsSecret(v any) bool {
	switch v := v.(type) {
	case *corev1.Secret:
		return v != nil
	case *unstructured.Unstructured:
		return v != nil && isSecretTree(v.Object)
	case *metav1.PartialObjectMetadata:
		return v != nil && v.APIVersion == "v1" && v.Kind == "Secret"
	}
	return false
}

func isSecretTree(tree map[string]any) bool {
	return tree["apiVersion"] == "v1" && tree["kind"] == "Secret"
}

// isSecretStruct knows client-go's type by name, because this package must not import it.
func isSecretStruct(v reflect.Value) bool {
	switch t := v.Type(); {
	case t == reflect.TypeFor[corev1.Secret]():
		return true
	case t == reflect.TypeFor[metav1.PartialObjectMetadata]():
		return v.FieldByName("APIVersion").String() == "v1" && v.FieldByName("Kind").String() == "Secret"
	default:
		return t.Name() == "SecretApplyConfiguration" && t.PkgPath() == "k8s.io/client-go/applyconfigurations/core/v1"
	}
}

// withoutSecrets returns v with each Secret that JSON would show emptied, and whether there was one.
// It copies what leads to a Secret, and shares the rest with v.
func withoutSecrets[T any](v T) (T, bool) {
	found := (&emptier{}).empty(reflect.ValueOf(&v).Elem(), false)
	return v, found
}

// emptier walks through a value.
type emptier struct {
	unexported bool      // it goes through unexported fields too
	path       []uintptr // the pointers and maps being followed, to end cycles
}

// empty edits v, which must be a private copy that can be set.
func (e *emptier) empty(v reflect.Value, inSecret bool) (changed bool) {
	if kind := v.Kind(); kind == reflect.Pointer || kind == reflect.Map {
		// A struct and its first field share an address, so only a third visit is surely a cycle.
		if first := slices.Index(e.path, v.Pointer()); first >= 0 && slices.Contains(e.path[first+1:], v.Pointer()) {
			return false
		}
		e.path = append(e.path, v.Pointer())
		defer func() { e.path = e.path[:len(e.path)-1] }()
	}
	switch v.Kind() {
	case reflect.Struct:
		return e.emptyInFields(v, inSecret || isSecretStruct(v))
	case reflect.Pointer, reflect.Interface:
		return !v.IsNil() && e.emptyBehind(v, inSecret)
	case reflect.Slice, reflect.Array:
		return isComposite(v.Type().Elem()) && e.emptyInItems(v)
	case reflect.Map:
		return isComposite(v.Type().Elem()) && e.emptyInEntries(v)
	}
	return false
}

func isComposite(t reflect.Type) bool {
	return slices.Contains([]reflect.Kind{reflect.Struct, reflect.Pointer, reflect.Interface, reflect.Slice, reflect.Array, reflect.Map}, t.Kind())
}

func copyOf(v reflect.Value) reflect.Value {
	c := reflect.New(v.Type()).Elem()
	c.Set(v)
	return c
}

// settableField returns a field of a struct that can be set, even if it is not exported.
func settableField(v reflect.Value, i int) reflect.Value {
	return reflect.NewAt(v.Field(i).Type(), v.Field(i).Addr().UnsafePointer()).Elem()
}

func (e *emptier) emptyInFields(v reflect.Value, inSecret bool) (changed bool) {
	for i := range v.NumField() {
		declared := v.Type().Field(i)
		if declared.Tag.Get("json") == "-" || !declared.IsExported() && !declared.Anonymous && !e.unexported {
			continue
		}
		field := settableField(v, i)
		switch {
		case field.Type() == reflect.TypeFor[time.Time]():
		case inSecret && slices.Contains([]string{"Data", "StringData", "Annotations"}, declared.Name):
			changed = changed || !field.IsZero()
			field.SetZero()
		case e.empty(field, inSecret):
			changed = true
		}
	}
	return changed
}

func (e *emptier) emptyBehind(v reflect.Value, inSecret bool) bool {
	target := copyOf(v.Elem())
	if !e.empty(target, inSecret) {
		return false
	}
	if v.Kind() == reflect.Pointer {
		target = target.Addr()
	}
	v.Set(target)
	return true
}

func (e *emptier) emptyInItems(v reflect.Value) (changed bool) {
	for i := range v.Len() {
		item := copyOf(v.Index(i))
		if !e.empty(item, false) {
			continue
		}
		if !changed && v.Kind() == reflect.Slice {
			v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
		}
		v.Index(i).Set(item)
		changed = true
	}
	return changed
}

func (e *emptier) emptyInEntries(v reflect.Value) (changed bool) {
	if tree, ok := v.Interface().(map[string]any); ok && isSecretTree(tree) {
		v.Set(reflect.ValueOf(emptySecretTree(tree)))
		return true
	}
	original := copyOf(v)
	for key, value := range original.Seq2() {
		value = copyOf(value)
		if !e.empty(value, false) {
			continue
		}
		if !changed {
			v.Set(reflect.MakeMapWithSize(v.Type(), original.Len()))
			for k, entry := range original.Seq2() {
				v.SetMapIndex(k, entry)
			}
		}
		v.SetMapIndex(key, value)
		changed = true
	}
	return changed
}

func emptySecretTree(tree map[string]any) map[string]any {
	tree = maps.Clone(tree)
	delete(tree, "data")
	delete(tree, "stringData")
	if metadata, ok := tree["metadata"].(map[string]any); ok {
		metadata = maps.Clone(metadata)
		delete(metadata, "annotations")
		tree["metadata"] = metadata
	}
	return tree
}
