package executor

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/requeue"
	"github.com/settle/settle/statemachine/internal/family"
	"github.com/settle/settle/statemachine/internal/tree"
)

// history is how our writes of one child have fared.
type history struct {
	// ourUID is that of the object which last bore our marks.
	ourUID types.UID
	// applied is the ID of our last write, which left the child with appliedStamp.
	applied, appliedStamp string
	writes, marks         attempts
}

// stampOf changes when anything but the object's status does. It is empty for nil.
func stampOf(obj client.Object) string {
	switch {
	case obj == nil:
		return ""
	case obj.GetGeneration() == 0:
		return obj.GetResourceVersion()
	}
	return fmt.Sprint(obj.GetUID(), obj.GetGeneration(), obj.GetLabels(), obj.GetAnnotations(), len(obj.GetOwnerReferences()))
}

// attempt names one Write or Mark.
type attempt struct {
	key family.Key
	id  string
	// drift is the field that it puts back, if that is known.
	drift      tree.Path
	isOptional bool
}

// attempts is the history of one sort of action.
type attempts struct {
	setback *setback
	repeats repeats
}

type setback struct {
	family.Setback
	// stamp is that of the child when it was refused.
	stamp  string
	streak family.Streak
}

// setBack remembers that the attempt has gone wrong. The plan then reports that, and waits before it repeats the attempt.
func (a *attempts) setBack(on attempt, present client.Object, now time.Time, retry requeue.Backoff, reason, message string) {
	var earlier family.Streak
	if last := a.setback; last != nil && last.ID == on.id && last.Reason == reason {
		earlier = last.streak
	}
	next := &setback{stamp: stampOf(present), streak: earlier.After(message)}
	retryAt := now.Add(retry.Delay(next.streak.Tries)).Truncate(time.Second).UTC()
	next.Setback = family.Setback{Key: on.key, ID: on.id, Reason: reason, Message: next.streak.Trouble, RetryAt: retryAt}
	a.setback = next
}

// current returns the setback that still holds, or nil. A refusal ends when the child changes. A contest does
// not, since the other writer keeps changing it.
func (a *attempts) current(present client.Object, now time.Time) *setback {
	s := a.setback
	if s == nil {
		return nil
	}
	hasChanged := s.Reason != family.ReasonContested && s.stamp != stampOf(present)
	if hasChanged || now.Sub(s.RetryAt) > retryRefused.Max {
		a.setback = nil
	}
	return a.setback
}

// repeats counts equal writes that succeed, and that someone undoes.
type repeats struct {
	id, field string
	count     int
	// until is when the count starts anew.
	until time.Time
}

const (
	// contestedAfter is how many equal writes in a row make a contest, if none is more than calmAfter late.
	contestedAfter = 5
	calmAfter      = time.Minute
)

var retryContested = requeue.Backoff{Base: 30 * time.Second, Max: 10 * time.Minute}

// noteSuccess counts the write, and slows the next one down if it keeps being undone. before is the child as
// the other writer has left it.
func (a *attempts) noteSuccess(on attempt, before client.Object, now time.Time) {
	r := &a.repeats
	if r.id != on.id || r.field != on.drift.String() || now.After(r.until) {
		*r = repeats{id: on.id, field: on.drift.String()}
		if a.setback != nil && a.setback.Reason == family.ReasonContested {
			a.setback = nil
		}
	}
	r.count++
	r.until = now.Add(calmAfter)
	if r.count >= contestedAfter {
		a.setBack(on, nil, now, retryContested, family.ReasonContested, explainContest(on.drift, before))
		r.until = a.setback.RetryAt.Add(calmAfter)
	}
}

func explainContest(field tree.Path, before client.Object) string {
	switch {
	case before == nil:
		return "someone keeps deleting it, so it is made again only now and then"
	case field == nil:
		return "someone keeps undoing our write of it, so that is repeated only now and then"
	}
	who := "another writer"
	if manager := managerOf(before, field); manager != "" {
		who = fmt.Sprintf("the manager %q", manager)
	}
	return fmt.Sprintf("%s keeps changing %s, so that is put back only now and then. Stop that writer, or leave the field to it with Yield", who, field)
}
