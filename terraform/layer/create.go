package layer

import (
	"cmp"
	"math"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/requeue"
	sm "github.com/settle/settle/statemachine"
	"github.com/settle/settle/terraform/internal/runname"
)

func (p *policy) plan(in Input, facts sm.Facts) sm.Decision {
	o := &in.Observed
	run := CreateRun{Action: Plan, Revision: cmp.Or(clean(o.BranchCommit), clean(o.RelevantCommit))}
	because := ConditionIsLastRelevantCommitPlanned
	if o.SyncRequest != nil {
		request := *o.SyncRequest
		run.SyncRequest, because = &request, ConditionIsSyncScheduled
	} else if facts.Get(ConditionIsLastPlanTooOld).Status == metav1.ConditionTrue {
		because = ConditionIsLastPlanTooOld
	}
	return p.create(&in, run, facts.Get(because))
}

func (p *policy) apply(in Input, facts sm.Facts) sm.Decision {
	plan := in.Observed.LastPlan
	artifact, _ := plan.artifact()
	run := CreateRun{Action: Apply, Revision: clean(plan.Commit), Artifact: artifact, Mark: Mark{Sum: plan.sum()}}
	return p.create(&in, run, facts.Get(ConditionIsApplyUpToDate))
}

// create asks for the run, or notes on the condition that calls for it why it has to wait.
func (p *policy) create(in *Input, run CreateRun, because metav1.Condition) sm.Decision {
	o, what := &in.Observed, "The "+string(run.Action)
	wait := func(n note, until requeue.Result) sm.Decision {
		d := n.on(in, because)
		d.Result = until
		return d
	}

	// A slow query may have carried the pass over a window's edge.
	now := in.Now
	for _, outcome := range in.Outcomes {
		if outcome.At.After(now) {
			now = outcome.At
		}
	}
	if why, next := p.blocked(o, run.Action, now); why != "" {
		n := note{level: normal, text: what + " is blocked by a sync window: " + why + "."}
		if next.IsZero() {
			return wait(n, requeue.Result{})
		}
		n.detail = "That cannot change before " + next.Format(time.RFC3339) + "."
		return wait(n, requeue.At(next, "sync window"))
	}

	if run.Revision == "" {
		missing := "neither branch-commit nor relevant-commit is set"
		if run.Action == Apply {
			missing = "plan-commit is not set"
		}
		return wait(note{level: warning, text: what + " has no revision to check out: " + missing + "."}, requeue.After(in.Now, p.onError, "no revision"))
	}

	if awaitsHead(in, &run) {
		text := what + " waits until the repository has fetched the layer's branch, and branch-commit is its head."
		return wait(note{level: normal, text: text}, requeue.After(in.Now, p.onError, "the new branch's head"))
	}

	if r := rival(in); r != (Rival{}) {
		text := what + " waits for run " + short(r.Run) + " of layer " + short(r.Layer) + ", which takes the same lock."
		return wait(note{level: normal, text: text}, requeue.After(in.Now, p.wait, "locked"))
	}

	// One create a pass: after an error the first may yet land.
	if tried, outcome := attempted(in); outcome != nil {
		if o.run(tried.Name) != nil {
			return sm.Decision{Result: requeue.At(in.Now, "the new run has already ended")}
		}
		if outcome.Err == nil {
			return sm.Decision{Result: requeue.After(in.Now, p.wait, "the new run is already gone")}
		}
		n := note{level: warning, text: "Run " + tried.Name + " could not be created.", cause: outcome.Err.Error()}
		return wait(n, requeue.After(in.Now, p.onError, "create the run again"))
	}

	run.Mark.Source = o.Source.digest()
	if last := o.run(in.Records.LastRun.Name); last != nil && repeats(in, &run, last) {
		run.Mark.Repeats = next(last.Mark.Repeats)
		backoff := requeue.Backoff{Base: p.onError, Max: p.drift}
		if due := backoff.Next(last.Mark.Repeats, last.Created); last.Mark.Repeats > 0 && in.Now.Before(due) {
			until := requeue.At(due, "back-off between runs")
			return wait(note{
				level:  warning,
				text:   what + " is put off: run " + short(last.Name) + " and the one before it left no usable result.",
				detail: "The next starts at " + until.At.Format(time.RFC3339) + ", or on a sync request.",
			}, until)
		}
	}

	run.Name, run.Mark.Sequence = runName(in, run.Action), 1
	for i := range o.Runs {
		run.Mark.Sequence = max(run.Mark.Sequence, next(o.Runs[i].Mark.Sequence))
	}
	if run.SyncRequest != nil {
		return sm.Decision{Actions: []sm.Action{run, ClearSyncRequest{}}}
	}
	return sm.Decision{Actions: []sm.Action{run}}
}

// rival returns the other layer's run that was observed, or that this pass's create has met.
func rival(in *Input) Rival {
	if _, outcome := attempted(in); outcome != nil && in.Observed.Rival == (Rival{}) {
		met, _ := outcome.Value.(Rival)
		return met
	}
	return in.Observed.Rival
}

// next counts up from a number that anyone may have edited.
func next(n int) int { return min(max(n, 0), math.MaxInt32-1) + 1 }

// repeats reports whether the run would only try again what the last one did in vain.
func repeats(in *Input, run *CreateRun, last *Run) bool {
	plan := in.Observed.LastPlan
	if run.Action == Apply {
		return last.applies(plan)
	}
	if run.SyncRequest != nil || last.Action != Plan || last.Revision != run.Revision || differ(last.Mark.Source, run.Mark.Source) {
		return false
	}
	artifact, _ := plan.artifact()
	_, dated := plan.date()
	return artifact.Run != last.Name || !dated || !holds(commitPlanned(*in))
}

// runName is the same for every attempt at one step, and differs from every earlier run's. The
// previous run's name alone would come round again once the status and the runs are lost, so the key
// also holds the run that the runner last reported a plan from.
func runName(in *Input, action Verb) string {
	o := &in.Observed
	key := runname.Key{Layer: o.Name, UID: string(in.UID), PlanRun: o.LastPlan.Run}
	name := in.Records.LastRun.Name
	for {
		name = key.After(name, string(action))
		if o.run(name) == nil && !slices.ContainsFunc(in.Records.LatestRuns, func(r RunRecord) bool { return r.Name == name }) {
			return name
		}
	}
}

// attempted returns the create that this pass has tried, with a nil outcome if there is none.
func attempted(in *Input) (CreateRun, *sm.Outcome) {
	for i := range in.Outcomes {
		if run, ok := in.Outcomes[i].Action.(CreateRun); ok {
			return run, &in.Outcomes[i]
		}
	}
	return CreateRun{}, nil
}

// followUp announces the run that this pass created, and finishes with its sync request.
func followUp(in *Input, d *sm.Decision) {
	run, outcome := attempted(in)
	if outcome == nil || outcome.Err != nil && in.Observed.run(run.Name) == nil {
		return
	}
	d.Events = append(d.Events, sm.Event{
		Reason:  eventReason,
		Message: "Created " + string(run.Action) + " run " + run.Name + " for commit " + short(run.Revision) + ".",
	})
	if request := in.Observed.SyncRequest; request == nil || run.SyncRequest == nil || *request != *run.SyncRequest {
		return
	}
	// If the create's reply was lost, the first attempt is still to come. If that attempt failed, the
	// request may by now be a new one, and stays. The exception is a conflict with the new plan's own
	// report, or a quick runner would have the layer planned without end.
	first, _ := in.Outcome(ClearSyncRequest{})
	reported, _ := in.Observed.LastPlan.artifact()
	d.Actions = append(d.Actions, sm.Try{ClearSyncRequest{Again: first.Conflict() && reported.Run == run.Name}})
}
