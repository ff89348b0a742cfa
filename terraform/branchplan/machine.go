package branchplan

import (
	"fmt"

	sm "github.com/settle/settle/statemachine"
)

// Input is what the machine decides on.
type Input = sm.Input[Observed, Records]

// The states of a primary. One that was never listed has none.
const (
	// statePlanning means that the copies follow the pull requests.
	statePlanning sm.State = "Planning"
	// stateBlocked means that the pull requests cannot be read or planned. The Ready condition says why.
	stateBlocked sm.State = "Blocked"
	// stateRemoving means that the primary wants no copies, and still has some.
	stateRemoving sm.State = "Removing"
	// stateIdle means that the primary wants no copies, and has none.
	stateIdle sm.State = "Idle"
)

// planner holds what the facts, the rules and the records share. It does not change after New.
type planner struct {
	opts  Options
	rules []rule
	table *sm.Table[Observed, Records]
}

// New returns the machine, or an error that names the option at fault. It also runs for a primary
// that is gone, to remove its copies. Its one condition is Ready.
func New(opts Options) (none sm.Machine[Observed, Records], _ error) {
	opts, err := opts.resolve()
	if err != nil {
		return none, fmt.Errorf("branchplan: %w", err)
	}
	p := &planner{opts: opts, rules: rules()}
	table, err := sm.NewTable(p.facts(), p.tableRules())
	if err != nil {
		return none, err
	}
	p.table, err = table.WithFollowUps(p.followUps()...)
	if err != nil {
		return none, err
	}

	m := p.table.Machine()
	m.Record = p.record
	m.RunWhenGone = true
	m.Types = []any{
		ListPullRequests{}, ListFiles{}, ListComments{}, AddComment{}, Create{}, Update{}, Delete{},
		ResetPlan{}, RequestPlan{}, PullRequests{}, Files{}, []Comment{}, int64(0),
		ReadPlan{}, PostResult{}, MarkPosted{}, StoredPlan{}, Postponed{}, Warn{},
	}
	return m, nil
}
