package branchplan

import (
	"cmp"
	"fmt"
	"reflect"

	sm "github.com/settle/settle/statemachine"
)

// remove takes the next step in removing a pull request's copies. The order is: make both fit for
// it, delete the plan object, and delete the source once the plan object is seen to be gone. The
// objects themselves say how far that has come.
func (w *work) remove(number int) {
	plans := w.plans[number]
	if len(plans) == 0 {
		w.removeSources(number, nil)
		return
	}
	var steps sm.Try
	for _, source := range w.planSources[number] {
		steps = w.releaseSource(steps, source)
	}
	for _, plan := range plans {
		steps = removePlan(steps, plan)
		if terminating(plan) {
			steps = w.restoreSource(steps, number, plan)
		}
	}
	w.write(number, steps)
}

// removePlan appends the next step that a plan object needs in order to go, if any.
func removePlan(steps sm.Try, plan *object) sm.Try {
	released := releasePlan(steps, plan)
	if len(released) > len(steps) || terminating(plan) {
		return released
	}
	return append(steps, deletion(terraformKind, plan))
}

// removeTwin removes a second plan object under the pull request's other name. A create that lands
// late can leave one, if the primary was edited in between.
func (w *work) removeTwin(number int, kept *object) {
	for _, plan := range w.plans[number] {
		if plan != kept && isPlanName(w.Primary.Name, plan.GetName()) {
			w.write(number, removePlan(nil, plan))
		}
	}
}

// restoreSource makes up for a plan source that went too early, as without one tofu-controller keeps
// its finalizer. Any artifact will do, and the pull request's branch may be gone, so the new one
// follows what the primary source does.
func (w *work) restoreSource(steps sm.Try, number int, plan *object) sm.Try {
	ref, _ := sourceRef(plan)
	if w.sources[ref] != nil || !mayNamePlanSource(w.Primary.Name, ref.Name) {
		return steps
	}
	o := &w.in.Observed
	if ref != w.planSourceRef(number) || refOf(o.Source) != w.Source || checkSourceRef(o.Primary, w.opts) != nil {
		w.warn(number, "RemovalStuck", fmt.Sprintf(
			"%s waits for its finalizer, which tofu-controller keeps while the GitRepository %s is missing", describe(plan), ref))
		return steps
	}
	source := w.copyOf(o.Source, ref.Name, number)
	resume(specOf(source))
	return append(steps, Create{source})
}

// removeSources deletes the pull request's plan sources that nothing refers to, except one.
func (w *work) removeSources(number int, except *object) {
	for _, source := range w.planSources[number] {
		if source != except && !terminating(source) && len(w.users[refOf(source)]) == 0 && w.holds(source) {
			w.write(number, sm.Try{deletion(sourceKind, source)})
		}
	}
}

// releaseSource resumes a plan source, and makes sure that it still leads to the primary once the
// plan object no longer does.
func (w *work) releaseSource(steps sm.Try, source *object) sm.Try {
	made, _ := originOf(source)
	traced := !w.holds(source) || made.Primary == w.Primary && made.Planner == w.Planner
	if terminating(source) || traced && !field[bool](source, "spec", "suspend") {
		return steps
	}
	next := clone(source.Object)
	resume(child(next, "spec"))
	if !traced {
		o := w.origin
		o.Source = Ref{source.GetNamespace(), cmp.Or(made.Source.Name, label(source, copiesLabel))}
		setOrigin(next, o)
	}
	return append(steps, Update{&object{Object: next}})
}

// releasePlan resumes a plan object, which would otherwise keep its finalizer, and undoes any edit
// by which its deletion would touch the real infrastructure.
func releasePlan(steps sm.Try, plan *object) sm.Try {
	next := &object{Object: clone(plan.Object)}
	spec := child(next.Object, "spec")
	disarm(spec)
	resume(spec)
	if reflect.DeepEqual(spec, specOf(plan)) {
		return steps
	}
	return append(steps, Update{next})
}

func resume(spec map[string]any) {
	if spec["suspend"] == true {
		delete(spec, "suspend")
	}
}

func deletion(kind string, u *object) Delete {
	return Delete{Kind: kind, Object: refOf(u), UID: u.GetUID(), ResourceVersion: u.GetResourceVersion()}
}
