package userconfig

import (
	"slices"

	"github.com/settle/settle/statemachine"
)

type rule = statemachine.Rule[Observed, Records]

// rules lists the rules. The first whose guard holds fires.
func (opts *Options) rules() []rule {
	rules := []rule{
		{Name: "leave alone", When: statemachine.True(factDeleting)},
		// This comes before the checks of the pod and the spec and before every step, so that no trouble there stops
		// the backups. The farewell backup is even taken of a pod that is no longer ready.
		{Name: "back up", When: statemachine.True(factBackupDue), Then: takeBackup},
		{Name: "wait for the pod", When: statemachine.False(conditionPodReady), State: stateWaiting},
		{Name: "restore all the same", When: statemachine.All(statemachine.True(factOnlyRefused), statemachine.False(conditionRestored)),
			State: stateRestoring, Then: opts.runStep(StepRestore)},
		{Name: "refuse the spec", When: statemachine.False(conditionValid), State: stateInvalid},
	}
	for _, row := range opts.stepRows() {
		rules = append(rules, rule{Name: row.rule, When: statemachine.False(row.condition), State: row.state, Then: opts.runStep(row.step)})
	}
	return append(rules, rule{Name: "rest", State: stateComplete})
}

// stepRow gives a step its fact and its rule in the table.
type stepRow struct {
	step      Step
	rule      string
	condition string
	state     statemachine.State
}

// stepRows lists the steps in the chosen order. StepBackup is not among them, since no other step waits for it.
func (opts *Options) stepRows() []stepRow {
	rows := []stepRow{
		{StepCasC, "apply configuration as code", conditionCasCApplied, stateConfiguring},
		{StepGroovy, "run scripts", conditionGroovyApplied, stateConfiguring},
		{StepRestore, "restore", conditionRestored, stateRestoring},
		{StepSeeds, "run seed jobs", conditionSeeded, stateSeeding},
	}
	slices.SortFunc(rows, func(a, b stepRow) int { return slices.Index(opts.Order, a.step) - slices.Index(opts.Order, b.step) })
	return rows
}

func takeBackup(in Input, _ statemachine.Facts) statemachine.Decision {
	return statemachine.Decision{Actions: []statemachine.Action{in.Records.Pod.backupAction()}}
}

// runStep returns the handler of a step's rule. Each action is in a Try of its own, so that one seed's failure does not
// stop the next seed.
func (opts *Options) runStep(step Step) func(Input, statemachine.Facts) statemachine.Decision {
	return func(in Input, _ statemachine.Facts) statemachine.Decision {
		plan := opts.view(in).plan(step)
		d := statemachine.Decision{Result: plan.wake, Events: plan.events}
		for _, action := range slices.Concat(plan.actions, plan.withoutBackoff) {
			d.Actions = append(d.Actions, statemachine.Try{action})
		}
		return d
	}
}
