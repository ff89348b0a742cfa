// Package window decides whether cron allow and deny windows block an action,
// and when to ask again, so that a waiting controller sleeps instead of polling.
//
// A [Window] is plain data, as its user typed it. [Check] is the only question.
// It reads no clock and ignores the zones of its argument and of the process.
//
// Zone names are resolved with [time.LoadLocation]. A program that may run
// without a zone database, as in a scratch image, should import time/tzdata.
package window

import (
	"fmt"
	"time"
)

// Kind says what a window does while it is open.
type Kind string

const (
	// Allow confines an action to the times when some allow window is open.
	Allow Kind = "allow"
	// Deny blocks an action while it is open, whatever the allow windows say.
	Deny Kind = "deny"
)

// Window is open for Duration after each firing of Schedule: the start is
// included, the end is not, and openings that touch or overlap merge.
//
// White space around a field is ignored. A field holds at most 1024 bytes.
// An invalid allow window is never open; any other invalid window acts as a
// deny that is always open. The zero Window has no effect.
type Window struct {
	// Kind is Allow or Deny. If it is empty, the window has no effect and its
	// other fields are not read. Any other value is invalid.
	Kind Kind

	// Schedule is five-field cron, such as "0 22 * * mon-fri", or a descriptor
	// such as "@daily", but not "@every". It is in UTC unless it begins with
	// "CRON_TZ=<zone> " or "TZ=<zone> ". A start that the zone's clocks skip
	// fires when the gap ends, and one that they repeat fires both times.
	// A date that never comes, such as 30 February, is valid and never fires.
	Schedule string

	// Duration is elapsed time above zero in the form of [time.ParseDuration],
	// such as "90m" or "48h".
	Duration string
}

// Verdict is the answer of [Check]. The zero Verdict blocks nothing.
type Verdict struct {
	// BlockedBy is Deny when a deny window is open, Allow when there are allow
	// windows and all are closed, and empty when the action is free.
	BlockedBy Kind

	// Window is the index of the window that blocks: the first open deny, or
	// the allow that opens soonest (the first, if they tie or none will open).
	// It is -1 when Check finds the action free.
	Window int

	// Faults lists every invalid field in the order of the windows, whether or
	// not it decided the verdict. It is nil when all windows are valid.
	Faults []Fault

	// Next is when to ask again, in UTC; zero means never. It lies after the
	// time asked about, and until it comes Check returns this same Verdict,
	// Next included, so it can be written into a condition's message.
	//
	// It is never late but may be early: one allow window may hand over to
	// another, and a window that stays open through all of the next calendar
	// year may be looked at again on 1 January.
	Next time.Time
}

// Blocked reports whether the action has to wait.
func (v Verdict) Blocked() bool { return v.BlockedBy != "" }

// Fault is one reason why a window is invalid. The zero Fault is never returned.
type Fault struct {
	// Window is the window's index in the list given to [Check].
	Window int
	// Field is "kind", "schedule" or "duration", or "windows" when the list
	// itself is too long.
	Field string
	// Cause is one line for people. Its wording may change between releases.
	Cause string
}

// Error returns the field and the cause. It leaves the index out, because only
// the caller knows what its users call that window.
func (f Fault) Error() string { return f.Field + ": " + f.Cause }

const maxWindows = 1000

// Check says whether the windows block an action at now. An open deny blocks.
// Otherwise, if there is any allow, one must be open. An empty list blocks
// nothing. Pass only the windows that apply to the action.
//
// A list of more than 1000 windows is not read: the first window past the limit
// is reported as an invalid deny.
func Check(windows []Window, now time.Time) Verdict {
	if len(windows) > maxWindows {
		cause := fmt.Sprintf("%d windows exceed the limit of %d", len(windows), maxWindows)
		return Verdict{BlockedBy: Deny, Window: maxWindows, Faults: []Fault{{maxWindows, "windows", cause}}}
	}

	var allows, denies []phase
	var faults []Fault
	for i, w := range windows {
		kind := Kind(trim(string(w.Kind)))
		if kind == "" {
			continue
		}
		p := phase{window: i}
		if c, invalid := parse(i, w); invalid != nil {
			faults = append(faults, invalid...)
			p.open = kind != Allow
		} else {
			p.open, p.until = c.at(now)
		}
		if kind == Allow {
			allows = append(allows, p)
		} else {
			denies = append(denies, p)
		}
	}
	v := combine(allows, denies)
	v.Faults = faults
	return v
}

// phase is the state of one window and how long that lasts at least; a zero
// until means for good.
type phase struct {
	window int
	open   bool
	until  time.Time
}

// combine wakes only for windows that the verdict rests on: those behind the
// first open one cannot matter until it closes.
func combine(allows, denies []phase) Verdict {
	var next time.Time
	for _, p := range denies {
		next = earlier(next, p.until)
		if p.open {
			return Verdict{BlockedBy: Deny, Window: p.window, Next: next}
		}
	}

	free := Verdict{Window: -1, Next: next}
	if len(allows) == 0 {
		return free
	}
	for _, p := range allows {
		if p.open && p.until.IsZero() {
			return free
		}
	}
	soonest := allows[0]
	for _, p := range allows {
		next = earlier(next, p.until)
		if p.open {
			return Verdict{Window: -1, Next: next}
		}
		if sooner(p.until, soonest.until) {
			soonest = p
		}
	}
	return Verdict{BlockedBy: Allow, Window: soonest.window, Next: next}
}

// sooner reports whether a comes before b, where zero means never.
func sooner(a, b time.Time) bool { return !a.IsZero() && (b.IsZero() || a.Before(b)) }

func earlier(a, b time.Time) time.Time {
	if sooner(a, b) {
		return a
	}
	return b
}
