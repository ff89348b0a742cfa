package layer

import (
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/requeue"
	sm "github.com/settle/settle/statemachine"
)

func (p *policy) rules() []sm.Rule[Observed, Records] {
	unapplied := sm.False(ConditionIsApplyUpToDate) // which implies a plan that succeeded
	exhausted := sm.True(ConditionHasLastRunReachedRetryLimit)
	return []sm.Rule[Observed, Records]{
		{Name: "being deleted", When: sm.True(isDeleting)},
		{Name: "running", When: sm.True(ConditionIsRunning), State: Idle, Then: p.awaitRun},
		{Name: "locked", When: sm.True(isLocked), State: Idle, Then: p.awaitLock},
		{Name: "misconfigured", When: notTrue(isConfigured), State: Idle, Then: p.awaitRepair},
		{Name: "sync requested", When: sm.True(ConditionIsSyncScheduled), State: PlanNeeded, Then: p.plan},
		{Name: "plan exhausted", When: sm.All(exhausted, sm.True(isLastRunAPlan)), State: MaxRetriesReached, Then: giveUp},
		{Name: "plan due", When: sm.Any(sm.True(ConditionIsLastPlanTooOld), sm.False(ConditionIsLastRelevantCommitPlanned)), State: PlanNeeded, Then: p.plan},
		{Name: "apply exhausted", When: exhausted, State: MaxRetriesReached, Then: giveUp},
		{Name: "approved", When: sm.All(unapplied, sm.True(isApproved)), State: ApplyNeeded, Then: p.apply},
		{Name: "awaiting approval", When: sm.All(unapplied, sm.False(isAutoApplyOn)), State: ApplyNeeded, Then: awaitApproval},
		{Name: "held as drift", When: sm.All(unapplied, notTrue(passesTheDriftHold)), State: ApplyNeeded, Then: p.holdFor(passesTheDriftHold, "The drift rule")},
		{Name: "held by the guard", When: sm.All(unapplied, notTrue(passesTheGuard)), State: ApplyNeeded, Then: p.holdFor(passesTheGuard, "The delete guard")},
		{Name: "held by the limit", When: sm.All(unapplied, notTrue(isWithinTheLimit)), State: ApplyNeeded, Then: p.holdFor(isWithinTheLimit, "The limit on changes")},
		{Name: "apply due", When: unapplied, State: ApplyNeeded, Then: p.apply},
		{Name: "up to date", State: Idle},
	}
}

func notTrue(fact string) sm.Guard { return sm.Any(sm.False(fact), sm.Unknown(fact)) }

// decide adds to the table's decision what is due whichever rule fired.
func (p *policy) decide(in Input) sm.Decision {
	d := p.table.Decide(in)
	if in.Observed.Deleting {
		return sm.Decision{Reason: d.Reason}
	}
	d.Result = requeue.Earliest(d.Result, requeue.After(in.Now, p.drift, "drift interval"))
	if faults := p.settingFaults(&in.Observed); faults != "" {
		// No other note goes on this condition.
		c := &d.Conditions[slices.IndexFunc(d.Conditions, func(c metav1.Condition) bool { return c.Type == ConditionHasLastPlanFailed })]
		noted := note{level: warning, text: faults}.on(&in, *c)
		*c, d.Events = noted.Conditions[0], append(d.Events, noted.Events...)
	}
	if len(d.Actions) > 0 {
		return d // chores wait for the next round
	}
	// A gate wakes every few seconds, and must not query as often.
	gated := conditions.IsTrue(d.Conditions, ConditionIsRunning) || in.Observed.Lock != "" || !holds(configured(in))
	if in.Records.LastResult == noSummary && !gated {
		query := summaryQuery(&in)
		outcome, asked := in.Outcome(query)
		if !asked {
			d.Actions = []sm.Action{query}
			return d
		}
		if outcome.Err != nil {
			// Waiting as long again as the run is old doubles the delay, with nothing to store.
			delay := max(p.onError, in.Now.Sub(in.Records.LastRun.Date.Time))
			d.Result = requeue.Earliest(d.Result, requeue.After(in.Now, delay, "read the summary again"))
		}
	}
	followUp(&in, &d)
	d.Actions = append(d.Actions, prune(&in)...)
	return d
}

// settingFaults describes the safety settings that are not understood, or returns "".
func (p *policy) settingFaults(o *Observed) string {
	_, driftFault := p.holdsDrift(o)
	_, limitFault := p.changeLimit(o)
	faults := append(p.windowFaults(o), driftFault, limitFault)
	return strings.Join(slices.DeleteFunc(faults, func(fault string) bool { return fault == "" }), " ")
}

// startPatience is how long a run may take to start before it is reported.
const startPatience = 15 * time.Minute

func (p *policy) awaitRun(in Input, facts sm.Facts) (d sm.Decision) {
	if cause := in.Observed.RunsError; cause != "" {
		d = note{level: warning, text: "No run is created while the layer's runs cannot be read.", cause: cause}.on(&in, facts.Get(ConditionIsRunning))
		d.Result = requeue.After(in.Now, p.onError, "read the runs again")
		return d
	}
	wake := requeue.After(in.Now, p.wait, "running")
	run := in.Observed.unfinishedRun()
	if run.Pending && !run.Created.IsZero() {
		due := run.Created.Add(startPatience)
		if in.Now.Before(due) {
			wake = requeue.Earliest(wake, requeue.At(due, "see whether the run has started"))
		} else {
			text := "Run " + short(run.Name) + " has not started after 15 minutes, and its events may say why. " +
				"If its commit is not on the layer's branch, request a sync and then delete the run."
			d = note{level: warning, text: text}.on(&in, facts.Get(ConditionIsRunning))
		}
	}
	d.Result = wake
	return d
}

func (p *policy) awaitLock(in Input, facts sm.Facts) sm.Decision {
	text := "The layer is locked: no run is created while the Lease " + short(in.Observed.Lock) + " exists."
	d := note{level: normal, text: text}.on(&in, facts.Get(ConditionIsRunning))
	d.Result = requeue.After(in.Now, p.wait, "locked")
	return d
}

func (p *policy) awaitRepair(in Input, facts sm.Facts) sm.Decision {
	text := "No run is created: " + short(facts.Get(isConfigured).Message) + "."
	d := note{level: warning, text: text, cause: in.Observed.InvalidCause}.on(&in, facts.Get(ConditionIsRunning))
	d.Result = requeue.After(in.Now, p.onError, "misconfigured")
	return d
}

func giveUp(in Input, facts sm.Facts) sm.Decision {
	text := "Run " + short(in.Records.LastRun.Name) + " reached the retry limit; push a change or request a sync to try again."
	return note{level: warning, text: text}.on(&in, facts.Get(ConditionHasLastRunReachedRetryLimit))
}

func awaitApproval(in Input, facts sm.Facts) sm.Decision {
	return note{text: "autoApply is off.", detail: facts.Get(isApproved).Message}.on(&in, facts.Get(ConditionIsApplyUpToDate))
}
