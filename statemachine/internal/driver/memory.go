package driver

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/internal/pass"
)

// Memory is what one object's passes hand on to each other. The zero value is that of an object
// whose last pass went well.
type Memory[R any] struct {
	handover *pass.Handover[R]
	uid      types.UID
	// failing counts, by subject, the passes in which something has failed without recovering.
	failing map[string]int
}

// IsZero reports whether the memory can be thrown away.
func (m *Memory[R]) IsZero() bool { return m.handover == nil && len(m.failing) == 0 }

// HasOutcomes reports whether the memory holds outcomes that are not stored yet.
func (m *Memory[R]) HasOutcomes() bool { return m.handover.HasOutcomes() }

// maxSubjects bounds the failures remembered for an object whose passes never complete.
const maxSubjects = 10_000

// note takes in a pass's failures, and returns those to report. An action's is reported the first
// time. A read or a store is reported the second time, because a single one is routine.
func (m *Memory[R]) note(uid types.UID, ending *pass.Ending) (report []pass.Failure) {
	if len(m.failing) == 0 && len(ending.Failures) == 0 {
		return nil
	}
	if uid != "" && m.uid != "" && uid != m.uid {
		m.failing = nil // They were another object's.
	}
	m.uid = cmp.Or(uid, m.uid)
	before := m.failing
	if ending.Complete || len(before) > maxSubjects {
		m.failing = nil
	} else {
		m.failing = maps.Clone(before)
	}
	for _, f := range ending.Failures {
		if m.failing == nil {
			m.failing = map[string]int{}
		}
		count := before[f.Subject] + 1
		if m.failing[f.Subject] == count {
			continue // another action with the same text
		}
		m.failing[f.Subject] = count
		routine := f.Reason == pass.ObserveFailed || f.Reason == pass.StoreFailed
		due := routine && count == 2 || !routine && count == 1
		if due && !f.Shown && !machineWarnsOf(f, ending.Events) {
			report = append(report, f)
		}
	}
	return report
}

func machineWarnsOf(f pass.Failure, events []statemachine.Event) bool {
	errorText := f.Err.Error()
	return slices.ContainsFunc(events, func(e statemachine.Event) bool { return e.Warning && strings.Contains(e.Message, errorText) })
}

// Warning is the event that tells an object's owner of a failure.
func Warning(f pass.Failure) statemachine.Event {
	return statemachine.Event{Warning: true, Reason: f.Reason, Message: f.Error()}
}
