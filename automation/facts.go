package automation

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/statemachine"
)

type fact = statemachine.Fact[Observed, statemachine.NoRecords]

// The facts that choose a rule.
const (
	factGone               = "GoneOrDeleting"
	factLaunchedByOriginal = "LaunchedByOriginal"
	factUncommitted        = "JobUncommitted"
	factSlotTaken          = "SlotTaken"
	factPolicyNotOwner     = "PolicyNotOwner"
	factSpecValid          = "SpecValid"
	factPolicyFound        = "PolicyFound"
	factRerun              = "RerunDue"
	factPolicyDisabled     = "PolicyDisabled"
	factArmed              = "OnceArmed"
	factOnceDue            = "OnceDue"
	factEveryEvent         = "EveryEvent"
)

// The facts that only follow-ups ask about. The first two are about the actions of this pass.
const (
	factActionAttempted = "ActionAttempted"
	factActionFailed    = "ActionFailed"
	factSlowedDown      = "SlowedDown"
	factHoldRunning     = "HoldRunning"
	factHoldEnded       = "HoldEnded"
)

// facts are all hidden: the conditions are only those that the rules and the follow-ups set.
func (opts Options) facts() []fact {
	return []fact{
		inputFact(factGone, gone),
		observedFact(factLaunchedByOriginal, func(o *Observed) bool { return o.launchedByOriginal() != triggers{} }),
		observedFact(factUncommitted, func(o *Observed) bool {
			_, found := o.uncommitted()
			return found
		}),
		observedFact(factSlotTaken, func(o *Observed) bool {
			_, found := o.takenSlot()
			return found
		}),
		observedFact(factPolicyNotOwner, (*Observed).needsOwner),
		{Name: factSpecValid, Hidden: true, Test: specValid},
		observedFact(factPolicyFound, (*Observed).hasPolicy),
		inputFact(factRerun, func(in Input) bool {
			return in.Observed.Automation.rerunRequested() && waitsUntil(&in, KindManual).IsZero()
		}),
		observedFact(factPolicyDisabled, func(o *Observed) bool { return o.hasPolicy() && o.Policy.Disabled }),
		observedFact(factArmed, func(o *Observed) bool { return o.Automation.armed() }),
		inputFact(factOnceDue, func(in Input) bool {
			return in.Observed.Automation.armed() && in.Observed.violated() && waitsUntil(&in, KindOnce).IsZero()
		}),
		observedFact(factEveryEvent, func(o *Observed) bool { return o.Automation.Mode == ModeEveryEvent }),

		inputFact(factActionAttempted, func(in Input) bool { return len(in.Outcomes) > 0 }),
		inputFact(factActionFailed, func(in Input) bool { return slices.ContainsFunc(in.Outcomes, failed) }),
		{Name: factSlowedDown, Hidden: true, Test: slowedDown},
		inputFact(factHoldRunning, func(in Input) bool { return !opts.holds(in).nextEnd.IsZero() }),
		inputFact(factHoldEnded, func(in Input) bool { return len(opts.holds(in).ended) > 0 }),
	}
}

// inputFact returns a hidden fact that is True or False, and never Unknown.
func inputFact(name string, test func(Input) bool) fact {
	return fact{Name: name, Hidden: true, Test: func(in Input) statemachine.Finding { return finding(test(in)) }}
}

// observedFact is inputFact for a test that needs only the observation.
func observedFact(name string, test func(*Observed) bool) fact {
	return fact{Name: name, Hidden: true, Test: func(in Input) statemachine.Finding { return finding(test(&in.Observed)) }}
}

func finding(isTrue bool) statemachine.Finding {
	if isTrue {
		return statemachine.Yes("Observed", "")
	}
	return statemachine.No("Observed", "")
}

func gone(in Input) bool { return in.Gone || in.Observed.Automation.Deleting }

// failed leaves out a conflict, after which the pass repeats itself quietly.
func failed(o statemachine.Outcome) bool { return o.Err != nil && !o.Conflict() }

func (o *Observed) hasPolicy() bool { return o.Policy != nil && o.Automation.PolicyRef != "" }

func (o *Observed) violated() bool {
	return o.hasPolicy() && slices.ContainsFunc(o.Policy.Clusters, Cluster.violating)
}

// needsOwner reports whether the policy has yet to be made an owner of the automation. One that is
// being deleted never is: its user may have asked to orphan its dependents, and the garbage
// collector has then just removed the reference.
func (o *Observed) needsOwner() bool {
	if !o.hasPolicy() || o.Policy.Deleting {
		return false
	}
	isPolicy := func(ref metav1.OwnerReference) bool { return ref.UID == o.Policy.UID }
	return !slices.ContainsFunc(o.Automation.Owners, isPolicy)
}

func (a *Automation) rerunRequested() bool {
	return a.Rerun || a.RerunValue != nil && *a.RerunValue == "true"
}

// rerunIgnored reports whether the annotation has a value such as "True" or "yes", whose author
// probably expects a launch.
func (a *Automation) rerunIgnored() bool {
	return a.RerunValue != nil && *a.RerunValue != "true" && *a.RerunValue != "false"
}

// armed reports whether the mode is once and its launch is still to come. Where the spec is kept,
// the mode stays once afterwards, and the ledger then has the generation at which it was spent.
func (a *Automation) armed() bool {
	if a.Mode != ModeOnce {
		return false
	}
	counts, _ := a.ledger()
	spent := counts.Once.Generation != 0 && counts.Once.Generation == a.Generation && counts.Once.UID == a.UID
	return !spent
}

func specValid(in Input) statemachine.Finding {
	a := &in.Observed.Automation
	if in.Observed.Unreadable != "" {
		return statemachine.No("Unreadable", in.Observed.Unreadable)
	}
	if a.DelaySeconds < 0 {
		return statemachine.No("InvalidSpec", "spec.delayAfterRunSeconds is negative")
	}
	if _, err := a.definition(); err != nil {
		return statemachine.No("InvalidSpec", err.Error())
	}
	return statemachine.Yes("Valid", "")
}
