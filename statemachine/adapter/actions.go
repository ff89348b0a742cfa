package adapter

import (
	"reflect"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/internal/kube"
)

// commonAction is an action that the adapter performs itself.
type commonAction interface {
	statemachine.Action
	common()
}

// Create creates an object once. Its name must be derived, for example by
// [statemachine.DeriveName], so that a repeat meets the first attempt's object. That counts as
// success if the object has the primary among its owners; otherwise the AlreadyExists error stands.
type Create struct {
	// Object gets the primary as its controlling owner, unless it has owner references already. An
	// owner in another namespace is refused, because the garbage collector would delete the object.
	Object client.Object `json:"object"`
	// Unowned adds no owner, as for an object in another namespace or of cluster scope. AlreadyExists
	// is then always a failure, which the next decision clears by observing the object and no longer asking.
	Unowned bool `json:"unowned,omitempty"`
}

// Patch sends a JSON merge patch, on condition that the object has not changed since it was read.
type Patch struct {
	// Object is the object as observed; without a resource version the patch is unconditional. Nil
	// is the primary, whose version the adapter knows even after the pass has stored its status.
	Object client.Object `json:"object,omitempty"`
	// Merge is the patch, such as `{"spec":{"replicas":2}}`. Build it with encoding/json when it
	// holds users' text.
	Merge string `json:"merge"`
	// Status sends it to the status subresource.
	Status bool `json:"status,omitempty"`
}

// Delete deletes an object as it was observed, and never a later one of the same name. One that someone has changed
// since is a conflict, so the machine decides again. Dependents go in the background. An object that is already gone
// counts as deleted.
type Delete struct {
	// Object must have its UID. Without a resource version it is deleted whatever has changed. Nil is the primary.
	Object client.Object `json:"object,omitempty"`
}

// AddFinalizer adds a finalizer unless it is there. List it before the actions that it protects.
type AddFinalizer struct {
	Name string `json:"name"`
	// Object is the object as observed. Nil is the primary.
	Object client.Object `json:"object,omitempty"`
}

// RemoveFinalizer removes a finalizer and leaves the others. An object that is gone counts as done.
type RemoveFinalizer struct {
	Name string `json:"name"`
	// Object is the object as observed. Nil is the primary.
	Object client.Object `json:"object,omitempty"`
}

func (Create) common()          {}
func (Patch) common()           {}
func (Delete) common()          {}
func (AddFinalizer) common()    {}
func (RemoveFinalizer) common() {}

// String names the object and shows none of its content.
func (a Create) String() string { return "create " + describe(a.Object) }

// String names the object and shows none of the patch.
func (a Patch) String() string {
	if a.Status {
		return "patch the status of " + describe(a.Object)
	}
	return "patch " + describe(a.Object)
}

// String names the object.
func (a Delete) String() string { return "delete " + describe(a.Object) }

// String names the finalizer and the object.
func (a AddFinalizer) String() string { return "add finalizer " + a.Name + " to " + describe(a.Object) }

// String names the finalizer and the object.
func (a RemoveFinalizer) String() string {
	return "remove finalizer " + a.Name + " from " + describe(a.Object)
}

func describe(obj client.Object) string {
	switch {
	case obj == nil:
		return "the object"
	case kube.IsNilPointer(obj):
		return "a nil " + reflect.TypeOf(obj).Elem().Name()
	}
	return kindName(obj) + " " + strings.TrimPrefix(obj.GetNamespace()+"/"+obj.GetName(), "/")
}

func kindName(obj client.Object) string {
	if kind := obj.GetObjectKind().GroupVersionKind().Kind; kind != "" {
		return kind
	}
	return reflect.Indirect(reflect.ValueOf(obj)).Type().Name()
}
