package recording

import (
	"encoding/json"
	"fmt"

	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/settle/settle/statemachine"
)

// Replayer turns the lines of one recording, in order, back into inputs.
type Replayer struct {
	types types
	// asked holds the actions that today's machine has asked for in each object's latest pass, by
	// their stored form. An outcome's action is taken from here if it can be: decoding would not bring
	// back a Secret's data or an unexported field, and the machine would not recognise its own action.
	asked map[passKey]map[string]statemachine.Action
}

type passKey struct{ controller, object string }

// NewReplayer returns a Replayer that knows the types of the values.
func NewReplayer(values []any) *Replayer {
	return &Replayer{types: newTypes(values), asked: map[passKey]map[string]statemachine.Action{}}
}

// Input decodes a line's input.
func Input[O, R any](r *Replayer, line *Line) (in statemachine.Input[O, R], err error) {
	if err := kjson.Unmarshal(line.Input, &in); err != nil {
		return in, fmt.Errorf("input: %w", err)
	}
	for _, stored := range line.Outcomes {
		o, err := r.outcome(line, stored)
		if err != nil {
			return in, err
		}
		in.Outcomes = append(in.Outcomes, o)
	}
	return in, nil
}

func (r *Replayer) outcome(line *Line, stored outcome) (o statemachine.Outcome, err error) {
	o.At = stored.At
	if stored.Error != nil {
		o.Err = stored.Error
	}
	o.Action = r.asked[passKey{line.Controller, line.Object}][stored.Action.key()]
	if o.Action == nil {
		o.Action, err = r.types.action(stored.Action)
		if err != nil {
			return o, err
		}
	}
	o.Value, err = r.types.decode(stored.Value)
	if err != nil {
		return o, fmt.Errorf("value of %s: %w", stored.Action.Type, err)
	}
	return o, nil
}

func (v *Value) key() string {
	raw, _ := json.Marshal(v) // It holds only what JSON has produced or accepted.
	return string(raw)
}

// Pair returns the line's decision and today's in the same form, for comparison. It fails if the type
// of a recorded action is not known.
func (r *Replayer) Pair(line *Line, d statemachine.Decision) (recorded, today Decision, err error) {
	e := encoder{secretPrimary: line.Secret}
	recorded = line.Decision
	if err := r.check(e, recorded.Actions); err != nil {
		return recorded, today, err
	}
	today.Decision = d
	today.Actions, err = e.encodeAll(d.Actions)
	if err != nil {
		return recorded, today, err
	}
	for i := range min(len(recorded.Actions), len(today.Actions)) {
		dropDigestsNotRecorded(today.Actions[i], recorded.Actions[i])
	}

	key := passKey{line.Controller, line.Object}
	if len(line.Outcomes) == 0 {
		delete(r.asked, key)
	}
	r.remember(key, d.Actions, today.Actions)
	return recorded, today, nil
}

// check checks that the recorded actions can be decoded. It also empties the Secrets in them that an
// earlier release did not find, as today's are emptied.
func (r *Replayer) check(e encoder, recorded []*Value) error {
	for i, v := range recorded {
		if v.isTry() {
			if err := r.check(e, v.Items); err != nil {
				return err
			}
			continue
		}
		if v != nil && libraryActions[v.Type] != nil {
			continue
		}
		action, err := r.types.action(v)
		if err != nil {
			return err
		}
		if _, holdsSecret := withoutSecrets(action); holdsSecret {
			recorded[i], err = e.encode(action)
			if err != nil {
				return err
			}
			recorded[i].Unexported = v.Unexported
		}
	}
	return nil
}

// dropDigestsNotRecorded allows for a recording made before unexported fields were digested.
func dropDigestsNotRecorded(today, recorded *Value) {
	if today == nil || recorded == nil {
		return
	}
	if recorded.Unexported == "" {
		today.Unexported = ""
	}
	for name, field := range today.Fields {
		dropDigestsNotRecorded(field, recorded.Fields[name])
	}
	for i := range min(len(today.Items), len(recorded.Items)) {
		dropDigestsNotRecorded(today.Items[i], recorded.Items[i])
	}
}

func (r *Replayer) remember(key passKey, actions []statemachine.Action, stored []*Value) {
	for i, action := range actions {
		if group, ok := action.(statemachine.Try); ok {
			r.remember(key, group, stored[i].Items)
			continue
		}
		if r.asked[key] == nil {
			r.asked[key] = map[string]statemachine.Action{}
		}
		r.asked[key][stored[i].key()] = action
	}
}
