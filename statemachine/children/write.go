package children

import (
	"slices"

	"github.com/settle/settle/requeue"
	"github.com/settle/settle/statemachine/internal/family"
	"github.com/settle/settle/statemachine/internal/tree"
)

// This file plans the write of one child.

// writeIfFree plans the child's write unless something holds it back, and reports whether it did.
func (p *planner) writeIfFree(n *node) bool {
	switch {
	case n.isStalled():
		return false
	case n.isMember() && p.waitsForItsClaims(n), !n.isMember() && n.isHeld():
		return false
	}
	setback := p.setbackOf(n.key, p.writeID(n))
	if p.waitsForThoseBefore(n) {
		if setback == nil {
			p.addToChain(n)
		}
		return false
	}
	if setback != nil {
		p.handleSetback(n, setback)
		return false
	}
	why := "it has yet to be updated"
	if n.live == nil {
		why = "it has yet to be created"
	}
	n.write = p.writeOf(n)
	p.change(n, *n.write, why)
	p.addToChain(n)
	return true
}

// setbackOf returns nil unless the action with the ID should not be tried yet.
func (p *planner) setbackOf(key family.Key, id string) *family.Setback {
	setback := p.setbacks[setbackKey{key, id}]
	if setback == nil || !p.Now.Before(setback.RetryAt) {
		return nil
	}
	return setback
}

type setbackKey struct {
	key family.Key
	id  string
}

func (p *planner) handleSetback(n *node, setback *family.Setback) {
	message := setback.Message
	if setback.Reason == family.ReasonImmutable && n.recreate && n.form == applied && n.live != nil && n.live.standing == ours {
		loss := p.lossByRecreating(n)
		if loss == "" {
			p.change(n, n.live.removal(), "it is being made anew")
			return
		}
		message += "; it is not recreated, because " + loss
	}
	n.set(stuck, setback.Reason, message)
	p.wakeFor(setback)
}

func (p *planner) wakeFor(setback *family.Setback) {
	p.wake = requeue.Earliest(p.wake, requeue.At(setback.RetryAt, "another try at "+p.title(setback.Key)))
}

func (p *planner) writeID(n *node) string { return n.digest + n.literal.Digest(p.Salt) }

// writeOf returns the action that creates the child, or updates the live one.
func (p *planner) writeOf(n *node) *family.Write {
	w := &family.Write{
		Key: n.key, ID: p.writeID(n), Literal: n.literal, Fills: slices.Clone(n.fills),
		Recreate: n.recreate, Optional: n.optional, Drift: n.drift,
	}
	if n.live != nil {
		w.Version = n.live.Version
		w.UID = n.live.UID
		w.Redraw = n.remake || n.isRemade
	}
	if n.live != nil && n.form == once {
		n.onlyAddKeys(w)
		return w
	}
	p.needsFinalizer = p.needsFinalizer || !p.Owner.CanRefer(n.key.Namespace)
	w.Object = tree.Clone(p.contentToSend(n))
	w.Object["apiVersion"] = n.kind.APIVersion
	w.Object["kind"] = n.kind.Kind
	p.addYielded(n, w)
	p.addMarks(n, tree.Ensure(w.Object, "metadata"))
	if n.live != nil {
		w.TakeOver = p.Owner.IsAmong(n.live.Owners()) && !p.isLabelled(n.live.Object)
		n.carryFormerKeys(w)
	}
	return w
}

// addYielded gives a new child the first values of its yielded fields. For a live child it repeats those
// that we still own, since the server would reset a field that its only owner leaves out.
func (p *planner) addYielded(n *node, w *family.Write) {
	for _, y := range n.yielded {
		w.Yields = append(w.Yields, y.path)
		if n.live == nil && y.initial != nil {
			y.path.Set(w.Object, tree.Clone(y.initial))
		}
	}
	if n.live == nil {
		return
	}
	repeated := w.Yields
	if isClaim(n.key) {
		repeated = slices.Concat(repeated, settledInAClaim)
	}
	owned := n.live.Owned[family.FieldManager(p.Controller)]
	for _, path := range repeated {
		if value := owned.StillOwned(path, n.live.Content); value != nil && path.Get(w.Object) == nil {
			path.Set(w.Object, tree.Clone(value))
		}
	}
}

// addMarks adds the child's name, and what shows whose it is.
func (p *planner) addMarks(n *node, metadata tree.Map) {
	metadata["name"] = n.key.Name
	if n.key.Namespace != "" {
		metadata["namespace"] = n.key.Namespace
	}
	labels := tree.Ensure(metadata, "labels")
	labels[family.OwnerLabel] = string(p.Owner.UID)
	labels[family.ControllerLabel] = p.Controller
	if n.isMember() {
		labels[family.RevisionLabel] = n.digest
	}

	wanted := p.marksOf(n.subject())
	annotations := tree.Ensure(metadata, "annotations")
	for name, value := range map[string]string{
		family.DigestAnnotation:    n.digest,
		family.NameAnnotation:      n.key.Path(),
		family.OwnedByAnnotation:   family.OwnedBy(p.Owner.Key()),
		family.RetainedAnnotation:  wanted.retained,
		family.GeneratedAnnotation: wanted.generated,
		family.SecretsAnnotation:   wanted.secrets,
		family.ReplacesAnnotation:  n.replacedContainers(),
	} {
		if value != "" {
			annotations[name] = value
		}
	}
	if wanted.hasReference {
		metadata["ownerReferences"] = append(tree.At[[]any](metadata, "ownerReferences"), p.Owner.Reference())
	}
}
