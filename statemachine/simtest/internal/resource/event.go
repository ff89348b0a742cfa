package resource

import (
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/apimachinery/pkg/fields"
)

// The two APIs for events show the same objects.
func init() {
	define(rules[*corev1.Event]{name: anyName, fields: func(e *corev1.Event) fields.Set {
		return eventFields("involvedObject", e.InvolvedObject, e.Reason, e.Type)
	}})
	define(rules[*eventsv1.Event]{name: anyName, fields: func(e *eventsv1.Event) fields.Set { return eventFields("regarding", e.Regarding, e.Reason, e.Type) }})
	defineView(eventsv1.SchemeGroupVersion.WithKind("Event"), corev1.SchemeGroupVersion.WithKind("Event"), toCoreEvent, fromCoreEvent)
}

func eventFields(name string, about corev1.ObjectReference, reason, eventType string) fields.Set {
	return fields.Set{
		name + ".apiVersion": about.APIVersion, name + ".kind": about.Kind, name + ".namespace": about.Namespace,
		name + ".name": about.Name, name + ".uid": string(about.UID), "reason": reason, "type": eventType,
	}
}

func toCoreEvent(e *eventsv1.Event) *corev1.Event {
	return &corev1.Event{
		ObjectMeta: e.ObjectMeta, InvolvedObject: e.Regarding, Related: e.Related, Type: e.Type, Reason: e.Reason, Action: e.Action, Message: e.Note,
		EventTime: e.EventTime, Series: (*corev1.EventSeries)(e.Series), ReportingController: e.ReportingController, ReportingInstance: e.ReportingInstance,
		Source: e.DeprecatedSource, FirstTimestamp: e.DeprecatedFirstTimestamp, LastTimestamp: e.DeprecatedLastTimestamp, Count: e.DeprecatedCount,
	}
}

func fromCoreEvent(e *corev1.Event) *eventsv1.Event {
	return &eventsv1.Event{
		ObjectMeta: e.ObjectMeta, Regarding: e.InvolvedObject, Related: e.Related, Type: e.Type, Reason: e.Reason, Action: e.Action, Note: e.Message,
		EventTime: e.EventTime, Series: (*eventsv1.EventSeries)(e.Series), ReportingController: e.ReportingController, ReportingInstance: e.ReportingInstance,
		DeprecatedSource: e.Source, DeprecatedFirstTimestamp: e.FirstTimestamp, DeprecatedLastTimestamp: e.LastTimestamp, DeprecatedCount: e.Count,
	}
}
