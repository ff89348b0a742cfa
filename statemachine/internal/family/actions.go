package family

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/internal/tree"
)

// These are the actions of a plan. The executor performs them, so a decision only passes them on.

// Write applies a child, on condition that it is still as it was observed.
type Write struct {
	Key Key `json:"key"`
	// Object is what to apply. A Secret's values are empty in it, and come from Literal and Fills.
	Object  map[string]any `json:"object"`
	Literal Literal        `json:"-"`
	Fills   []Fill         `json:"fills,omitempty"`
	// Version and UID are those of the observed child, and empty for one that must not exist yet.
	Version string    `json:"version,omitempty"`
	UID     types.UID `json:"-"`
	// TakeOver means that the operator's earlier code has made the child, and its fields must become ours first.
	TakeOver bool `json:"takeOver,omitempty"`
	// OnlyAdd means that the child is a Secret of Once. It gets the keys that it lacks, and nothing else.
	OnlyAdd bool `json:"onlyAdd,omitempty"`
	// Redraw lets a Fill replace all of its values if one of them is missing.
	Redraw bool `json:"redraw,omitempty"`
	// Recreate and Optional are the child's options.
	Recreate bool `json:"recreate,omitempty"`
	Optional bool `json:"optional,omitempty"`
	// Yields lists the fields that are left to another writer.
	Yields []tree.Path `json:"-"`
	// Drift is the field that someone else has changed, if that is the reason for the write.
	Drift tree.Path `json:"-"`
	// ID is the same for all writes of one desired form of the child.
	ID string `json:"-"`
}

// String names the child and shows none of its content.
func (w Write) String() string {
	if w.Version == "" {
		return "create " + w.Key.String()
	}
	return "update " + w.Key.String()
}

// Unmet returns a field for which the next plan would ask for this write again, given the server's reply
// to it. It returns "" if the write has had its effect.
func (w Write) Unmet(reply Object) string {
	if w.OnlyAdd {
		return ""
	}
	marks := []tree.Path{
		{"metadata", "labels", OwnerLabel},
		{"metadata", "labels", ControllerLabel},
		{"metadata", "annotations", DigestAnnotation},
		{"metadata", "annotations", NameAnnotation},
	}
	for _, mark := range marks {
		if mark.Get(w.Object) != mark.Get(reply.Content) {
			return mark.String()
		}
	}
	if tree.At[[]any](w.Object, "metadata", "ownerReferences") != nil && len(reply.Owners()) == 0 {
		return "metadata.ownerReferences"
	}
	fields := reply.Owned[FieldManager(reply.Label(ControllerLabel))]
	if fields == nil {
		return ""
	}
	sent := tree.Clone(w.Object)
	RemoveIdentity(sent)
	if gap := fields.Gap(sent, reply.Content); gap.Path != nil && !gap.ByValue {
		return gap.Path.String()
	}
	return ""
}

// RemoveIdentity takes out what names the object, and the metadata that only the server writes.
func RemoveIdentity(content tree.Map) {
	delete(content, "apiVersion")
	delete(content, "kind")
	metadata := tree.At[tree.Map](content, "metadata")
	for field := range metadata {
		switch field {
		case "labels", "annotations", "finalizers", "ownerReferences":
		default:
			delete(metadata, field)
		}
	}
	if len(metadata) == 0 {
		delete(content, "metadata")
	}
}

// Mark changes our marks on a child, its owner references or a Job's time to live, on condition that the
// child is still as it was observed. It also serves a child that is never applied, or is no longer listed.
type Mark struct {
	Key     Key    `json:"key"`
	Version string `json:"version"`
	// Patch is a merge patch.
	Patch map[string]any `json:"patch"`
	// TakeBack means that the child bears the marks of an earlier UID of the owner, or of an earlier name of the controller.
	TakeBack bool `json:"takeBack,omitempty"`
	// Restored says what to do with the fields of a tool that has created the child from a backup.
	Restored Handover `json:"restored,omitempty"`
	Optional bool     `json:"optional,omitempty"`
	// ID is the same for all equal patches.
	ID string `json:"-"`
}

// Handover says what becomes of the fields that another manager owns.
type Handover string

// With the zero Handover the other manager keeps its fields.
const (
	// Release leaves the fields without an owner. The next apply then owns those that it sets alone.
	Release Handover = "release"
	// Transfer makes the fields ours. The next apply then removes those that it does not set.
	Transfer Handover = "transfer"
)

// String names the child.
func (m Mark) String() string {
	if m.TakeBack {
		return "take back " + m.Key.String()
	}
	return "mark " + m.Key.String()
}

// Remove deletes a child, on condition that it is still as it was observed.
type Remove struct {
	Key     Key       `json:"key"`
	Version string    `json:"version"`
	UID     types.UID `json:"-"`
	// Peers are the other members of a roll. The server must have them as they were observed.
	Peers []Peer `json:"peers,omitempty"`
}

// Peer is an object of the kind and the namespace of the one that is deleted.
type Peer struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

// String names the child.
func (r Remove) String() string { return "delete " + r.Key.String() }

// Note changes the [Records]. Performing it takes no request: children.Record reads its outcome. It is an
// action so that the pass confirms the owner before it counts.
type Note struct {
	// Add replaces the entries that have the same IDs. It takes effect after Drop.
	Add  Records `json:"add,omitempty"`
	Drop Records `json:"drop,omitempty"`
	// Quiet means that the note is the library's own bookkeeping, which a table test does not show.
	Quiet bool `json:"quiet,omitempty"`
}

// String lists the entries.
func (n Note) String() string {
	var parts []string
	if n.Add != nil {
		parts = append(parts, "record "+n.Add.String())
	}
	if n.Drop != nil {
		parts = append(parts, "forget "+n.Drop.String())
	}
	return strings.Join(parts, " and ")
}

// IsEmpty reports whether the note changes nothing.
func (n Note) IsEmpty() bool { return n.Add == nil && n.Drop == nil }

// SetFinalizer adds the controller's [Finalizer] to the owner, or removes it. Both remove those of its former names.
type SetFinalizer struct {
	Present bool `json:"present"`
}

// String says which.
func (s SetFinalizer) String() string {
	if s.Present {
		return "add the finalizer for children elsewhere"
	}
	return "remove the finalizer for children elsewhere"
}

// On returns the owner's finalizers after the action.
func (s SetFinalizer) On(finalizers []string, controller string, formerNames []string) []string {
	changed := slices.DeleteFunc(slices.Clone(finalizers), func(finalizer string) bool {
		isOf := func(name string) bool { return finalizer == Finalizer(name) }
		return isOf(controller) || slices.ContainsFunc(formerNames, isOf)
	})
	if s.Present {
		changed = append(changed, Finalizer(controller))
	}
	return changed
}

// EndRemake removes the owner's [RemakeAnnotation], so that it counts only once.
type EndRemake struct{}

// String names the annotation.
func (EndRemake) String() string { return "remove the annotation " + RemakeAnnotation }

// IsBookkeeping reports whether the action is one that a table test and a printed plan leave out.
func IsBookkeeping(action statemachine.Action) bool {
	switch a := action.(type) {
	case Note:
		return a.Quiet
	case Mark:
		return !a.TakeBack
	case NoteRemote, SetAnchor:
		return true
	}
	return false
}

// Setback is a write that should not be tried again yet.
type Setback struct {
	Key Key `json:"key"`
	// ID is that of the Write or the Mark. A setback does not hold for another form of the child.
	ID string `json:"id"`
	// Reason is one of those of the package children.
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
	RetryAt time.Time `json:"retryAt"`
}

// DroppedKind is a kind that the records name and the controller no longer declares. The owner's children
// of that kind are among the observed objects.
type DroppedKind struct {
	// Kind is "Kind.group".
	Kind string `json:"kind"`
	// Forbidden means that the controller may not list or delete those children.
	Forbidden bool `json:"forbidden,omitempty"`
}

// CleanUp calls a finalizer's function. It is the one action here that the package controller plans and performs.
type CleanUp struct {
	Finalizer string `json:"finalizer"`
}

// String names the finalizer.
func (a CleanUp) String() string { return "clean up for " + a.Finalizer }
