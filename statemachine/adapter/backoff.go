package adapter

import (
	"context"
	"slices"
	"time"

	"github.com/settle/settle/requeue"
	"github.com/settle/settle/statemachine/internal/pass"
)

// retry is controller-runtime's own schedule.
var retry = requeue.Backoff{Base: 5 * time.Millisecond, Max: 1000 * time.Second}

const (
	// firmBackoff is the wait from which a failing pass can no longer cut its own back-off short. It is
	// reached at the ninth failure in a row. The first eight are meant to be quick anyway.
	firmBackoff = time.Second
	// echoTime is how long the watch events of a pass's own writes may take to arrive.
	echoTime = 500 * time.Millisecond
)

// backoff counts one object's passes that have failed, or lost a race, in a row.
type backoff struct {
	failures, conflicts int
	pause               *pause
}

// next returns the delay until the next pass, once this one has been counted. Zero means that there is no timer,
// so a failed pass is left to controller-runtime's back-off.
//
//	the pass           no wake asked for      a wake asked for
//	ended well         zero                   the wake
//	failed             zero                   the wake, or the failures' back-off if that is earlier
//	failed terminally  zero                   the wake
//	lost a race        the races' back-off    the wake, or the races' back-off if that is earlier
func (b *backoff) next(ending *pass.Ending, began time.Time, clock func() time.Time) time.Duration {
	delay := b.untilWake(ending, began, clock)
	if ending.Conflict {
		delay = earlier(delay, retry.Delay(b.conflicts))
	}
	if delay > 0 && ending.Err != nil && !terminal(ending.Err) {
		delay = min(delay, retry.Delay(b.failures))
	}
	return delay
}

// count ends the row of failures only with a pass that has done all its work. One that has lost a race, or has waited
// for the answer of a remote, may not have come as far as the action that fails.
func (b *backoff) count(ending *pass.Ending, hasWaited bool) {
	if ending.Err != nil {
		b.failures++
	} else if !ending.Conflict && !hasWaited {
		b.failures = 0
	}
	if ending.Conflict {
		b.conflicts++
	} else {
		b.conflicts = 0
	}
}

// untilWake returns the delay that the decision asks for, or zero for none. It keeps a wish to wake at once
// from making a loop of passes that go wrong.
func (b *backoff) untilWake(ending *pass.Ending, began time.Time, clock func() time.Time) time.Duration {
	wake := ending.Result
	if ending.Conflict {
		wake = ending.DecidedWake
	}
	if wake.IsZero() {
		return 0
	}
	atOnce := !wake.At.After(began)
	if atOnce && ending.Conflict {
		return 0 // That wish assumed that the write would succeed.
	}
	if atOnce && ending.Err != nil && retry.Delay(b.failures) >= firmBackoff {
		return retry.Delay(b.failures)
	}
	return wake.Delay(clock())
}

// earlier returns the shorter delay, where a zero timer means none.
func earlier(timer, other time.Duration) time.Duration {
	if timer == 0 {
		return other
	}
	return min(timer, other)
}

// pause keeps a pass that fails, and writes its own object each time, from waking itself at once.
// That happens to any machine that counts its failures in its records: each store raises a watch event,
// and controller-runtime starts a pass for an event whatever the back-off.
//
// So during the pause, a wake that finds the object as the pass left it starts no pass. The first such wake is
// taken for the echo of the pass's own write. A later one, after echoTime, must have another cause, and ends the pause.
type pause struct {
	cause        error
	began, until time.Time
	// latest is the version that the pass left, and replaced holds those before it.
	latest   string
	replaced []string
	// echoed means that a wake has come with the latest version.
	echoed bool
}

func (b *backoff) pauseIfSelfWaking(cause error, replaced []string, latest string, delay time.Duration, clock func() time.Time) {
	b.pause = nil
	if cause == nil || len(replaced) == 0 || retry.Delay(b.failures) < firmBackoff {
		return
	}
	now := clock()
	until := now.Add(earlier(delay, retry.Delay(b.failures)))
	b.pause = &pause{cause: cause, began: now, until: until, latest: latest, replaced: replaced}
}

// remainingPause returns how long the object must still wait, or zero if a pass may start. Anyone
// else's change to the object ends the pause, and so does any event after those of the pass's own writes.
func (h *objectHost[T, O, R]) remainingPause(ctx context.Context, b *backoff) time.Duration {
	p := b.pause
	if p == nil || ctx.Err() != nil {
		return 0
	}
	now := h.r.controller.Clock()
	if p.echoed && now.Sub(p.began) > echoTime {
		return 0
	}
	if !h.fromCaller && h.read(ctx, Reader{Reader: h.r.Client}) != nil {
		return 0
	}
	if h.version() == p.latest {
		p.echoed = true
	} else if !slices.Contains(p.replaced, h.version()) {
		return 0
	}
	return max(p.until.Sub(now), 0)
}

// version returns the object's resource version as last read or written, or "" if there is none.
func (h *objectHost[T, O, R]) version() string {
	if !h.hasObject {
		return ""
	}
	return h.Object.GetResourceVersion()
}
