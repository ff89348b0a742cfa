package branchplan

import (
	"fmt"
	"maps"
	"slices"

	sm "github.com/settle/settle/statemachine"
)

const reasonWriteFailed = "WriteFailed"

func (w *work) warn(number int, reason, message string) {
	w.notices[number] = sm.Event{Warning: true, Reason: reason, Message: message}
}

// keepNotice lets what was reported stand, when this pass cannot tell whether it is still true.
func (w *work) keepNotice(number int) {
	if reason := w.was[number]; reason != "" {
		w.notices[number] = sm.Event{Reason: reason}
	}
}

// write adds steps that succeed or fail apart from those of any other pull request.
func (w *work) write(number int, steps sm.Try) {
	if len(steps) == 0 {
		return
	}
	w.writes = append(w.writes, steps)
	if w.was[number] == reasonWriteFailed {
		// It stands until nothing is left to write, or each retry would report it anew.
		w.notices[number] = sm.Event{Reason: reasonWriteFailed}
	}
	for _, step := range steps {
		if i, ok := w.outcomes[step.String()]; ok && w.in.Outcomes[i].Err != nil && !w.in.Outcomes[i].Conflict() {
			w.warn(number, reasonWriteFailed, fmt.Sprintf("pull request %d: cannot %s: %v", number, step, w.in.Outcomes[i].Err))
		}
	}
}

func (w *work) reported() map[string][]int {
	var r Records
	for _, number := range slices.Sorted(maps.Keys(w.notices)) {
		r.report(w.notices[number].Reason, number)
	}
	return r.Reported
}

// events returns the notices that are new, and what this pass has done.
func (w *work) events() []sm.Event {
	var events []sm.Event
	for _, number := range slices.Sorted(maps.Keys(w.notices)) {
		if e := w.notices[number]; e.Reason != w.was[number] {
			events = append(events, e)
		}
	}
	for _, o := range w.in.Outcomes {
		if post, ok := o.Action.(AddComment); ok && o.Err != nil {
			events = append(events, sm.Event{Warning: true, Reason: "CommentFailed", Message: fmt.Sprintf("cannot %s: %v", post, o.Err)})
		}
		if o.Err != nil || isPostponed(o) {
			continue
		}
		switch a := o.Action.(type) {
		case Create:
			events = append(events, sm.Event{Reason: "CopyCreated", Message: "created " + describe(a.Object)})
		case Update:
			events = append(events, sm.Event{Reason: "CopyUpdated", Message: "updated " + describe(a.Object)})
		case Delete:
			events = append(events, sm.Event{Reason: "CopyDeleted", Message: "deleted " + a.Kind + " " + a.Object.String()})
		case PostResult:
			events = append(events, sm.Event{Reason: "ResultPosted", Message: fmt.Sprint("posted the result on pull request ", a.Number)})
		case RequestPlan:
			events = append(events, sm.Event{Reason: replanReason, Message: "requested a new plan of " + a.Object.String()})
		}
	}
	return events
}
