package children

import (
	"fmt"
	"slices"
	"time"

	"github.com/settle/settle/requeue"
	"github.com/settle/settle/statemachine/internal/family"
)

// This file says what is known of each outside resource. remote_listed.go plans one that the decision lists,
// and remote_removal.go one that must go.
//
// A second database and a forgotten one are the two hazards. So the record of a remote moves like this, and
// each step is stored before the call that depends on it:
//
//	nothing ── finalizer and anchor are in place ──> announced ── Create answers, or Get finds our tag ──> known id
//	   ^                                                 │                                                   │
//	   └──── it is refused, or the grace period ends ────┘                                                   │
//	   └──── the owner is deleted, and Get finds nothing of ours ────────────────────────────────────────────┘

// Remote keeps an outside resource as wanted, through the driver that the controller has declared under the name.
// The type of want is that of the driver's spec. It is ready when it bears our tag, is not busy, and has that spec.
//
// One that is no longer listed is kept and reported, unless it is [Prunable]. One that has disappeared stalls the owner, unless
// it has [Remake]. With [Retain] it outlives its owner. That option counts once a pass has recorded it, so give a policy from
// the spec to the driver's Orphan instead.
func Remote(name string, want any, options ...Option) Child {
	return Child{form: outside, name: name, object: want}.with(options)
}

// The reasons that only a remote gives.
const (
	reasonRemoteLost   = "Lost"
	reasonRemoteTaken  = "Taken"
	reasonRemoteUnread = "RemoteUnread"
	reasonAmbiguous    = "Ambiguous"
	reasonDriverFault  = "DriverFault"
)

// The pauses between two reads of a remote: one that is on its way, one that needs a person, and one that is as desired.
const (
	pollChanging = 10 * time.Second
	pollStuck    = time.Minute
	pollSettled  = 5 * time.Minute
)

// remote is one outside resource, while it is planned.
type remote struct {
	*family.Remote
	// was is its record so far, and record what the plan makes of that.
	was, record family.RemoteRecord
	// ours is the one resource that bears our tag, or that the spec says to adopt. It is nil if there is none.
	ours *family.Resource
	// want is the spec that the decision lists, from family.SpecOf.
	want any
	// wantDigest is the digest of want, and foundDigest that of the spec of ours.
	wantDigest, foundDigest string
	// isOnlyRead means that the decision reads it and wants nothing of it.
	isOnlyRead bool
	// node is nil unless the remote is listed, or is being removed.
	node *node
}

// listRemotes starts a remote for each driver, whether or not the decision lists it.
func (p *planner) listRemotes() {
	for i := range p.Remotes {
		r := &remote{Remote: &p.Remotes[i], was: family.RecordOf(p.Records, p.Remotes[i].Name)}
		r.record = r.was
		r.learnFromCreate()
		r.learnFromReading()
		p.remotes = append(p.remotes, r)
	}
}

func (p *planner) remoteCalled(name string) *remote {
	for _, r := range p.remotes {
		if r.Name == name {
			return r
		}
	}
	return nil
}

// learnFromCreate puts the result of the announced create into the record.
func (r *remote) learnFromCreate() {
	create := r.LastWrite
	if create == nil || r.record.Ticket == "" || create.Ticket != r.record.Ticket {
		return
	}
	if create.Result == family.Rejected || create.Result == family.Postponed {
		r.withdrawAnnouncement()
		return
	}
	// Whether it has succeeded or failed, the resource may take a while to show.
	r.record.Until = create.At.Add(r.Grace)
	if create.Result == family.Accepted {
		r.record.ID = create.ID
		r.record.Ticket = ""
	}
	if create.Result == family.Faulty {
		r.record.Fault = create.Trouble
	}
}

// withdrawAnnouncement is for a create that is known to have had no effect.
func (r *remote) withdrawAnnouncement() { r.record = family.RemoteRecord{} }

// learnFromReading finds our resource among those that the driver has returned, and records it.
func (r *remote) learnFromReading() {
	ours := r.Ours()
	mayAdopt := len(ours) == 0 && r.Adopt != "" && r.record.Ticket == ""
	if mayAdopt {
		ours = slices.DeleteFunc(slices.Clone(r.Found), func(found family.Resource) bool { return found.ID != r.Adopt || found.Tag != "" })
	}
	if len(ours) != 1 {
		return
	}
	r.ours = &ours[0]
	r.foundDigest = family.DigestOfSpec(r.ours.Spec)
	r.record.ID = r.ours.ID
	r.record.Cluster = r.Cluster
	r.record.Info = string(r.ours.Info)
	r.record.Ticket = ""
	r.record.Fault = ""
}

func (r *remote) bearsOurTag() bool { return r.ours != nil && (r.AlwaysExists || r.ours.Tag == r.Tag) }

// isAsWanted reports whether nothing needs to be written. The remote may still be busy.
func (r *remote) isAsWanted() bool {
	return r.bearsOurTag() && (r.isOnlyRead || r.foundDigest == r.wantDigest)
}

// mayYetAppear reports whether a create may still take effect, although the reading has found nothing.
func (r *remote) mayYetAppear() bool {
	// If the ticket is still this process's own, the create has not been sent.
	wasSent := r.record.MayExist() && r.record.Ticket != r.Ticket
	wasAskedFor := r.record.ID == "" || r.record.ID == r.AskedID
	// One that has been seen may still be missing from a replica that lags. One that we have deleted is gone.
	last := r.LastWrite
	wasDeleted := last != nil && last.Verb == family.Delete && last.Result == family.Accepted
	return wasSent && !wasDeleted && r.At.Before(r.record.Until) || !wasAskedFor
}

// isUnclear reports whether the reading is of no use, and says why on the node.
func (p *planner) isUnclear(r *remote) bool {
	n := r.node
	trouble := r.Trouble
	if r.ByKeptLogin {
		trouble += fmt.Sprintf(" (with the login that is kept in the Secret %s; if that is revoked, put one that works there)",
			family.AnchorName(p.Owner.Key(), r.Name))
	}
	switch r.Sight {
	case family.Asking:
		n.set(pending, family.ReasonPending, "its API has yet to answer")
	case family.Throttled:
		n.set(pending, family.ReasonPending, "its API has asked for a pause")
	case family.Unreachable:
		n.set(waiting, reasonRemoteUnread, "it cannot be read: "+trouble)
	case family.Denied:
		n.set(stuck, family.ReasonRefused, "its API refuses to show it: "+trouble)
	case family.LacksSecret:
		// The Secret may be a child that comes first.
		if !p.waitsForThoseBefore(n) {
			n.set(stuck, family.ReasonMissingSecret, r.Trouble)
		}
	case family.Broken:
		n.set(stuck, reasonDriverFault, r.Trouble)
	case family.Read:
		ours := r.Ours()
		if len(ours) < 2 {
			return false
		}
		n.set(stuck, reasonAmbiguous, fmt.Sprintf("both %q and %q bear its tag %s; delete one, or take the tag off it", ours[0].ID, ours[1].ID, r.Tag))
	}
	return true
}

// finishRemotes stores what has been learned of each remote, and sets the time of its next poll.
func (p *planner) finishRemotes() {
	for _, r := range p.remotes {
		if r.record != r.was {
			p.changes = append(p.changes, family.NoteRemote{Name: r.Name, Was: r.was, Is: r.record})
		}
		p.needsFinalizer = p.needsFinalizer || r.needsCleanUp()
		if r.node != nil || r.record.MayExist() {
			p.wake = requeue.Earliest(p.wake, p.nextPoll(r))
		}
	}
}

// keepLogin writes the anchor, and dropLogin removes it. Both are locked on the version that was observed.
func (r *remote) keepLogin() family.SetAnchor {
	return family.SetAnchor{Name: r.Name, Present: true, Version: r.Anchor.Version}
}

func (r *remote) dropLogin() family.SetAnchor {
	return family.SetAnchor{Name: r.Name, Version: r.Anchor.Version}
}

func (r *remote) needsCleanUp() bool {
	return r.CanDelete && (r.record.MayExist() || r.Anchor.Version != "")
}

func (p *planner) nextPoll(r *remote) requeue.Result {
	const reason = "polling the remote "
	pause := pollChanging
	switch {
	case r.Sight == family.Asking:
		return requeue.Result{} // The answer wakes the owner.
	case r.Sight == family.Throttled:
		return requeue.At(r.NoWriteBefore, reason+r.Name)
	case r.node == nil || r.node.progress == ready && !p.isRolling():
		pause = pollSettled
	case r.node.progress == stuck:
		pause = pollStuck
	}
	// The jitter adds up to a fifth.
	return requeue.After(p.SeenAt, pause+pause/5*time.Duration(r.Jitter)/100, reason+r.Name)
}

// hasUnreadRemote reports whether the decision has listed its children without knowing the state of some remote.
func (p *planner) hasUnreadRemote() bool {
	return slices.ContainsFunc(p.remotes, func(r *remote) bool { return r.isListed() && r.Sight != family.Read })
}

// unsettledRemote returns the name of a listed remote that is unread, busy or not as wanted, or "". It may still
// depend on a member or on its volume, as a cluster does until it has drained that member.
func (p *planner) unsettledRemote() string {
	for _, r := range p.remotes {
		if r.isListed() && (!r.isAsWanted() || r.ours.Busy) {
			return r.Name
		}
	}
	return ""
}

func (r *remote) isListed() bool { return r.node != nil && r.node.form == outside }
