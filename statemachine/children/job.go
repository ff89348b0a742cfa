package children

import (
	"time"

	"github.com/settle/settle/internal/text"
	"github.com/settle/settle/statemachine/internal/family"
	"github.com/settle/settle/statemachine/internal/tree"
)

// This file plans a Job of Apply or Once. A Job is work with an outcome, and not an object that must exist.

const (
	// longestMessage bounds the explanation of a failure in the records.
	longestMessage = 120
	// clockSkew is how far our clock may be behind that of the controller that removes expired Jobs.
	clockSkew = 10 * time.Second
)

// work is a digest of what the Job is told to do. It does not cover the Secrets of RollsWith, whose digests
// change in a restore.
func (n *node) work() string {
	content := without(n.content, jobTTL)
	if n.inputs() != "" {
		n.inputsAt.Set(content, n.plainInputs)
	}
	return tree.Digest(content["spec"])
}

// inputs returns the digest for RollsWith, or "".
func (n *node) inputs() string {
	if n.inputsAt == nil {
		return ""
	}
	digest, _ := n.inputsAt.Get(n.content).(string)
	return digest
}

// ending is how a Job has ended. The zero value means that it has not.
type ending struct {
	outcome family.Outcome
	message string
	at      time.Time
}

func endingOfJob(job *family.Object) ending {
	s := statusOf(job)
	endedAt := func(conditionType string) time.Time {
		at, _ := time.Parse(time.RFC3339, tree.At[string](s.condition(conditionType), "lastTransitionTime")) // Zero is long ago.
		return at.UTC()
	}
	switch {
	case s.isTrue("Complete"):
		return ending{outcome: family.Succeeded, at: endedAt("Complete")}
	case s.isTrue("Failed"):
		return ending{outcome: family.Failed, message: text.Cut(s.explain("Failed"), longestMessage), at: endedAt("Failed")}
	}
	return ending{}
}

// jobEntry returns what the records should say of the live Job.
func (n *node) jobEntry(old family.Entry) family.Entry {
	entry := family.Entry{ID: old.ID, Applied: n.form == applied, Lasting: n.isLasting(), Job: tree.Digest(string(n.live.UID)), Work: n.work()}
	entry.Inputs = n.inputs()
	isSameJob := old.Job == entry.Job
	if isSameJob && n.form == once {
		entry.Work = old.Work
		entry.Inputs = old.Inputs
	}
	end := endingOfJob(n.live.Object)
	if end.outcome == "" && isSameJob {
		// A cache that is behind must not undo an outcome.
		entry.Outcome = old.Outcome
		entry.Message = old.Message
		entry.Expires = old.Expires
	}
	if end.outcome == "" {
		return entry
	}
	entry.Outcome = end.outcome
	entry.Message = end.message
	for _, content := range n.subject().contents() {
		if ttl, isSet := jobTTL.Get(content).(int64); isSet {
			entry.Expires = end.at.Add(time.Duration(min(max(ttl, 1), 1<<31)) * time.Second)
		}
	}
	return entry
}

// judgeLiveJob follows a Job that is as desired.
func (p *planner) judgeLiveJob(n *node) {
	old, isRecorded := p.entryOf(n.key)
	entry := n.jobEntry(old)
	hasEndedBefore := old.Job == entry.Job && old.Outcome != ""
	// The annotation may stay for the sake of another child. It must not run this one again and again meanwhile.
	entry.Remade = p.isNamedInRemake(n.key) && (old.Remade || !hasEndedBefore)
	isWorthARecord := n.form == once || isRecorded || entry.Outcome != ""
	switch {
	case hasEndedBefore && n.live.standing == ours && p.isAskedToRemake(n):
		p.makeWayForAnotherRun(n)
	case isWorthARecord && p.record(n, entry):
	case n.live.Terminating && entry.Outcome == family.Succeeded:
		n.progress = ready
	case n.live.Terminating:
		n.set(waiting, family.ReasonProgressing, "it is being deleted")
	default:
		if old.Outcome != "" {
			n.live.startTimeToLive(n.content)
		}
		n.judgeHealth()
	}
}

// makeWayForAnotherRun deletes an ended Job that a person wants to have run again.
func (p *planner) makeWayForAnotherRun(n *node) {
	switch {
	case n.live.Terminating:
		n.set(waiting, family.ReasonProgressing, "it is being deleted")
	case !n.isStalled():
		p.change(n, n.live.removal(), "it is being made anew")
	}
}

// startTimeToLive gives an ended Job the time to live of its description. With it from the start, the Job
// could end and go while the controller is down, and nobody would know how it had ended.
func (o *seen) startTimeToLive(description tree.Map) {
	ttl := jobTTL.Get(description)
	if !isJob(o.Key()) || ttl == nil || jobTTL.Get(o.Content) == ttl || endingOfJob(o.Object).outcome == "" {
		return
	}
	if o.patch == nil {
		o.patch = tree.Map{}
	}
	jobTTL.Set(o.patch, ttl)
}

// goneJobEntry brings the record of a Job that has gone up to date with its options. After a restore it takes
// the inputs as they are, once they are all back.
func (n *node) goneJobEntry(entry family.Entry) family.Entry {
	entry.Applied = n.form == applied
	entry.Lasting = n.isLasting()
	if entry.Inputs == "" && n.before.first == nil && n.missingSecret == "" {
		entry.Inputs = n.inputs()
	}
	return entry
}

// judgeGoneJob decides by the record whether an absent Job runs again.
func (p *planner) judgeGoneJob(n *node, entry family.Entry) {
	seenAt := p.Now
	if p.SeenAt.After(seenAt) {
		seenAt = p.SeenAt
	}
	wasDeletedByAPerson := entry.Expires.IsZero() || seenAt.Before(entry.Expires.Add(-clockSkew))
	isOtherWork := entry.Work != n.work() || entry.Inputs != "" && entry.Inputs != n.inputs()
	switch {
	case entry.Outcome == "":
		if !p.isLost(n) {
			p.writeIfFree(n)
		}
	case p.isAskedToRemake(n),
		n.form == applied && isOtherWork,
		entry.Outcome == family.Failed && (wasDeletedByAPerson || isOtherWork),
		n.remake && wasDeletedByAPerson:
		p.writeIfFree(n)
	case p.record(n, n.goneJobEntry(entry)):
	case entry.Outcome == family.Failed:
		n.set(failed, family.ReasonChildFailed, entry.Message+"; it has gone since, so "+p.howToRemake(n))
	case n.form == once || !n.isStalled():
		n.progress = ready
	}
}
