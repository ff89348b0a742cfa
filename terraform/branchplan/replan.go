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

// replanRequest is a comment that says "!replan". The last one that was acted on is kept in an annotation of
// the plan object. It holds the time too, so that deleting that comment does not make an older one count again.
type replanRequest struct {
	Version int       `json:"v"`
	Comment int64     `json:"comment"`
	Created time.Time `json:"created"`
}

// replan returns the next steps of a request for a new plan. The placeholder comment comes first, and
// the annotation that ends the request last. After a crash between them, the placeholder is found
// again by its marker.
func (w *work) replan(number int, plan *object, comments []Comment, request replanRequest) sm.Try {
	ref := refOf(plan)
	marker := placeholderMarker(ref, request.Comment)
	var placeholderID int64
	if i := slices.IndexFunc(comments, func(c Comment) bool { return says(c, marker) }); i >= 0 {
		placeholderID = comments[i].ID
	} else {
		post := AddComment{w.repository, number, fmt.Sprintf("%s\nA new plan of `%s` is under way.", marker, w.Primary)}
		if w.outcomes.wasPostponed(post) {
			return nil
		}
		id, tried, err := answer[int64](w.outcomes, post)
		if !tried {
			return sm.Try{post}
		}
		// After a failure, the plan is requested without a placeholder.
		if err == nil {
			placeholderID = id
		}
	}
	annotations := map[string]string{handledKey: encode(request), commentIDKey: ""}
	if placeholderID != 0 {
		annotations[commentIDKey] = strconv.FormatInt(placeholderID, 10)
	}
	return append(w.resetStatus(plan), RequestPlan{Object: ref, UID: plan.GetUID(), Annotations: annotations})
}

// lastHandled returns the last request that was acted on, or the zero value if the annotation is missing or damaged.
func lastHandled(plan *object) replanRequest {
	var request replanRequest
	if err := json.Unmarshal([]byte(annotation(plan, handledKey)), &request); err != nil {
		return replanRequest{}
	}
	return request
}

func requestOf(c Comment) replanRequest {
	return replanRequest{Version: formatVersion, Comment: c.ID, Created: c.Created.UTC()}
}

// precedes reports whether the comment is newer than the request. Times are in whole seconds, so the ID breaks a tie.
func (r replanRequest) precedes(c Comment) bool {
	return c.Created.After(r.Created) || c.Created.Equal(r.Created) && c.ID > r.Comment
}

// newestRequest returns the newest request that came after both the last plan and the last request acted on.
func newestRequest(comments []Comment, plan *object) (newest replanRequest, found bool) {
	newest = lastHandled(plan)
	lastPlanAt, err := time.Parse(time.RFC3339, field[string](plan, "status", "lastPlanAt"))
	neverPlanned := err != nil
	for _, c := range comments {
		if newest.precedes(c) && (neverPlanned || c.Created.After(lastPlanAt)) && isRequest(c) {
			newest = requestOf(c)
			found = true
		}
	}
	return newest, found
}

// isRequest leaves out the planner's own comments, since the text of a plan may hold the command.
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

// resetStatus returns the patch that makes tofu-controller forget its plan, unless an earlier attempt has made it.
func (w *work) resetStatus(plan *object) sm.Try {
	// A merge patch replaces a list as a whole, so it must repeat the other conditions.
	var newConditions []any
	isRequested := false
	for _, item := range field[[]any](plan, "status", "conditions") {
		c, _ := item.(map[string]any)
		if c["type"] == conditions.Ready {
			isRequested = c["status"] == "False" && c["reason"] == replanReason
		} else {
			newConditions = append(newConditions, item)
		}
	}
	isCleared := field[string](plan, "status", "plan", "pending") == "" &&
		field[string](plan, "status", "lastPlannedRevision") == "" &&
		field[string](plan, "status", "lastAttemptedRevision") == ""
	if isRequested && isCleared {
		return nil
	}

	newConditions = append(newConditions, map[string]any{
		"type":               conditions.Ready,
		"status":             "False",
		"reason":             replanReason,
		"message":            "A comment on the pull request asked for a new plan",
		"lastTransitionTime": w.in.Now.UTC().Format(time.RFC3339),
	})
	patch := map[string]any{
		"metadata": map[string]any{"resourceVersion": plan.GetResourceVersion()},
		"status": map[string]any{
			"conditions":            newConditions,
			"plan":                  map[string]any{"pending": nil},
			"lastPlannedRevision":   nil,
			"lastAttemptedRevision": nil,
		},
	}
	return sm.Try{ResetPlan{Object: refOf(plan), Merge: encode(patch)}}
}
