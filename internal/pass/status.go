package pass

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/statemachine"
)

// actionFailed is Ready's reason when a pass overrules a decision's True.
const actionFailed = "ActionFailed"

// prepare reports whether the decision changes the stored status, and if so sets Status.
func (p *Pass[O, R]) prepare(failures []statemachine.Outcome, last bool) bool {
	in, d := &p.In, &p.Decision
	if in.Gone {
		return false
	}
	updates := d.Conditions
	if len(failures) > 0 || !last {
		updates = p.withFailure(updates, failures)
	}
	state := d.State
	if state == "" {
		state = in.State
	}
	if last && state == in.State && !conditions.Changes(in.Conditions, updates, in.Generation) && !p.recordsChanged() {
		return false
	}
	p.Status = statemachine.Status[R]{
		State:      state,
		Conditions: conditions.Merge(in.Conditions, updates, in.Generation, in.Now),
		Records:    in.Records,
	}
	return true
}

// withFailure turns a decision's Ready=True to False while an action fails. The stored message
// stands until that action is retried with success or another one fails: errors often hold a port
// or a request id, and storing each would wake the controller past its back-off, without end.
func (p *Pass[O, R]) withFailure(updates []metav1.Condition, failures []statemachine.Outcome) []metav1.Condition {
	if !conditions.IsTrue(updates, conditions.Ready) {
		return updates
	}
	ready, _ := conditions.Get(p.In.Conditions, conditions.Ready)
	failing := ready.Status == metav1.ConditionFalse && ready.Reason == actionFailed
	if len(failures) > 0 {
		if prefix := failures[0].Action.String() + ": "; !failing || !strings.HasPrefix(ready.Message, prefix) {
			ready = conditions.False(conditions.Ready, actionFailed, prefix+failures[0].Err.Error())
		}
	} else if !failing {
		return updates
	}
	return append(slices.Clip(updates), ready)
}

func (p *Pass[O, R]) recordsChanged() bool {
	return p.machine.Record != nil && !p.In.Gone && !SameRecords(p.In.Records, p.In.Stored)
}

// SameRecords reports whether a and b would be stored alike: an empty list or map equals an absent
// one, and the zone of a metav1.Time does not count.
func SameRecords[R any](a, b R) bool {
	if reflect.DeepEqual(a, b) {
		return true
	}
	if hidesFields(reflect.TypeFor[R](), map[reflect.Type]bool{}) {
		return false
	}
	x, errA := asStored(a)
	y, errB := asStored(b)
	return errA == nil && errB == nil && reflect.DeepEqual(x, y)
}

// hidesFields reports whether JSON would leave out part of the type, and so miss a change.
func hidesFields(t reflect.Type, seen map[reflect.Type]bool) bool {
	if seen[t] || reflect.PointerTo(t).Implements(reflect.TypeFor[json.Marshaler]()) {
		return false
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return hidesFields(t.Elem(), seen)
	case reflect.Struct:
		for i := range t.NumField() {
			if f := t.Field(i); !f.IsExported() || f.Tag.Get("json") == "-" || hidesFields(f.Type, seen) {
				return true
			}
		}
	}
	return false
}

func asStored(v any) (any, error) {
	raw, err := json.Marshal(v)
	if err != nil {
		return nil, err
	}
	dec := json.NewDecoder(bytes.NewReader(raw))
	dec.UseNumber()
	var tree any
	err = dec.Decode(&tree)
	return dropEmpty(tree), err
}

// dropEmpty turns empty lists and objects into null. An object of nulls is not itself empty: it may
// be a set.
func dropEmpty(tree any) any {
	switch t := tree.(type) {
	case map[string]any:
		if len(t) == 0 {
			return nil
		}
		for k, v := range t {
			t[k] = dropEmpty(v)
		}
	case []any:
		if len(t) == 0 {
			return nil
		}
		for i, v := range t {
			t[i] = dropEmpty(v)
		}
	}
	return tree
}
