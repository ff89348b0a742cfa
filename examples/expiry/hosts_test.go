package expiry_test

import (
	"context"
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle/examples/embedded"
	"github.com/settle/settle/examples/expiry"
	"github.com/settle/settle/examples/workqueue"
	"github.com/settle/settle/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestBothHostsGiveTheSameResult(t *testing.T) {
	server := testenv.Shared(t)
	for name, c := range map[string]struct {
		start func(t *testing.T, namespace string)
		label string
	}{
		"embedded": {label: "true", start: func(t *testing.T, namespace string) {
			testenv.StartManager(t, server.Config, manager.Options{}, embedded.Setup, namespace)
		}},
		"workqueue": {start: func(t *testing.T, namespace string) {
			ctx, cancel := context.WithCancel(context.Background())
			done := make(chan error)
			go func() { done <- workqueue.Run(ctx, kubernetes.NewForConfigOrDie(server.Config), namespace) }()
			t.Cleanup(func() { cancel(); assert.NoError(t, <-done) })
		}},
	} {
		t.Run(name, func(t *testing.T) {
			namespace := server.Namespace(t)
			for name, expires := range map[string]string{
				"past": "2001-01-01T00:00:00Z", "soon": time.Now().Add(2 * time.Second).Format(time.RFC3339),
				"later": "2999-01-01T00:00:00Z\n", "typo": "tomorrow",
			} {
				require.NoError(t, server.Client.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
					Namespace: namespace, Name: name, Annotations: map[string]string{expiry.ExpiresKey: expires},
				}}))
			}
			c.start(t, namespace)
			testenv.Eventually(t, func() error {
				var list corev1.ConfigMapList
				require.NoError(t, server.Client.List(t.Context(), &list, client.InNamespace(namespace)))
				got := map[string]string{}
				for _, cm := range list.Items {
					got[cm.Name] = cm.Annotations[expiry.StateKey] + cm.Labels["example.com/seen"]
				}
				if !maps.Equal(got, map[string]string{"later": "Waiting" + c.label, "typo": "Invalid" + c.label}) {
					return fmt.Errorf("got %v", got)
				}
				return nil
			})
		})
	}
}
