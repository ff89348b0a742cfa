package children

import (
	"slices"

	"github.com/settle/settle/requeue"
	"github.com/settle/settle/statemachine/internal/family"
	"github.com/settle/settle/statemachine/internal/tree"
)

// This file changes our marks on children that no write covers: those that return, those of Once, those
// that are no longer listed, and those that are otherwise as desired.

// marks is what a child should bear, beside what names it and its owner. An empty string is no annotation.
type marks struct {
	hasReference                 bool
	retained, generated, secrets string
}

func (p *planner) marksOf(s subject) marks {
	wanted := marks{generated: joinNames(s.generatedKeys()), secrets: p.secretsMark(s)}
	if p.isRetainedByUs(s) {
		wanted.retained = "true"
	}
	wanted.hasReference = p.Owner.CanRefer(s.key.Namespace) && wanted.retained == "" && !p.personSays(s.live, family.RetainAnnotation)
	return wanted
}

// takeBack plans the mark that makes a returning child ours again. Nothing else is done with it before.
func (p *planner) takeBack(n *node) {
	if p.waitsForTheCollector(n.live) {
		n.set(waiting, family.ReasonProgressing, "it belongs to an earlier owner of this name, and may be about to go")
		return
	}
	mark, _ := p.markFor(n.live)
	if setback := p.setbackOf(n.key, mark.ID); setback != nil {
		n.set(stuck, setback.Reason, setback.Message)
		p.wakeFor(setback)
		return
	}
	p.change(n, mark, "it is being taken back")
}

func (p *planner) waitsForTheCollector(o *seen) bool {
	until := p.doomedUntil(o.Object)
	if !until.IsZero() {
		p.wake = requeue.Earliest(p.wake, requeue.At(until, "taking back the children of an earlier owner"))
	}
	return !until.IsZero()
}

// mendMarks goes through the children for which the plan has no other action.
func (p *planner) mendMarks() {
	for i := range p.objects {
		o := &p.objects[i]
		if !p.mayMark(o) {
			continue
		}
		mark, isNeeded := p.markFor(o)
		if !isNeeded {
			continue
		}
		if setback := p.setbackOf(o.Key(), mark.ID); setback != nil {
			p.asides = append(p.asides, p.title(o.Key())+": "+setback.Message)
			p.wakeFor(setback)
			continue
		}
		p.changes = append(p.changes, mark)
		if o.warning != "" {
			p.warn(family.ReasonRunFailed, o.warning)
		}
	}
}

func (p *planner) mayMark(o *seen) bool {
	n := o.node
	switch {
	case o.standing == foreign || o.Terminating || o.hasAction:
		return false
	case n == nil && o.standing == returning:
		return !p.waitsForTheCollector(o)
	case n == nil:
		return p.isMarked(o)
	case o.standing == returning || n.reason == family.ReasonInvalid || n.reason == family.ReasonNotConverging:
		return false
	}
	// The first write must find a child of the operator's earlier code unmarked, to take over its fields.
	return n.form == once || p.isLabelled(o.Object)
}

// isMarked reports whether the object has all the marks of a child that this controller has written.
func (p *planner) isMarked(o *seen) bool {
	return o.standing == ours && p.isLabelled(o.Object) && bearsItsName(o.Object)
}

// markFor returns the action that gives a live child the marks that it should have.
func (p *planner) markFor(o *seen) (mark family.Mark, isNeeded bool) {
	wanted := p.marksOf(o.subject())
	wanted.generated = joinNames(o.generatedSoFar())
	isOnce := o.node != nil && o.node.form == once
	patch := o.patch
	annotate := func(name, value string) {
		if o.Annotation(name) != value {
			patch = withAnnotation(patch, name, value)
		}
	}
	annotate(family.RetainedAnnotation, wanted.retained)
	annotate(family.SecretsAnnotation, wanted.secrets)
	if o.node != nil {
		// The child's write may be held up until it is no longer listed, and the last word of the code must count then.
		annotate(family.PrunableAnnotation, tree.At[string](o.node.content, "metadata", "annotations", family.PrunableAnnotation))
	}
	if !isOnce {
		annotate(family.GeneratedAnnotation, wanted.generated)
	}
	references, hasChanged := p.referencesFor(o, wanted.hasReference)
	if patch == nil && !hasChanged && p.isMarked(o) {
		return mark, false
	}

	// These marks are worth no request of their own.
	annotate(family.GeneratedAnnotation, wanted.generated)
	annotate(family.NameAnnotation, o.Key().Path())
	patch = withAnnotation(patch, family.OwnedByAnnotation, family.OwnedBy(p.Owner.Key()))
	metadata := tree.Ensure(patch, "metadata")
	metadata["labels"] = tree.Map{family.OwnerLabel: string(p.Owner.UID), family.ControllerLabel: p.Controller}
	if hasChanged {
		metadata["ownerReferences"] = references
	}
	mark = family.Mark{Key: o.Key(), Version: o.Version, Patch: patch, TakeBack: o.standing == returning}
	mark.Optional = o.node != nil && o.node.optional || o.isRun()
	if mark.TakeBack {
		handOver(o, &mark)
	}
	mark.ID = tree.Digest(patch)
	return mark, true
}

// handOver deals with the tool that has restored a child. It owns all the fields, so none of them would go
// when we stop setting it.
func handOver(o *seen, mark *family.Mark) {
	mark.Restored = family.Release
	n := o.node
	if n == nil || n.form != applied || isJob(n.key) {
		return
	}
	// If the description has changed since the backup, nothing tells which of the fields were ours.
	// Those of a volume are left alone even so, because others have bound it.
	if n.hasChangedSinceTheBackup() && !isClaim(n.key) && !isVolume(n.key) {
		mark.Restored = family.Transfer
	}
	// Without its digest the child is applied again, and that makes our fields ours.
	withAnnotation(mark.Patch, family.DigestAnnotation, "")
}

// hasChangedSinceTheBackup passes over the digests of Secrets, which change in each restore. For a Secret with
// copied values they cannot be told from the rest, so it counts as unchanged, and loses nobody's keys.
func (n *node) hasChangedSinceTheBackup() bool {
	if slices.ContainsFunc(n.fills, func(fill family.Fill) bool { return !fill.IsGenerated() }) {
		return false
	}
	digest := n.digest
	if n.inputs() != "" {
		content := tree.Clone(n.content)
		n.inputsAt.Set(content, n.inputsAt.Get(n.live.Content))
		digest = tree.Digest(content)
	}
	return n.live.Annotation(family.DigestAnnotation) != digest
}

// withAnnotation adds to a merge patch, which may be nil. An empty value removes the annotation.
func withAnnotation(patch tree.Map, name, value string) tree.Map {
	if patch == nil {
		patch = tree.Map{}
	}
	annotations := tree.Ensure(patch, "metadata", "annotations")
	annotations[name] = value
	if value == "" {
		annotations[name] = nil
	}
	return patch
}

// referencesFor returns the child's owner references with or without ours, and never with one to an earlier
// owner of this name.
func (p *planner) referencesFor(o *seen, withOurs bool) (references []any, hasChanged bool) {
	namesOwner := func(item any) bool {
		ref, _ := item.(tree.Map)
		return p.Owner.IsNamedBy(ref, o.Object)
	}
	isAsWanted := !slices.ContainsFunc(o.Owners(), namesOwner)
	if withOurs {
		isAsWanted = o.Controller()["uid"] == string(p.Owner.UID)
	}
	if isAsWanted {
		return nil, false
	}
	references = slices.DeleteFunc(slices.Clone(o.Owners()), namesOwner)
	if withOurs {
		references = append(references, p.Owner.Reference())
	}
	return references, true
}
