package branchplan

import (
	"fmt"
	"slices"
	"time"

	sm "github.com/settle/settle/statemachine"
)

// No git host can add a comment on condition that it is not there yet. So a comment is there twice if the host
// stores it only after the planner has looked again, or if two replicas post at once. This file finds such a repeat
// and blanks it, which means that it replaces its text with a short note.

// blankBody has a marker that names no plan object, so a blanked comment counts as neither a result nor a placeholder.
const blankBody = markerStart + "repeat -->\nThis comment repeated another, so its text was removed."

const (
	reasonRepeatStays = "RepeatStays"
	// blankPatience is the age of a repeat up to which a failed edit is tried again.
	blankPatience = 10 * time.Minute
)

// isBlanking reports whether the action blanks a repeat. No result waits for that, so its failure is no refusal.
func isBlanking(action sm.Action) bool {
	post, ok := action.(PostResult)
	return ok && post.Body == blankBody
}

// blankRepeat returns the edit of one repeat, if there is any. It is called once the latest result is marked as posted.
func (w *work) blankRepeat(number int, t *thread) sm.Try {
	repeat, found := t.newestRepeat()
	if !found {
		return nil
	}
	edit := PostResult{Repository: w.repository, Number: number, Replace: repeat.ID, Body: blankBody}
	if outcome := w.outcomes.of(edit); outcome != nil && outcome.Err != nil {
		w.warn(number, reasonRepeatStays, fmt.Sprintf("cannot blank comment %d of pull request %d, which repeats another: %v",
			repeat.ID, number, outcome.Err))
		return nil
	}
	hasFailed := w.storedReasons[number] == reasonRepeatStays
	if hasFailed {
		w.keepNotice(number)
	}
	hasGivenUp := hasFailed && w.in.Now.Sub(repeat.Created) >= blankPatience
	if hasGivenUp || w.hasCommented(number) {
		return nil
	}
	return sm.Try{edit}
}

// newestRepeat returns the newest of the planner's comments that should not be there.
func (t *thread) newestRepeat() (ownComment, bool) {
	results := slices.DeleteFunc(slices.Clone(t.own), ownComment.isPlaceholder)
	for i, c := range results {
		earlier := results[i+1:]
		// A plan may rightly come back after another. But then it is the one that was posted last.
		isLate := i == 0 && t.last.Digest != "" && c.digest != t.last.Digest
		if !isLate {
			earlier = earlier[:min(1, len(earlier))]
		}
		if slices.ContainsFunc(earlier, c.hasSameMarker) {
			return c, true
		}
	}
	// A result replaces its placeholder. So one that stands beside a result of the same request is a second one.
	for _, c := range t.own {
		answers := func(result ownComment) bool { return result.request == c.request }
		if c.isPlaceholder() && slices.ContainsFunc(results, answers) {
			return c, true
		}
	}
	return ownComment{}, false
}

func (c ownComment) isPlaceholder() bool { return c.digest == "" }

func (c ownComment) hasSameMarker(other ownComment) bool {
	return c.request == other.request && c.digest == other.digest
}
