package tofu

import (
	"context"
	"fmt"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/statemachine/adapter/untyped"
	"github.com/settle/settle/terraform/branchplan"
)

// indexes numbers the field indexes, whose names all the controllers of a manager share.
var indexes atomic.Int64

// addIndex returns the name of the index. There is none if a CRD has yet to be installed, which the
// watches wait for.
func addIndex(ctx context.Context, indexer client.FieldIndexer) (string, error) {
	name := fmt.Sprint("settle.branchplan.", indexes.Add(1))
	for _, kind := range []schema.GroupVersionKind{terraformKind, sourceKind} {
		err := indexer.IndexField(ctx, untyped.Object(kind), name, func(obj client.Object) []string { return branchplan.IndexKeys(obj.(*object)) })
		if meta.IsNoMatchError(err) {
			return "", nil
		}
		if err != nil {
			return "", fmt.Errorf("index the kind %s: %w", kind.Kind, err)
		}
	}
	return name, nil
}

// related reads the objects around a primary from the cache. They must not be changed.
func (p *planner) related(ctx context.Context, primary *object) (terraforms, sources []*object, err error) {
	if p.index != "" {
		lookup := func(kind schema.GroupVersionKind) branchplan.Lookup {
			return func(key string) ([]*object, error) {
				return list(ctx, p.env.Client, kind, client.MatchingFields{p.index: key}, client.UnsafeDisableDeepCopy)
			}
		}
		return branchplan.FindRelated(primary, lookup(terraformKind), lookup(sourceKind))
	}
	sources, err = list(ctx, p.env.Client, sourceKind, client.UnsafeDisableDeepCopy)
	if err != nil {
		return nil, nil, err
	}
	terraforms, err = list(ctx, p.env.Client, terraformKind, client.UnsafeDisableDeepCopy)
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

func refOf(u *object) branchplan.Ref { return branchplan.Ref(client.ObjectKeyFromObject(u)) }
