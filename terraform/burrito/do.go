package burrito

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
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
		return c.createRun(ctx, on, a)
	case layer.DeleteRun:
		return nil, deleteObserved(ctx, on, runKind, a.Name, a.UID)
	case layer.WithdrawRun:
		return c.withdrawRun(ctx, on, a)
	case layer.ReleaseLock:
		return nil, deleteObserved(ctx, on, leaseKind, a.Name, a.UID)
	case layer.ClearSyncRequest:
		return nil, clearSyncRequest(ctx, on)
	case layer.ReadSummary:
		return c.readSummary(ctx, client.ObjectKeyFromObject(on.Object), a)
	}
	return nil, on.Do(ctx, action)
}

// deleteObserved deletes an object in the layer's namespace, and never a later one of the same name.
func deleteObserved(ctx context.Context, on *adapter.Target[object], kind schema.GroupVersionKind, name string, uid types.UID) error {
	obj := untyped.Named(kind, on.Object.GetNamespace(), name)
	obj.SetUID(uid)
	if uid == "" { // the fake client gives none
		return client.IgnoreNotFound(on.Client().Delete(ctx, obj))
	}
	return on.Do(ctx, adapter.Delete{Object: obj})
}

// createRun creates the run unless the server shows a rival, which it then returns beside an error.
// Passes take turns at this for each lock, so of two that have decided at once, one sees the other's run.
func (c *controller) createRun(ctx context.Context, on *adapter.Target[object], a layer.CreateRun) (any, error) {
	run, err := newRun(on.Object, a)
	if err != nil {
		return nil, err
	}
	endTurn, err := c.createTurns.take(ctx, c.lockOf(on.Object))
	if err != nil {
		return nil, err
	}
	defer endTurn()
	rival, err := c.lastMomentRival(ctx, on, a.Name)
	if err != nil {
		return nil, err
	}
	if rival != (layer.Rival{}) {
		return rival, fmt.Errorf("run %s of layer %s takes the same lock, and has not finished", rival.Run, rival.Layer)
	}
	err = on.Do(ctx, adapter.Create{Object: run})
	c.noteCreate(on.Object, run, err)
	return nil, err
}

// lastMomentRival asks the server for anything that keeps the named run from being created.
func (c *controller) lastMomentRival(ctx context.Context, on *adapter.Target[object], name string) (layer.Rival, error) {
	rival, err := c.unsureRival(ctx, on.Live(), on.Object, name)
	if err != nil || rival != (layer.Rival{}) {
		return rival, err
	}
	rival, queued, err := c.rivals(ctx, adapter.Reader{Reader: on.Live(), Live: true}, on.Object)
	if len(queued) > 0 {
		rival = queued[0].Rival
	}
	return rival, err
}

// clearSyncRequest sends its patch again after a failure, as [layer.ClearSyncRequest] allows. Both
// patches demand the version of the layer that was observed, so neither can remove a newer request.
func clearSyncRequest(ctx context.Context, on *adapter.Target[object]) error {
	patch := map[string]any{"metadata": map[string]any{"annotations": map[string]any{syncAnnotation: nil}}}
	firstErr := on.Patch(ctx, nil, patch)
	if firstErr == nil || apierrors.IsConflict(firstErr) {
		return firstErr
	}
	if err := on.Patch(ctx, nil, patch); err != nil {
		// This may be a conflict with the first patch, which has landed after all. The first error says more.
		return firstErr
	}
	return nil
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
