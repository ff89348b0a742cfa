package adapter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/internal/driver"
)

// Reconciler connects a machine to objects of type T, a pointer to an API type or to an
// Unstructured. T needs no methods of ours. Do not change or copy a Reconciler after its first use.
type Reconciler[T client.Object, O, R any] struct {
	Env
	Machine statemachine.Machine[O, R]

	// DefaultName is the name if Env has none. Empty means the object's kind in lower case.
	DefaultName string

	// Object gives the kind when T is unstructured. Leave it nil otherwise.
	Object T

	// Observe builds the machine's view from the object and from what it reads through the reader.
	// It must not change the object. If the object is gone, which only a machine with RunWhenGone
	// sees, it has a namespace and a name but no UID. Nil hands over the object itself, if O is T.
	Observe func(ctx context.Context, from Reader, obj T) (O, error)

	// Do performs an action of the machine's own. The common actions of this package never reach
	// it, so it may be nil. Wrap an error in reconcile.TerminalError to stop the retries.
	Do func(ctx context.Context, on *Target[T], action statemachine.Action) (any, error)

	// Load reads the stored status from the object, and Save puts one into a copy of it: under
	// status, into annotations, or both. The adapter sends what differs, status first. Those are two
	// writes, so keep records in one of the two places. If both are nil, all is kept in Annotation.
	Load func(obj T) (statemachine.Status[R], error)
	Save func(obj T, status statemachine.Status[R]) error

	// Annotation holds the status if Load and Save are nil. The zero value is the default key, under which the status
	// bears the reconciler's name. An object with the status of another name then stops, with an event.
	Annotation Annotation[R]
	// IgnoreDamage takes a status that Load cannot read for that of a new object, and overwrites it.
	// Set it only if the status does nothing but report. By default such an object stops, with an event.
	IgnoreDamage bool

	// Report puts a decision's Report into a copy of the object, and says whether that has changed it.
	// It must leave alone what Save sets. Nil drops reports.
	Report func(obj T, report any) (changed bool)
	// Pruned, if set, is told the fields that the server has dropped from a store, such as "status.url".
	Pruned func(obj T, fields []string)

	// Children, if set, performs the actions of a children.Plan, and Builder adds its watches.
	Children *Children

	// TrustReplies lets the server's replies stand in for new reads of the object. A pass then reads it live
	// only once, unless a write of it is refused or five seconds pass, and a cache that is behind the
	// controller's own write starts no work. Leave it off if other writers race with your actions.
	TrustReplies bool

	// Reread makes a live observation read the object again after Observe, and start over if it has
	// changed. Set it when another writer updates the object and then something that Observe reads.
	Reread bool

	// Timeout bounds the time in which a pass may start and run actions. Zero means no bound beyond
	// the context's. Saving the outcomes may take a few seconds more.
	Timeout time.Duration

	once         sync.Once
	invalid      error
	controller   driver.Controller
	inAnnotation bool // the status is in Annotation, which no other reconciler shares
	troubled     troubledObjects[R]
	recent       recentObjects
	warned       warnOnce
	metrics      *controllerMetrics
	spareHosts   sync.Pool
}

// Builder completes Env from the manager and returns a builder that watches T. Add the other
// watches, then call its Complete with r.
func (r *Reconciler[T, O, R]) Builder(mgr manager.Manager) (*builder.Builder, error) {
	if err := r.checkObject(); err != nil {
		return nil, err
	}
	r.Env = r.WithManager(mgr, cmp.Or(r.DefaultName, r.kind()))
	if err := r.Validate(); err != nil {
		return nil, err
	}
	if err := mgr.Add(manager.RunnableFunc(r.finishAtStop)); err != nil {
		return nil, err
	}
	b := builder.ControllerManagedBy(mgr).Named(r.Name).For(r.newObject())
	if r.Children == nil {
		return b, nil
	}
	if err := r.Children.watch(mgr, b, &r.Env, r.newObject()); err != nil {
		return nil, fmt.Errorf("adapter: %w", err)
	}
	return b, nil
}

// Validate reports a missing field, so that a program can fail at start-up. Builder and every pass
// call it too.
func (r *Reconciler[T, O, R]) Validate() error {
	r.once.Do(func() { r.invalid = r.init() })
	return r.invalid
}

func (r *Reconciler[T, O, R]) init() error {
	if err := r.checkObject(); err != nil {
		return err
	}
	switch {
	case r.Client == nil || r.Live == nil:
		return errors.New("adapter: Env.Client and Env.Live are required; Builder takes them from a manager")
	case r.Machine.Decide == nil:
		return errors.New("adapter: Machine.Decide is required")
	case r.Observe == nil && reflect.TypeFor[O]() != reflect.TypeFor[T]():
		return errors.New("adapter: Observe is required unless the machine observes the object itself")
	case (r.Load == nil) != (r.Save == nil):
		return errors.New("adapter: set both Load and Save, or neither")
	}
	if r.Observe == nil {
		r.Observe = func(_ context.Context, _ Reader, obj T) (O, error) { return any(obj).(O), nil }
	}
	r.Name = cmp.Or(r.Name, r.DefaultName, r.kind())
	if r.Load == nil {
		r.storeInAnnotation()
	}
	r.controller.Name = r.Name
	r.controller.Clock = time.Now
	r.controller.StopGrace = r.StopGrace
	if r.Clock != nil {
		r.controller.Clock = r.Clock.Now
	}
	r.metrics = metricsOf(r.Name)
	return nil
}

// storeInAnnotation signs the status under the default key, which a second machine on the object would use too.
func (r *Reconciler[T, O, R]) storeInAnnotation() {
	var writer string
	if r.Annotation == "" {
		writer = r.Name
	}
	r.inAnnotation = true
	r.Load = func(obj T) (statemachine.Status[R], error) { return r.Annotation.load(obj, writer) }
	r.Save = func(obj T, s statemachine.Status[R]) error { return r.Annotation.save(obj, s, writer) }
}

func (r *Reconciler[T, O, R]) checkObject() error {
	if reflect.TypeFor[T]().Kind() != reflect.Pointer {
		return errors.New("adapter: T must be a pointer to an API type or to an Unstructured")
	}
	if r.kind() == "" {
		return errors.New("adapter: Object must give the apiVersion and kind of an unstructured object")
	}
	return nil
}

func (r *Reconciler[T, O, R]) kind() string {
	obj := r.newObject()
	if _, ok := any(obj).(runtime.Unstructured); ok {
		return strings.ToLower(obj.GetObjectKind().GroupVersionKind().Kind)
	}
	return strings.ToLower(reflect.TypeFor[T]().Elem().Name())
}

func (r *Reconciler[T, O, R]) newObject() T {
	var none T
	if any(r.Object) == any(none) {
		return reflect.New(reflect.TypeFor[T]().Elem()).Interface().(T)
	}
	return r.Object.DeepCopyObject().(T)
}

// Reconcile makes one pass over the named object.
//
// It never returns a delay beside an error, since controller-runtime would drop the delay. When a
// pass fails and also wants waking, it logs the error and returns the earlier of that wake and its
// own back-off.
func (r *Reconciler[T, O, R]) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	if err := r.Validate(); err != nil {
		return reconcile.Result{}, reconcile.TerminalError(err)
	}
	h := r.newHost(req.NamespacedName)
	result, err := r.run(ctx, h)
	r.recycle(h)
	return result, err
}

// ReconcileObject is Reconcile for an existing reconciler that has already read the object and hands
// over one part of its work. The pass starts from obj, and leaves in it the latest version that it
// read or wrote, so call it before changing obj in memory. Conditions of other types, and fields
// that Save does not set, are kept.
func (r *Reconciler[T, O, R]) ReconcileObject(ctx context.Context, obj T) (reconcile.Result, error) {
	if err := r.Validate(); err != nil {
		return reconcile.Result{}, reconcile.TerminalError(err)
	}
	h := r.newHost(client.ObjectKeyFromObject(obj))
	h.Object = obj
	h.fromCaller = true
	h.hasObject = true
	result, err := r.run(ctx, h)
	if !h.gone {
		reflect.ValueOf(obj).Elem().Set(reflect.ValueOf(h.Object).Elem())
	}
	r.recycle(h)
	return result, err
}
