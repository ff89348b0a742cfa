package automation

import (
	"fmt"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/statemachine"
)

type rule = statemachine.Rule[Observed, statemachine.NoRecords]

const reasonNoPolicy = "PolicyNotFound"

func (opts Options) rules() []rule {
	is := statemachine.True
	not := statemachine.False
	return []rule{
		// All that is left to do is to release the jobs, which a follow-up does.
		{Name: "gone", When: is(factGone)},

		// A job that exists is accounted for first, whatever the spec and the policy have become since.
		{Name: "take over", When: is(factLaunchedByOriginal), Then: opts.takeOver},
		{Name: "commit a job", When: is(factUncommitted), State: stateLaunching, Then: opts.commitJob},
		{Name: "skip a taken name", When: is(factSlotTaken), Then: skipSlot},

		{Name: "add the owner", When: is(factPolicyNotOwner), Then: addOwner},
		{Name: "invalid", When: not(factSpecValid), State: stateInvalid, Then: invalid},
		{Name: "no policy", When: not(factPolicyFound), State: stateWaiting, Then: noPolicy},

		// A rerun comes before the policy's switch and the mode, since it overrides both.
		{Name: "rerun", When: is(factRerun), State: stateLaunching, Then: launchForAll(KindManual)},
		{Name: "policy disabled", When: is(factPolicyDisabled), State: stateIdle,
			Then: ready("PolicyDisabled", "the policy is disabled; only a rerun launches a job")},
		{Name: "launch once", When: is(factOnceDue), State: stateLaunching, Then: launchForAll(KindOnce)},
		{Name: "armed", When: is(factArmed), State: stateWatching, Then: ready("Armed", "the next violation launches one job")},
		{Name: "every event", When: is(factEveryEvent), State: stateWatching, Then: followEvents},
		{Name: "idle", State: stateIdle, Then: idle},
	}
}

func invalid(_ Input, facts statemachine.Facts) statemachine.Decision {
	why := facts.Get(factSpecValid)
	return statemachine.Decision{Conditions: conditions.MarkStalled(why.Reason, brief(why.Message))}
}

func noPolicy(in Input, _ statemachine.Facts) statemachine.Decision {
	message := fmt.Sprintf("spec.policyRef: there is no Policy %.253q in this namespace", in.Observed.Automation.PolicyRef)
	return statemachine.Decision{Conditions: conditions.MarkReconciling(reasonNoPolicy, message)}
}

func idle(in Input, _ statemachine.Facts) statemachine.Decision {
	mode := in.Observed.Automation.Mode
	var d statemachine.Decision
	switch mode {
	case ModeDisabled:
		d.Conditions = conditions.MarkReady("Disabled", "the mode is disabled; only a rerun launches a job")
	case ModeOnce:
		d.Conditions = conditions.MarkReady("Spent", "the one job has been launched; a change of the spec arms the next")
	default:
		d.Conditions = conditions.MarkStalled("UnknownMode",
			fmt.Sprintf("spec.mode %.63q is not once, everyEvent or disabled; only a rerun launches a job", mode))
	}
	return d
}

// ready returns the handler of a rule that has nothing to do.
func ready(reason, message string) func(Input, statemachine.Facts) statemachine.Decision {
	return func(Input, statemachine.Facts) statemachine.Decision {
		return statemachine.Decision{Conditions: conditions.MarkReady(reason, message)}
	}
}
