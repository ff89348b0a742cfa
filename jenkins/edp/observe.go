package edp

import (
	"cmp"
	"context"

	appsv1 "k8s.io/api/apps/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/settle/settle/jenkins/lifecycle"
	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/statemachine/adapter/untyped"
)

func (b *binding) observe(ctx context.Context, from adapter.Reader, u *unstructured.Unstructured) (o lifecycle.Observed, err error) {
	key := client.ObjectKeyFromObject(u)
	gone := u.GetResourceVersion() == ""
	if gone || u.GetDeletionTimestamp() != nil {
		b.unsavedTokens.Delete(key)
		b.untidy.Delete(key)
		return lifecycle.Observed{Deleting: true}, nil
	}
	b.dropTokenOfAnother(key, u.GetUID())
	o.APIURL = cmp.Or(b.URL, untyped.Field[string](u, "spec", "restAPIUrl"))
	o.ExternalURL = untyped.Field[string](u, "spec", "externalURL")

	o.Password, _, err = readSecret(ctx, from, key.Namespace, key.Name+passwordSuffix)
	if err != nil {
		return o, err
	}
	o.Token, _, err = readSecret(ctx, from, key.Namespace, key.Name+tokenSuffix)
	if err != nil {
		return o, err
	}
	if o.Token.Exists && from.Live {
		b.unsavedTokens.Delete(key) // a create that seemed to fail may have landed
	}
	adminSecret := untyped.Field[string](u, "status", "adminSecretName")
	if adminSecret != o.Password.Name && adminSecret != o.Token.Name {
		o.Custom, _, err = readSecret(ctx, from, key.Namespace, adminSecret)
		if err != nil {
			return o, err
		}
	}
	o.Workload, err = b.Workload(ctx, from, key)
	if err != nil {
		o.Workload = lifecycle.Workload{Unreadable: whyUnreadable(ctx, err)}
	}
	o.Route, err = b.Route(ctx, from, key)
	if err != nil {
		o.Route = lifecycle.Route{Unreadable: whyUnreadable(ctx, err)}
	}
	return o, nil
}

// whyUnreadable returns "" for NotFound. Any other error's text can differ each time, which would rewrite the
// condition in every pass. So it goes to the log, and the result is only its reason.
func whyUnreadable(ctx context.Context, err error) string {
	if apierrors.IsNotFound(err) {
		return ""
	}
	log.FromContext(ctx).Error(err, "Read failed")
	return cmp.Or(string(apierrors.ReasonForError(err)), "see the controller's log")
}

func readDeployment(ctx context.Context, from client.Reader, key client.ObjectKey) (lifecycle.Workload, error) {
	var d appsv1.Deployment
	if err := from.Get(ctx, key, &d); err != nil {
		return lifecycle.Workload{}, err
	}
	return lifecycle.Workload{
		Exists: true, Generation: d.Generation, ObservedGeneration: d.Status.ObservedGeneration, Wanted: d.Spec.Replicas,
		Total: d.Status.Replicas, Updated: d.Status.UpdatedReplicas, Available: d.Status.AvailableReplicas,
	}, nil
}

func readIngress(ctx context.Context, from client.Reader, key client.ObjectKey) (lifecycle.Route, error) {
	var ingress networkingv1.Ingress
	if err := from.Get(ctx, key, &ingress); err != nil {
		return lifecycle.Route{}, err
	}
	route := lifecycle.Route{Exists: true, NoPath: true}
	if len(ingress.Spec.Rules) > 0 {
		rule := ingress.Spec.Rules[0]
		route.Host = rule.Host
		if rule.HTTP != nil && len(rule.HTTP.Paths) > 0 {
			route.Path = rule.HTTP.Paths[0].Path
			route.NoPath = false
		}
	}
	return route, nil
}
