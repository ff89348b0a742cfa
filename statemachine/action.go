package statemachine

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Action is an effect, as a plain value. Two actions are the same when [reflect.DeepEqual] says so,
// so one must hold no function, and nothing that differs between two decisions about the same step.
// String appears in logs, errors and conditions, and should tell different actions apart.
type Action interface {
	String() string
}

// Query is an action that only reads, such as a call to a git host. It runs without a fresh
// observation before or after it, and the next decision finds its result with [Answer].
//
// A stop cancels it at once, and an answer that cannot be stored is dropped. So make an action that
// writes a Query only if it is harmless to repeat, to cut short, and to run on a stale observation.
type Query interface {
	Action
	// ReadOnly marks the type; it is never called.
	ReadOnly()
}

// Try groups actions so that a failure among them stops only the rest of the group.
type Try []Action

// String lists the group's actions.
func (t Try) String() string {
	parts := make([]string, len(t))
	for i, a := range t {
		parts[i] = fmt.Sprint(a)
	}
	return "try [" + strings.Join(parts, "; ") + "]"
}

// Outcome is the result of one attempted action.
type Outcome struct {
	Action Action
	// Value is what the host returned; read it with [Answer].
	Value any
	// Err is nil on success. After an error a write may have landed all the same.
	Err error
	// At is when the action ended, in whole seconds. It can be later than Input.Now.
	At time.Time
}

// ErrConflict is what a host returns, bare or wrapped, for a write that was refused because the object
// has changed since it was read. The API server's own Conflict error counts too.
var ErrConflict = errors.New("the object has changed since it was read")

// Conflict reports whether the action failed with [ErrConflict]. A pass repeats itself quietly after
// one, so it is no failure to report.
func (o Outcome) Conflict() bool {
	return errors.Is(o.Err, ErrConflict) || apierrors.IsConflict(o.Err)
}

// Answer returns the value that the action yielded among the outcomes. If it was not attempted,
// asked is false. If it failed, or yielded something other than a T, err says so. A success with no
// value gives the zero T.
func Answer[T any](outcomes []Outcome, action Action) (value T, asked bool, err error) {
	o, asked := find(outcomes, action)
	value, ok := o.Value.(T)
	if o.Err == nil && o.Value != nil && !ok {
		return value, true, fmt.Errorf("%s yielded a %T, not a %s", action, o.Value, reflect.TypeFor[T]())
	}
	return value, asked, o.Err
}

func find(outcomes []Outcome, action Action) (Outcome, bool) {
	for _, o := range outcomes {
		if reflect.DeepEqual(o.Action, action) {
			return o, true
		}
	}
	return Outcome{}, false
}
