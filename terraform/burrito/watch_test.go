package burrito_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settle/settle/internal/testenv"
	"github.com/settle/settle/terraform/layer"
)

// noTimers leaves watches as the only thing that can wake a layer within a test's patience.
var noTimers = layer.Options{Wait: time.Hour, OnError: time.Hour}

func (f *fixture) await(state, lastResult string) {
	f.Helper()
	testenv.Eventually(f, func() error {
		if s := f.status(); s.State != state || s.LastResult != lastResult {
			return fmt.Errorf("the status is %+v", s)
		}
		return nil
	})
}

func TestPlanApplyHoldAndApproveOnEventsAlone(t *testing.T) {
	f := newFixture(t, "app", guarded, "")
	f.opts.Machine = noTimers
	f.start()

	f.finish("plan", harmless)
	f.finish("apply", "Apply Successful")
	f.await("Idle", "Apply Successful")

	f.annotate(notes{branchCommit: "c2", relevantCommit: "c2"})
	plan := f.finish("plan", destructive)
	f.await("ApplyNeeded", destructive)
	require.Contains(t, f.condition(layer.IsApplyUpToDate).Message, "3 to delete")
	require.Len(t, f.runs(), 3)

	f.annotate(notes{approve: "sum-" + plan.GetName() + "\n"})
	apply := f.finish("apply", "Apply Successful")
	f.await("Idle", "Apply Successful")
	require.Equal(t, plan.GetName(), field(apply, "spec", "artifact", "run"))
	require.Len(t, f.runs(), 4)
}
