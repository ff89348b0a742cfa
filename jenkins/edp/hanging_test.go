package edp_test

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle/internal/testenv"
	"github.com/settle/settle/jenkins/edp"
	"github.com/settle/settle/jenkins/internal/jenkinstest"
	"github.com/settle/settle/jenkins/lifecycle"
	"github.com/settle/settle/statemachine/simtest"
)

// This runs in virtual time. Sixteen resources share the Jenkins that hangs, and there are four workers.
func TestAHangingJenkinsLeavesWorkersForTheOthers(t *testing.T) {
	cluster := &simtest.Cluster{CRDs: testenv.CRDFiles(t, crd), Rules: edp.Rules()}
	synctest.Test(t, func(t *testing.T) {
		_, err := cluster.Start()
		require.NoError(t, err)
		defer func() { assert.NoError(t, cluster.Stop()) }()
		healthy, hanging := withLists(jenkinstest.NewHandler()), withLists(jenkinstest.NewHandler())
		healthy.SetPassword("admin", drawn)
		hanging.SetPassword("admin", drawn)
		mux := http.NewServeMux()
		mux.Handle("healthy.invalid/", healthy)
		mux.Handle("hanging.invalid/", hanging)

		var passes atomic.Int32
		opts := edp.Options{Machine: lifecycle.Options{Interval: 20 * time.Second}, Random: zeros{}}
		opts.Workload = func(context.Context, client.Reader, client.ObjectKey) (lifecycle.Workload, error) {
			return lifecycle.Workload{Exists: true, Total: 1, Updated: 1, Available: 1}, nil
		}
		opts.Integrate = func(_ context.Context, j edp.Jenkins) (lifecycle.Report, error) {
			if j.Object.GetName() == "ci" {
				passes.Add(1)
			}
			return lifecycle.Report{}, nil
		}
		_, err = cluster.StartManager(manager.Options{Controller: config.Controller{MaxConcurrentReconciles: 4}}, func(mgr manager.Manager) error {
			opts.Transport = simtest.Outside(mgr, "Jenkins", mux)
			return edp.Setup(t.Context(), mgr, opts)
		})
		require.NoError(t, err)
		require.NoError(t, cluster.Client().Create(t.Context(), resource("default", "http://healthy.invalid")))
		for i := range 16 {
			other := resource("default", "http://hanging.invalid")
			other.SetName(fmt.Sprint("other-", i))
			require.NoError(t, cluster.Client().Create(t.Context(), other))
		}
		served := func() int32 {
			passes.Store(0)
			require.NoError(t, cluster.Settle())
			return passes.Load()
		}
		served()
		usually := served()
		require.GreaterOrEqual(t, usually, int32(6))
		hanging.SetMode(jenkinstest.Slow)
		assert.GreaterOrEqual(t, 2*served(), usually, "as the hang begins")
		assert.GreaterOrEqual(t, 2*served(), usually, "as it goes on")
	})
}
