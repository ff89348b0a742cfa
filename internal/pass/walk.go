package pass

import (
	"errors"
	"reflect"
	"slices"

	"github.com/settle/settle/statemachine"
)

// step is a new action, and the position in the plan to go on from if it fails.
type step struct {
	action    statemachine.Action
	onFailure int
}

// walk is what a decision's actions come to, given what the pass has attempted.
type walk struct {
	plan     []step
	writes   bool                   // the plan holds more than queries
	failures []statemachine.Outcome // of actions that are still asked for, conflicts aside
	conflict bool
	invalid  error
}

func (p *Pass[O, R]) walk() walk {
	var w walk
	p.walkList(&w, p.Decision.Actions)
	return w
}

func (p *Pass[O, R]) walkList(w *walk, list []statemachine.Action) {
	var own []int
	for _, a := range list {
		if group, ok := a.(statemachine.Try); ok {
			p.walkList(w, group)
			continue
		}
		if a == nil {
			w.invalid = errors.New("the decision lists a nil action")
			break
		}
		o := p.outcome(a)
		if o == nil {
			own = append(own, len(w.plan))
			w.plan = append(w.plan, step{action: a})
			w.writes = w.writes || !isQuery(a)
			continue
		}
		if o.Err == nil {
			continue
		}
		if o.Conflict() {
			w.conflict = true
		} else {
			w.failures = append(w.failures, *o)
		}
		break
	}
	for _, i := range own {
		w.plan[i].onFailure = len(w.plan)
	}
}

func isQuery(a statemachine.Action) bool {
	_, ok := a.(statemachine.Query)
	return ok
}

// outcome returns that of an equal action attempted in this pass, or nil.
func (p *Pass[O, R]) outcome(a statemachine.Action) *statemachine.Outcome {
	if len(p.attempted) == 0 {
		return nil
	}
	for _, i := range p.attempted[a.String()] {
		if o := &p.In.Outcomes[i]; reflect.DeepEqual(o.Action, a) {
			return o
		}
	}
	return nil
}

func (p *Pass[O, R]) remember(o statemachine.Outcome) {
	if p.attempted == nil {
		p.attempted = map[string][]int{}
	}
	key := o.Action.String()
	p.attempted[key] = append(slices.Clip(p.attempted[key]), len(p.In.Outcomes))
	p.In.Outcomes = append(p.In.Outcomes, o)
}
