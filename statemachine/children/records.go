package children

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/settle/settle/statemachine"
)

// Records lists what has been done for an owner and must not be done again. Its entries are sorted, and
// are a stored format:
//
//	Secret/web-auth                                a child of Once, as Kind.group/[namespace/]name
//	step/register                                  a Step, with @ and a digest if it has AgainFor
//	every/Job.batch/backup@2030-01-01T02:00:00Z    the last firing of an Every
type Records []string

const (
	stepPrefix  = "step/"
	everyPrefix = "every/"
	// maxRecordBytes lets the records fit into a condition's message.
	maxRecordBytes = 32_000
)

// Record returns the records with the outcomes added. A machine that plans children by itself calls it
// from its own Record, stores the result, and sets Observed.Records before it plans.
func Record(stored Records, outcomes []statemachine.Outcome) Records {
	for _, outcome := range outcomes {
		if outcome.Err != nil {
			continue
		}
		switch action := outcome.Action.(type) {
		case RunStep:
			stored = stored.with(Note{Add: []string{action.entry()}})
		case Note:
			stored = stored.with(action)
		}
	}
	return stored
}

func (r Records) with(note Note) Records {
	dropped := Records(slices.Sorted(slices.Values(note.Drop)))
	changed := slices.DeleteFunc(slices.Concat(r, note.Add), dropped.has)
	slices.Sort(changed)
	return slices.Compact(changed)
}

func (r Records) has(entry string) bool {
	_, found := slices.BinarySearch(r, entry)
	return found
}

// entryOf returns the entry for a child or a step.
func (o *Observed) entryOf(key Key) string {
	switch {
	case key.Kind == "":
		return RunStep{Name: key.Name, Key: key.Namespace}.entry()
	case key.Namespace == o.Owner.Namespace || key.Namespace == "":
		return key.GroupKind().String() + "/" + key.Name
	}
	return key.GroupKind().String() + "/" + key.Namespace + "/" + key.Name
}

// Recorded returns the keys of the children of [Once] in the Records, but for kinds that are no longer
// declared. An observer must look for those by name, since one that a person has restored has no owner.
func (o Observed) Recorded() []Key {
	var keys []Key
	for _, entry := range o.Records {
		if key, ok := o.keyOf(entry); ok {
			keys = append(keys, key)
		}
	}
	return keys
}

func (o *Observed) keyOf(entry string) (Key, bool) {
	groupKind, name, _ := strings.Cut(entry, "/")
	namespace := o.Owner.Namespace
	if first, rest, ok := strings.Cut(name, "/"); ok {
		namespace, name = first, rest
	}
	wanted := schema.ParseGroupKind(groupKind)
	for _, kind := range o.Kinds {
		if key := kind.Key(namespace, name); key.GroupKind() == wanted {
			return key, name != ""
		}
	}
	return Key{}, false
}

// lastFiring returns the entry that starts with the prefix, and its time. A damaged time counts as now,
// so that nothing is run twice.
func (o *Observed) lastFiring(prefix string) (entry string, at time.Time) {
	i, _ := slices.BinarySearch(o.Records, prefix)
	if i == len(o.Records) || !strings.HasPrefix(o.Records[i], prefix) {
		return "", at
	}
	at, err := time.Parse(time.RFC3339, o.Records[i][len(prefix):])
	if err != nil {
		at = o.Now
	}
	return o.Records[i], at
}
