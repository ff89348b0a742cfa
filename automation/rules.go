package automation

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/statemachine"
)

type (
	fact = statemachine.Fact[Observed, statemachine.NoRecords]
	rule = statemachine.Rule[Observed, statemachine.NoRecords]
)

const (
	factGone        = "GoneOrDeleting"
	factServed      = "LaunchedByOriginal"
	factUncommitted = "JobUncommitted"
	factSlotTaken   = "SlotTaken"
	factUnowned     = "PolicyNotOwner"
	factValid       = "SpecValid"
	factPolicy      = "PolicyFound"
	factRerun       = "RerunRequested"
	factDisabled    = "PolicyDisabled"
	factArmed       = "OnceArmed"
	factViolated    = "Violated"
	factEveryEvent  = "EveryEvent"

	ruleGone     = "gone"
	ruleTakeOver = "take over"
)

func facts() []fact {
	return []fact{
		{Name: factGone, Hidden: true, Test: func(in Input) statemachine.Finding {
			return finding(in.Gone || in.Observed.Automation.Deleting)
		}},
		observedFact(factServed, func(o *Observed) bool { rerun, once := o.servedByOriginal(); return rerun || once }),
		observedFact(factUncommitted, func(o *Observed) bool { _, found := o.uncommitted(); return found }),
		observedFact(factSlotTaken, func(o *Observed) bool { _, found := o.takenSlot(); return found }),
		observedFact(factUnowned, (*Observed).unowned),
		{Name: factValid, Hidden: true, Test: specValid},
		observedFact(factPolicy, (*Observed).hasPolicy),
		observedFact(factRerun, func(o *Observed) bool { return o.Automation.Rerun }),
		observedFact(factDisabled, func(o *Observed) bool { return o.hasPolicy() && o.Policy.Disabled }),
		observedFact(factArmed, func(o *Observed) bool { return o.Automation.armed() }),
		observedFact(factViolated, func(o *Observed) bool {
			return o.hasPolicy() && slices.ContainsFunc(o.Policy.Clusters, Cluster.violating)
		}),
		observedFact(factEveryEvent, func(o *Observed) bool { return o.Automation.Mode == ModeEveryEvent }),
	}
}

func (opts Options) rules() []rule {
	is, not := statemachine.True, statemachine.False
	return []rule{
		{Name: ruleGone, When: is(factGone)},
		{Name: ruleTakeOver, When: is(factServed), Then: opts.takeOver},
		{Name: "commit a job", When: is(factUncommitted), State: Launching, Then: opts.absorb},
		{Name: "skip a taken name", When: is(factSlotTaken), Then: skip},
		{Name: "add the owner", When: is(factUnowned), Then: adopt},
		{Name: "invalid", When: not(factValid), State: Invalid, Then: invalid},
		{Name: "no policy", When: not(factPolicy), State: Waiting, Then: noPolicy},
		{Name: "rerun", When: is(factRerun), State: Launching, Then: launchForAll(KindManual)},
		{Name: "policy disabled", When: is(factDisabled), State: Idle, Then: ready("PolicyDisabled", "the policy is disabled; only a rerun launches a job")},
		{Name: "launch once", When: statemachine.All(is(factArmed), is(factViolated)), State: Launching, Then: launchForAll(KindOnce)},
		{Name: "armed", When: is(factArmed), State: Watching, Then: ready("Armed", "the next violation launches one job")},
		{Name: "every event", When: is(factEveryEvent), State: Watching, Then: followEvents},
		{Name: "idle", State: Idle, Then: idle},
	}
}

func observedFact(name string, test func(*Observed) bool) fact {
	return fact{Name: name, Hidden: true, Test: func(in Input) statemachine.Finding { return finding(test(&in.Observed)) }}
}

func finding(holds bool) statemachine.Finding {
	if holds {
		return statemachine.Yes("Observed", "")
	}
	return statemachine.No("Observed", "")
}

func (o *Observed) hasPolicy() bool { return o.Policy != nil && o.Automation.PolicyRef != "" }

// unowned leaves out a policy that is being deleted: it may have just orphaned the automation.
func (o *Observed) unowned() bool {
	return o.hasPolicy() && !o.Policy.Deleting &&
		!slices.ContainsFunc(o.Automation.Owners, func(ref metav1.OwnerReference) bool { return ref.UID == o.Policy.UID })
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

func invalid(_ Input, facts statemachine.Facts) statemachine.Decision {
	why := facts.Get(factValid)
	return statemachine.Decision{Conditions: conditions.MarkStalled(why.Reason, brief(why.Message))}
}

func noPolicy(in Input, _ statemachine.Facts) statemachine.Decision {
	message := fmt.Sprintf("spec.policyRef: there is no Policy %.253q in this namespace", in.Observed.Automation.PolicyRef)
	return statemachine.Decision{Conditions: conditions.MarkReconciling(reasonNoPolicy, message)}
}

func idle(in Input, facts statemachine.Facts) statemachine.Decision {
	switch mode := in.Observed.Automation.Mode; mode {
	case ModeDisabled:
		return ready("Disabled", "the mode is disabled; only a rerun launches a job")(in, facts)
	case ModeOnce:
		return ready("Spent", "the one job has been launched; a change of the spec arms the next")(in, facts)
	default:
		return statemachine.Decision{Conditions: conditions.MarkStalled("UnknownMode",
			fmt.Sprintf("spec.mode %.63q is not once, everyEvent or disabled; only a rerun launches a job", mode))}
	}
}

func ready(reason, message string) func(Input, statemachine.Facts) statemachine.Decision {
	return func(Input, statemachine.Facts) statemachine.Decision {
		return statemachine.Decision{Conditions: conditions.MarkReady(reason, message)}
	}
}
