package ocm_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle/automation"
	"github.com/settle/settle/automation/internal/wire"
	"github.com/settle/settle/automation/ocm"
	"github.com/settle/settle/internal/binding"
	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/statemachine/faulttest"
)

func TestFaultSweep(t *testing.T) {
	t.Parallel()
	const ns = "ns"
	violate := func(wait time.Duration, clusters ...string) faulttest.Step {
		return faulttest.Step{Name: fmt.Sprint("violated by ", clusters), Wait: wait, Do: func(ctx context.Context, c client.Client) error {
			return patchStatus(ctx, c, newPolicy(ns, "policy"), violations(ns, clusters...))
		}}
	}
	edit := func(text string) faulttest.Step {
		return faulttest.Step{Name: text, Do: func(ctx context.Context, c client.Client) error {
			return c.Patch(ctx, binding.Named(wire.Automation(), ns, "pa"), merge(text))
		}}
	}
	expectJobs := func(n int) faulttest.Step {
		return faulttest.Step{Name: "count the jobs", Do: func(ctx context.Context, c client.Client) error {
			list := binding.List(wire.Job())
			if err := c.List(ctx, list); err != nil || len(list.Items) == n {
				return err
			}
			return fmt.Errorf("%d jobs, not %d", len(list.Items), n)
		}}
	}
	deleteJobs := faulttest.Step{Name: "delete the jobs", Wait: hold, Do: func(ctx context.Context, c client.Client) error {
		list := binding.List(wire.Job())
		err := c.List(ctx, list)
		for i := 0; i < len(list.Items) && err == nil; i++ {
			err = c.Delete(ctx, &list.Items[i])
		}
		return err
	}}
	deleteAutomation := faulttest.Step{Name: "delete the automation", Do: func(ctx context.Context, c client.Client) error {
		return c.Delete(ctx, binding.Named(wire.Automation(), ns, "pa"))
	}}
	rearm := edit(`{"spec":{"mode":"once"}}`)

	for name, tt := range map[string]struct {
		mode     string
		keepSpec bool
		steps    []faulttest.Step
	}{
		"once":      {mode: "once", steps: []faulttest.Step{violate(0, "c1"), expectJobs(1), deleteJobs, rearm, expectJobs(1)}},
		"kept spec": {mode: "once", keepSpec: true, steps: []faulttest.Step{violate(hold, "c1"), rearm, expectJobs(1)}},
		"manual":    {mode: "disabled", steps: []faulttest.Step{edit(askRerun), edit(askRerun), deleteAutomation, expectJobs(2)}},
		"everyEvent": {mode: "everyEvent", steps: []faulttest.Step{
			edit(`{"spec":{"delayAfterRunSeconds":100}}`),
			violate(10*time.Second, "c1"), violate(10*time.Second, "c2"), violate(hold, "c1"), expectJobs(3),
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			faulttest.Check(t, func() faulttest.Scenario {
				clock := clocktesting.NewFakeClock(start)
				return faulttest.Scenario{
					Client: newFakeClient(), Namespace: ns, Clock: clock, For: binding.Object(wire.Automation()),
					Steps: append([]faulttest.Step{faulttest.Create(newPolicy(ns, "policy"), newAutomation(ns, "pa", tt.mode))}, tt.steps...),
					Normalize: func(obj *object) {
						unstructured.RemoveNestedField(obj.Object, "metadata", "annotations", wire.VersionAnnotation)
					},
					Reconciler: func(cached client.Client, live client.Reader) reconcile.Reconciler {
						r, err := ocm.New(ocm.Options{
							Env:     adapter.Env{Client: cached, Live: live, Clock: clock},
							Machine: automation.Options{Hold: hold, KeepSpec: tt.keepSpec},
						})
						require.NoError(t, err)
						return r
					},
				}
			})
		})
	}
}
