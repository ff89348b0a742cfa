package tofu

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/statemachine/adapter/untyped"
	"github.com/settle/settle/terraform/branchplan"
)

// addIndexes lets a pass find its primary's objects without looking at all others. It adds none if the
// program brings a client of its own, whose cache would lack them. Nor does it if a CRD has yet to be
// installed: the watches wait for that, but an index would fail at once.
func (p *planner) addIndexes(w *adapter.Wiring[*object], mapper meta.RESTMapper) {
	isMissing := func(kind schema.GroupVersionKind) bool {
		_, err := mapper.RESTMapping(kind.GroupKind(), kind.Version)
		return meta.IsNoMatchError(err)
	}
	if p.opts.Env.Client != nil || isMissing(terraformKind) || isMissing(sourceKind) {
		return
	}
	keys := func(obj client.Object) []string { return branchplan.IndexKeys(obj.(*object)) }
	p.terraformIndex = w.Index(untyped.Object(terraformKind), keys)
	p.sourceIndex = w.Index(untyped.Object(sourceKind), keys)
}

// cachedRelated reads the objects around a primary. They are the cache's own, and must not be changed.
func (p *planner) cachedRelated(ctx context.Context, primary *object) (terraforms, sources []*object, err error) {
	if p.terraformIndex != "" {
		lookup := func(kind schema.GroupVersionKind, index adapter.Index) branchplan.Lookup {
			return func(key string) ([]*object, error) {
				return list(ctx, p.Client, kind, client.MatchingFields{string(index): key}, client.UnsafeDisableDeepCopy)
			}
		}
		return branchplan.FindRelated(primary, lookup(terraformKind, p.terraformIndex), lookup(sourceKind, p.sourceIndex))
	}
	sources, err = list(ctx, p.Client, sourceKind, client.UnsafeDisableDeepCopy)
	if err != nil {
		return nil, nil, err
	}
	terraforms, err = list(ctx, p.Client, terraformKind, client.UnsafeDisableDeepCopy)
	terraforms, sources = branchplan.Related(refOf(primary), terraforms, sources)
	return terraforms, sources, err
}

func list(ctx context.Context, from client.Reader, kind schema.GroupVersionKind, opts ...client.ListOption) ([]*object, error) {
	found := untyped.List(kind)
	if err := from.List(ctx, found, opts...); err != nil {
		return nil, fmt.Errorf("list the objects of kind %s: %w", kind.Kind, err)
	}
	objects := make([]*object, len(found.Items))
	for i := range found.Items {
		objects[i] = &found.Items[i]
	}
	return objects, nil
}
