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
	run := CreateRun{Action: Apply, Revision: clean(plan.Commit), Artifact: artifact, Mark: Mark{Sum: plan.sum()}}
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
		return why.wait(in, because, requeue.After(in.Now, p.onError, "create the run again"))
	}

	// Runs that leave no usable result would follow each other without a pause. The first repeat
	// starts at once, and the later ones back off.
	run.Mark.Source = o.Source.digest()
	last := o.run(in.Records.LastRun.Name)
	if last != nil && repeats(in, &run, last) {
		earlierRepeats := last.Mark.Repeats
		run.Mark.Repeats = increment(earlierRepeats)
		due := requeue.Backoff{Base: p.onError, Max: p.drift}.Next(earlierRepeats, last.Created)
		if earlierRepeats > 0 && in.Now.Before(due) {
			wake := requeue.At(due, "back-off between runs")
			why := note{
				level:  warning,
				text:   "The " + string(run.Action) + " is put off: run " + short(last.Name) + " and the one before it left no usable result.",
				detail: "The next starts at " + wake.At.Format(time.RFC3339) + ", or on a sync request.",
			}
			return why.wait(in, because, wake)
		}
	}

	run.Name = newRunName(in, run.Action)
	run.Mark.Sequence = nextSequence(o.Runs)
	if run.SyncRequest != nil {
		// A failed create stops the list, so the request goes only once its plan exists.
		return sm.Decision{Actions: []sm.Action{run, ClearSyncRequest{}}}
	}
	return sm.Decision{Actions: []sm.Action{run}}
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

	if awaitsHead(in, run) {
		why = note{level: normal, text: theRun + " waits until the repository has fetched the layer's branch, and branch-commit is its head."}
		return why, requeue.After(in.Now, p.onError, "the new branch's head"), true
	}

	rival := knownRival(in)
	if rival != (Rival{}) {
		text := theRun + " waits for run " + short(rival.Run) + " of layer " + short(rival.Layer) + ", which takes the same lock."
		return note{level: normal, text: text}, requeue.After(in.Now, p.wait, "locked"), true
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

// knownRival returns the other layer's run that was observed, or else one that this pass's create has met.
func knownRival(in *Input) Rival {
	_, outcome := attemptedCreate(in)
	if outcome == nil || in.Observed.Rival != (Rival{}) {
		return in.Observed.Rival
	}
	met, _ := outcome.Value.(Rival)
	return met
}

// repeats reports whether the run would only try again what the last one did in vain.
func repeats(in *Input, run *CreateRun, last *Run) bool {
	plan := in.Observed.LastPlan
	if run.Action == Apply {
		return last.applies(plan)
	}
	samePlan := last.Action == Plan && last.Revision == run.Revision && !differ(last.Mark.Source, run.Mark.Source)
	if !samePlan || run.SyncRequest != nil {
		return false
	}
	artifact, _ := plan.artifact()
	_, dated := plan.date()
	leftUsableReport := artifact.Run == last.Name && dated && isTrue(commitPlanned(*in))
	return !leftUsableReport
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
