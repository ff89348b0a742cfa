package burrito

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/adapter/untyped"
	"github.com/settle/settle/terraform/layer"
)

// conditionTypes is what status.conditions holds, in order.
var conditionTypes = []string{
	layer.ConditionIsRunning, layer.ConditionIsLastPlanTooOld, layer.ConditionIsLastRelevantCommitPlanned, layer.ConditionHasLastPlanFailed,
	layer.ConditionIsApplyUpToDate, layer.ConditionIsSyncScheduled, layer.ConditionHasLastRunReachedRetryLimit,
}

type status struct {
	State         statemachine.State `json:"state,omitempty"`
	Conditions    []metav1.Condition `json:"conditions,omitempty"`
	layer.Records `json:",inline"`
}

func load(obj object) (statemachine.Status[layer.Records], error) {
	var s status
	if err := untyped.Decode(obj, "status", &s); err != nil {
		return statemachine.Status[layer.Records]{}, err
	}
	if !slices.EqualFunc(s.Conditions, conditionTypes, func(c metav1.Condition, t string) bool { return c.Type == t }) {
		// Burrito's dashboard needs exactly these conditions, in this order, but a pass does not compare
		// order or other types. An impossible generation makes it see the list as out of date, and rewrite it.
		s.Conditions = ordered(s.Conditions)
		for i := range s.Conditions {
			s.Conditions[i].ObservedGeneration = -1
		}
	}
	return statemachine.Status[layer.Records]{State: s.State, Conditions: s.Conditions, Records: s.Records}, nil
}

// save replaces the fields that the machine owns, and keeps any other.
func save(obj object, s statemachine.Status[layer.Records]) error {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&status{s.State, ordered(s.Conditions), s.Records})
	if err != nil {
		return err
	}
	stored, _ := obj.Object["status"].(map[string]any)
	if stored == nil {
		stored = map[string]any{}
	}
	// These two are left out of fields when they are empty, and an old value must not stay then.
	delete(stored, "lastRun")
	delete(stored, "latestRuns")
	maps.Copy(stored, fields)
	obj.Object["status"] = stored
	return nil
}

// ordered returns the conditions that conditionTypes lists, in its order.
func ordered(list []metav1.Condition) []metav1.Condition {
	var out []metav1.Condition
	for _, t := range conditionTypes {
		if c, ok := conditions.Get(list, t); ok {
			out = append(out, c)
		}
	}
	return out
}
