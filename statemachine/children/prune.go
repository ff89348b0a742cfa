package children

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// This file deals with what is no longer desired.

// neededByPods lists the kinds that a workload in its old form may still use.
var neededByPods = []schema.GroupKind{{Kind: "ConfigMap"}, {Kind: "Secret"}, {Kind: "ServiceAccount"}, {Kind: "PersistentVolumeClaim"}}

// forget drops the records of what is no longer listed. That of a child that is kept stays with it.
func (p *planner) forget() {
	if p.invalid != nil || len(p.Records) == 0 {
		return
	}
	listed := map[string]bool{}
	for _, n := range p.nodes {
		switch n.form {
		case once, step:
			listed[p.entryOf(n.key)] = true
		case scheduled:
			entry, _ := p.lastFiring(everyPrefix + p.entryOf(n.key) + "@")
			listed[entry] = true
		}
	}
	for _, entry := range p.Records {
		if !listed[entry] && p.canForget(entry) {
			p.note.Drop = append(p.note.Drop, entry)
		}
	}
}

func (p *planner) canForget(entry string) bool {
	if strings.HasPrefix(entry, stepPrefix) || strings.HasPrefix(entry, everyPrefix) {
		return true
	}
	key, isDeclared := p.keyOf(entry)
	return isDeclared && (p.live[key] == nil || p.byKey[key] != nil || p.isPrunable(p.live[key]))
}

// prune removes the children that are no longer desired, once the others have been written.
func (p *planner) prune() {
	held, holdAll := p.stillNeeded()
	if p.invalid != nil || holdAll || slices.ContainsFunc(p.changes, isWrite) {
		return
	}
	for i := range p.Objects {
		o := &p.Objects[i]
		if p.byKey[o.key] != nil || o.Terminating || !p.isPrunable(o) || held[o.key.GroupKind()] {
			continue
		}
		// Its record goes first, or it would count as lost if it were desired again.
		if !p.Records.has(p.entryOf(o.key)) {
			p.changes = append(p.changes, removal(o))
		}
	}
}

// stillNeeded says what must not be pruned, because some child is not as desired yet. That is everything,
// unless the child needs a person's help. It then holds back only what it may replace or still use.
func (p *planner) stillNeeded() (kinds map[schema.GroupKind]bool, all bool) {
	kinds = map[schema.GroupKind]bool{}
	for _, n := range p.nodes {
		exists := n.live != nil && p.isOurs(n.live)
		hasPods := n.inputsPath() != nil || n.key.is("", "Pod")
		switch {
		case n.isAsDesired() || n.form == step || n.form == scheduled || n.reason == ReasonLost:
		case !n.needsHelp():
			return nil, true
		case exists && hasPods:
			for _, kind := range neededByPods {
				kinds[kind] = true
			}
		case exists:
		case n.optional || n.reason == ReasonNameTaken && !hasPods:
			kinds[n.key.GroupKind()] = true
		default:
			return nil, true
		}
	}
	return kinds, false
}

func (p *planner) isPrunable(o *Object) bool {
	isKeptByDefault := o.key.is("", "PersistentVolumeClaim") || p.Records.has(p.entryOf(o.key))
	isKeptByOption := o.hasAnnotation(prunableAnnotation) || isKeptByDefault
	switch {
	case isKeptByOption && o.annotation(prunableAnnotation) != "true":
		return false
	case o.hasAnnotation(KeepAnnotation) && o.annotation(KeepAnnotation) != "false", o.isACopy():
		return false
	case p.Owner.canRefer(o.key.Namespace):
		// Labels alone may have been copied, as a Service's are to its Endpoints.
		return p.isLabelled(o) && o.controlledBy() == p.Owner.UID
	}
	return p.isTrackedElsewhere(o)
}

func (p *planner) isTrackedElsewhere(o *Object) bool {
	return !p.Owner.canRefer(o.key.Namespace) && p.isLabelled(o) && o.controlledBy() == "" && o.hasAnnotation(OwnerAnnotation) && !o.isACopy()
}

// removeThoseElsewhere does for an owner that is being deleted what the garbage collector cannot.
func (p *planner) removeThoseElsewhere() {
	if !p.Owner.HasFinalizer {
		return
	}
	for i := range p.Objects {
		o := &p.Objects[i]
		if p.Owner.Orphans || !p.isTrackedElsewhere(o) {
			continue
		}
		p.nodes = append(p.nodes, &node{Child: &Child{}, key: o.key, progress: waiting, reason: ReasonDeleting, why: "it has yet to go"})
		if !o.Terminating {
			p.changes = append(p.changes, removal(o))
		}
	}
	if p.nodes == nil {
		p.changes = append(p.changes, SetFinalizer{Present: false})
	}
}
