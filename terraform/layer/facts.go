package layer

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/statemachine"
)

// The facts that are not published.
const (
	isDeleting         = "IsDeleting"
	isLocked           = "IsLocked"
	isConfigured       = "IsConfigured"
	isLastRunAPlan     = "IsLastRunAPlan"
	isApproved         = "IsApproved"
	isAutoApplyOn      = "IsAutoApplyOn"
	passesTheGuard     = "PassesDeleteGuard"
	passesTheDriftHold = "PassesDriftRule"
	isWithinTheLimit   = "IsWithinChangeLimit"
	reasonNoPlanYet    = "NoPlanHasRunYet"
)

type finding = statemachine.Finding

func yes(reason, message string) finding { return statemachine.Yes(reason, message) }
func no(reason, message string) finding  { return statemachine.No(reason, message) }
func holds(f finding) bool               { return f.Status == metav1.ConditionTrue }

func whether(b bool, ifTrue, ifFalse string) finding {
	if b {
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

		{Name: isDeleting, Hidden: true, Test: func(in Input) finding {
			return whether(in.Observed.Deleting, "Deleting", "NotDeleting")
		}},
		{Name: isLocked, Hidden: true, Test: func(in Input) finding {
			return whether(in.Observed.Lock != "", "Locked", "NotLocked")
		}},
		{Name: isConfigured, Hidden: true, Test: configured},
		{Name: isLastRunAPlan, Hidden: true, Test: func(in Input) finding {
			last := in.Observed.run(in.Records.LastRun.Name)
			return whether(last != nil && last.Action == Plan, "Plan", "NoPlan")
		}},
		{Name: isApproved, Hidden: true, Test: approved},
		{Name: isAutoApplyOn, Hidden: true, Test: func(in Input) finding {
			o := &in.Observed
			return whether(setting(o.Settings.AutoApply, o.Repository.Settings.AutoApply, false), "AutoApplyOn", "AutoApplyOff")
		}},
		{Name: passesTheGuard, Hidden: true, Test: p.passesGuard},
		{Name: passesTheDriftHold, Hidden: true, Test: p.passesDriftHold},
		{Name: isWithinTheLimit, Hidden: true, Test: p.withinChangeLimit},
	}
}

func running(in Input) finding {
	o, last := &in.Observed, in.Records.LastRun.Name
	if o.RunsError != "" {
		return yes("RunRetrievalError", "A run may be under way.")
	}
	unfinished := o.unfinishedRun()
	switch {
	case unfinished != nil:
		return yes("RunStillRunning", "Run "+short(unfinished.Name)+" has not finished.")
	case last == "":
		return no("NoRunHasRunYet", "The layer has had no run.")
	case o.run(last) == nil:
		return no("RunNotFound", "Run "+short(last)+" no longer exists.")
	}
	return no("RunFinished", "Run "+short(last)+" has finished.")
}

func (p *policy) planTooOld(in Input) finding {
	plan := in.Observed.LastPlan
	if clean(plan.Date) == "" {
		return yes(reasonNoPlanYet, "No plan is recorded.")
	}
	date, ok := plan.date()
	if !ok {
		return yes("ParseError", fmt.Sprintf("plan-date %q is not of the form %q.", short(plan.Date), "Mon May  8 11:21:53 UTC 2023"))
	}
	if _, ok := plan.artifact(); !ok && !holds(applyUpToDate(in)) {
		return yes("ParseError", fmt.Sprintf("plan-run %q is not of the form <run>/<attempt>, so the plan cannot be applied.", short(plan.Run)))
	}
	due := date.Add(p.drift)
	if in.Now.Before(due) {
		return no("PlanIsRecent", "The last plan is good until "+due.Format(time.RFC3339)+".").Until(due)
	}
	return yes("PlanIsTooOld", "The last plan was good until "+due.Format(time.RFC3339)+".")
}

// commitPlanned reads no dates: a plan that ended after a commit arrived may have begun before.
func commitPlanned(in Input) finding {
	o := &in.Observed
	planned, branch, relevant := clean(o.LastPlan.Commit), clean(o.BranchCommit), clean(o.RelevantCommit)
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

func planFailed(in Input) finding {
	switch plan := in.Observed.LastPlan; {
	case plan.Sum == nil:
		return yes(reasonNoPlanYet, "No plan is recorded.")
	case plan.sum() == "":
		return yes("NoPlanSum", "The last plan left an empty sum.")
	}
	return no("LastPlanHasSucceeded", planSucceeded+sourceMemo(&in))
}

func applyUpToDate(in Input) finding {
	f := applyReported(&in.Observed)
	if !holds(f) {
		if r := unreportedApply(&in.Observed); r != nil {
			return yes("ApplyUpToDate", "Run "+short(r.Name)+" applied the last plan, although apply-sum does not say so.")
		}
	}
	return f
}

// applyReported compares the runner's two reports.
func applyReported(o *Observed) finding {
	plan, apply := o.LastPlan, o.LastApply
	applied := plan.sum() == apply.sum()
	switch {
	case plan.sum() == "":
		return yes(reasonNoPlanYet, "There is no plan to apply.")
	case apply.Sum == nil:
		return no("NoApplyHasRun", "No plan has been applied.")
	case apply.sum() == "":
		planDate, planOK := plan.date()
		applyDate, applyOK := apply.date()
		if !planOK || !applyOK {
			return yes("ParseError", fmt.Sprintf("apply-sum is empty, and plan-date %q cannot be compared with apply-date %q.", short(plan.Date), short(apply.Date)))
		}
		applied = !planDate.After(applyDate)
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
		if r := &o.Runs[i]; r.State == RunSucceeded && r.applies(o.LastPlan) && (found == nil || compareRuns(r, found) < 0) {
			found = r
		}
	}
	if found == nil || holds(applyReported(o)) {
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

func (p *policy) exhausted(in Input) finding {
	o, name := &in.Observed, in.Records.LastRun.Name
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
	if limit := setting(o.Settings.MaxRetries, o.Repository.Settings.MaxRetries, p.maxRetries); last.Retries < limit {
		return no("RetryLimitNotReached", fmt.Sprintf("%s, and the limit is %d.", failed, limit))
	}
	relevant := clean(o.RelevantCommit)
	superseded := relevant != "" && last.Revision != relevant && last.Revision != clean(o.BranchCommit)
	// A new commit that causes no plan would only have the same apply tried again.
	sameApply := last.applies(o.LastPlan) && holds(commitPlanned(in))
	if last.Action == Plan && differ(last.Mark.Source, o.Source.digest()) {
		return no("NewRevisionAvailable", failed+", but the layer's repository, branch or path has changed since.")
	}
	if superseded && !sameApply {
		return no("NewRevisionAvailable", failed+", but there is a newer commit.")
	}
	return yes("HasReachedRetryLimit", failed+".")
}

func configured(in Input) finding {
	o := &in.Observed
	own, inherited := &o.Settings, &o.Repository.Settings
	switch {
	case o.Invalid != "":
		return statemachine.Unsure("Invalid", o.Invalid)
	case !setting(own.Terraform, inherited.Terraform, false) && !setting(own.OpenTofu, inherited.OpenTofu, false):
		return no("NoToolEnabled", "neither terraform.enabled nor opentofu.enabled is true for this layer")
	}
	return yes("Configured", "")
}
