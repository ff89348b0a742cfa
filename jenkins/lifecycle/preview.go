package lifecycle

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/statemachine"
)

// Preview says what would stop a pass before it reaches the ports. Each is a warning if the stored records say that
// Jenkins is available, since it would then no longer be.
func Preview(observed Observed, stored Records) []statemachine.Event {
	if observed.Deleting {
		return nil
	}
	_, address := observed.apiURL()
	findings := []statemachine.Finding{observed.Workload.rolledOut(), address}
	if token, decided := step(conditionToken).findingFromSecrets(&observed); decided {
		findings = append(findings, token)
	}
	var events []statemachine.Event
	for _, finding := range findings {
		if finding.Status != metav1.ConditionTrue {
			events = append(events, statemachine.Event{Warning: stored.Available, Reason: finding.Reason, Message: finding.Message})
		}
	}
	return events
}
