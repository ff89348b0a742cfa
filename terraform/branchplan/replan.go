package branchplan

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/settle/settle/conditions"
	sm "github.com/settle/settle/statemachine"
)

const (
	command      = "!replan"
	replanReason = "ReplanRequested"
)

// handled is the annotation that names the last comment acted on. With the time, deleting that
// comment does not revive an earlier one.
type handled struct {
	Version int       `json:"v"`
	Comment int64     `json:"comment"`
	Created time.Time `json:"created"`
}

// replan returns the next steps of a request for a new plan. The placeholder comment comes first, and
// the annotation that ends the request last. After a crash between them, the placeholder is found
// again by its marker.
func (w *work) replan(number int, plan *object, comments []Comment, request handled) sm.Try {
	ref := refOf(plan)
	marker := placeholderMarker(ref, request.Comment)
	var placeholder int64
	if i := slices.IndexFunc(comments, func(c Comment) bool { return says(c, marker) }); i >= 0 {
		placeholder = comments[i].ID
	} else {
		post := AddComment{w.repository, number, fmt.Sprintf("%s\nA new plan of `%s` is under way.", marker, w.Primary)}
		if w.postponed(post) {
			return nil
		}
		id, posted, err := sm.Answer[int64](w.outcome(post), post)
		if !posted {
			return sm.Try{post}
		}
		if err == nil {
			placeholder = id
		}
	}
	annotations := map[string]string{handledKey: encode(request), commentIDKey: ""}
	if placeholder != 0 {
		annotations[commentIDKey] = strconv.FormatInt(placeholder, 10)
	}
	return append(w.reset(plan), RequestPlan{Object: ref, UID: plan.GetUID(), Annotations: annotations})
}

// lastHandled returns the zero value if the annotation is missing or damaged.
func lastHandled(plan *object) handled {
	var h handled
	if json.Unmarshal([]byte(annotation(plan, handledKey)), &h) != nil {
		return handled{}
	}
	return h
}

func (h handled) precedes(c Comment) bool {
	return c.Created.After(h.Created) || c.Created.Equal(h.Created) && c.ID > h.Comment
}

func newestRequest(comments []Comment, plan *object) (newest handled, found bool) {
	newest = lastHandled(plan)
	lastPlan, err := time.Parse(time.RFC3339, field[string](plan, "status", "lastPlanAt"))
	for _, c := range comments {
		if newest.precedes(c) && (err != nil || c.Created.After(lastPlan)) && isRequest(c) {
			newest, found = handled{formatVersion, c.ID, c.Created.UTC()}, true
		}
	}
	return newest, found
}

func isRequest(c Comment) bool { return strings.Contains(c.Body, command) && !says(c, markerStart) }

// says reports whether the comment holds the text other than in a quotation.
func says(c Comment, text string) bool {
	for line := range strings.Lines(c.Body) {
		if strings.Contains(line, text) && !strings.HasPrefix(strings.TrimSpace(line), ">") {
			return true
		}
	}
	return false
}

// reset returns the patch of the status, unless an earlier attempt has made it.
func (w *work) reset(plan *object) sm.Try {
	var list []any
	done := false
	for _, item := range field[[]any](plan, "status", "conditions") {
		if c, _ := item.(map[string]any); c["type"] == conditions.Ready {
			done = c["status"] == "False" && c["reason"] == replanReason
		} else {
			list = append(list, item)
		}
	}
	if done && field[string](plan, "status", "plan", "pending") == "" &&
		field[string](plan, "status", "lastPlannedRevision") == "" && field[string](plan, "status", "lastAttemptedRevision") == "" {
		return nil
	}
	list = append(list, map[string]any{
		"type": conditions.Ready, "status": "False", "reason": replanReason,
		"message": "A comment on the pull request asked for a new plan", "lastTransitionTime": w.in.Now.UTC().Format(time.RFC3339),
	})
	return sm.Try{ResetPlan{Object: refOf(plan), Merge: encode(map[string]any{
		"metadata": map[string]any{"resourceVersion": plan.GetResourceVersion()},
		"status": map[string]any{
			"conditions": list, "plan": map[string]any{"pending": nil},
			"lastPlannedRevision": nil, "lastAttemptedRevision": nil,
		},
	})}}
}
