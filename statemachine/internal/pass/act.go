package pass

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/settle/settle/statemachine"
)

// round is the new actions of one decision, while they run.
type round struct {
	plan   []planned
	next   int
	wrote  bool // a write was attempted
	failed bool
}

func (r *round) pending() bool { return r.next < len(r.plan) }

func (r *round) action() statemachine.Action { return r.plan[r.next].action }

// advance moves past the present action, and after a failure past the rest of its list.
func (r *round) advance(err error) {
	if err != nil {
		r.next = r.plan[r.next].onFailure
	} else {
		r.next++
	}
}

// Did answers Do.
func (p *Pass[O, R]) Did(value any, err error, at time.Time) {
	r := &p.round
	p.addOutcome(statemachine.Outcome{Action: p.Action, Value: value, Err: err, At: wholeSeconds(at)})
	if !isQuery(p.Action) {
		r.wrote = true
		p.wrote = p.wrote || err == nil
	}
	r.failed = r.failed || err != nil
	r.advance(err)
	for r.pending() {
		// An action that is listed in two places runs once, and its failure stops both lists.
		i := p.attempted.find(p.In.Outcomes, r.action())
		if i < 0 {
			p.Action = r.action()
			return
		}
		r.advance(p.In.Outcomes[i].Err)
	}
	p.endRound()
}

// ActionPanicked answers Do with a panic. No further action starts, and the pass fails whatever the
// machine makes of the outcome.
func (p *Pass[O, R]) ActionPanicked(err error, at time.Time) {
	failure := actionFailure(p.Action, err)
	p.halted, p.panicked = err, &failure
	p.Did(nil, err, at)
	p.Halt(err)
}

// endRound decides again, after a fresh observation if the round may have changed anything.
func (p *Pass[O, R]) endRound() {
	r := p.round
	p.Action, p.round = nil, round{}
	if r.failed {
		p.failedRounds++
	}
	if !r.wrote {
		p.decide()
		return
	}
	if !r.failed && !r.pending() {
		p.queueEvents()
	}
	p.Step = ObserveLive
}

// Halt keeps the pass from starting any further action. It still observes, decides and stores, so
// that the outcomes so far are not lost. The cause is context.Canceled if the process is stopping,
// which is no failure of the object's. Halt may be called before any step, and more than once.
func (p *Pass[O, R]) Halt(cause error) {
	if p.halted == nil {
		p.halted = cause
	}
	switch {
	case p.Step != Do:
	case p.hasUnrecordedWrites():
		p.round.wrote = true // so that the last decision sees their effect
		p.endRound()
	case p.stopping():
		p.Step, p.Err = Done, p.notStarted(p.Action)
	default:
		p.endRound()
	}
}

func (p *Pass[O, R]) notStarted(action statemachine.Action) Failure {
	return actionFailure(action, fmt.Errorf("not started: %w", p.halted))
}

func (p *Pass[O, R]) stopping() bool { return errors.Is(p.halted, context.Canceled) }
