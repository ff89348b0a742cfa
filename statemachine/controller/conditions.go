package controller

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/children"
	"github.com/settle/settle/statemachine/internal/family"
)

// A decision lists its conditions as it lists its children: one that it no longer lists goes. Other writers'
// conditions must stay, so the records say which types are the decision's.

// mostConditionTypes is how many types are remembered before those that are not in use are forgotten.
const mostConditionTypes = 64

func isThePlans(conditionType string) bool {
	switch conditionType {
	case conditions.Ready, conditions.Reconciling, conditions.Stalled, family.ConditionScheduleFailed:
		return true
	}
	return false
}

func withOwnConditions(d Decision, stored []metav1.Condition, records children.Records) Decision {
	note := family.Note{Quiet: true}
	var remembered []family.Entry
	for _, entry := range records {
		if entry.Type == family.TypeCondition {
			remembered = append(remembered, entry)
		}
	}
	listed := d.Conditions
	for _, c := range listed {
		id := family.ID{Type: family.TypeCondition, Name: c.Type}
		if isThePlans(c.Type) || c == conditions.Absent(c.Type) || conditions.Validate(c) != nil {
			continue
		}
		if _, isRecorded := family.Find(records, id); !isRecorded {
			// It is stored only together with its record.
			note.Add = append(note.Add, family.Entry{ID: id})
			d.Conditions = conditions.Remove(d.Conditions, c.Type)
		}
	}
	// A decision that does not even state Ready says nothing about the conditions.
	_, isWhole := conditions.Get(listed, conditions.Ready)
	for _, entry := range remembered {
		_, isListed := conditions.Get(listed, entry.Name)
		_, isStored := conditions.Get(stored, entry.Name)
		switch {
		case isListed:
		case isStored && isWhole:
			d.Conditions = append(slices.Clip(d.Conditions), conditions.Absent(entry.Name))
		case !isStored && len(remembered) > mostConditionTypes:
			note.Drop = append(note.Drop, entry)
		}
	}
	if !note.IsEmpty() {
		d.Actions = append([]statemachine.Action{note}, d.Actions...)
	}
	return d
}
