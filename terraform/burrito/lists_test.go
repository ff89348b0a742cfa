package burrito_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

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
	t.Run("an apply, when a plan is due", func(t *testing.T) {
		f := newFixture(t, "app", autoApply, "")
		f.pass()
		f.finish("plan", harmless)
		f.tap.Kill(createRun)
		_, _ = f.tryPass()
		apply := f.running("apply")
		f.annotate(notes{branchCommit: "c2", relevantCommit: "c2"})
		f.restartBlind()
		f.pass()
		require.Len(t, f.runs(), 2)
		require.Equal(t, apply.GetName(), f.status().LastRun.Name)
	})
	t.Run("an apply that has reported and not yet finished, when a plan is due", func(t *testing.T) {
		f := newFixture(t, "app", autoApply, "")
		f.pass()
		f.finish("plan", harmless)
		f.tap.Kill(createRun)
		_, _ = f.tryPass()
		apply := f.running("apply")
		require.NoError(t, succeed(t.Context(), f.server.Client, apply, f.clock.Now()))
		require.NoError(t, setRunState(t.Context(), f.server.Client, apply, "Running", 0))
		f.annotate(notes{branchCommit: "c2", relevantCommit: "c2"})
		f.restartBlind()
		f.pass()
		require.Len(t, f.runs(), 2)
		require.Equal(t, apply.GetName(), f.status().LastRun.Name)
	})
	t.Run("a plan that has reported, and not yet finished", func(t *testing.T) {
		f := newFixture(t, "app", autoApply, "")
		f.restart()
		f.tap.Kill(createRun)
		_, _ = f.tryPass()
		plan := f.running("plan")
		require.NoError(t, succeed(t.Context(), f.server.Client, plan, f.clock.Now()))
		require.NoError(t, setRunState(t.Context(), f.server.Client, plan, "Running", 0))
		f.restartBlind()
		f.pass()
		require.Len(t, f.runs(), 1)
		require.Equal(t, plan.GetName(), f.status().LastRun.Name)
	})
}
