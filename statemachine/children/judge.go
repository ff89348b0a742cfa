package children

import (
	"cmp"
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
func (p *planner) judgeThoseBefore(n *node) (*node, error) {
	notAsDesired, err := p.firstBehind(n.after, failed)
	if err != nil {
		return nil, err
	}
	notReady, err := p.firstBehind(n.afterReady, ready)
	return cmp.Or(notAsDesired, notReady), err
}

// groupQuestion asks how far the members of a group have come.
type groupQuestion struct {
	firstMember *Child
	enough      progress
}

// firstBehind judges the children, and returns the first that has not come far enough, or nil.
func (p *planner) firstBehind(others []Child, enough progress) (first *node, _ error) {
	for i := range others {
		behind, err := p.behindIn(&others[i], enough)
		if err != nil {
			return nil, err
		}
		first = cmp.Or(first, behind)
	}
	return first, nil
}

func (p *planner) behindIn(c *Child, enough progress) (behind *node, err error) {
	if c.form == group {
		if len(c.members) == 0 {
			return nil, nil
		}
		// Each of a thousand children may come after the same thousand others.
		question := groupQuestion{&c.members[0], enough}
		behind, isKnown := p.answers[question]
		if !isKnown {
			behind, err = p.firstBehind(c.members, enough)
		}
		if err == nil {
			p.answers[question] = behind
		}
		return behind, err
	}
	other, err := p.nodeOf(c)
	switch {
	case err != nil:
		return nil, fmt.Errorf("it comes after a child that is not in the plan: %w", err)
	case other.progress == beingJudged:
		return nil, fmt.Errorf("it comes after %s, which closes a cycle of After", p.title(other.key))
	}
	p.judge(other)
	if other.progress < enough {
		return other, nil
	}
	return nil, nil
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
	if parts != nil && n.inputsAt != nil {
		n.inputsAt.Set(n.content, tree.Digest(parts))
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
	case !n.isStalled() && !p.waitsFor(n, blocker):
		p.change(n, RunStep{Name: n.step, Key: n.againKey}, "it has yet to succeed")
	}
}

func (p *planner) judgeOnce(n *node, blocker *node) {
	entry := p.entryOf(n.key)
	recorded := p.Records.has(entry)
	switch {
	case n.live == nil && recorded && !n.remake:
		n.set(stuck, ReasonLost, "it was made once and has disappeared; restore it, or have it made again by taking it out of the records")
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
	if n.isStalled() || n.live != nil && p.isInTheWay(n, n.adopt) {
		return
	}
	digest := n.digest()
	if n.live == nil || !p.bearsMarks(n.live, digest) {
		p.writeIfFree(n, blocker, digest)
		return
	}
	isOwnResult := n.live.Applied == p.idOf(n, digest)
	gap := p.gapIn(n)
	isServersDoing := gap.ByValue && isOwnResult
	switch {
	case gap.Path != nil && !isServersDoing:
		if p.writeIfFree(n, blocker, digest) && !n.keepsValueAt(gap.Path) {
			message := fmt.Sprintf("%s: %s was changed by someone else, and has been put back", p.title(n.key), gap.Path)
			p.events = append(p.events, statemachine.Event{Warning: true, Reason: "DriftCorrected", Message: message})
		}
	case !isOwnResult && n.literal.differsFrom(n.live) != "":
		p.writeIfFree(n, blocker, digest)
	default:
		n.judgeHealth()
	}
}

// keepsValueAt reports whether the path is that of a Secret's drawn value. An edit of one is not put back.
func (n *node) keepsValueAt(path tree.Path) bool {
	isDrawn := func(fill Fill) bool { return fill.FromKey == "" && slices.Contains(fill.Keys, path[len(path)-1]) }
	return path[0] == "data" && path.Get(n.live.content) != nil && slices.ContainsFunc(n.fills, isDrawn)
}

func (p *planner) bearsMarks(live *Object, digest string) bool {
	isTracked := live.controlledBy() == p.Owner.UID
	if !p.Owner.canRefer(live.key.Namespace) {
		isTracked = live.annotation(OwnerAnnotation) == p.Owner.Namespace+"/"+p.Owner.Name
	}
	return isTracked && p.isLabelled(live) && !live.isACopy() && live.annotation(digestAnnotation) == digest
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

// isStalled reports whether the child has the option Stall, or lacks a Secret. It says why on the node.
func (n *node) isStalled() bool {
	if n.stallReason != "" {
		n.set(stuck, n.stallReason, n.stallMessage)
		return true
	}
	for _, secret := range n.needs {
		if secret.Name != "" && !secret.Found {
			n.set(stuck, ReasonMissingSecret, fmt.Sprintf("the Secret %s does not exist", secret.Name))
			return true
		}
	}
	for _, fill := range n.fills {
		if fill.FromKey != "" && !slices.Contains(fill.From.Keys, fill.FromKey) {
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
	if n.isStalled() || p.waitsFor(n, blocker) {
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
