package children

import (
	"errors"
	"fmt"
	"slices"

	"github.com/settle/settle/requeue"
	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/internal/tree"
)

// This file decides what to do about one desired child.

func (p *planner) judge(n *node) {
	if n.progress != unjudged {
		return
	}
	n.progress = beingJudged
	blocker, err := p.judgeThoseBefore(n)
	if err == nil {
		err = p.addInputsDigest(n)
	}
	if err != nil {
		p.reject(n, err)
		return
	}
	switch n.form {
	case step:
		p.judgeStep(n, blocker)
	case once:
		p.judgeOnce(n, blocker)
	case scheduled:
		p.judgeSchedule(n, blocker)
	default:
		p.judgeApplied(n, blocker)
	}
}

// judgeThoseBefore returns the first child that this one must wait for, or nil.
func (p *planner) judgeThoseBefore(n *node) (blocker *node, err error) {
	visit := func(others []Child, enough progress) {
		for i := range others {
			others[i].each(func(c *Child) {
				other, notListed := p.nodeOf(c)
				switch {
				case err != nil:
				case notListed != nil:
					err = fmt.Errorf("it comes after a child that is not in the plan: %w", notListed)
				case other.progress == beingJudged:
					err = fmt.Errorf("it comes after %s, which closes a cycle of After", p.title(other.key))
				default:
					p.judge(other)
					if blocker == nil && other.progress < enough {
						blocker = other
					}
				}
			})
		}
	}
	visit(n.after, failed)
	visit(n.afterReady, ready)
	return blocker, err
}

func (p *planner) nodeOf(c *Child) (*node, error) {
	_, key, err := p.identify(c)
	if err == nil && p.byKey[key] == nil {
		err = errors.New(p.title(key))
	}
	return p.byKey[key], err
}

// addInputsDigest puts the digest for RollsWith on the pod template.
func (p *planner) addInputsDigest(n *node) error {
	var parts []any
	for _, input := range n.rollsWith {
		switch input := input.(type) {
		case Secret:
			if input.Name != "" {
				parts = append(parts, input.Digest)
			}
		case value:
			content, err := tree.Value(input.content)
			if err != nil {
				return fmt.Errorf("a Value of RollsWith: %w", err)
			}
			parts = append(parts, content)
		case Child:
			input.each(func(c *Child) {
				other, _ := p.nodeOf(c) // It is among those before.
				parts = append(parts, other.payload())
			})
		}
	}
	if parts != nil && n.form != step {
		tree.Ensure(n.podTemplate(), "metadata", "annotations")[inputsAnnotation] = tree.Digest(parts)
	}
	return nil
}

// payload is what pods read of the child.
func (n *node) payload() any {
	content := n.content
	switch {
	case n.live != nil && n.key.is("", "Secret"):
		return n.live.Secret().Digest
	case n.live != nil && n.form == once:
		content = n.live.content
	}
	return []any{content["data"], content["binaryData"], content["spec"]}
}

func (p *planner) judgeStep(n *node, blocker *node) {
	switch {
	case p.Records.has(p.entryOf(n.key)):
		n.progress = ready
	case !n.lacksASecret() && !p.waitsFor(n, blocker):
		p.change(n, RunStep{Name: n.step}, "it has yet to succeed")
	}
}

func (p *planner) judgeOnce(n *node, blocker *node) {
	entry := p.entryOf(n.key)
	recorded := p.Records.has(entry)
	switch {
	case n.live == nil && recorded && !n.recreate:
		n.set(stuck, ReasonLost, "it was made once and has disappeared; restore it, as it is not made again")
	case n.live == nil:
		p.writeIfFree(n, blocker, n.digest())
	case p.isInTheWay(n, recorded || n.adopt):
	case !recorded:
		p.note.Add = append(p.note.Add, entry)
		n.set(changing, ReasonProgressing, "it is being recorded")
	default:
		n.judgeHealth()
	}
}

func (p *planner) judgeApplied(n *node, blocker *node) {
	if n.lacksASecret() || n.live != nil && p.isInTheWay(n, n.adopt) {
		return
	}
	digest := n.digest()
	if n.live == nil || !p.bearsMarks(n.live, digest) {
		p.writeIfFree(n, blocker, digest)
		return
	}
	isOwnResult := n.live.Applied == p.idOf(n, digest)
	gap := p.gapIn(n)
	switch {
	case gap.Path != nil && !(gap.ByValue && isOwnResult):
		if p.writeIfFree(n, blocker, digest) {
			message := fmt.Sprintf("%s: %s was changed by someone else, and has been put back", p.title(n.key), gap.Path)
			p.events = append(p.events, statemachine.Event{Warning: true, Reason: "DriftCorrected", Message: message})
		}
	case !isOwnResult && n.literal.differsFrom(n.live) != "":
		p.writeIfFree(n, blocker, digest)
	default:
		n.judgeHealth()
	}
}

func (p *planner) bearsMarks(live *Object, digest string) bool {
	isTracked := live.controlledBy() == p.Owner.UID
	if !p.Owner.canRefer(live.key.Namespace) {
		isTracked = live.annotation(OwnerAnnotation) == p.Owner.Namespace+"/"+p.Owner.Name
	}
	return isTracked && p.isLabelled(live) && live.annotation(digestAnnotation) == digest
}

// gapIn finds a desired field that someone has edited or removed.
func (p *planner) gapIn(n *node) tree.Gap {
	if fields := n.live.owned[FieldManager(p.Controller)]; fields != nil {
		return fields.Gap(n.content, n.live.content)
	}
	// The cache strips managedFields, or someone has cleared them.
	return tree.Gap{Path: tree.Lacks(n.content, n.live.content), ByValue: true}
}

// isInTheWay reports whether the live object cannot be the child, and says why on the node.
func (p *planner) isInTheWay(n *node, acceptOwnerless bool) bool {
	switch {
	case n.live.Terminating:
		n.set(waiting, ReasonProgressing, "it is being deleted")
	case p.isOurs(n.live), acceptOwnerless && n.live.isOwnerless():
		return false
	default:
		n.set(stuck, ReasonNameTaken, fmt.Sprintf("the name is taken by an object that this %s does not own", p.Owner.Kind))
	}
	return true
}

// lacksASecret reports whether a Secret that the child needs is missing, and says which on the node.
func (n *node) lacksASecret() bool {
	for _, secret := range n.needs {
		if secret.Name != "" && !secret.Found {
			n.set(stuck, ReasonMissingSecret, fmt.Sprintf("the Secret %s does not exist", secret.Name))
			return true
		}
	}
	for _, fill := range n.fills {
		isCopy := fill.FromKey != "" || fill.From.Name != ""
		if isCopy && !slices.Contains(fill.From.Keys, fill.FromKey) {
			n.set(stuck, ReasonMissingSecret, fmt.Sprintf("the Secret %q does not exist, or has no key %q", fill.From.Name, fill.FromKey))
			return true
		}
	}
	return false
}

func (p *planner) waitsFor(n, blocker *node) bool {
	if blocker == nil {
		return false
	}
	n.blocker = blocker
	n.set(waiting, ReasonProgressing, "it waits for "+p.title(blocker.key))
	// The blocker would not be named otherwise.
	if blocker.optional {
		n.why += " (" + blocker.why + ")"
	}
	return true
}

// writeIfFree plans the child's write unless something holds it back, and reports whether it did.
func (p *planner) writeIfFree(n, blocker *node, digest string) bool {
	if n.lacksASecret() || p.waitsFor(n, blocker) {
		return false
	}
	if setback := p.setbacks[n.key]; setback != nil && setback.ID == p.idOf(n, digest) && p.Now.Before(setback.RetryAt) {
		p.handleSetback(n, setback)
		return false
	}
	p.needsFinalizer = p.needsFinalizer || !p.Owner.canRefer(n.key.Namespace)
	why := "it has yet to be updated"
	if n.live == nil {
		why = "it has yet to be created"
	}
	p.change(n, p.write(n, digest), why)
	return true
}

func (p *planner) handleSetback(n *node, setback *Setback) {
	if setback.Reason == ReasonImmutable && n.recreate && n.live != nil && p.isOurs(n.live) {
		p.change(n, removal(n.live), "it is being made anew")
		return
	}
	n.set(stuck, setback.Reason, setback.Message)
	p.wake = requeue.Earliest(p.wake, requeue.At(setback.RetryAt, "another try at "+p.title(n.key)))
}

func removal(live *Object) Remove { return Remove{Key: live.key, Version: live.version, UID: live.uid} }
