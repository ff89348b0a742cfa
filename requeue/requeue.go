package requeue

import (
	"time"
)

// Instants are kept in the range that RFC 3339, and so the API, can hold.
const (
	firstSecond = 0            // 1970-01-01T00:00:00Z
	lastSecond  = 253402300799 // 9999-12-31T23:59:59Z
)

// Result is a wish to be woken. The zero value sets no timer: only an event starts the next pass.
type Result struct {
	// At is when to look again. The constructors round it up to a whole UTC second, as a decision's
	// time has no fractions.
	At time.Time `json:"at,omitzero"`
	// Reason is for people; it appears in logs and test reports.
	Reason string `json:"reason,omitempty"`
}

// At wakes at an instant. One that has passed, the zero time included, means now.
func At(t time.Time, reason string) Result {
	seconds := min(max(t.Unix(), firstSecond), lastSecond)
	if t.Nanosecond() > 0 && seconds < lastSecond {
		seconds++
	}
	return Result{At: time.Unix(seconds, 0).UTC(), Reason: reason}
}

// After wakes when the delay has passed since now. A delay of zero or less means now.
func After(now time.Time, delay time.Duration, reason string) Result {
	return At(now.Add(delay), reason)
}

// Earliest returns the result that wakes first, and the first of equals. Results without a timer
// are ignored; with nothing else it returns the zero Result.
func Earliest(results ...Result) Result {
	var first Result
	for _, r := range results {
		if !r.IsZero() && (first.IsZero() || r.At.Before(first.At)) {
			first = r
		}
	}
	return first
}

// IsZero reports whether the result sets no timer.
func (r Result) IsZero() bool { return r.At.IsZero() }

// Delay returns how long to wait from now, in the form that work queues take: zero for no timer,
// and at least a millisecond otherwise, however overdue.
func (r Result) Delay(now time.Time) time.Duration {
	if r.IsZero() {
		return 0
	}
	return max(r.At.Sub(now), time.Millisecond)
}

// String is for people; its form may change.
func (r Result) String() string {
	switch {
	case r.IsZero():
		return "no timer"
	case r.Reason == "":
		return r.At.UTC().Format(time.RFC3339)
	}
	return r.At.UTC().Format(time.RFC3339) + " (" + r.Reason + ")"
}
