package adapter_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle/internal/testenv"
	sm "github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/adapter"
)

// watchSecrets adds a controller whose state says whether the Secret that a ConfigMap names exists.
func watchSecrets(ctx context.Context, mgr manager.Manager) error {
	r := &adapter.Reconciler[*corev1.ConfigMap, bool, sm.NoRecords]{
		Observe: func(ctx context.Context, from adapter.Reader, cm *corev1.ConfigMap) (bool, error) {
			return adapter.Get(ctx, from, cm.Namespace, cm.Data["secret"], &corev1.Secret{})
		},
		Machine: sm.Machine[bool, sm.NoRecords]{Decide: func(in sm.Input[bool, sm.NoRecords]) sm.Decision {
			return sm.Decision{State: map[bool]sm.State{true: "Found", false: "Missing"}[in.Observed]}
		}},
	}
	b, err := r.Builder(mgr)
	if err != nil {
		return err
	}
	users, err := r.Referrers(ctx, mgr, func(cm *corev1.ConfigMap) []client.ObjectKey {
		return []client.ObjectKey{{Namespace: cm.Namespace, Name: cm.Data["secret"]}}
	})
	if err != nil {
		return err
	}
	return b.Watches(&corev1.Secret{}, users).Complete(r)
}

func TestAReferredObjectWakesItsUsers(t *testing.T) {
	server := testenv.Shared(t, testenv.WidgetCRD, testenv.GadgetCRD)
	ns := server.Namespace(t)
	testenv.StartManager(t, server.Config, manager.Options{}, func(mgr manager.Manager) error { return watchSecrets(t.Context(), mgr) }, ns)
	await := func(name string, want sm.State) {
		testenv.Eventually(t, func() error {
			var cm corev1.ConfigMap
			require.NoError(t, server.Client.Get(t.Context(), client.ObjectKey{Namespace: ns, Name: name}, &cm))
			if s, _ := adapter.Annotation[sm.NoRecords]("").Load(&cm); s.State != want {
				return fmt.Errorf("%s is %q", name, s.State)
			}
			return nil
		})
	}
	for _, name := range []string{"a", "b"} {
		cm := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: name}, Data: map[string]string{"secret": "login"}}
		require.NoError(t, server.Client.Create(t.Context(), cm))
		await(name, "Missing")
	}
	require.NoError(t, server.Client.Create(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: "login"}}))
	await("a", "Found")
	await("b", "Found")
}

func TestNoObjectHasAnImpossibleName(t *testing.T) {
	server := testenv.Shared(t, testenv.WidgetCRD, testenv.GadgetCRD)
	for _, key := range [][2]string{{"default", ""}, {"default", "a/b"}, {"default", ".."}, {"default", "100%"}, {"default", "Two words?\n"}, {"a/b", "c"}, {"A b", "c"}} {
		secret, err := adapter.Find[corev1.Secret](t.Context(), server.Client, key[0], key[1])
		assert.NoError(t, err, key)
		assert.Nil(t, secret, key)
	}
	_, err := adapter.Find[corev1.Secret](t.Context(), server.Client, "", "login")
	assert.Error(t, err, "a forgotten namespace is no proof of absence")
}
