package userconfig

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/requeue"
	"github.com/settle/settle/statemachine"
)

const (
	reasonPending        = "Pending"
	reasonInvalid        = "InvalidSpec"
	reasonSeedFailed     = "SeedFailed"
	reasonBackupsMissing = "BackupsMissing"
	reasonBackupSpoiled  = "BackupSpoiled"
	reasonSeedQueued     = "SeedQueued"
	reasonAgentNotReady  = "AgentNotReady"
	reasonAgentFailed    = "AgentFailed"
	reasonBadRecords     = "InvalidRecords"
)

// How bad it is when a condition is False for a reason.
const (
	underWay = iota
	failing
	stalled
)

func severity(reason string) int {
	switch reason {
	case reasonPending, ReasonNotMounted, reasonSeedQueued, reasonAgentNotReady:
		return underWay
	case reasonInvalid, reasonSeedFailed, reasonBackupsMissing, reasonBackupSpoiled, reasonBadRecords, reasonAgentFailed:
		return stalled
	}
	return failing
}

// stage is where one step stands, and what it would do if it were its turn.
type stage struct {
	statemachine.Finding
	actions []statemachine.Action
	// aside holds actions that have no back-off in the records. They may be asked for at every pass for good, so a
	// backup that is due does not wait for them.
	aside  []statemachine.Action
	events []statemachine.Event
	wake   requeue.Result
}

func (s *stage) done() bool { return s.Status == metav1.ConditionTrue }

// writes reports whether the step has more to do now than look.
func (s *stage) writes() bool {
	return slices.ContainsFunc(s.actions, func(a statemachine.Action) bool {
		_, query := a.(statemachine.Query)
		return !query
	})
}

func finished(reason, message string) stage { return stage{Finding: statemachine.Yes(reason, message)} }

func pending(a statemachine.Action) stage {
	return stage{Finding: statemachine.No(reasonPending, "next: "+a.String()), actions: []statemachine.Action{a}}
}

// unknownPhase holds a step whose record has a value that this release does not write. To start over could restore a
// backup over later work, or repeat a build.
func unknownPhase(of, phase string) stage {
	return stage{Finding: statemachine.No(reasonBadRecords, fmt.Sprintf(
		"the stored records give %s the unknown phase %.40q; correct them, or replace the pod", of, phase))}
}

// stage is for every step but StepBackup, which has no end.
func (v *view) stage(step Step) stage {
	switch step {
	case StepRestore:
		return v.restoreStage()
	case StepSeeds:
		return v.seedsStage()
	}
	return v.fileStage(step)
}

// attempt asks for the action, unless a failure under the key still holds it back.
func (v *view) attempt(key string, a statemachine.Action) stage {
	s := pending(a)
	if f, failed := v.Records.Pod.Failures[key]; failed {
		s.Finding = statemachine.No(f.Reason, f.Message)
		if next := v.retryAt(f); next.After(v.Now) {
			s.actions, s.wake = nil, requeue.At(next, "retry")
		}
	}
	return s
}

func (v *view) retryAt(f Failure) time.Time {
	delay := v.Backoff.Delay(f.Count)
	if f.Reason == ReasonNotMounted {
		delay = min(delay, 2*v.PollInterval)
	}
	return f.At.Add(delay)
}
