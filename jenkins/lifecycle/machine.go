// Package lifecycle decides how a Jenkins that something else deploys gets from nothing to ready, as
// the Jenkins operator of EPAM's EDP does: an admin password, a finished rollout, an API token, and then
// three steps that the host supplies, called ports.
//
// The phase reports progress and never selects the work: each pass repeats every step, also at ready.
// The package is pure. Package edp binds it to EDP's Jenkins resource.
package lifecycle

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/settle/settle/requeue"
	"github.com/settle/settle/statemachine"
)

// Input is what one decision depends on.
type Input = statemachine.Input[Observed, Records]

// Machine is what [New] returns.
type Machine = statemachine.Machine[Observed, Records]

// Options set the pace. A zero duration means its default, and a negative one is refused.
type Options struct {
	// Interval is the time between two passes over a ready resource. The default is a minute.
	Interval time.Duration
	// Wait is the time between two looks at something unfinished. The default is 30 seconds.
	Wait time.Duration
	// Backoff spaces the retries of a failing step, which never end. Base defaults to 2 seconds, and
	// Max to 30 seconds or Base, whichever is longer.
	Backoff requeue.Backoff
}

// policy is Options with the defaults filled in.
type policy Options

// New returns the machine, which is safe for concurrent use.
func New(opts Options) (Machine, error) {
	if min(opts.Interval, opts.Wait, opts.Backoff.Base, opts.Backoff.Max) < 0 {
		return Machine{}, errors.New("lifecycle: Interval, Wait and Backoff must not be negative")
	}
	p := policy{Interval: cmp.Or(opts.Interval, time.Minute), Wait: cmp.Or(opts.Wait, 30*time.Second)}
	p.Backoff.Base = cmp.Or(opts.Backoff.Base, 2*time.Second)
	p.Backoff.Max = cmp.Or(opts.Backoff.Max, max(30*time.Second, p.Backoff.Base))

	table, err := statemachine.NewTable(p.facts(), p.rules())
	if err != nil {
		return Machine{}, err
	}
	m := table.Machine()
	m.Record = p.record
	m.Types = []any{CreatePassword{}, MintToken{}, CallPort{}, RecheckPort{}, Report{}}
	m.Decide = func(in Input) statemachine.Decision {
		d := table.Decide(in)
		if in.Observed.Deleting {
			d.Conditions = nil
			return d
		}
		d.Events = slices.Concat(creations(&in), d.Events)
		return d
	}
	return m, nil
}

// creations announces the Secrets that this pass has made.
func creations(in *Input) (events []statemachine.Event) {
	for _, o := range in.Outcomes {
		if o.Err != nil {
			continue
		}
		switch a := o.Action.(type) {
		case CreatePassword:
			e := statemachine.Event{Reason: "PasswordCreated", Message: "created Secret " + a.Secret}
			if in.State != Created {
				e.Warning, e.Message = true, e.Message+" anew; Jenkins may still have the old password"
			}
			events = append(events, e)
		case MintToken:
			events = append(events, statemachine.Event{Reason: "TokenCreated", Message: "created Secret " + a.Secret})
		}
	}
	return events
}
