package content

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// Lost returns the path, under root, of a field that has a value in before and none in after, or ""
// if there is no such field. A value that was only changed, such as a rounded time, is not lost.
func Lost[T any](before, after T, root string) string {
	return lost(reflect.ValueOf(&before).Elem(), reflect.ValueOf(&after).Elem(), root, 0)
}

// maxDepth ends the walk through a value that refers to itself.
const maxDepth = 64

func lost(before, after reflect.Value, path string, depth int) string {
	switch {
	case isEmpty(before) || depth > maxDepth:
		return ""
	case !after.IsValid():
		return path
	case before.Type() != after.Type():
		return "" // in a field of type any, JSON changes the type
	}
	switch before.Kind() {
	case reflect.Pointer, reflect.Interface:
		if after.IsNil() {
			return path
		}
		return lost(before.Elem(), after.Elem(), path, depth+1)
	case reflect.Struct:
		if !EncodesItself(before.Type()) {
			return lostField(before, after, path, depth)
		}
	case reflect.Slice, reflect.Array:
		// With another length or order, Save has chosen what to keep, and items cannot be paired.
		if before.Len() == after.Len() {
			return lostItem(before, after, path, depth)
		}
	case reflect.Map:
		if before.Len() == after.Len() {
			return lostEntry(before, after, path, depth)
		}
	}
	if isEmpty(after) {
		return path
	}
	return ""
}

// EncodesItself is true of types such as times and quantities, whose fields are their own business.
func EncodesItself(t reflect.Type) bool {
	pointer := reflect.PointerTo(t)
	return pointer.Implements(reflect.TypeFor[json.Marshaler]()) || pointer.Implements(reflect.TypeFor[encoding.TextMarshaler]())
}

func isEmpty(v reflect.Value) bool {
	if kind := v.Kind(); kind == reflect.Slice || kind == reflect.Map {
		return v.Len() == 0
	}
	return !v.IsValid() || v.IsZero()
}

func lostField(before, after reflect.Value, path string, depth int) string {
	for i := range before.NumField() {
		if found := lost(before.Field(i), after.Field(i), path+"."+before.Type().Field(i).Name, depth+1); found != "" {
			return found
		}
	}
	return ""
}

func lostItem(before, after reflect.Value, path string, depth int) string {
	path += "[]"
	for i := range before.Len() {
		if found := lost(before.Index(i), after.Index(i), path, depth+1); found != "" {
			return found
		}
	}
	return ""
}

func lostEntry(before, after reflect.Value, path string, depth int) string {
	path += "[]"
	keys := before.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	for _, key := range keys {
		if found := lost(before.MapIndex(key), after.MapIndex(key), path, depth+1); found != "" {
			return found
		}
	}
	return ""
}
