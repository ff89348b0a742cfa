package adapter

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Reader is what Observe reads through.
type Reader struct {
	client.Reader
	// Live is true when reads go past the cache, where field indexes do not exist.
	Live bool
}

// Find reads a typed object that may not exist, as in Find[corev1.ConfigMap](ctx, from, ns, name).
// It returns nil and no error only if the object is known to be absent.
func Find[T any, P interface {
	*T
	client.Object
}](ctx context.Context, from client.Reader, namespace, name string) (P, error) {
	obj := P(new(T))
	if err := from.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, obj); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return obj, nil
}
