package lifecycle

import (
	"slices"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/requeue"
	sm "github.com/settle/settle/statemachine"
)

type (
	fact    = sm.Fact[Observed, Records]
	rule    = sm.Rule[Observed, Records]
	handler = func(Input, sm.Facts) sm.Decision
)

// The hidden facts.
const (
	deleting      = "Deleting"
	started       = "PhaseKnown"
	atInstalling  = "AtInstalling"
	atCreated     = "AtCreated"
	atConfiguring = "AtConfiguring"
	atConfigured  = "AtConfigured"
)

func (p policy) facts() []fact {
	hidden := func(name string, test func(Input) bool) fact {
		return fact{Name: name, Hidden: true, Test: func(in Input) sm.Finding {
			if test(in) {
				return sm.Yes("Yes", "")
			}
			return sm.No("No", "")
		}}
	}
	at := func(name string, phases ...sm.State) fact {
		return hidden(name, func(in Input) bool { return slices.Contains(phases, in.State) })
	}
	of := func(s step) fact {
		return fact{Name: string(s), Test: func(in Input) sm.Finding { return p.finding(s, &in) }}
	}
	return []fact{
		hidden(deleting, func(in Input) bool { return in.Observed.Deleting }),
		at(started, Installing, Created, Configuring, Configured, IntegrationStarted, Ready),
		at(atInstalling, Installing),
		at(atCreated, Created),
		at(atConfiguring, Configuring),
		at(atConfigured, Configured),
		of(ConditionPassword),
		{Name: ConditionDeployment, Test: func(in Input) sm.Finding { return in.Observed.Workload.rolledOut() }},
		{Name: ConditionURL, Test: func(in Input) sm.Finding { _, f := in.Observed.apiURL(); return f }},
		{Name: ConditionExternalURL, Test: func(in Input) sm.Finding { _, f := in.Observed.externalURL(); return f }},
		of(ConditionToken),
		of(ConditionConfigured),
		of(ConditionExposed),
		of(ConditionIntegrated),
	}
}

func (p policy) rules() []rule {
	due := func(name string, s step) rule { return rule{Name: name, When: sm.Unknown(string(s)), Then: s.ask} }
	held := func(name string, s step) rule { return rule{Name: name, When: sm.False(string(s)), Then: p.stop(s)} }
	unmet := func(name, fact string) rule {
		return rule{Name: name, When: sm.Any(sm.False(fact), sm.Unknown(fact)), Then: p.stop(step(fact))}
	}
	return []rule{
		{Name: "leave alone", When: sm.True(deleting)},
		{Name: "start", When: sm.False(started), State: Installing, Then: advance},
		{Name: "finish installing", When: sm.True(atInstalling), State: Created, Then: advance},
		due("create the password", ConditionPassword),
		held("wait for the password", ConditionPassword),
		unmet("wait for the Deployment", ConditionDeployment),
		{Name: "start configuring", When: sm.True(atCreated), State: Configuring, Then: advance},
		unmet("wait for an address", ConditionURL),
		due("mint the token", ConditionToken),
		held("wait for the token", ConditionToken),
		due("configure", ConditionConfigured),
		held("wait for Configure", ConditionConfigured),
		{Name: "finish configuring", When: sm.True(atConfiguring), State: Configured, Then: advance},
		{Name: "start integrating", When: sm.True(atConfigured), State: IntegrationStarted, Then: advance},
		due("expose", ConditionExposed),
		held("wait for Expose", ConditionExposed),
		due("integrate", ConditionIntegrated),
		held("wait for Integrate", ConditionIntegrated),
		{Name: "rest", State: Ready, Then: p.rest},
	}
}

func progressing() sm.Decision {
	return sm.Decision{Conditions: conditions.MarkReconciling("Progressing", "")}
}

// advance ends the pass, so that each phase is stored and others can see it.
func advance(in Input, _ sm.Facts) sm.Decision {
	d := progressing()
	d.Result = requeue.At(in.Now, "next phase")
	return d
}

func (s step) ask(in Input, _ sm.Facts) sm.Decision {
	action := s.action(&in)
	if call, ok := action.(CallPort); ok && steady(&in) {
		action = RecheckPort(call)
	}
	d := progressing()
	d.Actions = []sm.Action{action}
	return d
}

// stop ends the pass at a step that waits or has failed. It no longer asks for the action, so the pass
// returns a delay and no error.
func (p policy) stop(s step) handler {
	return func(in Input, facts sm.Facts) sm.Decision {
		c := facts.Get(string(s))
		d := sm.Decision{
			Conditions: conditions.MarkReconciling(c.Reason, c.Message),
			Result:     requeue.After(in.Now, p.Wait, c.Reason),
		}
		warn := c.Reason == unreadable
		if b := in.Records.Setback; b.Condition == string(s) {
			if a, ok := s.attempted(&in, in.Outcomes); ok {
				b.At = a.at
			}
			d.Result, warn = requeue.After(b.At, p.delay(b.Failures), c.Reason), b.Failures > 0
		} else if c.Reason == invalidURL || c.Reason == invalidIngress || c.Reason == invalidSecret {
			d.Conditions, warn = conditions.MarkStalled(c.Reason, c.Message), true
		}
		// An error's text may differ each time, so only a new reason is news.
		if stored, _ := conditions.Get(in.Conditions, c.Type); warn && stored.Reason != c.Reason {
			d.Events = []sm.Event{{Warning: true, Reason: c.Reason, Message: c.Message}}
		}
		return d
	}
}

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
