package userconfig

import "github.com/settle/settle/statemachine"

type (
	// Input is the input of one decision.
	Input = statemachine.Input[Observed, Records]
	// Machine is what [New] returns.
	Machine = statemachine.Machine[Observed, Records]
)

// The states. An ordinary backup does not change the state.
const (
	// stateWaiting is for the base phase or the pod.
	stateWaiting statemachine.State = "Waiting"
	// stateInvalid needs a change to the spec or to what it refers to.
	stateInvalid statemachine.State = "Invalid"
	// stateConfiguring applies configuration as code or scripts.
	stateConfiguring statemachine.State = "Configuring"
	// stateRestoring restores a backup.
	stateRestoring statemachine.State = "Restoring"
	// stateSeeding runs the seed jobs.
	stateSeeding statemachine.State = "Seeding"
	// stateComplete has only backups left to take.
	stateComplete statemachine.State = "Complete"
)

// The condition types, beside Ready, Reconciling and Stalled. Those of a step are True when it has nothing to do, and
// Unknown while the spec is invalid.
const (
	conditionPodReady      = "PodReady"
	conditionValid         = "Valid"
	conditionCasCApplied   = "CasCApplied"
	conditionGroovyApplied = "GroovyApplied"
	conditionRestored      = "Restored"
	conditionBackedUp      = "BackedUp"
	conditionSeeded        = "Seeded"
)

// New returns the machine, or an error that names the option at fault.
func New(opts Options) (Machine, error) {
	if err := opts.complete(); err != nil {
		return Machine{}, err
	}
	table, err := statemachine.NewTable(opts.facts(), opts.rules())
	if err != nil {
		return Machine{}, err
	}
	table, err = table.WithFollowUps(opts.followUps()...)
	if err != nil {
		return Machine{}, err
	}
	m := table.Machine()
	m.Record = opts.record
	m.Types = []any{
		Publish{}, Label{}, CheckMount{}, Apply{}, GetLatest{}, RestoreBackup{}, Reload{}, ClearRecovery{}, TakeBackup{},
		DefineSeed{}, StartBuild{}, FollowBuild{}, RestartPod{}, DefineAgent{}, RemoveAgent{}, Cause{}, Build{}, Confirmed{}, int64(0),
	}
	return m, nil
}

// view joins an input and the options, since nearly every function needs both. The table only reads a view. In
// Options.record its Records are a private copy, which the methods change.
type view struct {
	*Options
	Input
	// These two find a seed by its id, and an applied item by its identity. They are made on first use.
	seedsByID map[string]*Seed
	appliedAt map[Item]int
}

func (opts *Options) view(in Input) *view { return &view{Options: opts, Input: in} }
