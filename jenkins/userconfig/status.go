package userconfig

import "slices"

// wantedStatus is the shared status as the records would have it.
func (v *view) wantedStatus() Status {
	observed := &v.Observed
	pod := &v.Records.Pod
	status := Status{
		Seeds:         slices.Clone(pod.Seeds),
		Completed:     pod.Completed,
		LastBackup:    v.Records.Ledger.Last,
		PendingBackup: v.requestedNumber(),
		FarewellDone:  (observed.Status.FarewellDone || pod.hasHadFarewell()) && observed.Pod.Terminating,
		Applied:       pod.appliedItems(),
	}
	if observed.KeepsSpoiled {
		status.Spoiled = v.numbersInDoubt()
	}
	restored := pod.Restore == restoreDone
	if restored {
		status.RestoredBackup = pod.Restored
	}
	if !observed.Backup.enabled() {
		return status
	}
	status.PendingBackup = max(status.PendingBackup, status.LastBackup)
	// The base phase numbers its farewell backup from the status alone, which does not show every archive. So a pod that
	// shows as restored, and has a backup to take, must show a pending number that overwrites none of them.
	if restored && (pod.Backup != 0 || pod.BackedUp.IsZero()) {
		status.PendingBackup = max(status.PendingBackup, v.nextNumber())
	}
	// The pod may terminate while our command runs. With the same number the two commands would write one archive, or the
	// second would wait for the first until the pod is gone. So the status keeps the next number for the farewell backup.
	if restored && observed.Backup.Farewell && pod.Backup > status.LastBackup {
		status.PendingBackup = max(status.PendingBackup, pod.Backup+1)
	}
	return status
}

// statusIsBehind reports whether the shared status differs from the records, and may be written. It is left to the base
// phase until that has finished with a pod, and to the user while it has a number that is out of range.
func (v *view) statusIsBehind() bool {
	observed := &v.Observed
	if !observed.BaseDone || observed.Pod.UID == "" || !observed.Status.inRange() {
		return false
	}
	return !observed.Status.equal(v.wantedStatus())
}

// showsProgress reports whether the status says that anything was done on a pod.
func (s Status) showsProgress() bool {
	return len(s.Applied) > 0 || s.RestoredBackup != 0 || !s.Completed.IsZero()
}

func (s Status) inRange() bool {
	return min(s.RestoredBackup, s.LastBackup, s.PendingBackup) >= 0 &&
		max(s.RestoredBackup, s.LastBackup, s.PendingBackup) <= maxNumber
}

func (s Status) equal(t Status) bool {
	return slices.Equal(s.Applied, t.Applied) && slices.Equal(s.Seeds, t.Seeds) && s.Completed.Equal(t.Completed) &&
		s.RestoredBackup == t.RestoredBackup && s.LastBackup == t.LastBackup && s.PendingBackup == t.PendingBackup &&
		s.FarewellDone == t.FarewellDone && slices.Equal(s.Spoiled, t.Spoiled)
}
