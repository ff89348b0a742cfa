package faulttest

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/selection"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// lag is a cache that has stopped. It keeps the old form of each object that
// has changed since; all others can be read live. A nil lag hides nothing.
type lag struct {
	kind     schema.GroupVersionKind
	allKinds bool
	shown    objects
}

func (l *lag) hide(id objectID, before *unstructured.Unstructured) {
	if l == nil || !l.allKinds && id.kind != l.kind {
		return
	}
	if _, hidden := l.shown[id]; !hidden {
		l.shown[id] = before
	}
}

func (l *lag) old() objects {
	if l == nil {
		return nil
	}
	return l.shown
}

func (c *cluster) lagging() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.lag != nil
}

func (c *cluster) catchUp() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lag = nil
}

// cache is the reconciler's client: a writer whose reads can lag.
type cache struct{ *writer }

func (c *cache) uncached(kind schema.GroupVersionKind) bool {
	return slices.ContainsFunc(c.cluster.Uncached, func(example client.Object) bool {
		listed, err := c.GroupVersionKindFor(example)
		return err == nil && listed == kind
	})
}

func (c *cache) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	kind, err := c.GroupVersionKindFor(obj)
	if err != nil {
		return err
	}
	if c.uncached(kind) {
		return c.writer.Get(ctx, key, obj, opts...)
	}
	c.cluster.mu.Lock()
	defer c.cluster.mu.Unlock()
	old, stale := c.cluster.lag.old()[objectID{kind, key}]
	switch {
	case !stale || c.crashed():
		return c.writer.Get(ctx, key, obj, opts...)
	case old == nil:
		return apierrors.NewNotFound(schema.GroupResource{Group: kind.Group, Resource: kind.Kind}, key.Name)
	}
	return convert(old, obj)
}

func (c *cache) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	kind, err := c.GroupVersionKindFor(list)
	if err != nil {
		return err
	}
	kind.Kind = strings.TrimSuffix(kind.Kind, "List")
	if c.uncached(kind) {
		return c.writer.List(ctx, list, opts...)
	}
	options := (&client.ListOptions{}).ApplyOptions(opts)
	selected, err := c.fieldFilter(kind, options.FieldSelector)
	if err != nil {
		return err
	}
	items, err := c.items(ctx, kind, list, options)
	if err != nil {
		return err
	}
	var kept []runtime.Object
	for _, item := range items {
		ok, err := selected(item)
		if err != nil {
			return err
		}
		if ok && (options.Limit <= 0 || int64(len(kept)) < options.Limit) {
			kept = append(kept, item)
		}
	}
	return meta.SetList(list, kept)
}

// items returns what the cache holds in the namespace and with the labels that
// the options ask for, sorted, and of the list's item type.
func (c *cache) items(ctx context.Context, kind schema.GroupVersionKind, list client.ObjectList, options *client.ListOptions) ([]client.Object, error) {
	c.cluster.mu.Lock()
	defer c.cluster.mu.Unlock()
	if err := c.writer.List(ctx, list, &client.ListOptions{Namespace: options.Namespace, LabelSelector: options.LabelSelector}); err != nil {
		return nil, err
	}
	live, err := meta.ExtractList(list)
	if err != nil {
		return nil, err
	}
	old := c.cluster.lag.old()
	var items []client.Object
	for _, item := range live {
		object := item.(client.Object)
		if _, stale := old[objectID{kind, client.ObjectKeyFromObject(object)}]; !stale {
			items = append(items, object)
		}
	}
	for id, object := range old {
		if object == nil || id.kind != kind ||
			options.Namespace != "" && id.key.Namespace != "" && id.key.Namespace != options.Namespace ||
			options.LabelSelector != nil && !options.LabelSelector.Matches(labels.Set(object.GetLabels())) {
			continue
		}
		item := newItem(list)
		if err := convert(object, item); err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	slices.SortFunc(items, func(a, b client.Object) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
	return items, nil
}

const uncachedAdvice = "if the manager does not cache this kind, add it to Uncached"

// fieldFilter evaluates a field selector from the scenario's indexes, since a
// server does not know them, and nobody else has the old objects.
func (c *cache) fieldFilter(kind schema.GroupVersionKind, selector fields.Selector) (func(client.Object) (bool, error), error) {
	var requirements fields.Requirements
	if selector != nil {
		requirements = selector.Requirements()
	}
	indexes := map[string]Index{}
	for _, index := range c.cluster.Indexes {
		if indexed, err := c.GroupVersionKindFor(index.Object); err == nil && indexed == kind {
			indexes[index.Field] = index
		}
	}
	for _, r := range requirements {
		if _, ok := indexes[r.Field]; !ok {
			return nil, fmt.Errorf("faulttest: the Scenario's Indexes lack the field %q of %s, and a cache selects only by index; %s", r.Field, kind.Kind, uncachedAdvice)
		}
		if r.Operator == selection.NotEquals {
			return nil, fmt.Errorf("faulttest: a cache refuses the != on the field %q of %s; %s", r.Field, kind.Kind, uncachedAdvice)
		}
	}
	return func(item client.Object) (bool, error) {
		for _, r := range requirements {
			index := indexes[r.Field]
			object := clone(index.Object)
			item.GetObjectKind().SetGroupVersionKind(kind)
			if err := viaJSON(item, object); err != nil {
				return false, err
			}
			if !slices.Contains(index.Extract(object), r.Value) {
				return false, nil
			}
		}
		return true, nil
	}, nil
}

// newItem returns an empty item for a list that meta.ExtractList has accepted.
func newItem(list client.ObjectList) client.Object {
	items, _ := meta.GetItemsPtr(list)
	item := reflect.TypeOf(items).Elem().Elem()
	if item.Kind() == reflect.Pointer {
		item = item.Elem()
	}
	return reflect.New(item).Interface().(client.Object)
}

// convert overwrites into, be it typed, unstructured or metadata only.
func convert(from *unstructured.Unstructured, into client.Object) error {
	reflect.ValueOf(into).Elem().SetZero()
	return viaJSON(from, into)
}
