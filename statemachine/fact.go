package statemachine

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/conditions"
)

// Fact is a named, pure test with three answers.
type Fact[O, R any] struct {
	// Name is what guards refer to, and the type of the condition that publishes the fact.
	Name string
	Test func(Input[O, R]) Finding
	// Hidden keeps the fact out of the conditions.
	Hidden bool
}

// Finding is a fact's answer. The zero value is Unknown.
type Finding struct {
	Status          metav1.ConditionStatus
	Reason, Message string
	// Flips is when time alone will change the answer; the table wakes then. Zero means never.
	Flips time.Time
}

// Yes returns a True finding. The reason is a CamelCase word, as in a condition.
func Yes(reason, message string) Finding {
	return Finding{Status: metav1.ConditionTrue, Reason: reason, Message: message}
}

// No returns a False finding.
func No(reason, message string) Finding {
	return Finding{Status: metav1.ConditionFalse, Reason: reason, Message: message}
}

// Unsure returns an Unknown finding, for what could not be read or has not been asked yet.
func Unsure(reason, message string) Finding {
	return Finding{Status: metav1.ConditionUnknown, Reason: reason, Message: message}
}

// Until returns the finding with Flips set.
func (f Finding) Until(t time.Time) Finding {
	f.Flips = t
	return f
}

// Facts holds the findings of one decision, hidden ones included, as conditions without times.
type Facts []metav1.Condition

// Get returns the finding of the named fact, or the zero condition if the table has no such fact.
func (f Facts) Get(name string) metav1.Condition {
	c, _ := conditions.Get(f, name)
	return c
}
