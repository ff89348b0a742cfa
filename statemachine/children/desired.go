package children

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/validation/path"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/settle/settle/statemachine/internal/tree"
)

// This file turns what the decision has listed into the objects to apply.

// desired is a child's object, checked and as a tree.
type desired struct {
	kind *Kind
	// content has neither the object's identity, nor our marks, nor the yielded fields.
	content tree.Map
	yielded []yielded
	literal Literal
	// inputsAt is the place of the digest for RollsWith, or nil.
	inputsAt tree.Path
}

type yielded struct {
	path tree.Path
	// initial is the value to create the child with, or nil.
	initial any
}

// identify returns a child's kind and key. A step has no kind, and the digest for AgainFor in place of a namespace.
func (o *Observed) identify(c *Child) (*Kind, Key, error) {
	if c.form == step {
		if c.step == "" {
			return nil, Key{}, errors.New("a step has no name")
		}
		return nil, Key{Namespace: c.againKey, Name: c.step}, nil
	}
	apiVersion, kindName, namespace, name, err := identityOf(c.object)
	if err != nil {
		return nil, Key{}, err
	}
	kind, err := o.kindOf(c.object, apiVersion, kindName)
	if err != nil {
		return nil, Key{}, err
	}
	key := kind.Key(cmp.Or(namespace, o.Owner.Namespace), name)
	switch {
	case name == "":
		err = fmt.Errorf("a %s has no name: derive one from the owner's, as a generated one could be created twice", kind.Kind)
	case len(path.IsValidPathSegmentName(name)) > 0 || len(path.IsValidPathSegmentName(key.Namespace)) > 0:
		err = fmt.Errorf("no %s can have the name %q in the namespace %q", kind.Kind, name, key.Namespace)
	case key.Namespace == "" && !kind.ClusterScoped:
		err = fmt.Errorf("%s needs a namespace, as its owner has none", key)
	case !o.Owner.canRefer(key.Namespace) && !kind.Elsewhere:
		err = fmt.Errorf("%s is outside its owner's namespace: declare its kind with OwnsElsewhere", key)
	}
	return kind, key, err
}

func identityOf(object any) (apiVersion, kind, namespace, name string, err error) {
	typed, isTyped := object.(interface {
		metav1.Object
		runtime.Object
	})
	if isTyped && !reflect.ValueOf(object).IsZero() {
		stated := typed.GetObjectKind().GroupVersionKind()
		return stated.GroupVersion().String(), stated.Kind, typed.GetNamespace(), typed.GetName(), nil
	}
	content, err := tree.Of(object)
	metadata := tree.At[tree.Map](content, "metadata")
	return tree.At[string](content, "apiVersion"), tree.At[string](content, "kind"),
		tree.At[string](metadata, "namespace"), tree.At[string](metadata, "name"), err
}

// prepare fills in n.desired.
func (n *node) prepare(owner *Owner) (err error) {
	n.content, err = tree.Of(n.object)
	if err != nil {
		return err
	}
	delete(n.content, "status")
	removeReferenceTo(owner, n.content)
	removeMarks(n.content)
	removeIdentity(n.content)
	if len(n.rollsWith) > 0 {
		n.inputsAt = n.inputsPath()
		if n.inputsAt == nil {
			return errors.New("RollsWith needs a pod template")
		}
	}
	if err := cmp.Or(n.prepareSecret(), n.takeYielded()); err != nil {
		return err
	}
	prunable := n.prunable
	if n.form == once {
		prunable = cmp.Or(prunable, "false")
	}
	if prunable != "" {
		tree.Ensure(n.content, "metadata", "annotations")[prunableAnnotation] = prunable
	}
	return nil
}

// removeMarks takes out what the decision may have copied from the live child. A digest that covered the
// last digest would change with each write.
func removeMarks(content tree.Map) {
	if tree.At[any](content, "metadata", "labels", OwnerLabel) == nil && tree.At[any](content, "metadata", "annotations", digestAnnotation) == nil {
		return
	}
	for _, label := range []string{OwnerLabel, ControllerLabel} {
		tree.Path{"metadata", "labels", label}.Remove(content)
	}
	for _, annotation := range []string{digestAnnotation, nameAnnotation, prunableAnnotation, OwnerAnnotation} {
		tree.Path{"metadata", "annotations", annotation}.Remove(content)
	}
}

// removeReferenceTo takes out a reference that the decision has set itself, as plain controllers do. The
// write gets ours, if it can have one.
func removeReferenceTo(owner *Owner, content tree.Map) {
	metadata := tree.At[tree.Map](content, "metadata")
	others := slices.DeleteFunc(tree.At[[]any](metadata, "ownerReferences"), func(item any) bool {
		ref, _ := item.(tree.Map)
		return ref["uid"] == string(owner.UID)
	})
	delete(metadata, "ownerReferences")
	if len(others) > 0 {
		metadata["ownerReferences"] = others
	}
}

// removeIdentity takes out what names the object, and the metadata that only the server writes.
func removeIdentity(content tree.Map) {
	delete(content, "apiVersion")
	delete(content, "kind")
	metadata := tree.At[tree.Map](content, "metadata")
	for field := range metadata {
		if !slices.Contains([]string{"labels", "annotations", "finalizers", "ownerReferences"}, field) {
			delete(metadata, field)
		}
	}
	if len(metadata) == 0 {
		delete(content, "metadata")
	}
}

func (n *node) prepareSecret() error {
	if !n.key.is("", "Secret") {
		if n.fills != nil {
			return errors.New("only a Secret can have Random, Copy or Generate")
		}
		return nil
	}
	values, err := takeValues(n.content)
	if err != nil {
		return err
	}
	if len(values) > 0 {
		n.literal = Literal{&values}
	}
	for _, fill := range n.fills {
		for _, key := range fill.Keys {
			data := tree.Ensure(n.content, "data")
			if data[key] != nil {
				return fmt.Errorf("the key %q has two sources", key)
			}
			data[key] = ""
		}
	}
	return nil
}

func (n *node) takeYielded() error {
	for _, text := range n.yields {
		path, err := tree.ParsePath(text)
		switch {
		case err != nil:
		case !path.Fits(reflect.TypeOf(n.object), n.content):
			err = errors.New("the object has no such field")
		case path.EndsInAList(n.content):
			err = errors.New("it names an item of a list: name a field of that item")
		case len(path) <= len(n.inputsAt) && slices.Equal(path, n.inputsAt[:len(path)]):
			err = errors.New("it holds the digest for RollsWith: yield single annotations instead")
		case n.key.is("", "Secret") && path[0] != "metadata":
			err = errors.New("a Secret's values cannot be yielded: use Once or Random")
		}
		if err != nil {
			return fmt.Errorf("the yielded path %q: %w", text, err)
		}
		n.yielded = append(n.yielded, yielded{path, tree.Clone(path.Get(n.content))})
	}
	for _, y := range n.yielded {
		y.path.Remove(n.content)
	}
	return nil
}

// inputsPath returns where a workload's pod template has the digest for RollsWith, and nil for any other child.
func (n *node) inputsPath() tree.Path {
	for _, template := range []tree.Path{{"spec", "template"}, {"spec", "jobTemplate", "spec", "template"}} {
		if _, found := template.Get(n.content).(tree.Map); found {
			return append(template, "metadata", "annotations", inputsAnnotation)
		}
	}
	return nil
}

// digest is what the child bears once it has been applied. It covers no value of a Secret.
func (n *node) digest() string {
	if n.fills == nil {
		return tree.Digest(n.content)
	}
	parts := []any{n.content}
	for _, fill := range n.fills {
		parts = append(parts, fill.From.Digest, fill.FromKey)
	}
	return tree.Digest(parts)
}

// write returns the action that creates the child, or updates the live one.
func (p *planner) write(n *node, digest string) Write {
	w := Write{Key: n.key, Object: tree.Clone(n.content), Literal: n.literal, Fills: slices.Clone(n.fills), ID: p.idOf(n, digest)}
	w.Recreate, w.Optional = n.recreate, n.optional
	if n.live != nil {
		w.Version, w.UID = n.live.version, n.live.uid
		w.TakeOver = n.live.controlledBy() == p.Owner.UID && !p.isLabelled(n.live)
	}
	for _, y := range n.yielded {
		value := y.initial
		if n.live != nil {
			// A field that only we own would be reset if we left it out.
			value = n.live.owned[FieldManager(p.Controller)].StillOwned(y.path, n.live.content)
		}
		if value != nil {
			y.path.Set(w.Object, tree.Clone(value))
		}
	}
	w.Object["apiVersion"], w.Object["kind"] = n.kind.APIVersion, n.kind.Kind
	p.mark(tree.Ensure(w.Object, "metadata"), n.key, digest)
	return w
}

func (p *planner) idOf(n *node, digest string) string { return digest + n.literal.digest(p.Salt) }

// mark adds the child's name, and what shows whose it is.
func (p *planner) mark(metadata tree.Map, key Key, digest string) {
	owner := &p.Owner
	metadata["name"] = key.Name
	if key.Namespace != "" {
		metadata["namespace"] = key.Namespace
	}
	labels, annotations := tree.Ensure(metadata, "labels"), tree.Ensure(metadata, "annotations")
	labels[OwnerLabel], labels[ControllerLabel] = string(owner.UID), p.Controller
	annotations[digestAnnotation], annotations[nameAnnotation] = digest, key.path()

	if !owner.canRefer(key.Namespace) {
		annotations[OwnerAnnotation] = owner.Namespace + "/" + owner.Name
		return
	}
	metadata["ownerReferences"] = append(tree.At[[]any](metadata, "ownerReferences"), tree.Map{
		"apiVersion": owner.APIVersion, "kind": owner.Kind, "name": owner.Name, "uid": string(owner.UID),
		"controller": true, "blockOwnerDeletion": true,
	})
}
