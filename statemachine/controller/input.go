package controller

import (
	"cmp"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/children"
	"github.com/settle/settle/statemachine/internal/family"
)

// Decision is what a controller's function returns, usually from the Decision method of a children.Plan.
type Decision = statemachine.Decision

// Stalled returns a decision that changes no child, and says that the object needs help. The reason is a CamelCase word.
func Stalled(reason, message string) Decision {
	return Decision{State: children.StateStalled, Reason: reason, Conditions: conditions.MarkStalled(reason, message)}
}

// Input is all that a decision may depend on. Do not change any of it.
type Input[T client.Object] struct {
	Object T `json:"object"`
	// Children is for children.Plan.
	Children children.Observed `json:"children"`
	// Declared is what Referred, Secret and Selected read.
	family.Declared

	// These three are as in a statemachine.Input.
	Now        time.Time              `json:"-"`
	Conditions []metav1.Condition     `json:"-"`
	Outcomes   []statemachine.Outcome `json:"-"`

	// reads is nil outside a decision.
	reads *reads
}

// reads belongs to one call of the decision.
type reads struct {
	// reason and message explain the first read that has failed, such as one that was not declared.
	reason, message string
	// references finds the references of a name. It is filled when it is first needed.
	references map[client.ObjectKey][]*family.Reference
}

// Child fills into with a copy of the child of that name, and reports whether there is one. An object that
// is not the owner's does not count. The namespace is that of into, or else the owner's. A Secret's values are empty.
//
// To ask for a kind that was not declared with Owns stalls the object, and cancels the decision's actions.
func (in Input[T]) Child(name string, into client.Object) bool {
	into.SetName(name)
	found, err := in.Children.Get(into)
	if err != nil {
		in.noteUndeclared(fmt.Errorf("the decision reads the child %q, but %w", name, err))
	}
	return found && err == nil
}

// Referred is Child for an object that was declared with Refers. An empty name is not found.
func (in Input[T]) Referred(name string, into client.Object) bool {
	into.SetName(name)
	reference := in.referredTo(into)
	if reference == nil && name != "" {
		in.noteUndeclared(fmt.Errorf("the decision reads the %T %q, which is not declared with Refers", into, name))
	}
	if reference == nil || reference.Object == nil {
		return false
	}
	err := reference.Object.Into(into)
	if err != nil {
		in.noteUndeclared(fmt.Errorf("the decision reads %s into a %T: %w", reference.Key, into, err))
	}
	return err == nil
}

func (in Input[T]) referredTo(like client.Object) *family.Reference {
	namespace := cmp.Or(like.GetNamespace(), in.Object.GetNamespace())
	index := in.referencesByPath()
	// The second path is that of an object of cluster scope.
	for _, path := range []client.ObjectKey{{Namespace: namespace, Name: like.GetName()}, {Name: like.GetName()}} {
		for _, r := range index[path] {
			if isOfKind(like, r.Kind) && r.Key == r.Kind.Key(namespace, like.GetName()) {
				return r
			}
		}
	}
	return nil
}

func (in Input[T]) referencesByPath() map[client.ObjectKey][]*family.Reference {
	if in.reads != nil && in.reads.references != nil {
		return in.reads.references
	}
	index := make(map[client.ObjectKey][]*family.Reference, len(in.References))
	for i := range in.References {
		r := &in.References[i]
		path := client.ObjectKey{Namespace: r.Key.Namespace, Name: r.Key.Name}
		index[path] = append(index[path], r)
	}
	if in.reads != nil {
		in.reads.references = index
	}
	return index
}

// Secret returns the keys and the digest of a Secret that was declared with Refers. An empty name gives the
// zero Secret. Any other stalls the object, as in Child.
func (in Input[T]) Secret(name string) children.Secret {
	return in.SecretIn(in.Object.GetNamespace(), name)
}

// SecretIn is Secret for one that was declared with RefersToAll.
func (in Input[T]) SecretIn(namespace, name string) children.Secret {
	if name == "" {
		return children.Secret{}
	}
	referred := in.referredTo(&corev1.Secret{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}, ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
	})
	switch {
	case referred == nil:
		in.noteUndeclared(fmt.Errorf("the decision reads the Secret %q, which is not declared with Refers", name))
	case referred.Object != nil:
		return children.Secret(referred.Object.Secret())
	}
	return children.Secret{Namespace: namespace, Name: name}
}

// Remote fills info, which may be nil, with the Info that the driver of that name has found. While the remote cannot
// be read, that is the last that was known. The result stands for its Values, for children.CopyOf and children.Copy.
func (in Input[T]) Remote(name string, info any) children.Secret {
	values, err := family.ReadRemote(&in.Children.Observation, in.Children.Records, name, info)
	if err != nil {
		in.noteUndeclared(fmt.Errorf("the decision reads remote %s: %w", name, err))
	}
	return children.Secret(values)
}

func (in Input[T]) noteUndeclared(err error) { in.reads.note(family.ReasonUndeclared, err.Error()) }

// note does nothing for nil.
func (r *reads) note(reason, message string) {
	if r != nil && r.reason == "" {
		r.reason = reason
		r.message = message
	}
}
