package userconfig

import (
	"slices"

	"github.com/settle/settle/statemachine"
)

// noteResource notices records that were copied to a new resource, along with the annotation that holds them. The new
// resource's status is empty, and that must not be taken for a reset by a user or by the base phase.
func (v *view) noteResource() {
	if v.Records.Resource == v.UID {
		return
	}
	v.Records.Resource = v.UID
	v.Records.Ledger.Shown = false
	v.Records.Pod.Shown = false
}

// takeOver makes the first records, by believing what the status says of the present pod.
func (v *view) takeOver() {
	status := &v.Observed.Status
	pod := &v.Records.Pod
	v.Records.Started = true
	v.Records.Ledger.rebuild(status.Spoiled)
	pod.UID = v.Observed.Pod.UID
	if pod.UID == "" || v.Observed.statusPredatesPod() {
		return
	}
	if v.Observed.TooLarge == "" {
		for _, item := range status.Applied {
			pod.Applied = append(pod.Applied, appliedItem{Item: item})
		}
		pod.Seeds = slices.Clone(status.Seeds)
	}
	pod.Shown = status.showsProgress()
	pod.Completed = status.Completed
	if status.RestoredBackup <= 0 || !status.inRange() {
		return
	}
	pod.Restore = restoreDone
	pod.Restored = status.RestoredBackup
	v.Records.Ledger.markUsed(status.RestoredBackup)
	// The status does not say when the last backup was taken. Unless one is pending, the interval starts here.
	if status.PendingBackup == status.LastBackup && status.LastBackup > 0 {
		pod.BackedUp = v.Now
	}
}

// statusPredatesPod reports whether the base phase has made the pod, and has not cleared the last one's status.
func (o *Observed) statusPredatesPod() bool {
	return !o.BaseDoneAt.IsZero() && o.BaseDoneAt.Before(o.Pod.Created) && o.Status.Completed.Before(o.Pod.Created)
}

// mustStartOver reports whether the recorded progress belongs to another pod than the present one.
//
// A new UID is not the only sign. The base phase makes a pod and clears the status in two writes. A takeover between
// the two that could not compare their times has recorded the old pod's progress under the new pod's UID, which shows
// only when the status is cleared.
func (v *view) mustStartOver() bool {
	pod := &v.Records.Pod
	if !v.Records.Started {
		return false
	}
	if pod.UID != v.Observed.Pod.UID {
		return true
	}
	statusWasCleared := pod.Shown && !v.Observed.Status.showsProgress()
	return statusWasCleared && v.wantedStatus().showsProgress()
}

// startOver forgets the pod's progress, and spoils the number of a backup that was asked of it and has not succeeded.
//
// That number stays good in two cases. Either the host has confirmed that the command succeeded on the old pod. Or the
// base phase has since taken its farewell backup under it, and our own command cannot have written the archive afterwards.
func (v *view) startOver(outcomes []statemachine.Outcome) {
	pod := &v.Records.Pod
	last, attempted := pod.backupOutcome(outcomes)
	confirmed := attempted && last.Err == nil && last.Value == (Confirmed{})
	if confirmed && !pod.hasStray() && pod.UID != v.Observed.Pod.UID {
		v.countBackup(pod.Backup, last.At)
	}
	holdsFarewell := v.Observed.Status.LastBackup == pod.Backup
	if !holdsFarewell || v.backupMayBeBad(outcomes, true) {
		v.Records.Ledger.spoil(pod.Backup)
	}
	*pod = progress{UID: v.Observed.Pod.UID}
}

// noteProgressShown sets progress.Shown once the status has caught up with the records, until the status is empty.
func (v *view) noteProgressShown() {
	status := &v.Observed.Status
	pod := &v.Records.Pod
	if !v.Records.Started || !status.showsProgress() {
		pod.Shown = false
		return
	}
	pod.Shown = pod.Shown || status.equal(v.wantedStatus())
}
