package jenkinsio

import (
	"context"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/statemachine/adapter/untyped"
	"github.com/settle/settle/statemachine/children"
)

var deploymentKind = appsv1.SchemeGroupVersion.WithKind("Deployment")

// Rules returns the permissions that the binding needs. With Machine.RestartForRemovedSeeds, add "delete" on pods.
func Rules() []rbacv1.PolicyRule {
	rules := []rbacv1.PolicyRule{
		adapter.Rule(jenkinsKind.Group, "jenkins", "get", "list", "watch", "patch"),
		adapter.Rule(jenkinsKind.Group, "jenkins/status", "patch"),
		adapter.Rule("", "configmaps", "get", "list", "watch", "patch"),
		adapter.Rule("", "secrets", "get", "list", "watch", "patch"),
		adapter.Rule("", "pods", "get", "list", "watch"),
		adapter.Rule("", "pods/exec", "create", "get"),
		adapter.Rule("", "services", "get"),
		adapter.EventRule(),
		// Where owner references are enforced, this allows blockOwnerDeletion on the agent's Deployment and Secret.
		adapter.Rule(jenkinsKind.Group, "jenkins/finalizers", "update"),
	}
	return append(rules, agentRules()...)
}

// agentRules are those without which there is no agent.
func agentRules() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{
		adapter.Rule(deploymentKind.Group, "deployments", "get", "list", "watch", "create", "patch", "delete"),
		adapter.Rule("", "secrets", "create", "delete"),
	}
}

// agentFor returns nil if the controller makes no agents. Without the permissions it warns, since the watch on
// Deployments would keep the manager from starting.
func agentFor(ctx context.Context, mgr manager.Manager, opts *Options) (*agent, error) {
	if opts.Agent.Off || opts.PrepareSeed != nil {
		return nil, nil
	}
	if faults := validation.IsQualifiedName(children.Finalizer(opts.Env.Name)); len(faults) > 0 {
		mgr.GetLogger().Info("Warning: seed jobs get no agent, since Env.Name cannot label its Deployment", "controller", opts.Env.Name)
		return nil, nil
	}
	namespaces := opts.Agent.Namespaces
	if len(namespaces) == 0 {
		namespaces = []string{metav1.NamespaceAll}
	}
	for _, namespace := range namespaces {
		missing, err := missingPermissions(ctx, opts.Env.Client, namespace)
		if err != nil {
			return nil, fmt.Errorf("jenkinsio: check the permissions for the seeds' agent: %w", err)
		}
		if len(missing) > 0 {
			mgr.GetLogger().Info("Warning: seed jobs get no agent, and wait until Jenkins has another executor. "+
				"Grant the permissions and restart, or set Options.Agent.Namespaces or Options.Agent.Off",
				"controller", opts.Env.Name, "missingPermissions", strings.Join(missing, ", "), "namespace", namespace)
			return nil, nil
		}
	}
	var deployment client.Object = &appsv1.Deployment{}
	if !mgr.GetScheme().Recognizes(deploymentKind) {
		deployment = untyped.Object(deploymentKind)
	}
	return &agent{AgentOptions: opts.Agent, children: &adapter.Children{Owns: []client.Object{deployment}}}, nil
}

func missingPermissions(ctx context.Context, c client.Client, namespace string) (missing []string, _ error) {
	for _, rule := range agentRules() {
		for _, verb := range rule.Verbs {
			allowed, err := mayDo(ctx, c, map[string]any{
				"namespace": namespace, "group": rule.APIGroups[0], "resource": rule.Resources[0], "verb": verb,
			})
			if err != nil {
				return nil, err
			}
			if !allowed {
				missing = append(missing, verb+" "+rule.Resources[0])
			}
		}
	}
	return missing, nil
}

// mayDo asks the API server. The review is unstructured, so that the host's scheme need not have its kind.
func mayDo(ctx context.Context, c client.Client, attributes map[string]any) (bool, error) {
	review := untyped.Object(authorizationv1.SchemeGroupVersion.WithKind("SelfSubjectAccessReview"))
	review.Object["spec"] = map[string]any{"resourceAttributes": attributes}
	mayPass := func(err error) bool { return ctx.Err() == nil && !apierrors.IsForbidden(err) }
	err := retry.OnError(retry.DefaultBackoff, mayPass, func() error { return c.Create(ctx, review) })
	if apierrors.IsForbidden(err) {
		return false, nil // It may not even ask.
	}
	allowed, _, _ := unstructured.NestedBool(review.Object, "status", "allowed")
	return allowed, err
}
