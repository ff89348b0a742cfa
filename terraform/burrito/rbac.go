package burrito

import (
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/settle/settle/statemachine/adapter"
)

// Rules returns the permissions that the controller needs.
func Rules() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{
		adapter.Rule(group, "terraformlayers", "get", "list", "watch", "patch"),
		adapter.Rule(group, "terraformlayers/status", "patch"),
		adapter.Rule(group, "terraformrepositories", "get", "list", "watch"),
		adapter.Rule(group, "terraformpullrequests", "get"),
		adapter.Rule(group, "terraformruns", "get", "list", "watch", "create", "delete"),
		adapter.Rule(leaseKind.Group, "leases", "get", "list", "watch"),
		adapter.EventRule(),
	}
}

// ReleaseRule returns the permission that Machine.ReleaseStaleLocks needs besides. [Rules] leaves it out, since it
// covers every Lease. Grant it only in the layers' namespaces.
func ReleaseRule() rbacv1.PolicyRule { return adapter.Rule(leaseKind.Group, "leases", "delete") }
