package userconfig

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/statemachine"
)

// Preview says what would change or stop if the machine took over from the original operator now. A warning means that
// the switch would do harm. It needs the stored records in the input's Stored.
func Preview(m Machine, in Input) []statemachine.Event {
	observed := &in.Observed
	if observed.Deleting {
		return nil
	}
	in.Records = m.Record(in, nil)
	valid, _ := conditions.Get(m.Decide(in).Conditions, conditionValid)

	var events []statemachine.Event
	if valid.Status != metav1.ConditionTrue {
		events = append(events, statemachine.Event{Warning: true, Reason: valid.Reason, Message: valid.Message})
	}
	if observed.HasNotifications {
		events = append(events, statemachine.Event{Warning: true, Reason: reasonNoNotifications,
			Message: "spec.notifications would no longer tell of scripts, seeds, backups and the restore; alert on the Warning events instead"})
	}
	unchosen := observed.Escapes != nil && observed.Escapes.Choice == ""
	if unchosen && in.Records.Escapes == readOriginal && len(observed.escapedTexts()) > 0 {
		events = append(events, statemachine.Event{Reason: "OriginalEscapes",
			Message: `backslashes would be read as before; to make sure of that if the pod is replaced during the switch, set the annotation ` +
				observed.Escapes.Annotation + ` to "original"`})
	}
	if !in.Stored.Started && observed.Status.RestoredBackup > 0 && observed.statusPredatesPod() {
		events = append(events, statemachine.Event{Warning: true, Reason: "StatusOfEarlierPod",
			Message: "the status is older than the pod, so the latest backup would be restored into the running Jenkins"})
	}
	if !in.Stored.Started && len(observed.Status.Applied) > 0 {
		events = append(events, statemachine.Event{Reason: "RunsOnceMore", Message: "each script, YAML file and seed would run once more"})
	}
	return events
}
