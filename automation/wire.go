package automation

import "k8s.io/apimachinery/pkg/runtime/schema"

// This file holds the names that Open Cluster Management and the AWX resource operator define.

const policyGroup = "policy.open-cluster-management.io"

// RerunAnnotation is the key by which a user asks a PolicyAutomation for a manual launch. A host
// passes its value as Automation.RerunValue, and removes it for a [Commit] that has ClearRerun.
const RerunAnnotation = policyGroup + "/rerun"

// The keys that the original controller puts on a job. Ours have them too.
const (
	nameLabel            = policyGroup + "/policyautomation-name"
	generationAnnotation = policyGroup + "/policyautomation-generation"
	versionAnnotation    = policyGroup + "/policyautomation-resource-version"
)

func automationGVK() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: policyGroup, Version: "v1beta1", Kind: "PolicyAutomation"}
}

func policyGVK() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: policyGroup, Version: "v1", Kind: "Policy"}
}

func jobGVK() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: "tower.ansible.com", Version: "v1alpha1", Kind: "AnsibleJob"}
}
