package lifecycle

import (
	"slices"

	sm "github.com/settle/settle/statemachine"
)

type followUp = sm.FollowUp[Observed, Records]

func followUps() []followUp {
	aPortIsDue := sm.Any(sm.Unknown(conditionConfigured), sm.Unknown(conditionExposed), sm.Unknown(conditionIntegrated))
	return []followUp{
		{Name: "publish no conditions", When: sm.True(deleting), Then: dropConditions},
		{Name: "call ports without a live read", When: sm.All(sm.True(alreadyReady), aPortIsDue), Then: turnCallsIntoRechecks},
		{Name: "announce new Secrets", When: sm.All(sm.False(deleting), sm.True(secretCreated)), Then: announceSecrets},
	}
}

// dropConditions keeps the pass from writing to a resource that is being deleted. A host need not observe anything
// around such a resource, so the facts could also be wrong.
func dropConditions(_ Input, _ sm.Facts, d sm.Decision) sm.Decision {
	d.Conditions = nil
	return d
}

// turnCallsIntoRechecks saves the periodic pass its live reads. [RecheckPort] says what that costs.
func turnCallsIntoRechecks(_ Input, _ sm.Facts, d sm.Decision) sm.Decision {
	for i, action := range d.Actions {
		if call, ok := action.(CallPort); ok {
			d.Actions[i] = RecheckPort(call)
		}
	}
	return d
}

// announceSecrets puts the events for new Secrets before the rule's own, which is the order in which they happened.
func announceSecrets(in Input, _ sm.Facts, d sm.Decision) sm.Decision {
	d.Events = slices.Concat(creationEvents(&in), d.Events)
	return d
}

// creationEvents returns an event for each Secret that this pass has created.
func creationEvents(in *Input) []sm.Event {
	var events []sm.Event
	for _, outcome := range in.Outcomes {
		if outcome.Err != nil {
			continue
		}
		switch action := outcome.Action.(type) {
		case CreatePassword:
			event := sm.Event{Reason: "PasswordCreated", Message: "created Secret " + action.Secret}
			// The first password is created in the phase "created". In any other, it replaces a deleted one.
			if in.State != phaseCreated {
				event.Warning = true
				event.Message += " anew; Jenkins may still have the old password"
			}
			events = append(events, event)
		case MintToken:
			events = append(events, sm.Event{Reason: "TokenCreated", Message: "created Secret " + action.Secret})
		}
	}
	return events
}
