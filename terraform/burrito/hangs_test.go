package burrito_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle/internal/testenv"
	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/statemachine/adapter/untyped"
	"github.com/settle/settle/statemachine/simtest"
	"github.com/settle/settle/terraform/burrito"
)

// All time in this file is virtual.

// silence is a transport that never answers.
type silence struct{}

func (silence) RoundTrip(req *http.Request) (*http.Response, error) {
	<-req.Context().Done()
	return nil, req.Context().Err()
}

// plannedLayer has a directory of its own, and a plan whose summary the guard needs.
func plannedLayer(t *testing.T, name string) object {
	obj := testenv.Object(t, simulated, strings.Replace(layerYAML(name, guarded), "envs/app", "envs/"+name, 1))
	obj.SetAnnotations(map[string]string{
		runner + "plan-commit": "c1", runner + "plan-sum": "s1", runner + "plan-run": "p1/0", runner + "plan-date": time.Now().UTC().Format(time.UnixDate),
	})
	return obj
}

func TestADatastoreThatHangsDelaysNoPlan(t *testing.T) {
	files := testenv.CRDFiles(t, crds...)
	synctest.Test(t, func(t *testing.T) {
		cluster := &simtest.Cluster{CRDs: files, Rules: burrito.Rules()}
		_, err := cluster.Start()
		require.NoError(t, err)
		defer func() { require.NoError(t, cluster.Stop()) }()
		c := cluster.Client()
		require.NoError(t, c.Create(t.Context(), testenv.Object(t, simulated, repositoryYAML(""))))
		for i := range 24 {
			require.NoError(t, c.Create(t.Context(), plannedLayer(t, fmt.Sprint("held-", i))))
		}
		_, err = cluster.StartManager(manager.Options{Controller: config.Controller{MaxConcurrentReconciles: 4}}, func(mgr manager.Manager) error {
			datastore := must(burrito.NewDatastore(burrito.DatastoreOptions{URL: "http://datastore", Transport: silence{}}))
			return burrito.Setup(t.Context(), mgr, burrito.Options{Datastore: datastore})
		})
		require.NoError(t, err)

		// New layers arrive in every phase of the others' retries.
		for i := range 12 {
			time.Sleep(1500 * time.Millisecond)
			name := fmt.Sprint("new-", i)
			require.NoError(t, c.Create(t.Context(), testenv.Object(t, simulated, strings.Replace(layerYAML(name, ""), "envs/app", name, 1))))
			time.Sleep(time.Second)
			runs, _, err := listRuns(t.Context(), c, simulated)
			require.NoError(t, err)
			require.Len(t, runs, i+1, "each new layer has its plan, and no held one an apply")
		}
	})
}

// slowDatastore answers after a minute.
type slowDatastore struct{}

func (slowDatastore) Summary(ctx context.Context, _ types.NamespacedName, _, _ string) (string, error) {
	select {
	case <-time.After(time.Minute):
		return harmless, nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func TestAPassHasADeadlineOnlyIfOneIsSet(t *testing.T) {
	for timeout, want := range map[time.Duration]struct {
		took    time.Duration
		applies int
	}{0: {time.Minute, 1}, 3 * time.Second: {3 * time.Second, 0}} {
		synctest.Test(t, func(t *testing.T) {
			app := plannedLayer(t, "app")
			c := fakeClient(app, testenv.Object(t, simulated, repositoryYAML("")))
			r := must(burrito.New(burrito.Options{Env: adapter.Env{Client: c, Live: c}, Datastore: slowDatastore{}, PassTimeout: timeout}))
			began := time.Now()
			_, _ = r.Reconcile(t.Context(), reconcile.Request{NamespacedName: client.ObjectKeyFromObject(app)})
			require.Equal(t, want.took, time.Since(began))
			runs := untyped.List(runKind)
			require.NoError(t, c.List(t.Context(), runs))
			require.Len(t, runs.Items, want.applies)
		})
	}
}
