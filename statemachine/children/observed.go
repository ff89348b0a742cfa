package children

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// Observed is what a controller has seen of one owner's children. The zero value stands for a read that
// was not made, and a plan for it has no actions.
type Observed struct {
	// Controller is the controller's name. It tells its children from those of the owner's other controllers.
	Controller string `json:"controller"`
	Owner      Owner  `json:"owner"`
	// Kinds are the kinds that the controller has declared.
	Kinds []Kind `json:"kinds,omitempty"`
	// Objects holds the owner's children, and any other object that has the name of a desired one.
	Objects []Object `json:"objects,omitempty"`
	// Setbacks lists the writes that should not be tried again yet.
	Setbacks []Setback `json:"setbacks,omitempty"`
	// Records is needed only for [Once], [Step] and [Every]. See [Record].
	Records Records   `json:"records,omitempty"`
	Now     time.Time `json:"now,omitzero"`
	// Salt goes into Write.ID, so that a recording does not help to guess a Secret's values.
	Salt string `json:"-"`
}

// Owner is the object whose children are planned.
type Owner struct {
	APIVersion string    `json:"apiVersion"`
	Kind       string    `json:"kind"`
	Namespace  string    `json:"namespace,omitempty"`
	Name       string    `json:"name"`
	UID        types.UID `json:"uid"`
	Created    time.Time `json:"created,omitzero"`
	Deleting   bool      `json:"deleting,omitempty"`
	// Orphans means that it is being deleted without its children.
	Orphans bool `json:"orphans,omitempty"`
	// HasFinalizer means that it has the controller's [Finalizer].
	HasFinalizer bool `json:"hasFinalizer,omitempty"`
}

// OwnerOf describes an object of the kind as the owner of a controller's children.
func OwnerOf(controller string, kind Kind, object metav1.Object) Owner {
	return Owner{
		APIVersion: kind.APIVersion, Kind: kind.Kind, Namespace: object.GetNamespace(), Name: object.GetName(), UID: object.GetUID(),
		Created: object.GetCreationTimestamp().UTC(), Deleting: object.GetDeletionTimestamp() != nil,
		Orphans:      slices.Contains(object.GetFinalizers(), metav1.FinalizerOrphanDependents),
		HasFinalizer: slices.Contains(object.GetFinalizers(), Finalizer(controller)),
	}
}

// canRefer reports whether an object in the namespace can have an owner reference to the owner.
func (o *Owner) canRefer(namespace string) bool { return o.Namespace == "" || o.Namespace == namespace }

// Kind is a kind of child.
type Kind struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	// GoType is from [GoType]. It is empty for a kind that has no typed objects.
	GoType        string `json:"goType,omitempty"`
	ClusterScoped bool   `json:"clusterScoped,omitempty"`
	// Elsewhere allows children outside the owner's namespace.
	Elsewhere bool `json:"elsewhere,omitempty"`
	// HasConditions means that a child is not ready before it has reported some condition.
	HasConditions bool `json:"hasConditions,omitempty"`
}

// GoType names the type of a typed object, which does not know its own kind.
func GoType(object any) string {
	t := reflect.TypeOf(object)
	if t == nil {
		return ""
	}
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t.PkgPath() + "." + t.Name()
}

// Key returns the key of an object of this kind.
func (k Kind) Key(namespace, name string) Key {
	group, _, hasGroup := strings.Cut(k.APIVersion, "/")
	if !hasGroup {
		group = ""
	}
	if k.ClusterScoped {
		namespace = ""
	}
	return Key{Group: group, Kind: k.Kind, Namespace: namespace, Name: name}
}

// Key identifies an object.
type Key struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// String reads like "Deployment default/web".
func (k Key) String() string { return k.Kind + " " + strings.TrimPrefix(k.Namespace+"/"+k.Name, "/") }

// GroupKind returns the key's group and kind.
func (k Key) GroupKind() schema.GroupKind { return schema.GroupKind{Group: k.Group, Kind: k.Kind} }

func (k Key) path() string { return k.Namespace + "/" + k.Name }

func (k Key) is(group, kind string) bool { return k.Kind == kind && k.Group == group }

// Setback is a write that the server has refused, or that did not have its effect.
type Setback struct {
	Key Key `json:"key"`
	// ID is that of the Write. A setback does not hold for another form of the child.
	ID string `json:"id"`
	// Reason is ReasonImmutable, ReasonRefused or ReasonNotConverging.
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
	RetryAt time.Time `json:"retryAt"`
}

// title names a child for people, with its namespace only if that is not the owner's.
func (o *Observed) title(key Key) string {
	switch {
	case key.Kind == "":
		return "the step " + key.Name
	case key.Namespace == o.Owner.Namespace:
		return key.Kind + " " + key.Name
	}
	return key.String()
}

// kindOf finds the declared kind of an object, by the kind that it states or else by its Go type.
func (o *Observed) kindOf(object any, apiVersion, kind string) (*Kind, error) {
	goType := GoType(object)
	for i := range o.Kinds {
		k := &o.Kinds[i]
		if k.GoType == goType || k.Kind == kind && k.APIVersion == apiVersion {
			return k, nil
		}
	}
	if kind == "" {
		return nil, fmt.Errorf("the kind of a %T is not declared: add it to Owns", object)
	}
	return nil, fmt.Errorf("the kind %s of %s is not declared: add it to Owns", kind, apiVersion)
}
