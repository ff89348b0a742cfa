package edp_test

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle/jenkins/console"
	"github.com/settle/settle/jenkins/edp"
	"github.com/settle/settle/jenkins/lifecycle"
	"github.com/settle/settle/statemachine/adapter"
)

// doc:port
// configure keeps builds off the controller, once Jenkins has a public address.
func configure(ctx context.Context, j edp.Jenkins) (lifecycle.Report, error) {
	if j.ExternalURL == "" {
		return lifecycle.Report{Unfinished: true, Reason: "NotPublished", Message: "waiting for an Ingress"}, nil
	}
	_, err := j.Console.RunScript(ctx, `
		def instance = jenkins.model.Jenkins.get()
		if (instance.numExecutors != 0) instance.numExecutors = 0
	`, console.Secret{})
	return lifecycle.Report{}, err
}

var options = edp.Options{Configure: configure}

// doc:end

// A new resource gets its password, and then waits for the Deployment.
func Example() {
	ctx := context.Background()
	jenkins := resource("edp", "")
	c := fake.NewClientBuilder().WithObjects(jenkins).WithStatusSubresource(jenkins).Build()

	// With a manager, call edp.Setup instead.
	options.Env = adapter.Env{Client: c, Live: c}
	reconciler, err := edp.New(options)
	if err != nil {
		panic(err)
	}
	key := client.ObjectKeyFromObject(jenkins)
	for range 3 {
		if _, err := reconciler.Reconcile(ctx, reconcile.Request{NamespacedName: key}); err != nil {
			panic(err)
		}
		if err := c.Get(ctx, key, jenkins); err != nil {
			panic(err)
		}
		status := jenkins.Object["status"].(map[string]any)
		fmt.Println(status["status"], status["adminSecretName"])
	}
	// Output:
	// installing <nil>
	// created <nil>
	// created ci-admin-password
}
