package tofu_test

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/terraform/tofu"
)

// One pass on the fake client, with a git host on which pull request 7 is open. With a manager,
// call Setup instead.
func Example() {
	const ns = "flux-system"
	ctx, app := context.Background(), terraform(ns, "app", "repo", "")
	c := fakeClient(app, gitRepository(ns, "repo"), secret(ns))

	planner, err := tofu.New(tofu.Options{Env: adapter.Env{Client: c, Live: c}, Host: newHost(7)})
	if err != nil {
		panic(err)
	}
	if _, err := planner.Reconcile(ctx, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(app)}); err != nil {
		panic(err)
	}

	plan := app.DeepCopy()
	if err := c.Get(ctx, client.ObjectKey{Namespace: ns, Name: "app-pr-7"}, plan); err != nil {
		panic(err)
	}
	spec := plan.Object["spec"].(map[string]any)
	fmt.Println(spec["planOnly"], spec["approvePlan"], spec["backendConfig"])
	// Output: true <nil> map[inClusterConfig:true secretSuffix:app]
}
