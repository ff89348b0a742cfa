package controller

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/settle/settle/statemachine/internal/executor"
	"github.com/settle/settle/statemachine/internal/family"
)

// Input returns what the controller would observe of the object, in a cluster that has the others. It is
// for tests, and controllertest is the easier way to use it.
func (c *Controller[T]) Input(scheme *runtime.Scheme, mapper meta.RESTMapper, obj T, others []client.Object) (in Input[T], err error) {
	if err := c.validate(); err != nil {
		return in, err
	}
	own, err := executor.KindOf(obj, scheme, mapper)
	if err != nil {
		return in, err
	}
	in.Object = withoutOurAnnotations(obj)
	in.Children.Observation = family.Observation{Controller: c.name(), FormerNames: c.formerNames, Owner: family.OwnerOf(c.name(), c.formerNames, own, obj)}
	in.Children.Kinds, err = executor.Describe(c.owns, c.ownsElsewhere, scheme, mapper)
	if err != nil {
		return in, err
	}
	given := givenObjects{byKey: map[family.Key]client.Object{}}
	for _, other := range others {
		gvk, err := apiutil.GVKForObject(other, scheme)
		if err != nil {
			return in, err
		}
		given.byKey[family.Key{Group: gvk.Group, Kind: gvk.Kind, Namespace: other.GetNamespace(), Name: other.GetName()}] = other
	}
	in.Children.Objects, err = given.ofKinds(in.Children.Kinds)
	if err != nil {
		return in, err
	}
	for _, declared := range c.references {
		kind, err := executor.KindOf(declared.example, scheme, mapper)
		if err != nil {
			return in, err
		}
		given.referredKinds = append(given.referredKinds, kind)
	}
	for _, declared := range c.selections {
		kind, err := executor.KindOf(declared.example, scheme, mapper)
		if err != nil {
			return in, err
		}
		selection, err := declared.observe(in.Object, kind, func(selector labels.Selector) ([]*family.Object, error) {
			return given.selected(kind, obj.GetNamespace(), selector)
		})
		if err != nil {
			return in, err
		}
		in.Selections = append(in.Selections, selection)
	}
	in.References, err = c.readReferences(in.Object, given)
	return in, err
}

// givenObjects stands for the cluster in Input.
type givenObjects struct {
	byKey         map[family.Key]client.Object
	referredKinds []family.Kind
}

func (g givenObjects) ofKinds(kinds []family.Kind) (objects []family.Object, _ error) {
	for _, key := range slices.SortedFunc(maps.Keys(g.byKey), family.Key.Compare) {
		i := slices.IndexFunc(kinds, func(kind family.Kind) bool { return kind.Key(key.Namespace, key.Name) == key })
		if i < 0 {
			continue
		}
		seen, err := family.See(kinds[i], g.byKey[key])
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", key, err)
		}
		objects = append(objects, seen)
	}
	return objects, nil
}

func (g givenObjects) selected(kind family.Kind, namespace string, selector labels.Selector) (objects []*family.Object, _ error) {
	for key, obj := range g.byKey {
		isInReach := key == kind.Key(cmp.Or(namespace, key.Namespace), key.Name)
		if selector == nil || !isInReach || !selector.Matches(labels.Set(obj.GetLabels())) {
			continue
		}
		seen, err := executor.SeeReferred(kind, obj)
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", key, err)
		}
		objects = append(objects, seen)
	}
	return objects, nil
}

func (g givenObjects) Kind(declaration int) family.Kind { return g.referredKinds[declaration] }

func (g givenObjects) Get(declaration int, key family.Key) (*family.Object, error) {
	if g.byKey[key] == nil {
		return nil, nil
	}
	return executor.SeeReferred(g.Kind(declaration), g.byKey[key])
}
