package controller

import (
	"cmp"
	"context"
	"maps"

	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/statemachine/controller/internal/status"
	"github.com/settle/settle/statemachine/internal/family"
	"github.com/settle/settle/statemachine/internal/kube"
)

// keysOf returns the objects of the kind that obj refers to.
func (r reference[T]) keysOf(obj T, kind family.Kind) (keys []family.Key) {
	for _, key := range r.keys(obj) {
		if key.Name != "" {
			keys = append(keys, kind.Key(cmp.Or(key.Namespace, obj.GetNamespace()), key.Name))
		}
	}
	return keys
}

// referenceReader reads what the calls of Refers have declared, each by its number.
type referenceReader interface {
	Kind(declaration int) family.Kind
	// Get returns nil for an object that is absent.
	Get(declaration int, key family.Key) (*family.Object, error)
}

func (c *Controller[T]) readReferences(obj T, from referenceReader) ([]family.Reference, error) {
	var all []family.Reference
	for i, declared := range c.references {
		kind := from.Kind(i)
		for _, key := range declared.keysOf(obj, kind) {
			found, err := from.Get(i, key)
			if err != nil {
				return nil, err
			}
			all = append(all, family.Reference{Kind: kind, Key: key, Object: found})
		}
	}
	return all, nil
}

func (r *running[T]) observe(ctx context.Context, from adapter.Reader, obj T) (in Input[T], err error) {
	stored, err := r.layout.Load(obj)
	if err != nil {
		return in, err
	}
	in.Object = withoutOurAnnotations(obj)
	in.Children, err = r.reconciler.Children.Observe(ctx, from, obj, stored.Records.Children)
	if err != nil {
		return in, err
	}
	references := r.reconciler.Children.Executor().References(ctx, from.Live, obj)
	defer references.Close()
	in.Children.Remotes, err = references.Remotes(in.Object, stored.Records.Children)
	if err != nil || obj.GetDeletionTimestamp() != nil {
		return in, err
	}
	if fields, found := r.pruned.Load(client.ObjectKeyFromObject(obj)); found {
		in.Pruned = fields.([]string)
	}
	for i, selected := range r.selected {
		selection, err := r.selections[i].observe(in.Object, selected.Kind(), func(selector labels.Selector) ([]*family.Object, error) {
			return selected.List(ctx, obj, selector)
		})
		if err != nil {
			return in, err
		}
		in.Selections = append(in.Selections, selection)
	}
	in.References, err = r.readReferences(in.Object, references)
	return in, err
}

// withoutOurAnnotations returns a shallow copy. Many decisions copy the owner's annotations to its children or
// their pods, which would then change with the records.
func withoutOurAnnotations[T client.Object](obj T) T {
	annotations := obj.GetAnnotations()
	_, hasRecords := annotations[status.Annotation]
	_, hasRemake := annotations[family.RemakeAnnotation]
	if !hasRecords && !hasRemake {
		return obj
	}
	annotations = maps.Clone(annotations)
	delete(annotations, status.Annotation)
	delete(annotations, family.RemakeAnnotation)
	if len(annotations) == 0 {
		annotations = nil
	}
	copied := kube.ShallowCopy(obj)
	copied.SetAnnotations(annotations)
	return copied
}
