// Package pass is one reconcile pass, as a value that steps without doing I/O. Production, scenarios
// and the explorer all drive it, so what is tested is what runs.
//
// A driver looks at Step, makes that one request, and reports the answer through Observed, Did or
// Stored, until Step is Done. The usual way through is:
//
//	ObserveCached -> decide -> ObserveLive -> decide -> Do ... -> ObserveLive -> decide -> Store -> Done
//
// The actions of one decision are a round. observe.go, act.go and store.go take the three kinds of
// answer, and decide.go chooses the next request.
package pass

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/settle/settle/requeue"
	"github.com/settle/settle/statemachine"
)

// Step is the request that a pass waits for.
type Step uint8

// The steps.
const (
	ObserveCached Step = iota
	ObserveLive
	Do
	Store
	Done
)

// Observation is the answer to ObserveCached and ObserveLive. It has the fields of host.Observation.
type Observation[O, R any] struct {
	Observed   O
	Status     statemachine.Status[R]
	UID        types.UID
	Generation int64
	Gone       bool
	StatusRead bool
}

// Reporter is a host that stores reports.
type Reporter interface {
	// ReportDiffers says whether storing the report would change the object as it was last observed.
	ReportDiffers(report any) bool
}

// Transition is a stored change of state.
type Transition struct {
	From, To statemachine.State
	Reason   string
}

// Pass is a pass under way. Its zero value is not usable; call Start.
type Pass[O, R any] struct {
	Step Step
	// Action is what Do asks for, and Status is what Store asks for.
	Action statemachine.Action
	Status statemachine.Status[R]

	// In and Decision belong to the latest decision. The status in In follows each store.
	In       statemachine.Input[O, R]
	Decision statemachine.Decision

	// Ready says whose the stored Ready condition is. Set it before the first answer.
	Ready ReadyOwner

	// Reporter is nil unless the host stores the decision's Report.
	Reporter Reporter

	// Ending is complete at Done.
	Ending

	machine *statemachine.Machine[O, R]
	earlier Streak // what went wrong in the pass before this one

	live     bool  // the observation bypassed the cache
	halted   error // why no further action may start; nil if one may
	panicked *Failure

	attempted attempts
	// recorded counts the outcomes that the stored records reflect, and recording those that the
	// records in Status reflect.
	recorded, recording int
	// inherited counts the outcomes that come from an earlier pass. They are first in In.Outcomes.
	inherited int
	// startOver means that the decision lists an action that only an earlier pass has attempted.
	startOver bool
	// unsure describes a store that failed and may have landed all the same.
	unsure unsureStore[R]
	// storeMatters is the answer of outcomesChangeStatus for the store at hand, if Forget has
	// cleared what it is worked out from.
	storeMatters *bool

	round          round
	rounds         int
	failedRounds   int
	storeConflicts int
	wrote          bool // a write succeeded
	matchAlike     bool // see alike.go
}

// Ending is what a finished pass hands to its driver.
type Ending struct {
	// Result is when to run again. After a conflict it says now, and Timer is the decision's own wish.
	Result, Timer requeue.Result
	Events        []statemachine.Event
	// Transitions lists the changes of state that were stored.
	Transitions []Transition
	// Conflict means that a write lost a race, so the pass should be repeated without an error.
	Conflict bool
	// Err is nil unless the pass failed. Failures holds those parts of it that the object's owner
	// should hear of.
	Err      error
	Failures []Failure
	// Complete means that the pass tried all that the machine asked for. An earlier failure that is
	// not among Failures has then ended.
	Complete bool

	streak Streak
	// unstored means that the stored status may not reflect the outcomes yet.
	unstored bool
}

// Start readies the pass for its first request. The handover comes from the object's last pass.
func (p *Pass[O, R]) Start(m *statemachine.Machine[O, R], now time.Time, from *Handover[R]) {
	p.machine = m
	p.In.Now = wholeSeconds(now)
	if from != nil {
		p.inherit(from)
	}
}

// wholeSeconds is t as decisions see it.
func wholeSeconds(t time.Time) time.Time { return time.Unix(t.Unix(), 0).UTC() }

// Clone returns a pass that can step without affecting p.
func (p *Pass[O, R]) Clone() *Pass[O, R] {
	c := *p
	c.In.Outcomes = slices.Clip(c.In.Outcomes)
	c.Events = slices.Clip(c.Events)
	c.Transitions = slices.Clip(c.Transitions)
	c.Failures = slices.Clip(c.Failures)
	c.attempted = maps.Clone(c.attempted)
	return &c
}

// queueEvents adds the decision's events to those that will be sent, each once.
func (p *Pass[O, R]) queueEvents() {
	if len(p.Decision.Events) == 0 {
		return
	}
	queued := make(map[statemachine.Event]bool, len(p.Events))
	for _, e := range p.Events {
		queued[e] = true
	}
	for _, e := range p.Decision.Events {
		if !queued[e] {
			queued[e] = true
			p.Events = append(p.Events, e)
		}
	}
}
