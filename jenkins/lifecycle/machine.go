package lifecycle

import "github.com/settle/settle/statemachine"

// Input is what one decision depends on.
type Input = statemachine.Input[Observed, Records]

// Machine is what [New] returns.
type Machine = statemachine.Machine[Observed, Records]

// The phases, in order, spelled as EDP's Jenkins operator spells them. Each is stored by a pass of
// its own, and none is ever left for an earlier one. Any other stored state, such as "failed", starts
// again from "installing".
const (
	phaseInstalling         statemachine.State = "installing"
	phaseCreated            statemachine.State = "created"
	phaseConfiguring        statemachine.State = "configuring"
	phaseConfigured         statemachine.State = "configured"
	phaseIntegrationStarted statemachine.State = "integration started"
	phaseReady              statemachine.State = "ready"
)

// The condition types that the machine publishes beside Ready, Reconciling and Stalled. A step whose action
// has yet to run, for example because the pass stopped before it, has the status Unknown.
const (
	// conditionPassword is True when the password Secret exists.
	conditionPassword = "PasswordReady"
	// conditionDeployment is True when the workload has finished its rollout.
	conditionDeployment = "DeploymentReady"
	// conditionURL is True when there is an address for API calls.
	conditionURL = "URLKnown"
	// conditionExternalURL is True when there is an address for people. No step waits for it.
	conditionExternalURL = "ExternalURLKnown"
	// conditionToken is True when the token Secret exists and has both its keys.
	conditionToken = "TokenReady"
	// conditionConfigured is True when the port Configure has finished.
	conditionConfigured = "Configured"
	// conditionExposed is True when the port Expose has finished.
	conditionExposed = "Exposed"
	// conditionIntegrated is True when the port Integrate has finished.
	conditionIntegrated = "Integrated"
)

// New returns the machine, which is safe for concurrent use. It refuses a negative duration.
func New(opts Options) (Machine, error) {
	p, err := newPolicy(opts)
	if err != nil {
		return Machine{}, err
	}
	table, err := statemachine.NewTable(p.facts(), p.rules())
	if err != nil {
		return Machine{}, err
	}
	table, err = table.WithFollowUps(followUps()...)
	if err != nil {
		return Machine{}, err
	}
	m := table.Machine()
	m.Record = p.record
	m.Types = []any{CreatePassword{}, MintToken{}, CallPort{}, RecheckPort{}, Report{}}
	return m, nil
}
