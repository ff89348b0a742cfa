package testenv

import (
	"fmt"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Event is one call of Events.Eventf.
type Event struct {
	// Name is that of the object which the event regards.
	Name                       string
	Type, Reason, Action, Note string
}

// Events is an event recorder that keeps events in memory. The zero value is
// ready, and safe for concurrent use.
type Events struct {
	mu     sync.Mutex
	events []Event
}

// Eventf records an event. Like the real recorder, it treats note as a format.
func (e *Events) Eventf(regarding, _ runtime.Object, eventtype, reason, action, note string, args ...any) {
	event := Event{Type: eventtype, Reason: reason, Action: action, Note: fmt.Sprintf(note, args...)}
	if object, ok := regarding.(metav1.Object); ok {
		event.Name = object.GetName()
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.events = append(e.events, event)
}

// All returns the events so far, in order.
func (e *Events) All() []Event {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.events)
}

// WithReason returns those of All that have this reason.
func (e *Events) WithReason(reason string) []Event {
	return slices.DeleteFunc(e.All(), func(event Event) bool { return event.Reason != reason })
}
