package pass

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"github.com/settle/settle/statemachine"
)

// An action that holds an attempt number, a time, NaN or a function never equals its last attempt.
// If it keeps failing, each decision seems to ask for something new, and the pass would go on trying
// it with no back-off. This file recognises such an action, so that it fails the pass like any other.
//
// Two actions are alike if they have one type and, digits aside, one text. That also describes
// "delete item 7" and "delete item 8", so the pass matches by likeness only once it has evidence:
// the machine gives two answers to one input, or a pass has used up its rounds on failures.

// suspectRounds is how many of a pass's maxRounds must have had a failure to count as that evidence. It is
// just under half, so that a machine is caught too if it puts a round that succeeds between its attempts.
const suspectRounds = maxRounds/2 - 1

var errUnstable = errors.New("the same input gives another action each time: remove the counter, time, NaN or function from it")

func alike(a, b statemachine.Action) bool {
	return reflect.TypeOf(a) == reflect.TypeOf(b) && withoutDigits(a.String()) == withoutDigits(b.String())
}

func withoutDigits(s string) string {
	return strings.Join(strings.FieldsFunc(s, unicode.IsDigit), "")
}

// lastFailure returns the outcome of the last action of this pass that failed, or nil.
func (p *Pass[O, R]) lastFailure() *statemachine.Outcome {
	if p.failedRounds == 0 {
		return nil
	}
	for i, o := range slices.Backward(p.In.Outcomes) {
		if o.Err != nil && i >= p.inherited {
			return &p.In.Outcomes[i]
		}
	}
	return nil
}

// failureReturnsInAnotherForm reports whether the plan retries the last failure under a new identity.
func (p *Pass[O, R]) failureReturnsInAnotherForm(plan []planned) bool {
	failed := p.lastFailure()
	if failed == nil || !slices.ContainsFunc(plan, func(s planned) bool { return alike(s.action, failed.Action) }) {
		return false
	}
	return p.earlier.failedAlike || p.decisionIsUnstable()
}

func (p *Pass[O, R]) decisionIsUnstable() bool {
	return !reflect.DeepEqual(p.machine.Decide(p.In).Actions, p.Decision.Actions)
}

// failedAlike returns the outcome of a failed action of which a is a changed form, or nil.
func (p *Pass[O, R]) failedAlike(a statemachine.Action) *statemachine.Outcome {
	if !p.matchAlike {
		return nil
	}
	for i, o := range slices.Backward(p.In.Outcomes) {
		if o.Err != nil && i >= p.inherited && alike(o.Action, a) {
			return &p.In.Outcomes[i]
		}
	}
	return nil
}

// addAlike notes the failure of an action whose text may change at each attempt. Its type serves as
// the subject, so that it is reported once.
func (w *work) addAlike(failed *statemachine.Outcome) {
	w.failedAlike = true
	if failed.Conflict() {
		w.conflict = true
		return
	}
	w.failures = append(w.failures, Failure{
		Reason:  ActionFailed,
		Subject: reflect.TypeOf(failed.Action).String(),
		Err:     fmt.Errorf("%s: %w", failed.Action, failed.Err),
	})
}

// explainTooManyRounds fails a pass that has used up its rounds without making progress.
func (p *Pass[O, R]) explainTooManyRounds(w *work) {
	failed := p.lastFailure()
	switch {
	case failed != nil && p.failedRounds >= suspectRounds:
		w.addAlike(failed)
	case p.decisionIsUnstable():
		w.addAlike(&statemachine.Outcome{Action: w.plan[0].action, Err: errUnstable})
	}
}
