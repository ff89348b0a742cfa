package automation

import (
	"fmt"
	"math"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/settle/settle/automation/internal/wire"
	"github.com/settle/settle/conditions"
	"github.com/settle/settle/internal/text"
	"github.com/settle/settle/statemachine"
)

const (
	reasonNoPolicy = "PolicyNotFound"
	reasonFailed   = "ActionFailed"
)

// report adds the conditions that any rule may need, and an event for each condition that changes.
func report(in Input, d *statemachine.Decision, failure statemachine.Outcome) {
	if failure.Err != nil && !failure.Conflict() {
		d.Conditions = conditions.MarkReconciling(reasonFailed, failureMessage(in, failure))
	}
	if ready, ok := conditions.Get(d.Conditions, conditions.Ready); ok && in.Changes(ready) {
		// A policy that arrives after its automation is ordinary.
		warn := ready.Status != metav1.ConditionTrue && ready.Reason != reasonNoPolicy
		d.Events = append(d.Events, statemachine.Event{Warning: warn, Reason: ready.Reason, Message: ready.Message})
	}

	a := &in.Observed.Automation
	reportOddity(in, d, ConditionLedgerDamaged, a.ledgerDamage())
	reportOddity(in, d, ConditionEntriesDamaged, a.entriesDamage())
	reportOddity(in, d, ConditionOutOfRange, a.hugeNumbers())
	// Recorded decisions that know nothing of this condition must stay as they are.
	_, wasIgnored := conditions.Get(in.Conditions, ConditionRerunIgnored)
	if wasIgnored || a.IgnoredRerun != nil {
		reportOddity(in, d, ConditionRerunIgnored, a.rerunIgnored())
	}
}

// reportOddity sets a condition, with a warning when it changes. An empty message removes it.
func reportOddity(in Input, d *statemachine.Decision, name, message string) {
	if message == "" {
		d.Conditions = append(d.Conditions, conditions.Absent(name))
		return
	}
	c := conditions.True(name, name, brief(message))
	d.Conditions = append(d.Conditions, c)
	if in.Changes(c) {
		d.Events = append(d.Events, warning(c.Reason, c.Message))
	}
}

func (a *Automation) rerunIgnored() string {
	if a.IgnoredRerun == nil {
		return ""
	}
	return fmt.Sprintf(`the annotation %s is %.63q, and only exactly "true" launches a job`, wire.RerunAnnotation, *a.IgnoredRerun)
}

// failureMessage keeps the stored text while the same action fails. Errors often hold a port or a
// request id, and storing each would wake the controller past its back-off.
func failureMessage(in Input, failure statemachine.Outcome) string {
	prefix := failure.Action.String() + ": "
	if stored, _ := conditions.Get(in.Conditions, conditions.Ready); stored.Reason == reasonFailed && strings.HasPrefix(stored.Message, prefix) {
		return stored.Message
	}
	return brief(prefix + failure.Err.Error())
}

func (a *Automation) ledgerDamage() string {
	if _, err := a.ledger(); err != nil {
		return "the ledger of launches is unreadable and counts as empty: " + err.Error()
	}
	return ""
}

func (a *Automation) entriesDamage() string {
	var damaged []string
	for cluster, entry := range a.Entries {
		if _, _, ok := entry.times(); !ok {
			damaged = append(damaged, cluster)
		}
	}
	if len(damaged) == 0 {
		return ""
	}
	message := fmt.Sprintf("status.clustersWithEvent: the entry of %.253q has a time that is not RFC 3339, and counts as absent", slices.Min(damaged))
	if len(damaged) > 1 {
		message += fmt.Sprintf("; likewise %d more", len(damaged)-1)
	}
	return message
}

func (a *Automation) hugeNumbers() string {
	var found []string
	if a.DelaySeconds > maxDelaySeconds {
		found = append(found, "spec.delayAfterRunSeconds is more than 292 years, and counts as 292 years")
	}
	if ptr.Deref(a.JobTTL, 0) > math.MaxInt32 {
		found = append(found, "spec.automationDef.jobTtl is passed on, but is more than the 2147483647 that a runner's batch Job accepts")
	}
	if a.violationsLimit() > math.MaxInt32 {
		found = append(found, "spec.automationDef.policyViolationsLimit is more than any job can hold; 0 means no limit")
	}
	return strings.Join(found, "; ")
}

func warning(reason, message string) statemachine.Event {
	return statemachine.Event{Warning: true, Reason: reason, Message: message}
}

// brief cuts a message to what an event can carry.
func brief(message string) string { return text.Cut(message, 1024) }
