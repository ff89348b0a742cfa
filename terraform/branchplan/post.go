package branchplan

import (
	"fmt"
	"strings"

	"github.com/settle/settle/conditions"
	sm "github.com/settle/settle/statemachine"
)

// post returns the next step in posting a plan object's result. The comment comes first, and then the
// annotation. After a crash between them, the comment is found again by its marker.
func (w *work) post(number int, plan *object, comments []Comment) sm.Try {
	thread := readThread(plan, comments)
	latest, found := thread.latestResult(w.in.Now)
	isDone := found && thread.isMarked(latest)
	// Between two retries of a plan that fails, the status shows an earlier result for a moment.
	if isDone && conditionOf(plan, conditions.Ready).reason != reasonProgressing {
		delete(w.refusals, number)
	}
	if _, isRefused := w.refusals[number]; isRefused {
		w.keepNotice(number) // It stands until a retry has succeeded.
	}
	if isDone {
		return w.blankRepeat(number, thread)
	}
	if !found || w.mustWaitToPost(number, plan) && !w.hasCommented(number) {
		return nil
	}
	if !latest.failed() && latest.text == "" {
		latest.text, found = w.readPlan(number, plan, latest)
		if !found {
			return nil
		}
	}
	if thread.shows(latest) {
		return sm.Try{thread.mark(latest)}
	}

	marker := resultMarker(refOf(plan), thread.request.Comment, latest.digest())
	post := PostResult{
		Repository: w.repository,
		Number:     number,
		Replace:    thread.placeholder(),
		Body:       resultBody(marker, w.Primary, plan, latest, w.maxComment),
	}
	outcome := w.outcomes.of(post)
	switch {
	case outcome == nil && w.hasCommented(number):
		return nil // The comments that this pass has read are out of date.
	case outcome == nil:
		return sm.Try{post}
	case isPostponed(*outcome):
		return nil
	case outcome.Err != nil:
		// The comment may still arrive, so the retry is left to a later poll.
		w.warn(number, reasonPostFailed, fmt.Sprintf("cannot %s: %v", post, outcome.Err))
		return nil
	}
	return sm.Try{thread.mark(latest)}
}

// hasCommented reports whether this pass has tried to write a comment on the pull request.
func (w *work) hasCommented(number int) bool {
	return w.outcomes.ofSimilar(AddComment{Number: number}) != nil || w.outcomes.ofSimilar(PostResult{Number: number}) != nil
}

// readPlan returns the text of the plan. While there is none, it asks for it or reports why.
func (w *work) readPlan(number int, plan *object, r result) (text string, found bool) {
	const reason = "PlanUnreadable"
	stored, asked, err := query[StoredPlan](w, number, ReadPlan{refOf(plan), workspaceOf(plan), r.plannedAt})
	switch {
	case !asked:
		return "", false
	case err != nil:
		w.warn(number, reason, fmt.Sprintf("cannot read the plan of %s: %v", refOf(plan), err))
		return "", false
	case strings.TrimSpace(stored.Text) == "":
		w.warn(number, reason, fmt.Sprintf("tofu-controller has stored no readable plan of %s", refOf(plan)))
		return "", false
	case stored.ID != "" && stored.ID != planID(r.revision):
		w.warn(number, reason, fmt.Sprintf("the stored plan of %s is %q, which is not of the revision %q", refOf(plan), stored.ID, r.revision))
		return "", false
	}
	return stored.Text, true
}
