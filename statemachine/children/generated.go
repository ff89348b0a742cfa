package children

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/settle/settle/statemachine/internal/family"
	"github.com/settle/settle/statemachine/internal/tree"
)

// This file looks after a Secret's generated values, and after the children that have been lost.

// drawnKeys returns the keys that the description fills by Random or Generate.
func (n *node) drawnKeys() (keys []string) {
	for _, fill := range n.fills {
		if fill.IsGenerated() {
			keys = append(keys, fill.Keys...)
		}
	}
	return keys
}

// formerKeys returns the generated keys that the live Secret has and its description no longer names. They
// stay, since the feature that needs them may come back.
func (n *node) formerKeys() []string {
	if n.live == nil || n.remake || n.prunable == "true" {
		return nil
	}
	known := union(family.SplitNames(n.live.Annotation(family.GeneratedAnnotation)), n.recordedKeys)
	return slices.DeleteFunc(known, func(key string) bool { return !n.live.HasKey(key) || n.describes(key) })
}

func (n *node) describes(key string) bool { return tree.At[any](n.content, "data", key) != nil }

// union returns a new list, in order.
func union(a, b []string) []string {
	all := slices.Concat(a, b)
	slices.Sort(all)
	return slices.Compact(all)
}

func (p *planner) generatedKeysInRecords(secret family.Key) []string {
	entry, _ := p.entryOf(secret)
	if !entry.Applied {
		return nil // That of Once also lists the keys with other sources.
	}
	return entry.Keys
}

// keysToRecord adds to the generated keys those that were lost while the description did not name them.
// They must count as lost when it names them again.
func (n *node) keysToRecord() []string {
	keys := n.subject().generatedKeys()
	if n.remake || n.prunable == "true" {
		return keys
	}
	return union(keys, slices.DeleteFunc(slices.Clone(n.recordedKeys), n.describes))
}

// generatedKeys returns, in order, the keys of a Secret whose values must never be drawn again.
func (s subject) generatedKeys() []string {
	switch {
	case !isSecret(s.key):
		return nil
	case s.node == nil:
		return family.SplitNames(s.live.Annotation(family.GeneratedAnnotation))
	case s.node.remake || s.node.form == scheduled:
		return nil
	}
	keys := append(s.node.drawnKeys(), s.node.formerKeys()...)
	slices.Sort(keys)
	return keys
}

// generatedSoFar leaves out the keys that have yet to be drawn. In a mark, they would read as lost.
func (o *seen) generatedSoFar() []string {
	marked := family.SplitNames(o.Annotation(family.GeneratedAnnotation))
	return slices.DeleteFunc(o.subject().generatedKeys(), func(key string) bool {
		return !o.HasKey(key) && !slices.Contains(marked, key)
	})
}

func (n *node) carryFormerKeys(w *family.Write) {
	for _, key := range n.formerKeys() {
		tree.Ensure(w.Object, "data")[key] = ""
		w.Fills = append(w.Fills, family.Fill{Keys: []string{key}})
	}
}

// isLasting reports whether the child's record must stay while the child is neither listed nor there.
func (n *node) isLasting() bool {
	if n.prunable == "true" {
		return false
	}
	return n.form == once && isJob(n.key) || len(n.keysToRecord()) > 0
}

// lostKey returns a generated key that the live Secret has had and lacks now, or "".
func (n *node) lostKey(entry family.Entry) string {
	if n.remake {
		return ""
	}
	for _, key := range n.drawnKeys() {
		if n.live.HasKey(key) {
			continue
		}
		if slices.Contains(entry.Keys, key) || slices.Contains(family.SplitNames(n.live.Annotation(family.GeneratedAnnotation)), key) {
			return key
		}
	}
	return ""
}

// hasLostAValue reports whether the child is stuck for that reason, and says so on the node.
func (p *planner) hasLostAValue(n *node) bool {
	if n.fills == nil {
		return false
	}
	entry, _ := p.entryOf(n.key)
	key := n.lostKey(entry)
	if key == "" || p.isAskedToRemake(n) {
		return false
	}
	n.set(stuck, family.ReasonLost, fmt.Sprintf("its generated value %q has disappeared; restore it, or %s", key, p.howToRemake(n)))
	return true
}

// keysToAdd returns the keys that a Secret of Once should get: the new ones, and those that may be drawn again.
func (n *node) keysToAdd(entry family.Entry) []string {
	if !isSecret(n.key) {
		return nil
	}
	return slices.DeleteFunc(n.describedKeys(), func(key string) bool {
		wasRemoved := slices.Contains(entry.Keys, key) && !slices.Contains(n.drawnKeys(), key)
		return n.live.HasKey(key) || wasRemoved
	})
}

func (n *node) describedKeys() []string {
	return slices.Sorted(maps.Keys(tree.At[tree.Map](n.content, "data")))
}

// onlyAddKeys makes the write one that adds n.newKeys to a Secret, and changes nothing else.
func (n *node) onlyAddKeys(w *family.Write) {
	w.OnlyAdd = true
	w.Recreate = false
	data := tree.Map{}
	for _, key := range n.newKeys {
		data[key] = ""
	}
	w.Object = tree.Map{"data": data}
	w.Fills = slices.DeleteFunc(w.Fills, func(fill family.Fill) bool {
		return !slices.ContainsFunc(fill.Keys, func(key string) bool { return data[key] != nil })
	})
	values := n.literal.Reveal()
	maps.DeleteFunc(values, func(key string, _ []byte) bool { return data[key] == nil })
	w.Literal = family.NewLiteral(values)
}

// isLost reports whether an absent child must not simply be created, and says why on the node.
func (p *planner) isLost(n *node) bool {
	isGenerated := len(n.drawnKeys()) > 0
	if n.remake || n.form != once && !isGenerated {
		return false
	}
	_, isRecorded := p.entryOf(n.key)
	var data *seen
	if isGenerated && n.prunable != "true" {
		data = p.dataThatUsed(n.key)
	}
	switch {
	case !isRecorded && data == nil, p.isAskedToRemake(n):
		return false
	case isRecorded:
		n.set(stuck, family.ReasonLost, "it was made once and has disappeared; restore it, or "+p.howToRemake(n))
	case p.waitsForTheCollector(data):
		n.set(waiting, family.ReasonProgressing, "it waits to see whether "+p.title(data.Key())+" of an earlier owner goes")
	default:
		n.set(stuck, family.ReasonLost, fmt.Sprintf("it has disappeared, and the data of %s may depend on it; restore it, or %s",
			p.title(data.Key()), p.howToRemake(n)))
	}
	return true
}

func (p *planner) howToRemake(n *node) string {
	if p.isNamedInRemake(n.key) {
		return fmt.Sprintf("have it made once more by taking its name out of the annotation %s, and putting it back", family.RemakeAnnotation)
	}
	return p.howToAnnotate(n)
}

func (p *planner) howToAnnotate(n *node) string {
	return fmt.Sprintf("have it made again by annotating the %s with %s=%s", p.Owner.Kind, family.RemakeAnnotation, p.remakeName(n.key))
}

// remakeName reads like "Secret/web-auth", or "Secret/other/web-auth" in another namespace.
func (p *planner) remakeName(key family.Key) string {
	id := p.Owner.IDOf(key)
	id.Kind = key.Kind
	return id.String()
}

func (p *planner) isNamedInRemake(key family.Key) bool {
	if p.Owner.Remake == "" {
		return false
	}
	name := p.remakeName(key)
	return slices.ContainsFunc(family.SplitNames(p.Owner.Remake), func(asked string) bool { return strings.EqualFold(asked, name) })
}

// isAskedToRemake reports whether a person's annotation names the child, and has not had its effect on it yet.
// If so, the annotation stays until the child has been made.
func (p *planner) isAskedToRemake(n *node) bool {
	if !p.isNamedInRemake(n.key) {
		return false
	}
	entry, _ := p.entryOf(n.key)
	n.isRemade = !entry.Remade
	return n.isRemade
}

// forgetRemakes lets a name count again once it has left the annotation. It comes before all other changes of the entries, which replace it.
func (p *planner) forgetRemakes() {
	for _, entry := range p.Records {
		if !entry.Remade {
			continue
		}
		if key, _ := p.Owner.KeyOf(entry.ID, p.Kinds); !p.isNamedInRemake(key) {
			entry.Remade = false
			p.quietNote.Add = append(p.quietNote.Add, entry)
		}
	}
}

// endsRemake reports whether the owner's annotation has done its work, or has none to do. It warns of the
// names in it that match no child.
func (p *planner) endsRemake() bool {
	if p.Owner.Remake == "" || p.Owner.Deleting || p.invalid != nil || slices.ContainsFunc(p.nodes, func(n *node) bool { return n.isRemade }) {
		return false
	}
	listed := map[string]bool{}
	for key := range p.byKey {
		listed[strings.ToLower(p.remakeName(key))] = true
	}
	unknown := slices.DeleteFunc(family.SplitNames(p.Owner.Remake), func(asked string) bool { return listed[strings.ToLower(asked)] })
	if len(unknown) > 0 {
		p.warn("NothingToRemake", fmt.Sprintf("the annotation %s names no child by %q: write Kind/name", family.RemakeAnnotation, unknown[0]))
	}
	return true
}
