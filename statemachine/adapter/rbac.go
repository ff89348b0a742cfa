package adapter

import (
	"context"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clientretry "k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Rule returns the permission to use the verbs on one resource, such as "pods" or "pods/exec".
func Rule(group, resource string, verbs ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: verbs}
}

// EventRule returns the permission that a reconciler needs to send events.
func EventRule() rbacv1.PolicyRule { return Rule("events.k8s.io", "events", "create", "patch") }

// MissingPermissions asks the API server which of the rules' permissions the client lacks in the namespace, or in the
// whole cluster if that is empty. It names each as in "create deployments". Use it at start-up to leave out an optional
// watch, since one that is forbidden keeps the manager from starting.
//
// A client that may not even ask lacks them all. The rules' ResourceNames and NonResourceURLs are ignored.
func MissingPermissions(ctx context.Context, c client.Client, namespace string, rules ...rbacv1.PolicyRule) ([]string, error) {
	var missing []string
	for _, rule := range rules {
		for _, group := range rule.APIGroups {
			for _, resource := range rule.Resources {
				for _, verb := range rule.Verbs {
					allowed, err := isAllowed(ctx, c, namespace, group, resource, verb)
					if err != nil {
						return nil, err
					}
					if !allowed {
						missing = append(missing, verb+" "+resource)
					}
				}
			}
		}
	}
	return missing, nil
}

// isAllowed sends one review. That is unstructured, so that the client's scheme need not have its kind.
func isAllowed(ctx context.Context, c client.Client, namespace, group, resource, verb string) (bool, error) {
	resource, subresource, _ := strings.Cut(resource, "/")
	review := &unstructured.Unstructured{}
	review.SetGroupVersionKind(authorizationv1.SchemeGroupVersion.WithKind("SelfSubjectAccessReview"))
	review.Object["spec"] = map[string]any{"resourceAttributes": map[string]any{
		"namespace": namespace, "group": group, "resource": resource, "subresource": subresource, "verb": verb,
	}}
	worthRetrying := func(err error) bool { return ctx.Err() == nil && !apierrors.IsForbidden(err) }
	err := clientretry.OnError(clientretry.DefaultBackoff, worthRetrying, func() error { return c.Create(ctx, review) })
	if apierrors.IsForbidden(err) {
		return false, nil
	}
	allowed, _, _ := unstructured.NestedBool(review.Object, "status", "allowed")
	return allowed, err
}
