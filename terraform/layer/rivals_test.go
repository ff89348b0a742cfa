package layer_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/statemachine/machinetest"
	"github.com/settle/settle/terraform/layer"
)

var pullRequest = observed(func(o *layer.Observed) { o.PullRequest = true })

func fetched(head string) edit {
	return observed(func(o *layer.Observed) { o.Repository.Head = &head })
}

func headIs(commit string) edit {
	return observed(func(o *layer.Observed) { o.PullRequestCommit = commit })
}

func queuedFor(age time.Duration, ofPullRequest bool) edit {
	return observed(func(o *layer.Observed) {
		o.Queued = append(o.Queued, layer.QueuedRival{Rival: theRival, UID: "rival-uid", Created: now.Add(-age), PullRequest: ofPullRequest})
	})
}

func TestAPullRequestIsPlannedAndNeverApplied(t *testing.T) {
	run(t,
		plans("its commit has been fetched", given(pullRequest, unplanned, fetched("c1")), "c1"),
		plans("the repository reports on no branch", given(pullRequest, unplanned), "c1"),
		rests("a fork's branch", given(pullRequest, unplanned, fetched("")), layer.PlanNeeded, onError),
		rests("a fork's branch has the name of another", given(pullRequest, unplanned, fetched("c1"), headIs("c9")), layer.PlanNeeded, drift),
		plans("the branch is the pull request's", given(pullRequest, unplanned, fetched("c1"), headIs("c1")), "c1"),
		rests("with autoApply", given(pullRequest), layer.ApplyNeeded, drift),
		rests("with an approval", given(pullRequest, byHand, approval("s1")), layer.ApplyNeeded, drift),
	)
	d := decide(machine, given(pullRequest, byHand))
	require.Empty(t, d.Events)
	require.Contains(t, message(d, layer.ConditionIsApplyUpToDate), "is never applied")
	require.NotContains(t, message(d, layer.ConditionIsApplyUpToDate), layer.ApproveAnnotation)
}

func TestARivalThatDoesNotStartIsWithdrawn(t *testing.T) {
	withdraw := layer.WithdrawRun{Rival: theRival, UID: "rival-uid"}
	withdraws := func(name string, edits ...edit) testCase {
		c := plans(name, given(unplanned), "c1")
		c.Given = given(append(edits, unplanned)...)
		c.Actions = append(actions{withdraw}, c.Actions...)
		return c
	}
	waits := func(name string, wake time.Duration, edits ...edit) testCase {
		return rests(name, given(append(edits, unplanned)...), layer.PlanNeeded, wake)
	}
	old := queuedFor(time.Hour, true)
	run(t,
		waits("a pull request's has a minute", time.Second, queuedFor(59*time.Second, true)),
		withdraws("and no more", queuedFor(time.Minute, true)),
		waits("another pull request gives it two", wait, pullRequest, queuedFor(time.Minute, true)),
		withdraws("and then goes on", pullRequest, queuedFor(2*time.Minute, true)),
		waits("any other layer's has 15", wait, queuedFor(14*time.Minute, false)),
		withdraws("and is then withdrawn too", queuedFor(15*time.Minute, false)),
		waits("but never for a pull request", wait, pullRequest, queuedFor(24*time.Hour, false)),
		waits("one of two is new", wait, old, queuedFor(0, true)),
		waits("it has started after all", wait, old, outcome(withdraw, theRival, errRival)),
		waits("the delete is refused", onError, old, outcome(withdraw, nil, errors.New("forbidden"))),
		rests("no run is due", given(applied, old), layer.Idle, drift),
	)
}

func TestARequestedPlanThatWasWithdrawnIsMadeAgain(t *testing.T) {
	p2 := planRun("p2", "c1", "")
	withdrawn := func(in *layer.Input) {
		history(p2)(in)
		in.Conditions = conditions.Merge(nil, decide(machine, *in).Conditions, 0, now)
		in.Observed.Runs = nil
	}
	reportedLater := observed(func(o *layer.Observed) { o.LastPlan.Date = ago(-time.Second) })
	run(t,
		plans("no plan has reported since", given(applied, withdrawn), "c1", is(layer.ConditionIsLastPlanTooOld, "True PlanRunWasDeleted")),
		rests("one has", given(applied, withdrawn, reportedLater, outcome(layer.ReadSummary{Run: "p2"}, layer.Summary{}, nil)), layer.Idle, drift),
	)
}

func TestALockThatOutlivedItsRunIsReleasedOnlyIfAsked(t *testing.T) {
	release := layer.ReleaseLock{Name: "lock-1", UID: "lease-uid"}
	outlived := is(layer.ConditionIsRunning, "False LockOutlivedItsRun")
	releases := func(name string, holder *layer.Run) testCase {
		return testCase{Name: name, Given: given(lockedBy(holder)), State: layer.Idle, Actions: actions{release}, Wake: drift}
	}
	run(t, rests("by default", given(lockedBy(holderFinished)), layer.Idle, wait, outlived))
	machinetest.Run(t, newMachine(layer.Options{ReleaseStaleLocks: true}), []testCase{
		releases("its run has finished", holderFinished),
		releases("its run is gone", holderGone),
		rests("its run may be under way", given(lockedBy(holderRunning)), layer.Idle, wait),
		rests("it names no run", given(lockedByHand), layer.Idle, wait),
		rests("the delete is refused", given(lockedBy(holderGone), outcome(release, nil, errors.New("forbidden"))), layer.Idle, onError, outlived),
	})
}
