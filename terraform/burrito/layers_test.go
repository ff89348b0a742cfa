package burrito_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/internal/testenv"
	"github.com/settle/settle/statemachine/adapter/untyped"
	"github.com/settle/settle/terraform/burrito"
	"github.com/settle/settle/terraform/layer"
)

func names(runs []object) (names []string) {
	for _, run := range runs {
		names = append(names, run.GetName())
	}
	return names
}

func (s layerStatus) history() (names []string) {
	for _, r := range s.LatestRuns {
		names = append(names, r.Name)
	}
	return names
}

func TestRunsAndStatusFollowBurritosFormat(t *testing.T) {
	f := newFixture(t, "app", "", autoApply)
	f.annotate(notes{branchCommit: "c2"})
	given := f.layer().GetAnnotations()
	require.Equal(t, 5*time.Second, f.pass())
	require.Equal(t, given, f.layer().GetAnnotations())

	plan := f.finish("plan", harmless)
	require.Regexp(t, `^app-plan-[0-9a-f]{10}$`, plan.GetName())
	require.Equal(t, map[string]string{"burrito/managed-by": "app"}, plan.GetLabels())
	require.Equal(t, []metav1.OwnerReference{{APIVersion: version.String(), Kind: "TerraformLayer", Name: "app", UID: f.layer().GetUID()}}, plan.GetOwnerReferences())
	require.Equal(t, notes{"action": "plan", "layer": notes{"name": "app", "namespace": f.ns, "revision": "c2"}}, plan.Object["spec"])
	record := notes{"name": plan.GetName(), "action": "plan", "date": field(plan, "metadata", "creationTimestamp")}
	status := f.layer().Object["status"].(notes)
	require.Equal(t, record, status["lastRun"])
	require.Equal(t, []any{record}, status["latestRuns"])

	f.annotate(notes{branchCommit: "c3", relevantCommit: "c2"})
	f.pass()
	require.Equal(t, notes{
		"action": "apply", "layer": notes{"name": "app", "namespace": f.ns, "revision": "c2"},
		"artifact": notes{"run": plan.GetName(), "attempt": "0"},
	}, f.running("apply").Object["spec"])
	require.Len(t, f.events.All(), 2)
	require.Len(t, f.events.WithReason("Reconciliation"), 2)
}

func TestAnUnchangedLayerCostsNothingAndWakesOnTime(t *testing.T) {
	f := newFixture(t, "app", "", "")
	f.opts.Machine.Drift = 20 * time.Minute
	f.pass()
	f.requireSteady() // running

	plan := f.finish("plan", harmless)
	f.pass()
	reads := f.store.count()
	f.clock.Step(19 * time.Minute)
	f.requireSteady() // awaiting approval
	require.Equal(t, time.Minute, f.pass())
	require.Equal(t, reads, f.store.count())
	require.Equal(t, harmless, f.status().LastResult)

	opens := f.clock.Now().UTC().Truncate(time.Minute).Add(-time.Minute)
	edge := f.clock.Now().Add(30 * time.Second)
	f.patchRepository(notes{"syncWindows": []notes{{
		"kind": "deny", "schedule": fmt.Sprintf("%d %d * * *", opens.Minute(), opens.Hour()), "duration": edge.Sub(opens).String(),
		"layers": []string{"a*"}, "actions": []string{"apply"},
	}}})
	f.annotate(notes{approve: "sum-" + plan.GetName()})
	require.Equal(t, 30*time.Second, f.pass())
	f.requireSteady() // approved, and blocked by the window
	require.Len(t, f.runs(), 1)

	f.clock.SetTime(edge)
	f.pass()
	f.finish("apply", "")
	f.pass()
	require.Equal(t, "Idle", f.status().State)
	f.requireSteady()
}

func TestALockIsReportedOnceAndLeftAlone(t *testing.T) {
	f := newFixture(t, "app", "", "")
	lock := burrito.LockName(burrito.Directory{Repository: "infra", RepositoryNamespace: f.ns, Path: "envs/app"})
	f.create(leaseYAML(lock))
	require.Equal(t, 5*time.Second, f.pass())
	require.Len(t, f.tap.Writes(), 1)
	require.Empty(t, f.runs())
	require.Contains(t, f.condition(layer.ConditionIsRunning).Message, lock)
	require.Len(t, f.events.All(), 1)
	f.requireSteady()
}

func TestALayerBeingDeletedIsLeftAlone(t *testing.T) {
	f := newFixture(t, "app", "", "")
	require.NoError(t, f.server.Client.Patch(t.Context(), f.layer(), mergePatch(notes{"metadata": notes{"finalizers": []string{"example.com/hold"}}})))
	require.NoError(t, f.server.Client.Delete(t.Context(), f.layer()))
	require.Zero(t, f.pass())
	require.Empty(t, f.tap.Requests())
}

func TestLongNamesGiveValidRuns(t *testing.T) {
	t.Parallel()
	for _, name := range []string{strings.Repeat("a", 63), strings.Repeat("a", 64), strings.Repeat("abc.", 63) + "d"} {
		t.Run(fmt.Sprint(len(name)), func(t *testing.T) {
			f := newFixture(t, name, autoApply, "")
			f.pass()
			f.finish("plan", "")
			f.pass()
			f.pass()
			run := f.running("apply")
			require.LessOrEqual(t, len(run.GetName()), 63)
			require.Equal(t, name, field(run, "spec", "layer", "name"))
			require.Equal(t, len(name) == 63, run.GetLabels()["burrito/managed-by"] == name)
		})
	}
}

func TestRunNamesAreNeverReused(t *testing.T) {
	f := newFixture(t, "app", "runHistoryPolicy: {runs: 0}", "")
	seen := map[string]bool{}
	for i := range 6 {
		f.annotate(notes{syncNow: "true"})
		f.pass()
		run := f.finish("plan", harmless)
		require.NotContains(t, seen, run.GetName())
		seen[run.GetName()] = true
		f.pass()
		require.Equal(t, []string{run.GetName()}, names(f.runs()))
		require.Equal(t, []string{run.GetName()}, f.status().history())
		if i%2 == 1 {
			f.patchStatus(nil)
		}
		if i%3 == 1 {
			require.NoError(t, f.server.Client.Delete(t.Context(), run))
		}
	}
}

func TestALostStatusIsRebuiltInOrder(t *testing.T) {
	f := newFixture(t, "app", "", "")
	for range 5 {
		f.annotate(notes{syncNow: "true"})
		f.pass()
		f.finish("plan", harmless)
	}
	f.pass()
	before := f.status()
	f.patchStatus(nil)
	f.pass()
	require.Equal(t, before.Records, f.status().Records)
}

func TestARecreatedLayerIgnoresTheRunsOfItsPredecessor(t *testing.T) {
	f := newFixture(t, "app", "runHistoryPolicy: {runs: 1}", "")
	f.pass()
	old := f.running("plan")
	require.NoError(t, f.server.Client.Delete(t.Context(), f.layer()))
	f.create(layerYAML("app", "runHistoryPolicy: {runs: 1}"))
	f.pass()
	require.NoError(t, setRunState(t.Context(), f.server.Client, old, "Succeeded", 0))
	f.pass()
	require.ElementsMatch(t, []string{old.GetName(), f.status().LastRun.Name}, names(f.runs()))
}

func TestTakeoverFromBurrito(t *testing.T) {
	f := newFixture(t, "app", guarded+", runHistoryPolicy: {runs: 2}", "")
	var records []notes
	for _, name := range []string{"app-plan-zzzzz", "app-plan-mmmmm", "app-plan-aaaaa"} {
		run := f.foreignRun(name, "plan", "Succeeded")
		records = append(records, notes{"name": name, "action": "plan", "date": field(run, "metadata", "creationTimestamp")})
	}
	f.annotate(notes{
		runner + "plan-commit": "c1", runner + "plan-sum": "s1", runner + "plan-run": "app-plan-aaaaa/2",
		runner + "plan-date": f.clock.Now().UTC().Format(time.UnixDate),
	})
	f.store.put("app-plan-aaaaa/2", destructive)
	long := time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)
	var stored []metav1.Condition
	for _, conditionType := range []string{"IsSyncScheduled", "HasFailed", "IsRunning", "IsRunning"} {
		stored = append(stored, metav1.Condition{Type: conditionType, Status: "False", Reason: "RunFinished", LastTransitionTime: metav1.NewTime(long)})
	}
	f.patchStatus(notes{"state": "Idle", "lastResult": harmless, "lastRun": records[2], "latestRuns": records, "conditions": stored})

	requireSeven := func() {
		var types []string
		for _, c := range f.status().Conditions {
			types = append(types, c.Type)
			require.Equal(t, f.layer().GetGeneration(), c.ObservedGeneration)
		}
		require.Equal(t, []string{
			"IsRunning", "IsLastPlanTooOld", "IsLastRelevantCommitPlanned", "HasLastPlanFailed",
			"IsApplyUpToDate", "IsSyncScheduled", "HasLastRunReachedRetryLimit",
		}, types)
		require.Equal(t, long, f.condition(layer.ConditionIsRunning).LastTransitionTime.UTC())
	}
	f.pass()
	requireSeven()
	require.Equal(t, destructive, f.status().LastResult)
	require.Equal(t, []string{"app-plan-mmmmm", "app-plan-aaaaa"}, f.status().history())
	require.ElementsMatch(t, f.status().history(), names(f.runs()))
	f.requireSteady()

	reversed := f.status().Conditions
	slices.Reverse(reversed)
	f.patchStatus(notes{"conditions": reversed})
	f.pass()
	requireSeven()
}

func TestTakeoverOfAnUnrecordedRun(t *testing.T) {
	f := newFixture(t, "app", "", "")
	f.foreignRun("app-plan-x7k2p", "plan", "FailureGracePeriod")
	f.pass()
	require.Len(t, f.runs(), 1)
	require.Equal(t, "app-plan-x7k2p", f.status().LastRun.Name)
	require.Equal(t, "RunStillRunning", f.condition(layer.ConditionIsRunning).Reason)
}

func TestARepositoryInAnotherNamespace(t *testing.T) {
	f := newFixture(t, "app", "", "")
	other := f.server.Namespace(t)
	require.NoError(t, f.server.Client.Create(t.Context(), testenv.Object(t, other, repositoryYAML(autoApply))))
	require.NoError(t, f.server.Client.Patch(t.Context(), untyped.Named(layerKind, f.ns, "app"), mergePatch(notes{"spec": notes{"repository": notes{"namespace": other}}})))
	f.pass()
	f.finish("plan", "")
	f.pass()
	f.running("apply")
	require.ElementsMatch(t, []string{"state", "conditions", "lastRun", "latestRuns", "lastResult"}, slices.Collect(maps.Keys(f.layer().Object["status"].(notes))))
}
