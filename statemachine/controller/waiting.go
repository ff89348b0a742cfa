package controller

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/requeue"
	"github.com/settle/settle/statemachine/children"
	"github.com/settle/settle/statemachine/internal/family"
)

// This file is about waiting for an outside system, which is no failure.

// NotYet is what the function of a Step or a Finalizer returns while its work is under way. The function is called
// again after the delay, or at an earlier event. Ready shows the reason, which should stay the same from call to call.
func NotYet(delay time.Duration, why string) error { return family.NotYet{Delay: delay, Why: why} }

// whileCleaningUp returns the decision for an owner whose clean-up has answered with NotYet.
func whileCleaningUp(wait family.Wait) Decision {
	return Decision{
		State:      children.StateDeleting,
		Reason:     family.ReasonDeleting,
		Conditions: append(conditions.MarkReconciling(family.ReasonDeleting, wait.Why), conditions.Absent(conditions.Stalled)),
		Result:     requeue.At(wait.Until, "another look at the clean-up"),
	}
}

// keepStatusWhilePending leaves the status as it is while a remote's answer is outstanding, as it is for a moment at
// each poll. The exceptions are a status of an earlier generation, and a Ready that some other child has made untrue.
func keepStatusWhilePending(d Decision, obj metav1.Object, remotes []family.Remote, stored []metav1.Condition) Decision {
	if !slices.ContainsFunc(remotes, func(r family.Remote) bool { return r.Sight.IsPending() }) {
		return d
	}
	was, isStored := conditions.Get(stored, conditions.Ready)
	decided, _ := conditions.Get(d.Conditions, conditions.Ready)
	isOutdated := !isStored || was.ObservedGeneration != obj.GetGeneration() || was.Reason == family.ReasonPending
	hasOtherTrouble := was.Status == metav1.ConditionTrue && decided.Status == metav1.ConditionFalse && decided.Reason != family.ReasonPending
	if isOutdated || hasOtherTrouble {
		return d
	}
	d.State = ""
	d.Report = nil
	d.Conditions = slices.DeleteFunc(slices.Clone(stored), func(c metav1.Condition) bool {
		return c.Type != conditions.Ready && c.Type != conditions.Reconciling && c.Type != conditions.Stalled
	})
	return d
}
