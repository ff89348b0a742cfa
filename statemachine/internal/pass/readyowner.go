package pass

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/conditions"
)

// ReadyOwner works out whether a stored Ready condition is the machine's own.
//
// That is needed when a pass fails and its decision says nothing about Ready, as when the read has failed and
// there is no decision. The pass would like to show the error on the stored Ready. But the machine may have no
// Ready at all, and the stored one may belong to a controller that embeds it, whose work must be left alone.
type ReadyOwner struct {
	// Controller names the controller in the message. It may be empty.
	Controller string
	// Embedded means that another reconciler shares the conditions.
	Embedded bool
	// Stated proves that the machine has a Ready: one of its decisions has listed it.
	Stated bool
	// Omitted suggests that it has none: a decision has listed other conditions without it, or a pass has
	// ended well without it. Stated overrules it. A driver keeps both, once set, for all of a controller's objects.
	Omitted bool
}

// learn notes the conditions of a decision.
func (r *ReadyOwner) learn(decided []metav1.Condition) {
	if r.Stated || len(decided) == 0 {
		return
	}
	_, r.Stated = conditions.Get(decided, conditions.Ready)
	r.Omitted = !r.Stated
}

// learnAtRest notes a pass that ended well.
func (r *ReadyOwner) learnAtRest() { r.Omitted = !r.Stated }

// owns reports whether the pass may change the stored Ready condition.
func (r *ReadyOwner) owns(stored metav1.Condition, generation int64) bool {
	if r.Stated {
		return true
	}
	if r.Embedded || r.Omitted {
		return false
	}
	// Nothing is known yet, as after a restart. The pass stamps each of its conditions with the generation, so
	// one without a stamp is someone else's. A kind that has no generations gives no such hint.
	return stored.ObservedGeneration > 0 || generation == 0
}
