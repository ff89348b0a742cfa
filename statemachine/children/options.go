package children

import (
	"cmp"
	"slices"

	"github.com/settle/settle/statemachine/internal/family"
	"github.com/settle/settle/statemachine/internal/tree"
)

// Option adjusts a child. A nil Option does nothing.
type Option func(*Child)

// settings holds what the options say. An option keeps its arguments as one group or list, which all the
// children that get it share. A plan can then answer a question about that group once.
type settings struct {
	after, afterReady []Child
	rollsWith         [][]PodInput
	// missingSecret is the name of the first Secret that the child needs and that does not exist.
	missingSecret string
	yields        []string
	fills         []family.Fill
	readyWhen     string
	// prunable is "true", "false", or empty for the default of the child's kind.
	prunable                  string
	againKey                  string
	stallReason, stallMessage string
	holdMessage               string

	optional, adopt, recreate, remake, retain, readyAtOnce bool
}

// After holds a child's writes back until the others are as desired. They must be in the same plan.
func After(others ...Child) Option {
	before := groupOf(others)
	return func(c *Child) { c.after = append(c.after, before) }
}

// AfterReady is [After], and also waits until the others are ready.
func AfterReady(others ...Child) Option {
	before := groupOf(others)
	return func(c *Child) { c.afterReady = append(c.afterReady, before) }
}

// Needs stalls a child while a Secret that the spec names does not exist.
func Needs(secrets ...Secret) Option {
	first := slices.IndexFunc(secrets, func(s Secret) bool { return s.Name != "" && !s.Found })
	if first < 0 {
		return func(*Child) {}
	}
	name := secrets[first].Name
	return func(c *Child) { c.missingSecret = cmp.Or(c.missingSecret, name) }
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

// RollsWith replaces a workload's pods when one of the inputs changes. It puts their digest on the pod
// template. It includes [After] for a Child, and [Needs] for a Secret.
func RollsWith(inputs ...PodInput) Option {
	if len(inputs) == 0 {
		return func(*Child) {}
	}
	inputs = slices.Clone(inputs)
	var before Child
	var secrets []Secret
	for _, input := range inputs {
		switch input := input.(type) {
		case Child:
			before.members = append(before.members, input)
		case Secret:
			secrets = append(secrets, input)
		}
	}
	needs := Needs(secrets...)
	return func(c *Child) {
		c.rollsWith = append(c.rollsWith, inputs)
		c.after = append(c.after, before)
		needs(c)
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

// Optional gives a child no say in Ready. Ready's message still mentions trouble with it, and a step that
// fails also sends a Warning. A delete that fails does turn Ready False, as any failing action does.
func Optional() Option { return func(c *Child) { c.optional = true } }

// ReadyWhen replaces the usual rules: the child counts as ready while its condition of this type is True.
func ReadyWhen(conditionType string) Option { return func(c *Child) { c.readyWhen = conditionType } }

// ReadyAtOnce counts a child as ready as soon as it is as desired. Use it for a custom kind that has a
// status subresource which nobody writes.
func ReadyAtOnce() Option { return func(c *Child) { c.readyAtOnce = true } }

// Adopt takes over an object of the child's name that has no owner, or that refers to this owner alone. By
// default that is reported and left alone. For a child of [Once] it gets no owner, and is accepted as it is,
// except that a Secret gains the keys that it lacks.
func Adopt() Option { return func(c *Child) { c.adopt = true } }

// Recreate deletes a child of [Apply] and makes it again when an immutable field must change, if the server
// would accept the new one. That is refused if a person has marked the child to be kept, or if data would
// go with it: generated values need [Remake] too, and other data, such as a volume claim, needs [Prunable].
func Recreate() Option { return func(c *Child) { c.recreate = true } }

// Remake says that a child may be made again when it has disappeared, and a Secret's values drawn again.
// It is for a child of [Once], and for a Secret with generated values that no data depends on.
func Remake() Option { return func(c *Child) { c.remake = true } }

// AgainFor runs a [Step] again whenever the key changes, such as the address that it registers.
func AgainFor(key string) Option { return func(c *Child) { c.againKey = tree.Digest(key) } }

// Stall holds a child as it is, and stalls the owner with the CamelCase reason and the message. The other
// children go on. Use it with [When], for example while a ConfigMap that the spec names is missing.
func Stall(reason, message string) Option {
	return func(c *Child) {
		c.stallReason = cmp.Or(reason, family.ReasonInvalid)
		c.stallMessage = message
	}
}

// Hold keeps a child from being created or changed, for a reason of your own that time will end. Unlike [Stall], it
// leaves the owner Progressing, with the message. It has no effect on a child that is as desired. Use it with [When].
func Hold(message string) Option {
	return func(c *Child) { c.holdMessage = cmp.Or(message, "it is held") }
}

// Keep marks a child to stay when it is no longer desired. It still goes with its owner. That is the
// default for a child of [Once], and for what holds data: a volume or its claim, a Secret with generated
// values, a Namespace, a CRD, and a StatefulSet that deletes its claims.
func Keep() Option { return func(c *Child) { c.prunable = "false" } }

// Prunable is the opposite of [Keep]. A Namespace or a CRD still stays while it holds a child that stays.
func Prunable() Option { return func(c *Child) { c.prunable = "true" } }

// Retain is [Keep], and also lets the child outlive its owner. A later owner of the same name takes it back.
// If a volume claim is retained, so are the owner's Secrets with generated values.
func Retain() Option { return func(c *Child) { c.retain = true } }
