package children

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/settle/settle/internal/own"
	"github.com/settle/settle/statemachine/internal/tree"
)

// Object is an observed object, prepared for planning. Make one with [See]. It holds no value of a Secret.
type Object struct {
	// Applied is the ID of the controller's own write of which the object is the result, if that is
	// known. Whatever the server has made of that write is accepted.
	Applied string
	// Terminating means that the object is being deleted.
	Terminating bool

	key     Key
	uid     types.UID
	version string
	content tree.Map
	// typed is nil unless the object came as a Go struct.
	typed runtime.Object
	// owned holds the fields that each manager has applied.
	owned map[string]*tree.Fields
	// valueDigests stands for a Secret's values.
	valueDigests map[string]string
}

// See prepares an object of the kind. It keeps the object, which must not be changed afterwards.
func See(kind Kind, object runtime.Object) (Object, error) {
	content, err := tree.Of(object)
	if err != nil {
		return Object{}, fmt.Errorf("read a %s: %w", kind.Kind, err)
	}
	content["apiVersion"], content["kind"] = kind.APIVersion, kind.Kind
	o := fromContent(content)
	if _, isUnstructured := object.(runtime.Unstructured); !isUnstructured {
		o.typed = object
	}
	if o.key.is("", "Secret") {
		o.hideValues()
	}
	return o, nil
}

func fromContent(content tree.Map) Object {
	metadata := tree.Ensure(content, "metadata")
	kind := Kind{APIVersion: tree.At[string](content, "apiVersion"), Kind: tree.At[string](content, "kind")}
	o := Object{
		Terminating: metadata["deletionTimestamp"] != nil,
		key:         kind.Key(tree.At[string](metadata, "namespace"), tree.At[string](metadata, "name")),
		uid:         types.UID(tree.At[string](metadata, "uid")),
		version:     tree.At[string](metadata, "resourceVersion"),
		content:     content,
		owned:       map[string]*tree.Fields{},
	}
	// Only the applied fields are needed, and they are kept as text, which takes the least memory.
	var applied []any
	for _, item := range tree.At[[]any](metadata, "managedFields") {
		entry, _ := item.(tree.Map)
		if entry["operation"] == string(metav1.ManagedFieldsOperationApply) && entry["subresource"] == nil {
			o.owned[tree.At[string](entry, "manager")] = tree.ParseFields(tree.At[tree.Map](entry, "fieldsV1"))
			applied = append(applied, entry)
		}
	}
	delete(metadata, "managedFields")
	if applied != nil {
		raw, _ := json.Marshal(applied) // A tree is JSON.
		metadata["managedFields"] = json.RawMessage(raw)
	}
	return o
}

// Key identifies the object.
func (o Object) Key() Key { return o.key }

// Into fills a typed or unstructured object with a copy. A Secret's values are empty.
func (o Object) Into(object runtime.Object) error {
	if reflect.TypeOf(object) == reflect.TypeOf(o.typed) {
		reflect.ValueOf(object).Elem().Set(reflect.ValueOf(o.typed.DeepCopyObject()).Elem())
		object.(metav1.Object).SetManagedFields(nil)
		return nil
	}
	content := tree.Clone(o.content)
	delete(tree.Ensure(content, "metadata"), "managedFields")
	if u, ok := object.(runtime.Unstructured); ok {
		u.SetUnstructuredContent(content)
		return nil
	}
	return runtime.DefaultUnstructuredConverter.FromUnstructured(content, object)
}

// Get fills an object with a copy of the child that has its kind, name and namespace, which defaults
// to the owner's. An object that is not the owner's is not found. It fails for a kind that is not declared.
// It scans Objects; to read thousands of children, range over those once instead.
func (o Observed) Get(object interface {
	metav1.Object
	runtime.Object
},
) (found bool, err error) {
	stated := object.GetObjectKind().GroupVersionKind()
	kind, err := o.kindOf(object, stated.GroupVersion().String(), stated.Kind)
	if err != nil {
		return false, err
	}
	key := kind.Key(cmp.Or(object.GetNamespace(), o.Owner.Namespace), object.GetName())
	for i := range o.Objects {
		if child := &o.Objects[i]; child.key == key && (o.isOurs(child) || o.Records.has(o.entryOf(key))) {
			return true, child.Into(object)
		}
	}
	return false, nil
}

func (o *Object) label(name string) string {
	return tree.At[string](o.content, "metadata", "labels", name)
}

func (o *Object) annotation(name string) string {
	return tree.At[string](o.content, "metadata", "annotations", name)
}

func (o *Object) hasAnnotation(name string) bool {
	return tree.At[any](o.content, "metadata", "annotations", name) != nil
}

func (o *Object) owners() []any { return tree.At[[]any](o.content, "metadata", "ownerReferences") }

// controlledBy returns the UID in the object's controller reference, or "".
func (o *Object) controlledBy() types.UID {
	for _, item := range o.owners() {
		if ref, _ := item.(tree.Map); ref["controller"] == true {
			return types.UID(tree.At[string](ref, "uid"))
		}
	}
	return ""
}

// isLabelled reports whether this controller has written the object for this owner.
func (o *Observed) isLabelled(object *Object) bool {
	return object.label(OwnerLabel) == string(o.Owner.UID) && object.label(ControllerLabel) == o.Controller
}

func (o *Object) isACopy() bool { return o.annotation(nameAnnotation) != o.key.path() }

// isOurs also holds for a child that the operator's earlier code has made.
func (o *Observed) isOurs(object *Object) bool {
	switch object.controlledBy() {
	case "":
		return o.isLabelled(object)
	case o.Owner.UID:
		maker := object.label(ControllerLabel)
		return maker == "" || maker == o.Controller
	}
	return false
}

func (o *Object) isOwnerless() bool {
	return len(o.owners()) == 0 && o.annotation(OwnerAnnotation) == ""
}

// recordedObject is an Object in a recording.
type recordedObject struct {
	Content      tree.Map          `json:"content"`
	Applied      string            `json:"applied,omitempty"`
	Terminating  bool              `json:"terminating,omitempty"`
	ValueDigests map[string]string `json:"valueDigests,omitempty"`
}

// MarshalJSON gives the form that a recording holds.
func (o Object) MarshalJSON() ([]byte, error) {
	content := o.content
	if o.key.is("", "Secret") {
		// Tools that deploy a Secret often copy all of it into an annotation.
		content = tree.Clone(content)
		maps.DeleteFunc(tree.At[tree.Map](content, "metadata", "annotations"), func(name string, _ any) bool { return !strings.HasPrefix(name, own.Prefix) })
	}
	return json.Marshal(recordedObject{content, o.Applied, o.Terminating, o.valueDigests})
}

// UnmarshalJSON reads what MarshalJSON gives.
func (o *Object) UnmarshalJSON(raw []byte) error {
	recorded := recordedObject{Content: tree.Map{}}
	if err := kjson.Unmarshal(raw, &recorded); err != nil {
		return err
	}
	if recorded.Content == nil {
		recorded.Content = tree.Map{}
	}
	*o = fromContent(recorded.Content)
	o.Applied, o.Terminating, o.valueDigests = recorded.Applied, recorded.Terminating, recorded.ValueDigests
	return nil
}
