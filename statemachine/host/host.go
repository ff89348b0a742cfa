// Package host runs a machine's pass under any framework. It imports neither controller-runtime nor
// client-go; with controller-runtime, use the adapter package instead.
package host

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/settle/settle/internal/pass"
	"github.com/settle/settle/requeue"
	"github.com/settle/settle/statemachine"
)

// Host does the I/O of one pass over one object. Run calls it from one goroutine.
type Host[O, R any] interface {
	// Observe reads the object and its surroundings; when live is set, past every cache. A missing
	// object is Gone, not an error. Any failed read must be an error, or be visible in Observed.
	Observe(ctx context.Context, live bool) (Observation[O, R], error)
	// Do performs one action, never a Try, and returns its value, if it has one.
	Do(ctx context.Context, action statemachine.Action) (any, error)
	// Store writes the status, on condition that the object still has the version that the last
	// Observe read or the last Store left, and otherwise returns [statemachine.ErrConflict]. It reports
	// whether the object changed.
	Store(ctx context.Context, status statemachine.Status[R]) (changed bool, err error)
}

// Observation is what a host read.
type Observation[O, R any] struct {
	Observed O
	// Status is as stored.
	Status     statemachine.Status[R]
	UID        types.UID
	Generation int64
	// Gone means that the object does not exist.
	Gone bool
}

// Report is what the caller of [Run] must still do. It is valid beside an error too.
type Report struct {
	// Result is when to run again. Beside an error, wake at the earlier of this and your back-off.
	Result requeue.Result
	// Events are to be sent.
	Events []statemachine.Event
	// Transitions lists the changes of state that were stored, for a log.
	Transitions []Transition
	// Conflict means that a write lost a race. That is no error, and Result says now.
	Conflict bool
}

// Transition is a stored change of state, with the Reason of the decision that made it.
type Transition struct {
	From, To statemachine.State
	Reason   string
}

// Run makes one pass: it observes, decides, confirms without the cache before any write, acts,
// decides again until nothing new is asked for, and stores the status if it changed. An unchanged
// object costs one cached Observe.
//
// The clock is called at the start and after each action; nil means [time.Now].
func Run[O, R any](ctx context.Context, m statemachine.Machine[O, R], h Host[O, R], clock func() time.Time) (Report, error) {
	if m.Decide == nil || h == nil {
		return Report{}, errors.New("host.Run needs a Host and a Machine with Decide")
	}
	if clock == nil {
		clock = time.Now
	}
	var p pass.Pass[O, R]
	p.Start(&m, clock())
	for p.Step != pass.Done {
		switch p.Step {
		case pass.ObserveCached, pass.ObserveLive:
			o, err := h.Observe(ctx, p.Step == pass.ObserveLive)
			p.Observed((*pass.Observation[O, R])(&o), err)
		case pass.Do:
			var value any
			// Past its deadline a pass starts nothing, even if the host would not notice.
			err := ctx.Err()
			if err == nil {
				value, err = h.Do(ctx, p.Action)
			}
			p.Did(value, err, clock())
		case pass.Store:
			p.Stored(h.Store(ctx, p.Status))
		}
	}
	report := Report{Result: p.Result, Events: p.Events, Conflict: p.Conflict}
	for _, t := range p.Transitions {
		report.Transitions = append(report.Transitions, Transition(t))
	}
	return report, p.Err
}
