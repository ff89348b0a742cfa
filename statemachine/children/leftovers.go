package children

import (
	"fmt"
	"slices"

	"github.com/settle/settle/statemachine/internal/family"
)

// This file sees to it that nothing which an earlier release has made stays in silence.

// reportLeftovers sends one Warning for each object that the owner controls and that is not ours to prune.
func (p *planner) reportLeftovers() {
	if !p.KeepsRecords || p.invalid != nil {
		return
	}
	for i := range p.objects {
		o := &p.objects[i]
		if !o.isLeftover() {
			continue
		}
		id := p.Owner.IDOf(o.Key())
		id.Type = family.TypeLeftover
		if _, isReported := p.entryWith(id); !isReported && p.takeRoom(sizeOf(id, nil, false)) {
			p.quietNote.Add = append(p.quietNote.Add, family.Entry{ID: id})
			p.warn(family.ReasonLeftOver, fmt.Sprintf("%s belongs to this %s, but other code has made it, and it is not listed. It stays until you delete it",
				p.title(o.Key()), p.Owner.Kind))
		}
	}
	for _, entry := range p.Records {
		if entry.Type != family.TypeLeftover {
			continue
		}
		key, _ := p.Owner.KeyOf(entry.ID, p.Kinds)
		if o := p.live[key]; o == nil || o.Label(family.ControllerLabel) != "" {
			p.quietNote.Drop = append(p.quietNote.Drop, entry)
		}
	}
	for _, dropped := range p.Dropped {
		p.finishDroppedKind(dropped)
	}
}

func (o *seen) isLeftover() bool {
	if o.node != nil || o.standing != ours || o.Terminating {
		return false
	}
	return o.Label(family.ControllerLabel) == ""
}

// finishDroppedKind forgets a kind that is no longer declared, once its children have been pruned. It reports
// those that stay.
func (p *planner) finishDroppedKind(dropped family.DroppedKind) {
	var staying []string
	for i := range p.objects {
		o := &p.objects[i]
		if o.standing == foreign || o.Terminating || o.Key().GroupKind().String() != dropped.Kind {
			continue
		}
		if o.standing == returning || p.isPrunable(o) {
			return
		}
		staying = append(staying, p.title(o.Key()))
	}
	switch {
	case dropped.Forbidden:
		p.warn(family.ReasonLeftOver, fmt.Sprintf("the kind %s is no longer declared, and the controller may not prune it. Delete what has the label %s=%s",
			dropped.Kind, family.OwnerLabel, p.Owner.UID))
	case staying != nil:
		p.warn(family.ReasonLeftOver, fmt.Sprintf("%s%s is kept, but its kind is no longer declared. It stays until you delete it",
			staying[0], andMore(len(staying)-1)))
	}
	p.quietNote.Drop = append(p.quietNote.Drop, family.Entry{ID: family.ID{Type: family.TypeKind, Kind: dropped.Kind}})
}

// recordKinds remembers the kinds of which the owner has children, so that a release which no longer declares
// one still finds them. It waits until the records change anyway, or until all else is done.
func (p *planner) recordKinds() {
	if !p.KeepsRecords || p.changes != nil && p.note.IsEmpty() && p.quietNote.IsEmpty() {
		return
	}
	for i := range p.Kinds {
		kind := &p.Kinds[i]
		groupKind := kind.GroupKind()
		old, isRecorded := p.entryWith(family.ID{Type: family.TypeKind, Kind: groupKind.String()})
		isOfKind := func(key family.Key) bool { return key.Is(groupKind.Group, groupKind.Kind) }
		isInUse := isRecorded ||
			slices.ContainsFunc(p.nodes, func(n *node) bool { return n.kind == kind && n.content != nil }) ||
			slices.ContainsFunc(p.objects, func(o seen) bool { return isOfKind(o.Key()) && p.isMarked(&o) })
		if !isInUse || kind.Absent {
			continue
		}
		entry := family.Entry{ID: old.ID, Elsewhere: old.Elsewhere || kind.Elsewhere}
		entry.Hidden = slices.ContainsFunc(p.objects, func(o seen) bool { return o.Hidden && isOfKind(o.Key()) && o.standing != foreign })
		if !isRecorded || entry.Elsewhere != old.Elsewhere || entry.Hidden != old.Hidden {
			p.quietNote.Add = append(p.quietNote.Add, entry)
		}
	}
}
