package pass

import "github.com/settle/settle/statemachine"

// Forget clears what can no longer affect a request or the ending, so that passes that will behave
// alike have the same content. Events and Transitions are lost. Only the explorer calls it, and says
// whether a read may still fail in the history at hand.
func (p *Pass[O, R]) Forget(readsMayFail bool) {
	p.Events, p.Transitions, p.Failures, p.wrote = nil, nil, nil, false
	p.Timer, p.Complete = p.Result, false
	if !readsMayFail {
		p.earlier.readFailed, p.streak.readFailed = false, false
	}
	if p.Step == Done {
		*p = Pass[O, R]{Step: Done, Ending: Ending{Result: p.Result, Err: p.Err, Conflict: p.Conflict}}
		return
	}
	if p.Step == Store && p.storeMatters == nil {
		matters := p.outcomesChangeStatus()
		p.storeMatters = &matters
	}
	p.Decision = statemachine.Decision{}
	if p.round.pending() && !p.round.wrote && isQuery(p.round.action()) {
		return // the round may end without a write, and be decided on this observation again
	}
	// The next decision, if there is one, follows a fresh observation.
	in := p.In
	p.In = statemachine.Input[O, R]{Outcomes: in.Outcomes, UID: in.UID, Gone: in.Gone, Now: in.Now}
	p.live = false
	if p.Step == Store {
		p.In.Stored, p.In.Records = in.Stored, in.Records
	}
}

// Forget is [Pass.Forget] for a handover, which it may reduce to nil.
func (h *Handover[R]) Forget(readsMayFail bool) *Handover[R] {
	if h == nil || readsMayFail {
		return h
	}
	less := *h
	less.streak.readFailed = false
	if less.streak == (Streak{}) && !less.HasOutcomes() {
		return nil
	}
	return &less
}
