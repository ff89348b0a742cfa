// Package userconfig decides how to make an empty Jenkins the user's own: it applies configuration as code and
// Groovy scripts, restores a backup, runs seed jobs, and takes backups on a schedule.
//
// Jenkins' home is lost with its pod, so all progress is tied to the pod's UID. [Records] is the only memory, and
// must be stored in one write. The status that the machine shares with the base phase, which makes the pod, follows
// the records through the action [Publish].
//
// Package jenkinsio binds the machine to the resource of jenkinsci/kubernetes-operator.
package userconfig

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/settle/settle/requeue"
	"github.com/settle/settle/statemachine"
)

type (
	// Input is the input of one decision.
	Input = statemachine.Input[Observed, Records]
	// Machine is what [New] returns.
	Machine = statemachine.Machine[Observed, Records]
)

// Step is one part of the work on a pod.
type Step string

// The steps. Each waits for those before it, except that StepBackup holds nothing up when it fails, and goes ahead
// on a restored pod whenever an earlier step fails or waits.
const (
	StepCasC    Step = "CasC"
	StepGroovy  Step = "Groovy"
	StepRestore Step = "Restore"
	StepBackup  Step = "Backup"
	StepSeeds   Step = "Seeds"
)

// DefaultOrder returns the order of today's jenkinsci/kubernetes-operator.
func DefaultOrder() []Step { return []Step{StepCasC, StepGroovy, StepRestore, StepBackup, StepSeeds} }

// Order2019 returns that operator's order in 2019, with the restore moved first.
func Order2019() []Step { return []Step{StepRestore, StepSeeds, StepGroovy, StepCasC, StepBackup} }

// Options tune the machine. The zero value gives the defaults, and negative values are refused.
type Options struct {
	// Order lists each step once, with StepRestore before StepBackup and StepSeeds. Empty means [DefaultOrder].
	Order []Step
	// Backoff spaces the attempts at a step that fails; they never end. The default is 2 seconds, doubling to 5 minutes.
	Backoff requeue.Backoff
	// PollInterval is the time between two looks at a seed's build. A failed build is repeated, and a late mount is looked
	// at again, after twice that. The default is 5 seconds.
	PollInterval time.Duration
	// SeedBuilds is how many builds a seed gets until its inputs, the pod or Observed.Retry change. The default is 4.
	SeedBuilds int
	// SeedTimeout is how long a build may run before it counts as failed. Time in the queue does not count. The default
	// is 30 minutes.
	SeedTimeout time.Duration
	// RestartForRemovedSeeds consents to [RestartPod] when a seed leaves the spec. Without it the seed's jobs stay
	// until the pod is next replaced, and an event says so.
	RestartForRemovedSeeds bool
}

// policy is Options with the defaults filled in.
type policy Options

// New returns the machine, or an error that names the option at fault.
func New(opts Options) (Machine, error) {
	if min(opts.Backoff.Base, opts.Backoff.Max, opts.PollInterval, opts.SeedTimeout) < 0 || opts.SeedBuilds < 0 {
		return Machine{}, errors.New("userconfig: Backoff, PollInterval, SeedBuilds and SeedTimeout must not be negative")
	}
	p := policy(opts)
	p.Order = slices.Clone(p.Order)
	if len(p.Order) == 0 {
		p.Order = DefaultOrder()
	}
	if !slices.Equal(slices.Sorted(slices.Values(p.Order)), slices.Sorted(slices.Values(DefaultOrder()))) {
		return Machine{}, fmt.Errorf("userconfig: Order is %v, and must list each of %v once", p.Order, DefaultOrder())
	}
	for _, step := range p.Order[:slices.Index(p.Order, StepRestore)] {
		if step == StepBackup || step == StepSeeds {
			return Machine{}, fmt.Errorf("userconfig: Order has %s before Restore, where it would work on an empty Jenkins", step)
		}
	}
	p.Backoff.Base = cmp.Or(p.Backoff.Base, 2*time.Second)
	p.PollInterval = cmp.Or(p.PollInterval, 5*time.Second)
	p.SeedBuilds = cmp.Or(p.SeedBuilds, 4)
	p.SeedTimeout = cmp.Or(p.SeedTimeout, 30*time.Minute)

	table, err := p.table()
	if err != nil {
		return Machine{}, err
	}
	m := table.Machine()
	m.Record = p.record
	m.Decide = func(in Input) statemachine.Decision { return p.decide(table, in) }
	m.Types = []any{
		Publish{}, Label{}, CheckMount{}, Apply{}, GetLatest{}, RestoreBackup{}, Reload{}, ClearRecovery{}, TakeBackup{},
		DefineSeed{}, StartBuild{}, FollowBuild{}, RestartPod{}, DefineAgent{}, RemoveAgent{}, Cause{}, Build{}, int64(0),
	}
	return m, nil
}
