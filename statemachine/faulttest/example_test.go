package faulttest_test

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle/statemachine/faulttest"
)

// backups starts one Pod for each ConfigMap that asks for a backup.
type backups struct{ client.Client }

func (r backups) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	var backup corev1.ConfigMap
	if err := r.Get(ctx, req.NamespacedName, &backup); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	var pods corev1.PodList
	label := client.MatchingLabels{"backup": backup.Name}
	if err := r.List(ctx, &pods, client.InNamespace(req.Namespace), label); err != nil || len(pods.Items) > 0 {
		return reconcile.Result{}, err
	}
	return reconcile.Result{}, r.Create(ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: req.Namespace, GenerateName: backup.Name + "-", Labels: label},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "dump", Image: "dump"}}},
	})
}

// doc:scenario
func backupScenario() faulttest.Scenario {
	nightly := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "nightly"}}
	return faulttest.Scenario{
		Client:    fake.NewClientBuilder().Build(),
		Namespace: "shop",
		For:       &corev1.ConfigMap{},
		Steps:     []faulttest.Step{faulttest.Create(nightly)},
		Reconciler: func(cached client.Client, _ client.Reader) reconcile.Reconciler {
			return backups{cached}
		},
	}
}

// doc:end

// The reconciler looks for its Pod before it creates one, and still creates
// duplicates: the cache may not show the first one yet.
func Example() {
	report, err := faulttest.Sweep(context.Background(), backupScenario)
	if err != nil {
		fmt.Println(err)
	}
	for _, finding := range report.Findings {
		fmt.Println(finding.Fault)
	}
	// Output:
	// write 2 (create Pod nightly-*, after "create"): the cache of this kind lags behind the write
	// write 2 (create Pod nightly-*, after "create"): the whole cache lags behind the write
}
