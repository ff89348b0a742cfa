package adapter_test

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	sm "github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/statemachine/children"
	"github.com/settle/settle/statemachine/simtest"
)

// doc:full
type account struct {
	Name     string
	Children children.Observed
}

func setupAccounts(mgr manager.Manager) error {
	owned := &adapter.Children{Owns: []client.Object{&corev1.ConfigMap{}}}
	r := &adapter.Reconciler[*corev1.ServiceAccount, account, sm.NoRecords]{
		Children: owned,
		Observe: func(ctx context.Context, from adapter.Reader, owner *corev1.ServiceAccount) (account, error) {
			observed, err := owned.Observe(ctx, from, owner, nil)
			return account{owner.Name, observed}, err
		},
		Machine: sm.Machine[account, sm.NoRecords]{Decide: func(in sm.Input[account, sm.NoRecords]) sm.Decision {
			profile := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: in.Observed.Name}, Data: map[string]string{"shell": "sh"}}
			return children.Plan(in.Observed.Children, children.Apply(profile)).Decision(nil)
		}},
	}
	b, err := r.Builder(mgr)
	if err != nil {
		return err
	}
	return b.Complete(r)
}

// doc:end

func TestAReconcilerOfTheFullFormKeepsChildren(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := &simtest.Cluster{}
		_, err := cluster.Start()
		require.NoError(t, err)
		defer func() { assert.NoError(t, cluster.Stop()) }()
		_, err = cluster.StartManager(manager.Options{}, setupAccounts)
		require.NoError(t, err)
		c, named := cluster.Client(), metav1.ObjectMeta{Namespace: "default", Name: "ada"}
		owner, profile := &corev1.ServiceAccount{ObjectMeta: named}, &corev1.ConfigMap{ObjectMeta: named}
		require.NoError(t, c.Create(t.Context(), owner))
		require.NoError(t, cluster.Settle())
		require.NoError(t, c.Patch(t.Context(), profile, client.RawPatch("application/merge-patch+json", []byte(`{"data":{"shell":"edited"}}`))))
		require.NoError(t, cluster.Settle())

		require.NoError(t, c.Get(t.Context(), client.ObjectKeyFromObject(profile), profile))
		assert.Equal(t, "sh", profile.Data["shell"])
		require.NoError(t, c.Get(t.Context(), client.ObjectKeyFromObject(owner), owner))
		stored, err := adapter.Annotation[sm.NoRecords]("").Load(owner)
		require.NoError(t, err)
		assert.Equal(t, children.StateReady, stored.State)
	})
}
