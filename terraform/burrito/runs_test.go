package burrito_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/settle/settle/internal/testenv"
	"github.com/settle/settle/statemachine/adapter/untyped"
	"github.com/settle/settle/terraform/burrito"
)

// restartBlind makes a new process whose lists, its own cache's and the server's, show no run at all.
func (f *fixture) restartBlind() {
	empty := func(context.Context, client.WithWatch, client.ObjectList, ...client.ListOption) error { return nil }
	opts := f.opts
	opts.Env.Client = interceptor.NewClient(f.server.Client, interceptor.Funcs{List: empty})
	opts.Env.Live = interceptor.NewClient(f.server.Client, interceptor.Funcs{
		List: func(_ context.Context, _ client.WithWatch, _ client.ObjectList, opts ...client.ListOption) error {
			asked := (&client.ListOptions{}).ApplyOptions(opts).AsListOptions()
			assert.Equal(f, "0", asked.ResourceVersion, "a fresh list can cost the server the whole namespace")
			return nil
		},
	})
	var err error
	f.reconciler, err = burrito.New(opts)
	require.NoError(f, err)
}

func TestAnUnrecordedRunIsFoundAlthoughNoListShowsIt(t *testing.T) {
	for name, tc := range map[string]struct {
		action      string
		hasReported bool
		runs        int
	}{
		"an apply, when a plan is due":                                        {action: "apply", runs: 2},
		"an apply that has reported and not yet finished, when a plan is due": {action: "apply", hasReported: true, runs: 2},
		"a plan that has reported, and not yet finished":                      {action: "plan", hasReported: true, runs: 1},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "app", autoApply, "")
			if tc.action == "apply" {
				f.pass()
				f.finish("plan", harmless)
			} else {
				f.restart()
			}
			f.tap.Kill(createRun)
			_, _ = f.tryPass()
			unrecorded := f.running(tc.action)
			if tc.hasReported {
				require.NoError(t, succeed(t.Context(), f.server.Client, unrecorded, f.clock.Now()))
				require.NoError(t, setRunState(t.Context(), f.server.Client, unrecorded, "Running", 0))
			}
			if tc.action == "apply" {
				f.annotate(notes{branchCommit: "c2", relevantCommit: "c2"})
			}

			f.restartBlind()
			f.pass()
			require.Len(t, f.runs(), tc.runs)
			require.Equal(t, unrecorded.GetName(), f.status().LastRun.Name)
		})
	}
}

func TestSomeoneElsesRunCountsBeforeOurCacheHasIt(t *testing.T) {
	f := newFixture(t, "app", autoApply, "")
	f.pass()
	theirs := f.finish("plan", harmless).DeepCopy()
	theirs.SetName("app-plan-x7k2q")
	theirs.SetResourceVersion("")
	theirs.SetAnnotations(nil)
	require.NoError(t, f.server.Client.Create(t.Context(), theirs))
	opts := f.opts
	opts.Env.Client = interceptor.NewClient(f.server.Client, interceptor.Funcs{
		List: func(context.Context, client.WithWatch, client.ObjectList, ...client.ListOption) error { return nil },
	})
	opts.Env.Live = f.server.Client
	f.reconciler = must(burrito.New(opts))
	testenv.Eventually(t, func() error { // the server's cache lags too
		list := untyped.List(theirs.GroupVersionKind())
		err := f.server.Client.List(t.Context(), list, &client.ListOptions{Namespace: theirs.GetNamespace(), Raw: &metav1.ListOptions{ResourceVersion: "0"}})
		if err == nil && len(list.Items) < 2 {
			err = errors.New("it lacks the run")
		}
		return err
	})
	f.pass()
	require.Len(t, f.runs(), 2)
	require.Equal(t, theirs.GetName(), f.running("plan").GetName())
}
