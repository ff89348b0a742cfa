package children

import (
	"fmt"
	"slices"

	"github.com/settle/settle/statemachine/internal/family"
)

// This file plans a remote that is no longer listed, or whose owner is being deleted.

const waitsForACreate = "it waits to see whether a create takes effect"

// removeRemotes deletes one remote after the other, the last declared first: a database goes before the role that owns it.
func (p *planner) removeRemotes(isOrphaning bool) {
	if !p.Owner.HasFinalizer {
		p.remotes = nil
		return
	}
	isOrphaning = isOrphaning || slices.ContainsFunc(p.remotes, func(r *remote) bool { return r.Anchor.IsOrphaned })
	isBlocked := false
	for _, r := range slices.Backward(p.remotes) {
		switch {
		case !r.CanDelete:
			r.record = r.was
		case isOrphaning || r.Orphan || r.was.Retain:
			p.release(r)
		case !isBlocked:
			p.remove(r)
			isBlocked = r.node != nil
		}
	}
	for _, entry := range p.remotesWithoutADriver() {
		p.warn(family.ReasonLeftOver, fmt.Sprintf("remote %s has no driver any more. Delete %q yourself, and take the finalizer off the Secret %s",
			entry.Name, entry.Remote.ID, family.AnchorName(p.Owner.Key(), entry.Name)))
	}
}

func (p *planner) remotesWithoutADriver() (entries []family.Entry) {
	for _, entry := range p.Records {
		if entry.Type == family.TypeRemote && entry.Remote.MayExist() && p.remoteCalled(entry.Name) == nil {
			entries = append(entries, entry)
		}
	}
	return entries
}

// startRemoval adds the remote to p.nodes. The plan removes the owner's finalizer only when there are none.
func (p *planner) startRemoval(r *remote) *node {
	if r.node == nil {
		r.node = &node{Child: &Child{}, key: family.RemoteKey(&p.Owner, r.Name)}
		p.nodes = append(p.nodes, r.node)
	}
	r.node.set(waiting, family.ReasonDeleting, "it has yet to go")
	return r.node
}

// release leaves the resource as it is, with its tag. It stores Retain in the record before it deletes the anchor, whose missing
// owner reference may be the only sign of --cascade=orphan.
func (p *planner) release(r *remote) {
	r.record = r.was
	r.record.Retain = r.was.Retain || r.needsCleanUp()
	if p.SeenAt.Before(r.record.Until) {
		// A later owner of this name would not find the resource yet, and would create another.
		p.startRemoval(r).why = waitsForACreate
		return
	}
	p.dropAnchorOnceRecorded(r)
}

// forgetRemoved drops the record before the anchor, because without the anchor's login the driver may never be able to read the
// resource that the record names.
func (p *planner) forgetRemoved(r *remote) {
	r.record = family.RemoteRecord{}
	p.dropAnchorOnceRecorded(r)
}

func (p *planner) dropAnchorOnceRecorded(r *remote) {
	switch {
	case r.was != r.record:
		// The new record is not stored yet. A later plan deletes the anchor.
		p.startRemoval(r)
	case r.Anchor.Version != "":
		p.startRemoval(r)
		p.changes = append(p.changes, r.dropLogin())
	}
}

// remove deletes the resource until a reading finds nothing of ours, and then forgets the remote.
func (p *planner) remove(r *remote) {
	if !r.needsCleanUp() {
		p.forgetRemoved(r)
		return
	}
	n := p.startRemoval(r)
	switch {
	case p.isUnclear(r):
	case r.bearsOurTag():
		p.deleteResource(r)
	case r.mayYetAppear():
		n.why = waitsForACreate
	default:
		if len(r.Found) > 0 && r.Found[0].ID == r.was.ID {
			p.warn(family.ReasonLeftOver, fmt.Sprintf("remote %s is not deleted, because %q does not bear its tag", r.Name, r.was.ID))
		}
		p.forgetRemoved(r)
		return
	}
	p.showLastWrite(r)
}

func (p *planner) deleteResource(r *remote) {
	if !p.Owner.Deleting && !r.record.Pruning {
		r.record.Pruning = true
		r.record.Until = p.SeenAt.Add(r.Grace)
	}
	switch {
	case r.Anchor.Version != "" && !r.Anchor.IsCurrent:
		// Only the login that has seen the resource can tell that it has gone.
		p.changes = append(p.changes, r.keepLogin())
	case r.ours.Busy:
		r.node.why = "it has yet to go, and is busy"
	case r.AskedTag:
		p.call(r, family.Delete)
	}
}

// pruneRemotes deals with those that the decision does not list. They hold data, so they stay unless they were Prunable.
func (p *planner) pruneRemotes() {
	if p.invalid != nil {
		return
	}
	isBlocked := false
	for _, r := range slices.Backward(p.remotes) {
		mayGo := r.record.Prunable && r.CanDelete && !r.Orphan && !r.record.Retain
		switch {
		case r.node != nil:
		case r.record.MayExist() && !mayGo:
			p.reportKeptRemote(r)
		case isBlocked || !r.needsCleanUp():
		case !p.stillNeeded().all && p.unsettledRemote() == "":
			p.remove(r)
			isBlocked = r.node != nil
		}
	}
	for _, entry := range p.remotesWithoutADriver() {
		p.asides = append(p.asides, fmt.Sprintf("remote %s has no driver any more, and %q stays", entry.Name, entry.Remote.ID))
	}
}

func (p *planner) reportKeptRemote(r *remote) {
	message := fmt.Sprintf("remote %s is no longer listed, and is kept", r.Name)
	p.asides = append(p.asides, message)
	if !r.record.Reported {
		r.record.Reported = true
		p.warn(family.ReasonLeftOver, message)
	}
	if r.bearsOurTag() && r.CanDelete && !r.Anchor.IsCurrent {
		p.changes = append(p.changes, r.keepLogin())
	}
}
