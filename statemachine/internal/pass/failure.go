package pass

import (
	"github.com/settle/settle/statemachine"
)

// The reasons of a Failure, as they appear on Ready and in events.
const (
	ActionFailed   = "ActionFailed"
	ObserveFailed  = "ObserveFailed"
	StoreFailed    = "StoreFailed"
	DecisionFailed = "DecisionFailed"
)

// Failure is one thing that went wrong in a pass.
type Failure struct {
	Reason string
	// Subject says what failed, such as the action's text. Unlike the error's text, which may hold a
	// port or a request id, it is the same each time.
	Subject string
	Err     error
	// Shown means that the stored Ready condition told of it before this pass.
	Shown bool
}

func actionFailure(action statemachine.Action, err error) Failure {
	return Failure{Reason: ActionFailed, Subject: action.String(), Err: err}
}

func (f Failure) Error() string { return f.Subject + ": " + f.Err.Error() }

func (f Failure) Unwrap() error { return f.Err }

// MachinePanicked ends a pass whose Record or Decide has panicked. If Record had returned, and has
// seen new outcomes, its records are stored.
func (p *Pass[O, R]) MachinePanicked(err error) {
	failure := Failure{Reason: DecisionFailed, Subject: "the decision", Err: err}
	p.Ending = Ending{Events: p.Events, Transitions: p.Transitions, Err: failure, Failures: []Failure{failure}}
	p.halted = err
	// Outcomes are handed on once only. If they are what the machine cannot take, keeping them would
	// make every later pass panic too.
	p.handOnOutcomes = p.inherited == 0
	if p.Step == Done {
		return // a read or a store has failed already
	}
	if !p.hasUnrecordedWrites() {
		p.In.Records = p.In.Stored
	}
	p.storeWithoutDecision(p.Failures)
}
