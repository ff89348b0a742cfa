package burrito_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/settle/settle/internal/testenv"
	"github.com/settle/settle/statemachine/adapter/untyped"
	"github.com/settle/settle/terraform/burrito"
	"github.com/settle/settle/terraform/layer"
)

// noTimers leaves watches as the only thing that can wake a layer within a test's patience.
var noTimers = layer.Options{Wait: time.Hour, OnError: time.Hour}

func (f *fixture) await(state, lastResult string) {
	f.Helper()
	testenv.Eventually(f, func() error {
		if s := f.status(); s.State != state || s.LastResult != lastResult {
			return fmt.Errorf("the status is %+v", s)
		}
		return nil
	})
}

func TestPlanApplyHoldAndApproveOnEventsAlone(t *testing.T) {
	f := newFixture(t, "app", guarded, "")
	f.opts.Machine = noTimers
	f.start()

	f.finish("plan", harmless)
	f.finish("apply", "Apply Successful")
	f.await("Idle", "Apply Successful")

	f.annotate(notes{branchCommit: "c2", relevantCommit: "c2"})
	plan := f.finish("plan", destructive)
	f.await("ApplyNeeded", destructive)
	require.Contains(t, f.condition(layer.ConditionIsApplyUpToDate).Message, "3 to delete")
	require.Len(t, f.runs(), 3)

	f.annotate(notes{approve: "sum-" + plan.GetName() + "\n"})
	apply := f.finish("apply", "Apply Successful")
	f.await("Idle", "Apply Successful")
	require.Equal(t, plan.GetName(), field(apply, "spec", "artifact", "run"))
	require.Len(t, f.runs(), 4)
}

func (f *fixture) awaitMessage(conditionType, part string) {
	f.Helper()
	testenv.Eventually(f, func() error {
		if c := f.condition(conditionType); !strings.Contains(c.Message, part) {
			return fmt.Errorf("the condition is %+v", c)
		}
		return nil
	})
}

func leaseYAML(name string) string {
	return `{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: ` + name + `}}`
}

func TestLockAndRepositoryEventsWakeTheLayer(t *testing.T) {
	f := newFixture(t, "app", "", "")
	f.opts.Machine = noTimers
	f.opts.LockName = func(d burrito.Directory) string { return "lock-" + d.Repository + "-" + d.Branch }
	lease := f.create(leaseYAML("lock-infra-main"))
	require.NoError(t, f.server.Client.Delete(t.Context(), untyped.Named(repositoryKind, f.ns, "infra")))
	f.start()

	f.awaitMessage(layer.ConditionIsRunning, "Lease lock-infra-main")
	require.NoError(t, f.server.Client.Delete(t.Context(), lease))
	f.awaitMessage(layer.ConditionIsRunning, "repository "+f.ns+"/infra was not found")
	require.Empty(t, f.runs())
	f.create(repositoryYAML(""))
	f.running("plan")
}

func TestTheDriftTimerStartsAPlan(t *testing.T) {
	f := newFixture(t, "app", "", "")
	f.opts.Machine = noTimers
	f.opts.Machine.Drift, f.opts.Env.Clock = 2*time.Second, nil
	f.start()
	first := f.running("plan")
	require.NoError(t, succeed(t.Context(), f.server.Client, first, time.Now()))
	require.NotEqual(t, first.GetName(), f.running("plan").GetName())
}

func TestARestartedManagerSendsNothingForAWaitingLayer(t *testing.T) {
	f := newFixture(t, "app", guarded, "")
	stop := f.start()
	f.finish("plan", destructive)
	f.await("ApplyNeeded", destructive)
	stop()

	events, reads := f.events.All(), f.store.count()
	stop = f.start()
	testenv.Eventually(t, func() error {
		if f.store.count() == reads {
			return errors.New("no pass yet")
		}
		return nil
	})
	stop()
	for _, r := range f.tap.Requests() {
		require.True(t, r.Verb == "list", "%s is not an informer's", r)
	}
	require.Equal(t, events, f.events.All())
}

func TestBadLayersSayWhyAndStopNoOther(t *testing.T) {
	f := newFixture(t, "app", "", `syncWindows: [{kind: deny, schedule: "TZ=UTC", duration: 2d, layers: [frozen], actions: [plan]}]`)
	f.opts.Env.Selector = must(labels.Parse("!other"))
	bad := map[string]struct{ yaml, conditionType, message string }{
		"frozen":  {layerYAML("frozen", ""), layer.ConditionHasLastPlanFailed, "syncWindows[0] is invalid: schedule"},
		"no-tool": {layerYAML("no-tool", "opentofu: {enabled: false}"), layer.ConditionIsRunning, "opentofu.enabled"},
		"slash":   {strings.Replace(layerYAML("slash", ""), "name: infra", "name: a/b", 1), layer.ConditionIsRunning, `spec.repository.name "a/b"`},
		"no-spec": {`{apiVersion: config.terraform.padok.cloud/v1alpha1, kind: TerraformLayer, metadata: {name: no-spec}}`, layer.ConditionIsRunning, "spec.repository.name"},
		"no-head": {strings.ReplaceAll(layerYAML("no-head", ""), "c1", `" "`), layer.ConditionIsLastPlanTooOld, "no revision"},
	}
	f.create(strings.Replace(layerYAML("theirs", ""), "name: theirs", "name: theirs, labels: {other: x}", 1))
	for _, b := range bad {
		f.create(b.yaml)
	}
	f.start()
	for name, b := range bad {
		f.name = name
		f.awaitMessage(b.conditionType, b.message)
	}
	require.Equal(t, "app", field(f.running("plan"), "spec", "layer", "name"))
	f.name = "theirs"
	require.NotContains(t, f.layer().Object, "status")
}

func TestAnOwnedRunWithoutTheLabelCounts(t *testing.T) {
	f := newFixture(t, "app", "", "")
	run := f.foreignRun("by-hand", "plan", "")
	run.SetLabels(nil)
	require.NoError(t, f.server.Client.Update(t.Context(), run))
	f.start()
	f.awaitMessage(layer.ConditionIsRunning, "Run by-hand has not finished")
	require.Equal(t, "by-hand", f.status().LastRun.Name)
	require.Len(t, f.runs(), 1)
}

func TestARunInAnotherNamespaceIsNotTheLayers(t *testing.T) {
	f := newFixture(t, "app", "", "")
	run := f.foreignRun("elsewhere", "plan", "")
	require.NoError(t, f.server.Client.Delete(t.Context(), run))
	run.SetNamespace(f.server.Namespace(t))
	run.SetResourceVersion("")
	run.SetUID("")
	require.NoError(t, f.server.Client.Create(t.Context(), run))
	require.NoError(t, setRunState(t.Context(), f.server.Client, run, "Succeeded", 0))
	f.start(run.GetNamespace())
	plan := f.running("plan")
	f.awaitMessage(layer.ConditionIsRunning, "Run "+plan.GetName()+" has not finished")
	require.Len(t, f.status().LatestRuns, 1)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
