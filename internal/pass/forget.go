package pass

import "github.com/settle/settle/statemachine"

// Forget clears what can no longer affect a request, the Result or Err, so that passes that will
// behave alike have the same content. Events and Transitions are lost. Only the explorer calls it.
func (p *Pass[O, R]) Forget() {
	p.Events, p.Transitions, p.Decision, p.wrote, p.roundFailed = nil, nil, statemachine.Decision{}, false, false
	if p.Step == Done {
		*p = Pass[O, R]{Step: Done, Result: p.Result, Err: p.Err, Conflict: p.Conflict}
		return
	}
	if p.next < len(p.plan) && !p.roundWrote && isQuery(p.plan[p.next].action) {
		return // the round may end without a write, and be decided on this observation again
	}
	// The next decision, if there is one, follows a fresh observation.
	in := p.In
	p.In, p.live = statemachine.Input[O, R]{Outcomes: in.Outcomes, UID: in.UID, Gone: in.Gone, Now: in.Now}, false
	if p.Step == Store || p.offered > 0 {
		p.In.Stored = in.Stored
	}
}
