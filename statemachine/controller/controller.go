package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/statemachine/controller/internal/status"
	"github.com/settle/settle/statemachine/internal/remote"
)

// Controller describes a controller for objects of the type T. Make one with [For] or [ForMachine]. Its
// methods return it, so that they can be chained; a mistake in one is reported by Setup.
//
// T is a pointer to an API type whose status has "conditions" as []metav1.Condition. The fields "state" and
// "observedGeneration" are kept too, if it has them.
type Controller[T client.Object] struct {
	machine statemachine.Machine[Input[T], Records]
	layout  *status.Layout
	errs    []error
	// listsConditions means that a condition goes when the decision no longer lists it.
	listsConditions bool
	formerNames     []string

	owns, ownsElsewhere []client.Object
	references          []reference[T]
	selections          []selection[T]
	drivers             []remote.Driver
	clusterID           string
	finalizers          []string
	cleanUps, steps     map[string]func(context.Context, T) error
	generators          map[string]generator
	do                  func(context.Context, *adapter.Target[T], statemachine.Action) (any, error)
	isPaused            func(T) bool
	env                 adapter.Env
	timeout             time.Duration
	customize           []func(*builder.Builder)
}

// generator returns the values of a Secret by their key.
type generator = func(context.Context, client.Object) (map[string][]byte, error)

// reference is a kind that objects refer to.
type reference[T client.Object] struct {
	example client.Object
	keys    func(T) []client.ObjectKey
}

// For starts a controller with its decision, which must be pure. It is not called for an object that is being deleted.
// A condition that the decision has listed goes when it no longer lists it.
func For[T client.Object](decide func(Input[T]) Decision) *Controller[T] {
	var m statemachine.Machine[Input[T], statemachine.NoRecords]
	if decide != nil {
		m.Decide = func(in statemachine.Input[Input[T], statemachine.NoRecords]) Decision { return decide(in.Observed) }
	}
	c := ForMachine(m)
	c.listsConditions = true
	return c
}

// ForMachine is [For] for a machine that has a rule table or records. The records are kept in the status
// field with the JSON name "records", which must have the type R. As in any machine, a condition stays until a
// decision lists it as absent.
func ForMachine[T client.Object, R any](m statemachine.Machine[Input[T], R]) *Controller[T] {
	c := &Controller[T]{
		machine:  withRecordsAsJSON(m),
		cleanUps: map[string]func(context.Context, T) error{}, steps: map[string]func(context.Context, T) error{},
		generators: map[string]generator{},
	}
	var records reflect.Type
	if m.Record != nil {
		records = reflect.TypeFor[R]()
	}
	var err error
	c.layout, err = status.Of(reflect.TypeFor[T](), records)
	c.errs = append(c.errs, err)
	c.require(m.Decide != nil, "the decision is nil")
	c.require(!m.TrustCache && !m.RunWhenGone, "a machine with TrustCache or RunWhenGone needs an adapter.Reconciler")
	return c
}

func (c *Controller[T]) require(holds bool, format string, args ...any) {
	if !holds {
		c.errs = append(c.errs, fmt.Errorf(format, args...))
	}
}

func (c *Controller[T]) validate() error {
	if c.layout == nil && c.errs == nil {
		return errors.New("controller: make a Controller with For or ForMachine")
	}
	if err := errors.Join(c.errs...); err != nil {
		return fmt.Errorf("controller: %w", err)
	}
	return nil
}

// Owns declares kinds of children in the object's namespace, by an empty object of each. A kind whose CRD is
// absent is watched once that has come.
func (c *Controller[T]) Owns(kinds ...client.Object) *Controller[T] {
	c.owns = append(c.owns, kinds...)
	return c
}

// OwnsElsewhere is Owns for kinds whose children may also be in another namespace, or of cluster scope. Such
// a child is tracked by a label, and removed under a finalizer.
func (c *Controller[T]) OwnsElsewhere(kinds ...client.Object) *Controller[T] {
	c.ownsElsewhere = append(c.ownsElsewhere, kinds...)
	return c
}

// Refers declares an object that the decision reads and does not own, such as a Secret that the spec names.
// It is in the owner's namespace, or of cluster scope. The function returns its name, or "" for none.
// If the manager's cache does not show it, the controller polls the server for it.
func (c *Controller[T]) Refers(kind client.Object, name func(T) string) *Controller[T] {
	c.require(name != nil, "Refers has a nil function")
	return c.RefersToAll(kind, func(obj T) []client.ObjectKey {
		return []client.ObjectKey{{Namespace: obj.GetNamespace(), Name: name(obj)}}
	})
}

// RefersToAll is Refers for any number of objects, in any namespace. Mind that whoever can write the spec can
// then make the operator read them.
func (c *Controller[T]) RefersToAll(kind client.Object, keys func(T) []client.ObjectKey) *Controller[T] {
	c.require(keys != nil, "RefersToAll has a nil function")
	c.references = append(c.references, reference[T]{kind, keys})
	return c
}

// Finalizer calls cleanUp when the object is deleted, until it succeeds. The finalizer is stored before any other
// action. So cleanUp may find that there is nothing to undo, and must be safe to repeat. It may answer with [NotYet].
//
// The controller takes it to undo its steps. So they run again for an object that is restored from a backup.
func (c *Controller[T]) Finalizer(name string, cleanUp func(context.Context, T) error) *Controller[T] {
	c.errs = append(c.errs, validation.ValidateFinalizerName(name, field.NewPath("Finalizer")).ToAggregate())
	c.require(cleanUp != nil && c.cleanUps[name] == nil, "the finalizer %q has a nil function, or is declared twice", name)
	c.finalizers = append(c.finalizers, name)
	c.cleanUps[name] = cleanUp
	return c
}

// Step gives the function for a children.Step. It may answer with [NotYet].
func (c *Controller[T]) Step(name string, run func(context.Context, T) error) *Controller[T] {
	c.require(run != nil && c.steps[name] == nil, "the step %q has a nil function, or is declared twice", name)
	c.steps[name] = run
	return c
}

// Generator gives the function for a children.Generate. It returns a Secret's values by their key.
func (c *Controller[T]) Generator(name string, generate func(context.Context, T) (map[string][]byte, error)) *Controller[T] {
	c.require(generate != nil && c.generators[name] == nil, "the generator %q has a nil function, or is declared twice", name)
	c.generators[name] = func(ctx context.Context, obj client.Object) (map[string][]byte, error) { return generate(ctx, obj.(T)) }
	return c
}

// Do gives the function that performs the decision's own actions and queries, as in an adapter.Reconciler.
func (c *Controller[T]) Do(do func(context.Context, *adapter.Target[T], statemachine.Action) (any, error)) *Controller[T] {
	c.do = do
	return c
}

// PausedWhen pauses the controller. While the function returns true, it writes only the status and its records.
// Deletion still works, and so does a person's annotation retain on a child.
func (c *Controller[T]) PausedWhen(isPaused func(T) bool) *Controller[T] {
	c.isPaused = isPaused
	return c
}

// Env sets the controller's name, its selector, a recording and the like. The name defaults to the kind in
// lower case. Children are marked with it, so if you change it, list the old one in [Controller.FormerNames].
func (c *Controller[T]) Env(env adapter.Env) *Controller[T] {
	c.env = env
	return c
}

// FormerNames lists the names that the controller had in earlier releases. It takes over their children, their
// fields, their records and their finalizer.
func (c *Controller[T]) FormerNames(names ...string) *Controller[T] {
	c.formerNames = append(c.formerNames, names...)
	return c
}

func (c *Controller[T]) name() string {
	return cmp.Or(c.env.Name, strings.ToLower(reflect.TypeFor[T]().Elem().Name()))
}

// Timeout bounds a pass, as in an adapter.Reconciler. Zero means no bound.
func (c *Controller[T]) Timeout(timeout time.Duration) *Controller[T] {
	c.require(timeout >= 0, "the Timeout is negative")
	c.timeout = timeout
	return c
}

// Customize lets a function add to controller-runtime's builder, for example the number of workers.
func (c *Controller[T]) Customize(customize func(*builder.Builder)) *Controller[T] {
	c.require(customize != nil, "Customize has a nil function")
	c.customize = append(c.customize, customize)
	return c
}
