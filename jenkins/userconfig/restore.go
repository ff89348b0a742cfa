package userconfig

import (
	"fmt"
	"slices"

	"github.com/settle/settle/statemachine"
)

func (v *view) restoreInput() string {
	b := &v.Observed.Backup
	return digest(b.Digest, fmt.Sprint(b.RecoveryOnce, v.Records.Ledger.Last))
}

// choose picks the backup to restore, given the highest archive, or 0 if that is unknown or there is none.
func (v *view) choose(latest int64) {
	ledger, pod := &v.Records.Ledger, &v.Records.Pod
	wish := v.Observed.Backup.RecoveryOnce
	switch {
	case ledger.spoiled(wish):
		return
	case wish > 0:
		pod.Restored = wish
	case latest == 0 || ledger.Pinned || ledger.spoiled(latest):
		pod.Restored = ledger.Head
	default:
		pod.Restored = latest
	}
	pod.Restore, pod.Recovery = chosen, wish > 0
	if pod.Restored == 0 {
		pod.Restore = done
		delete(pod.Failures, string(StepRestore))
	}
}

func (v *view) noteLatest(o statemachine.Outcome) {
	const key = string(StepRestore)
	ledger := &v.Records.Ledger
	latest, _ := o.Value.(int64)
	switch {
	case o.Err != nil:
		v.attempted(key, v.restoreInput(), o)
	case latest > 0 && latest <= maxNumber:
		ledger.see(latest)
		v.choose(latest)
	case latest != -1:
		v.fail(key, v.restoreInput(), o, "BadLatestBackup", "the answer is neither -1 nor a number from 1 to 10^18")
	case ledger.Last > 0:
		v.fail(key, v.restoreInput(), o, reasonBackupsMissing, fmt.Sprintf(
			"it finds none, but backup %d was taken; bring the archives back, or set lastBackup to 0 to start empty", ledger.Last))
	case ledger.Head > 0:
		v.fail(key, v.restoreInput(), o, reasonBackupsMissing, fmt.Sprintf(
			"it finds none, but backup %d was restored before; bring the archives back, or remove the stored records to start empty", ledger.Head))
	default:
		// With no archive and no counter, numbering starts afresh. Spoiled numbers stay out of use.
		ledger.Highest = slices.Max(append([]int64{v.Observed.Status.PendingBackup}, ledger.Spoiled...))
		if ledger.Highest == 1 && !ledger.spoiled(1) {
			ledger.Highest = 0 // A pending 1 only announces the first backup.
		}
		v.choose(0)
	}
}

func (v *view) noteRestore(a RestoreBackup, o statemachine.Outcome) {
	ledger, pod := &v.Records.Ledger, &v.Records.Pod
	if pod.Restore != chosen {
		return // A later backup was counted meanwhile.
	}
	if !v.attempted(string(StepRestore), v.restoreInput(), o) {
		pod.Restore, pod.Restored, pod.Recovery = "", 0, false
		return
	}
	pod.Restore = copied
	ledger.see(a.Number)
	ledger.Head, ledger.Pinned = a.Number, ledger.Pinned || pod.Recovery
}

func (v *view) advanceRestore() {
	b, pod := &v.Observed.Backup, &v.Records.Pod
	if !b.on() {
		return
	}
	var wish int64 // that the choice was made for
	if pod.Recovery {
		wish = pod.Restored
	}
	switch {
	case pod.Restore == chosen && wish != b.RecoveryOnce,
		// With nothing restored and no backup yet, the base phase would not replace the pod.
		pod.Restore == done && pod.Restored == 0 && b.RecoveryOnce > 0:
		v.Records.Ledger.spoil(pod.Backup)
		pod.Restore, pod.Restored, pod.Recovery, pod.Backup = "", 0, false, 0
	case pod.Restore == reloaded && (wish == 0 || wish != b.RecoveryOnce):
		// The base phase deletes a pod that shows as restored while recoveryOnce is set, so that is cleared first.
		pod.Restore = done
	}
	if pod.Restore == "" && !b.HasGetLatest {
		v.choose(0)
	}
}

func (v *view) restoreStage() stage {
	const key = string(StepRestore)
	b, pod := &v.Observed.Backup, &v.Records.Pod
	switch {
	case !b.on():
		return finished("Disabled", "backup and restore are off")
	case pod.Restore == done && pod.Restored == 0:
		return finished("NothingToRestore", "there was no backup")
	case pod.Restore == done:
		return finished("Restored", fmt.Sprintf("the pod holds backup %d or later work", pod.Restored))
	case pod.Restore == reloaded:
		return pending(ClearRecovery{})
	case pod.Restore == copied:
		return v.attempt(key, Reload{pod.UID, pod.Restored})
	case pod.Restore == chosen:
		return v.attempt(key, RestoreBackup{pod.UID, pod.Restored})
	case pod.Restore != "":
		return unknownPhase("the restore", pod.Restore)
	case v.Records.Ledger.spoiled(b.RecoveryOnce):
		return stage{Finding: statemachine.No(reasonBackupSpoiled, fmt.Sprintf(
			"recoveryOnce: backup %d was not seen to succeed on its pod, and may be partial or empty; choose another", b.RecoveryOnce))}
	case b.HasGetLatest:
		return v.attempt(key, GetLatest{pod.UID})
	}
	return stage{Finding: statemachine.No(reasonPending, "the restore waits for its turn")}
}
