package tofu

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/statemachine/adapter/untyped"
	"github.com/settle/settle/terraform/branchplan"
)

// refresh replaces the primary's copies among the cached objects with the server's. It asks by name,
// since the server may read every object of a kind to answer a list.
//
// So it misses a copy that another process has made and the cache has yet to see. Creating that again
// fails, and its arrival in the cache brings another pass. Only the deletion of a plan source depends on
// there being no plan object, and that is confirmed with a list.
func (p *planner) refresh(ctx context.Context, primary branchplan.Ref, cachedTerraforms, cachedSources []*object) (terraforms, sources []*object, _ error) {
	ownLabels := branchplan.PlanLabels(primary.Name)
	selector := labels.SelectorFromValidatedSet(ownLabels)
	isLabelled := func(u *object) bool { return selector.Matches(labels.Set(u.GetLabels())) }

	planNames, sourceNames := p.created.names(primary)
	byName := map[branchplan.Ref]*object{}
	for _, u := range cachedTerraforms {
		if isLabelled(u) && u.GetNamespace() == primary.Namespace {
			planNames[refOf(u)] = true
		} else {
			byName[refOf(u)] = u
		}
	}
	plans, err := p.readEach(ctx, terraformKind, planNames, ownLabels)
	if err != nil {
		return nil, nil, err
	}

	isUsed := map[branchplan.Ref]bool{}
	for _, plan := range plans {
		byName[refOf(plan)] = plan
		if source, ok := branchplan.SourceOf(plan); ok {
			sourceNames[source], isUsed[source] = true, true
		}
	}
	for _, source := range cachedSources {
		sourceNames[refOf(source)] = true
	}
	sources, err = p.readEach(ctx, sourceKind, sourceNames, map[string]string{branchplan.PlannerLabel: "true"})
	if err != nil {
		return nil, nil, err
	}
	p.created.keepUncached(primary, slices.Concat(plans, sources), slices.Concat(cachedTerraforms, cachedSources))
	_, sources = branchplan.Related(primary, nil, sources)

	if slices.ContainsFunc(sources, func(source *object) bool { return !isUsed[refOf(source)] }) {
		// A primary of the same name in another namespace may share the source.
		plans, err = list(ctx, p.env.Live, terraformKind, client.MatchingLabels(ownLabels))
		if err != nil {
			return nil, nil, err
		}
		maps.DeleteFunc(byName, func(_ branchplan.Ref, u *object) bool { return isLabelled(u) })
		for _, plan := range plans {
			byName[refOf(plan)] = plan
		}
	}
	terraforms, sources = branchplan.Related(primary, slices.Collect(maps.Values(byName)), sources)
	return terraforms, sources, nil
}

const (
	// fewCopies is the most copies that are read one by one without trying a list first.
	fewCopies = 32
	// listSurplus bounds that list, as a multiple of the copies wanted. No label tells one primary's
	// plan sources from another's.
	listSurplus = 2
)

// readEach returns those of the named objects that exist on the server. Most should have the labels.
func (p *planner) readEach(ctx context.Context, kind schema.GroupVersionKind, names map[branchplan.Ref]bool, likely client.MatchingLabels) ([]*object, error) {
	refs := slices.SortedFunc(maps.Keys(names), func(a, b branchplan.Ref) int { return strings.Compare(a.String(), b.String()) })
	listed := map[branchplan.Ref]*object{}
	if len(refs) > fewCopies {
		// They are in one namespace, except while the primary moves to a source in another.
		page, err := list(ctx, p.env.Live, kind, client.InNamespace(refs[0].Namespace), likely, client.Limit(listSurplus*len(refs)))
		if err != nil {
			return nil, err
		}
		for _, u := range page {
			listed[refOf(u)] = u
		}
	}
	var objects []*object
	for _, ref := range refs {
		if u := listed[ref]; u != nil {
			objects = append(objects, u)
			continue
		}
		u := untyped.Object(kind)
		found, err := adapter.Get(ctx, p.env.Live, ref.Namespace, ref.Name, u)
		if err != nil {
			return nil, fmt.Errorf("read the %s %s: %w", kind.Kind, ref, err)
		}
		if found {
			objects = append(objects, u)
		}
	}
	return objects, nil
}

// createdCopies remembers the copies that this process has tried to create, until the cache has them.
// A primary has one pass at a time, so its set needs no lock.
type createdCopies struct{ byPrimary *cache.Expiring }

// rememberCreated is far longer than a cache lags.
const rememberCreated = 10 * time.Minute

type copyName struct {
	kind string
	ref  branchplan.Ref
}

func nameOf(u *object) copyName { return copyName{u.GetKind(), refOf(u)} }

func (c *createdCopies) of(primary branchplan.Ref) map[copyName]bool {
	if set, ok := c.byPrimary.Get(primary); ok {
		return set.(map[copyName]bool)
	}
	return map[copyName]bool{}
}

func (c *createdCopies) add(primary branchplan.Ref, u *object) {
	set := c.of(primary)
	set[nameOf(u)] = true
	c.byPrimary.Set(primary, set, rememberCreated)
}

func (c *createdCopies) names(primary branchplan.Ref) (plans, sources map[branchplan.Ref]bool) {
	plans, sources = map[branchplan.Ref]bool{}, map[branchplan.Ref]bool{}
	for name := range c.of(primary) {
		if name.kind == sourceKind.Kind {
			sources[name.ref] = true
		} else {
			plans[name.ref] = true
		}
	}
	return plans, sources
}

// keepUncached forgets the copies that do not exist, and those that the cache has.
func (c *createdCopies) keepUncached(primary branchplan.Ref, live, cached []*object) {
	isUncached := map[copyName]bool{}
	for _, u := range live {
		isUncached[nameOf(u)] = true
	}
	for _, u := range cached {
		delete(isUncached, nameOf(u))
	}
	maps.DeleteFunc(c.of(primary), func(name copyName, _ bool) bool { return !isUncached[name] })
}
