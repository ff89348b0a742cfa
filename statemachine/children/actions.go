package children

import (
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/settle/settle/statemachine/internal/tree"
)

// These are the actions of a plan. adapter.Children performs them, so a decision only passes them on.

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
	// Recreate and Optional are the child's options.
	Recreate bool `json:"recreate,omitempty"`
	Optional bool `json:"optional,omitempty"`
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
	for _, mark := range []tree.Path{{"labels", OwnerLabel}, {"labels", ControllerLabel}, {"annotations", digestAnnotation}, {"annotations", nameAnnotation}} {
		path := append(tree.Path{"metadata"}, mark...)
		if path.Get(w.Object) != path.Get(reply.content) {
			return path.String()
		}
	}
	if tree.At[[]any](w.Object, "metadata", "ownerReferences") != nil && len(reply.owners()) == 0 {
		return "metadata.ownerReferences"
	}
	fields := reply.owned[FieldManager(reply.label(ControllerLabel))]
	if fields == nil {
		return ""
	}
	sent := tree.Clone(w.Object)
	removeIdentity(sent)
	if gap := fields.Gap(sent, reply.content); gap.Path != nil && !gap.ByValue {
		return gap.Path.String()
	}
	return ""
}

// Remove deletes a child, on condition that it is still as it was observed.
type Remove struct {
	Key     Key       `json:"key"`
	Version string    `json:"version"`
	UID     types.UID `json:"-"`
}

// String names the child.
func (r Remove) String() string { return "delete " + r.Key.String() }

// RunStep calls the controller's function for a [Step].
type RunStep struct {
	Name string `json:"name"`
	// Key is a digest of that in [AgainFor], or empty.
	Key string `json:"key,omitempty"`
}

func (r RunStep) entry() string { return strings.TrimSuffix(stepPrefix+r.Name+"@"+r.Key, "@") }

// String names the step.
func (r RunStep) String() string { return "run the step " + r.Name }

// Note changes the [Records]. Performing it takes no request: [Record] reads its outcome. It is an action
// so that the pass confirms the owner before it counts.
type Note struct {
	Add  []string `json:"add,omitempty"`
	Drop []string `json:"drop,omitempty"`
}

// String lists the entries.
func (n Note) String() string {
	var parts []string
	if n.Add != nil {
		parts = append(parts, "record "+strings.Join(n.Add, ", "))
	}
	if n.Drop != nil {
		parts = append(parts, "forget "+strings.Join(n.Drop, ", "))
	}
	return strings.Join(parts, " and ")
}

// SetFinalizer adds the controller's [Finalizer] to the owner, or removes it.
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
