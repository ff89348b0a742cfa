package layer_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/utils/ptr"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/terraform/layer"
)

var v1, v2 = layer.Source{Repository: "prod/infra", Branch: "v1", Path: "app"}, layer.Source{Repository: "prod/infra", Branch: "v2", Path: "app"}

func from(s layer.Source) edit { return observed(func(o *layer.Observed) { o.Source = s }) }

func generation(n int64) edit { return func(in *layer.Input) { in.Generation = n } }

// markOf returns what the machine notes on a run of that source.
func markOf(s layer.Source) string {
	return decide(machine, given(unplanned, from(s))).Actions[0].(layer.CreateRun).Mark.Source
}

func madeFrom(s layer.Source, r layer.Run) layer.Run {
	r.Mark.Source = markOf(s)
	return r
}

func plansFrom(name string, s layer.Source, edits ...edit) testCase {
	return creates(name, given(append(edits, from(s))...), layer.CreateRun{Action: layer.Plan, Revision: "c1", Mark: layer.Mark{Source: markOf(s)}})
}

func appliesFrom(name string, s layer.Source, edits ...edit) testCase {
	want := applyOfP1
	want.Mark.Source = markOf(s)
	return creates(name, given(append(edits, from(s))...), want)
}

func TestAPlanOfAnotherSourceIsNeverApplied(t *testing.T) {
	p1 := planRun("p1", "c1", layer.RunSucceeded)
	planned, failed := history(madeFrom(v1, p1)), madeFrom(v1, planRun("p2", "c1", layer.RunFailed))
	run(t,
		appliesFrom("the same source", v1, planned),
		plansFrom("another branch", v2, planned, approval("s1")),
		plansFrom("another path", layer.Source{Repository: "prod/infra", Branch: "v1", Path: "db"}, planned),
		plansFrom("another repository", layer.Source{Repository: "test/infra", Branch: "v1", Path: "app"}, planned),
		plansFrom("the same text, divided elsewhere", layer.Source{Repository: "prod/infra", Branch: "v1a", Path: "pp"}, planned),
		plansFrom("a plan that was applied", v2, planned, applied),
		rests("a plan that failed for good", given(from(v1), unplanned, history(failed)), layer.MaxRetriesReached, drift),
		plansFrom("is tried again after a move", v2, unplanned, history(repeated(failed, 3))),
		rests("but an apply is not", given(from(v2), history(p1, madeFrom(v1, applyRun("a1", layer.RunFailed)))), layer.MaxRetriesReached, drift),
	)
}

func TestAPlansSourceOutlivesItsRun(t *testing.T) {
	stored := decide(machine, given(from(v1), byHand, history(madeFrom(v1, planRun("p1", "c1", layer.RunSucceeded))))).Conditions
	remembered := func(in *layer.Input) { in.Conditions = conditions.Merge(nil, stored, 0, now) }
	require.Equal(t, "The last plan succeeded. Run p1 made it from source "+markOf(v1)+".",
		message(decide(machine, given(from(v2), remembered)), layer.ConditionHasLastPlanFailed))
	run(t,
		appliesFrom("the same source", v1, remembered),
		plansFrom("another source", v2, remembered),
	)
	later := given(from(v2), generation(2), remembered, observed(func(o *layer.Observed) { o.LastPlan.Run = "p2/0" }))
	require.Equal(t, "plan of an unknown source", decide(machine, later).Reason, "the memory is of one plan")
}

func TestAPlanThatRecordsNoSourceIsAppliedOnlyIfTheLayerCannotHaveMoved(t *testing.T) {
	unmarked := history(planRun("p1", "c1", layer.RunSucceeded))
	run(t,
		appliesFrom("the layer was never edited", v1, unmarked, generation(1)),
		plansFrom("it was", v1, unmarked, generation(2)),
		plansFrom("an approval does not help", v1, unmarked, generation(2), byHand, approval("s1")),
		plansFrom("the plan's run is gone", v1, generation(2)),
		rests("nothing would apply it", given(from(v1), unmarked, generation(2), byHand), layer.ApplyNeeded, drift),
		rests("it has been applied", given(from(v1), unmarked, generation(2), applied), layer.Idle, drift),
		rests("the new plan waits for the head", given(from(v1), unmarked, generation(2), fetched("c2")), layer.PlanNeeded, onError),
	)
	d := decide(machine, given(from(v1), unmarked, generation(2), byHand))
	require.Contains(t, message(d, layer.ConditionIsApplyUpToDate), "request a sync")
	require.NotContains(t, message(d, layer.ConditionIsApplyUpToDate), layer.ApproveAnnotation)
}

func TestAfterAMoveThePlanWaitsForTheNewHead(t *testing.T) {
	planned := history(madeFrom(v1, planRun("p1", "c1", layer.RunSucceeded)))
	head := func(commit string) edit {
		return observed(func(o *layer.Observed) { o.Repository.Head = ptr.To(commit) })
	}
	run(t,
		rests("not fetched", given(from(v2), planned, head("")), layer.PlanNeeded, onError),
		rests("not yet announced", given(from(v2), planned, head("c2")), layer.PlanNeeded, onError),
		plansFrom("announced", v2, planned, head("c1")),
		plansFrom("no move, no wait", v1, unplanned, head("")),
	)
}

func TestARunThatDoesNotStartIsReported(t *testing.T) {
	waiting := func(pending bool, age time.Duration) layer.Input {
		r := applyRun("a1", "")
		r.Created, r.Pending = now.Add(-age), pending
		return given(history(r))
	}
	run(t, rests("it wakes for the deadline", waiting(true, 15*time.Minute-time.Second), layer.Idle, time.Second))
	require.Empty(t, decide(machine, waiting(true, 15*time.Minute-time.Second)).Events)
	require.Empty(t, decide(machine, waiting(false, time.Hour)).Events)

	d := decide(machine, waiting(true, 15*time.Minute))
	require.Len(t, d.Events, 1)
	require.True(t, d.Events[0].Warning)
	require.Contains(t, message(d, layer.ConditionIsRunning), "a1 has not started after 15 minutes")
	require.Contains(t, message(d, layer.ConditionIsRunning), "request a sync and then delete the run")
}

func TestNoRunIsCreatedBesideARival(t *testing.T) {
	rival := layer.Rival{Layer: "db", Run: "db-plan-1"}
	seen := observed(func(o *layer.Observed) { o.Rival = rival })
	met := outcome(layer.CreateRun{Name: "x", SyncRequest: ptr.To("true")}, rival, errors.New("a rival"))
	run(t,
		rests("a plan", given(unplanned, seen), layer.PlanNeeded, wait),
		rests("an approved apply", given(approval("s1"), seen), layer.ApplyNeeded, wait),
		rests("one that the create met keeps the request", given(requested, met), layer.PlanNeeded, wait),
		rests("nothing is due", given(applied, seen), layer.Idle, drift),
	)
	for _, e := range []edit{seen, met} {
		require.Equal(t, events{{Reason: "Reconciliation", Message: "The plan waits for run db-plan-1 of layer db, which takes the same lock."}},
			decide(machine, given(requested, e)).Events)
	}
}
