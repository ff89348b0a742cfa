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
}

type yielded struct {
	path tree.Path
	// initial is the value to create the child with, or nil.
	initial any
}

// identify returns a child's kind and key. A step has no kind.
func (o *Observed) identify(c *Child) (*Kind, Key, error) {
	if c.form == step {
		if c.step == "" {
			return nil, Key{}, errors.New("a step has no name")
		}
		return nil, Key{Name: c.step}, nil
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
func (n *node) prepare() (err error) {
	n.content, err = tree.Of(n.object)
	if err != nil {
		return err
	}
	delete(n.content, "status")
	removeIdentity(n.content)
	keep := n.keep
	if n.form == once {
		keep = cmp.Or(keep, "true")
	}
	if keep != "" {
		tree.Ensure(n.content, "metadata", "annotations")[KeepAnnotation] = keep
	}
	if err := n.prepareSecret(); err != nil {
		return err
	}
	if len(n.rollsWith) > 0 && n.podTemplate() == nil {
		return errors.New("RollsWith needs a pod template")
	}
	return n.takeYielded()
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

func (n *node) podTemplate() tree.Map {
	if template := tree.At[tree.Map](n.content, "spec", "template"); template != nil {
		return template
	}
	return tree.At[tree.Map](n.content, "spec", "jobTemplate", "spec", "template")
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
	annotations[digestAnnotation] = digest

	// The decision may have set the reference itself, as plain controllers do.
	refs := slices.DeleteFunc(tree.At[[]any](metadata, "ownerReferences"), func(item any) bool {
		ref, _ := item.(tree.Map)
		return ref["uid"] == string(owner.UID)
	})
	if owner.canRefer(key.Namespace) {
		refs = append(refs, tree.Map{
			"apiVersion": owner.APIVersion, "kind": owner.Kind, "name": owner.Name, "uid": string(owner.UID),
			"controller": true, "blockOwnerDeletion": true,
		})
	} else {
		annotations[OwnerAnnotation] = owner.Namespace + "/" + owner.Name
	}
	delete(metadata, "ownerReferences")
	if len(refs) > 0 {
		metadata["ownerReferences"] = refs
	}
}
