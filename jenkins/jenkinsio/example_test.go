package jenkinsio_test

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/jenkins/console"
	"github.com/settle/settle/jenkins/jenkinsio"
	"github.com/settle/settle/jenkins/userconfig"
	"github.com/settle/settle/statemachine/adapter"
)

func Example() {
	ctx, cluster := context.Background(), fakeCluster()
	jenkins := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "jenkins.io/v1alpha2", "kind": "Jenkins", "metadata": map[string]any{"namespace": "ci", "name": "main"},
	}}
	if err := cluster.Create(ctx, jenkins); err != nil {
		panic(err)
	}

	opts := jenkinsio.Options{
		Machine:  userconfig.Options{Order: userconfig.Order2019()},
		Timeouts: console.Timeouts{Reload: 30 * time.Minute},
		Agent: jenkinsio.AgentOptions{Executors: 2, Pod: func(_ *unstructured.Unstructured, pod *corev1.PodTemplateSpec) {
			pod.Spec.PriorityClassName = "ci"
		}},
	}
	opts.Env = adapter.Env{Client: cluster, Live: cluster} // Setup takes these from a manager.
	r, err := jenkinsio.New(opts)
	if err != nil {
		panic(err)
	}
	key := client.ObjectKeyFromObject(jenkins)
	if _, err := r.Reconcile(ctx, reconcile.Request{NamespacedName: key}); err != nil {
		panic(err)
	}

	if err := cluster.Get(ctx, key, jenkins); err != nil {
		panic(err)
	}
	stored, err := adapter.Annotation[userconfig.Records]("settle.settle.github.io/userconfig").Load(jenkins)
	ready, _ := conditions.Get(stored.Conditions, conditions.Ready)
	fmt.Println(stored.State, "-", ready.Message, err)
	// Output: Waiting - the base phase has not finished <nil>
}
