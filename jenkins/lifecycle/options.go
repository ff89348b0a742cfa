package lifecycle

import (
	"cmp"
	"errors"
	"time"

	"github.com/settle/settle/requeue"
)

// Options set the pace. A zero duration means its default, and a negative one is refused.
type Options struct {
	// Interval is the time between two passes over a ready resource. The default is a minute.
	Interval time.Duration
	// Wait is the time between two looks at something unfinished. The default is 30 seconds.
	Wait time.Duration
	// Backoff spaces the retries of a failing step, which never end. Base defaults to 2 seconds, and
	// Max to 30 seconds or Base, whichever is longer. After a script that threw and a lost token
	// it goes on growing to 15 minutes, unless Max is longer still.
	Backoff requeue.Backoff
}

// policy is Options with the defaults filled in.
type policy Options

func newPolicy(opts Options) (policy, error) {
	if min(opts.Interval, opts.Wait, opts.Backoff.Base, opts.Backoff.Max) < 0 {
		return policy{}, errors.New("lifecycle: Interval, Wait and Backoff must not be negative")
	}
	var p policy
	p.Interval = cmp.Or(opts.Interval, time.Minute)
	p.Wait = cmp.Or(opts.Wait, 30*time.Second)
	p.Backoff.Base = cmp.Or(opts.Backoff.Base, 2*time.Second)
	p.Backoff.Max = cmp.Or(opts.Backoff.Max, max(30*time.Second, p.Backoff.Base))
	return p, nil
}

// backoffAfter returns the back-off for a failure with this reason. An outage should be noticed to end soon.
// But a script that throws has its side effects each time, and a lost token stays valid in Jenkins until it is revoked.
func (p policy) backoffAfter(reason string) requeue.Backoff {
	backoff := p.Backoff
	if reason == reasonScriptFailed || reason == ReasonTokenLost {
		backoff.Max = max(backoff.Max, 15*time.Minute)
	}
	return backoff
}

// delay is the time from a setback to the next attempt. With no failures, the step is only waiting.
func (p policy) delay(setback Setback) time.Duration {
	if setback.Failures <= 0 {
		return p.Wait
	}
	return p.backoffAfter(setback.Reason).Delay(setback.Failures)
}
