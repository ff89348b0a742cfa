package branchplan

import (
	"fmt"
	"reflect"
	"slices"

	sm "github.com/settle/settle/statemachine"
)

// update takes the next steps in bringing the copies of an open pull request up to date. If the verdict is
// unknown, it updates a pair of copies that exists, but creates and deletes nothing.
func (w *work) update(pr PullRequest, verdict verdict) {
	number := pr.Number
	planRef := w.planRef(number)
	plan := w.terraforms[planRef]
	source := w.sources[w.planSourceRef(number)]

	if plan != nil && !slices.Contains(w.plans[number], plan) {
		w.warnOfClash(number, plan)
		if verdict == wanted {
			w.removeSources(number, nil) // Without a plan object they serve no purpose.
		}
		return
	}
	if source != nil && !slices.Contains(w.planSources[number], source) {
		w.warnOfClash(number, source)
		return
	}
	wantSource, err := w.planSource(w.in.Observed.Source, pr)
	if err != nil {
		w.warn(number, "PullRequestInvalid", err.Error())
		return
	}
	if verdict == wanted {
		w.removeSources(number, source)
		w.removeDuplicatePlans(number, plan)
	} else if source == nil || plan == nil {
		return
	}

	// The source comes first, and a failure stops the later steps. So no plan object is made without one.
	steps := w.sourceSteps(source, wantSource, plan)
	wantPlan := w.planObject(w.in.Observed.Primary, planRef.Name, number)
	switch {
	case terminating(plan):
		steps = releasePlan(steps, plan)
	case terminating(source) && !w.refersTo(plan, source):
		// A plan object must not come to depend on a source that is about to vanish. Wait for a new one.
	case plan == nil:
		steps = append(steps, Create{wantPlan})
	default:
		steps = overwrite(steps, plan, wantPlan, false)
		if len(steps) == 0 {
			steps = w.commentSteps(number, plan)
		}
	}
	w.write(number, steps)
}

// sourceSteps returns the write, if any, that a plan source needs. source and plan are nil if they do not exist.
func (w *work) sourceSteps(source, want, plan *object) sm.Try {
	// tofu-controller lets a plan object go only when its source has an artifact, and Flux makes none
	// for a suspended source.
	if slices.ContainsFunc(w.users[refOf(want)], terminating) {
		resume(specOf(want))
	}
	switch {
	case source == nil:
		return sm.Try{Create{want}}
	case terminating(source):
		return nil
	}
	// A primary that starts to use a shared plan source becomes its holder; see origin. The former holder
	// may be about to delete the source. This write changes the resource version, so that delete fails.
	takeOver := !w.refersTo(plan, source) && !w.holds(source)
	return overwrite(nil, source, want, takeOver)
}

// planRef names the pull request's plan object. One that exists keeps its name, even if an edit of the
// primary calls for the other form.
func (w *work) planRef(number int) Ref {
	primary := w.in.Observed.Primary
	best := workingPlanName(primary, workspaceOf(primary), number)
	for _, name := range []string{best, planName(w.Primary.Name, number), shortPlanName(w.Primary.Name, number)} {
		ref := Ref{w.Primary.Namespace, name}
		if slices.Contains(w.plans[number], w.terraforms[ref]) {
			return ref
		}
	}
	return Ref{w.Primary.Namespace, best}
}

// commentSteps returns the next steps in the pull request's comments. A request for a new plan comes
// before the posting of the last one.
func (w *work) commentSteps(number int, plan *object) sm.Try {
	comments, asked, err := query[[]Comment](w, number, ListComments{w.repository, number})
	if err != nil {
		w.warn(number, "CommentsUnknown", fmt.Sprintf("cannot list the comments of pull request %d: %v", number, err))
	}
	if !asked || err != nil {
		return nil
	}
	if request, found := newestRequest(comments, plan); found {
		return w.replan(number, plan, comments, request)
	}
	if w.opts.PostPlans {
		return w.post(number, plan, comments)
	}
	return nil
}

func (w *work) warnOfClash(number int, foreign *object) {
	w.warn(number, "NameClash", fmt.Sprintf(
		"pull request %d is not planned: %s exists and lacks the planner's labels for it", number, describe(foreign)))
}

// overwrite appends the update, if one is needed, that gives have the spec, labels and origin of want.
func overwrite(steps sm.Try, have, want *object, takeOver bool) sm.Try {
	haveOrigin, hasOrigin := originOf(have)
	wantOrigin, _ := originOf(want)
	// The primary's namespace and the planner's name are not compared. They differ between those who share
	// a copy, who would otherwise overwrite each other at every poll.
	originFits := hasOrigin && haveOrigin.Primary.Name == wantOrigin.Primary.Name && haveOrigin.Source == wantOrigin.Source
	keepOrigin := originFits && !takeOver
	if keepOrigin && reflect.DeepEqual(specOf(have), specOf(want)) && reflect.DeepEqual(labelsOf(have), labelsOf(want)) {
		return steps
	}
	next := clone(have.Object)
	next["spec"] = specOf(want)
	child(next, "metadata")["labels"] = labelsOf(want)
	if !keepOrigin {
		setOrigin(next, wantOrigin)
	}
	return append(steps, Update{&object{Object: next}})
}
