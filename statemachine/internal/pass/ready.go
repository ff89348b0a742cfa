package pass

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/internal/text"
)

// While a pass fails, the Ready condition carries the error, so that kubectl shows it:
//
//	the decision says True:  False, reason ActionFailed, "<action>: <error>"
//	otherwise:               the same reason, "<message>; the <name> controller failed: <action>: <error>"
//
// The first error of an action stays until that action stops failing. Errors often hold a port or a
// request id, and storing each new text would wake the controller again.

// maxOwnMessage leaves room for the error in a condition's message.
const maxOwnMessage = 24 << 10

// recovered is the reason of a Ready whose error has gone, and that no decision has restated.
const recovered = "Recovered"

// ReadyOwner works out whether a stored Ready condition is the machine's, for when a failing decision
// does not mention it. It may instead be that of a controller that embeds the machine.
type ReadyOwner struct {
	// Controller names the controller in the message. It may be empty.
	Controller string
	// Embedded means that another reconciler shares the conditions.
	Embedded bool
	// Stated means that some decision has listed Ready. Omitted means that one has left it out where a
	// machine with a Ready would list it. A driver carries both from pass to pass.
	Stated, Omitted bool
}

func (r *ReadyOwner) learn(decided []metav1.Condition) {
	if r.Stated || len(decided) == 0 {
		return
	}
	_, r.Stated = conditions.Get(decided, conditions.Ready)
	r.Omitted = !r.Stated
}

// learnAtRest notes a pass that ended well.
func (r *ReadyOwner) learnAtRest() { r.Omitted = !r.Stated }

func (r *ReadyOwner) owns(stored metav1.Condition, generation int64) bool {
	// The pass stamps each of its conditions with the generation.
	stamped := stored.ObservedGeneration > 0 || generation == 0
	return r.Stated || stamped && !r.Embedded && !r.Omitted
}

// lead stands before the error in a message.
func (r *ReadyOwner) lead() string {
	if r.Controller == "" {
		return "the controller failed: "
	}
	return "the " + r.Controller + " controller failed: "
}

// shownError splits a Ready condition's message into the machine's own part and the error, if any.
func (p *Pass[O, R]) shownError(ready metav1.Condition) (own, shown string) {
	if ready.Status == metav1.ConditionTrue {
		return ready.Message, ""
	}
	if strings.Contains(ready.Message, " controller failed: ") {
		own, shown, _ = strings.Cut(ready.Message, p.Ready.lead())
		return strings.TrimSuffix(own, "; "), shown
	}
	if ready.Reason == ActionFailed && p.Ready.owns(ready, p.In.Generation) {
		return "", ready.Message
	}
	return ready.Message, ""
}

// conditionsToStore returns the decision's conditions, with Ready showing the failures. Unless the
// pass is complete, an error that is shown already stays: nothing has proved it gone.
func (p *Pass[O, R]) conditionsToStore(failures []Failure, complete bool) []metav1.Condition {
	updates := p.Decision.Conditions
	stored, _ := conditions.Get(p.In.Conditions, conditions.Ready)
	if len(failures) == 0 && (stored.Type == "" || stored.Status == metav1.ConditionTrue) {
		return updates // the common case
	}
	var ready metav1.Condition
	if len(failures) > 0 {
		ready = p.readyWhileFailing(stored, failures)
	} else {
		ready = p.readyWithoutFailure(stored, complete)
	}
	if ready.Type == "" {
		return updates
	}
	return append(slices.Clip(updates), ready)
}

// readyWithoutFailure returns what overrules the decision's Ready, or the zero condition.
func (p *Pass[O, R]) readyWithoutFailure(stored metav1.Condition, complete bool) (none metav1.Condition) {
	_, shown := p.shownError(stored)
	if shown == "" {
		return none
	}
	decided, isDecided := lastReady(p.Decision.Conditions)
	switch {
	case complete && !isDecided:
		return conditions.Unknown(conditions.Ready, recovered, "the failure has ended")
	case complete || !isDecided || decided == conditions.Absent(conditions.Ready):
		return none
	case decided.Status == metav1.ConditionTrue:
		return stored
	}
	return p.withError(decided, shown)
}

// readyWhileFailing returns what overrules the decision's Ready, or the zero condition. It marks the
// failure that is shown already.
func (p *Pass[O, R]) readyWhileFailing(stored metav1.Condition, failures []Failure) (none metav1.Condition) {
	own, shown := p.shownError(stored)
	failure, errorText := failures[0], failures[0].Error()
	stillFails := slices.IndexFunc(failures, func(f Failure) bool { return strings.HasPrefix(shown, f.Subject+": ") })
	if stillFails >= 0 {
		failures[stillFails].Shown = true
		failure, errorText = failures[stillFails], shown
	}

	decided, isDecided := lastReady(p.Decision.Conditions)
	switch {
	case !isDecided:
	case decided == conditions.Absent(conditions.Ready):
		return none
	case decided.Status == metav1.ConditionTrue:
		return conditions.False(conditions.Ready, ActionFailed, errorText)
	case stillFails < 0 && strings.Contains(decided.Message, failure.Err.Error()):
		return none // the machine reports the error itself
	default:
		return p.withError(decided, errorText)
	}

	if stored.Type == "" || shown == "" && !p.Ready.owns(stored, p.In.Generation) {
		return none
	}
	stored.Message = own
	if stored.Status == metav1.ConditionTrue || slices.Contains([]string{ActionFailed, ObserveFailed, DecisionFailed, recovered}, stored.Reason) {
		stored = conditions.False(conditions.Ready, failure.Reason, "")
	}
	if stored.Reason == ObserveFailed {
		stored.Status = metav1.ConditionUnknown
	}
	return p.withError(stored, errorText)
}

func (p *Pass[O, R]) withError(ready metav1.Condition, errorText string) metav1.Condition {
	if ready.Message != "" {
		ready.Message = text.Cut(ready.Message, maxOwnMessage) + "; "
	}
	ready.Message += p.Ready.lead() + errorText
	return ready
}

// lastReady returns the update of Ready that counts.
func lastReady(updates []metav1.Condition) (metav1.Condition, bool) {
	for _, c := range slices.Backward(updates) {
		if c.Type == conditions.Ready {
			return c, true
		}
	}
	return metav1.Condition{}, false
}
