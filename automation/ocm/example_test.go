package ocm_test

import (
	"context"
	"errors"
	"fmt"
	"os"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/yaml"

	"github.com/settle/settle/automation/ocm"
	"github.com/settle/settle/statemachine/adapter"
)

// Three passes over one violation make one job. An operator calls Setup in place of New.
func Example() {
	var pa, policy unstructured.Unstructured
	manifest, err := os.ReadFile("testdata/open-ticket.yaml")
	err = errors.Join(err, yaml.Unmarshal(manifest, &pa), yaml.Unmarshal([]byte(`
apiVersion: policy.open-cluster-management.io/v1
kind: Policy
metadata: {name: etcd-encrypted}
status: {status: [{clustername: east, compliant: NonCompliant}]}`), &policy))
	if err != nil {
		panic(err)
	}
	pa.SetNamespace("policies")
	policy.SetNamespace("policies")
	ctx, c := context.Background(), fake.NewClientBuilder().WithObjects(&pa, &policy).WithStatusSubresource(&pa).Build()

	reconciler, err := ocm.New(ocm.Options{Env: adapter.Env{Client: c, Live: c}})
	if err != nil {
		panic(err)
	}
	for range 3 {
		if _, err := reconciler.Reconcile(ctx, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&pa)}); err != nil {
			panic(err)
		}
	}

	jobs := unstructured.UnstructuredList{Object: map[string]any{"apiVersion": "tower.ansible.com/v1alpha1", "kind": "AnsibleJobList"}}
	if err := c.List(ctx, &jobs); err != nil {
		panic(err)
	}
	for _, job := range jobs.Items {
		targets, _, _ := unstructured.NestedStringSlice(job.Object, "spec", "extra_vars", "target_clusters")
		fmt.Println(job.GetName(), targets)
	}
	// Output: open-ticket-everyevent-0c79411fb2 [east]
}
