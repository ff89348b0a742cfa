package layer

import sm "github.com/settle/settle/statemachine"

func forPullRequest(in Input) finding {
	return whether(in.Observed.PullRequest, "PullRequest", "NoPullRequest")
}

// onlyPlan says why a pull request's plan is not applied. It warns a user who has asked for that.
func onlyPlan(in Input, facts sm.Facts) sm.Decision {
	o := &in.Observed
	why := note{level: silent, text: "This layer is for a pull request, and is never applied."}
	if clean(o.Approval) != "" || setting(o.Settings.AutoApply, nil, false) {
		why.level = warning
		why.text += " Merge the pull request to apply its code."
	}
	return why.decisionOn(&in, facts.Get(ConditionIsApplyUpToDate))
}

// awaitsFetch reports whether the repository still lacks the commit of a pull request's layer. Burrito fetches only
// the repository's own branches, so a run of a fork's commit would never start, and would stand in other layers' way.
func awaitsFetch(o *Observed, run *CreateRun) bool {
	head := o.Repository.Head
	return o.PullRequest && head != nil && clean(*head) != run.Revision
}

// isOfAnotherBranch reports whether the run would plan code that is not the pull request's. Burrito knows a fork's
// branch only by its name. If the repository has a branch of that name, it gives the layer that branch's head.
func isOfAnotherBranch(o *Observed, run *CreateRun) bool {
	commit := clean(o.PullRequestCommit)
	return commit != "" && commit != run.Revision
}
