package faulttest_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle/internal/testenv"
	"github.com/settle/settle/statemachine/faulttest"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// world is what a test's reconciler has to work with. Its owner is a Widget.
type world struct {
	client.Client
	live   client.Reader
	owner  *unstructured.Unstructured
	memory map[string]bool // lost in a crash
	result *reconcile.Result
}

type passFunc func(context.Context, world) error

// cluster returns a client and a namespace for one run.
type cluster func() (client.Client, string)

func widget(namespace string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": testenv.APIVersion, "kind": "Widget", "metadata": map[string]any{"namespace": namespace, "name": "w"},
	}}
}

func fakeCluster() (client.Client, string) {
	scheme := runtime.NewScheme()
	if err := corev1.AddToScheme(scheme); err != nil {
		panic(err)
	}
	return fake.NewClientBuilder().WithScheme(scheme).WithStatusSubresource(widget("")).Build(), "shop"
}

func onBothClusters(t *testing.T, test func(*testing.T, cluster)) {
	t.Run("fake client", func(t *testing.T) { test(t, fakeCluster) })
	t.Run("real server", func(t *testing.T) {
		server := testenv.Shared(t, testenv.WidgetCRD)
		test(t, func() (client.Client, string) { return server.Client, server.Namespace(t) })
	})
}

func scenario(fresh cluster, pass passFunc) faulttest.Scenario {
	c, namespace := fresh()
	return faulttest.Scenario{
		Client: c, Namespace: namespace, For: widget(""),
		Steps:   []faulttest.Step{faulttest.Create(widget(namespace))},
		Indexes: []faulttest.Index{{Object: &corev1.ConfigMap{}, Field: "owner", Extract: ownerName}},
		Reconciler: func(cached client.Client, live client.Reader) reconcile.Reconciler {
			memory := map[string]bool{}
			return reconcile.Func(func(ctx context.Context, req reconcile.Request) (result reconcile.Result, err error) {
				w := world{Client: cached, live: live, owner: widget(""), memory: memory, result: &result}
				if err := cached.Get(ctx, req.NamespacedName, w.owner); err != nil {
					return result, client.IgnoreNotFound(err)
				}
				err = pass(ctx, w)
				return result, err
			})
		},
	}
}

func ownerName(o client.Object) []string {
	return []string{o.(*corev1.ConfigMap).OwnerReferences[0].Name}
}

// child has a generated name if name is empty.
func (w world) child(name string) *corev1.ConfigMap {
	child := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Namespace: w.owner.GetNamespace(), Name: name, Labels: map[string]string{"app": "w"},
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(w.owner, w.owner.GroupVersionKind())},
	}}
	if name == "" {
		child.GenerateName = "w-"
	}
	return child
}

func (w world) has(ctx context.Context, name string) bool {
	return w.Get(ctx, client.ObjectKeyFromObject(w.child(name)), &corev1.ConfigMap{}) == nil
}

func (w world) ensure(ctx context.Context, name string) error {
	if w.has(ctx, name) {
		return nil
	}
	return client.IgnoreAlreadyExists(w.Create(ctx, w.child(name)))
}

func (w world) state() string {
	state, _, _ := unstructured.NestedString(w.owner.Object, "status", "state")
	return state
}

func (w world) setState(ctx context.Context, state string) error {
	w.owner.Object["status"] = map[string]any{"state": state, "observedGeneration": w.owner.GetGeneration()}
	return w.Status().Update(ctx, w.owner)
}

func sweep(t *testing.T, scenario func() faulttest.Scenario) faulttest.Report {
	t.Helper()
	report, err := faulttest.Sweep(t.Context(), scenario)
	require.NoError(t, err)
	return report
}

func at(write int, kinds ...faulttest.FaultKind) (faults []string) {
	for _, kind := range kinds {
		faults = append(faults, fmt.Sprint(write, " ", kind))
	}
	return faults
}

func found(report faulttest.Report) (faults []string) {
	for _, finding := range report.Findings {
		faults = append(faults, at(finding.Fault.Number, finding.Fault.Kind)...)
	}
	return faults
}
