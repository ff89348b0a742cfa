package burrito_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle/internal/testenv"
	"github.com/settle/settle/statemachine/adapter/untyped"
	"github.com/settle/settle/terraform/layer"
)

var (
	createRun   = testenv.Match{Verb: "create", Resource: "terraformruns"}
	listRun     = testenv.Match{Verb: "list", Resource: "terraformruns"}
	writeStatus = testenv.Match{Verb: "patch", Resource: "terraformlayers", Subresource: "status"}
	patchLayer  = testenv.Match{Verb: "patch", Resource: "terraformlayers", Subresource: "-"}
)

func TestExactlyOneRunAfterEachFault(t *testing.T) {
	t.Parallel()
	// Each is called when a run is due, and leaves it created.
	faults := map[string]func(f *fixture){
		"a failed status write": func(f *fixture) {
			var fault *testenv.Fault
			f.tap.After(createRun, func() { fault = f.tap.Fail(writeStatus) })
			_, _ = f.tryPass()
			require.True(f, fault.Fired())
		},
		"a lost reply to the create": func(f *fixture) {
			fault := f.tap.LoseReply(createRun)
			f.pass()
			require.True(f, fault.Fired())
		},
		"a stale cache": func(f *fixture) {
			f.freeze()
			f.pass()
		},
		"a kill after the create": func(f *fixture) {
			fault := f.tap.Kill(createRun)
			_, _ = f.tryPass()
			require.True(f, fault.Fired())
			f.restart()
		},
	}
	for name, inject := range faults {
		for before, action := range []string{"plan", "apply"} {
			t.Run(name+"/"+action, func(t *testing.T) {
				f := newFixture(t, "app", autoApply, "")
				f.restart()
				if action == "apply" {
					f.pass()
					f.finish("plan", harmless)
				}
				inject(f)
				f.pass()
				f.pass()
				require.Equal(t, f.running(action).GetName(), f.status().LastRun.Name)
				require.Len(t, f.runs(), before+1)
				require.Len(t, f.status().LatestRuns, before+1)
			})
		}
	}
}

func TestARunThatEndsBetweenTwoReadsIsNotRepeated(t *testing.T) {
	t.Parallel()
	for before, action := range []string{"plan", "apply"} {
		t.Run(action, func(t *testing.T) {
			f := newFixture(t, "app", "", "")
			f.restart()
			if action == "apply" {
				f.pass()
				f.annotate(notes{approve: "sum-" + f.finish("plan", "").GetName()})
			}
			f.freeze() // so that the next pass but one reads live
			f.pass()
			run := f.running(action)
			readRun := testenv.Match{Verb: "get", Resource: "terraformruns"}
			fault := f.tap.Before(readRun, func() { assert.NoError(t, succeed(t.Context(), f.server.Client, run, f.clock.Now())) })
			f.pass()
			require.True(t, fault.Fired())
			require.Len(t, f.runs(), before+1)
			require.Equal(t, "RunFinished", f.condition(layer.ConditionIsRunning).Reason)
		})
	}
}

func TestARunThatFinishedUnrecordedIsAdopted(t *testing.T) {
	f := newFixture(t, "app", "", "")
	f.restart()
	f.tap.Kill(createRun)
	_, _ = f.tryPass()
	run := f.running("plan")
	require.NoError(t, setRunState(t.Context(), f.server.Client, run, "Failed", 5))
	f.restart()
	f.pass()
	require.Len(t, f.runs(), 1)
	require.Equal(t, "MaxRetriesReached", f.status().State)
	require.Equal(t, run.GetName(), f.status().LastRun.Name)
	require.Len(t, f.warnings(), 1)
	f.requireSteady()
}

func TestFailedRequestsCreateNothingAndWarnOnce(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		match                 testenv.Match
		conditionType, reason string
	}{
		"listing the runs":       {listRun, layer.ConditionIsRunning, "RunRetrievalError"},
		"reading the repository": {testenv.Match{Verb: "get", Resource: "terraformrepositories"}, layer.ConditionIsRunning, "NoRunHasRunYet"},
		"creating the run":       {createRun, layer.ConditionIsLastPlanTooOld, "NoPlanHasRunYet"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "app", "", "")
			f.restart()
			c.match.Times = -1
			fault := f.tap.Fail(c.match)
			require.Equal(t, 10*time.Second, f.pass())
			version := f.layer().GetResourceVersion()
			require.Equal(t, 10*time.Second, f.pass())

			require.Equal(t, version, f.layer().GetResourceVersion())
			require.Empty(t, f.runs())
			require.Equal(t, c.reason, f.condition(c.conditionType).Reason)
			require.Contains(t, f.condition(c.conditionType).Message, "injected fault")
			require.Len(t, f.warnings(), 1)
			require.Contains(t, f.warnings()[0], "injected fault")

			fault.Remove()
			f.pass()
			f.running("plan")
		})
	}
}

func TestAnUnreadableLockCreatesNothing(t *testing.T) {
	f := newFixture(t, "app", "", "")
	f.restart()
	f.tap.Fail(testenv.Match{Resource: "leases"})
	_, err := f.tryPass()
	require.ErrorContains(t, err, "read the lock")
	require.Empty(t, f.runs())
}

func TestTheGuardAppliesNothingItCannotVouchFor(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		prepare func(f *fixture, plan string)
		message string
	}{
		"missing":      {func(*fixture, string) {}, "the datastore has none"},
		"unreadable":   {func(f *fixture, _ string) { f.store.err = errors.New("connection reset") }, "connection reset"},
		"unparsable":   {func(f *fixture, plan string) { f.store.put(plan+"/0", "Error getting last Result") }, "no clear count"},
		"no datastore": {func(f *fixture, _ string) { f.opts.Datastore = nil; f.restart() }, "no datastore is configured"},
		"of another attempt": {func(f *fixture, plan string) {
			f.store.put(plan+"/0", harmless)
			f.annotate(notes{runner + "plan-run": plan + "/1"})
		}, "the datastore has none"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "app", guarded, "")
			f.pass()
			plan := f.finish("plan", "")
			f.patchStatus(notes{"lastResult": harmless})
			c.prepare(f, plan.GetName())

			require.Equal(t, 10*time.Second, f.pass())
			require.Len(t, f.runs(), 1)
			require.Equal(t, "ApplyNeeded", f.status().State)
			require.Contains(t, f.condition(layer.ConditionIsApplyUpToDate).Message, c.message)
			require.Len(t, f.warnings(), 1)
			f.requireSteady()
		})
	}
}

func TestASyncRequestOutlivesWhatIsInItsWay(t *testing.T) {
	f := newFixture(t, "app", "", "")
	f.pass()
	f.annotate(notes{syncNow: "true"})
	f.pass()
	f.finish("plan", harmless)
	f.patchRepository(notes{"syncWindows": []notes{{"kind": "deny", "schedule": "* * * * *", "duration": "1h", "layers": []string{"*"}, "actions": []string{"plan"}}}})
	f.pass()
	f.patchRepository(notes{"syncWindows": nil})
	f.tap.Fail(createRun)
	f.pass()
	require.Contains(t, f.layer().GetAnnotations(), syncNow)
	require.Len(t, f.runs(), 1)

	f.pass()
	f.running("plan")
	require.NotContains(t, f.layer().GetAnnotations(), syncNow)
	require.Equal(t, "NoSyncScheduled", f.condition(layer.ConditionIsSyncScheduled).Reason)
}

func TestASyncRequestIsClearedOnceItsPlanExists(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		inject func(f *fixture) *testenv.Fault
		kept   bool
	}{
		"the create's reply is lost": {inject: func(f *fixture) *testenv.Fault { return f.tap.LoseReply(createRun) }},
		"the removal fails once":     {inject: func(f *fixture) *testenv.Fault { return f.tap.Fail(patchLayer) }},
		"the plan ends before the removal": {inject: func(f *fixture) *testenv.Fault {
			return f.tap.Before(patchLayer, func() {
				runs, _, err := listRuns(f.Context(), f.server.Client, f.ns)
				assert.NoError(f, err)
				assert.NoError(f, annotate(f.Context(), f.server.Client, f.ns, f.name, notes{runner + "plan-run": runs[0].GetName() + "/0"}))
			})
		}},
		"a new request comes just before the removal": {kept: true, inject: func(f *fixture) *testenv.Fault {
			return f.tap.Before(patchLayer, func() {
				assert.NoError(f, annotate(f.Context(), f.server.Client, f.ns, f.name, notes{syncNow: nil}))
				assert.NoError(f, annotate(f.Context(), f.server.Client, f.ns, f.name, notes{syncNow: "true"}))
			})
		}},
		"a new request comes just after the removal": {kept: true, inject: func(f *fixture) *testenv.Fault {
			return f.tap.After(patchLayer, func() {
				assert.NoError(f, annotate(f.Context(), f.server.Client, f.ns, f.name, notes{syncNow: "true"}))
			})
		}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "app", "", "")
			f.annotate(notes{syncNow: "true"})
			f.restart()
			fault := c.inject(f)
			f.pass()
			f.pass()
			require.True(t, fault.Fired())
			f.finish("plan", harmless)
			f.pass()
			require.NotContains(t, f.layer().GetAnnotations(), syncNow)
			require.Equal(t, c.kept, len(f.runs()) == 2)
		})
	}
}

func TestAGuardThatTheCRDHasDroppedStillHolds(t *testing.T) {
	t.Parallel()
	const lastApplied = "kubectl.kubernetes.io/last-applied-configuration"
	const on = `{"spec":{"remediationStrategy":{"nonDestructiveApply":true}}}`
	for name, c := range map[string]struct {
		spec, onLayer, onRepository string
		runs                        int
	}{
		"on the layer":          {spec: autoApply, onLayer: on, runs: 1},
		"on the repository":     {spec: autoApply, onRepository: on, runs: 1},
		"it was never set":      {spec: autoApply, onLayer: `{"spec":{}}`, onRepository: "{", runs: 2},
		"the CRD has the field": {spec: "remediationStrategy: {autoApply: true, nonDestructiveApply: false}", onLayer: on, runs: 2},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "app", c.spec, "")
			f.annotate(notes{lastApplied: c.onLayer})
			patch := mergePatch(notes{"metadata": notes{"annotations": notes{lastApplied: c.onRepository}}})
			require.NoError(t, f.server.Client.Patch(t.Context(), untyped.Named(repositoryKind, f.ns, "infra"), patch))
			f.pass()
			f.finish("plan", destructive)
			f.pass()
			require.Len(t, f.runs(), c.runs)
		})
	}
}
