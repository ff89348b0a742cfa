package burrito

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/binding"
	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/terraform/layer"
)

func (c *controller) do(ctx context.Context, on *adapter.Target[object], action statemachine.Action) (any, error) {
	switch a := action.(type) {
	case layer.CreateRun:
		run, err := newRun(on.Object, a)
		if err != nil {
			return nil, err
		}
		return nil, on.Do(ctx, adapter.Create{Object: run})

	case layer.DeleteRun:
		run := binding.Named(runKind, on.Object.GetNamespace(), a.Name)
		if run.SetUID(a.UID); a.UID == "" { // the fake client gives none
			return nil, client.IgnoreNotFound(c.Client.Delete(ctx, run))
		}
		return nil, on.Do(ctx, adapter.Delete{Object: run})

	case layer.ClearSyncRequest:
		patch := adapter.Patch{Merge: `{"metadata":{"annotations":{"` + syncAnnotation + `":null}}}`}
		err := on.Do(ctx, patch)
		// A failure costs a second plan. Trying again is safe here, under the same lock, and not later.
		if err != nil && !apierrors.IsConflict(err) && on.Do(ctx, patch) == nil {
			err = nil
		}
		return nil, err

	case layer.ReadSummary:
		if c.datastore == nil {
			return layer.Summary{Absent: "no datastore is configured"}, nil
		}
		text, err := c.datastore.Summary(ctx, client.ObjectKeyFromObject(on.Object), a.Run, a.Attempt)
		if errors.Is(err, ErrNoSummary) {
			return layer.Summary{Absent: "the datastore has none"}, nil
		}
		if err != nil {
			return nil, err
		}
		return layer.Summary{Text: text}, nil
	}
	return nil, on.Do(ctx, action)
}
