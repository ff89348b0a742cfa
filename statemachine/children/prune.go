package children

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/internal/family"
)

// This file deletes what is no longer desired.

// prune removes the children that are no longer listed, once the others have been written.
func (p *planner) prune() {
	if p.invalid != nil {
		return
	}
	var held *holds
	for i := range p.objects {
		o := &p.objects[i]
		if o.node != nil || o.isInHistory || !p.isPrunable(o) {
			continue
		}
		// Its record goes first, or it would count as lost if it were desired again.
		if _, isRecorded := p.entryOf(o.Key()); isRecorded {
			continue
		}
		if held == nil {
			held = p.stillNeeded()
		}
		// No trouble elsewhere delays a revocation.
		if held.kinds[kindIn{o.Key().GroupKind(), o.Key().Namespace}] || held.all && !p.isRevocable(o) {
			continue
		}
		if held.members && (isPod(o.Key()) || isVolume(o.Key()) || family.MayHaveVolumes(o.Key())) {
			continue
		}
		o.hasAction = true
		p.changes = append(p.changes, o.removal())
	}
}

// holds says what must not be pruned, because some child is not as desired yet.
type holds struct {
	all bool
	// members stands for pods, StatefulSets, claims and volumes.
	members bool
	kinds   map[kindIn]bool
}

type kindIn struct {
	kind      schema.GroupKind
	namespace string
}

// neededByPods lists the kinds that a workload in its old form may still use.
var neededByPods = []schema.GroupKind{{Kind: "ConfigMap"}, {Kind: "Secret"}, {Kind: "ServiceAccount"}, {Kind: "PersistentVolumeClaim"}}

// stillNeeded holds everything back while a child is on its way. A child that needs a person's help holds
// back only what it may replace or still use.
func (p *planner) stillNeeded() *holds {
	held := &holds{
		all:     slices.ContainsFunc(p.changes, isWrite) || p.hasUnreadRemote(),
		members: p.unsettledRemote() != "",
		kinds:   map[kindIn]bool{},
	}
	for _, n := range p.nodes {
		isObject := n.form == applied || n.form == once
		if n.isAsDesired() || !isObject || n.reason == family.ReasonLost {
			continue
		}
		exists := n.live != nil && n.live.standing != foreign
		if n.hasPods() && (exists || !n.optional) {
			for _, kind := range neededByPods {
				held.kinds[kindIn{kind, n.key.Namespace}] = true
			}
		}
		if !exists {
			held.kinds[kindIn{n.key.GroupKind(), n.key.Namespace}] = true
		}
		replacesOnlyItsKind := n.optional || n.reason == family.ReasonNameTaken && !n.hasPods()
		held.all = held.all || !n.needsHelp() || !exists && !replacesOnlyItsKind
	}
	return held
}

func isWrite(action statemachine.Action) bool {
	_, ok := action.(family.Write)
	return ok
}

// isPrunable reports whether the child would go if it were not listed.
func (p *planner) isPrunable(o *seen) bool {
	if !p.isMarked(o) || o.Terminating || p.isKeptByAPerson(o) || o.isRun() && !o.hasEnded() {
		return false
	}
	entry, isRecorded := p.entryOf(o.Key())
	switch o.Annotation(family.PrunableAnnotation) {
	case "true":
		return !entry.Lasting && !p.holdsWhatStays(o)
	case "":
		isOfOnce := isRecorded && !entry.Applied
		return !isOfOnce && !entry.Lasting && !isData(o) && !isMarkedRetained(o.Object)
	}
	return false
}

// isTrackedElsewhere reports whether the object is a child that the garbage collector knows nothing of.
func (p *planner) isTrackedElsewhere(o *seen) bool {
	return o.standing != foreign && !p.Owner.CanRefer(o.Key().Namespace) && bearsItsName(o.Object)
}

// planDeletion does for an owner that is being deleted what the garbage collector cannot.
func (p *planner) planDeletion() {
	orphans := p.Owner.Orphans || p.hasBeenOrphaned()
	for i := range p.objects {
		o := &p.objects[i]
		switch {
		case o.standing == foreign || orphans:
		case p.outlivesOwner(o.subject()):
			p.letGo(o)
		case p.Owner.HasFinalizer && p.isTrackedElsewhere(o):
			p.waitForDeletion(o, "it has yet to go")
			if !o.Terminating {
				p.changes = append(p.changes, o.removal())
			}
		}
	}
	p.removeRemotes(orphans)
	p.finishRemotes()
	if p.nodes == nil && p.Owner.HasFinalizer {
		p.changes = append(p.changes, family.SetFinalizer{Present: false})
	}
}

// hasBeenOrphaned reports whether the garbage collector has taken the owner's reference off its children. It
// then also removes its own finalizer, so that nothing on the owner shows how it was deleted.
func (p *planner) hasBeenOrphaned() bool {
	found := false
	for i := range p.objects {
		o := &p.objects[i]
		switch {
		case !p.isMarked(o) || !p.Owner.CanRefer(o.Key().Namespace):
		case p.Owner.IsAmong(o.Owners()):
			return false
		case len(o.Owners()) == 0 && !p.outlivesOwner(o.subject()):
			found = true
		}
	}
	return found
}

// letGo removes the owner's reference from a child that someone has only just marked to be retained.
func (p *planner) letGo(o *seen) {
	if !p.Owner.IsAmong(o.Owners()) || o.Terminating {
		return
	}
	mark, _ := p.markFor(o)
	p.changes = append(p.changes, mark)
	p.waitForDeletion(o, "it has yet to be released")
}

func (p *planner) waitForDeletion(o *seen, why string) {
	p.nodes = append(p.nodes, &node{Child: &Child{}, key: o.Key(), progress: waiting, reason: family.ReasonDeleting, why: why})
}
