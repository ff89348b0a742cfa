package userconfig

import "slices"

// status is the shared status as the records would have it.
func (v *view) status() Status {
	o, pod := &v.Observed, &v.Records.Pod
	s := Status{
		Seeds:         slices.Clone(pod.Seeds),
		Completed:     pod.Completed,
		LastBackup:    v.Records.Ledger.Last,
		PendingBackup: o.Status.PendingBackup,
		FarewellDone:  o.Status.FarewellDone && o.Pod.Terminating,
	}
	for _, a := range pod.Applied {
		s.Applied = append(s.Applied, a.Item)
	}
	if pod.Restore == done {
		s.RestoredBackup = pod.Restored
	}
	if o.Backup.on() {
		// The base phase takes its farewell under the pending number, so that must be free once the pod is restored.
		s.PendingBackup = max(s.PendingBackup, s.LastBackup)
		if pod.Restore == done && (pod.Backup != 0 || pod.BackedUp.IsZero()) {
			s.PendingBackup = max(s.PendingBackup, v.nextNumber())
		}
	}
	return s
}

// unpublished returns the action that brings the shared status in line with the records, if it is not.
func (v *view) unpublished() (Publish, bool) {
	o := &v.Observed
	if !o.BaseDone || o.Pod.UID == "" || !o.Status.inRange() {
		return Publish{}, false
	}
	s := v.status()
	return Publish{s}, !s.equal(o.Status)
}

// claims reports whether the status says that anything was done on a pod.
func (s Status) claims() bool {
	return len(s.Applied) > 0 || s.RestoredBackup != 0 || !s.Completed.IsZero()
}

func (s Status) inRange() bool {
	return min(s.RestoredBackup, s.LastBackup, s.PendingBackup) >= 0 &&
		max(s.RestoredBackup, s.LastBackup, s.PendingBackup) <= maxNumber
}

func (s Status) equal(t Status) bool {
	return slices.Equal(s.Applied, t.Applied) && slices.Equal(s.Seeds, t.Seeds) && s.Completed.Equal(t.Completed) &&
		s.RestoredBackup == t.RestoredBackup && s.LastBackup == t.LastBackup && s.PendingBackup == t.PendingBackup &&
		s.FarewellDone == t.FarewellDone
}
