package controller

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/statemachine/children"
)

// referredKind is a reference whose kind has been looked up.
type referredKind[T client.Object] struct {
	reference[T]
	kind children.Kind
}

func (c *Controller[T]) referredKinds(scheme *runtime.Scheme, mapper meta.RESTMapper) ([]referredKind[T], error) {
	var found []referredKind[T]
	for _, ref := range c.references {
		kind, err := adapter.KindOf(ref.example, scheme, mapper)
		if err != nil {
			return nil, err
		}
		found = append(found, referredKind[T]{ref, kind})
	}
	return found, nil
}

func (r referredKind[T]) keysOf(obj T) []client.ObjectKey {
	var keys []client.ObjectKey
	for _, key := range r.keys(obj) {
		if key.Name != "" {
			namespace := r.kind.Key(cmp.Or(key.Namespace, obj.GetNamespace()), key.Name).Namespace
			keys = append(keys, client.ObjectKey{Namespace: namespace, Name: key.Name})
		}
	}
	return keys
}

// readReferred calls get for each object that obj refers to. That returns nil for one that is absent.
func readReferred[T client.Object](obj T, kinds []referredKind[T], get func(referredKind[T], client.ObjectKey) (client.Object, error)) ([]Reference, error) {
	var all []Reference
	for _, r := range kinds {
		for _, key := range r.keysOf(obj) {
			referred := Reference{Kind: r.kind, Key: r.kind.Key(key.Namespace, key.Name)}
			found, err := get(r, key)
			if found != nil {
				found.SetManagedFields(nil)
				referred.Object = &children.Object{}
				*referred.Object, err = children.See(r.kind, found)
			}
			if err != nil {
				return nil, fmt.Errorf("read %s: %w", referred.Key, err)
			}
			all = append(all, referred)
		}
	}
	return all, nil
}

func (r *running[T]) observe(ctx context.Context, from adapter.Reader, obj T) (in Input[T], err error) {
	stored, err := r.layout.Load(obj)
	if err != nil {
		return in, err
	}
	in.Object = obj
	in.Children, err = r.reconciler.Children.Observe(ctx, from, obj, stored.Records.Children)
	if err != nil || obj.GetDeletionTimestamp() != nil {
		return in, err
	}
	if fields, found := r.pruned.Load(client.ObjectKeyFromObject(obj)); found {
		in.Pruned = fields.([]string)
	}
	in.References, err = readReferred(obj, r.referred, func(kind referredKind[T], key client.ObjectKey) (client.Object, error) {
		found, err := getLike(ctx, r.reconciler.Client, kind.example, key)
		if found == nil && err == nil && from.Live {
			// It may have been created just before the spec named it, and its absence may cost a child.
			return getLike(ctx, from, kind.example, key)
		}
		return found, err
	})
	return in, err
}

func getLike(ctx context.Context, from client.Reader, example client.Object, key client.ObjectKey) (client.Object, error) {
	obj := reflect.New(reflect.TypeOf(example).Elem()).Interface().(client.Object)
	obj.GetObjectKind().SetGroupVersionKind(example.GetObjectKind().GroupVersionKind())
	found, err := adapter.Get(ctx, from, key.Namespace, key.Name, obj)
	if !found {
		return nil, err
	}
	return obj, nil
}

// Input returns what the controller would observe of the object, in a cluster that has the others. It is
// for tests, and controllertest is the easier way to use it.
func (c *Controller[T]) Input(scheme *runtime.Scheme, mapper meta.RESTMapper, obj T, others []client.Object) (in Input[T], err error) {
	if err := c.validate(); err != nil {
		return in, err
	}
	own, err := adapter.KindOf(obj, scheme, mapper)
	if err != nil {
		return in, err
	}
	name := cmp.Or(c.env.Name, strings.ToLower(reflect.TypeFor[T]().Elem().Name()))
	in.Object = obj
	in.Children = children.Observed{Controller: name, Owner: children.OwnerOf(name, own, obj)}
	in.Children.Kinds, err = c.newChildren().Kinds(scheme, mapper)
	if err != nil {
		return in, err
	}
	byKey := map[children.Key]client.Object{}
	for _, other := range others {
		gvk, err := apiutil.GVKForObject(other, scheme)
		if err != nil {
			return in, err
		}
		key := children.Key{Group: gvk.Group, Kind: gvk.Kind, Namespace: other.GetNamespace(), Name: other.GetName()}
		byKey[key] = other
		owned := slices.IndexFunc(in.Children.Kinds, func(kind children.Kind) bool { return kind.Key(key.Namespace, key.Name) == key })
		if owned < 0 {
			continue
		}
		seen, err := children.See(in.Children.Kinds[owned], other)
		if err != nil {
			return in, err
		}
		in.Children.Objects = append(in.Children.Objects, seen)
	}
	referred, err := c.referredKinds(scheme, mapper)
	if err != nil {
		return in, err
	}
	in.References, err = readReferred(obj, referred, func(r referredKind[T], key client.ObjectKey) (client.Object, error) {
		if found := byKey[r.kind.Key(key.Namespace, key.Name)]; found != nil {
			return found.DeepCopyObject().(client.Object), nil
		}
		return nil, nil
	})
	return in, err
}
