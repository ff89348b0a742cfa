package layer

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/internal/text"
	"github.com/settle/settle/statemachine"
)

// eventReason is the reason of every event, as in Burrito.
const eventReason = "Reconciliation"

type level int

const (
	silent level = iota
	normal
	warning
)

// note says why a layer waits. It is appended to a condition's message, which is also the memory
// that its event has been sent.
type note struct {
	level level
	text  string
	// detail may change without a new event.
	detail string
	// cause is an error. The first one stands for as long as the note does: errors often hold a port
	// or a request id, and storing each would wake the controller without end.
	cause string
}

// on returns a decision that adds the note to the condition, and sends it as an event if it is new.
func (n note) on(in *Input, c metav1.Condition) statemachine.Decision {
	const causeIntro = " -- first error: "
	var tail string
	if n.detail != "" {
		tail = " " + n.detail
	}
	cause := text.Cut(n.cause, 512)
	var told bool
	for _, stored := range in.Conditions {
		if _, rest, found := strings.Cut(stored.Message, n.text); found {
			told = true
			if _, first, found := strings.Cut(rest, causeIntro); found && cause != "" {
				cause = first
			}
		}
	}
	if cause != "" {
		tail += causeIntro + cause
	}
	var d statemachine.Decision
	if !told && n.level != silent {
		d.Events = []statemachine.Event{{Warning: n.level == warning, Reason: eventReason, Message: n.text + tail}}
	}
	c.Message += " " + n.text + tail
	d.Conditions = []metav1.Condition{c}
	return d
}

// short bounds a value that users control before it goes into a message.
func short(s string) string { return text.Cut(s, 256) }
