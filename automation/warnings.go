package automation

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/settle/settle/internal/text"
	"github.com/settle/settle/statemachine"
)

// The methods here word the warnings about odd values that the machine works around. Each returns
// "" if there is nothing to warn of.

func (a *Automation) ledgerWarning() string {
	if _, err := a.ledger(); err != nil {
		return "the ledger of launches is unreadable and counts as empty: " + err.Error()
	}
	return ""
}

func (a *Automation) entriesWarning() string {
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

func (a *Automation) rangeWarning() string {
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

func (a *Automation) rerunWarning() string {
	if !a.rerunIgnored() {
		return ""
	}
	return fmt.Sprintf(`the annotation %s is %.63q, and only exactly "true" launches a job`, RerunAnnotation, *a.RerunValue)
}

func warning(reason, message string) statemachine.Event {
	return statemachine.Event{Warning: true, Reason: reason, Message: message}
}

// brief cuts a message to what an event can carry.
func brief(message string) string { return text.Cut(message, 1024) }
