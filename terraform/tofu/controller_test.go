package tofu_test

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle/internal/binding"
	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/terraform/branchplan"
)

var (
	terraformKind = terraform("", "a", "b", "").GroupVersionKind()
	sourceKind    = gitRepository("", "a").GroupVersionKind()
)

func at(u *object, path ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(u.Object, path...)
	return value
}

// tofuController does to plan objects what the real one does: it holds each with a finalizer, and lets
// one go only if it is not suspended and its source exists.
type tofuController struct {
	client client.Client
	live   client.Reader
}

func setupTofuController(mgr manager.Manager) error {
	c := tofuController{mgr.GetClient(), mgr.GetAPIReader()}
	return builder.ControllerManagedBy(mgr).For(binding.Object(terraformKind)).
		Watches(binding.Object(sourceKind), handler.EnqueueRequestsFromMapFunc(planOfSource)).Complete(c)
}

func planOfSource(_ context.Context, source client.Object) []reconcile.Request {
	name := "app-pr-" + source.GetLabels()["infra.weave.works/pr-id"]
	return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: source.GetNamespace(), Name: name}}}
}

func (c tofuController) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	plan := binding.Object(terraformKind)
	found, err := adapter.Get(ctx, c.live, req.Namespace, req.Name, plan)
	if !found || plan.GetLabels()[branchplan.PlannerLabel] != "true" {
		return reconcile.Result{}, err
	}
	return reconcile.Result{}, c.reconcile(ctx, plan)
}

func (c tofuController) reconcile(ctx context.Context, plan *object) error {
	isLeaving := plan.GetDeletionTimestamp() != nil
	if !isLeaving && !controllerutil.ContainsFinalizer(plan, finalizer) {
		controllerutil.AddFinalizer(plan, finalizer)
		return c.client.Update(ctx, plan)
	}
	ref, _ := branchplan.SourceOf(plan)
	hasSource, err := adapter.Get(ctx, c.live, ref.Namespace, ref.Name, binding.Object(sourceKind))
	if !hasSource || at(plan, "spec", "suspend") == true {
		return err
	}
	if isLeaving {
		controllerutil.RemoveFinalizer(plan, finalizer)
		return c.client.Update(ctx, plan)
	}
	return nil
}
