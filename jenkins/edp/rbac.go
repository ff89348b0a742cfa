package edp

import (
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/settle/settle/statemachine/adapter"
)

// Rules returns the permissions that the binding needs with the default ports.
func Rules() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{
		adapter.Rule(jenkinsKind.Group, "jenkins", "get", "list", "watch", "patch"),
		adapter.Rule(jenkinsKind.Group, "jenkins/status", "patch"),
		// Where owner references are enforced, this allows blockOwnerDeletion on the Secrets.
		adapter.Rule(jenkinsKind.Group, "jenkins/finalizers", "update"),
		adapter.Rule("", "secrets", "get", "list", "watch", "create"),
		adapter.Rule("apps", "deployments", "get", "list", "watch"),
		adapter.Rule("networking.k8s.io", "ingresses", "get", "list", "watch"),
		adapter.EventRule(),
	}
}
