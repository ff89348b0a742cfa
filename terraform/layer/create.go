package layer

import (
	"cmp"
	"math"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/requeue"
	sm "github.com/settle/settle/statemachine"
)

// plan asks for a plan of the branch's head.
func (p *policy) plan(in Input, facts sm.Facts) sm.Decision {
	o := &in.Observed
	run := CreateRun{Action: Plan, Revision: cmp.Or(clean(o.BranchCommit), clean(o.RelevantCommit))}
	because := ConditionIsLastRelevantCommitPlanned
	if o.SyncRequest != nil {
		request := *o.SyncRequest
		run.SyncRequest = &request
	}
	if o.SyncRequest != nil && facts.Get(isRequestPutOff).Status == metav1.ConditionFalse {
		because = ConditionIsSyncScheduled
	} else if facts.Get(ConditionIsLastPlanTooOld).Status == metav1.ConditionTrue {
		because = ConditionIsLastPlanTooOld
	}
	return p.create(&in, run, facts.Get(because))
}

// apply asks for an apply of the last plan, at the commit that was planned.
func (p *policy) apply(in Input, facts sm.Facts) sm.Decision {
	plan := in.Observed.LastPlan
	artifact, _ := plan.artifact()
	run := CreateRun{Action: Apply, Revision: clean(plan.Commit), Artifact: artifact}
	run.Mark.Sum = plan.sum()
	return p.create(&in, run, facts.Get(ConditionIsApplyUpToDate))
}

// create asks for the run. If it has to wait, the reason is noted on the condition that calls for the run.
func (p *policy) create(in *Input, run CreateRun, because metav1.Condition) sm.Decision {
	o := &in.Observed
	if why, wake, found := p.obstacle(in, &run); found {
		return why.wait(in, because, wake)
	}

	// A pass tries only one create. A request that failed may still land, and a second would be its twin.
	if tried, outcome := attemptedCreate(in); outcome != nil {
		if o.run(tried.Name) != nil {
			// Were it unfinished, the rule "running" would have fired instead.
			return sm.Decision{Result: requeue.At(in.Now, "the new run has already ended")}
		}
		if outcome.Err == nil {
			return sm.Decision{Result: requeue.After(in.Now, p.wait, "the new run is already gone")}
		}
		why := note{level: warning, text: "Run " + tried.Name + " could not be created.", cause: outcome.Err.Error()}
		return p.retry(in, why, because, "create the run again")
	}

	run.Mark.Source = o.Source.digest()
	run.Mark.Repeats = p.countRepeats(in, &run)
	run.Mark.Requests = countRequests(in, &run)
	if why, wake, found := p.backOff(in, &run, because); found {
		return why.wait(in, because, wake)
	}

	if tried, err := failedWithdrawal(in); err != nil {
		why := note{level: warning, text: waitsFor(run.Action, tried.Rival) + " That run has not started, and could not be deleted.", cause: err.Error()}
		return p.retry(in, why, because, "withdraw the run again")
	}

	// A failed action stops the list. So the run is created only once its rivals are gone, and the request
	// goes only once its plan exists.
	run.Name = newRunName(in, run.Action)
	run.Mark.Sequence = nextSequence(o.Runs)
	actions := append(withdrawals(in), run)
	if run.SyncRequest != nil {
		actions = append(actions, ClearSyncRequest{})
	}
	return sm.Decision{Actions: actions}
}

// obstacle returns the first thing outside the layer's own runs that keeps the run from being created,
// and when to look again.
func (p *policy) obstacle(in *Input, run *CreateRun) (why note, wake requeue.Result, found bool) {
	theRun := "The " + string(run.Action)

	blockedBy, nextEdge := p.blocked(&in.Observed, run.Action, latestTime(in))
	if blockedBy != "" {
		why = note{level: normal, text: theRun + " is blocked by a sync window: " + blockedBy + "."}
		if !nextEdge.IsZero() {
			why.detail = "That cannot change before " + nextEdge.Format(time.RFC3339) + "."
			wake = requeue.At(nextEdge, "sync window")
		}
		return why, wake, true
	}

	if run.Revision == "" {
		missing := "neither branch-commit nor relevant-commit is set"
		if run.Action == Apply {
			missing = "plan-commit is not set"
		}
		why = note{level: warning, text: theRun + " has no revision to check out: " + missing + "."}
		return why, requeue.After(in.Now, p.onError, "no revision"), true
	}

	if isOfAnotherBranch(&in.Observed, run) {
		// No timer is needed: when the pull request gets a new commit, Burrito replaces its layer.
		why = note{level: normal, text: "Commit " + short(run.Revision) + " is not planned, because the pull request is at commit " +
			short(clean(in.Observed.PullRequestCommit)) + ". It may come from a fork whose branch has the name of one in the repository."}
		return why, requeue.Result{}, true
	}

	if awaitsFetch(&in.Observed, run) {
		why = note{level: normal, text: "The plan waits until the repository has fetched the pull request's commit. It never fetches a fork's."}
		return why, requeue.After(in.Now, p.onError, "the pull request's commit"), true
	}

	if awaitsHead(in, run) {
		why = note{level: normal, text: theRun + " waits until the repository has fetched the layer's branch, and branch-commit is its head."}
		return why, requeue.After(in.Now, p.onError, "the new branch's head"), true
	}

	if rival, until := p.rivalToWaitFor(in); rival != (Rival{}) {
		wake = requeue.Earliest(until, requeue.After(in.Now, p.wait, "locked"))
		return note{level: normal, text: waitsFor(run.Action, rival)}, wake, true
	}
	return note{}, requeue.Result{}, false
}

// latestTime is the latest instant that the pass knows of. Input.Now stays at the start of the pass, and
// a deny window may have opened since, while a slow query ran.
func latestTime(in *Input) time.Time {
	latest := in.Now
	for _, outcome := range in.Outcomes {
		if outcome.At.After(latest) {
			latest = outcome.At
		}
	}
	return latest
}

// nextSequence returns a Mark.Sequence above those of the runs.
func nextSequence(runs []Run) int {
	sequence := 1
	for i := range runs {
		sequence = max(sequence, increment(runs[i].Mark.Sequence))
	}
	return sequence
}

// increment adds one to a number from a Mark. Anyone may have edited that, so the result is kept
// positive and from overflowing.
func increment(n int) int { return min(max(n, 0), math.MaxInt32-1) + 1 }

// attemptedCreate returns the create that this pass has tried, with a nil outcome if there is none.
func attemptedCreate(in *Input) (CreateRun, *sm.Outcome) {
	for i := range in.Outcomes {
		if run, ok := in.Outcomes[i].Action.(CreateRun); ok {
			return run, &in.Outcomes[i]
		}
	}
	return CreateRun{}, nil
}

// createdRun returns the create of this pass that has landed. One that failed counts if its run exists,
// since then only the reply was lost.
func createdRun(in *Input) (run CreateRun, created bool) {
	run, outcome := attemptedCreate(in)
	return run, outcome != nil && (outcome.Err == nil || in.Observed.run(run.Name) != nil)
}
