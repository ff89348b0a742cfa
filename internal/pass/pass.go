// Package pass is one reconcile pass as a value that steps without doing I/O. Production, scenarios
// and the explorer all drive it, so what is tested is what runs.
//
// A driver looks at Step, does that one request, and reports back through Observed, Did or Stored,
// until Step is Done.
package pass

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/settle/settle/requeue"
	"github.com/settle/settle/statemachine"
)

const (
	// maxRounds bounds the rounds of actions, so that a machine that always asks for more still
	// stores its progress and gives way to other objects.
	maxRounds = 20
	// maxConflicts bounds the attempts to store outcomes against other writers.
	maxConflicts = 3
)

// Step is the request that a pass waits for.
type Step uint8

// The steps.
const (
	ObserveCached Step = iota
	ObserveLive
	Do
	Store
	Done
)

// Observation is the answer to ObserveCached and ObserveLive.
type Observation[O, R any] struct {
	Observed   O
	Status     statemachine.Status[R]
	UID        types.UID
	Generation int64
	Gone       bool
}

// Transition is a stored change of state.
type Transition struct {
	From, To statemachine.State
	Reason   string
}

// Pass is a pass under way. Its zero value is not usable; call Start.
type Pass[O, R any] struct {
	Step Step
	// Action is what Do asks for, and Status what Store asks for.
	Action statemachine.Action
	Status statemachine.Status[R]

	// In and Decision are the latest decision's, with In's status following each store.
	In       statemachine.Input[O, R]
	Decision statemachine.Decision

	// These are complete at Done.
	Result requeue.Result
	Events []statemachine.Event
	Err    error
	// Transitions lists the changes of state that were stored.
	Transitions []Transition
	// Conflict means that a write lost a race, and the pass should be repeated without fuss.
	Conflict bool

	machine   *statemachine.Machine[O, R]
	live      bool             // the observation bypassed the cache
	attempted map[string][]int // positions in In.Outcomes, by the action's text
	recorded  int              // how many outcomes the stored records reflect
	offered   int              // how many a store that met a conflict would have covered; 0 if none
	rounds    int
	conflicts int
	wrote     bool // a write succeeded

	// The round under way.
	plan        []step
	next        int
	roundWrote  bool
	roundFailed bool
}

// Start readies the pass for its first request.
func (p *Pass[O, R]) Start(m *statemachine.Machine[O, R], now time.Time) {
	p.machine = m
	p.In.Now = Seconds(now)
}

// Seconds is t as decisions see it.
func Seconds(t time.Time) time.Time { return time.Unix(t.Unix(), 0).UTC() }

// Clone returns a pass that can step without affecting p.
func (p *Pass[O, R]) Clone() *Pass[O, R] {
	c := *p
	c.In.Outcomes = slices.Clip(c.In.Outcomes)
	c.Events = slices.Clip(c.Events)
	c.Transitions = slices.Clip(c.Transitions)
	c.attempted = maps.Clone(c.attempted)
	return &c
}

// Observed answers ObserveCached or ObserveLive.
func (p *Pass[O, R]) Observed(o *Observation[O, R], err error) {
	if err != nil {
		p.Step, p.Err = Done, fmt.Errorf("observe: %w", err)
		return
	}
	in := &p.In
	if o.UID != in.UID || o.Gone != in.Gone {
		in.Outcomes, p.attempted, p.recorded, p.offered, p.wrote = nil, nil, 0, 0, false
	}
	if p.offered > 0 {
		// A host with two homes for its status may have stored the records before it met the conflict.
		if !SameRecords(in.Stored, p.Status.Records) && SameRecords(o.Status.Records, p.Status.Records) {
			p.recorded = p.offered
		}
		p.offered, p.Status = 0, statemachine.Status[R]{}
	}
	p.live = p.Step == ObserveLive
	in.Observed, in.UID, in.Generation, in.Gone = o.Observed, o.UID, o.Generation, o.Gone
	in.State, in.Conditions, in.Stored = o.Status.State, o.Status.Conditions, o.Status.Records
	if o.Gone && !p.machine.RunWhenGone {
		p.Step = Done
		return
	}
	p.decide()
}

func (p *Pass[O, R]) decide() {
	in := &p.In
	in.Records = in.Stored
	if p.machine.Record != nil {
		in.Records = p.machine.Record(*in, slices.Clip(in.Outcomes[p.recorded:]))
	}
	p.Decision = p.machine.Decide(*in)

	var w walk
	if len(p.Decision.Actions) > 0 {
		if w = p.walk(); w.invalid != nil {
			p.Step, p.Err = Done, w.invalid
			return
		}
	}
	acting := len(w.plan) > 0 && p.rounds < maxRounds
	p.plan, p.next = nil, 0
	var store bool
	switch {
	case !acting:
		store = p.prepare(w.failures, true)
	case w.writes:
		store = p.recordsChanged() && p.prepare(nil, false)
	}
	if (store || acting && w.writes) && !p.live && !p.machine.TrustCache {
		p.Step, p.Status = ObserveLive, statemachine.Status[R]{}
		return
	}
	if acting {
		p.plan = w.plan
		p.rounds++
	} else {
		p.conclude(&w)
	}
	if store {
		p.Step = Store
		return
	}
	p.proceed()
}

// conclude sets what the pass will return, unless its store fails.
func (p *Pass[O, R]) conclude(w *walk) {
	p.Result = p.Decision.Result
	if len(w.plan) > 0 {
		p.Result = requeue.At(p.In.Now, "more actions than fit one pass")
	}
	if w.conflict {
		p.retry()
	}
	if len(w.failures) > 0 {
		errs := make([]error, len(w.failures))
		for i, o := range w.failures {
			errs[i] = fmt.Errorf("%s: %w", o.Action, o.Err)
		}
		p.Err = errors.Join(errs...)
	}
}

func (p *Pass[O, R]) retry() {
	p.Conflict, p.Result = true, requeue.At(p.In.Now, "conflict")
}

// proceed moves on once the decision's status is stored, or needs no storing.
func (p *Pass[O, R]) proceed() {
	if p.next < len(p.plan) {
		p.Step, p.Action = Do, p.plan[p.next].action
		return
	}
	if p.wrote {
		p.emit()
	}
	p.Step = Done
}

// Stored answers Store. Changed says whether the write altered the object.
func (p *Pass[O, R]) Stored(changed bool, err error) {
	in := &p.In
	if err == nil {
		if changed && in.State != p.Status.State {
			p.Transitions = append(p.Transitions, Transition{in.State, p.Status.State, p.Decision.Reason})
		}
		in.State, in.Conditions, in.Stored = p.Status.State, p.Status.Conditions, p.Status.Records
		p.recorded, p.Status = len(in.Outcomes), statemachine.Status[R]{}
		if changed {
			p.emit()
		}
		p.proceed()
		return
	}
	switch {
	case !(statemachine.Outcome{Err: err}).Conflict():
		p.Step, p.Err = Done, errors.Join(p.Err, fmt.Errorf("store the status: %w", err))
		// "At once" counted on the store. Without it, that wake would repeat this pass with no back-off.
		if !p.Result.At.After(in.Now) {
			p.Result = requeue.Result{}
		}
	case p.recorded < len(in.Outcomes) && p.conflicts < maxConflicts:
		p.conflicts++
		p.Step, p.offered = ObserveLive, len(in.Outcomes)
		p.Result, p.Err, p.Conflict = requeue.Result{}, nil, false
	default:
		p.Step = Done
		p.retry()
	}
}

// Did answers Do.
func (p *Pass[O, R]) Did(value any, err error, at time.Time) {
	s := p.plan[p.next]
	p.remember(statemachine.Outcome{Action: s.action, Value: value, Err: err, At: Seconds(at)})
	if !isQuery(s.action) {
		p.roundWrote = true
		p.wrote = p.wrote || err == nil
	}
	if p.next++; err != nil {
		p.next, p.roundFailed = s.onFailure, true
	}
	// An action listed in two places runs once, and its failure stops both lists.
	for p.next < len(p.plan) {
		o := p.outcome(p.plan[p.next].action)
		if o == nil {
			p.Action = p.plan[p.next].action
			return
		}
		if o.Err != nil {
			p.next = p.plan[p.next].onFailure
		} else {
			p.next++
		}
	}
	wrote, failed := p.roundWrote, p.roundFailed
	p.Action, p.plan, p.next, p.roundWrote, p.roundFailed = nil, nil, 0, false, false
	if !wrote {
		p.decide()
		return
	}
	if !failed {
		p.emit()
	}
	p.Step = ObserveLive
}

func (p *Pass[O, R]) emit() {
	if len(p.Decision.Events) == 0 {
		return
	}
	sent := make(map[statemachine.Event]bool, len(p.Events))
	for _, e := range p.Events {
		sent[e] = true
	}
	for _, e := range p.Decision.Events {
		if !sent[e] {
			sent[e] = true
			p.Events = append(p.Events, e)
		}
	}
}
