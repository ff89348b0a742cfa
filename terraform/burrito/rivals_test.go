package burrito_test

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle/internal/testenv"
	"github.com/settle/settle/terraform/layer"
)

func TestLayersWithOneLockTakeTurns(t *testing.T) {
	f := newFixture(t, "app", "", "")
	f.create(layerYAML("copy", ""))
	f.pass()
	first := f.running("plan")

	f.name = "copy"
	f.pass()
	require.Len(t, f.runs(), 1)
	require.Contains(t, f.condition(layer.ConditionIsLastPlanTooOld).Message, "waits for run "+first.GetName()+" of layer app")
	f.requireSteady()

	f.finish("plan", harmless)
	f.pass()
	require.Equal(t, "copy", field(f.running("plan"), "spec", "layer", "name"))
}

func TestARivalCountsAlthoughNeitherCacheNorStatusHasIt(t *testing.T) {
	f := newFixture(t, "app", "", "")
	app, sibling := f.layer(), f.create(layerYAML("copy", ""))
	f.restart()
	f.tap.Kill(createRun)
	_, _ = f.tryPass()

	f.name = "copy"
	f.annotate(notes{syncNow: "true"})
	f.restart()
	f.cache.current = fake.NewClientBuilder().WithScheme(testenv.Scheme(t)).WithObjects(app, sibling, testenv.Object(t, f.ns, repositoryYAML(""))).Build()
	f.pass()
	require.Len(t, f.runs(), 1)
	require.Contains(t, f.layer().GetAnnotations(), syncNow)
	require.Contains(t, f.condition(layer.ConditionIsSyncScheduled).Message, "of layer app, which takes the same lock")
	require.Empty(t, f.warnings())
}

func TestARivalThatCannotBeReadStopsTheCreate(t *testing.T) {
	f := newFixture(t, "app", "", "")
	f.create(layerYAML("copy", ""))
	f.restart()
	f.tap.Fail(testenv.Match{Verb: "get", Resource: "terraformlayers", Name: "copy"})
	f.pass()
	require.Empty(t, f.runs())
	require.Contains(t, f.condition(layer.ConditionIsLastPlanTooOld).Message, "layer copy, which shares the lock")
}

func TestPassesThatDecideAtOnceCreateOneRun(t *testing.T) {
	f := newFixture(t, "app", "", "")
	layers := []string{"app", "b", "c", "d", "e", "f"}
	for _, name := range layers[1:] {
		f.create(layerYAML(name, ""))
	}
	f.restart()
	var passes sync.WaitGroup
	for _, name := range layers {
		passes.Go(func() {
			_, err := f.reconciler.Reconcile(t.Context(), reconcile.Request{NamespacedName: client.ObjectKey{Namespace: f.ns, Name: name}})
			assert.NoError(t, err)
		})
	}
	passes.Wait()
	require.Len(t, f.runs(), 1)
	require.Empty(t, f.warnings())
}
