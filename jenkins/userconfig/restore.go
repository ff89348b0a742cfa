package userconfig

import (
	"fmt"
	"slices"

	"github.com/settle/settle/statemachine"
)

// The values of progress.Restore, in the order in which a pod goes through them.
const (
	restoreNotStarted = ""
	restoreChosen     = "chosen"   // progress.Restored names the backup.
	restoreCopied     = "copied"   // The restore command has put it on the disk.
	restoreReloaded   = "reloaded" // Jenkins has read it. Only RecoveryOnce may be left to clear.
	restoreDone       = "done"
)

// restoreInput is what a failure of the restore depends on.
func (v *view) restoreInput() string {
	backup := &v.Observed.Backup
	return digest(backup.Digest, fmt.Sprint(backup.RecoveryOnce, v.Records.Ledger.Last))
}

// forgetRestore drops the choice of a backup to restore, so that the machine chooses again.
func (p *progress) forgetRestore() {
	p.Restore = restoreNotStarted
	p.Restored = 0
	p.Recovery = false
}

// chooseBackup picks the backup to restore, given the highest archive, or 0 if that is unknown or there is none.
func (v *view) chooseBackup(latest int64) {
	ledger := &v.Records.Ledger
	pod := &v.Records.Pod
	requested := v.Observed.Backup.RecoveryOnce
	switch {
	case ledger.isSpoiled(requested):
		return // planRestore tells the user.
	case requested > 0:
		pod.Restored = requested
	case pod.Fallback.Number > 0:
		pod.Restored = pod.Fallback.Number
	case latest == 0 || ledger.Pinned || ledger.isSpoiled(latest):
		pod.Restored = ledger.lastGood(latest)
	default:
		pod.Restored = latest
	}
	pod.Restore = restoreChosen
	pod.Recovery = requested > 0
	if pod.Restored == 0 {
		pod.Restore = restoreDone
		delete(pod.Failures, restoreKey)
	}
}

// noteLatest takes in the answer of the get-latest command.
//
// The answer -1 means that it finds no archive, which also happens when it cannot read their directory. To believe that
// would overwrite the archives with backups of an empty Jenkins. So it is a failure whenever a backup is known to exist.
func (v *view) noteLatest(outcome statemachine.Outcome) {
	ledger := &v.Records.Ledger
	fail := func(reason, message string) { v.noteFailure(restoreKey, v.restoreInput(), outcome, reason, message) }
	latest, _ := outcome.Value.(int64)
	switch {
	case outcome.Err != nil:
		v.noteAttempt(restoreKey, v.restoreInput(), outcome)
	case latest > 0 && latest <= maxNumber:
		ledger.markUsed(latest)
		v.chooseBackup(latest)
	case latest != -1:
		fail("BadLatestBackup", "the answer is neither -1 nor a number from 1 to 10^18")
	case ledger.Last > 0:
		fail(reasonBackupsMissing, fmt.Sprintf(
			"it finds none, but backup %d was taken; bring the archives back, or set lastBackup to 0 to start empty", ledger.Last))
	case ledger.Head > 0:
		fail(reasonBackupsMissing, fmt.Sprintf(
			"it finds none, but backup %d was restored before; bring the archives back, or remove the stored records to start empty", ledger.Head))
	default:
		v.restartNumbering()
		v.chooseBackup(0)
	}
}

// restartNumbering is for when there is no archive and no backup is known. Spoiled numbers stay out of use.
func (v *view) restartNumbering() {
	ledger := &v.Records.Ledger
	ledger.Rebuilt = false
	ledger.Skipped = gap{}
	ledger.Highest = slices.Max(append([]int64{v.Observed.Status.PendingBackup}, ledger.Spoiled...))
	if ledger.Highest == 1 && !ledger.isSpoiled(1) {
		ledger.Highest = 0 // A PendingBackup of 1 only announces the first backup, so that number is still free.
	}
}

func (v *view) noteRestore(a RestoreBackup, outcome statemachine.Outcome) {
	ledger := &v.Records.Ledger
	pod := &v.Records.Pod
	if pod.Restore != restoreChosen {
		return // A later backup was counted while the command ran, and adoptBackup has dropped the choice.
	}
	v.noteAttempt(restoreKey, v.restoreInput(), outcome)
	if outcome.Err != nil {
		if v.countOwnFailure(restoreKey, ReasonCommandFailed) {
			v.suspectArchive(a.Number)
		}
		pod.forgetRestore()
		return
	}
	pod.Restore = restoreCopied
	if pod.Recovery && !v.Observed.Backup.HasGetLatest {
		ledger.skipUnlisted(a.Number, v.Now)
	}
	ledger.markUsed(a.Number)
	ledger.Head = a.Number
	ledger.Pinned = ledger.Pinned || pod.Recovery
}

// attemptsPerArchive is how often the restore command must fail before Options.RestoreFallbacks passes an archive over.
const attemptsPerArchive = 3

// suspectArchive follows a restore command that has failed. The volume may only be out of order, and an older backup
// loses work. So the machine names that backup, and turns to it only if the options allow.
//
// The archive that is passed over is not spoiled, and no later backup gets its number, so it can still be rescued.
func (v *view) suspectArchive(number int64) {
	pod := &v.Records.Pod
	failure := pod.Failures[restoreKey]
	older := v.Records.Ledger.before(number)
	if older > 0 {
		failure.Message += fmt.Sprintf("; if that archive is damaged, set spec.restore.recoveryOnce to %d to restore the one before it", older)
	}
	if v.RestoreFallbacks > 0 && !pod.Recovery && failure.Own >= attemptsPerArchive {
		failure.Own = 0
		pod.Fallback = fallback{Number: older, Steps: pod.Fallback.Steps + 1}
		if older == 0 || pod.Fallback.Steps > v.RestoreFallbacks {
			pod.Fallback = fallback{}
		}
	}
	pod.Failures[restoreKey] = failure
}

func (v *view) noteReload(outcome statemachine.Outcome) {
	v.noteAttempt(restoreKey, v.restoreInput(), outcome)
	if outcome.Err == nil {
		v.Records.Pod.Restore = restoreReloaded
	}
}

// advanceRestore makes the changes to progress.Restore that follow from the spec, and not from an outcome.
func (v *view) advanceRestore() {
	backup := &v.Observed.Backup
	pod := &v.Records.Pod
	if !backup.enabled() {
		return
	}
	var requestedThen int64 // what RecoveryOnce was when the backup was chosen
	if pod.Recovery {
		requestedThen = pod.Restored
	}
	choiceIsOutdated := pod.Restore == restoreChosen && requestedThen != backup.RecoveryOnce
	// For a recovery the base phase replaces the pod, but only one whose status has a RestoredBackup. A pod that had
	// nothing to restore has none until its first backup, so the recovery must happen on that same pod.
	recoverInPlace := pod.Restore == restoreDone && pod.Restored == 0 && backup.RecoveryOnce > 0
	// The base phase deletes a pod that shows as restored while RecoveryOnce is set. So a recovery is not done until
	// ClearRecovery has worked.
	mustClearRecovery := requestedThen != 0 && requestedThen == backup.RecoveryOnce
	switch {
	case choiceIsOutdated || recoverInPlace:
		v.Records.Ledger.spoil(pod.Backup)
		pod.Backup = 0
		pod.forgetRestore()
	case pod.Restore == restoreReloaded && !mustClearRecovery:
		pod.Restore = restoreDone
	}
	if pod.Restore == restoreNotStarted && !backup.HasGetLatest {
		v.chooseBackup(0)
	}
}

func (v *view) planRestore() stepPlan {
	backup := &v.Observed.Backup
	pod := &v.Records.Pod
	switch {
	case !backup.enabled():
		return finished("Disabled", "backup and restore are off")
	case pod.Restore == restoreDone && pod.Restored == 0:
		return finished("NothingToRestore", "there was no backup")
	case pod.Restore == restoreDone:
		return finished("Restored", fmt.Sprintf("the pod holds backup %d or later work", pod.Restored))
	case pod.Restore == restoreReloaded:
		return pending(ClearRecovery{})
	case pod.Restore == restoreCopied:
		return v.planAttempt(restoreKey, Reload{pod.UID, pod.Restored})
	case pod.Restore == restoreChosen:
		return v.planAttempt(restoreKey, RestoreBackup{pod.UID, pod.Restored})
	case pod.Restore != restoreNotStarted:
		return unknownPhase("the restore", pod.Restore)
	case v.Records.Ledger.isSpoiled(backup.RecoveryOnce):
		return blocked(reasonBackupSpoiled, fmt.Sprintf(
			"recoveryOnce: backup %d was not seen to succeed on its pod, and may be partial or empty; choose another", backup.RecoveryOnce))
	case backup.HasGetLatest:
		return v.planAttempt(restoreKey, GetLatest{pod.UID})
	}
	return blocked(reasonPending, "the restore waits for its turn")
}
