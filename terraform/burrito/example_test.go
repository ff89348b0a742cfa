package burrito_test

import (
	"context"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle/terraform/burrito"
	"github.com/settle/settle/terraform/layer"
)

func addLayerController(ctx context.Context, mgr manager.Manager) error {
	datastore, err := burrito.NewDatastore(burrito.DatastoreOptions{
		URL:       "http://burrito-datastore.burrito-system",
		TokenFile: "/var/run/secrets/token/burrito",
	})
	if err != nil {
		return err
	}
	return burrito.Setup(ctx, mgr, burrito.Options{
		Datastore: datastore,
		Machine: layer.Options{
			Drift:               time.Hour,
			NonDestructiveApply: true,
			DefaultWindows: []layer.Window{{
				Kind: "deny", Schedule: "0 16 * * fri", Duration: "64h",
				Layers: []string{"prod-*"}, Actions: []layer.Verb{layer.Apply},
			}},
		},
	})
}

var _ = addLayerController

func ExampleLockName() {
	dir := burrito.Directory{Repository: "infra", RepositoryNamespace: "prod", Path: "envs/app", Branch: "main"}
	fmt.Println(burrito.LockName(dir))
	// Output: burrito-layer-lock-4148046652
}
