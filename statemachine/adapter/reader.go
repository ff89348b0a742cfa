package adapter

import (
	"context"
	"sync/atomic"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/statemachine/internal/kube"
)

// Reader is what Observe reads through.
type Reader struct {
	client.Reader
	// Live is true when reads go past the cache, where field indexes do not exist.
	Live bool

	cached client.Reader
}

// Cached returns a reader of the cache, also in a live observation. Use it for what no write depends on.
func (r Reader) Cached() Reader {
	if r.cached == nil {
		return r
	}
	return Reader{Reader: r.cached}
}

// Get reads an object that may not exist into obj. It returns false and no error only if the object is
// known to be absent. That includes a name that no object can have, such as an empty one or "a/b",
// which a cache would not find and a live client would refuse to ask for.
func Get(ctx context.Context, from client.Reader, namespace, name string, obj client.Object, opts ...client.GetOption) (found bool, err error) {
	return kube.Get(ctx, from, namespace, name, obj, opts...)
}

// Find is [Get] for a typed object, as in Find[corev1.ConfigMap](ctx, from, ns, name). It returns nil
// for one that is absent.
func Find[T any, P interface {
	*T
	client.Object
}](ctx context.Context, from client.Reader, namespace, name string) (P, error) {
	obj := P(new(T))
	found, err := Get(ctx, from, namespace, name, obj)
	if !found {
		return nil, err
	}
	return obj, nil
}

// watchedReader notes whether anything is read through it, and the Secrets among that.
type watchedReader struct {
	client.Reader
	wasUsed atomic.Bool
	secrets kube.KnownSecrets
}

func (r *watchedReader) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	r.wasUsed.Store(true)
	err := r.Reader.Get(ctx, key, obj, opts...)
	if err == nil {
		r.secrets.Note(obj)
	}
	return err
}

func (r *watchedReader) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	r.wasUsed.Store(true)
	err := r.Reader.List(ctx, list, opts...)
	if err == nil {
		r.secrets.Note(list)
	}
	return err
}

// watchedClient is a client that reads through a watchedReader.
type watchedClient struct {
	client.Client
	reader *watchedReader
}

func (c watchedClient) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	return c.reader.Get(ctx, key, obj, opts...)
}

func (c watchedClient) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	return c.reader.List(ctx, list, opts...)
}
