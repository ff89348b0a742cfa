package tofu_test

import (
	"context"
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle/internal/binding"
	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/statemachine/faulttest"
	"github.com/settle/settle/terraform/branchplan"
	"github.com/settle/settle/terraform/tofu"
)

func TestFaultSweep(t *testing.T) {
	t.Parallel()
	const ns = "flux-system"
	faulttest.Check(t, func() faulttest.Scenario {
		host, clock := newHost(7, 8), clocktesting.NewFakeClock(start)
		onHost := func(name string, do func()) faulttest.Step {
			return faulttest.Step{Name: name, Wait: 30 * time.Second, Do: func(context.Context, client.Client) error { do(); return nil }}
		}
		patch := func(name, object, merge string) faulttest.Step {
			return faulttest.Step{Name: name, Do: func(ctx context.Context, c client.Client) error {
				return c.Patch(ctx, terraform(ns, object, "repo", ""), mergePatch(merge))
			}}
		}
		// The end state has no copies, so those that there were before it are compared too.
		var copies []any
		remember := func(ctx context.Context, c client.Client) error {
			for _, kind := range []*object{terraform(ns, "app", "repo", ""), gitRepository(ns, "repo")} {
				list := binding.List(kind.GroupVersionKind())
				if err := c.List(ctx, list, client.HasLabels{branchplan.PlannerLabel}); err != nil {
					return err
				}
				for _, u := range list.Items {
					copies = append(copies, u.GetName(), u.GetAnnotations(), u.Object["spec"], u.Object["status"])
				}
			}
			return nil
		}
		return faulttest.Scenario{
			Client: fakeClient(secret(ns), gitRepository(ns, "repo")), Namespace: ns, Clock: clock,
			For: terraform(ns, "app", "repo", ""), Kinds: []client.Object{gitRepository(ns, "repo")},
			Reconciler: func(cached client.Client, live client.Reader) reconcile.Reconciler {
				return must(tofu.New(tofu.Options{Env: adapter.Env{Client: cached, Live: live, Clock: clock}, Host: host}))
			},
			Steps: []faulttest.Step{
				faulttest.Create(terraform(ns, "app", "repo", "")),
				onHost("replan", func() { host.say(8, "!replan") }),
				patch("suspend", "app", "spec: {suspend: true}"),
				patch("add the finalizer", plan7, "metadata: {finalizers: ["+finalizer+"]}"),
				onHost("close", func() { host.setOpen(8) }),
				patch("remove the finalizer", plan7, "metadata: {finalizers: null}"),
				{Name: "look", Do: remember},
				{Name: "delete the primary", Do: func(ctx context.Context, c client.Client) error {
					return c.Delete(ctx, terraform(ns, "app", "repo", ""))
				}},
			},
			Outside: func() any { return []any{host.comments, copies} },
		}
	})
}
