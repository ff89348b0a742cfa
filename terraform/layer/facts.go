package layer

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/statemachine"
)

// The facts that are not published as conditions. The rules use the first group, and the follow-ups
// also the second.
const (
	isDeleting         = "IsDeleting"
	isLocked           = "IsLocked"
	isLockStale        = "IsLockStale"
	isConfigured       = "IsConfigured"
	isRequestPutOff    = "IsSyncRequestPutOff"
	isPullRequest      = "IsPullRequest"
	isLastRunAPlan     = "IsLastRunAPlan"
	isSourceKnown      = "IsPlanSourceKnown"
	isApproved         = "IsApproved"
	isAutoApplyOn      = "IsAutoApplyOn"
	passesTheGuard     = "PassesDeleteGuard"
	passesTheDriftHold = "PassesDriftRule"
	isWithinTheLimit   = "IsWithinChangeLimit"

	hasInvalidSettings    = "HasInvalidSettings"
	wasWayCleared         = "WasWayJustCleared"
	isSummaryUnread       = "IsSummaryUnread"
	hasSummaryReadFailed  = "HasSummaryReadFailed"
	wasRunJustCreated     = "WasRunJustCreated"
	isSyncRequestAnswered = "IsSyncRequestAnswered"
	hasOldRuns            = "HasOldRuns"
)

const (
	reasonNoPlanYet    = "NoPlanHasRunYet"
	reasonStillRunning = "RunStillRunning"
)

type finding = statemachine.Finding

func yes(reason, message string) finding { return statemachine.Yes(reason, message) }
func no(reason, message string) finding  { return statemachine.No(reason, message) }
func isTrue(f finding) bool              { return f.Status == metav1.ConditionTrue }

// whether returns a True or False finding, with the reason for that answer.
func whether(answer bool, ifTrue, ifFalse string) finding {
	if answer {
		return yes(ifTrue, "")
	}
	return no(ifFalse, "")
}

func (p *policy) facts() []statemachine.Fact[Observed, Records] {
	return []statemachine.Fact[Observed, Records]{
		{Name: ConditionIsRunning, Test: running},
		{Name: ConditionIsLastPlanTooOld, Test: p.planTooOld},
		{Name: ConditionIsLastRelevantCommitPlanned, Test: commitPlanned},
		{Name: ConditionHasLastPlanFailed, Test: planFailed},
		{Name: ConditionIsApplyUpToDate, Test: applyUpToDate},
		{Name: ConditionIsSyncScheduled, Test: syncScheduled},
		{Name: ConditionHasLastRunReachedRetryLimit, Test: p.exhausted},

		{Name: isDeleting, Hidden: true, Test: deleting},
		{Name: isLocked, Hidden: true, Test: locked},
		{Name: isLockStale, Hidden: true, Test: lockIsStale},
		{Name: isConfigured, Hidden: true, Test: configured},
		{Name: isRequestPutOff, Hidden: true, Test: p.requestPutOff},
		{Name: isPullRequest, Hidden: true, Test: forPullRequest},
		{Name: isLastRunAPlan, Hidden: true, Test: lastRunIsAPlan},
		{Name: isSourceKnown, Hidden: true, Test: sourceKnown},
		{Name: isApproved, Hidden: true, Test: approved},
		{Name: isAutoApplyOn, Hidden: true, Test: autoApplyOn},
		{Name: passesTheGuard, Hidden: true, Test: p.passesGuard},
		{Name: passesTheDriftHold, Hidden: true, Test: p.passesDriftHold},
		{Name: isWithinTheLimit, Hidden: true, Test: p.withinChangeLimit},

		{Name: hasInvalidSettings, Hidden: true, Test: p.invalidSettings},
		{Name: wasWayCleared, Hidden: true, Test: wayJustCleared},
		{Name: isSummaryUnread, Hidden: true, Test: summaryUnread},
		{Name: hasSummaryReadFailed, Hidden: true, Test: summaryReadFailed},
		{Name: wasRunJustCreated, Hidden: true, Test: runJustCreated},
		{Name: isSyncRequestAnswered, Hidden: true, Test: syncRequestAnswered},
		{Name: hasOldRuns, Hidden: true, Test: anyOldRuns},
	}
}

// running is also True if the runs cannot be read, since one of them may be under way.
// storedResultIsCurrent compares its messages with stored ones, so a change of their wording costs each layer
// one more read of its summary.
func running(in Input) finding {
	o := &in.Observed
	last := in.Records.LastRun.Name
	if o.RunsError != "" {
		return yes("RunRetrievalError", "A run may be under way.")
	}
	unfinished := o.unfinishedRun()
	switch {
	case unfinished != nil:
		return yes(reasonStillRunning, "Run "+short(unfinished.Name)+" has not finished.")
	case last == "":
		return no("NoRunHasRunYet", "The layer has had no run.")
	case o.run(last) == nil:
		return no("RunNotFound", "Run "+short(last)+" no longer exists.")
	}
	return no("RunFinished", "Run "+short(last)+" has finished.")
}

// commitPlanned is False if the layer's code calls for a new plan. It is True otherwise, even if there has been
// no plan at all, which planTooOld covers. It compares commits and never dates, because a plan that ended
// after a commit arrived may have begun before.
func commitPlanned(in Input) finding {
	o := &in.Observed
	planned := clean(o.LastPlan.Commit)
	branch := clean(o.BranchCommit)
	relevant := clean(o.RelevantCommit)
	switch {
	case moved(&in):
		return no("LastRelevantCommitNotPlanned", "The last plan is not known to be of the layer's present repository, branch and path.")
	case planned == "":
		return yes(reasonNoPlanYet, "No planned commit is recorded.")
	case branch == "":
		return yes("NoCommitReceived", "The head of the branch is not known.")
	case relevant == "":
		return yes("NoRelevantCommitReceived", "No commit is known to have changed the layer.")
	case planned == branch || planned == relevant:
		return yes("LastRelevantCommitPlanned", "The last plan is of commit "+short(planned)+".")
	}
	return no("LastRelevantCommitNotPlanned", "The last plan is of commit "+short(planned)+", and the layer last changed at "+short(relevant)+".")
}

// planFailed guards no rule, and is published because Burrito has the condition. Its message also keeps the
// digest of the plan's source, for which Burrito's status has no field; see plannedSource.
func planFailed(in Input) finding {
	plan := in.Observed.LastPlan
	switch {
	case plan.Sum == nil:
		return yes(reasonNoPlanYet, "No plan is recorded.")
	case plan.sum() == "":
		return yes("NoPlanSum", "The last plan left an empty sum.")
	}
	return no("LastPlanHasSucceeded", planSucceeded+sourceSentence(&in))
}

// applyUpToDate is False if there is a plan that nothing has applied.
func applyUpToDate(in Input) finding {
	if run := unreportedApply(&in.Observed); run != nil {
		return yes("ApplyUpToDate", "Run "+short(run.Name)+" applied the last plan, although apply-sum does not say so.")
	}
	return upToDateByReports(&in.Observed)
}

// upToDateByReports is applyUpToDate as far as the runner's two reports tell. It is True if there is no plan to apply.
func upToDateByReports(o *Observed) finding {
	plan := o.LastPlan
	apply := o.LastApply
	applied := plan.sum() == apply.sum()
	switch {
	case plan.sum() == "":
		return yes(reasonNoPlanYet, "There is no plan to apply.")
	case apply.Sum == nil:
		return no("NoApplyHasRun", "No plan has been applied.")
	case apply.sum() == "":
		// Old runners wrote an empty sum after a failed apply. Only a later plan is worth another.
		plannedAt, planOK := plan.date()
		appliedAt, applyOK := apply.date()
		if !planOK || !applyOK {
			return yes("ParseError", fmt.Sprintf("apply-sum is empty, and plan-date %q cannot be compared with apply-date %q.", short(plan.Date), short(apply.Date)))
		}
		applied = !plannedAt.After(appliedAt)
	}
	if applied {
		return yes("ApplyUpToDate", "The last plan needs no further apply.")
	}
	return no("NewPlanAvailable", "The last plan has not been applied.")
}

// unreportedApply returns the first run to have applied the last plan, if the runner's report does
// not show it. That run is then all that stops a second apply.
func unreportedApply(o *Observed) (found *Run) {
	for i := range o.Runs {
		run := &o.Runs[i]
		if run.State == RunSucceeded && run.applies(o.LastPlan) && (found == nil || compareRuns(run, found) < 0) {
			found = run
		}
	}
	if found == nil || isTrue(upToDateByReports(o)) {
		return nil
	}
	return found
}

func syncScheduled(in Input) finding {
	if in.Observed.SyncRequest != nil {
		return yes("SyncScheduled", "A plan has been requested.")
	}
	return no("NoSyncScheduled", "No plan has been requested.")
}

// exhausted is True if the last run has used up its retries, and nothing has changed that could make
// another run end differently.
func (p *policy) exhausted(in Input) finding {
	o := &in.Observed
	name := in.Records.LastRun.Name
	last := o.run(name)
	switch {
	case name == "":
		return no("NoRunYet", "The layer has had no run.")
	case last == nil || o.RunsError != "":
		return no("RunRetrievalError", "Run "+short(name)+" is missing or cannot be read.")
	case last.State != RunFailed:
		return no("LastRunNotFailed", "The last run has not failed.")
	}
	failed := fmt.Sprintf("Run %s failed after %d retries", short(name), last.Retries)
	limit := setting(o.Settings.MaxRetries, o.Repository.Settings.MaxRetries, p.maxRetries)
	// Burrito's run controller makes the retries, and marks the run as failed after the last. So a failed run is
	// under the limit only if the limit has been raised since, or differs from that controller's.
	if last.Retries < limit {
		return no("RetryLimitNotReached", fmt.Sprintf("%s, and the limit is %d.", failed, limit))
	}
	if last.Action == Plan && differ(last.Mark.Source, o.Source.digest()) {
		return no("NewRevisionAvailable", failed+", but the layer's repository, branch or path has changed since.")
	}
	relevant := clean(o.RelevantCommit)
	superseded := relevant != "" && last.Revision != relevant && last.Revision != clean(o.BranchCommit)
	// Say that the apply of commit A has failed for good, and commit B then arrives. Usually B is planned, and
	// the new plan deserves an apply. But B causes no plan while the head of the branch is unknown, and lifting
	// the limit would then only try A's plan again.
	sameApply := last.applies(o.LastPlan) && isTrue(commitPlanned(in))
	if superseded && !sameApply {
		return no("NewRevisionAvailable", failed+", but there is a newer commit.")
	}
	return yes("HasReachedRetryLimit", failed+".")
}

func deleting(in Input) finding { return whether(in.Observed.Deleting, "Deleting", "NotDeleting") }

// configured is Unknown if the settings cannot be read, and False if they enable no tool.
func configured(in Input) finding {
	o := &in.Observed
	own := &o.Settings
	inherited := &o.Repository.Settings
	switch {
	case o.Invalid != "":
		return statemachine.Unsure("Invalid", o.Invalid)
	case !setting(own.Terraform, inherited.Terraform, false) && !setting(own.OpenTofu, inherited.OpenTofu, false):
		return no("NoToolEnabled", "neither terraform.enabled nor opentofu.enabled is true for this layer")
	}
	return yes("Configured", "")
}

func lastRunIsAPlan(in Input) finding {
	last := in.Observed.run(in.Records.LastRun.Name)
	return whether(last != nil && last.Action == Plan, "Plan", "NoPlan")
}

func autoApplyOn(in Input) finding {
	o := &in.Observed
	return whether(setting(o.Settings.AutoApply, o.Repository.Settings.AutoApply, false), "AutoApplyOn", "AutoApplyOff")
}

// invalidSettings describes the windows and the annotations of holds that are not understood.
func (p *policy) invalidSettings(in Input) finding {
	o := &in.Observed
	faults := p.windowFaults(o)
	if _, fault := p.holdsDrift(o); fault != "" {
		faults = append(faults, fault)
	}
	if _, fault := p.changeLimit(o); fault != "" {
		faults = append(faults, fault)
	}
	if len(faults) == 0 {
		return no("Understood", "")
	}
	return yes("NotUnderstood", strings.Join(faults, " "))
}

// summaryUnread is True if LastResult lacks the last run's summary, and this pass has not asked for it.
func summaryUnread(in Input) finding {
	if in.Records.LastResult != noSummary {
		return no("NotNeeded", "")
	}
	_, asked := in.Outcome(lastRunSummaryQuery(&in))
	return whether(!asked, "NotAsked", "Asked")
}

// summaryReadFailed is True if LastResult lacks the last run's summary because this pass could not read it.
func summaryReadFailed(in Input) finding {
	if in.Records.LastResult != noSummary {
		return no("NotNeeded", "")
	}
	outcome, _ := in.Outcome(lastRunSummaryQuery(&in))
	return whether(outcome.Err != nil, "Failed", "NotFailed")
}

func wayJustCleared(in Input) finding {
	return whether(len(clearingEvents(&in)) > 0, "Cleared", "NotCleared")
}

func runJustCreated(in Input) finding {
	_, created := createdRun(&in)
	return whether(created, "Created", "NotCreated")
}

// syncRequestAnswered is True if this pass has created a plan for the request that the layer still has.
func syncRequestAnswered(in Input) finding {
	run, created := createdRun(&in)
	request := in.Observed.SyncRequest
	answered := created && request != nil && run.SyncRequest != nil && *request == *run.SyncRequest
	return whether(answered, "Answered", "NotAnswered")
}

func anyOldRuns(in Input) finding { return whether(len(oldRuns(&in)) > 0, "OldRuns", "NoOldRuns") }
