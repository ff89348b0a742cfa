package tofu

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/binding"
	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/terraform/branchplan"
)

// indexes numbers the field indexes, whose names all the controllers of a manager share.
var indexes atomic.Int64

// addIndex returns the name of the index. There is none if a CRD has yet to be installed, which the
// watches wait for.
func addIndex(ctx context.Context, indexer client.FieldIndexer) (string, error) {
	name := fmt.Sprint("settle.branchplan.", indexes.Add(1))
	for _, kind := range []schema.GroupVersionKind{terraformKind, sourceKind} {
		err := indexer.IndexField(ctx, binding.Object(kind), name, func(obj client.Object) []string { return branchplan.IndexKeys(obj.(*object)) })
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

// refresh replaces the primary's copies among the cached objects with the server's, and asks for no
// other primary's. A plan source that neither the cache nor a plan object knows of is missed: creating
// it again then fails, and its arrival in the cache brings another pass.
func (p *planner) refresh(ctx context.Context, primary branchplan.Ref, cachedTerraforms, cachedSources []*object) (terraforms, sources []*object, _ error) {
	isOwn := client.MatchingLabels(branchplan.PlanLabels(primary.Name))
	plans, err := list(ctx, p.env.Live, terraformKind, isOwn, client.InNamespace(primary.Namespace))
	if err != nil {
		return nil, nil, err
	}
	isUsed := map[branchplan.Ref]bool{}
	for _, source := range cachedSources {
		isUsed[refOf(source)] = false
	}
	for _, plan := range plans {
		if source, ok := branchplan.SourceOf(plan); ok {
			isUsed[source] = true
		}
	}
	sources, err = p.readSources(ctx, slices.Collect(maps.Keys(isUsed)))
	if err != nil {
		return nil, nil, err
	}
	_, sources = branchplan.Related(primary, nil, sources)

	// An unused plan source is about to be deleted, unless a primary of the same name elsewhere shares it.
	everywhere := slices.ContainsFunc(sources, func(source *object) bool { return !isUsed[refOf(source)] })
	if everywhere {
		plans, err = list(ctx, p.env.Live, terraformKind, isOwn)
		if err != nil {
			return nil, nil, err
		}
	}
	selector, byName := labels.SelectorFromValidatedSet(labels.Set(isOwn)), map[branchplan.Ref]*object{}
	for _, u := range cachedTerraforms {
		wasListed := (everywhere || u.GetNamespace() == primary.Namespace) && selector.Matches(labels.Set(u.GetLabels()))
		if !wasListed {
			byName[refOf(u)] = u
		}
	}
	for _, plan := range plans {
		byName[refOf(plan)] = plan
	}
	terraforms, sources = branchplan.Related(primary, slices.Collect(maps.Values(byName)), sources)
	return terraforms, sources, nil
}

const (
	// fewSources is the most plan sources that are read one by one without trying a list first.
	fewSources = 8
	// listSurplus bounds that list, as a multiple of the sources wanted. No label tells one primary's
	// plan sources from another's.
	listSurplus = 4
)

// readSources returns those of the GitRepositories that exist on the server.
func (p *planner) readSources(ctx context.Context, refs []branchplan.Ref) ([]*object, error) {
	slices.SortFunc(refs, func(a, b branchplan.Ref) int { return strings.Compare(a.String(), b.String()) })
	listed := map[branchplan.Ref]*object{}
	if len(refs) > fewSources {
		// They are in one namespace, except while the primary moves to a source in another.
		page, err := list(ctx, p.env.Live, sourceKind, client.InNamespace(refs[0].Namespace),
			client.MatchingLabels{branchplan.PlannerLabel: "true"}, client.Limit(listSurplus*len(refs)))
		if err != nil {
			return nil, err
		}
		for _, source := range page {
			listed[refOf(source)] = source
		}
	}
	var sources []*object
	for _, ref := range refs {
		source := listed[ref]
		if source == nil {
			source = binding.Object(sourceKind)
			found, err := adapter.Get(ctx, p.env.Live, ref.Namespace, ref.Name, source)
			if err != nil {
				return nil, fmt.Errorf("read the GitRepository %s: %w", ref, err)
			}
			if !found {
				continue
			}
		}
		sources = append(sources, source)
	}
	return sources, nil
}

func list(ctx context.Context, from client.Reader, kind schema.GroupVersionKind, opts ...client.ListOption) ([]*object, error) {
	found := binding.List(kind)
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
