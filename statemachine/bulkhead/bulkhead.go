// Package bulkhead keeps a dependency that hangs from holding all of a controller's workers.
//
// Calls to a dependency that answers are never queued or limited. Once a call is overdue, the
// dependency keeps the one worker that has waited longest, and its other callers get [ErrBusy].
package bulkhead

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// ErrBusy means that a call was turned away or given up. It says nothing about what the dependency
// holds: treat the answer as unknown, and try again soon.
var ErrBusy = errors.New("not waiting for an answer, since an earlier call has had none")

const (
	defaultPatience = 500 * time.Millisecond
	// maxRest bounds the time for which a dependency gets no call after one has hung.
	maxRest = 30 * time.Second
	// forgetAfter is how long a dependency that gets no calls is remembered, at least.
	forgetAfter = time.Hour
)

// Bulkhead watches the calls to any number of dependencies, each named by a key. The zero value is
// ready, and safe for concurrent use. It starts no goroutine that outlives a call.
//
// A call that fails after it has become overdue counts as a hang. So a function should return nil
// for a definite answer, such as "not found". After a hang the dependency gets no call for as long
// again, up to 30 seconds, which lets even a single worker serve the other objects. It then gets one
// call at a time until one is answered.
type Bulkhead struct {
	// Patience is how long a call may take before it is overdue. A dependency that has lately
	// answered more slowly gets twice the time that it took. Zero means half a second.
	Patience time.Duration

	mu           sync.Mutex
	dependencies map[string]*dependency
	swept        time.Time
}

// Read calls do, which must bound its own time and be safe to abandon. It returns [ErrBusy] without
// calling do if the dependency seems to hang. It also cancels do's context, and returns ErrBusy, if
// the call becomes overdue while an older one is still waiting.
func (b *Bulkhead) Read(ctx context.Context, key string, do func(context.Context) error) error {
	d, c := b.admit(key)
	if c == nil {
		return ErrBusy
	}
	defer b.finish(d, c)

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timer := time.AfterFunc(c.patience, func() {
		if b.waitsBehindAnother(d, c) {
			cancel(ErrBusy)
		}
	})
	defer timer.Stop()

	c.err = do(ctx)
	if c.err != nil && errors.Is(context.Cause(ctx), ErrBusy) {
		c.err = ErrBusy
	}
	return c.err
}

// Write is like Read, but never cancels a call that has started. So ErrBusy means that do was not
// called, and writes that start together before a hang is noticed each keep their worker.
func (b *Bulkhead) Write(ctx context.Context, key string, do func(context.Context) error) error {
	d, c := b.admit(key)
	if c == nil {
		return ErrBusy
	}
	defer b.finish(d, c)
	c.err = do(ctx)
	return c.err
}

type call struct {
	began    time.Time
	patience time.Duration
	err      error
}

type dependency struct {
	// calls holds those under way, oldest first.
	calls []*call
	// answered is when a call last ended other than by hanging, and used is when any last ended.
	answered, used time.Time
	// slowest is the longest time that a recent answer took.
	slowest time.Duration
	// restUntil is set by a hang, and is zero again after an answer.
	restUntil time.Time
}

func (d *dependency) accepts(now time.Time) bool {
	if !d.restUntil.IsZero() {
		return len(d.calls) == 0 && !now.Before(d.restUntil)
	}
	if len(d.calls) == 0 {
		return true
	}
	oldest := d.calls[0]
	return now.Sub(oldest.began) < oldest.patience || d.answered.After(oldest.began)
}

// admit returns a nil call if the dependency accepts none.
func (b *Bulkhead) admit(key string) (*dependency, *call) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	b.forgetUnused(now)
	if b.dependencies == nil {
		b.dependencies = map[string]*dependency{}
	}
	d := b.dependencies[key]
	if d == nil {
		d = &dependency{}
		b.dependencies[key] = d
	}
	if !d.accepts(now) {
		return d, nil
	}
	c := &call{began: now, patience: max(cmp.Or(b.Patience, defaultPatience), 2*d.slowest)}
	d.calls = append(d.calls, c)
	return d, c
}

func (b *Bulkhead) waitsBehindAnother(d *dependency, c *call) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Index(d.calls, c) > 0
}

func (b *Bulkhead) finish(d *dependency, c *call) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	took := now.Sub(c.began)
	d.calls = slices.DeleteFunc(d.calls, func(other *call) bool { return other == c })
	d.used = now
	switch {
	case errors.Is(c.err, ErrBusy):
		// A call that was given up shows nothing about the dependency.
	case c.err == nil || took < c.patience:
		d.answered = now
		d.restUntil = time.Time{}
		d.slowest -= d.slowest / 8
		if c.err == nil {
			d.slowest = max(d.slowest, took)
		}
	case !d.answered.After(c.began):
		d.restUntil = now.Add(min(took, maxRest))
	}
}

func (b *Bulkhead) forgetUnused(now time.Time) {
	if now.Sub(b.swept) < forgetAfter {
		return
	}
	b.swept = now
	for key, d := range b.dependencies {
		if len(d.calls) == 0 && now.Sub(d.used) >= forgetAfter {
			delete(b.dependencies, key)
		}
	}
}
