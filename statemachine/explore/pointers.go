package explore

import (
	"errors"
	"reflect"
	"time"

	"github.com/settle/settle/statemachine/internal/content"
)

// hasPointers reports whether a comparable type can refer to memory that all its copies share.
func hasPointers(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Pointer:
		return t != reflect.TypeFor[*time.Location]()
	case reflect.Interface:
		return true
	case reflect.Array:
		return hasPointers(t.Elem())
	case reflect.Struct:
		for i := range t.NumField() {
			if hasPointers(t.Field(i).Type) {
				return true
			}
		}
	}
	return false
}

var errSharedWrite = errors.New("explore: a function of the model changes the world through a pointer in it. " +
	"That changes every state at once, so the search would prove nothing: keep the value itself in the world")

// guardPointers returns the edit with a check that the world it started from is left as it was.
func guardPointers[W any](edit func(*W)) func(*W) {
	return func(w *W) {
		original := *w
		before := content.Of(original, nil)
		edit(w)
		if content.Of(original, nil) != before {
			panic(modelError{errSharedWrite})
		}
	}
}
