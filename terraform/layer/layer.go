// Package layer decides whether a Terraform directory needs a plan, an apply or nothing.
//
// It follows the TerraformLayer controller of Burrito (github.com/padok-team/burrito), and adds
// approval of a single plan, and holds for plans that delete, change too much or only undo drift. It
// runs no Terraform: it asks for a run with [CreateRun], and learns the result from what the runner
// recorded on the layer.
//
// The machine is pure and fits any CRD. Package burrito binds it to Burrito's.
package layer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/settle/settle/internal/own"
	"github.com/settle/settle/statemachine"
)

// Input is what one decision about a layer depends on.
type Input = statemachine.Input[Observed, Records]

// Machine is what [New] returns.
type Machine = statemachine.Machine[Observed, Records]

// The states. There is none for a run under way: the layer is Idle, and IsRunning is True.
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
const ApproveAnnotation = own.Prefix + "approve-plan"

// The annotations with which one layer overrules [Options]. Messages name them, so a binding fills
// Observed.HoldDrift and Observed.MaxChanges from them.
const (
	// HoldDriftAnnotation is "true" or "false". Any other value counts as "true".
	HoldDriftAnnotation = own.Prefix + "hold-drift"
	// MaxChangesAnnotation is a number or "unlimited". Any other value holds every plan.
	MaxChangesAnnotation = own.Prefix + "max-changes"
)

// Options apply to all layers. The zero value has Burrito's defaults.
type Options struct {
	// Drift is the age at which a plan is made again. Zero means four hours.
	Drift time.Duration
	// Wait is the longest sleep while a run or a lock is in the way. Zero means five seconds.
	Wait time.Duration
	// OnError is the delay after a failure. Zero means ten seconds.
	OnError time.Duration
	// MaxRetries is the default of Settings.MaxRetries; nil means 5. Give it the value that
	// whatever executes the runs has, or their failures never count as final.
	MaxRetries *int
	// NonDestructiveApply turns the delete guard on wherever Settings do not say.
	NonDestructiveApply bool
	// HoldDrift applies a plan automatically only if the layer's code has changed since the last apply,
	// or there has been none. Any other plan waits for an approval.
	HoldDrift bool
	// MaxChanges is the most resources that a plan may change and still be applied automatically. A
	// replacement counts as two. Nil means no limit.
	MaxChanges *int
	// DefaultWindows follow the windows of every repository.
	DefaultWindows []Window
}

// policy is Options with the defaults filled in.
type policy struct {
	drift, wait, onError time.Duration
	maxRetries           int
	guard, holdDrift     bool
	maxChanges           *int
	windows              []Window
	table                *statemachine.Table[Observed, Records]
}

// New returns the machine. It refuses a negative option and an invalid default window, except
// that a pattern which no name can match is reported on the layers.
func New(opts Options) (Machine, error) {
	p := &policy{
		drift:      cmp.Or(opts.Drift, 4*time.Hour),
		wait:       cmp.Or(opts.Wait, 5*time.Second),
		onError:    cmp.Or(opts.OnError, 10*time.Second),
		maxRetries: setting(opts.MaxRetries, nil, 5),
		guard:      opts.NonDestructiveApply,
		holdDrift:  opts.HoldDrift,
	}
	var errs []error
	if opts.MaxChanges != nil {
		limit := *opts.MaxChanges
		p.maxChanges = &limit
		if limit < 0 {
			errs = append(errs, errors.New("layer: Options.MaxChanges is negative"))
		}
	}
	for i, value := range []int64{int64(p.drift), int64(p.wait), int64(p.onError), int64(p.maxRetries)} {
		if value < 0 {
			errs = append(errs, fmt.Errorf("layer: Options.%s is negative", []string{"Drift", "Wait", "OnError", "MaxRetries"}[i]))
		}
	}
	for i, w := range opts.DefaultWindows {
		for _, fault := range w.refusals() {
			errs = append(errs, fmt.Errorf("layer: Options.DefaultWindows[%d]: %s", i, fault))
		}
		w.Layers, w.Actions = slices.Clone(w.Layers), slices.Clone(w.Actions)
		p.windows = append(p.windows, w)
	}
	var err error
	p.table, err = statemachine.NewTable(p.facts(), p.rules())
	if err := errors.Join(append(errs, err)...); err != nil {
		return Machine{}, err
	}
	return Machine{
		Decide: p.decide,
		Record: record,
		Table:  p.table,
		Types:  []any{CreateRun{}, DeleteRun{}, ClearSyncRequest{}, ReadSummary{}, Summary{}, Rival{}},
	}, nil
}
