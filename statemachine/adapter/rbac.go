package adapter

import rbacv1 "k8s.io/api/rbac/v1"

// Rule returns the permission to use the verbs on one resource, such as "pods" or "pods/exec".
func Rule(group, resource string, verbs ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: verbs}
}

// EventRule returns the permission that a reconciler needs to send events.
func EventRule() rbacv1.PolicyRule { return Rule("events.k8s.io", "events", "create", "patch") }
