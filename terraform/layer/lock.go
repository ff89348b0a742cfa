package layer

import (
	"github.com/settle/settle/requeue"
	sm "github.com/settle/settle/statemachine"
)

func locked(in Input) finding { return whether(in.Observed.Lock != "", "Locked", "NotLocked") }

// lockIsStale is True if the run that took the lock will never give it up.
func lockIsStale(in Input) finding {
	o := &in.Observed
	switch {
	case o.Lock == "":
		return no("NotLocked", "")
	case o.LockHolder.State == holderFinished:
		return yes("HolderFinished", "has finished")
	case o.LockHolder.State == holderGone:
		return yes("HolderGone", "no longer exists")
	}
	return no("MayBeInUse", "")
}

func (p *policy) awaitLock(in Input, facts sm.Facts) sm.Decision {
	o := &in.Observed
	why := note{level: normal, text: "The layer is locked: no run is created while the Lease " + short(o.Lock) + " exists."}
	if o.LockHolder.State == holderUnnamed {
		why.detail = "It names no run, so nothing will remove it. " + lockRemedy(o)
	}
	return why.wait(&in, facts.Get(ConditionIsRunning), requeue.After(in.Now, p.wait, "locked"))
}

// mendStaleLock releases the lock if the options allow that, and otherwise says how to.
func (p *policy) mendStaleLock(in Input, facts sm.Facts) sm.Decision {
	o := &in.Observed
	release := ReleaseLock{Name: o.Lock, UID: o.LockHolder.LockUID}
	outcome, tried := in.Outcome(release)
	if p.releaseLocks && !tried {
		return sm.Decision{Actions: []sm.Action{release}}
	}

	isRunning := facts.Get(ConditionIsRunning)
	isRunning.Reason = "LockOutlivedItsRun"
	why := note{
		level: warning,
		text: "No run is created: the Lease " + short(o.Lock) + " has outlived run " + short(o.LockHolder.Run) +
			", which " + facts.Get(isLockStale).Message + ".",
		detail: lockRemedy(o),
	}
	if !tried {
		return why.wait(&in, isRunning, requeue.After(in.Now, p.wait, "locked"))
	}
	if outcome.Err != nil {
		why.cause = outcome.Err.Error()
	}
	return p.retry(&in, why, isRunning, "release the lock again")
}

func lockRemedy(o *Observed) string {
	return "If no runner is at work on this directory, free it in the layer's namespace with: kubectl delete lease " + short(o.Lock)
}
