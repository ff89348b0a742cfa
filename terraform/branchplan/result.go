package branchplan

import (
	"time"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/internal/names"
)

// result is what tofu-controller has made of a revision: a plan, or an error.
type result struct {
	failed   bool
	revision string
	// plannedAt is status.lastPlanAt. For an error, it is the time of the last plan before it.
	plannedAt string
	// text is empty for a plan that has yet to be read.
	text string
}

// digest identifies the result, so that it is posted once. It leaves out an error's text, which may differ at each retry.
func (r result) digest() string {
	if r.failed {
		return names.Hash("error\n"+r.revision, shortDigits)
	}
	return names.Hash("plan\n"+r.revision+"\n"+r.text, shortDigits)
}

type condition struct{ kind, status, reason, message string }

func conditionsOf(plan *object) []condition {
	var all []condition
	for _, item := range field[[]any](plan, "status", "conditions") {
		fields, _ := item.(map[string]any)
		c := &object{Object: fields}
		all = append(all, condition{
			kind:    field[string](c, "type"),
			status:  field[string](c, "status"),
			reason:  field[string](c, "reason"),
			message: field[string](c, "message"),
		})
	}
	return all
}

func conditionOf(plan *object, kind string) condition {
	for _, c := range conditionsOf(plan) {
		if c.kind == kind {
			return c
		}
	}
	return condition{}
}

// resultOf reads a plan object's status. It returns false while there is nothing that answers the
// last request for a plan.
func resultOf(plan *object, request replanRequest) (result, bool) {
	ready := conditionOf(plan, conditions.Ready)
	attempted := field[string](plan, "status", "lastAttemptedRevision")
	lastPlanAt := field[string](plan, "status", "lastPlanAt")
	// An error stays in a condition such as Plan after the attempt that caused it. So while Ready is False
	// or Unknown, and thus describes the latest attempt, only an error in Ready itself counts.
	onlyReadyCounts := ready.status == "False" || ready.status == "Unknown"
	for _, c := range conditionsOf(plan) {
		isError := c.reason == "TFExecInitFailed" || c.reason == "PostPlanningWebhookFailed"
		if isError && (c == ready || !onlyReadyCounts) {
			return result{failed: true, revision: attempted, plannedAt: lastPlanAt, text: c.message}, true
		}
	}

	r := result{revision: field[string](plan, "status", "lastPlannedRevision"), plannedAt: lastPlanAt}
	plannedAt, err := time.Parse(time.RFC3339, r.plannedAt)
	switch {
	case err != nil:
		return result{}, false // There has been no plan.
	case r.revision == "" && !plannedAt.After(request.Created):
		return result{}, false // A request clears the revision, and the new plan has not come yet.
	case r.revision == "" && request.Comment == 0 && ready.reason == replanReason:
		return result{}, false // The same, for a request by tofu-controller's own planner.
	case ready.reason == "Progressing" && ready.message == "Terraform Planning":
		return result{}, false // The runner stores a new text before the status tells of it.
	case r.revision != "" && attempted != "" && attempted != r.revision:
		return result{}, false // The branch has moved on.
	}
	// tofu-controller stores no text in this case, and leaves an earlier one in place.
	if c := conditionOf(plan, "Plan"); c.message == "No objects need to be destroyed" {
		r.text = c.message
	}
	return r, true
}
