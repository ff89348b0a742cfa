package adapter

import (
	"context"
	"io"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// Env is what a reconciler takes from the program around it. With a manager the zero value is
// enough; without one, set Client and Live.
type Env struct {
	// Name identifies the controller in metrics, events and recordings. Empty means the object's
	// kind in lower case.
	Name string
	// Client makes the cached reads and the writes.
	Client client.Client
	// Live reads past the cache, as the manager's API reader does.
	Live client.Reader
	// Events receives the decisions' events. Nil, without a manager, drops them.
	Events EventSink
	// Clock gives decisions their time. Nil is the real clock.
	Clock clock.PassiveClock
	// Selector limits the reconciler to objects with matching labels, so that several operators can
	// share a kind. Any other object is left alone, and does not count as gone. Nil matches all.
	Selector labels.Selector
	// Recording, if set, receives each input and decision as a line of JSON, for machinetest.Replay.
	// Reconcilers may share one writer. A failure to record is logged and stops nothing.
	Recording io.Writer
	// StopGrace is how long a running write may go on once the manager stops, so that its outcome can
	// be stored. Zero means 20 seconds, and a negative value no time at all. Keep it ten seconds under
	// both the manager's GracefulShutdownTimeout and the pod's termination grace period.
	StopGrace time.Duration
}

// Now returns the time by the Clock, or by the real one if that is nil.
func (e Env) Now() time.Time {
	if e.Clock == nil {
		return time.Now()
	}
	return e.Clock.Now()
}

// EventSink is the part of an events.k8s.io recorder that the adapter uses.
type EventSink interface {
	Eventf(regarding, related runtime.Object, eventtype, reason, action, note string, args ...any)
}

// WithManager returns the Env with what it lacks taken from the manager, and with the given name if
// it has none. Unlike the manager's own client, that Client reads unstructured objects from the cache.
func (e Env) WithManager(mgr manager.Manager, name string) Env {
	if e.Name == "" {
		e.Name = name
	}
	if e.Client == nil {
		e.Client = cachedClient{mgr.GetClient(), mgr.GetCache()}
	}
	if e.Live == nil {
		e.Live = mgr.GetAPIReader()
	}
	if e.Events == nil {
		e.Events = mgr.GetEventRecorder(e.Name)
	}
	return e
}

// cachedClient leaves typed reads to the manager's client, which knows the kinds not to cache.
type cachedClient struct {
	client.Client
	cache client.Reader
}

func (c cachedClient) reader(obj runtime.Object) client.Reader {
	if _, ok := obj.(runtime.Unstructured); ok {
		return c.cache
	}
	return c.Client
}

func (c cachedClient) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	return c.reader(obj).Get(ctx, key, obj, opts...)
}

func (c cachedClient) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	return c.reader(list).List(ctx, list, opts...)
}
