// Package wire holds the names that Open Cluster Management and the AWX resource operator define.
package wire

import "k8s.io/apimachinery/pkg/runtime/schema"

// Group is the API group of policies and their automations.
const Group = "policy.open-cluster-management.io"

// Keys on a PolicyAutomation and its jobs.
const (
	RerunAnnotation      = Group + "/rerun"
	NameLabel            = Group + "/policyautomation-name"
	GenerationAnnotation = Group + "/policyautomation-generation"
	VersionAnnotation    = Group + "/policyautomation-resource-version"
)

// LabelDigits is how much of its hash ends a name that is too long for NameLabel.
const LabelDigits = 10

// Automation is the kind PolicyAutomation.
func Automation() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: Group, Version: "v1beta1", Kind: "PolicyAutomation"}
}

// Policy is the kind of root policies and their copies.
func Policy() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: Group, Version: "v1", Kind: "Policy"}
}

// Job is the kind AnsibleJob.
func Job() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: "tower.ansible.com", Version: "v1alpha1", Kind: "AnsibleJob"}
}

// DNS is the kind that holds an OpenShift cluster's domain.
func DNS() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: "config.openshift.io", Version: "v1", Kind: "DNS"}
}
