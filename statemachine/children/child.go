package children

import (
	"cmp"
	"slices"

	"github.com/settle/settle/statemachine/internal/tree"
)

// Child is a desired child, or a group of them. The zero Child is an empty group.
type Child struct {
	form    form
	members []Child
	object  any
	// step is the name of a step; cron and history belong to a schedule.
	step    string
	cron    string
	history int

	after, afterReady         []Child
	rollsWith                 []PodInput
	needs                     []Secret
	yields                    []string
	fills                     []Fill
	readyWhen                 string
	prunable                  string // the value of prunableAnnotation, or ""
	againKey                  string
	stallReason, stallMessage string

	optional, adopt, recreate, remake bool
}

type form uint8

const (
	group form = iota
	applied
	once
	step
	scheduled
)

// Option adjusts a child. A nil Option does nothing.
type Option func(*Child)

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
func Apply(object any, options ...Option) Child {
	return Child{form: applied, object: object}.with(options)
}

// Once creates a child, records that, and never rewrites it. It suits a Secret with a password that is
// in use. If the child then disappears, the owner is stalled until someone restores it. It is kept when it
// is no longer desired, unless it is [Prunable].
func Once(object any, options ...Option) Child {
	return Child{form: once, object: object}.with(options)
}

// Each is [Apply] for each of the objects.
func Each[T any](objects []T, options ...Option) Child {
	members := make([]Child, len(objects))
	for i, object := range objects {
		members[i] = Apply(object, options...)
	}
	return Child{members: members}
}

// If returns the children as a group if the condition holds, and otherwise an empty group.
func If(condition bool, children ...Child) Child {
	if !condition {
		return Child{}
	}
	return Child{members: slices.Clone(children)}
}

// Step has the controller's function of that name called until it succeeds, and records that. It counts
// as a child for [After] and for Ready. After a crash it may be called again, so it must be safe to repeat.
// A step that a plan no longer lists is forgotten.
func Step(name string, options ...Option) Child {
	return Child{form: step, step: name}.with(options)
}

// Every creates a copy of the object, usually a Job, for each firing of a cron schedule, and keeps the
// last few: as many as history says, which must be at least 1. Firings that were missed since the owner's
// creation become one. The schedule is written as in a window.Window, and an empty one never fires.
//
// A copy is named after the object and its firing. It is never rewritten or made again, and has no say in
// Ready. One that is still running is not pruned, and while as many as history run, the next firing waits.
func Every(cron string, history int, object any, options ...Option) Child {
	return Child{form: scheduled, object: object, cron: cron, history: history, optional: true, prunable: "true"}.with(options)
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

// After holds a child's writes back until the others are as desired. They must be in the same plan.
func After(others ...Child) Option {
	return func(c *Child) { c.after = append(c.after, others...) }
}

// AfterReady is [After], and also waits until the others are ready.
func AfterReady(others ...Child) Option {
	return func(c *Child) { c.afterReady = append(c.afterReady, others...) }
}

// Needs stalls a child while a Secret that the spec names does not exist.
func Needs(secrets ...Secret) Option {
	return func(c *Child) { c.needs = append(c.needs, secrets...) }
}

// PodInput is something that pods read only when they start: a [Child], a [Secret] or a [Value].
type PodInput interface{ isPodInput() }

type value struct{ content any }

func (Child) isPodInput()  {}
func (Secret) isPodInput() {}
func (value) isPodInput()  {}

// Value makes a PodInput of anything that JSON can hold, such as the data of a ConfigMap that the spec
// names. Never pass a Secret's value: its digest is visible on the pods.
func Value(content any) PodInput { return value{content} }

// RollsWith has a workload's pods replaced when one of the inputs changes, by a digest on its pod
// template. It includes [After] for a Child, and [Needs] for a Secret.
func RollsWith(inputs ...PodInput) Option {
	return func(c *Child) {
		c.rollsWith = append(c.rollsWith, inputs...)
		for _, input := range inputs {
			switch input := input.(type) {
			case Child:
				c.after = append(c.after, input)
			case Secret:
				c.needs = append(c.needs, input)
			}
		}
	}
}

// Yield leaves fields to another writer, such as "spec.replicas" to an autoscaler. They are set when the
// child is created, and never reset. Brackets hold the name of a list's item or a key with dots, as in
// "spec.template.spec.containers[web].resources". For an unstructured object, a path must be in it.
func Yield(paths ...string) Option {
	return func(c *Child) { c.yields = append(c.yields, paths...) }
}

// When returns the options as one if the condition holds, and otherwise nil.
func When(condition bool, options ...Option) Option {
	if !condition {
		return nil
	}
	return func(c *Child) { *c = c.with(options) }
}

// Optional gives a child no say in Ready. Trouble with writing it is still mentioned in Ready's message. A step
// or a delete that fails does turn Ready False, as any failing action does.
func Optional() Option { return func(c *Child) { c.optional = true } }

// ReadyWhen has a child count as ready while its condition of this type is True, in place of the usual rules.
func ReadyWhen(conditionType string) Option { return func(c *Child) { c.readyWhen = conditionType } }

// Adopt takes over an object of the child's name that has no owner. By default that is reported and left alone.
// For a child of [Once] it is accepted as it is, and gets no owner.
func Adopt() Option { return func(c *Child) { c.adopt = true } }

// Recreate has a child of [Apply] deleted and made again when an immutable field must change, if the server
// would accept the new one.
func Recreate() Option { return func(c *Child) { c.recreate = true } }

// Remake has a child of [Once] created again when it has disappeared. A Secret then gets new values.
func Remake() Option { return func(c *Child) { c.remake = true } }

// AgainFor has a [Step] run again whenever the key changes, such as the address that it registers.
func AgainFor(key string) Option { return func(c *Child) { c.againKey = tree.Digest(key) } }

// Stall holds a child as it is, and stalls the owner with the CamelCase reason and the message. The other
// children go on. Use it with [When], for example while a ConfigMap that the spec names is missing.
func Stall(reason, message string) Option {
	return func(c *Child) { c.stallReason, c.stallMessage = cmp.Or(reason, ReasonInvalid), message }
}

// Keep marks a child to stay when it is no longer desired, as a volume claim and a child of [Once] do by
// default. It still goes with its owner.
func Keep() Option { return func(c *Child) { c.prunable = "false" } }

// Prunable is the opposite of [Keep].
func Prunable() Option { return func(c *Child) { c.prunable = "true" } }
