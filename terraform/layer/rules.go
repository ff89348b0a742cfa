package layer

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/requeue"
	sm "github.com/settle/settle/statemachine"
)

// rules lists the steps that a layer can take. The first whose guard holds fires.
func (p *policy) rules() []sm.Rule[Observed, Records] {
	unapplied := sm.False(ConditionIsApplyUpToDate) // which implies a plan that succeeded
	exhausted := sm.True(ConditionHasLastRunReachedRetryLimit)
	planDue := sm.Any(sm.True(ConditionIsLastPlanTooOld), sm.False(ConditionIsLastRelevantCommitPlanned))
	requested := sm.All(sm.True(ConditionIsSyncScheduled), sm.False(isRequestPutOff))
	wanted := sm.Any(sm.True(isApproved), sm.True(isAutoApplyOn))
	held := func(name, fact, holdName string) sm.Rule[Observed, Records] {
		return sm.Rule[Observed, Records]{Name: name, When: sm.All(unapplied, notTrue(fact)), State: ApplyNeeded, Then: p.holdFor(fact, holdName)}
	}
	return []sm.Rule[Observed, Records]{
		// No run of any kind can start.
		{Name: "being deleted", When: sm.True(isDeleting)},
		{Name: "running", When: sm.True(ConditionIsRunning), State: Idle, Then: p.awaitRun},
		{Name: "lock outlived its run", When: sm.True(isLockStale), State: Idle, Then: p.mendStaleLock},
		{Name: "locked", When: sm.True(isLocked), State: Idle, Then: p.awaitLock},
		{Name: "misconfigured", When: notTrue(isConfigured), State: Idle, Then: p.awaitRepair},

		// Plans come before applies, so that a plan which is out of date is never applied. A sync
		// request comes first, since it is a user's way out once the retries are used up. One that never goes
		// away is put off, so that the other rules get their turn.
		{Name: "sync requested", When: requested, State: PlanNeeded, Then: p.plan},
		{Name: "plan exhausted", When: sm.All(exhausted, sm.True(isLastRunAPlan)), State: MaxRetriesReached, Then: giveUp},
		{Name: "plan due", When: planDue, State: PlanNeeded, Then: p.plan},

		// Code that has not been merged is never applied, whatever the settings or an approval say.
		{Name: "pull request", When: sm.All(unapplied, sm.True(isPullRequest)), State: ApplyNeeded, Then: onlyPlan},

		// An approval overrules autoApply and the holds, but not the retry limit. A last run that is
		// exhausted here is an apply, since "plan exhausted" has taken the plans. A plan that may be from
		// before a move is made again, but only once it would be applied, so that a switch costs few plans.
		{Name: "apply exhausted", When: exhausted, State: MaxRetriesReached, Then: giveUp},
		{Name: "plan of an unknown source", When: sm.All(unapplied, wanted, sm.False(isSourceKnown)), State: PlanNeeded, Then: p.plan},
		{Name: "approved", When: sm.All(unapplied, sm.True(isApproved)), State: ApplyNeeded, Then: p.apply},
		{Name: "awaiting approval", When: sm.All(unapplied, sm.False(isAutoApplyOn)), State: ApplyNeeded, Then: awaitApproval},
		held("held as drift", passesTheDriftHold, "The drift rule"),
		held("held by the guard", passesTheGuard, "The delete guard"),
		held("held by the limit", isWithinTheLimit, "The limit on changes"),
		{Name: "apply due", When: unapplied, State: ApplyNeeded, Then: p.apply},

		{Name: "up to date", State: Idle},
	}
}

func notTrue(fact string) sm.Guard { return sm.Any(sm.False(fact), sm.Unknown(fact)) }

// startPatience is how long a run may take to start before it is reported.
const startPatience = 15 * time.Minute

func (p *policy) awaitRun(in Input, facts sm.Facts) sm.Decision {
	isRunning := facts.Get(ConditionIsRunning)
	if in.Observed.RunsError != "" {
		why := note{level: warning, text: "No run is created while the layer's runs cannot be read.", cause: in.Observed.RunsError}
		return p.retry(&in, why, isRunning, "read the runs again")
	}
	wake := requeue.After(in.Now, p.wait, "running")
	run := in.Observed.unfinishedRun()
	if !run.Pending || run.Created.IsZero() {
		return sm.Decision{Result: wake}
	}
	startBy := run.Created.Add(startPatience)
	if in.Now.Before(startBy) {
		return sm.Decision{Result: requeue.Earliest(wake, requeue.At(startBy, "see whether the run has started"))}
	}
	text := "Run " + short(run.Name) + " has not started after 15 minutes, and its events may say why. " +
		"If its commit is not on the layer's branch, request a sync and then delete the run."
	return note{level: warning, text: text}.wait(&in, isRunning, wake)
}

func (p *policy) awaitRepair(in Input, facts sm.Facts) sm.Decision {
	text := "No run is created: " + short(facts.Get(isConfigured).Message) + "."
	why := note{level: warning, text: text, cause: in.Observed.InvalidCause}
	return why.wait(&in, facts.Get(ConditionIsRunning), requeue.After(in.Now, p.onError, "misconfigured"))
}

func giveUp(in Input, facts sm.Facts) sm.Decision {
	text := "Run " + short(in.Records.LastRun.Name) + " reached the retry limit; push a change or request a sync to try again."
	return note{level: warning, text: text}.decisionOn(&in, facts.Get(ConditionHasLastRunReachedRetryLimit))
}

func awaitApproval(in Input, facts sm.Facts) sm.Decision {
	why := note{level: silent, text: "autoApply is off.", detail: facts.Get(isApproved).Message}
	return why.decisionOn(&in, facts.Get(ConditionIsApplyUpToDate))
}

// holdFor returns what a rule does while a fact keeps the plan from being applied automatically. A fact
// that is False waits for an approval. One that is Unknown lacks a clear summary, and is tried again.
func (p *policy) holdFor(fact, holdName string) func(Input, sm.Facts) sm.Decision {
	return func(in Input, facts sm.Facts) sm.Decision {
		verdict := facts.Get(fact)
		artifact, _ := in.Observed.LastPlan.artifact()
		query := ReadSummary(artifact)
		_, asked, err := sm.Answer[Summary](in.Outcomes, query)
		if verdict.Status == metav1.ConditionUnknown && !asked {
			return sm.Decision{Actions: []sm.Action{query}}
		}
		why := note{
			level:  normal,
			text:   holdName + " holds plan " + short(artifact.Run+"/"+artifact.Attempt) + ": " + verdict.Message + ".",
			detail: facts.Get(isApproved).Message,
		}
		if verdict.Reason == reasonNothingToApply {
			why = note{level: silent, text: verdict.Message}
		}
		if verdict.Status == metav1.ConditionFalse {
			return why.decisionOn(&in, facts.Get(ConditionIsApplyUpToDate))
		}
		why.level = warning
		if err != nil {
			why.cause = err.Error()
		}
		return p.retry(&in, why, facts.Get(ConditionIsApplyUpToDate), "read the summary again")
	}
}
