package children

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/statemachine/internal/family"
)

// Secret is what a decision sees of a Secret: its Namespace and Name, whether it was Found, its sorted Keys,
// its Type, and a Digest of its values. The zero value stands for one that the spec does not name.
//
// The digest changes with the values, and when the Secret is made anew. It is keyed by the Secret's UID, so
// it does not help to guess a value, and may be put on a pod.
type Secret family.Secret

// Random gives a Secret the keys, each with a value of 26 random letters and digits. A value is drawn once.
// If it is lost, the owner stalls, unless the child has [Remake].
func Random(keys ...string) Option {
	return func(c *Child) {
		for _, key := range keys {
			c.fills = append(c.fills, family.Fill{Keys: []string{key}})
		}
	}
}

// Copy gives a Secret the key, with the value that another Secret has under fromKey. The child is stalled
// while that is missing.
func Copy(key string, from Secret, fromKey string) Option {
	// No Secret has a key with a space, so an empty one is reported as missing.
	fill := family.Fill{Keys: []string{key}, From: family.Secret(from), FromKey: cmp.Or(fromKey, " ")}
	return func(c *Child) { c.fills = append(c.fills, fill) }
}

// Generate is [Random] with values from the controller's function of that name, such as one that makes a
// certificate and its key. The function is called only while the Secret lacks one of the keys. The values
// that it has stay, unless the child has [Remake].
func Generate(function string, keys ...string) Option {
	// With no name it must be a function that is missing, and not a random value.
	fill := family.Fill{Keys: slices.Clone(keys), Function: cmp.Or(function, " ")}
	return func(c *Child) { c.fills = append(c.fills, fill) }
}

// CopyOf keeps a Secret with all the keys and the type of another, or with the values of a [Remote]. An empty namespace
// means the owner's. The copy is made anew if the type changes, and is left as it is while its source is missing.
// A Secret is its own copy, so it may be in one of the namespaces that get one.
func CopyOf(from Secret, namespace, name string, options ...Option) Child {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Type: corev1.SecretType(from.Type)}
	copied := Apply(secret, Recreate())
	copied.source = &from
	for _, key := range from.Keys {
		Copy(key, from, key)(&copied)
	}
	return copied.with(options)
}

func (n *node) isItsOwnSource() bool {
	return n.source != nil && n.source.Namespace == n.key.Namespace && n.source.Name == n.key.Name
}

// takeValuesOfRemotes turns each value that a Secret copies from a remote into a literal one. Such a value
// has no digest on the Secret, and is compared with the live one directly.
func (p *planner) takeValuesOfRemotes(n *node) {
	isAwaited := func(from family.Secret) bool { return from.Remote != "" && !from.Found }
	if n.source != nil && isAwaited(family.Secret(*n.source)) {
		n.awaitedRemote = n.source.Remote
	}
	if !slices.ContainsFunc(n.fills, func(fill family.Fill) bool { return fill.From.Remote != "" }) {
		return
	}
	values := n.literal.Reveal()
	// The child belongs to the decision, which may give it to another plan.
	child := *n.Child
	child.fills = nil
	for _, fill := range n.fills {
		from := p.remoteCalled(fill.From.Remote)
		switch {
		case isAwaited(fill.From):
			n.awaitedRemote = fill.From.Remote
		case from != nil && len(from.Ours()) == 1 && slices.Contains(fill.From.Keys, fill.FromKey):
			values[fill.Keys[0]] = family.ValuesOf(from.Ours()[0])[fill.FromKey]
		default:
			child.fills = append(child.fills, fill)
		}
	}
	n.Child = &child
	n.literal = family.NewLiteral(values)
}

func explainMissingKey(fill family.Fill) string {
	if fill.From.Remote != "" {
		return fmt.Sprintf("remote %s has no value %q", fill.From.Remote, fill.FromKey)
	}
	return fmt.Sprintf("the Secret %q does not exist, or has no key %q", fill.From.Name, fill.FromKey)
}
