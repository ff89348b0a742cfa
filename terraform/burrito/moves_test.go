package burrito_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle/internal/testenv"
	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/terraform/burrito"
	"github.com/settle/settle/terraform/layer"
)

const markAnnotation = "settle.settle.github.io/run"

func (f *fixture) patchSpec(spec notes) {
	require.NoError(f, f.server.Client.Patch(f.Context(), f.layer(), mergePatch(notes{"spec": spec})))
}

func (f *fixture) setMark(run object, mark any) {
	require.NoError(f, f.server.Client.Patch(f.Context(), run.DeepCopy(), mergePatch(notes{"metadata": notes{"annotations": notes{markAnnotation: mark}}})))
}

func TestAnApprovedPlanIsMadeAgainAfterAMove(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		change func(f *fixture, plan object)
		next   string
	}{
		"no move": {func(*fixture, object) {}, "apply"},
		"the repository's namespace is spelled out": {func(f *fixture, _ object) { f.patchSpec(notes{"repository": notes{"namespace": f.ns}}) }, "apply"},
		"another branch": {func(f *fixture, _ object) { f.patchSpec(notes{"branch": "v2"}) }, "plan"},
		"another path":   {func(f *fixture, _ object) { f.patchSpec(notes{"path": "envs/db"}) }, "plan"},
		"another repository": {func(f *fixture, _ object) {
			f.create(strings.Replace(repositoryYAML(""), "infra", "other", 1))
			f.patchSpec(notes{"repository": notes{"name": "other"}})
		}, "plan"},
		"the plan's run is deleted too": {func(f *fixture, plan object) {
			require.NoError(f, f.server.Client.Delete(f.Context(), plan))
			f.patchSpec(notes{"branch": "v2"})
		}, "plan"},
		"a damaged mark": {func(f *fixture, plan object) { f.setMark(plan, `{"version":1,"sour`) }, "plan"},
		"a mark without a source": {func(f *fixture, plan object) {
			f.setMark(plan, readSample(f.T, "runs.yaml").PlanMark)
			f.patchSpec(notes{"branch": "v2"})
		}, "plan"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "app", "", "")
			f.pass()
			plan := f.finish("plan", harmless)
			f.pass()
			c.change(f, plan)
			f.annotate(notes{approve: "sum-" + plan.GetName()})
			f.pass()
			f.running(c.next)
		})
	}
}

func TestAPlanThatBurritoMadeIsNotAppliedAfterAMove(t *testing.T) {
	t.Parallel()
	move := notes{"branch": "v2"}
	for name, c := range map[string]struct {
		beforeSwitch, afterSwitch notes
		next                      string
	}{
		"no edit":                  {notes{}, notes{}, "apply"},
		"a move before the switch": {move, notes{}, "plan"},
		"a move after it":          {notes{}, move, "plan"},
		"another edit after it":    {notes{}, notes{"runHistoryPolicy": notes{"runs": 3}}, "apply"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "app", "", "")
			f.foreignRun("app-plan-x7k2p", "plan", "")
			plan := f.finish("plan", harmless)
			f.patchSpec(c.beforeSwitch)
			f.pass()
			require.Len(t, f.runs(), 1, "the switch itself costs no plan")
			f.patchSpec(c.afterSwitch)
			f.annotate(notes{approve: "sum-" + plan.GetName()})
			f.pass()
			f.running(c.next)
		})
	}
}

func TestARunThatNeverStartsIsReportedOnce(t *testing.T) {
	t.Parallel()
	for state, warnings := range map[string]int{"": 1, "Initial": 1, "Running": 0} {
		t.Run(state, func(t *testing.T) {
			f := newFixture(t, "app", "", "")
			run := f.foreignRun("app-plan-x7k2p", "plan", state)
			f.pass()
			require.Empty(t, f.warnings())
			f.clock.SetTime(run.GetCreationTimestamp().Add(15 * time.Minute))
			f.pass()
			require.Len(t, f.warnings(), warnings)
			f.requireSteady()
		})
	}
}

func TestDriftAndLargePlansAreHeldByAnnotation(t *testing.T) {
	f := newFixture(t, "app", autoApply, "")
	f.annotate(notes{layer.HoldDriftAnnotation: "true", layer.MaxChangesAnnotation: "2"})
	f.pass()
	f.finish("plan", harmless)
	f.pass()
	f.finish("apply", "")

	f.clock.Step(4 * time.Hour)
	f.pass()
	f.finish("plan", harmless)
	f.pass()
	require.Contains(t, f.condition(layer.ConditionIsApplyUpToDate).Message, "has not changed since commit c1")

	f.annotate(notes{branchCommit: "c3", relevantCommit: "c2", relevantCommit + "-date": f.clock.Now().UTC().Format(time.UnixDate)})
	f.pass()
	f.finish("plan", destructive)
	f.pass()
	require.Contains(t, f.condition(layer.ConditionIsApplyUpToDate).Message, "3 to change, and the limit is 2")
	require.Len(t, f.runs(), 4)

	f.annotate(notes{layer.MaxChangesAnnotation: "3"})
	f.pass()
	f.running("apply")
}

func TestAfterAMoveThePlanWaitsForTheRepositoryController(t *testing.T) {
	t.Parallel()
	app, repository := testenv.Object(t, "prod", layerYAML("app", "")), testenv.Object(t, "prod", repositoryYAML(""))
	c := fakeClient(app, repository)
	r := must(burrito.New(burrito.Options{Env: adapter.Env{Client: c, Live: c}}))
	passAfter := func(obj object, patch notes) []object {
		require.NoError(t, c.Patch(t.Context(), obj, mergePatch(patch)))
		must(r.Reconcile(t.Context(), reconcile.Request{NamespacedName: client.ObjectKeyFromObject(app)}))
		_, unfinished, err := listRuns(t.Context(), c, "prod")
		require.NoError(t, err)
		return unfinished
	}
	fetched := func(branch, commit string) notes {
		return notes{"status": notes{"branches": []notes{{"name": branch, "latestRev": commit}}}}
	}
	require.NoError(t, succeed(t.Context(), c, passAfter(repository, fetched("main", "c1"))[0], time.Now()))
	require.Empty(t, passAfter(app, notes{"spec": notes{"branch": "v2"}}))
	require.Empty(t, passAfter(repository, fetched("v2", "c2")))
	runs := passAfter(app, notes{"metadata": notes{"annotations": notes{branchCommit: "c2"}}})
	require.Len(t, runs, 1)
	require.Equal(t, "c2", field(runs[0], "spec", "layer", "revision"))
}
