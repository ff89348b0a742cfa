package layer

import (
	"fmt"
	"strings"

	"github.com/settle/settle/statemachine"
)

const reasonNotAsked = "SummaryNotAsked"

// approved says, when it is False, what the user should know about the approval that is there.
func approved(in Input) finding {
	o := &in.Observed
	approval, sum := clean(o.Approval), o.LastPlan.sum()
	switch {
	case o.plansAfresh() && approval != "":
		return no("PlansAfresh", "The approval applies nothing: with applyWithoutPlanArtifact the runner plans afresh, and would apply a plan that nobody approved.")
	case o.plansAfresh():
		return no("PlansAfresh", "No plan can be approved while applyWithoutPlanArtifact is on.")
	case approval != "" && approval == sum:
		return yes("Approved", "")
	}
	how := "To approve this plan, set the annotation " + ApproveAnnotation + "=" + short(sum)
	if approval != "" {
		return no("OtherPlanApproved", fmt.Sprintf("The approval %q is for another plan. %s", short(approval), how))
	}
	return no("NotApproved", how)
}

// passesGuard judges the summary of exactly the run and attempt that an apply would use.
func (p *policy) passesGuard(in Input) finding {
	o := &in.Observed
	if !setting(o.Settings.NonDestructiveApply, o.Repository.Settings.NonDestructiveApply, p.guard) {
		return yes("GuardOff", "")
	}
	if o.plansAfresh() {
		return no("PlansAfresh", "with applyWithoutPlanArtifact the runner plans afresh, so nothing says what it would delete")
	}
	text, unknown := planSummary(&in)
	if text == "" {
		return unknown
	}
	switch n, ok := readCounts(text).deletions(); {
	case !ok:
		return statemachine.Unsure("SummaryNotUnderstood", "its summary gives no clear count of deletions")
	case n > 0:
		return no("PlanDeletes", fmt.Sprintf("it has %d to delete", n))
	}
	return yes("NothingDeleted", "")
}

// planSummary returns the summary of the plan to apply, or else "" and why it is not known.
func planSummary(in *Input) (text string, unknown finding) {
	artifact, _ := in.Observed.LastPlan.artifact()
	summary, asked, err := statemachine.Answer[Summary](in.Outcomes, ReadSummary(artifact))
	switch {
	case !asked:
		return "", statemachine.Unsure(reasonNotAsked, "its summary has not been read")
	case err != nil:
		return "", statemachine.Unsure("SummaryUnavailable", "its summary cannot be read")
	case summary.Text == "":
		return "", statemachine.Unsure("SummaryMissing", strings.TrimSuffix("its summary is missing: "+short(summary.Absent), ": "))
	}
	return summary.Text, finding{}
}
