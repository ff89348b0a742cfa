package edp

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/settle/settle/jenkins/lifecycle"
	"github.com/settle/settle/statemachine/adapter"
)

// stringAt reads a field whose type the CRD guarantees.
func stringAt(u *unstructured.Unstructured, path ...string) string {
	value, _, _ := unstructured.NestedString(u.Object, path...)
	return value
}

func (c *controller) observe(ctx context.Context, from adapter.Reader, u *unstructured.Unstructured) (o lifecycle.Observed, err error) {
	o.Deleting = u.GetDeletionTimestamp() != nil
	if o.Deleting {
		return o, nil
	}
	key := client.ObjectKeyFromObject(u)
	o.APIURL, o.ExternalURL = cmp.Or(c.URL, stringAt(u, "spec", "restAPIUrl")), stringAt(u, "spec", "externalURL")

	o.Password, _, err = readSecret(ctx, from, key.Namespace, key.Name+passwordSuffix)
	if err != nil {
		return o, err
	}
	o.Token, _, err = readSecret(ctx, from, key.Namespace, key.Name+tokenSuffix)
	if err != nil {
		return o, err
	}
	if o.Token.Exists && from.Live {
		c.unsaved.Delete(key)
	}
	if name := stringAt(u, "status", "adminSecretName"); name != o.Password.Name && name != o.Token.Name {
		o.Custom, _, err = readSecret(ctx, from, key.Namespace, name)
		if err != nil {
			return o, err
		}
	}
	o.Workload, err = c.Workload(ctx, from, key)
	if err != nil {
		o.Workload = lifecycle.Workload{Unreadable: unreadable(ctx, err)}
	}
	o.Route, err = c.Route(ctx, from, key)
	if err != nil {
		o.Route = lifecycle.Route{Unreadable: unreadable(ctx, err)}
	}
	return o, nil
}

// unreadable logs a failed read and returns words for it that stay the same, or "" for NotFound.
func unreadable(ctx context.Context, err error) string {
	if apierrors.IsNotFound(err) {
		return ""
	}
	log.FromContext(ctx).Error(err, "Read failed")
	return cmp.Or(string(apierrors.ReasonForError(err)), "see the controller's log")
}

type credentials struct{ username, password string }

func readSecret(ctx context.Context, from client.Reader, namespace, name string) (lifecycle.Secret, credentials, error) {
	found := lifecycle.Secret{Name: name}
	secret, err := adapter.Find[corev1.Secret](ctx, from, namespace, name)
	if err != nil {
		return found, credentials{}, fmt.Errorf("read Secret %s: %w", name, err)
	}
	if secret == nil {
		return found, credentials{}, nil
	}
	login := credentials{strings.TrimSpace(string(secret.Data["username"])), string(secret.Data["password"])}
	found.Exists, found.Version = true, secret.ResourceVersion
	found.Incomplete = login.username == "" || strings.TrimSpace(login.password) == ""
	return found, login, nil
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
	if rules := ingress.Spec.Rules; len(rules) > 0 {
		route.Host = rules[0].Host
		if http := rules[0].HTTP; http != nil && len(http.Paths) > 0 {
			route.Path, route.NoPath = http.Paths[0].Path, false
		}
	}
	return route, nil
}
