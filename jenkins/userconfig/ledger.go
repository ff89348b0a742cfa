package userconfig

import (
	"slices"
	"time"

	"github.com/settle/settle/statemachine"
)

// This file keeps track of the archives' numbers. It guards against two losses: a backup that overwrites a good
// archive, and a restore of a bad one.
//
// Bad archives come about because a command is sent to a pod's name, and not every host can demand a UID. If the pod is
// replaced while a backup command is on its way, the command may run in the new pod and archive an empty Jenkins. A
// command that fails or is cut off may leave half an archive.

const (
	// maxNumber leaves room to count on without overflow.
	maxNumber  = 1e18
	maxSpoiled = 64
)

// markUsed keeps new backups above the number.
func (l *ledger) markUsed(number int64) { l.Highest = max(l.Highest, number) }

func (l *ledger) isSpoiled(number int64) bool { return slices.Contains(l.Spoiled, number) }

// spoil keeps the number from being restored. It does nothing for zero, which stands for no backup.
func (l *ledger) spoil(number int64) {
	if number == 0 || l.isSpoiled(number) {
		return
	}
	excess := max(len(l.Spoiled)+1-maxSpoiled, 0)
	l.Spoiled = append(l.Spoiled[excess:], number)
}

// nextNumber returns the number for the next backup. Only the pod that has failed to take a backup repeats its number,
// and only while that is not spoiled, and nobody has counted a backup under it or a higher one.
func (v *view) nextNumber() int64 {
	ledger := &v.Records.Ledger
	pod := &v.Records.Pod
	if pod.Backup > ledger.Last && !ledger.isSpoiled(pod.Backup) {
		return pod.Backup
	}
	return max(ledger.Highest+1, v.requestedNumber(), v.Observed.Backup.RecoveryOnce+1)
}

// requestedNumber returns the status's PendingBackup, unless the machine itself has put it there for the farewell
// backup. It is one above a backup that is under way then, or that the status has yet to show as the last.
func (v *view) requestedNumber() int64 {
	status := &v.Observed.Status
	ledger := &v.Records.Ledger
	pod := &v.Records.Pod
	aboveUnfinished := pod.Backup != 0 && status.PendingBackup == pod.Backup+1
	aboveUnpublished := status.LastBackup < ledger.Last && status.PendingBackup == ledger.Last+1
	if v.Observed.Backup.Farewell && (aboveUnfinished || aboveUnpublished) {
		return 0
	}
	return status.PendingBackup
}

// skipUnlisted is for a recovery of an archive that the ledger has never heard of. There may be any number of later
// ones, and without the get-latest command nothing tells how many. No numbering has grown faster than by one a second,
// so the seconds since 1970 are above all of them.
func (l *ledger) skipUnlisted(recovered int64, now time.Time) {
	if recovered > l.Highest && recovered < now.Unix() {
		l.Skipped = gap{After: recovered, Before: now.Unix()}
		l.markUsed(now.Unix() - 1)
	}
}

// numbersInDoubt lists the spoiled numbers, and that of a backup which has not succeeded yet.
func (v *view) numbersInDoubt() []int64 {
	withUnfinished := ledger{Spoiled: slices.Clone(v.Records.Ledger.Spoiled)}
	withUnfinished.spoil(v.Records.Pod.Backup)
	return withUnfinished.Spoiled
}

// rebuild takes in the copy of numbersInDoubt that the shared status has kept.
func (l *ledger) rebuild(inDoubt []int64) {
	for _, number := range inDoubt {
		if number > 0 && number <= maxNumber {
			l.spoil(number)
			l.markUsed(number)
			l.Rebuilt = true
		}
	}
}

// lastGood returns the backup to restore in place of the latest archive, or zero if there is none.
func (l *ledger) lastGood(latest int64) int64 {
	newest := max(latest, l.Last)
	if l.Head == 0 && l.Rebuilt && l.isSpoiled(newest) {
		return l.before(newest)
	}
	return l.Head
}

// before returns the highest number below this one that is neither spoiled nor skipped, or zero.
func (l *ledger) before(number int64) int64 {
	number--
	for l.isSpoiled(number) {
		number--
	}
	if number > l.Skipped.After && number < l.Skipped.Before {
		return l.Skipped.After
	}
	return max(number, 0)
}

// backupOutcome finds the outcome of the command for progress.Backup.
func (p *progress) backupOutcome(outcomes []statemachine.Outcome) (statemachine.Outcome, bool) {
	return Input{Outcomes: outcomes}.Outcome(p.backupAction())
}

// backupMayBeBad reports whether the command for progress.Backup may have left a partial or an empty archive. If the pod
// has changed, that holds even for a command that succeeded, since it may have run in the new pod.
func (v *view) backupMayBeBad(outcomes []statemachine.Outcome, podChanged bool) bool {
	if v.Records.Pod.hasStray() {
		return true
	}
	outcome, attempted := v.Records.Pod.backupOutcome(outcomes)
	if attempted {
		cause, _ := outcome.Value.(Cause)
		return !cause.NoEffect && (outcome.Err != nil || podChanged)
	}
	// The command waits until the status keeps another number for the farewell backup, and that write has just failed.
	heldBack := v.Observed.Backup.Farewell && publishFailed(outcomes)
	// Otherwise Running means that an earlier pass asked for the command and never learned how it ended.
	return v.Records.Pod.Running && !heldBack
}

func (p *progress) hasStray() bool { return p.Backup != 0 && p.Stray == p.Backup }

func publishFailed(outcomes []statemachine.Outcome) bool {
	return slices.ContainsFunc(outcomes, func(outcome statemachine.Outcome) bool {
		_, isPublish := outcome.Action.(Publish)
		return isPublish && outcome.Err != nil
	})
}

// spoilFarewellAtRisk deals with two backups that have used the same number.
//
// The base phase numbers its farewell backup from the status. If it has read that before our backup was announced there,
// it takes our number. So if LastBackup shows our number before we have counted it, the base phase has written that
// archive. If our command failed, or its end was not seen, it may have written over the farewell backup afterwards, and
// the archive cannot be trusted.
func (v *view) spoilFarewellAtRisk(outcomes []statemachine.Outcome) {
	pod := &v.Records.Pod
	sameNumber := pod.Backup != 0 && pod.Backup == v.Observed.Status.LastBackup
	if sameNumber && v.backupMayBeBad(outcomes, false) {
		v.Records.Ledger.spoil(pod.Backup)
		pod.Backup = 0
	}
}

// noteLastBackup takes in what others have written to LastBackup in the shared status.
func (v *view) noteLastBackup() {
	if !v.Observed.Status.inRange() {
		return
	}
	last := v.Observed.Status.LastBackup
	ledger := &v.Records.Ledger
	switch {
	case last == 0 && ledger.Shown:
		// A user has zeroed it, to start empty. Highest stays, so that no archive that still exists is overwritten.
		ledger.Last = 0
		ledger.Head = 0
		ledger.Rebuilt = false
		ledger.Pinned = false
	case last <= ledger.Last:
		// It is the same, or out of date. Publish writes over one that is.
	case last == v.Records.Pod.Backup:
		// The farewell backup has used the number that was reserved for this pod, and spoilFarewellAtRisk let it stand.
		v.countBackup(last, v.Now)
	default:
		v.adoptBackup(last)
	}
	ledger.Shown = last > 0
}

// adoptBackup takes in a backup that someone else has counted: the base phase, or the operator before a takeover.
func (v *view) adoptBackup(number int64) {
	ledger := &v.Records.Ledger
	pod := &v.Records.Pod
	ledger.Last = number
	ledger.markUsed(number)
	if !ledger.isSpoiled(number) {
		ledger.Head = number
		ledger.Pinned = false
	}
	if pod.Restore == restoreChosen {
		pod.Fallback = fallback{}
		pod.forgetRestore() // The choice was made without knowing of this backup.
	}
}
