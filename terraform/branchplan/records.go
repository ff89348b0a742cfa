package branchplan

import sm "github.com/settle/settle/statemachine"

// Records is what has been reported, so that an event goes out once. It also counts refused comments. Losing it
// repeats events and ends a back-off, and does nothing else. The zero value says that nothing has been reported.
// A caller stores it whole, as JSON.
type Records struct{ records }

// records is a stored format.
type records struct {
	// Planner is Options.Planner of the planner that last had the primary listed.
	Planner string `json:"planner,omitempty"`
	// Reported holds, by an event's reason, the pull requests of which it is still true.
	Reported map[string][]int `json:"reported,omitempty"`
	// Refusals holds, by number, the pull requests whose results wait because the git host has refused them.
	Refusals map[int]refusal `json:"refusals,omitempty"`
}

func (r *Records) report(reason string, numbers ...int) {
	if r.Reported == nil {
		r.Reported = map[string][]int{}
	}
	r.Reported[reason] = append(r.Reported[reason], numbers...)
}

// record notes what the coming decision will report. To learn that, it makes the same survey of the
// pull requests as the rule that is about to fire.
func (p *planner) record(in Input, outcomes []sm.Outcome) Records {
	r := Records{records{Planner: in.Stored.Planner, Refusals: p.countRefusals(&in, outcomes)}}
	in.Records.Refusals = r.Refusals
	for reason, numbers := range in.Stored.Reported {
		r.report(reason, numbers...)
	}
	if !p.isAllowed(&in) || in.Observed.isConfigUnknown() || !p.keepsStatus(&in) {
		return r
	}
	r.Planner = p.opts.Planner

	copiesFor := p.ruleNamed(p.table.Explain(in).Rule).copiesFor
	if copiesFor == nil {
		return r
	}
	w := p.survey(&in, copiesFor(&in))
	r.Refusals = w.refusals
	if len(r.Refusals) == 0 {
		r.Refusals = nil
	}
	// While a query is open, the survey has not seen everything, and would forget what still holds.
	if len(w.queries) == 0 {
		r.Reported = w.reported()
	}
	return r
}
