package userconfig

import (
	"fmt"
	"time"

	"github.com/settle/settle/statemachine"
)

// nextBackupAt returns when a restored pod's next backup is due.
func (v *view) nextBackupAt() time.Time {
	pod := &v.Records.Pod
	if failure, failed := pod.Failures[backupKey]; failed {
		return v.retryAt(failure)
	}
	unfinished := pod.Backup != 0
	requested := v.requestedNumber() > v.Records.Ledger.Last
	if unfinished || requested || pod.BackedUp.IsZero() {
		return v.Now
	}
	return pod.BackedUp.Add(v.Observed.Backup.interval())
}

// backupIsDue is never true before the pod's restore is done. A backup of the empty Jenkins would become the latest
// archive, and be restored from then on.
func (v *view) backupIsDue() bool {
	return v.Observed.Backup.enabled() && v.Records.Pod.Restore == restoreDone && !v.nextBackupAt().After(v.Now)
}

// reserveBackup records the number of a backup that is about to run, and so makes the rule "back up" fire. The records
// are stored before the command starts. After a crash, the next pass therefore knows which archive is in doubt.
func (v *view) reserveBackup() {
	ledger := &v.Records.Ledger
	pod := &v.Records.Pod
	number := v.nextNumber()
	if number != pod.Backup {
		ledger.spoil(pod.Backup) // An earlier attempt, if there was one, is given up.
	}
	pod.Backup = number
	pod.Running = true
	ledger.markUsed(number)
}

// owesFarewell reports whether the machine has the farewell backup to take. The base phase takes none of a pod that has
// not completed. Under the original operator a pod completes as soon as its seeds are queued, and here only when they
// have succeeded, so a seed that fails or waits would otherwise cost all work since the last backup.
func (v *view) owesFarewell() bool {
	observed := &v.Observed
	pod := &v.Records.Pod
	wanted := observed.Backup.Farewell && observed.Backup.enabled() && len(observed.backupProblems()) == 0
	isOurs := observed.BaseDone && observed.Pod.Terminating && pod.Completed.IsZero()
	return wanted && isOurs && pod.Restore == restoreDone && !observed.Status.FarewellDone && !pod.hasHadFarewell()
}

func (p *progress) hasHadFarewell() bool { return p.Farewell != 0 && p.Backup == 0 }

// farewellIsDue lets the first attempt start at once, even if an ordinary backup has failed.
func (v *view) farewellIsDue() bool {
	return v.owesFarewell() && (v.Records.Pod.Farewell == 0 || !v.nextBackupAt().After(v.Now))
}

// reserveFarewell gives the farewell backup a number of its own. The command of an ordinary backup may still be running.
func (v *view) reserveFarewell() {
	pod := &v.Records.Pod
	if pod.Farewell == 0 {
		v.Records.Ledger.spoil(pod.Backup)
		pod.Backup = 0
		delete(pod.Failures, backupKey)
	}
	v.reserveBackup()
	pod.Farewell = pod.Backup
}

// backupAction returns the action for the backup that is reserved.
func (p *progress) backupAction() TakeBackup {
	return TakeBackup{Pod: p.UID, Number: p.Backup, Farewell: p.Farewell != 0}
}

func (v *view) noteBackup(a TakeBackup, outcome statemachine.Outcome) {
	v.noteAttempt(backupKey, v.Observed.Backup.Digest, outcome)
	switch {
	case outcome.Err != nil:
	case a.Number == v.Records.Pod.Stray:
		v.Records.Ledger.spoil(a.Number) // The backup stays unfinished, so it is taken again under the next number.
	default:
		v.countBackup(a.Number, outcome.At)
	}
}

// noteStray remembers a command whose end was not seen. Nothing can stop it, so it may write its archive at any later time.
//
// The backup gets a new number only after a repeat has shown that commands end again. A new number for each attempt
// would make many archives that do not count, and the backup container would prune the good ones for them.
func (v *view) noteStray(outcomes []statemachine.Outcome) {
	pod := &v.Records.Pod
	if pod.Backup != 0 && v.endWasMissed(outcomes) {
		pod.Stray = pod.Backup
	}
}

func (v *view) endWasMissed(outcomes []statemachine.Outcome) bool {
	pod := &v.Records.Pod
	outcome, attempted := pod.backupOutcome(outcomes)
	if attempted {
		cause, _ := outcome.Value.(Cause)
		return outcome.Err != nil && !cause.NoEffect && cause.Reason != ReasonCommandFailed
	}
	// An earlier pass has asked for the command, which starts only once the status shows its number.
	return pod.Running && v.Observed.Status.PendingBackup >= pod.Backup && !publishFailed(outcomes)
}

// countBackup records a good backup of the present pod.
func (v *view) countBackup(number int64, at time.Time) {
	ledger := &v.Records.Ledger
	pod := &v.Records.Pod
	// The farewell backup has a higher number, and may have been counted while this one ran.
	if number >= ledger.Last {
		ledger.Last = number
		ledger.Head = number
		ledger.Pinned = false
	}
	pod.Backup = 0
	pod.Stray = 0
	pod.BackedUp = at
	if pod.Restored == 0 {
		pod.Restored = number
	}
	delete(pod.Failures, backupKey)
}

// backedUp is the finding of conditionBackedUp. It also sets the timer for the next backup.
func (v *view) backedUp() statemachine.Finding {
	observed := &v.Observed
	pod := &v.Records.Pod
	switch {
	case observed.Unreadable != "" || len(observed.backupProblems()) > 0:
		return statemachine.Unsure(reasonInvalid, "no backup is taken while its settings are invalid")
	case !observed.Backup.enabled():
		return statemachine.Yes("Disabled", "backup and restore are off")
	case pod.Restore != restoreDone:
		return statemachine.No(reasonPending, "no backup is taken before the restore")
	}
	finding := statemachine.Yes("BackedUp", fmt.Sprintf("the last backup is %d", v.Records.Ledger.Last))
	if failure, failed := pod.Failures[backupKey]; failed {
		finding = statemachine.No(failure.Reason, failure.Message)
	} else if pod.BackedUp.IsZero() {
		finding = statemachine.No(reasonPending, "the pod has had no backup yet")
	}
	next := v.nextBackupAt()
	if (observed.podReady() || v.owesFarewell()) && next.After(v.Now) {
		finding.Flips = next
	}
	return finding
}
