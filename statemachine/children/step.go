package children

import (
	"fmt"
	"time"

	"github.com/settle/settle/internal/text"
	"github.com/settle/settle/requeue"
	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/internal/family"
)

// RunStep is the action that calls the function of a [Step]. A machine that plans children by itself performs it.
type RunStep struct {
	Name string `json:"name"`
	// Key is a digest of that in [AgainFor], or empty.
	Key string `json:"key,omitempty"`
	// Optional is the step's option.
	Optional bool `json:"optional,omitempty"`
}

// String names the step.
func (r RunStep) String() string { return "run the step " + r.Name }

func (r RunStep) id() family.ID { return family.ID{Type: family.TypeStep, Name: r.Name, For: r.Key} }

func (c *Child) runStep() RunStep {
	return RunStep{Name: c.name, Key: c.againKey, Optional: c.optional}
}

// retryStep paces an optional step. Any other step that fails fails the pass, which has its own back-off.
var retryStep = requeue.Backoff{Base: 2 * time.Second, Max: 10 * time.Minute}

func (p *planner) judgeStep(n *node) {
	action := n.runStep()
	entry, isRecorded := p.entryWith(action.id())
	retryAt := entry.At.Add(retryStep.Delay(entry.Failures))
	wait, isUnderWay := family.Awaited(p.Outcomes, action)
	switch {
	case isRecorded && entry.Outcome != family.Failed:
		n.progress = ready
	case n.isStalled() || p.mustWait(n):
	case isUnderWay:
		n.set(waiting, family.ReasonProgressing, wait.Why)
		p.wake = requeue.Earliest(p.wake, requeue.At(wait.Until, "another look at the step "+n.name))
	case isRecorded && n.optional && p.Now.Before(retryAt):
		n.set(stuck, family.ReasonStepFailed, entry.Message)
		p.wake = requeue.Earliest(p.wake, requeue.At(retryAt, "another try at the step "+n.name))
		hasJustFailed := !p.Now.After(entry.At)
		if hasJustFailed && entry.Failures == 1 {
			p.warn(family.ReasonStepFailed, fmt.Sprintf("the optional step %s has failed, and will be tried again: %s", n.name, entry.Message))
		}
	default:
		p.change(n, action, "it has yet to succeed")
	}
}

// entryAfter returns the record of a step after an attempt, and false if the attempt leaves no record.
func (r RunStep) entryAfter(stored Records, attempt statemachine.Outcome) (family.Entry, bool) {
	if attempt.Err == nil {
		return family.Entry{ID: r.id()}, true
	}
	if _, isUnderWay := family.AsNotYet(attempt.Err); isUnderWay {
		return family.Entry{}, false
	}
	entry, isRecorded := family.Find(stored, r.id())
	if !isRecorded {
		entry = family.Entry{ID: r.id(), Outcome: family.Failed}
	}
	earlier := family.Streak{Tries: entry.Failures, Trouble: entry.Message}
	failures := earlier.After(text.Cut(attempt.Err.Error(), longestMessage))
	entry.Failures = failures.Tries
	entry.Message = failures.Trouble
	entry.At = attempt.At.UTC()
	return entry, r.Optional && entry.Outcome == family.Failed
}
