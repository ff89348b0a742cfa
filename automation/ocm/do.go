package ocm

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/settle/settle/automation"
	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/statemachine/adapter/untyped"
)

// tree is part of a merge patch.
type tree = map[string]any

// do performs an action. Each patch of the automation fails if it has changed since the pass read it.
func do(ctx context.Context, on *adapter.Target[*object], action statemachine.Action) (any, error) {
	switch a := action.(type) {
	case automation.ReadEvidence:
		return readEvidence(ctx, on, a)
	case automation.Launch:
		job, err := untyped.Encode(a.Job)
		if err != nil {
			return nil, err
		}
		// The job has its owner already. Unowned also leaves it to the machine to judge a job that exists.
		return nil, on.Do(ctx, adapter.Create{Object: job, Unowned: true})
	case automation.SetEntries:
		return nil, on.PatchStatus(ctx, nil, tree{"clustersWithEvent": entriesPatch(decodeEntries(on.Object), a.Entries)})
	case automation.Commit:
		return nil, on.Patch(ctx, nil, commitPatch(a))
	case automation.SetOwners:
		return nil, on.Patch(ctx, nil, tree{"metadata": tree{"ownerReferences": a.Owners}})
	case automation.Release:
		job, err := untyped.Find(ctx, on.Live(), jobKind, on.Object.GetNamespace(), a.Job)
		if job == nil || job.GetUID() != a.UID {
			return nil, err
		}
		return nil, on.Do(ctx, adapter.RemoveFinalizer{Name: automation.Finalizer, Object: job})
	}
	return nil, on.Do(ctx, action)
}

func commitPatch(c automation.Commit) tree {
	annotations := tree{ledgerAnnotation: c.Ledger}
	if c.ClearRerun {
		annotations[automation.RerunAnnotation] = nil
	}
	changes := tree{"metadata": tree{"annotations": annotations}}
	if c.Disable {
		changes["spec"] = tree{"mode": automation.ModeDisabled}
	}
	return changes
}

// entriesPatch holds only the entries that differ. It is nil, which removes the field, for none.
func entriesPatch(stored, entries map[string]automation.Entry) tree {
	if len(entries) == 0 {
		return nil
	}
	changes := tree{}
	for cluster := range stored {
		if _, kept := entries[cluster]; !kept {
			changes[cluster] = nil
		}
	}
	for cluster, entry := range entries {
		if entry != stored[cluster] {
			changes[cluster] = entry
		}
	}
	return changes
}

func readEvidence(ctx context.Context, on *adapter.Target[*object], query automation.ReadEvidence) (automation.Evidence, error) {
	// A hub that is not OpenShift lacks the kind DNS, so it is never watched and must be read live.
	dns, err := untyped.Find(ctx, on.Live(), dnsKind, "", hubDNS)
	if err != nil && !apierrors.IsForbidden(err) && !meta.IsNoMatchError(err) {
		return automation.Evidence{}, fmt.Errorf("get DNS %s: %w", hubDNS, err)
	}
	evidence := automation.Evidence{
		Hub:          untyped.Field[string](dns, "spec", "baseDomain"),
		HubForbidden: apierrors.IsForbidden(err),
		Copies:       map[string]automation.Copy{},
	}
	copyName := on.Object.GetNamespace() + "." + query.Policy
	for _, cluster := range query.Clusters {
		policy, err := untyped.Find(ctx, on.Client(), policyKind, cluster.Namespace, copyName, noCopy)
		if err != nil {
			return automation.Evidence{}, fmt.Errorf("cluster %s: get Policy %s: %w", cluster.Name, copyName, err)
		}
		if policy == nil {
			continue
		}
		var status automation.Copy
		if err := untyped.Decode(policy, "status", &status); err != nil {
			return automation.Evidence{}, fmt.Errorf("cluster %s: %w", cluster.Name, err)
		}
		evidence.Copies[cluster.Name] = status
		if int64(len(evidence.Copies)) == query.Limit {
			break
		}
	}
	return evidence, nil
}
