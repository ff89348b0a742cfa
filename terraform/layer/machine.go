package layer

import "github.com/settle/settle/statemachine"

// Input is what one decision about a layer depends on.
type Input = statemachine.Input[Observed, Records]

// The states. Idle covers a layer that is up to date, and also one that is running, locked or misconfigured,
// which its condition IsRunning tells apart.
// PlanNeeded and ApplyNeeded last only while something keeps that run from being created. A pull request's
// layer stays ApplyNeeded, as it does in Burrito.
const (
	Idle              statemachine.State = "Idle"
	PlanNeeded        statemachine.State = "PlanNeeded"
	ApplyNeeded       statemachine.State = "ApplyNeeded"
	MaxRetriesReached statemachine.State = "MaxRetriesReached"
)

// The condition types, in the order in which every decision lists them.
const (
	ConditionIsRunning                   = "IsRunning"
	ConditionIsLastPlanTooOld            = "IsLastPlanTooOld"
	ConditionIsLastRelevantCommitPlanned = "IsLastRelevantCommitPlanned"
	ConditionHasLastPlanFailed           = "HasLastPlanFailed"
	ConditionIsApplyUpToDate             = "IsApplyUpToDate"
	ConditionIsSyncScheduled             = "IsSyncScheduled"
	ConditionHasLastRunReachedRetryLimit = "HasLastRunReachedRetryLimit"
)

// ApproveAnnotation is where users put a plan's sum to approve it. Messages name it, so a binding
// fills Observed.Approval from it.
const ApproveAnnotation = statemachine.KeyPrefix + "approve-plan"

// The annotations with which one layer overrules [Options]. Messages name them, so a binding fills
// Observed.HoldDrift and Observed.MaxChanges from them.
const (
	// HoldDriftAnnotation is "true" or "false". Any other value counts as "true".
	HoldDriftAnnotation = statemachine.KeyPrefix + "hold-drift"
	// MaxChangesAnnotation is a number or "unlimited". Any other value holds every plan.
	MaxChangesAnnotation = statemachine.KeyPrefix + "max-changes"
)

// New returns the machine. It refuses a negative option and an invalid default window, except
// that a pattern which no name can match is reported on the layers.
func New(opts Options) (none statemachine.Machine[Observed, Records], _ error) {
	if err := opts.validate(); err != nil {
		return none, err
	}
	p := newPolicy(opts)
	table, err := statemachine.NewTable(p.facts(), p.rules())
	if err != nil {
		return none, err
	}
	table, err = table.WithFollowUps(p.followUps()...)
	if err != nil {
		return none, err
	}
	m := table.Machine()
	m.Record = record
	m.Types = []any{CreateRun{}, DeleteRun{}, WithdrawRun{}, ReleaseLock{}, ClearSyncRequest{}, ReadSummary{}, Summary{}, Rival{}}
	return m, nil
}
