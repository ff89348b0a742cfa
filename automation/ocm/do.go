package ocm

import (
	"context"
	"encoding/json"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/settle/settle/automation"
	"github.com/settle/settle/automation/internal/wire"
	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/statemachine/adapter/untyped"
)

type (
	target = adapter.Target[*object]
	// tree is part of a merge patch.
	tree = map[string]any
)

func (c *controller) do(ctx context.Context, on *target, action statemachine.Action) (any, error) {
	switch a := action.(type) {
	case automation.ReadEvidence:
		return c.readEvidence(ctx, on.Object.GetNamespace(), a)
	case automation.Launch:
		return nil, create(ctx, on, a.Job)
	case automation.SetEntries:
		return nil, patch(ctx, on, tree{"status": tree{"clustersWithEvent": entriesPatch(on.Object, a.Entries)}})
	case automation.Commit:
		return nil, patch(ctx, on, commitPatch(a))
	case automation.SetOwners:
		return nil, patch(ctx, on, tree{"metadata": tree{"ownerReferences": a.Owners}})
	case automation.Release:
		job, err := get(ctx, c.Live, wire.Job(), on.Object.GetNamespace(), a.Job)
		if job == nil || job.GetUID() != a.UID {
			return nil, err
		}
		return nil, on.Do(ctx, adapter.RemoveFinalizer{Name: automation.Finalizer, Object: job})
	}
	return nil, on.Do(ctx, action)
}

func create(ctx context.Context, on *target, job automation.AnsibleJob) error {
	raw, err := json.Marshal(job)
	if err != nil {
		return err
	}
	var obj object
	if err := obj.UnmarshalJSON(raw); err != nil {
		return err
	}
	// The job has its owner already, and only the machine may judge one that is in its place.
	return on.Do(ctx, adapter.Create{Object: &obj, Unowned: true})
}

// patch changes the automation, on condition that it is as the pass last saw it.
func patch(ctx context.Context, on *target, changes tree) error {
	raw, err := json.Marshal(changes)
	if err != nil {
		return err
	}
	return on.Do(ctx, adapter.Patch{Merge: string(raw), Status: changes["status"] != nil})
}

func commitPatch(c automation.Commit) tree {
	notes := tree{ledgerAnnotation: c.Ledger}
	if c.ClearRerun {
		notes[wire.RerunAnnotation] = nil
	}
	changes := tree{"metadata": tree{"annotations": notes}}
	if c.Disable {
		changes["spec"] = tree{"mode": automation.ModeDisabled}
	}
	return changes
}

// entriesPatch holds only the entries that differ. It is nil, which removes the field, for none.
func entriesPatch(obj *object, entries map[string]automation.Entry) tree {
	if len(entries) == 0 {
		return nil
	}
	stored, changes := storedEntries(obj), tree{}
	for cluster := range stored {
		if _, kept := entries[cluster]; !kept {
			changes[cluster] = nil
		}
	}
	for cluster, entry := range entries {
		if entry != decodeEntry(stored[cluster]) {
			changes[cluster] = entry
		}
	}
	return changes
}

func (c *controller) readEvidence(ctx context.Context, namespace string, q automation.ReadEvidence) (automation.Evidence, error) {
	var e automation.Evidence
	switch dns, err := get(ctx, c.Live, wire.DNS(), "", hubDNS); {
	case dns != nil:
		e.Hub, _ = field(dns, "spec", "baseDomain").(string)
	case apierrors.IsForbidden(err):
		e.HubForbidden = true
	case err != nil && !meta.IsNoMatchError(err):
		return automation.Evidence{}, err
	}

	for _, cluster := range q.Clusters {
		obj, err := get(ctx, c.Client, wire.Policy(), cluster.Namespace, namespace+"."+q.Policy)
		var status automation.Copy
		if obj != nil {
			err = untyped.Decode(obj, "status", &status)
		}
		if err != nil {
			return automation.Evidence{}, fmt.Errorf("cluster %s: %w", cluster.Name, err)
		}
		if obj == nil {
			continue
		}
		if e.Copies == nil {
			e.Copies = map[string]automation.Copy{}
		}
		e.Copies[cluster.Name] = status
		if int64(len(e.Copies)) == q.Limit {
			break
		}
	}
	return e, nil
}
