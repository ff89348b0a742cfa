package controller

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/statemachine/internal/family"
)

// selection is a kind that objects select by labels.
type selection[T client.Object] struct {
	example  client.Object
	selector func(T) *metav1.LabelSelector
}

// Selects declares a kind that the decision reads with [Input.Selected], by an empty list such as &corev1.NamespaceList{}.
// A nil selector matches nothing, and an empty one everything. An owner in a namespace selects only in that, or at
// cluster scope. The objects come from the manager's cache, which must show them all.
func (c *Controller[T]) Selects(kind client.ObjectList, selector func(T) *metav1.LabelSelector) *Controller[T] {
	example := itemOf(kind)
	c.require(example != nil && selector != nil, "Selects needs a list and a function")
	if example == nil {
		return c
	}
	isTwice := slices.ContainsFunc(c.selections, func(other selection[T]) bool { return reflect.DeepEqual(other.example, example) })
	c.require(!isTwice, "the kind of a %T is selected twice", kind)
	c.selections = append(c.selections, selection[T]{example, selector})
	return c
}

// itemOf returns an empty item for the list, or nil.
func itemOf(list client.ObjectList) client.Object {
	if list == nil || reflect.ValueOf(list).IsZero() {
		return nil
	}
	if u, isUnstructured := list.(*unstructured.UnstructuredList); isUnstructured {
		item := &unstructured.Unstructured{}
		item.SetAPIVersion(u.GetAPIVersion())
		item.SetKind(strings.TrimSuffix(u.GetKind(), "List"))
		return item
	}
	items, err := meta.GetItemsPtr(list)
	if err != nil {
		return nil
	}
	item, _ := reflect.New(reflect.TypeOf(items).Elem().Elem()).Interface().(client.Object)
	return item
}

// observe lists what the object selects.
func (s selection[T]) observe(obj T, kind family.Kind, list func(labels.Selector) ([]*family.Object, error)) (family.Selection, error) {
	observed := family.Selection{Kind: kind}
	var selector labels.Selector
	if written := s.selector(obj); written != nil {
		parsed, err := metav1.LabelSelectorAsSelector(written)
		if err != nil {
			observed.Invalid = fmt.Sprintf("the selector for the kind %s is not valid: %v", kind.Kind, err)
		} else {
			selector = parsed
		}
	}
	objects, err := list(selector)
	observed.Objects = slices.DeleteFunc(objects, func(o *family.Object) bool { return o.Terminating })
	slices.SortFunc(observed.Objects, func(a, b *family.Object) int {
		return cmp.Or(strings.Compare(a.Key().Namespace, b.Key().Namespace), strings.Compare(a.Key().Name, b.Key().Name))
	})
	return observed, err
}

// Selected fills the list with copies of the objects that the selector of Selects matches, sorted by namespace and name.
// It leaves out those that are being deleted. A Secret's values are empty.
//
// A selector that is not valid stalls the object, and cancels the decision's actions. So does a kind that was not declared.
func (in Input[T]) Selected(into client.ObjectList) {
	example := itemOf(into)
	i := slices.IndexFunc(in.Selections, func(s family.Selection) bool { return example != nil && isOfKind(example, s.Kind) })
	if i < 0 {
		in.noteUndeclared(fmt.Errorf("the decision reads a %T, which is not declared with Selects", into))
		return
	}
	selected := in.Selections[i]
	if selected.Invalid != "" {
		in.reads.note(family.ReasonInvalidSelector, selected.Invalid)
	}
	items := make([]runtime.Object, len(selected.Objects))
	for j, object := range selected.Objects {
		items[j] = example.DeepCopyObject()
		if err := object.Into(items[j]); err != nil {
			in.noteUndeclared(fmt.Errorf("the decision reads %s into a %T: %w", object.Key(), example, err))
		}
	}
	_ = meta.SetList(into, items) // They are of its own type.
}

func isOfKind(example client.Object, kind family.Kind) bool {
	return kind.GoType == family.GoType(example) || kind.GroupKind() == example.GetObjectKind().GroupVersionKind().GroupKind()
}
