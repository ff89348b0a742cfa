package jenkinsio

import (
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/settle/settle/statemachine/adapter"
)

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
