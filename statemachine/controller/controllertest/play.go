package controllertest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/controller"
	"github.com/settle/settle/statemachine/controller/internal/status"
	"github.com/settle/settle/statemachine/internal/content"
	"github.com/settle/settle/statemachine/internal/driver"
	"github.com/settle/settle/statemachine/internal/family"
	"github.com/settle/settle/statemachine/internal/pass"
	"github.com/settle/settle/statemachine/internal/remote"
	"github.com/settle/settle/statemachine/internal/tree"
	"github.com/settle/settle/statemachine/machinetest"
)

// world is the host of the real pass, in memory.
type world[T client.Object] struct {
	table  Table[T]
	mapper meta.RESTMapper
	layout *status.Layout

	object  T
	others  map[family.Key]tree.Map
	created int
	// controller is the name that marks the children.
	controller  string
	formerNames []string
	outside     map[string]*outside
	remotes     *remote.Keeper

	// readyAtOnce is for the time before the case.
	readyAtOnce bool
	answers     map[string]any
	run         *driver.Run[controller.Input[T], controller.Records]
	// plan is what the case's pass has done, and earlierPlan what was done for Was.
	plan, earlierPlan []string
	wake              time.Duration
	impurity          error
}

func isMistake(reason string) bool {
	return reason == family.ReasonUndeclared || reason == family.ReasonInvalid
}

// play gives Was the case's answers. An error among them is usually what the case is about, so Was gets the
// errors only if one of them is for an action that Was alone has.
func play[T client.Object](table Table[T], c Case[T]) (*world[T], error) {
	successes := maps.Clone(c.Answers)
	maps.DeleteFunc(successes, func(_ string, answer any) bool { return isError(answer) })
	w, err := playWith(table, c, successes)
	if err != nil {
		return w, err
	}
	for line, answer := range c.Answers {
		if isError(answer) && !slices.Contains(w.plan, line) && slices.Contains(w.earlierPlan, line) {
			return playWith(table, c, c.Answers)
		}
	}
	return w, nil
}

func isError(answer any) bool {
	_, ok := answer.(error)
	return ok
}

func playWith[T client.Object](table Table[T], c Case[T], answersForWas map[string]any) (*world[T], error) {
	var none T
	if table.Controller == nil || table.Scheme == nil || any(c.Object) == any(none) {
		return nil, errors.New("the table needs a Controller and a Scheme, and the case an Object")
	}
	w := &world[T]{table: table, others: map[family.Key]tree.Map{}, outside: map[string]*outside{}, answers: answersForWas}
	if err := w.prepare(c.Object); err != nil {
		return nil, err
	}
	if any(c.Was) != any(none) {
		if err := w.playEarlierForm(c); err != nil {
			return nil, fmt.Errorf("for Was: %w", err)
		}
	}
	now := machinetest.Now().Add(c.Later)
	if err := errors.Join(w.lay(c.Given, true), w.remove(c.Gone), w.layRemotes(c.Remotes, now)); err != nil {
		return nil, err
	}
	w.answers = c.Answers
	w.plan = nil
	return w, w.pass(now)
}

// prepare has the controller's mistakes reported, and makes the object that of the world.
func (w *world[T]) prepare(obj T) (err error) {
	w.mapper, err = newMapper(w.table.Scheme, w.table.ClusterScoped)
	if err != nil {
		return err
	}
	in, err := w.table.Controller.Input(w.table.Scheme, w.mapper, obj, nil)
	if err != nil {
		return err
	}
	w.controller = in.Children.Controller
	w.formerNames = in.Children.FormerNames
	layout, err := status.Of(reflect.TypeFor[T](), nil)
	if err != nil {
		return err
	}
	w.layout = layout.For(status.Keeper{Name: w.controller, FormerNames: w.formerNames})
	w.object, err = w.withDefaults(obj, 1)
	return err
}

func (w *world[T]) withDefaults(given T, generation int64) (T, error) {
	obj := given.DeepCopyObject().(T)
	key, _, err := w.keyOf(obj)
	obj.SetNamespace(key.Namespace)
	obj.SetUID(cmp.Or(obj.GetUID(), "owner-uid"))
	obj.SetGeneration(cmp.Or(obj.GetGeneration(), generation))
	if created := obj.GetCreationTimestamp(); created.IsZero() {
		obj.SetCreationTimestamp(metav1.NewTime(machinetest.Now()))
	}
	return obj, err
}

func (w *world[T]) playEarlierForm(c Case[T]) (err error) {
	w.readyAtOnce = true
	w.object, err = w.withDefaults(c.Was, 1)
	if err == nil {
		err = errors.Join(w.lay(c.Given, false), w.lay(c.WasGiven, true), w.layRemotes(remotesForWas(c), machinetest.Now()))
	}
	if err == nil {
		err = w.pass(machinetest.Now())
	}
	w.earlierPlan = w.plan
	if err != nil {
		return err
	}
	stored, _ := w.layout.Load(w.object) // The pass has loaded it.
	if stalled, _ := conditions.Get(stored.Conditions, conditions.Stalled); isMistake(stalled.Reason) {
		return errors.New(show(stalled))
	}
	was := w.object
	w.readyAtOnce = false
	w.object, err = w.withDefaults(c.Object, was.GetGeneration()+1)
	w.layout.CopyStatus(w.object, was)
	w.object.SetFinalizers(append(w.object.GetFinalizers(), was.GetFinalizers()...))
	return err
}

func (w *world[T]) pass(now time.Time) error {
	machine := w.table.Controller.Machine()
	decide := machine.Decide
	machine.Decide = func(in statemachine.Input[controller.Input[T], controller.Records]) statemachine.Decision {
		before := content.Of(in.Observed, nil)
		d := decide(in)
		if content.Of(in.Observed, nil) != before {
			w.impurity = errors.New("the decision changes its input: copy before you edit")
		}
		// A map of two entries keeps its order seven times in eight.
		for try := 0; try < 32 && w.impurity == nil; try++ {
			if !reflect.DeepEqual(d, decide(in)) {
				w.impurity = errors.New("the same input gives another decision: look for a range over a map, a clock or a random source")
			}
		}
		return d
	}
	w.run = &driver.Run[controller.Input[T], controller.Records]{
		Controller: &driver.Controller{Name: w.controller, Clock: func() time.Time { return now }}, Machine: &machine, Host: w, Reporter: w,
	}
	w.run.Drive(context.Background())
	w.wake = 0
	if result := w.run.Pass.Result; !result.IsZero() {
		w.wake = max(result.At.Sub(now), time.Nanosecond)
	}
	for _, failure := range w.run.Pass.Failures {
		if _, isAnswered := w.answers[w.lineOf(failure.Subject)]; !isAnswered {
			return errors.Join(w.impurity, failure)
		}
	}
	return w.impurity
}

func (w *world[T]) Observe(ctx context.Context, live bool, into *pass.Observation[controller.Input[T], controller.Records]) (err error) {
	into.UID = w.object.GetUID()
	into.Generation = w.object.GetGeneration()
	into.Status, err = w.layout.Load(w.object)
	if err != nil {
		return err
	}
	into.Observed, err = w.table.Controller.Input(w.table.Scheme, w.mapper, w.object.DeepCopyObject().(T), w.objects())
	if err != nil {
		return err
	}
	into.Observed.Children.SeenAt = w.remotes.Now()
	into.Observed.Children.Remotes, err = w.remotes.Observe(ctx, live, w.object, into.Status.Records.Children, w.readSecret)
	return err
}

func (w *world[T]) ReportDiffers(report any) bool {
	return w.layout.Report(w.object.DeepCopyObject().(T), report)
}

func (w *world[T]) Store(_ context.Context, s statemachine.Status[controller.Records]) (bool, error) {
	if report := w.run.Pass.Decision.Report; report != nil {
		w.layout.Report(w.object, report)
	}
	return true, w.layout.Save(w.object, s)
}

func isReferred(referred []family.Reference, key family.Key) bool {
	return slices.ContainsFunc(referred, func(r family.Reference) bool { return r.Key == key })
}
