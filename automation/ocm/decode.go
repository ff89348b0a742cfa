package ocm

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/settle/settle/automation"
	"github.com/settle/settle/statemachine/adapter/untyped"
)

// decodeAutomation returns all that it could read, beside an error that names what it could not.
func decodeAutomation(obj *object) (automation.Automation, error) {
	annotations := obj.GetAnnotations()
	a := automation.Automation{
		Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID(),
		Generation: obj.GetGeneration(), ResourceVersion: obj.GetResourceVersion(),
		Deleting: obj.GetDeletionTimestamp() != nil, Owners: obj.GetOwnerReferences(),
		Ledger: annotations[ledgerAnnotation], Entries: decodeEntries(obj),
	}
	if value, ok := annotations[automation.RerunAnnotation]; ok {
		a.RerunValue = &value
	}
	var spec struct {
		PolicyRef string          `json:"policyRef"`
		Mode      automation.Mode `json:"mode"`
		Def       struct {
			Name      string          `json:"name"`
			Secret    string          `json:"secret"`
			ExtraVars json.RawMessage `json:"extra_vars"`
		} `json:"automationDef"`
	}
	err := untyped.Decode(obj, "spec", &spec)
	a.PolicyRef = spec.PolicyRef
	a.Mode = spec.Mode
	a.ModeManagers = modeManagers(obj)
	a.Template = spec.Def.Name
	a.Secret = spec.Def.Secret
	a.ExtraVars = spec.Def.ExtraVars

	delay, errDelay := integer(obj, "spec", "delayAfterRunSeconds")
	ttl, errTTL := integer(obj, "spec", "automationDef", "jobTtl")
	limit, errLimit := integer(obj, "spec", "automationDef", "policyViolationsLimit")
	a.DelaySeconds = ptr.Deref(delay, 0)
	a.JobTTL = ttl
	a.ViolationsLimit = limit
	return a, errors.Join(err, errDelay, errTTL, errLimit)
}

// modeManagers returns the field managers that own spec.mode.
func modeManagers(obj *object) (managers []string) {
	for _, item := range untyped.Field[[]any](obj, "metadata", "managedFields") {
		fields, _ := item.(tree)
		entry := &object{Object: fields}
		if untyped.Field[any](entry, "fieldsV1", "f:spec", "f:mode") != nil {
			managers = append(managers, untyped.Field[string](entry, "manager"))
		}
	}
	return managers
}

// integer returns nil for an absent value. The schema has no maximum, so one that is beyond 64 bits
// becomes the nearest that fits.
func integer(obj *object, path ...string) (*int64, error) {
	switch n := untyped.Field[any](obj, path...).(type) {
	case nil:
		return nil, nil
	case int64:
		return &n, nil
	case float64:
		if n >= math.MaxInt64 {
			return ptr.To[int64](math.MaxInt64), nil
		}
		if n == math.Trunc(n) {
			return ptr.To(int64(max(n, math.MinInt64))), nil
		}
	}
	return nil, fmt.Errorf("%s is not an integer", strings.Join(path, "."))
}

// decodeEntries leaves a time of the wrong type empty, which the machine reports as unreadable.
func decodeEntries(obj *object) map[string]automation.Entry {
	stored := untyped.Field[tree](obj, "status", "clustersWithEvent")
	entries := make(map[string]automation.Entry, len(stored))
	for cluster, value := range stored {
		fields, _ := value.(tree)
		start, _ := fields["automationStartTime"].(string)
		event, _ := fields["eventTime"].(string)
		entries[cluster] = automation.Entry{StartTime: start, EventTime: event}
	}
	return entries
}

// decodePolicy returns all that it could read, beside an error that names what it could not.
func decodePolicy(obj *object) (*automation.Policy, error) {
	var status struct {
		Clusters  []automation.Cluster `json:"status"`
		Placement []struct {
			PolicySet string `json:"policySet"`
		} `json:"placement"`
	}
	err := untyped.Decode(obj, "status", &status)
	policy := &automation.Policy{UID: obj.GetUID(), Deleting: obj.GetDeletionTimestamp() != nil, Clusters: status.Clusters}
	for _, placement := range status.Placement {
		policy.Sets = append(policy.Sets, placement.PolicySet)
	}
	switch disabled := untyped.Field[any](obj, "spec", "disabled").(type) {
	case nil:
	case bool:
		policy.Disabled = disabled
	default:
		err = errors.Join(err, fmt.Errorf("spec.disabled of Policy %s is not a boolean", obj.GetName()))
	}
	return policy, err
}

// decodeJob keeps what the machine reads of a job.
func decodeJob(obj *object) automation.AnsibleJob {
	job := automation.AnsibleJob{ObjectMeta: jobMeta(obj)}
	if automation.Held(obj) {
		const key = "target_clusters"
		// The value was decoded from JSON, so it encodes.
		job.Spec.ExtraVars, _ = json.Marshal(tree{key: untyped.Field[any](obj, "spec", "extra_vars", key)})
	}
	return job
}

func jobMeta(job metav1.Object) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name: job.GetName(), GenerateName: job.GetGenerateName(), UID: job.GetUID(), CreationTimestamp: job.GetCreationTimestamp(),
		Annotations: job.GetAnnotations(), Finalizers: job.GetFinalizers(), OwnerReferences: job.GetOwnerReferences(),
	}
}
