package tofu

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/statemachine/adapter/untyped"
	"github.com/settle/settle/terraform/branchplan"
)

func (p *planner) observe(ctx context.Context, from adapter.Reader, primary *object) (branchplan.Observed, error) {
	key := refOf(primary)
	o := branchplan.Observed{Primary: original(primary)}
	config, err := p.readConfig(ctx, from.Live)
	o.ConfigUnreadable, o.Listed, o.Credentials = err != nil, config.covers(key), config.secret

	if ref, ok := branchplan.SourceOf(primary); ok && o.Listed {
		source := untyped.Object(sourceKind)
		if err := from.Get(ctx, client.ObjectKey(ref), source); err == nil {
			o.Source = original(source)
		} else if client.IgnoreNotFound(err) != nil {
			return o, fmt.Errorf("read the GitRepository %s: %w", ref, err)
		}
	}
	o.Terraforms, o.Sources, err = p.related(ctx, primary)
	if err == nil && from.Live {
		o.Terraforms, o.Sources, err = p.refresh(ctx, key, o.Terraforms, o.Sources)
	}
	if err != nil {
		return o, err
	}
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
