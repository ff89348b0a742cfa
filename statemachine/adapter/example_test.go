package adapter_test

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	sm "github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/adapter"
)

// A machine that observes the object itself, uses only common actions and keeps its status in an
// annotation needs no other function.
func ExampleReconciler() {
	cm := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "settings"}}
	c := fake.NewClientBuilder().WithObjects(cm).Build()

	r := &adapter.Reconciler[*corev1.ConfigMap, *corev1.ConfigMap, sm.NoRecords]{
		Env: adapter.Env{Client: c, Live: c}, // r.Builder(mgr) would fill this in
		Machine: sm.Machine[*corev1.ConfigMap, sm.NoRecords]{Decide: func(in sm.Input[*corev1.ConfigMap, sm.NoRecords]) sm.Decision {
			if in.Observed.Data["level"] == "" {
				return sm.Decision{Actions: []sm.Action{adapter.Patch{Merge: `{"data":{"level":"info"}}`}}}
			}
			return sm.Decision{State: "Defaulted"}
		}},
	}
	_, err := r.Reconcile(context.Background(), reconcile.Request{NamespacedName: client.ObjectKeyFromObject(cm)})
	fmt.Println(err, c.Get(context.Background(), client.ObjectKeyFromObject(cm), cm))
	fmt.Println(cm.Data, cm.Annotations)
	// Output:
	// <nil> <nil>
	// map[level:info] map[settle.settle.github.io/status:{"v":1,"by":"configmap","state":"Defaulted"}]
}
