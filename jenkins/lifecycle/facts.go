package lifecycle

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/conditions"
	sm "github.com/settle/settle/statemachine"
)

type fact = sm.Fact[Observed, Records]

// The hidden facts. The others are published, and have the names of the condition types.
const (
	deleting      = "Deleting"
	phaseKnown    = "PhaseKnown"
	atInstalling  = "AtInstalling"
	atCreated     = "AtCreated"
	atConfiguring = "AtConfiguring"
	atConfigured  = "AtConfigured"
	alreadyReady  = "AlreadyReady"
	secretCreated = "SecretCreated"
)

// The reasons of findings that a rule treats specially; see stopAt.
const (
	reasonUnreadable = "Unreadable"
	// No retry cures these three. Someone has to correct the resource, the Ingress or a Secret.
	reasonInvalidURL     = "InvalidURL"
	reasonInvalidIngress = "InvalidIngress"
	reasonInvalidSecret  = "InvalidSecret"
)

func (p policy) facts() []fact {
	return []fact{
		hiddenFact(deleting, func(in Input) bool { return in.Observed.Deleting }),
		phaseFact(phaseKnown, phaseInstalling, phaseCreated, phaseConfiguring, phaseConfigured, phaseIntegrationStarted, phaseReady),
		phaseFact(atInstalling, phaseInstalling),
		phaseFact(atCreated, phaseCreated),
		phaseFact(atConfiguring, phaseConfiguring),
		phaseFact(atConfigured, phaseConfigured),
		hiddenFact(alreadyReady, isAlreadyReady),
		hiddenFact(secretCreated, func(in Input) bool { return len(creationEvents(&in)) > 0 }),

		p.stepFact(conditionPassword),
		{Name: conditionDeployment, Test: func(in Input) sm.Finding { return in.Observed.Workload.rolledOut() }},
		{Name: conditionURL, Test: hasAPIURL},
		{Name: conditionExternalURL, Test: hasExternalURL},
		p.stepFact(conditionToken),
		p.stepFact(conditionConfigured),
		p.stepFact(conditionExposed),
		p.stepFact(conditionIntegrated),
	}
}

func hiddenFact(name string, holds func(Input) bool) fact {
	return fact{Name: name, Hidden: true, Test: func(in Input) sm.Finding {
		if holds(in) {
			return sm.Yes("Yes", "")
		}
		return sm.No("No", "")
	}}
}

// phaseFact is True while the stored state is one of the phases.
func phaseFact(name string, phases ...sm.State) fact {
	return hiddenFact(name, func(in Input) bool { return slices.Contains(phases, in.State) })
}

func (p policy) stepFact(s step) fact {
	return fact{Name: string(s), Test: func(in Input) sm.Finding { return p.finding(s, &in) }}
}

func hasAPIURL(in Input) sm.Finding {
	_, finding := in.Observed.apiURL()
	return finding
}

func hasExternalURL(in Input) sm.Finding {
	_, finding := in.Observed.externalURL()
	return finding
}

// isAlreadyReady reports whether the stored status is that of a complete pass over this generation. A host may
// store the conditions and the records in two writes, and crash between them, so both must say so.
func isAlreadyReady(in Input) bool {
	ready, _ := conditions.Get(in.Conditions, conditions.Ready)
	return in.State == phaseReady && in.Stored.Available &&
		ready.Status == metav1.ConditionTrue && ready.ObservedGeneration == in.Generation
}

// rolledOut is True when all the wanted replicas, and no others, run the latest version and are available.
func (w Workload) rolledOut() sm.Finding {
	wanted := int32(1)
	if w.Wanted != nil {
		wanted = *w.Wanted
	}
	switch {
	case w.Unreadable != "":
		return sm.Unsure(reasonUnreadable, "the Deployment cannot be read: "+w.Unreadable)
	case !w.Exists:
		return sm.No("DeploymentMissing", "waiting for the Deployment to be created")
	case wanted < 1:
		return sm.No("ScaledToZero", "the Deployment wants no replica")
	case w.ObservedGeneration < w.Generation:
		return sm.No("DeploymentNotReady", "waiting for the Deployment's latest change to be rolled out")
	case w.Total != wanted || w.Updated != wanted || w.Available != wanted:
		return sm.No("DeploymentNotReady", fmt.Sprintf(
			"waiting for the Deployment's replicas: %d wanted, %d in all, %d updated, %d available",
			wanted, w.Total, w.Updated, w.Available))
	}
	return sm.Yes("RolledOut", "")
}

// finding is True if the step is done, False if it waits or has failed, and Unknown if its action is due.
func (p policy) finding(s step, in *Input) sm.Finding {
	if finding, decided := s.findingFromSecrets(&in.Observed); decided {
		return finding
	}
	if result, attempted := s.findAttempt(in, in.Outcomes); attempted {
		return result.finding
	}
	// Until the next attempt is due, repeat what the pass that met the setback found: that step
	// did not finish, and the ports before it did. So an early pass calls nothing and writes nothing.
	setback := in.Records.Setback
	if p.isDelaying(in) {
		stoppedAt := step(setback.Condition)
		if s == stoppedAt {
			return sm.No(setback.Reason, setback.Message)
		}
		if s.port() != "" && s.comesBefore(stoppedAt) {
			return finished()
		}
	}
	return sm.Unsure("Pending", "")
}

// findingFromSecrets returns the step's finding if the Secrets decide it, so that its action need not or cannot run.
func (s step) findingFromSecrets(o *Observed) (_ sm.Finding, decided bool) {
	switch {
	case s == conditionPassword && o.Password.Exists, s == conditionToken && o.Token.usable():
		return sm.Yes("SecretExists", ""), true
	case s == conditionToken && o.Token.Exists:
		return sm.No(reasonInvalidSecret, "Secret "+o.Token.Name+" lacks a username or a password; delete it to have a token minted"), true
	case s == conditionToken && o.login().Incomplete:
		return sm.No(reasonInvalidSecret, "Secret "+o.login().Name+" lacks a username or a password"), true
	}
	return sm.Finding{}, false
}

// isDelaying reports whether the delay after the recorded setback is still running. A setback that is dated in the
// future comes from a process with a wrong clock. It delays nothing, as the wait could otherwise have any length.
func (p policy) isDelaying(in *Input) bool {
	setback := in.Records.Setback
	due := setback.At.Add(p.delay(setback))
	return !in.Now.Before(setback.At) && in.Now.Before(due)
}
