package branchplan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	sm "github.com/settle/settle/statemachine"
)

const reasonPostFailed = "PostFailed"

// posted is the annotation that names the last result on the pull request. It spares each poll the
// reading of the plan, and keeps a deleted comment from coming back.
type posted struct {
	Version int `json:"v"`
	// Request is the ID of the last "!replan" before the result.
	Request   int64  `json:"request,omitempty"`
	PlannedAt string `json:"plannedAt,omitempty"`
	Revision  string `json:"revision,omitempty"`
	Digest    string `json:"digest"`
}

// thread is what a pull request's comments and a plan object's annotations say of its results.
type thread struct {
	plan     *object
	comments []Comment
	own      []ownComment
	// request is the last "!replan" that the planner has acted on.
	request handled
	// last has no Digest if the annotation is missing or damaged.
	last posted
}

func readThread(plan *object, comments []Comment) *thread {
	t := &thread{plan: plan, comments: comments, own: ownComments(comments, refOf(plan)), request: lastHandled(plan)}
	if json.Unmarshal([]byte(annotation(plan, postedKey)), &t.last) != nil || t.last.Version != formatVersion {
		t.last = posted{}
	}
	slices.SortFunc(t.own, func(a, b ownComment) int { return cmp.Or(b.Created.Compare(a.Created), cmp.Compare(b.ID, a.ID)) })

	// After a crash, a request may have its placeholder and its plan, and yet no annotation.
	answered := map[int64]bool{}
	for _, c := range t.own {
		answered[c.request] = true
	}
	for _, c := range comments {
		if answered[c.ID] && t.request.precedes(c) && isRequest(c) {
			t.request = handled{formatVersion, c.ID, c.Created.UTC()}
		}
	}
	return t
}

// newestDigest returns that of the newest result among the comments since the last request.
func (t *thread) newestDigest() string {
	for _, c := range t.own {
		if c.request == t.request.Comment && c.digest != "" {
			return c.digest
		}
	}
	return ""
}

// placeholder returns the ID of the comment that waits for the result, or zero.
func (t *thread) placeholder() int64 {
	if t.newestDigest() != "" {
		return 0
	}
	for _, c := range t.own {
		if c.request == t.request.Comment {
			return c.ID
		}
	}
	// tofu-controller's own planner puts no marker into its placeholders.
	id, _ := strconv.ParseInt(annotation(t.plan, commentIDKey), 10, 64)
	if slices.ContainsFunc(t.comments, func(c Comment) bool { return c.ID == id && !says(c, markerStart) }) {
		return id
	}
	return 0
}

// awaitsAnswer reports whether a request has had no result yet. Even an unchanged one is then posted.
func (t *thread) awaitsAnswer() bool {
	if t.last.Digest == "" {
		return t.placeholder() != 0
	}
	return t.last.Request != t.request.Comment
}

// isMarked reports whether the annotations show that the result needs no more work.
func (t *thread) isMarked(r result) bool {
	switch {
	case t.awaitsAnswer():
		return false
	case r.failed:
		return t.last.Digest == r.digest() || r.revision != "" && annotation(t.plan, errorRevisionKey) == r.revision
	}
	return t.last.PlannedAt == r.plannedAt && t.last.Revision == r.revision
}

// shows reports whether the result is the last that the pull request was given.
func (t *thread) shows(r result) bool {
	switch {
	case t.newestDigest() == r.digest():
		return true
	case t.awaitsAnswer():
		return false
	case t.last.Digest != "":
		return t.last.Digest == r.digest()
	}
	// After a takeover, tofu-controller's own planner may have posted it.
	born, plan := t.plan.GetCreationTimestamp().Time, strings.TrimSpace(r.text)
	return !r.failed && slices.ContainsFunc(t.comments, func(c Comment) bool {
		return !c.Created.Before(born) && strings.Contains(c.Body, plan) && !strings.Contains(c.Body, markerStart)
	})
}

func (t *thread) mark(r result) MarkPosted {
	annotations := map[string]string{
		postedKey:    encode(posted{formatVersion, t.request.Comment, r.plannedAt, r.revision, r.digest()}),
		commentIDKey: "",
	}
	if t.request.Comment != 0 {
		annotations[handledKey] = encode(t.request)
	}
	if r.failed {
		annotations[errorRevisionKey] = r.revision
	}
	return MarkPosted{Object: refOf(t.plan), ResourceVersion: t.plan.GetResourceVersion(), Annotations: annotations}
}

// post returns the next step in posting a plan object's result. The comment comes first, and then the
// annotation. After a crash between them, the comment is found again by its marker.
func (w *work) post(number int, plan *object, comments []Comment) sm.Try {
	t := readThread(plan, comments)
	r, found := resultOf(plan, t.request)
	if !found || t.isMarked(r) {
		return nil
	}
	if !r.failed && r.text == "" {
		r.text, found = w.readPlan(number, plan, r)
		if !found {
			return nil
		}
	}
	if t.shows(r) {
		return sm.Try{t.mark(r)}
	}

	marker := resultMarker(refOf(plan), t.request.Comment, r.digest())
	post := PostResult{w.repository, number, t.placeholder(), resultBody(marker, w.Primary, plan, r)}
	outcomes := w.outcome(post)
	switch {
	case len(outcomes) == 0 && w.hasCommented(number):
		return nil // The comments that this pass has read are out of date.
	case len(outcomes) == 0:
		if w.was[number] == reasonPostFailed {
			w.keepNotice(number) // Or each retry would report it anew.
		}
		return sm.Try{post}
	case isPostponed(outcomes[0]):
		return nil
	case outcomes[0].Err != nil:
		// The comment may still arrive, so the retry is left to the next poll.
		w.warn(number, reasonPostFailed, fmt.Sprintf("cannot %s: %v", post, outcomes[0].Err))
		return nil
	}
	return sm.Try{t.mark(r)}
}

// hasCommented reports whether this pass has tried to write a comment on the pull request.
func (w *work) hasCommented(number int) bool {
	_, added := w.outcomes[AddComment{Number: number}.String()]
	_, postedResult := w.outcomes[PostResult{Number: number}.String()]
	return added || postedResult
}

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
	}
	return stored.Text, true
}
