package children

import "slices"

// Child is a desired child, or a group of them. The zero Child is an empty group.
type Child struct {
	form    form
	members []Child
	object  any
	// name is that of a step or a remote. cron and history belong to a schedule.
	name    string
	cron    string
	history int
	// roll is set for a member of Rolling and for a RollingSet, and source for a CopyOf.
	roll   *roll
	source *Secret

	settings
}

type form uint8

const (
	group form = iota
	applied
	once
	step
	scheduled
	outside
)

func (c Child) with(options []Option) Child {
	for _, option := range options {
		if option != nil {
			option(&c)
		}
	}
	return c
}

// Apply keeps a child as the object says. The object is a pointer to a typed or an unstructured object,
// or an apply configuration, and needs a name. An empty namespace means the owner's.
//
// The fields that it sets are put back if anyone edits them, and go when it no longer sets them. Other
// fields are left to the server and to other writers. Its status is ignored.
//
// A Job runs once for each description. Its outcome is recorded, so it may go afterwards.
func Apply(object any, options ...Option) Child {
	return Child{form: applied, object: object}.with(options)
}

// Once creates a child, records that, and never rewrites it. A Secret only gains the keys that are added
// to its description. The child is kept when it is no longer desired, unless it is [Prunable].
//
// If the child disappears, the owner stalls until someone restores it. A Job is the exception: one that
// has succeeded stays done, and one that has failed runs again when a person deletes it.
func Once(object any, options ...Option) Child {
	return Child{form: once, object: object}.with(options)
}

// Each is [Apply] for each of the objects.
func Each[T any](objects []T, options ...Option) Child {
	member := Apply(nil, options...)
	members := make([]Child, len(objects))
	for i, object := range objects {
		member.object = object
		members[i] = member
	}
	return Child{members: members}
}

// If returns the children as a group if the condition holds, and otherwise an empty group.
func If(condition bool, children ...Child) Child {
	if !condition {
		return Child{}
	}
	return groupOf(children)
}

func groupOf(children []Child) Child { return Child{members: slices.Clone(children)} }

// Step calls the controller's function of that name until it succeeds, and records that. It counts
// as a child for [After] and for Ready. After a crash it may be called again, so it must be safe to repeat.
// A step that a plan no longer lists is forgotten.
func Step(name string, options ...Option) Child {
	return Child{form: step, name: name}.with(options)
}

// Every creates a copy of the object, usually a Job, for each firing of a cron schedule. Firings that were
// missed since the owner's creation become one. The schedule is written as in a window.Window, and an empty
// one never fires.
//
// A run is named after the object and its firing. It is never rewritten or made again, and has no say in
// Ready. One that fails sends a Warning, and sets the condition ScheduleFailed until a later one succeeds.
//
// The history, which must be at least 1, says how many good runs are kept, and how many failed ones. A run
// that has not ended is never pruned. While as many as the history are under way, the next firing waits.
func Every(cron string, history int, object any, options ...Option) Child {
	runs := Child{form: scheduled, object: object, cron: cron, history: history}
	runs.optional = true
	runs.prunable = "true"
	return runs.with(options)
}

// each calls do for the child, or for each member of a group.
func (c *Child) each(do func(*Child)) {
	if c.form != group {
		do(c)
	}
	for i := range c.members {
		c.members[i].each(do)
	}
}
