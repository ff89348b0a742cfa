package family

import (
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/settle/settle/statemachine"
)

// Observation is what the executor has seen of one owner's children, for a plan.
type Observation struct {
	// Controller is the controller's name. It tells its children from those of the owner's other controllers.
	Controller  string   `json:"controller"`
	FormerNames []string `json:"formerNames,omitempty"`
	Owner       Owner    `json:"owner"`
	// Kinds are the kinds that the controller has declared, and Dropped those that only the records name.
	Kinds   []Kind        `json:"kinds,omitempty"`
	Dropped []DroppedKind `json:"dropped,omitempty"`
	// Objects holds the owner's children, and any other object that has the name of a desired one, sorted by key.
	Objects []Object `json:"objects,omitempty"`
	// Setbacks lists the writes that should not be tried again yet.
	Setbacks []Setback `json:"setbacks,omitempty"`
	// Remotes has one for each of the controller's drivers.
	Remotes []Remote `json:"remotes,omitempty"`

	// SeenAt is when the objects were read. In a long pass that is later than the decision's time.
	SeenAt time.Time `json:"seenAt,omitzero"`
	// Salt goes into the ID of a write, so that a recording does not help to guess a Secret's values.
	Salt string `json:"-"`
	// Reads takes the keys that the decision asks for. If it is nil, the plan assumes that every child was read.
	Reads Reads `json:"-"`
	// Outcomes are those of the pass so far. They show a step that has said that it is under way.
	Outcomes []statemachine.Outcome `json:"-"`
}

// ErrUndeclaredRemote is for a decision that names a remote which has no driver.
var ErrUndeclaredRemote = errors.New("no driver has that name: declare one with Manages")

// ReadRemote fills info, which may be nil, with what the driver has last found for the remote of that name. While the
// remote cannot be read, that is the last that was recorded. The result stands for the remote's secret values.
func ReadRemote(o *Observation, records Records, name string, info any) (Secret, error) {
	i := slices.IndexFunc(o.Remotes, func(r Remote) bool { return r.Name == name })
	if i < 0 {
		return Secret{}, ErrUndeclaredRemote
	}
	if o.Reads != nil {
		o.Reads[RemoteKey(&o.Owner, name)] = true
	}
	values := Secret{Remote: name}
	known := json.RawMessage(RecordOf(Sorted(records), name).Info)
	if ours := o.Remotes[i].Ours(); len(ours) == 1 {
		known = ours[0].Info
		// The values of a busy remote may be incomplete.
		values.Found = !ours[0].Busy
		values.Keys = slices.Clone(ours[0].Keys)
	}
	if info == nil || len(known) == 0 {
		return values, nil
	}
	return values, json.Unmarshal(known, info)
}

// RemoteKey returns the key under which a plan lists a remote among the children.
func RemoteKey(owner *Owner, name string) Key {
	return Key{Group: "settle", Kind: "remote", Namespace: owner.Namespace, Name: name}
}
