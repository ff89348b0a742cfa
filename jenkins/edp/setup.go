package edp

import (
	"context"
	"fmt"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle/jenkins/console"
	"github.com/settle/settle/jenkins/lifecycle"
	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/statemachine/adapter/untyped"
)

var jenkinsKind = schema.GroupVersionKind{Group: "v2.edp.epam.com", Version: "v1", Kind: "Jenkins"}

type reconciler = adapter.Reconciler[*unstructured.Unstructured, lifecycle.Observed, lifecycle.Records]

// binding is what all passes share.
type binding struct {
	Options
	bulkhead *console.Bulkhead
	// unsavedTokens holds an unsavedToken by the client.ObjectKey of its resource.
	unsavedTokens sync.Map
	// untidy holds, by the client.ObjectKey of a resource, the time from which revoking its unstored tokens finishes the job.
	untidy sync.Map
}

// Setup adds the controller to the manager. It watches Jenkins resources and Secrets, and also
// Deployments and Ingresses unless Options.Workload and Options.Route replace them. It handles the
// resources that the manager's cache selects, and no other option of that cache affects it.
func Setup(ctx context.Context, mgr manager.Manager, opts Options) error {
	r, err := newReconciler(opts)
	if err != nil {
		return err
	}
	// These have the name of their Jenkins resource.
	var namesakes []client.Object
	if opts.Workload == nil {
		namesakes = append(namesakes, &appsv1.Deployment{})
	}
	if opts.Route == nil {
		namesakes = append(namesakes, &networkingv1.Ingress{})
	}
	guest, err := untyped.NewGuest(mgr, untyped.Object(jenkinsKind), append(namesakes, &corev1.Secret{})...)
	if err != nil {
		return fmt.Errorf("edp: %w", err)
	}
	return r.Setup(ctx, guest, func(w *adapter.Wiring[*unstructured.Unstructured]) {
		w.Builder.WithEventFilter(predicate.Funcs{UpdateFunc: needsPass})
		w.Builder.Watches(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(jenkinsOfSecret))
		for _, kind := range namesakes {
			w.Builder.Watches(kind, &handler.EnqueueRequestForObject{})
		}
	})
}

// New returns the reconciler alone, for a program that sets up its own watches. It needs Env.Client and Env.Live.
// Call it for resources that are gone too, so that it forgets a token that it could not save.
func New(opts Options) (reconcile.Reconciler, error) {
	r, err := newReconciler(opts)
	if err != nil {
		return nil, err
	}
	return r.Validated()
}

func newReconciler(opts Options) (*reconciler, error) {
	machine, err := lifecycle.New(opts.Machine)
	if err != nil {
		return nil, err
	}
	if err := opts.complete(); err != nil {
		return nil, err
	}
	// The pass over a resource that is gone does nothing, but its observation drops an unsaved token.
	machine.RunWhenGone = true
	b := &binding{Options: opts, bulkhead: console.NewBulkhead()}
	return &reconciler{
		Env: opts.Env, DefaultName: "lifecycle", Machine: machine, Object: untyped.Object(jenkinsKind),
		Observe: b.observe, Do: b.do, Load: load, Save: b.save, Timeout: opts.PassTimeout,
	}, nil
}

// jenkinsOfSecret goes by the Secret's name, since one that a chart or a person made has no owner.
func jenkinsOfSecret(_ context.Context, secret client.Object) []reconcile.Request {
	for _, suffix := range []string{passwordSuffix, tokenSuffix} {
		if name, ok := strings.CutSuffix(secret.GetName(), suffix); ok {
			return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: secret.GetNamespace(), Name: name}}}
		}
	}
	return nil
}
