package controller

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/children"
	"github.com/settle/settle/statemachine/internal/family"
	"github.com/settle/settle/statemachine/internal/tree"
)

// The server drops a status field that the CRD lacks, and says nothing. This file makes that a condition.
// The condition itself remembers the fields, until the object has them or the decision no longer sets them.

const prunedMessage = "add to the CRD's schema, as the server drops it: "

// prunedIn returns the fields that the stored conditions name.
func prunedIn(stored []metav1.Condition) []string {
	stalled, _ := conditions.Get(stored, conditions.Stalled)
	fields, found := strings.CutPrefix(stalled.Message, prunedMessage)
	if !found || stalled.Reason != family.ReasonFieldPruned {
		return nil
	}
	return strings.Split(fields, ", ")
}

func (c *Controller[T]) reportPruned(in Input[T], d Decision) Decision {
	fields := slices.Concat(in.Pruned, prunedIn(in.Conditions))
	if len(fields) == 0 {
		return d
	}
	stored, _ := tree.Value(c.layout.Status(in.Object)) // Both are stored as JSON.
	reported, _ := tree.Value(d.Report)
	slices.Sort(fields)
	fields = slices.DeleteFunc(slices.Compact(fields), func(field string) bool {
		path := strings.Split(strings.ReplaceAll(field, "[]", ""), ".")[1:]
		isAlwaysSet := field == "status.state" || field == "status.observedGeneration"
		return holds(stored, path) || !isAlwaysSet && !holds(reported, path)
	})
	if len(fields) == 0 {
		return d
	}
	d.State = children.StateStalled
	d.Reason = family.ReasonFieldPruned
	d.Conditions = conditions.Remove(d.Conditions, conditions.Reconciling)
	d.Conditions = replace(d.Conditions, conditions.MarkStalled(family.ReasonFieldPruned, prunedMessage+strings.Join(fields, ", "))...)
	d.Actions = keepActions(d.Actions, func(action statemachine.Action) bool {
		_, deletes := action.(family.Remove)
		return !deletes
	})
	return d
}

// holds reports whether the tree has something other than a zero at the path, in any item of a list.
func holds(value any, path []string) bool {
	if list, isList := value.([]any); isList {
		return slices.ContainsFunc(list, func(item any) bool { return holds(item, path) })
	}
	if len(path) == 0 {
		return value != nil && value != "" && value != false && value != int64(0)
	}
	m, _ := value.(tree.Map)
	return m != nil && holds(m[path[0]], path[1:])
}
