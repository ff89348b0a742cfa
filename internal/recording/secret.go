package recording

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func isSecret(v any) bool {
	switch v := v.(type) {
	case *corev1.Secret:
		return v != nil
	case *unstructured.Unstructured:
		return v != nil && v.GetAPIVersion() == "v1" && v.GetKind() == "Secret"
	}
	return false
}

// withoutSecret empties a value that is itself a Secret. Machines must keep Secrets out of inputs
// and decisions; this catches the likeliest slips. Annotations go too, as kubectl copies the data there.
func withoutSecret[T any](v T) T {
	if !isSecret(v) {
		return v
	}
	var empty any
	switch s := any(v).(type) {
	case *corev1.Secret:
		s = s.DeepCopy()
		s.Data, s.StringData, s.Annotations = nil, nil, nil
		empty = s
	case *unstructured.Unstructured:
		s = s.DeepCopy()
		delete(s.Object, "data")
		delete(s.Object, "stringData")
		s.SetAnnotations(nil)
		empty = s
	}
	return empty.(T)
}
