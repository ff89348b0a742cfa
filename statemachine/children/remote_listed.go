package children

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/settle/settle/requeue"
	"github.com/settle/settle/statemachine/internal/family"
	"github.com/settle/settle/statemachine/internal/tree"
)

// This file plans a remote that the decision lists.

const (
	// sendWithin is how long after its announcement a create may be sent.
	sendWithin = 10 * time.Second
	// notConvergingAfter is how many equal updates may succeed without changing the remote.
	notConvergingAfter = 3
)

// The pauses before an equal write is repeated: after a failure that may pass, and when a person must help.
var (
	retryFailedCall = requeue.Backoff{Base: pollChanging, Max: pollSettled}
	retryStuckCall  = requeue.Backoff{Base: pollStuck, Max: 10 * time.Minute}
)

func (p *planner) addRemote(c *Child) {
	r := p.remoteCalled(c.name)
	switch {
	case r == nil:
		p.invalid = append(p.invalid, fmt.Sprintf("remote %s: %s", c.name, family.ErrUndeclaredRemote))
		return
	case r.node != nil:
		p.reject(r.node, errListedTwice)
		return
	}
	r.node = &node{Child: c, key: family.RemoteKey(&p.Owner, c.name)}
	p.nodes = append(p.nodes, r.node)
	p.byKey[r.node.key] = r.node

	var err error
	r.want, err = family.SpecOf(c.object)
	r.wantDigest = family.DigestOfSpec(r.want)
	if given := fmt.Sprintf("%T", c.object); given != r.SpecType {
		err = fmt.Errorf("the decision wants a %s, and its driver takes a %s", given, r.SpecType)
	}
	if err != nil {
		p.reject(r.node, err)
	}
}

// addReadRemotes lists each remote that can only be read and that the decision has read. It is then polled, and counts for Ready.
func (p *planner) addReadRemotes() {
	for _, r := range p.remotes {
		key := family.RemoteKey(&p.Owner, r.Name)
		if r.node == nil && r.AlwaysExists && !r.CanUpdate && p.Reads[key] {
			r.isOnlyRead = true
			r.node = &node{Child: &Child{form: outside, name: r.Name}, key: key}
			p.nodes = append(p.nodes, r.node)
		}
	}
}

func (p *planner) judgeRemote(n *node) {
	r := p.remoteCalled(n.name)
	switch {
	case p.isUnclear(r):
		// The annotation must stay until the remote has been read.
		n.isRemade = p.isNamedInRemake(n.key)
	case r.record.Pruning:
		r.callOffPruning(n)
	case r.ours != nil:
		p.judgeFoundRemote(r)
	case len(r.Found) > 0:
		p.judgeTakenRemote(r)
	default:
		p.judgeAbsentRemote(r)
	}
	if r.record.MayExist() {
		r.record.Prunable = n.prunable == "true"
		r.record.Retain = n.retain
		r.record.Reported = false
	}
	p.showLastWrite(r)
}

// callOffPruning handles a remote that is listed again while we were deleting it. It is made anew if it goes, and kept if it stays.
func (r *remote) callOffPruning(n *node) {
	n.set(waiting, family.ReasonProgressing, "it waits to see whether its deletion takes effect")
	switch {
	case r.ours == nil:
		r.record = family.RemoteRecord{}
	case !r.ours.Busy && !r.At.Before(r.record.Until):
		r.record.Pruning = false
		r.record.Until = time.Time{}
	}
}

func (p *planner) judgeFoundRemote(r *remote) {
	n := r.node
	switch {
	case n.isStalled():
	case r.Adopt != "" && r.Adopt != r.ours.ID:
		n.set(stuck, family.ReasonImmutable, fmt.Sprintf("it is %q, so %q cannot be adopted in its place", r.ours.ID, r.Adopt))
	case p.preparesCleanUp(r):
	case r.isAsWanted() && r.ours.Busy:
		n.set(notReady, family.ReasonProgressing, "it is busy")
	case r.isAsWanted():
		n.progress = ready
	case r.ours.Busy:
		n.set(waiting, family.ReasonProgressing, "it is busy")
	case !r.CanUpdate:
		n.set(stuck, family.ReasonImmutable, "its driver has no Update, and "+r.difference())
	case p.mustWait(n):
	default:
		p.call(r, family.Update)
	}
}

// difference names what keeps the remote from being as wanted.
func (r *remote) difference() string {
	if !r.bearsOurTag() {
		return "it lacks the tag " + r.Tag
	}
	lines := tree.Diff(tree.Map{"spec": tree.Clone(r.ours.Spec)}, tree.Map{"spec": r.want}, false)
	if len(lines) == 0 {
		return "its spec differs"
	}
	return "this is still to change: " + lines[0]
}

func (p *planner) judgeTakenRemote(r *remote) {
	n := r.node
	other := r.Found[0]
	if r.record.MayExist() && !r.mayYetAppear() && p.isNamedInRemake(n.key) {
		p.forgetRemote(r)
		return
	}
	why := fmt.Sprintf("%q bears the tag %q of another owner", other.ID, other.Tag)
	switch {
	case other.Tag == "":
		why = fmt.Sprintf("%q does not bear the tag %s; adopt it, or give it that tag", other.ID, r.Tag)
	case r.record.Cluster != "" && r.record.Cluster != r.Cluster:
		why = fmt.Sprintf("%q was made by the cluster %q. If this one has taken its place, give the controller that ClusterID",
			other.ID, r.record.Cluster)
	}
	if r.record.Ticket != "" && !r.mayYetAppear() {
		r.withdrawAnnouncement()
	}
	n.set(stuck, reasonRemoteTaken, why)
}

func (p *planner) judgeAbsentRemote(r *remote) {
	n := r.node
	isLost := r.record.ID != ""
	// Another login may be for another account, in which the resource has never been.
	isSameAccount := r.Anchor.Version == "" || r.Anchor.HasSameLogin
	switch {
	case r.AlwaysExists:
		n.set(waiting, reasonRemoteUnread, "its driver finds nothing, and has no Create")
	case r.mayYetAppear():
		n.set(waiting, family.ReasonProgressing, "it has yet to appear")
		n.isRemade = isLost && p.isNamedInRemake(n.key)
	case (isLost || r.record.Fault != "") && p.isNamedInRemake(n.key), isLost && n.remake && isSameAccount:
		p.forgetRemote(r)
	case isLost:
		n.set(stuck, reasonRemoteLost, fmt.Sprintf("%q has disappeared, or its login cannot see it; restore it, or %s", r.record.ID, p.howToAnnotate(n)))
	case r.record.Fault != "":
		n.set(stuck, reasonDriverFault, r.record.Fault+"; look for what it has made, and then "+p.howToAnnotate(n))
	case r.record.Ticket != "" && (r.record.Ticket != r.Ticket || r.ByKeptLogin || r.Adopt != ""):
		// The announced create has come to nothing. The next reading uses the login of the spec again.
		r.withdrawAnnouncement()
		n.set(waiting, family.ReasonProgressing, "it has yet to be created")
	case r.ByKeptLogin:
		n.set(waiting, family.ReasonProgressing, "it has yet to be created")
	case r.Adopt != "":
		n.set(stuck, reasonRemoteLost, fmt.Sprintf("there is no %q to adopt", r.Adopt))
	case n.isStalled() || p.mustWait(n) || p.preparesCleanUp(r):
	default:
		p.create(r)
	}
}

// forgetRemote lets the next plan make a new one.
func (p *planner) forgetRemote(r *remote) {
	r.record = family.RemoteRecord{}
	r.node.isRemade = true
	r.node.set(changing, family.ReasonProgressing, "it is being made anew")
}

// preparesCleanUp sees to it that the remote can be deleted later, whatever becomes of the spec and its Secret.
// It reports whether that has yet to be done.
func (p *planner) preparesCleanUp(r *remote) bool {
	if !r.CanDelete {
		return false
	}
	p.needsFinalizer = true
	if !r.Anchor.IsCurrent {
		p.change(r.node, r.keepLogin(), "its login is being kept")
		return true
	}
	if !p.Owner.HasFinalizer {
		r.node.set(changing, family.ReasonProgressing, "the finalizer is being added")
		return true
	}
	return false
}

// create announces the create, and sends it once that is in the records.
func (p *planner) create(r *remote) {
	isAnnounced := r.record.Ticket == r.Ticket && p.SeenAt.Before(r.sendBy())
	if isAnnounced {
		p.call(r, family.Create)
		return
	}
	r.node.set(waiting, family.ReasonProgressing, "it has yet to be created")
	if p.mayCall(r, family.Create) {
		r.record = family.RemoteRecord{Cluster: r.Cluster, Ticket: r.Ticket, Until: p.SeenAt.Add(sendWithin + r.Timeout + r.Grace)}
	}
}

func (r *remote) sendBy() time.Time { return r.record.Until.Add(-r.Timeout - r.Grace) }

// call plans a call of the driver. The record must be up to date first, and the pass then stores it before the call.
func (p *planner) call(r *remote, verb family.Verb) {
	why := "it has yet to be " + string(verb) + "d"
	if r.record != r.was || !p.mayCall(r, verb) {
		r.node.set(waiting, family.ReasonProgressing, why)
		return
	}
	call := family.CallRemote{Verb: verb, Name: r.Name, ID: r.record.ID}
	if verb != family.Delete {
		call.Want, _ = json.Marshal(r.node.object) // SpecOf has accepted it.
		call.WantDigest = r.wantDigest
	}
	if verb == family.Update {
		call.FoundDigest = r.foundDigest
	}
	if verb == family.Create {
		call.SendBy = r.sendBy()
	}
	p.change(r.node, call, why)
}

// mayCall reports whether the API takes a write now, and whether an equal one is long enough ago.
func (p *planner) mayCall(r *remote, verb family.Verb) bool {
	if p.SeenAt.Before(r.NoWriteBefore) {
		return false
	}
	last := r.lastEqualWrite()
	if last == nil || last.Verb != verb {
		return true
	}
	pause := pollChanging
	switch {
	case last.Result == family.Postponed || last.Result == family.InDoubt:
		pause = 0
	case last.Result == family.Errored:
		pause = retryFailedCall.Delay(last.Tries)
	case last.Result != family.Accepted:
		pause = retryStuckCall.Delay(last.Tries)
	case isNotConverging(last):
		pause = max(r.Grace, retryStuckCall.Delay(last.Tries-notConvergingAfter+1))
	case verb == family.Update && last.Found == r.foundDigest:
		pause = max(pause, r.Grace) // The update has yet to show.
	}
	return !p.SeenAt.Before(last.At.Add(pause))
}

// lastEqualWrite returns the last write if it was for what is wanted now, and otherwise nil.
func (r *remote) lastEqualWrite() *family.RemoteWrite {
	last := r.LastWrite
	if last == nil || last.IsOutdated {
		return nil
	}
	if r.isListed() && last.Want == r.wantDigest || !r.isListed() && last.Verb == family.Delete {
		return last
	}
	return nil
}

func isNotConverging(last *family.RemoteWrite) bool {
	return last.Verb == family.Update && last.Result == family.Accepted && last.Tries >= notConvergingAfter
}

// showLastWrite reports a write that has gone wrong. It does so also while the write is repeated, so that the status holds still.
func (p *planner) showLastWrite(r *remote) {
	n := r.node
	last := r.lastEqualWrite()
	if last == nil || n.progress == stuck {
		return
	}
	hasJustBroken := last.Result == family.Faulty && p.SeenAt.Before(last.At.Add(pollStuck))
	isOver := n.isAsDesired() || last.Verb == family.Create && r.ours != nil
	switch {
	case isOver && !hasJustBroken:
	case last.Result == family.Faulty:
		n.set(stuck, reasonDriverFault, last.Trouble)
	case last.Result == family.Rejected:
		n.set(stuck, family.ReasonRefused, fmt.Sprintf("its API refuses to %s it: %s", last.Verb, last.Trouble))
	case last.Result == family.Errored && n.progress != pending:
		n.set(waiting, family.ReasonProgressing, fmt.Sprintf("the call to %s it has failed: %s", last.Verb, last.Trouble))
	case isNotConverging(last) && r.ours != nil:
		n.set(stuck, family.ReasonNotConverging, "its API accepts each update, and "+r.difference())
	}
}
