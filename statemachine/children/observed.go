package children

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/settle/settle/statemachine/internal/family"
)

// Observed is what a controller has seen of one owner's children. The zero value stands for a read that
// was not made, and a plan for it has no actions.
//
// The observer fills it in. A machine that plans children by itself sets only Records, KeepsRecords and Now.
type Observed struct {
	// Observation is for [Plan] and [Observed.Get].
	family.Observation

	// Records is needed for [Once], [Step] and [Every]. See [Record].
	Records Records `json:"records,omitempty"`
	// KeepsRecords says that the machine stores what Record returns, also for a plan without those three.
	// The plan then remembers the outcomes of Jobs, the Secrets with generated values and the kinds of children.
	KeepsRecords bool      `json:"keepsRecords,omitempty"`
	Now          time.Time `json:"now,omitzero"`
}

// Get fills the object with a copy of the child that has its kind and name, and reports whether there is one.
// An empty namespace means the owner's. A Secret's values are empty. A kind that is not declared is an error.
func (o Observed) Get(object interface {
	metav1.Object
	runtime.Object
},
) (found bool, err error) {
	stated := object.GetObjectKind().GroupVersionKind()
	kind, err := o.kindOf(object, stated.GroupVersion().String(), stated.Kind)
	if err != nil {
		return false, err
	}
	key := kind.Key(cmp.Or(object.GetNamespace(), o.Owner.Namespace), object.GetName())
	if o.Reads != nil {
		o.Reads[key] = true
	}
	i, found := slices.BinarySearchFunc(o.Objects, key, func(other family.Object, key family.Key) int { return other.Key().Compare(key) })
	if !found {
		return false, nil
	}
	child := &o.Objects[i]
	if o.standingOf(child, true) == foreign {
		if _, isRecorded := o.entryOf(key); !isRecorded {
			return false, nil
		}
	}
	return true, child.Into(object)
}

// entryOf returns the record of a child. If there is none, the entry has only its ID.
func (o *Observed) entryOf(key family.Key) (entry family.Entry, isRecorded bool) {
	return o.entryWith(o.Owner.IDOf(key))
}

func (o *Observed) entryWith(id family.ID) (entry family.Entry, isRecorded bool) {
	entry, isRecorded = family.Find(o.Records, id)
	entry.ID = id
	return entry, isRecorded
}

// title names an object for people, with its namespace only if that is not the owner's.
func (o *Observed) title(key family.Key) string {
	if key.Namespace == o.Owner.Namespace {
		return key.Kind + " " + key.Name
	}
	return key.String()
}

// kindOf finds the declared kind of an object, by the kind that it states or else by its Go type.
func (o *Observed) kindOf(object any, apiVersion, kind string) (*family.Kind, error) {
	goType := family.GoType(object)
	for i := range o.Kinds {
		k := &o.Kinds[i]
		if k.GoType == goType || k.Kind == kind && k.APIVersion == apiVersion {
			return k, nil
		}
	}
	if kind == "" {
		return nil, fmt.Errorf("the kind of a %T is not declared: add it to Owns", object)
	}
	return nil, fmt.Errorf("the kind %s of %s is not declared: add it to Owns", kind, apiVersion)
}
