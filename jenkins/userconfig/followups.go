package userconfig

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/statemachine"
)

type followUp = statemachine.FollowUp[Observed, Records]

// followUps lists what is added to the decision of the rule that fired. Those that add actions put them in front, so
// the status is written first, then the labels, and the rule's own actions run last.
func (opts *Options) followUps() []followUp {
	statusBehind := statemachine.True(factStatusBehind)
	backupDue := statemachine.True(factBackupDue)
	noBackupDue := statemachine.False(factBackupDue)
	ready := statemachine.True(conditionPodReady)
	valid := statemachine.True(conditionValid)
	return []followUp{
		{Name: "add missing labels", When: statemachine.All(statemachine.True(factLabelsMissing), ready, valid, noBackupDue), Then: addLabels},
		{Name: "publish the status", When: statemachine.All(statusBehind, noBackupDue), Then: opts.tryToPublish},
		{Name: "publish before the backup", When: statemachine.All(statusBehind, backupDue), Then: opts.publishOrStop},
		{Name: "warn of new faults", Then: warnOfFaults},
		{Name: "announce the restore", When: statemachine.True(factJustRestored), Then: announceRestore},
		{Name: "warn of removed seeds", When: statemachine.True(factSeedsRemoved), Then: warnOfRemovedSeeds},
		{Name: "announce completion", When: statemachine.True(factJustCompleted), Then: announceCompletion},
		{Name: "set Ready", Then: setReady},
		// This must stay last.
		{Name: "discard the decision", When: statemachine.True(factDeleting), Then: discard},
	}
}

func addLabels(in Input, _ statemachine.Facts, d statemachine.Decision) statemachine.Decision {
	var labels []statemachine.Action
	for _, label := range in.Observed.unlabelled() {
		labels = append(labels, statemachine.Try{label})
	}
	d.Actions = slices.Concat(labels, d.Actions)
	return d
}

// tryToPublish lets the other actions run even if the status cannot be written.
func (opts *Options) tryToPublish(in Input, _ statemachine.Facts, d statemachine.Decision) statemachine.Decision {
	publish := Publish{opts.view(in).wantedStatus()}
	d.Actions = slices.Concat([]statemachine.Action{statemachine.Try{publish}}, d.Actions)
	return d
}

// publishOrStop uses no Try, so the backup does not run if the status cannot be written. The base phase knows only the
// numbers in the status, so no archive may be written under a number that is not there yet.
func (opts *Options) publishOrStop(in Input, _ statemachine.Facts, d statemachine.Decision) statemachine.Decision {
	publish := Publish{opts.view(in).wantedStatus()}
	d.Actions = slices.Concat([]statemachine.Action{publish}, d.Actions)
	return d
}

// warnOfFaults sends a warning for each condition that reports a fault, unless it is stored like that already.
func warnOfFaults(in Input, _ statemachine.Facts, d statemachine.Decision) statemachine.Decision {
	for _, c := range d.Conditions {
		isFault := c.Status == metav1.ConditionFalse && severityOf(c.Reason) > underWay || c.Reason == reasonNoNotifications
		if isFault && in.Changes(c) {
			d.Events = append(d.Events, statemachine.Event{Warning: true, Reason: c.Reason, Message: c.Message})
		}
	}
	return d
}

func announceRestore(in Input, _ statemachine.Facts, d statemachine.Decision) statemachine.Decision {
	pod := &in.Records.Pod
	event := statemachine.Event{Reason: "Restored", Message: fmt.Sprintf("restored backup %d", pod.Restored)}
	if pod.Restored == pod.Fallback.Number {
		event = statemachine.Event{Warning: true, Reason: "RestoredOlder", Message: event.Message + ", since the later ones could not be restored"}
	}
	d.Events = append(d.Events, event)
	return d
}

func warnOfRemovedSeeds(in Input, _ statemachine.Facts, d statemachine.Decision) statemachine.Decision {
	message := fmt.Sprintf("the jobs of the removed seeds %q stay until the pod is replaced", removedSeeds(in))
	d.Events = append(d.Events, statemachine.Event{Warning: true, Reason: "SeedRemoved", Message: message})
	return d
}

func announceCompletion(_ Input, _ statemachine.Facts, d statemachine.Decision) statemachine.Decision {
	d.Events = append(d.Events, statemachine.Event{Reason: "Completed", Message: "the user configuration is complete"})
	return d
}

// setReady sums up the other conditions in Ready, Reconciling and Stalled.
func setReady(in Input, _ statemachine.Facts, d statemachine.Decision) statemachine.Decision {
	backup := &in.Observed.Backup
	worst := worstCondition(d.Conditions)
	var summary []metav1.Condition
	switch {
	case worst != nil && severityOf(worst.Reason) == stalled:
		summary = conditions.MarkStalled(worst.Reason, worst.Message)
	case worst != nil:
		summary = conditions.MarkReconciling(worst.Reason, worst.Message)
	case backup.enabled() && backup.RecoveryOnce != 0:
		summary = conditions.MarkReconciling("RecoveryPending", fmt.Sprintf("backup %d is restored when the pod is replaced", backup.RecoveryOnce))
	default:
		summary = conditions.MarkReady("Complete", "")
	}
	d.Conditions = append(d.Conditions, summary...)
	return d
}

// worstCondition returns the False condition that best explains why the resource is not ready, or nil if none is False.
// That is PodReady unless the spec is invalid, and otherwise the first of those with the highest severity.
func worstCondition(all []metav1.Condition) *metav1.Condition {
	var worst *metav1.Condition
	for i := range all {
		c := &all[i]
		if c.Status != metav1.ConditionFalse {
			continue
		}
		if c.Type == conditionPodReady && conditions.IsTrue(all, conditionValid) {
			return c
		}
		// That no backup was taken yet explains nothing while another step is under way.
		onlyAwaitsBackup := worst != nil && worst.Type == conditionBackedUp && worst.Reason == reasonPending
		if worst == nil || onlyAwaitsBackup || severityOf(c.Reason) > severityOf(worst.Reason) {
			worst = c
		}
	}
	return worst
}

// discard drops all that has been decided, the conditions included, so that nothing is written to a resource that is
// being deleted.
func discard(Input, statemachine.Facts, statemachine.Decision) statemachine.Decision {
	return statemachine.Decision{}
}
