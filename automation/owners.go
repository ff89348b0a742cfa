package automation

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/settle/settle/statemachine"
)

// OwnerOf returns the name and UID of the automation that a job was launched for, or two empty
// values. It goes by the annotations of [NewJob], which outlive an owner reference, and without them
// by the owner references.
func OwnerOf(job metav1.Object) (name string, uid types.UID) {
	annotations := job.GetAnnotations()
	if annotations[nameAnnotation] != "" {
		return annotations[nameAnnotation], types.UID(annotations[uidAnnotation])
	}
	for _, ref := range job.GetOwnerReferences() {
		if refersTo(ref, automationGVK()) {
			return ref.Name, ref.UID
		}
	}
	return "", ""
}

// foreign reports whether the job says that it is another automation's, such as an earlier one of
// the same name.
func (a *Automation) foreign(job *AnsibleJob) bool {
	_, uid := OwnerOf(job)
	return uid != "" && uid != a.UID
}

// addOwner makes the policy an owner, in place of any other policy and beside all other owners.
func addOwner(in Input, _ statemachine.Facts) statemachine.Decision {
	a := &in.Observed.Automation
	policy := controllerRef(policyGVK(), a.PolicyRef, in.Observed.Policy.UID)
	var set SetOwners
	for _, ref := range a.Owners {
		if refersTo(ref, policyGVK()) {
			continue
		}
		if ptr.Deref(ref.Controller, false) {
			policy.Controller = nil // an object may have only one controller
		}
		set.Owners = append(set.Owners, *ref.DeepCopy())
	}
	set.Owners = append(set.Owners, policy)
	return statemachine.Decision{Actions: []statemachine.Action{set}}
}

func controllerRef(kind schema.GroupVersionKind, name string, uid types.UID) metav1.OwnerReference {
	return *metav1.NewControllerRef(&metav1.ObjectMeta{Name: name, UID: uid}, kind)
}

func refersTo(ref metav1.OwnerReference, kind schema.GroupVersionKind) bool {
	return schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind() == kind.GroupKind()
}
