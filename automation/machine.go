package automation

import (
	"cmp"
	"fmt"
	"time"

	"github.com/settle/settle/requeue"
	"github.com/settle/settle/statemachine"
)

type (
	// Input is what a decision depends on. The machine has no records of the usual kind: its ledger
	// must change in one write with the spec, so it is part of [Automation].
	Input = statemachine.Input[Observed, statemachine.NoRecords]
	// Machine is the machine that [New] returns.
	Machine = statemachine.Machine[Observed, statemachine.NoRecords]
)

// The states.
const (
	// Waiting means that the policy does not exist.
	Waiting statemachine.State = "Waiting"
	// Watching means that the next violation launches a job.
	Watching statemachine.State = "Watching"
	// Launching means that a job is due, or exists and is not yet committed.
	Launching statemachine.State = "Launching"
	// Idle means that only a rerun request launches a job.
	Idle statemachine.State = "Idle"
	// Invalid means that no job can be made until the automation is corrected. Triggers are kept.
	Invalid statemachine.State = "Invalid"
)

// The condition types, beside Ready, Reconciling and Stalled. Each is True with a warning while it
// applies, and absent otherwise.
const (
	// ConditionLedgerDamaged means that the ledger is unreadable and counts as empty.
	ConditionLedgerDamaged = "LedgerDamaged"
	// ConditionEntriesDamaged means that an entry has an unreadable time and counts as absent.
	ConditionEntriesDamaged = "EntriesDamaged"
	// ConditionOutOfRange means that a number in the spec is too large to mean what it says.
	ConditionOutOfRange = "OutOfRange"
	// ConditionRerunIgnored means that the rerun annotation has a value that asks for nothing.
	ConditionRerunIgnored = "RerunIgnored"
)

// DefaultHold is what an Options.Hold of zero means.
const DefaultHold = time.Minute

// minHold leaves a second for rounding, and one for clock skew, after two passes of a third each.
const minHold = 6 * time.Second

// Options configures the machine. The zero value gives the defaults.
type Options struct {
	// Hold is how long a job keeps [Finalizer] after the last commit of its kind. It must be at least
	// 6 seconds and the same in every replica. Zero means [DefaultHold].
	Hold time.Duration
	// KeepSpec leaves the mode at once after its launch, for a spec that GitOps would restore. Any
	// later change of the spec then arms it again. By default the mode is set to disabled.
	KeepSpec bool
}

// New returns the machine. It fails on a Hold that is too short.
func New(opts Options) (Machine, error) {
	opts.Hold = cmp.Or(opts.Hold, DefaultHold)
	if opts.Hold < minHold {
		return Machine{}, fmt.Errorf("automation: Options.Hold is %s, and must be at least %s", opts.Hold, minHold)
	}
	table, err := statemachine.NewTable(facts(), opts.rules())
	if err != nil {
		return Machine{}, err
	}
	return Machine{
		Decide:      func(in Input) statemachine.Decision { return opts.complete(in, table.Decide(in)) },
		Table:       table,
		Types:       []any{ReadEvidence{}, Evidence{}, Launch{}, SetEntries{}, Commit{}, SetOwners{}, Release{}},
		RunWhenGone: true,
	}, nil
}

// complete adds what applies under every rule: reports, and the release of holds.
func (opts Options) complete(in Input, d statemachine.Decision) statemachine.Decision {
	attempt, attempted := firstAttempted(in, d.Actions)
	if attempted {
		d.Events = nil // they announce the actions' success
	}
	if attempted && attempt.Err == nil {
		// The write is needed a second time, as when a cluster recovers and relapses within the second.
		// A pass would skip it and go on to the actions that rely on it, so leave all to the next.
		d.Actions, d.Result = nil, requeue.After(in.Now, time.Second, "a write must be repeated")
	}
	// The original's rerun is recognised by the resource version, which storing a report would move.
	if d.Reason != ruleGone && d.Reason != ruleTakeOver {
		report(in, &d, attempt)
	}

	releases, wake := opts.releases(in)
	d.Result = requeue.Earliest(d.Result, wake)
	// Releases get a round of their own, so that neither kind of work stops or silences the other.
	if len(d.Actions) == 0 || attempted {
		d.Actions = append(releases, d.Actions...)
	}
	return d
}

func firstAttempted(in Input, actions []statemachine.Action) (statemachine.Outcome, bool) {
	for _, action := range actions {
		if o, ok := in.Outcome(action); ok {
			return o, true
		}
	}
	return statemachine.Outcome{}, false
}
