package controller

import (
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/statemachine/children"
	"github.com/settle/settle/statemachine/controller/internal/status"
	"github.com/settle/settle/statemachine/internal/family"
)

// This file puts the usual chores around the program's decision. All of it is pure.

// Records is what a controller remembers: the children.Records, and as JSON those of its own machine.
type Records = status.Records

// statePaused is the state of a paused object. The other states are those of a children.Plan.
const statePaused statemachine.State = "Paused"

// Machine returns all of the controller's policy, for machinetest.Replay.
func (c *Controller[T]) Machine() statemachine.Machine[Input[T], Records] {
	if c.validate() != nil {
		return statemachine.Machine[Input[T], Records]{}
	}
	return statemachine.Machine[Input[T], Records]{
		Decide: c.decide, Record: c.record, EndOnRepeat: c.machine.EndOnRepeat, Types: c.machine.Types,
		// Children are read from the cache in any observation. What seems to be missing causes a Warning, and so a live read.
		StatusOnlyReports: c.listsConditions || c.machine.StatusOnlyReports,
	}
}

// withRecordsAsJSON hides the type of a machine's records, so that a Controller needs no parameter for it.
func withRecordsAsJSON[T client.Object, R any](m statemachine.Machine[Input[T], R]) statemachine.Machine[Input[T], Records] {
	typed := func(in statemachine.Input[Input[T], Records]) statemachine.Input[Input[T], R] {
		return statemachine.Input[Input[T], R]{
			Observed: in.Observed, State: in.State, Conditions: in.Conditions, Records: decode[R](in.Records), Stored: decode[R](in.Stored),
			Outcomes: in.Outcomes, UID: in.UID, Generation: in.Generation, Now: in.Now,
		}
	}
	out := statemachine.Machine[Input[T], Records]{EndOnRepeat: m.EndOnRepeat, Types: m.Types}
	out.Decide = func(in statemachine.Input[Input[T], Records]) Decision { return m.Decide(typed(in)) }
	if m.Record != nil {
		out.Record = func(in statemachine.Input[Input[T], Records], outcomes []statemachine.Outcome) Records {
			own, err := status.Encode(m.Record(typed(in), outcomes))
			if err != nil {
				own, _ = json.Marshal("the records cannot be stored: " + err.Error()) // so that the store fails, before any action
			}
			return Records{Own: own}
		}
	}
	return out
}

func decode[R any](records Records) (own R) {
	if records.Own != nil {
		_ = json.Unmarshal(records.Own, &own) // It is the JSON of an R.
	}
	return own
}

// complete copies into the observed value what the pass knows.
func complete[T client.Object](in *statemachine.Input[Input[T], Records]) {
	o := &in.Observed
	o.Now = in.Now
	o.Conditions = in.Conditions
	o.Outcomes = in.Outcomes
	o.Children.Now = in.Now
	o.Children.Records = in.Records.Children
	o.Children.KeepsRecords = true
	o.Children.Outcomes = in.Outcomes
}

func (c *Controller[T]) record(in statemachine.Input[Input[T], Records], outcomes []statemachine.Outcome) Records {
	records := in.Stored
	records.Incomplete = false
	records.Children = children.Record(records.Children, outcomes)
	if c.machine.Record != nil {
		in.Records.Children = records.Children
		complete(&in)
		records.Own = c.machine.Record(in, outcomes).Own
	}
	return records
}

func (c *Controller[T]) decide(in statemachine.Input[Input[T], Records]) Decision {
	complete(&in)
	obj := in.Observed.Object
	var d Decision
	if obj.GetDeletionTimestamp() != nil {
		d = keepStatusWhilePending(c.decideDeletion(in.Observed), obj, in.Observed.Children.Remotes, in.Conditions)
	} else {
		d = c.decideLife(in)
	}
	if !c.layout.HasState() {
		d.State = "" // It could not be stored, so each pass would try again.
	}
	return d
}

func (c *Controller[T]) decideLife(in statemachine.Input[Input[T], Records]) Decision {
	reads := &reads{}
	in.Observed.reads = reads
	in.Observed.Children.Reads = family.Reads{}
	d := c.machine.Decide(in)
	if undeclared := c.findUndeclared(d); undeclared != "" {
		reads.note(family.ReasonUndeclared, undeclared)
	}
	if reads.reason != "" {
		d = Stalled(reads.reason, reads.message)
	}
	if c.listsConditions {
		d = withOwnConditions(d, in.Conditions, in.Records.Children)
	}
	obj := in.Observed.Object
	d = keepStatusWhilePending(d, obj, in.Observed.Children.Remotes, in.Conditions)
	if c.isPaused != nil && c.isPaused(obj) {
		d = paused(d)
	} else {
		d.Actions = c.withFinalizers(obj, d.Actions)
	}
	d.Actions = withReleases(d.Actions, in.Observed.Children)
	d = c.reportPruned(in.Observed, d)
	stalled, _ := conditions.Get(d.Conditions, conditions.Stalled)
	if stalled.Status == metav1.ConditionTrue && in.Changes(stalled) {
		d.Events = append(slices.Clip(d.Events), statemachine.Event{Warning: true, Reason: stalled.Reason, Message: stalled.Message})
	}
	return d
}

// findUndeclared returns "" unless the decision needs a function that is missing, or reports another type.
func (c *Controller[T]) findUndeclared(d Decision) (fault string) {
	if d.Report != nil && !c.layout.Fits(d.Report) {
		return fmt.Sprintf("the decision reports a %T, and the status is a %s", d.Report, c.layout.Type)
	}
	eachAction(d.Actions, func(action statemachine.Action) {
		if step, ok := action.(children.RunStep); ok && c.steps[step.Name] == nil {
			fault = fmt.Sprintf("the step %q has no function: declare it with Step", step.Name)
		}
		write, _ := action.(family.Write)
		for _, fill := range write.Fills {
			if fill.Function != "" && c.generators[fill.Function] == nil {
				fault = fmt.Sprintf("there is no generator %q: declare it with Generator", fill.Function)
			}
		}
	})
	return fault
}

func (c *Controller[T]) withFinalizers(obj T, actions []statemachine.Action) []statemachine.Action {
	var missing []statemachine.Action
	for _, name := range c.finalizers {
		if !controllerutil.ContainsFinalizer(obj, name) {
			missing = append(missing, adapter.AddFinalizer{Name: name})
		}
	}
	if missing == nil {
		return actions
	}
	return append(missing, actions...)
}

// withReleases honours a person's annotation retain while the owner is paused, or its decision returns before
// it plans. To wait for the deletion would be too late, since the garbage collector does not wait for us.
func withReleases(actions []statemachine.Action, observed children.Observed) []statemachine.Action {
	isRetained := func(o family.Object) bool { return o.Says(family.RetainAnnotation) }
	if !slices.ContainsFunc(observed.Objects, isRetained) || keepActions(actions, changesAChild) != nil {
		return actions
	}
	observed.Owner.Deleting = true
	releases := keepActions(children.Plan(observed).Decision(nil).Actions, func(action statemachine.Action) bool {
		mark, isMark := action.(family.Mark)
		mustWait := func(s family.Setback) bool {
			return s.Key == mark.Key && s.ID == mark.ID && observed.Now.Before(s.RetryAt)
		}
		return isMark && !slices.ContainsFunc(observed.Setbacks, mustWait)
	})
	return slices.Concat(actions, releases)
}

func changesAChild(action statemachine.Action) bool {
	switch action.(type) {
	case family.Write, family.Mark, family.Remove:
		return true
	}
	return false
}

// decideDeletion cleans up outside first, while all children still exist.
func (c *Controller[T]) decideDeletion(in Input[T]) Decision {
	d := children.Plan(in.Children).Decision(nil)
	// A retained child must lose its owner reference while a finalizer still holds the owner.
	var releases, others []statemachine.Action
	eachAction(d.Actions, func(action statemachine.Action) {
		if _, isMark := action.(family.Mark); isMark {
			releases = append(releases, action)
		} else {
			others = append(others, statemachine.Try{action})
		}
	})
	var cleanUps []statemachine.Action
	for _, name := range slices.Backward(c.finalizers) {
		if wait, isUnderWay := family.Awaited(in.Outcomes, family.CleanUp{Finalizer: name}); isUnderWay {
			d = whileCleaningUp(wait)
			d.Actions = releases
			return d
		}
		if controllerutil.ContainsFinalizer(in.Object, name) {
			cleanUps = append(cleanUps, family.CleanUp{Finalizer: name}, adapter.RemoveFinalizer{Name: name})
		}
	}
	d.Actions = slices.Concat(releases, cleanUps, others)
	if cleanUps == nil && !in.Children.Owner.HasFinalizer {
		return Decision{Actions: d.Actions} // The object may have gone with its last finalizer.
	}
	return d
}

func paused(d Decision) Decision {
	dropped := false
	d.State = statePaused
	d.Reason = family.ReasonPaused
	d.Events = nil
	d.Actions = keepActions(d.Actions, func(action statemachine.Action) bool {
		_, isQuery := action.(statemachine.Query)
		isKept := isQuery || onlyRecords(action)
		dropped = dropped || !isKept
		return isKept
	})
	if dropped && !conditions.IsTrue(d.Conditions, conditions.Ready) && !conditions.IsTrue(d.Conditions, conditions.Stalled) {
		d.Conditions = replace(d.Conditions, conditions.False(conditions.Ready, family.ReasonPaused, "changes wait until the pause ends"),
			conditions.Absent(conditions.Reconciling))
	}
	return d
}

// onlyRecords reports whether the action notes what has happened. The announcement of a create does more than that.
func onlyRecords(action statemachine.Action) bool {
	if note, isRemote := action.(family.NoteRemote); isRemote {
		return note.Is.Ticket == "" || note.Is.Ticket == note.Was.Ticket
	}
	_, isNote := action.(family.Note)
	return isNote
}

// replace returns the updates with those of the same types replaced.
func replace(updates []metav1.Condition, with ...metav1.Condition) []metav1.Condition {
	for _, c := range with {
		updates = conditions.Remove(updates, c.Type)
	}
	return slices.Concat(updates, with)
}

func eachAction(actions []statemachine.Action, do func(statemachine.Action)) {
	for _, action := range actions {
		if group, ok := action.(statemachine.Try); ok {
			eachAction(group, do)
		} else {
			do(action)
		}
	}
}

func keepActions(actions []statemachine.Action, keep func(statemachine.Action) bool) (kept []statemachine.Action) {
	for _, action := range actions {
		group, isGroup := action.(statemachine.Try)
		if !isGroup && keep(action) {
			kept = append(kept, action)
		}
		if rest := keepActions(group, keep); rest != nil {
			kept = append(kept, statemachine.Try(rest))
		}
	}
	return kept
}
