package controller

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/statemachine/children"
	"github.com/settle/settle/statemachine/controller/internal/status"
	"github.com/settle/settle/statemachine/internal/executor"
	"github.com/settle/settle/statemachine/internal/family"
)

// Setup adds the controller to a manager, whose scheme must know T and the declared kinds. It may be called
// for any number of managers.
func (c *Controller[T]) Setup(mgr manager.Manager) error {
	_, err := c.Build(mgr)
	return err
}

// Build is Setup, and also returns the reconciler that the manager will call.
func (c *Controller[T]) Build(mgr manager.Manager) (reconcile.Reconciler, error) {
	if err := c.validate(); err != nil {
		return nil, err
	}
	layout := c.layout.For(status.Keeper{Name: c.name(), FormerNames: c.formerNames, UndoesSteps: c.finalizers != nil})
	r := &running[T]{Controller: c, layout: layout}
	r.reconciler = &adapter.Reconciler[T, Input[T], Records]{
		Env: c.env, Machine: c.Machine(), Timeout: c.timeout, TrustReplies: true, Children: c.newChildren(),
		Observe: r.observe, Do: r.perform, Pruned: r.notePruned,
		Load:   func(obj T) (statemachine.Status[Records], error) { return layout.Load(obj) },
		Save:   func(obj T, s statemachine.Status[Records]) error { return layout.Save(obj, s) },
		Report: func(obj T, report any) bool { return layout.Report(obj, report) },
	}
	r.reconciler.Children.Generators = r.cleanedGenerators()
	b, err := r.reconciler.Builder(mgr)
	if err != nil {
		return nil, err
	}
	if err := r.watch(mgr); err != nil {
		return nil, fmt.Errorf("controller: %w", err)
	}
	for _, customize := range c.customize {
		customize(b)
	}
	return r, b.Complete(r)
}

// watch tells the executor all that the controller reads beside its children.
func (r *running[T]) watch(mgr manager.Manager) error {
	for _, declared := range r.references {
		if err := r.watchReferences(mgr, declared); err != nil {
			return err
		}
	}
	for _, declared := range r.selections {
		selected, err := r.reconciler.Children.Executor().Select(declared.example)
		if err != nil {
			return err
		}
		r.selected = append(r.selected, selected)
	}
	if r.drivers == nil {
		return nil
	}
	return r.reconciler.Children.Executor().Manage(r.drivers, r.clusterID)
}

// watchReferences sees to it that an event on an object wakes the owners that refer to it.
func (r *running[T]) watchReferences(mgr manager.Manager, declared reference[T]) error {
	kind, err := executor.KindOf(declared.example, mgr.GetScheme(), mgr.GetRESTMapper())
	if err != nil {
		return err
	}
	wakes, err := r.reconciler.Referrers(context.Background(), mgr, func(obj T) (names []client.ObjectKey) {
		for _, key := range declared.keysOf(obj, kind) {
			names = append(names, client.ObjectKey{Namespace: key.Namespace, Name: key.Name})
			if kind.Absent {
				// The kind may turn out to have no namespace.
				names = append(names, client.ObjectKey{Name: key.Name})
			}
		}
		return names
	})
	if err != nil {
		return err
	}
	return r.reconciler.Children.Executor().Refer(declared.example, wakes)
}

func (c *Controller[T]) newChildren() *adapter.Children {
	return &adapter.Children{Owns: c.owns, OwnsElsewhere: c.ownsElsewhere, FormerNames: c.formerNames}
}

func newObject[T client.Object]() T { return reflect.New(reflect.TypeFor[T]().Elem()).Interface().(T) }

// running is a controller in one manager.
type running[T client.Object] struct {
	*Controller[T]
	reconciler *adapter.Reconciler[T, Input[T], Records]
	layout     *status.Layout
	// selected has one for each of the selections.
	selected []*executor.Selection
	// pruned holds, by client.ObjectKey, the fields that a pass has just found to be pruned.
	pruned sync.Map
}

// Reconcile makes a pass, and a second one to report a field that the first has found to be pruned.
func (r *running[T]) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	if err := r.reconciler.Children.Executor().ReleaseAbandoned(ctx, req.NamespacedName); err != nil {
		return reconcile.Result{}, err
	}
	result, err := r.reconciler.Reconcile(ctx, req)
	if _, found := r.pruned.Load(req.NamespacedName); !found {
		return result, err
	}
	defer r.pruned.Delete(req.NamespacedName)
	return r.reconciler.Reconcile(ctx, req)
}

func (r *running[T]) notePruned(obj T, fields []string) {
	stored, _ := r.layout.Load(obj) // The adapter has just loaded it.
	reported := prunedIn(stored.Conditions)
	if slices.ContainsFunc(fields, func(field string) bool { return !slices.Contains(reported, field) }) {
		r.pruned.Store(client.ObjectKeyFromObject(obj), fields)
	}
}

func (r *running[T]) perform(ctx context.Context, on *adapter.Target[T], action statemachine.Action) (any, error) {
	value, err := r.callProgram(ctx, on, action)
	return value, r.withoutSecretValues(ctx, on.Object, err)
}

func (c *Controller[T]) callProgram(ctx context.Context, on *adapter.Target[T], action statemachine.Action) (any, error) {
	switch a := action.(type) {
	case family.CleanUp:
		return nil, c.cleanUps[a.Finalizer](ctx, on.Object.DeepCopyObject().(T))
	case children.RunStep:
		return nil, c.steps[a.Name](ctx, on.Object.DeepCopyObject().(T))
	}
	if c.do == nil {
		return nil, reconcile.TerminalError(fmt.Errorf("nothing performs a %T: give the controller a function with Do", action))
	}
	return c.do(ctx, on, action)
}
