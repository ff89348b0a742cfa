package pass

import (
	"errors"

	"github.com/settle/settle/statemachine"
)

// work is what is left of a decision's actions, given those that the pass has attempted.
type work struct {
	plan   []planned // the new actions
	writes bool      // the plan holds more than queries

	// The rest is about attempted actions that the decision still lists.
	failures    []Failure
	conflict    bool
	repeated    bool // one is a successful write, and the machine has EndOnRepeat
	inherited   bool // one was attempted by an earlier pass
	failedAlike bool // one is a changed form of an action that failed; see alike.go
}

// planned is a new action, and the position in the plan to go on from if it fails.
type planned struct {
	action    statemachine.Action
	onFailure int
}

var errNilAction = errors.New("it lists a nil action")

func (p *Pass[O, R]) findWork() work {
	if holdsNil(p.Decision.Actions) {
		return work{failures: []Failure{{Reason: DecisionFailed, Subject: "the decision", Err: errNilAction}}}
	}
	var w work
	p.addWork(&w, p.Decision.Actions)
	if !p.matchAlike && p.failureReturnsInAnotherForm(w.plan) {
		p.matchAlike = true
		return p.findWork()
	}
	return w
}

func holdsNil(list []statemachine.Action) bool {
	for _, a := range list {
		group, _ := a.(statemachine.Try)
		if a == nil || holdsNil(group) {
			return true
		}
	}
	return false
}

// addWork goes through one list of actions, up to the first that stops the rest.
func (p *Pass[O, R]) addWork(w *work, list []statemachine.Action) {
	var own []int // this list's positions in the plan
	for _, a := range list {
		if group, ok := a.(statemachine.Try); ok {
			p.addWork(w, group)
			continue
		}
		if i := p.attempted.find(p.In.Outcomes, a); i >= 0 {
			if p.stopsItsList(w, i) {
				break
			}
			continue
		}
		if failed := p.failedAlike(a); failed != nil {
			w.addAlike(failed)
			break
		}
		own = append(own, len(w.plan))
		w.plan = append(w.plan, planned{action: a})
		w.writes = w.writes || !isQuery(a)
	}
	for _, i := range own {
		w.plan[i].onFailure = len(w.plan)
	}
}

// stopsItsList notes in w how an attempted action ended, and reports whether those after it must wait.
func (p *Pass[O, R]) stopsItsList(w *work, outcome int) bool {
	o := &p.In.Outcomes[outcome]
	w.inherited = w.inherited || outcome < p.inherited
	switch {
	case o.Conflict():
		w.conflict = true
	case o.Err != nil:
		w.failures = append(w.failures, actionFailure(o.Action, o.Err))
	case p.machine.EndOnRepeat && !isQuery(o.Action):
		w.repeated = true
	default:
		return false
	}
	return true
}

func isQuery(a statemachine.Action) bool {
	_, ok := a.(statemachine.Query)
	return ok
}
