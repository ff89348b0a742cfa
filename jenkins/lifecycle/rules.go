package lifecycle

import (
	"github.com/settle/settle/conditions"
	"github.com/settle/settle/requeue"
	sm "github.com/settle/settle/statemachine"
)

type (
	rule    = sm.Rule[Observed, Records]
	handler = func(Input, sm.Facts) sm.Decision
)

// rules lists the work in order. A step with an action has two rules: one asks for the action while the step's
// fact is Unknown, and one ends the pass while it is False. Once it is True, the later rules get their turn.
func (p policy) rules() []rule {
	return []rule{
		{Name: "leave alone", When: sm.True(deleting)},
		{Name: "start", When: sm.False(phaseKnown), State: phaseInstalling, Then: nextPhase},
		{Name: "finish installing", When: sm.True(atInstalling), State: phaseCreated, Then: nextPhase},

		{Name: "create the password", When: sm.Unknown(conditionPassword), Then: run(conditionPassword)},
		{Name: "wait for the password", When: sm.False(conditionPassword), Then: p.stopAt(conditionPassword)},
		{Name: "wait for the Deployment", When: falseOrUnknown(conditionDeployment), Then: p.stopAt(conditionDeployment)},
		{Name: "start configuring", When: sm.True(atCreated), State: phaseConfiguring, Then: nextPhase},

		{Name: "wait for an address", When: falseOrUnknown(conditionURL), Then: p.stopAt(conditionURL)},
		{Name: "mint the token", When: sm.Unknown(conditionToken), Then: run(conditionToken)},
		{Name: "wait for the token", When: sm.False(conditionToken), Then: p.stopAt(conditionToken)},
		{Name: "configure", When: sm.Unknown(conditionConfigured), Then: run(conditionConfigured)},
		{Name: "wait for Configure", When: sm.False(conditionConfigured), Then: p.stopAt(conditionConfigured)},
		{Name: "finish configuring", When: sm.True(atConfiguring), State: phaseConfigured, Then: nextPhase},
		{Name: "start integrating", When: sm.True(atConfigured), State: phaseIntegrationStarted, Then: nextPhase},

		{Name: "expose", When: sm.Unknown(conditionExposed), Then: run(conditionExposed)},
		{Name: "wait for Expose", When: sm.False(conditionExposed), Then: p.stopAt(conditionExposed)},
		{Name: "integrate", When: sm.Unknown(conditionIntegrated), Then: run(conditionIntegrated)},
		{Name: "wait for Integrate", When: sm.False(conditionIntegrated), Then: p.stopAt(conditionIntegrated)},
		{Name: "rest", State: phaseReady, Then: p.rest},
	}
}

func falseOrUnknown(fact string) sm.Guard { return sm.Any(sm.False(fact), sm.Unknown(fact)) }

// nextPhase ends the pass and asks for another at once, so that each phase is stored and others can see it.
func nextPhase(in Input, _ sm.Facts) sm.Decision {
	return sm.Decision{
		Conditions: conditions.MarkReconciling("Progressing", ""),
		Result:     requeue.At(in.Now, "next phase"),
	}
}

// run asks for the step's action.
func run(s step) handler {
	return func(in Input, _ sm.Facts) sm.Decision {
		return sm.Decision{
			Conditions: conditions.MarkReconciling("Progressing", ""),
			Actions:    []sm.Action{s.action(&in)},
		}
	}
}

// stopAt ends the pass at a step that waits or has failed, and says why in Ready. The decision does not list the
// failed action, so the pass returns no error, and the retry follows this timer and not the host's back-off.
func (p policy) stopAt(s step) handler {
	return func(in Input, facts sm.Facts) sm.Decision {
		finding := facts.Get(string(s))
		d := sm.Decision{
			Conditions: conditions.MarkReconciling(finding.Reason, finding.Message),
			Result:     requeue.After(in.Now, p.Wait, finding.Reason),
		}
		setback := in.Records.Setback
		var warn bool
		switch {
		case setback.Condition == string(s):
			// A repeated setback keeps its old time, so prefer that of this pass's own attempt.
			lastAttempt := setback.At
			if result, attempted := s.findAttempt(&in, in.Outcomes); attempted {
				lastAttempt = result.at
			}
			d.Result = requeue.After(lastAttempt, p.delay(setback), finding.Reason)
			warn = setback.Failures > 0
		case needsCorrecting(finding.Reason):
			d.Conditions = conditions.MarkStalled(finding.Reason, finding.Message)
			warn = true
		case finding.Reason == reasonUnreadable:
			warn = true
		}
		// An error's text may differ at each attempt, so only a new reason gets a new warning.
		stored, _ := conditions.Get(in.Conditions, finding.Type)
		if warn && stored.Reason != finding.Reason {
			d.Events = []sm.Event{{Warning: true, Reason: finding.Reason, Message: finding.Message}}
		}
		return d
	}
}

func needsCorrecting(reason string) bool {
	return reason == reasonInvalidURL || reason == reasonInvalidIngress || reason == reasonInvalidSecret
}

// rest ends a complete pass, and sets the timer for the next one.
func (p policy) rest(in Input, _ sm.Facts) sm.Decision {
	d := sm.Decision{
		Conditions: conditions.MarkReady("Available", ""),
		Result:     requeue.After(in.Now, p.Interval, "periodic check"),
	}
	if !in.Stored.Available {
		d.Events = []sm.Event{{Reason: "Available", Message: "every step has finished"}}
	}
	return d
}
