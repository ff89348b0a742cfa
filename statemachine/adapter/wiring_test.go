package adapter_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle/internal/testenv"
	sm "github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/statemachine/adapter/untyped"
	"github.com/settle/settle/statemachine/simtest"
)

// labelAs sets a label on the primary.
type labelAs string

func (l labelAs) String() string { return "label as " + string(l) }

const inventoryHome = adapter.Annotation[sm.NoRecords]("example.com/inventory")

// setupInventory labels each ServiceAccount with the ConfigMaps that it owns, and with whether its Secret exists.
func setupInventory(mgr manager.Manager) error {
	type inventory struct{ Has, Wanted string }
	var owned adapter.Index
	r := &adapter.Reconciler[*corev1.ServiceAccount, inventory, sm.NoRecords]{
		DefaultName: "inventory", Annotation: inventoryHome, IgnoreDamage: true,
		Observe: func(ctx context.Context, from adapter.Reader, account *corev1.ServiceAccount) (inventory, error) {
			var list corev1.ConfigMapList
			if err := from.ListOwned(ctx, &list, owned, account.UID, client.InNamespace(account.Namespace)); err != nil {
				return inventory{}, err
			}
			found, err := adapter.Get(ctx, from.Cached(), account.Namespace, account.Name, &corev1.Secret{})
			return inventory{account.Labels["inventory"], fmt.Sprint(len(list.Items), "-", found)}, err
		},
		Machine: sm.Machine[inventory, sm.NoRecords]{Decide: func(in sm.Input[inventory, sm.NoRecords]) sm.Decision {
			if in.Observed.Has == in.Observed.Wanted {
				return sm.Decision{State: "Labelled"}
			}
			return sm.Decision{Actions: []sm.Action{labelAs(in.Observed.Wanted)}}
		}},
		Do: func(ctx context.Context, on *adapter.Target[*corev1.ServiceAccount], action sm.Action) (any, error) {
			return nil, on.Patch(ctx, nil, map[string]any{"metadata": map[string]any{"labels": map[string]labelAs{"inventory": action.(labelAs)}}})
		},
	}
	return r.Setup(context.Background(), mgr, func(w *adapter.Wiring[*corev1.ServiceAccount]) {
		owned = w.Owns(&corev1.ConfigMap{})
		w.Refers(&corev1.Secret{}, func(account *corev1.ServiceAccount) []client.ObjectKey {
			return []client.ObjectKey{client.ObjectKeyFromObject(account)}
		})
	})
}

func TestWiringWakesForWhatIsOwnedOrReferredTo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := &simtest.Cluster{}
		_, err := cluster.Start()
		require.NoError(t, err)
		defer func() { assert.NoError(t, cluster.Stop()) }()
		_, err = cluster.StartManager(manager.Options{}, setupInventory)
		require.NoError(t, err)
		named := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "default", Name: name} }
		account := &corev1.ServiceAccount{ObjectMeta: named("ada")}
		account.Annotations = map[string]string{string(inventoryHome): "damaged"}
		afterCreating := func(obj client.Object) string {
			require.NoError(t, cluster.Client().Create(t.Context(), obj))
			require.NoError(t, cluster.Settle())
			require.NoError(t, cluster.Client().Get(t.Context(), client.ObjectKeyFromObject(account), account))
			return account.Labels["inventory"]
		}
		assert.Equal(t, "0-false", afterCreating(account))
		assert.Equal(t, "0-false", afterCreating(&corev1.ConfigMap{ObjectMeta: named("other")}))
		child := &corev1.ConfigMap{ObjectMeta: named("owned")}
		child.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "ServiceAccount", Name: account.Name, UID: account.UID}}
		assert.Equal(t, "1-false", afterCreating(child))
		assert.Equal(t, "1-true", afterCreating(&corev1.Secret{ObjectMeta: named("ada")}))
		stored, err := inventoryHome.Load(account)
		require.NoError(t, err)
		assert.EqualValues(t, "Labelled", stored.State)

		_, err = cluster.StartManager(manager.Options{}, func(mgr manager.Manager) error {
			r := &adapter.Reconciler[*corev1.Pod, *corev1.Pod, sm.NoRecords]{}
			r.Machine.Decide = func(sm.Input[*corev1.Pod, sm.NoRecords]) (d sm.Decision) { return d }
			return r.Setup(t.Context(), mgr, func(w *adapter.Wiring[*corev1.Pod]) {
				w.Owns(untyped.Object(schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Missing"}))
			})
		})
		assert.ErrorContains(t, err, "index the kind Missing (is its CRD installed?)")
	})
}

func TestALabelValueFits(t *testing.T) {
	long := strings.Repeat("a", 70)
	assert.Equal(t, []string{"web", long[:54] + "-" + "6bd5e503"}, []string{sm.LabelValue("web", 8), sm.LabelValue(long, 8)})
	assert.Len(t, sm.LabelValue(long, 1000), 63)
}

func TestSendEventFitsTheLimitsOfTheAPI(t *testing.T) {
	about := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "settings"}}
	events := &testenv.Events{}
	env := adapter.Env{Events: events}
	env.SendEvent(about, sm.Event{Warning: true, Reason: "Unreadable", Message: "100%s " + strings.Repeat("é", 600)})
	env.SendEvent(about, sm.Event{Message: "another"})
	adapter.Env{}.SendEvent(about, sm.Event{Message: "dropped"})

	sent := events.All()
	require.Len(t, sent, 2)
	assert.Equal(t, testenv.Event{
		Name: "settings", Type: "Warning", Reason: "Unreadable", Action: sent[0].Action, Note: "100%s " + strings.Repeat("é", 509),
	}, sent[0])
	assert.Equal(t, "Unspecified", sent[1].Reason)
	assert.NotEqual(t, sent[0].Action, sent[1].Action, "or the recorder would fold the two into one")
}
