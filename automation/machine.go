package automation

import "github.com/settle/settle/statemachine"

// Input is what a decision depends on. The machine has no records of the usual kind: its ledger
// must change in one write with the spec, so it is part of [Automation].
type Input = statemachine.Input[Observed, statemachine.NoRecords]

// The states.
const (
	// stateWaiting means that the policy does not exist.
	stateWaiting statemachine.State = "Waiting"
	// stateWatching means that the next violation launches a job.
	stateWatching statemachine.State = "Watching"
	// stateLaunching means that a job is due, or exists and is not yet committed.
	stateLaunching statemachine.State = "Launching"
	// stateIdle means that only a rerun request launches a job.
	stateIdle statemachine.State = "Idle"
	// stateInvalid means that no job can be made until the automation is corrected. Triggers are kept.
	stateInvalid statemachine.State = "Invalid"
)

// The condition types, beside Ready, Reconciling and Stalled. Each is True with a warning while it
// applies, and absent otherwise.
const (
	// conditionLedgerDamaged means that the ledger is unreadable and counts as empty.
	conditionLedgerDamaged = "LedgerDamaged"
	// conditionEntriesDamaged means that an entry has an unreadable time and counts as absent.
	conditionEntriesDamaged = "EntriesDamaged"
	// conditionOutOfRange means that a number in the spec is too large to mean what it says.
	conditionOutOfRange = "OutOfRange"
	// conditionRerunIgnored means that the rerun annotation is neither "true" nor "false".
	conditionRerunIgnored = "RerunIgnored"
)

// New returns the machine. It fails on a Hold that is too short.
func New(opts Options) (none statemachine.Machine[Observed, statemachine.NoRecords], _ error) {
	opts, err := opts.withDefaults()
	if err != nil {
		return none, err
	}
	table, err := statemachine.NewTable(opts.facts(), opts.rules())
	if err != nil {
		return none, err
	}
	table, err = table.WithFollowUps(opts.followUps()...)
	if err != nil {
		return none, err
	}
	machine := table.Machine()
	machine.Types = []any{ReadEvidence{}, Evidence{}, Launch{}, SetEntries{}, Commit{}, SetOwners{}, Release{}}
	// The jobs of a deleted automation still have a finalizer to remove.
	machine.RunWhenGone = true
	// A cluster may recover and relapse within one pass, and so need the same entry written twice. The
	// commit that relies on the second write must then wait for the next pass.
	machine.EndOnRepeat = true
	return machine, nil
}
