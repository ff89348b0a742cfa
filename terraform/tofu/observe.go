package tofu

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/binding"
	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/terraform/branchplan"
)

func (p *planner) observe(ctx context.Context, from adapter.Reader, primary *object) (branchplan.Observed, error) {
	key := branchplan.Ref(client.ObjectKeyFromObject(primary))
	o := branchplan.Observed{Primary: original(primary)}
	config, err := p.readConfig(ctx, from.Live)
	o.ConfigUnreadable, o.Listed, o.Credentials = err != nil, config.covers(key), config.secret

	if ref, ok := branchplan.SourceOf(primary); ok && o.Listed {
		source := binding.Object(sourceKind)
		if err := from.Get(ctx, client.ObjectKey(ref), source); err == nil {
			o.Source = original(source)
		} else if client.IgnoreNotFound(err) != nil {
			return o, fmt.Errorf("read the GitRepository %s: %w", ref, err)
		}
	}
	sources, err := p.list(ctx, from, sourceKind)
	if err != nil {
		return o, err
	}
	terraforms, err := p.list(ctx, from, terraformKind)
	if err != nil {
		return o, err
	}
	o.Terraforms, o.Sources = branchplan.Related(key, terraforms, sources)
	for _, list := range [][]*object{o.Terraforms, o.Sources} {
		for i, u := range list {
			list[i] = neighbour(u)
		}
	}
	if primary.GetResourceVersion() == "" && p.env.Selector != nil {
		o.Listed = o.Listed && p.wasSelected(key, o.Terraforms)
	}
	return o, nil
}

// wasSelected judges a primary that is gone by its plan objects, which have its labels.
func (p *planner) wasSelected(primary branchplan.Ref, terraforms []*object) bool {
	for _, u := range terraforms {
		if owner, _ := branchplan.PrimaryOf(u); owner == primary {
			return p.env.Selector.Matches(labels.Set(u.GetLabels()))
		}
	}
	return false
}

// list returns the objects of all namespaces. They may be the cache's own, and must not be changed.
//
// A live read asks the server for copies only, to spare it a list of everything before each write.
// The rest merely stand in a copy's way, and if the cache misses one, the create fails.
func (p *planner) list(ctx context.Context, from adapter.Reader, kind schema.GroupVersionKind) ([]*object, error) {
	var all []*object
	fresh := map[client.ObjectKey]bool{}
	if from.Live {
		live := binding.List(kind)
		if err := from.List(ctx, live, client.MatchingLabels{branchplan.PlannerLabel: "true"}); err != nil {
			return nil, fmt.Errorf("list the copies of kind %s: %w", kind.Kind, err)
		}
		for i := range live.Items {
			all, fresh[client.ObjectKeyFromObject(&live.Items[i])] = append(all, &live.Items[i]), true
		}
	}
	cached := binding.List(kind)
	if err := p.env.Client.List(ctx, cached, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list the objects of kind %s: %w", kind.Kind, err)
	}
	for i := range cached.Items {
		if u := &cached.Items[i]; !from.Live || !isCopy(u) && !fresh[client.ObjectKeyFromObject(u)] {
			all = append(all, u)
		}
	}
	return all, nil
}

func isCopy(u *object) bool {
	value, _, _ := unstructured.NestedString(u.Object, "metadata", "labels", branchplan.PlannerLabel)
	return value == "true"
}

// original returns what the machine needs of an object that it never writes. That leaves out the
// token that spec.cloud may hold, and with the annotations, kubectl's copy of it.
func original(u *object) *object {
	u = u.DeepCopy()
	delete(u.Object, "status")
	u.SetAnnotations(nil)
	u.SetManagedFields(nil)
	unstructured.RemoveNestedField(u.Object, "spec", "cloud", "token")
	maskURL(u)
	return u
}

// neighbour returns a private copy. An update without managed fields leaves the stored ones alone.
func neighbour(u *object) *object {
	if !isCopy(u) {
		return original(u)
	}
	u = u.DeepCopy()
	u.SetManagedFields(nil)
	maskURL(u)
	return u
}
