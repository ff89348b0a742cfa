// Package kinds holds facts about Kubernetes' built-in kinds that no library publishes.
package kinds

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// withGeneration has an entry for each built-in group, with the kinds that get a generation.
var withGeneration = map[string][]string{
	"": {"Pod", "PodTemplate", "ReplicationController"},
	"admissionregistration.k8s.io": {
		"MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding", "MutatingWebhookConfiguration",
		"ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding", "ValidatingWebhookConfiguration",
	},
	"apps":                         {"DaemonSet", "Deployment", "ReplicaSet", "StatefulSet"},
	"autoscaling":                  nil,
	"batch":                        {"CronJob", "Job"},
	"certificates.k8s.io":          nil,
	"coordination.k8s.io":          nil,
	"discovery.k8s.io":             {"EndpointSlice"},
	"events.k8s.io":                nil,
	"flowcontrol.apiserver.k8s.io": {"FlowSchema", "PriorityLevelConfiguration"},
	"networking.k8s.io":            {"Ingress", "IngressClass", "NetworkPolicy"},
	"node.k8s.io":                  nil,
	"policy":                       {"PodDisruptionBudget"},
	"rbac.authorization.k8s.io":    nil,
	"resource.k8s.io":              {"DeviceClass", "ResourceSlice"},
	"scheduling.k8s.io":            {"PriorityClass"},
	"storage.k8s.io":               nil,
}

// HasGeneration reports whether the API server keeps metadata.generation for the kind. It does for
// every custom kind.
func HasGeneration(kind schema.GroupKind) bool {
	names, builtIn := withGeneration[kind.Group]
	return !builtIn || slices.Contains(names, kind.Kind)
}

// IsEvent reports whether the kind is that of either events API.
func IsEvent(kind schema.GroupKind) bool {
	return kind.Kind == "Event" && (kind.Group == "" || kind.Group == "events.k8s.io")
}
