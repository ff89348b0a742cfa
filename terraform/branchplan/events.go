package branchplan

import (
	"fmt"
	"maps"
	"slices"

	sm "github.com/settle/settle/statemachine"
)

const reasonWriteFailed = "WriteFailed"

// warn sets the notice of a pull request. Each has one at most, so a later one replaces an earlier one.
func (w *work) warn(number int, reason, message string) {
	w.notices[number] = sm.Event{Warning: true, Reason: reason, Message: message}
}

// keepNotice lets what was reported stand, when this pass cannot tell whether it is still true. If the
// notice were dropped, the next pass that can tell would take it for news and send the event again.
func (w *work) keepNotice(number int) {
	if reason := w.storedReasons[number]; reason != "" {
		w.notices[number] = sm.Event{Reason: reason}
	}
}

// noteFailedWrites warns of a step that this pass has already tried without success.
func (w *work) noteFailedWrites(number int, steps sm.Try) {
	if w.storedReasons[number] == reasonWriteFailed {
		w.keepNotice(number) // It stands until nothing is left to write.
	}
	for _, step := range steps {
		outcome := w.outcomes.ofSimilar(step)
		if outcome != nil && outcome.Err != nil && !outcome.Conflict() {
			w.warn(number, reasonWriteFailed, fmt.Sprintf("pull request %d: cannot %s: %v", number, step, outcome.Err))
		}
	}
}

// reported returns the notices in the form of Records.Reported.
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
		notice := w.notices[number]
		if notice.Reason != w.storedReasons[number] {
			events = append(events, notice)
		}
	}
	for _, outcome := range w.in.Outcomes {
		if event, ok := eventFor(outcome); ok {
			events = append(events, event)
		}
	}
	return events
}

// eventFor returns false for an outcome that gets no event of its own.
func eventFor(outcome sm.Outcome) (sm.Event, bool) {
	if post, ok := outcome.Action.(AddComment); ok && outcome.Err != nil {
		// A placeholder is not tried again, so this is news every time, and needs no notice.
		return sm.Event{Warning: true, Reason: "CommentFailed", Message: fmt.Sprintf("cannot %s: %v", post, outcome.Err)}, true
	}
	if outcome.Err != nil || isPostponed(outcome) || isBlanking(outcome.Action) {
		return sm.Event{}, false
	}
	switch a := outcome.Action.(type) {
	case Create:
		return sm.Event{Reason: "CopyCreated", Message: "created " + describe(a.Object)}, true
	case Update:
		return sm.Event{Reason: "CopyUpdated", Message: "updated " + describe(a.Object)}, true
	case Delete:
		return sm.Event{Reason: "CopyDeleted", Message: "deleted " + a.Kind + " " + a.Object.String()}, true
	case PostResult:
		return sm.Event{Reason: "ResultPosted", Message: fmt.Sprint("posted the result on pull request ", a.Number)}, true
	case RequestPlan:
		return sm.Event{Reason: replanReason, Message: "requested a new plan of " + a.Object.String()}, true
	}
	return sm.Event{}, false
}
