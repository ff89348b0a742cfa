package children

import (
	"fmt"
	"slices"

	"github.com/settle/settle/statemachine/internal/family"
	"github.com/settle/settle/statemachine/internal/tree"
)

// This file decides what to do about one desired child.

func (p *planner) judge(n *node) {
	if n.progress != unjudged {
		return
	}
	n.progress = beingJudged
	err := p.judgeThoseBefore(n)
	if err == nil {
		err = p.addInputsDigest(n)
	}
	if err == nil && n.isRollingSet() {
		err = p.prepareRollingSet(n)
	}
	switch {
	case err != nil:
		p.reject(n, err)
	case n.form == step:
		p.judgeStep(n)
	case n.form == outside:
		p.judgeRemote(n)
	case n.isItsOwnSource():
		n.progress = ready
	case n.kind.Absent:
		n.set(stuck, family.ReasonKindMissing, fmt.Sprintf("the cluster does not serve the kind %s of %s: install its CRD", n.kind.Kind, n.kind.APIVersion))
	case n.form == scheduled:
		p.judgeSchedule(n)
	default:
		n.digest = n.digestOfContent()
		p.judgeObject(n)
	}
}

func (p *planner) judgeObject(n *node) {
	live := n.live
	switch {
	case live == nil:
		p.judgeAbsent(n)
	case live.standing == returning && !live.Terminating:
		p.takeBack(n)
	case n.form == applied && n.isStalled():
	case live.Terminating && isJob(n.key) && live.standing == ours && (n.form == once || p.bearsMarks(n)):
		p.judgeLiveJob(n)
	case live.Terminating:
		n.set(waiting, family.ReasonProgressing, "it is being deleted")
	case live.standing == foreign && !p.accepts(n):
		n.set(stuck, family.ReasonNameTaken, p.whyTaken(live.Object))
	case p.hasLostAValue(n):
	case n.isMember():
		p.judgeMember(n)
	case n.form == once:
		p.judgeOnce(n)
	default:
		p.judgeApplied(n)
	}
}

func (p *planner) judgeAbsent(n *node) {
	if isJob(n.key) {
		if entry, isRecorded := p.entryOf(n.key); isRecorded {
			p.judgeGoneJob(n, entry)
			return
		}
	}
	if !p.isLost(n) {
		p.writeIfFree(n)
	}
}

// accepts reports whether a foreign object may serve as the child: if the code adopts it, or if a person has
// restored a lost child without its marks.
func (p *planner) accepts(n *node) bool {
	_, isRecorded := p.entryOf(n.key)
	// Whoever can annotate the owner can write its records, so they give no right to write in another namespace.
	isRestored := isRecorded && (n.form == once || isSecret(n.key) && p.Owner.CanRefer(n.key.Namespace))
	return (n.adopt || isRestored) && p.isAdoptable(n.live.Object)
}

func (p *planner) judgeOnce(n *node) {
	if isJob(n.key) {
		p.judgeLiveJob(n)
		return
	}
	old, _ := p.entryOf(n.key)
	if n.live.standing == ours || n.adopt || p.Owner.CanRefer(n.key.Namespace) {
		n.newKeys = n.keysToAdd(old)
	}
	entry := family.Entry{ID: old.ID, Lasting: n.isLasting(), Keys: old.Keys}
	for _, key := range n.describedKeys() {
		if n.live.HasKey(key) && !slices.Contains(old.Keys, key) {
			entry.Keys = append(slices.Clip(entry.Keys), key)
		}
	}
	switch {
	case p.record(n, entry):
	case len(n.newKeys) > 0:
		p.writeIfFree(n)
	default:
		n.judgeHealth()
	}
}

func (p *planner) judgeApplied(n *node) {
	if !p.bearsMarks(n) {
		if !p.writeIfFree(n) && n.reason == family.ReasonImmutable {
			// The Job of an earlier description makes way when its time is up.
			n.live.startTimeToLive(n.content)
		}
		return
	}
	isOwnResult := n.live.Applied == p.writeID(n)
	gap := p.gapIn(n)
	isServersDoing := gap.ByValue && isOwnResult
	switch {
	case gap.Path != nil && !isServersDoing:
		n.drift = gap.Path
		if p.writeIfFree(n) && !n.isDrawnAt(gap.Path) {
			p.warn("DriftCorrected", fmt.Sprintf("%s: %s was changed by someone else, and has been put back", p.title(n.key), gap.Path))
		}
	case !isOwnResult && n.literal.DiffersFrom(n.live.Object) != "":
		p.writeIfFree(n)
	case isJob(n.key):
		p.judgeLiveJob(n)
	case p.recordGeneratedKeys(n):
	case n.isRollingSet():
		n.judgeHealth()
		p.judgePodsOfSet(n)
	default:
		n.judgeHealth()
	}
}

// recordGeneratedKeys reports whether the record of a Secret of Apply has yet to be stored.
func (p *planner) recordGeneratedKeys(n *node) bool {
	keys := n.keysToRecord()
	return len(keys) > 0 && p.record(n, family.Entry{ID: p.idOf(n), Applied: true, Lasting: n.isLasting(), Keys: keys})
}

// isDrawnAt reports whether the path is that of a Secret's drawn value. An edit of one is not put back.
func (n *node) isDrawnAt(path tree.Path) bool {
	return path[0] == "data" && slices.Contains(n.drawnKeys(), path[len(path)-1])
}

// bearsMarks reports whether the live child is the result of a write of this very description.
func (p *planner) bearsMarks(n *node) bool {
	if !p.isMarked(n.live) || n.live.Annotation(family.DigestAnnotation) != n.digest {
		return false
	}
	if n.live.Controller() != nil {
		return true
	}
	return p.namedOwner(n.live.Object) == p.Owner.Key() && !p.marksOf(n.subject()).hasReference
}

// gapIn finds a desired field that someone has edited or removed.
func (p *planner) gapIn(n *node) tree.Gap {
	content := p.contentToSend(n)
	if fields := n.live.Owned[family.FieldManager(p.Controller)]; fields != nil {
		return fields.Gap(content, n.live.Content)
	}
	// The cache strips managedFields, or someone has cleared them.
	return tree.Gap{Path: tree.Lacks(content, n.live.Content), ByValue: true}
}

// mustWait reports whether the child's next change is held, or comes after another child. It says why on the node.
func (p *planner) mustWait(n *node) bool { return n.isHeld() || p.waitsForThoseBefore(n) }

func (n *node) isHeld() bool {
	if n.holdMessage != "" {
		n.set(waiting, family.ReasonProgressing, n.holdMessage)
	}
	return n.holdMessage != ""
}

// isStalled reports whether the child has the option Stall, or lacks a Secret. It says why on the node.
func (n *node) isStalled() bool {
	if n.stallReason != "" {
		n.set(stuck, n.stallReason, n.stallMessage)
		return true
	}
	if n.awaitedRemote != "" {
		n.set(pending, family.ReasonPending, "it waits for the values of remote "+n.awaitedRemote)
		return true
	}
	if n.source != nil && n.source.Remote != "" && n.source.Keys == nil {
		n.set(stuck, family.ReasonMissingSecret, fmt.Sprintf("remote %s has no values", n.source.Remote))
		return true
	}
	if n.source != nil && !n.source.Found {
		n.set(stuck, family.ReasonMissingSecret, fmt.Sprintf("the Secret %q does not exist", n.source.Name))
		return true
	}
	if n.missingSecret != "" {
		n.set(stuck, family.ReasonMissingSecret, fmt.Sprintf("the Secret %s does not exist", n.missingSecret))
		return true
	}
	for _, fill := range n.fills {
		if !fill.IsGenerated() && !slices.Contains(fill.From.Keys, fill.FromKey) {
			n.set(stuck, family.ReasonMissingSecret, explainMissingKey(fill))
			return true
		}
	}
	return false
}
