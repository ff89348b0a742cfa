package adapter_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle/internal/testenv"
	sm "github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/adapter"
)

func TestCreateOnce(t *testing.T) {
	f := newFixture(t, "Widget", sm.Decision{})
	asked, child := f.child(), f.child()
	f.decide(actions(adapter.Create{Object: asked}))
	f.tap.LoseReply(testenv.Match{Verb: "create"})
	_, err := f.pass()
	require.ErrorIs(t, err, testenv.ErrInjected)
	f.mustPass()
	require.NoError(t, f.get(child))
	assert.True(t, metav1.IsControlledBy(child, f.obj))
	assert.Equal(t, f.child(), asked, "the action is left as it was")

	child.OwnerReferences = nil
	require.NoError(t, f.admin.Update(t.Context(), child))
	_, err = f.pass()
	assert.True(t, apierrors.IsAlreadyExists(err))
	assert.ErrorContains(t, err, "does not own")
}

func TestDeleteSparesANamesake(t *testing.T) {
	f := newFixture(t, "Widget", sm.Decision{})
	old, namesake := f.child(), f.child()
	require.NoError(t, f.admin.Create(t.Context(), old))
	f.decide(actions(adapter.Delete{Object: old}))
	f.mustPass()
	require.True(t, apierrors.IsNotFound(f.get(f.child())))
	f.mustPass()
	require.NoError(t, f.admin.Create(t.Context(), namesake))
	assert.Zero(t, f.mustPass())
	assert.NoError(t, f.get(namesake))
}

func TestPatchOfThePrimaryIsLockedOnTheLatestVersion(t *testing.T) {
	f := newFixture(t, "Widget", actions(adapter.Patch{Merge: `{"spec":{"n":9007199254740995}}`}))
	f.Machine.Record = func(input, []sm.Outcome) int64 { return 1 }
	assert.Zero(t, f.mustPass(), "the pass's own store is no conflict")
	require.NoError(t, f.get(f.obj))
	assert.Equal(t, map[string]any{"big": int64(9007199254740993), "n": int64(9007199254740995)}, f.obj.Object["spec"])

	f.decide(actions(adapter.Patch{Merge: `{"spec":{"n":1}}`}))
	f.tap.Before(testenv.Match{Verb: "patch"}, func() { f.edit(`{"spec":{"n":2}}`) })
	assert.Positive(t, f.mustPass().RequeueAfter)
	require.NoError(t, f.get(f.obj))
	assert.Equal(t, int64(2), f.obj.Object["spec"].(map[string]any)["n"])
}

func TestFinalizers(t *testing.T) {
	f := newFixture(t, "Widget", actions(adapter.AddFinalizer{Name: "example.com/a"}, adapter.AddFinalizer{Name: "example.com/b"}))
	f.mustPass()
	f.mustPass()
	assert.Empty(t, f.tap.Writes())
	require.NoError(t, f.admin.Delete(t.Context(), f.obj))

	f.decide(actions(adapter.RemoveFinalizer{Name: "example.com/a"}))
	f.mustPass()
	require.NoError(t, f.get(f.obj))
	assert.Equal(t, []string{"example.com/b"}, f.obj.GetFinalizers())

	f.decide(sm.Decision{State: "Gone", Actions: []sm.Action{adapter.RemoveFinalizer{Name: "example.com/b"}}})
	assert.Zero(t, f.mustPass())
	assert.True(t, apierrors.IsNotFound(f.get(f.obj)))
}

func TestMisusedActionsAreTerminalAndWriteNothing(t *testing.T) {
	f := newFixture(t, "Widget", sm.Decision{})
	var notFound *corev1.ConfigMap
	elsewhere := f.child()
	elsewhere.Namespace = "default"
	stranger, sibling := elsewhere.DeepCopy(), f.obj.DeepCopy()
	stranger.Name = "stranger"
	sibling.SetUID("another")
	adopt, err := json.Marshal(ownedBy(f.obj, &corev1.ConfigMap{}))
	require.NoError(t, err)
	for i, c := range []struct {
		action sm.Action
		want   string
	}{
		{adapter.Create{}, "needs a name"},
		{adapter.Create{Object: &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "a-"}}}, "needs a name"},
		{adapter.Create{Object: elsewhere}, "give it its owner's"},
		{adapter.Create{Object: ownedBy(f.obj, stranger)}, "give it its owner's"},
		{adapter.Create{Object: ownedBy(f.obj, elsewhere), Unowned: true}, "no owner reference"},
		{adapter.Create{Object: role("", "a")}, "is cluster-scoped"},
		{adapter.Create{Object: role(f.obj.GetNamespace(), "b")}, "is cluster-scoped"},
		{adapter.Create{Object: ownedBy(f.obj, role("", "c"))}, "is cluster-scoped"},
		{adapter.Create{Object: ownedBy(sibling, role("", "d"))}, "so a Widget cannot own it"},
		{adapter.Patch{Object: elsewhere, Merge: string(adopt)}, "give it its owner's"},
		{&adapter.Delete{}, "without the &"},
		{adapter.Delete{Object: f.child()}, "has no UID"},
		{adapter.Delete{Object: notFound}, "is a nil *v1.ConfigMap"},
		{adapter.Patch{Object: notFound, Merge: "{}"}, "is a nil *v1.ConfigMap"},
		{adapter.Patch{Merge: "[]"}, "not a JSON object"},
		{adapter.AddFinalizer{Name: "example.com/a", Object: f.child()}, "no resource version"},
		{own("unknown"), "handle it in Reconciler.Do"},
	} {
		f.decide(actions(c.action))
		_, err := f.pass()
		assert.ErrorContains(t, err, c.want)
		assert.ErrorIs(t, err, reconcile.TerminalError(nil))
		assert.Empty(t, f.tap.Writes())
		_, _ = f.pass()
		events := f.events.WithReason("TerminalError")
		require.Len(t, events, i+1, "one event for each error")
		assert.Contains(t, events[i].Note, c.want)
	}
}

func ownedBy(owner object, child client.Object) client.Object {
	child = child.DeepCopyObject().(client.Object)
	child.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GroupVersionKind())})
	return child
}

func role(namespace, name string) *rbacv1.ClusterRole {
	return &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
}

func TestTheAdviceForAnObjectElsewhereWorks(t *testing.T) {
	f := newFixture(t, "Widget", sm.Decision{})
	wide := role("", f.obj.GetNamespace())
	f.decide(actions(adapter.Create{Object: wide, Unowned: true}))
	f.mustPass()
	require.NoError(t, f.get(wide))
	assert.Empty(t, wide.OwnerReferences)
}

func TestAnotherOwnerMustBeInTheChildsNamespace(t *testing.T) {
	f, other := newFixture(t, "Widget", sm.Decision{}), newFixture(t, "Gadget", sm.Decision{})
	stray := f.child()
	stray.Namespace, stray.Name = "default", f.obj.GetNamespace()
	f.decide(actions(adapter.Create{Object: ownedBy(other.obj, stray)}))
	_, err := f.pass()
	assert.ErrorContains(t, err, "the owner Gadget a is not in the namespace of ConfigMap default/")
	assert.Empty(t, f.tap.Writes())

	f.decide(actions(adapter.Create{Object: ownedBy(other.obj, other.child())}))
	f.mustPass()
	assert.NoError(t, f.get(other.child()))
}

func TestDeleteSparesWhatSomeoneHasChangedSince(t *testing.T) {
	const keep = `{"metadata":{"labels":{"keep":"true"}}}`
	for name, c := range map[string]struct {
		isEdited bool
		actions  func(seen client.Object) []sm.Action
		isSpared bool
	}{
		"someone else's edit": {isEdited: true, isSpared: true, actions: func(seen client.Object) []sm.Action {
			return []sm.Action{adapter.Delete{Object: seen}}
		}},
		"an object without its version": {isEdited: true, actions: func(seen client.Object) []sm.Action {
			seen.SetResourceVersion("")
			return []sm.Action{adapter.Delete{Object: seen}}
		}},
		"the pass's own patch": {actions: func(seen client.Object) []sm.Action {
			return []sm.Action{adapter.Patch{Object: seen, Merge: keep}, adapter.Delete{Object: seen}}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "Widget", sm.Decision{})
			seen := f.child()
			require.NoError(t, f.admin.Create(t.Context(), seen))
			if c.isEdited {
				require.NoError(t, f.admin.Patch(t.Context(), f.child(), client.RawPatch(types.MergePatchType, []byte(keep))))
			}
			f.decide(actions(c.actions(seen)...))
			result := f.mustPass()
			assert.Equal(t, c.isSpared, f.get(f.child()) == nil)
			assert.Equal(t, c.isSpared, result.RequeueAfter > 0, "whether another pass follows")
		})
	}
}
