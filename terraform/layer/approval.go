package layer

import "fmt"

// approved is True if a user has approved exactly the last plan. Otherwise its message tells the user
// how to approve, or why the approval that is there does not count.
func approved(in Input) finding {
	o := &in.Observed
	approval := clean(o.Approval)
	sum := o.LastPlan.sum()
	switch {
	case o.PullRequest:
		return no("PullRequest", "")
	case o.plansAfresh() && approval != "":
		return no("PlansAfresh", "The approval applies nothing: with applyWithoutPlanArtifact the runner plans afresh, and would apply a plan that nobody approved.")
	case o.plansAfresh():
		return no("PlansAfresh", "No plan can be approved while applyWithoutPlanArtifact is on.")
	case approval != "" && approval == sum:
		return yes("Approved", "")
	case !isTrue(sourceKnown(in)):
		return no("SourceUnknown", "Nothing records this plan's repository, branch and path, so request a sync and approve the new plan.")
	}
	how := "To approve this plan, set the annotation " + ApproveAnnotation + "=" + short(sum)
	if approval != "" {
		return no("OtherPlanApproved", fmt.Sprintf("The approval %q is for another plan. %s", short(approval), how))
	}
	return no("NotApproved", how)
}
