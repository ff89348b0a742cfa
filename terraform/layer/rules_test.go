package layer_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/utils/ptr"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/internal/golden"
	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/terraform/layer"
)

var (
	locked  = observed(func(o *layer.Observed) { o.Lock = "lock-1" })
	noTool  = observed(func(o *layer.Observed) { o.Settings.OpenTofu, o.Repository.Settings.OpenTofu = off, on })
	invalid = observed(func(o *layer.Observed) { o.Invalid = "the repository was not found" })
)

func TestEveryRule(t *testing.T) {
	require.Empty(t, run(t,
		testCase{Name: "deleting", Given: given(observed(func(o *layer.Observed) { o.Deleting = true })), Conditions: conds{conditions.Absent(layer.ConditionIsRunning)}},
		rests("running", given(requested, unrecorded(planRun("p2", "c1", "Retrying"))), layer.Idle, wait,
			is(layer.ConditionIsRunning, "True RunStillRunning"), is(layer.ConditionIsSyncScheduled, "True SyncScheduled"), is(layer.ConditionHasLastRunReachedRetryLimit, "False LastRunNotFailed")),
		rests("runs unknown", given(observed(func(o *layer.Observed) { o.RunsError = "timeout" })), layer.Idle, onError, is(layer.ConditionIsRunning, "True RunRetrievalError")),
		rests("locked", given(locked), layer.Idle, wait),
		plansFrom("a plan of an unknown source", v1, generation(2)),
		rests("stale lock", given(lockedBy(holderGone)), layer.Idle, wait),
		rests("pull request", given(pullRequest), layer.ApplyNeeded, drift),
		rests("no tool", given(noTool), layer.Idle, onError),
		rests("no repository", given(invalid), layer.Idle, onError),
		plans("new", given(unplanned), "c1",
			is(layer.ConditionIsRunning, "False NoRunHasRunYet"), is(layer.ConditionIsLastPlanTooOld, "True NoPlanHasRunYet"),
			is(layer.ConditionIsLastRelevantCommitPlanned, "True NoPlanHasRunYet"), is(layer.ConditionHasLastPlanFailed, "True NoPlanHasRunYet"),
			is(layer.ConditionIsApplyUpToDate, "True NoPlanHasRunYet"), is(layer.ConditionIsSyncScheduled, "False NoSyncScheduled"),
			is(layer.ConditionHasLastRunReachedRetryLimit, "False NoRunYet")),
		plans("a request ends exhaustion", given(requested, history(planRun("p2", "c1", "Failed"))), "c1"),
		rests("plan exhausted", given(unplanned, history(planRun("p2", "c1", "Failed"))), layer.MaxRetriesReached, drift, is(layer.ConditionHasLastRunReachedRetryLimit, "True HasReachedRetryLimit")),
		rests("apply exhausted", given(approval("s1"), history(applyRun("a1", "Failed"))), layer.MaxRetriesReached, drift),
		applies("approved", given(byHand, approval("s1"))),
		rests("not approved", given(byHand), layer.ApplyNeeded, drift),
		applies("automatic", given(), is(layer.ConditionIsApplyUpToDate, "False NoApplyHasRun"), is(layer.ConditionHasLastPlanFailed, "False LastPlanHasSucceeded")),
		rests("held", given(guarded, summary(destructive)), layer.ApplyNeeded, drift),
		heldAsDrift("drift", holdDrift("true"), appliedBefore("c1")),
		held("too many changes", maxChanges("0"), summary(harmless)),
		rests("up to date", given(applied), layer.Idle, drift, is(layer.ConditionIsApplyUpToDate, "True ApplyUpToDate"), is(layer.ConditionIsLastPlanTooOld, "False PlanIsRecent")),
	))
}

func TestSumsAndDates(t *testing.T) {
	lastApply := func(sum, date string) edit {
		return observed(func(o *layer.Observed) { o.LastApply = layer.Report{Sum: &sum, Date: date} })
	}
	run(t,
		applies("another sum", given(lastApply("s0", "")), is(layer.ConditionIsApplyUpToDate, "False NewPlanAvailable")),
		applies("an empty sum before the plan", given(lastApply("", ago(time.Second))), is(layer.ConditionIsApplyUpToDate, "False NewPlanAvailable")),
		rests("an empty sum not before the plan", given(lastApply("", ago(0))), layer.Idle, drift, is(layer.ConditionIsApplyUpToDate, "True ApplyUpToDate")),
		rests("an empty sum with no date", given(lastApply("", "")), layer.Idle, drift, is(layer.ConditionIsApplyUpToDate, "True ParseError")),
		rests("a failed plan", given(observed(func(o *layer.Observed) { o.LastPlan.Sum = ptr.To("") })), layer.Idle, drift, is(layer.ConditionHasLastPlanFailed, "True NoPlanSum")),
		applies("stray white space", given(commits("c1\n", " c1"), observed(func(o *layer.Observed) {
			o.LastPlan = layer.Report{Commit: "c1\r\n", Date: "\uFEFF" + ago(0) + "\n", Sum: ptr.To(" s1"), Run: "p1/0\n"}
		}))),
	)
}

func TestWakesAtTheDriftDeadline(t *testing.T) {
	aged := func(d time.Duration) edit { return observed(func(o *layer.Observed) { o.LastPlan.Date = ago(d) }) }
	run(t,
		rests("a minute before", given(applied, aged(drift-time.Minute)), layer.Idle, time.Minute),
		rests("while held", given(byHand, aged(drift-time.Minute)), layer.ApplyNeeded, time.Minute),
		plans("at the deadline", given(aged(drift)), "c1", is(layer.ConditionIsLastPlanTooOld, "True PlanIsTooOld")),
	)
}

func TestACommitThatArrivedDuringAPlanIsPlanned(t *testing.T) {
	run(t, plans("whatever the dates", given(commits("c2", "c2")), "c2", is(layer.ConditionIsLastRelevantCommitPlanned, "False LastRelevantCommitNotPlanned")))
}

func TestRevisions(t *testing.T) {
	run(t,
		applies("an apply has the planned commit", given(commits("c2", "c1")), is(layer.ConditionIsLastRelevantCommitPlanned, "True LastRelevantCommitPlanned")),
		applies("no head", given(commits("", "c2")), is(layer.ConditionIsLastRelevantCommitPlanned, "True NoCommitReceived")),
		applies("no relevant commit", given(commits("c2", "")), is(layer.ConditionIsLastRelevantCommitPlanned, "True NoRelevantCommitReceived")),
		plans("a plan has the head", given(unplanned, commits("c2", "c1")), "c2"),
		plans("or else the relevant commit", given(unplanned, commits("", "c1")), "c1"),
		rests("a plan with neither", given(unplanned, commits("", "")), layer.PlanNeeded, onError),
		rests("an apply with no planned commit", given(observed(func(o *layer.Observed) { o.LastPlan.Commit = "" })), layer.ApplyNeeded, onError),
	)
}

func TestExhaustionEndsOnlyWithANewRevision(t *testing.T) {
	failed := history(planRun("p2", "c2", "Failed"))
	limit := func(own, inherited *int) edit {
		return observed(func(o *layer.Observed) { o.Settings.MaxRetries, o.Repository.Settings.MaxRetries = own, inherited })
	}
	run(t,
		rests("failed at the head", given(unplanned, commits("c2", "c1"), failed), layer.MaxRetriesReached, drift),
		rests("failed at the relevant commit", given(unplanned, commits("c3", "c2"), failed), layer.MaxRetriesReached, drift),
		rests("a commit that causes no plan", given(commits("", "c2"), history(applyRun("a1", "Failed"))), layer.MaxRetriesReached, drift),
		rests("the layer's zero wins", given(commits("c2", "c2"), failed, limit(ptr.To(0), ptr.To(9))), layer.MaxRetriesReached, drift),
		plans("failed at neither", given(commits("c3", "c3"), failed), "c3", is(layer.ConditionHasLastRunReachedRetryLimit, "False NewRevisionAvailable")),
		creates("below the limit", given(commits("c2", "c2"), failed, limit(nil, ptr.To(6))),
			layer.CreateRun{Action: layer.Plan, Revision: "c2", Mark: mark(`{"repeats": 1}`)}, is(layer.ConditionHasLastRunReachedRetryLimit, "False RetryLimitNotReached")),
		plans("the run was deleted", given(commits("c2", "c2"), failed, observed(func(o *layer.Observed) { o.Runs = nil })), "c2",
			is(layer.ConditionIsRunning, "False RunNotFound"), is(layer.ConditionHasLastRunReachedRetryLimit, "False RunRetrievalError")),
	)
}

func TestAnExhaustedPlanLetsNoOlderPlanBeApplied(t *testing.T) {
	run(t, rests("although approved", given(commits("c2", "c2"), approval("s1"), history(planRun("p2", "c2", "Failed"))), layer.MaxRetriesReached, drift))
}

func TestUnreadableReportsCauseAPlan(t *testing.T) {
	cases := []testCase{plans("date", given(applied, observed(func(o *layer.Observed) { o.LastPlan.Date = "2020-01-01T00:00:00Z" })), "c1", is(layer.ConditionIsLastPlanTooOld, "True ParseError"))}
	for _, bad := range []string{"", "p1", "p1/", "/0", "p1/x", "p1/0/0", "p1/-1"} {
		planRun := observed(func(o *layer.Observed) { o.LastPlan.Run = bad })
		cases = append(cases,
			plans("run "+bad, given(planRun), "c1", is(layer.ConditionIsLastPlanTooOld, "True ParseError")),
			rests("applied run "+bad, given(planRun, applied), layer.Idle, drift))
	}
	run(t, cases...)
}

func TestAnApplyThatSucceededIsNotRepeated(t *testing.T) {
	other := applyRun("a1", "Succeeded")
	other.Artifact.Attempt = "1"
	run(t,
		rests("without a report", given(approval("s1"), history(applyRun("a1", "Succeeded"))), layer.Idle, drift, is(layer.ConditionIsApplyUpToDate, "True ApplyUpToDate")),
		rests("its run outlives the history", given(keeps(1), unrecorded(applyRun("a1", "Succeeded")), history(planRun("p2", "c1", "Succeeded"))), layer.Idle, drift),
		applies("another attempt's plan", given(history(other))),
	)
}

func TestRunsThatGetNowhereBackOff(t *testing.T) {
	silent := planRun("p2", "c1", "Succeeded")
	failed := applyRun("a1", "Failed")
	failed.Retries = 3
	run(t,
		creates("the first repeat is at once", given(unplanned, history(silent)), layer.CreateRun{Action: layer.Plan, Revision: "c1", Mark: mark(`{"repeats": 1}`)}),
		rests("the second waits", given(unplanned, history(repeated(silent, 1))), layer.PlanNeeded, onError),
		rests("the fourth waits longer", given(unplanned, history(repeated(silent, 3))), layer.PlanNeeded, 4*onError),
		rests("never beyond drift", given(unplanned, history(repeated(silent, 1<<30))), layer.PlanNeeded, drift),
		rests("an apply too", given(history(repeated(failed, 2))), layer.ApplyNeeded, 2*onError),
		plans("a request does not wait", given(unplanned, requested, history(repeated(silent, 3))), "c1"),
		plans("nor does a new commit", given(commits("c2", "c2"), history(repeated(silent, 3))), "c2"),
		plans("nor drift after a plan that reported", given(history(repeated(planRun("p1", "c1", "Succeeded"), 3)), observed(func(o *layer.Observed) { o.LastPlan.Date = ago(drift) })), "c1"),
	)
}

func TestEachWaitIsExplainedAndAnnouncedOnce(t *testing.T) {
	for name, c := range map[string]struct {
		in                  layer.Input
		conditionType, text string
		warning             bool
	}{
		"lock":           {given(locked), layer.ConditionIsRunning, "Lease lock-1", false},
		"stale lock":     {given(lockedBy(holderFinished)), layer.ConditionIsRunning, "kubectl delete lease lock-1", true},
		"unnamed lock":   {given(lockedByHand), layer.ConditionIsRunning, "kubectl delete lease lock-1", false},
		"fork":           {given(pullRequest, unplanned, fetched("")), layer.ConditionIsLastPlanTooOld, "never fetches a fork's", false},
		"pull request":   {given(pullRequest, approval("s1")), layer.ConditionIsApplyUpToDate, "is never applied", true},
		"repository":     {given(invalid), layer.ConditionIsRunning, "repository was not found", true},
		"tool":           {given(noTool), layer.ConditionIsRunning, "opentofu.enabled", true},
		"deny":           {given(windows(window("deny", "* * * * *", "1h"))), layer.ConditionIsApplyUpToDate, "deny window", false},
		"allow":          {given(requested, windows(window("allow", "0 0 30 2 *", "1h"))), layer.ConditionIsSyncScheduled, "no allow window", false},
		"invalid window": {given(applied, windows(window("deny", "@daily", "2d"))), layer.ConditionHasLastPlanFailed, "syncWindows[0] is invalid: duration", true},
		"guard":          {given(guarded, summary(destructive)), layer.ConditionIsApplyUpToDate, "3 to delete", false},
		"drift":          {given(holdDrift("true"), appliedBefore("c1"), summary(harmless)), layer.ConditionIsApplyUpToDate, "has not changed since commit c1", false},
		"limit":          {given(maxChanges("2"), summary(destructive)), layer.ConditionIsApplyUpToDate, "3 to change, and the limit is 2", false},
		"exhausted":      {given(history(applyRun("a1", "Failed"))), layer.ConditionHasLastRunReachedRetryLimit, "a1 reached the retry limit", true},
		"failed create":  {given(outcome(layer.CreateRun{Name: "x"}, nil, errors.New("quota"))), layer.ConditionIsApplyUpToDate, "quota", true},
	} {
		t.Run(name, func(t *testing.T) {
			d := decide(machine, c.in)
			require.Contains(t, message(d, c.conditionType), c.text)
			require.Len(t, d.Events, 1)
			require.Contains(t, d.Events[0].Message, c.text)
			require.Equal(t, c.warning, d.Events[0].Warning)

			c.in.Conditions, c.in.Now = conditions.Merge(nil, d.Conditions, 0, now), now.Add(time.Minute)
			for i, o := range c.in.Outcomes {
				if o.Err != nil {
					c.in.Outcomes[i].Err = errors.New("the same fault in other words")
				}
			}
			again := decide(machine, c.in)
			require.Empty(t, again.Events)
			require.Equal(t, d.Conditions, again.Conditions)
		})
	}
}

func TestDecisionsNeitherChangeNorShareTheirInput(t *testing.T) {
	defaults := []layer.Window{window("deny", "0 0 30 2 *", "1h")}
	m := newMachine(layer.Options{DefaultWindows: defaults})
	defaults[0].Schedule, defaults[0].Layers[0] = "* * * * *", "*"

	spare, records := make([]layer.Window, 4), make([]layer.RunRecord, 4)
	in := given(requested, keeps(2), windows(spare[:1]...), history(planRun("p0", "c1", "Succeeded"), planRun("p1", "c1", "Succeeded")))
	in.Stored.LatestRuns = append(records[:0], in.Stored.LatestRuns...)
	snapshot := func() string {
		raw, err := json.Marshal([]any{in, spare, records})
		require.NoError(t, err)
		return string(raw)
	}
	before := snapshot()
	got := m.Record(in, nil)
	got.LatestRuns[0].Name = "changed"
	_ = append(got.LatestRuns, layer.RunRecord{Name: "added"})
	*decide(m, in).Actions[0].(layer.CreateRun).SyncRequest = "changed"
	require.Equal(t, before, snapshot())
}

func TestNewRefusesBadOptions(t *testing.T) {
	pattern, verb := window("deny", "@daily", "1h"), window("deny", "@daily", "1h")
	pattern.Layers, verb.Actions = []string{"a["}, []layer.Verb{"Apply"}
	_, err := layer.New(layer.Options{Wait: -1, MaxRetries: ptr.To(-1), DefaultWindows: []layer.Window{window("deny", "@daily", "2d"), pattern, verb}})
	for _, want := range []string{"Wait", "MaxRetries", "DefaultWindows[0]: duration", "DefaultWindows[1]: layers", "DefaultWindows[2]: actions"} {
		require.ErrorContains(t, err, want)
	}
}

func TestDiagram(t *testing.T) {
	golden.Check(t, "testdata/diagram.mmd", machine.Table.Mermaid())
}

func FuzzAnnotations(f *testing.F) {
	f.Add("c1", ago(0), "s1", "p1/0", "s1", "app")
	f.Add("\xff", "Mon Jan  1 00:00:00 GMT+3 0000", "", "/", strings.Repeat("x", 1<<16), strings.Repeat(".", 253))
	f.Fuzz(func(t *testing.T, commit, date, sum, planRun, approved, name string) {
		d := decide(machine, given(byHand, approval(approved), observed(func(o *layer.Observed) {
			o.Name, o.LastPlan = name, layer.Report{Commit: commit, Date: date, Sum: &sum, Run: planRun}
		})))
		require.Len(t, d.Conditions, 7)
		for _, c := range d.Conditions {
			require.Less(t, len(c.Message), 4096)
		}
		for _, action := range d.Actions {
			created := action.(layer.CreateRun)
			require.Regexp(t, `^[a-z0-9][-a-z0-9]{0,61}[a-z0-9]$`, created.Name)
			if created.Action == layer.Apply {
				require.NotEmpty(t, created.Mark.Sum)
				require.Contains(t, approved, created.Mark.Sum)
			}
		}
	})
}

func BenchmarkDecide(b *testing.B) {
	for _, n := range []int{5, 500, 5000} {
		in := given(applied)
		for i := range n {
			in.Observed.Runs = append(in.Observed.Runs, planRun(fmt.Sprint("p", i), "c1", "Succeeded"))
		}
		b.Run(fmt.Sprint(n, " runs"), func(b *testing.B) {
			var d statemachine.Decision
			for b.Loop() {
				d = decide(machine, in)
			}
			require.Equal(b, layer.Idle, d.State)
		})
	}
}
