package burrito

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/statemachine/adapter/untyped"
	"github.com/settle/settle/statemachine/bulkhead"
	"github.com/settle/settle/terraform/layer"
)

func (c *controller) do(ctx context.Context, on *adapter.Target[object], action statemachine.Action) (any, error) {
	switch a := action.(type) {
	case layer.CreateRun:
		run, err := newRun(on.Object, a)
		if err != nil {
			return nil, err
		}
		return c.createAlone(ctx, on, run)

	case layer.DeleteRun:
		run := untyped.Named(runKind, on.Object.GetNamespace(), a.Name)
		run.SetUID(a.UID)
		if a.UID == "" { // the fake client gives none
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
		return c.readSummary(ctx, client.ObjectKeyFromObject(on.Object), a)
	}
	return nil, on.Do(ctx, action)
}

// readSummary goes through the bulkhead, so that a datastore that hangs keeps only one worker.
func (c *controller) readSummary(ctx context.Context, key client.ObjectKey, query layer.ReadSummary) (any, error) {
	if c.datastore == nil {
		return layer.Summary{Absent: "no datastore is configured"}, nil
	}
	var summary layer.Summary
	err := c.bulkhead.Read(ctx, "datastore", func(ctx context.Context) (err error) {
		summary.Text, err = c.datastore.Summary(ctx, key, query.Run, query.Attempt)
		if errors.Is(err, ErrNoSummary) {
			summary = layer.Summary{Absent: "the datastore has none"}
			return nil
		}
		return err
	})
	if errors.Is(err, bulkhead.ErrBusy) {
		return nil, fmt.Errorf("the datastore: %w", err)
	}
	if err != nil {
		return nil, err
	}
	return summary, nil
}
