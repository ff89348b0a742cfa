package userconfig

import (
	"fmt"
	"slices"
	"time"

	"github.com/settle/settle/statemachine"
)

const (
	// maxNumber leaves room to count on without overflow.
	maxNumber  = 1e18
	maxSpoiled = 64
)

func (l *Ledger) see(n int64)          { l.Highest = max(l.Highest, n) }
func (l *Ledger) spoiled(n int64) bool { return slices.Contains(l.Spoiled, n) }

func (l *Ledger) spoil(n int64) {
	if n != 0 && !l.spoiled(n) {
		l.Spoiled = append(l.Spoiled[max(len(l.Spoiled)+1-maxSpoiled, 0):], n)
	}
}

// followCounters takes in what others have done to lastBackup: a takeover, a farewell backup, or a reset to zero.
// Any other lower value is an old one, and is published over.
func (v *view) followCounters() {
	s, ledger := &v.Observed.Status, &v.Records.Ledger
	switch {
	case !s.inRange():
		return
	case s.LastBackup == 0 && ledger.Shown:
		ledger.Last, ledger.Head, ledger.Pinned = 0, 0, false
	case s.LastBackup <= ledger.Last:
	case s.LastBackup == v.Records.Pod.Backup:
		v.count(s.LastBackup, v.Now)
	default:
		ledger.Last = s.LastBackup
		ledger.see(s.LastBackup)
		if !ledger.spoiled(s.LastBackup) {
			ledger.Head, ledger.Pinned = s.LastBackup, false
		}
		if pod := &v.Records.Pod; pod.Restore == chosen {
			pod.Restore, pod.Restored, pod.Recovery = "", 0, false
		}
	}
	ledger.Shown = s.LastBackup > 0
}

// count records a good backup of the present pod.
func (v *view) count(n int64, at time.Time) {
	ledger, pod := &v.Records.Ledger, &v.Records.Pod
	ledger.Last, ledger.Head, ledger.Pinned = max(ledger.Last, n), n, false
	pod.Backup, pod.BackedUp = 0, at
	if pod.Restored == 0 {
		pod.Restored = n
	}
	delete(pod.Failures, string(StepBackup))
}

// mayHaveHarmed reports whether the command that was running may have left a bad archive.
func (p *Progress) mayHaveHarmed(outcomes []statemachine.Outcome, podChanged bool) bool {
	for _, o := range outcomes {
		if a, ok := o.Action.(TakeBackup); ok && a == (TakeBackup{p.UID, p.Backup}) {
			cause, _ := o.Value.(Cause)
			return !cause.NoEffect && (o.Err != nil || podChanged)
		}
	}
	return p.Running
}

// nextNumber repeats a number only on the pod that failed to take it.
func (v *view) nextNumber() int64 {
	if n := v.Records.Pod.Backup; n > v.Records.Ledger.Last {
		return n
	}
	return max(v.Records.Ledger.Highest+1, v.Observed.Status.PendingBackup, v.Observed.Backup.RecoveryOnce+1)
}

// backupDue returns when a restored pod's next backup is due.
func (v *view) backupDue() time.Time {
	pod := &v.Records.Pod
	if f, failed := pod.Failures[string(StepBackup)]; failed {
		return v.retryAt(f)
	}
	if pod.Backup != 0 || pod.BackedUp.IsZero() || v.Observed.Status.PendingBackup > v.Records.Ledger.Last {
		return v.Now
	}
	return pod.BackedUp.Add(v.Observed.Backup.interval())
}

// armBackup records the intent to take a backup now, if one is due.
func (v *view) armBackup() bool {
	pod := &v.Records.Pod
	if !v.Observed.Backup.on() || pod.Restore != done || v.backupDue().After(v.Now) {
		return false
	}
	n := v.nextNumber()
	if n != pod.Backup {
		v.Records.Ledger.spoil(pod.Backup)
	}
	pod.Backup, pod.Running = n, true
	v.Records.Ledger.see(n)
	return true
}

func (v *view) backedUp() statemachine.Finding {
	o, pod := &v.Observed, &v.Records.Pod
	switch {
	case o.Unreadable != "" || len(o.backupProblems()) > 0:
		return statemachine.Unsure(reasonInvalid, "no backup is taken while its settings are invalid")
	case !o.Backup.on():
		return statemachine.Yes("Disabled", "backup and restore are off")
	case pod.Restore != done:
		return statemachine.No(reasonPending, "no backup is taken before the restore")
	}
	finding := statemachine.Yes("BackedUp", fmt.Sprintf("the last backup is %d", v.Records.Ledger.Last))
	if f, failed := pod.Failures[string(StepBackup)]; failed {
		finding = statemachine.No(f.Reason, f.Message)
	} else if pod.BackedUp.IsZero() {
		finding = statemachine.No(reasonPending, "the pod has had no backup yet")
	}
	if due := v.backupDue(); o.podReady() && due.After(v.Now) {
		finding.Flips = due
	}
	return finding
}
