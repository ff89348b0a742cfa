package branchplan

import (
	"fmt"
	"maps"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/internal/names"
	"github.com/settle/settle/requeue"
	sm "github.com/settle/settle/statemachine"
)

// This file slows the planner down while the git host refuses its requests.

const (
	reasonPostFailed = "PostFailed"
	reasonHostFailed = "HostFailed"

	maxPostDelay = time.Hour
	maxPollDelay = 10 * time.Minute
)

// refusal counts the attempts in a row that have failed to post a result on one pull request.
type refusal struct {
	Count int       `json:"count"`
	Last  time.Time `json:"last"`
	// Revision is a digest of the revision whose result was refused last. Another one is tried at once.
	Revision string `json:"revision,omitempty"`
}

func revisionDigest(plan *object) string { return names.Hash(attemptedRevision(plan), 8) }

// countRefusals returns the stored refusals with the outcomes added. A comment that goes through ends the count.
func (p *planner) countRefusals(in *Input, outcomes []sm.Outcome) map[int]refusal {
	refusals := map[int]refusal{}
	maps.Copy(refusals, in.Stored.Refusals)
	var revisions map[int]string
	for _, outcome := range outcomes {
		if isPostponed(outcome) || isBlanking(outcome.Action) {
			continue
		}
		switch a := outcome.Action.(type) {
		case AddComment:
			if outcome.Err == nil {
				delete(refusals, a.Number)
			}
		case PostResult:
			if outcome.Err == nil {
				delete(refusals, a.Number)
				continue
			}
			if revisions == nil {
				revisions = p.revisionDigests(in)
			}
			refusals[a.Number] = refusal{Count: refusals[a.Number].Count + 1, Last: in.Now, Revision: revisions[a.Number]}
		}
	}
	if len(refusals) == 0 || !p.opts.PostPlans {
		return nil
	}
	return refusals
}

func (p *planner) revisionDigests(in *Input) map[int]string {
	digests := map[int]string{}
	for number, plans := range p.newWork(in).plans {
		digests[number] = revisionDigest(plans[0])
	}
	return digests
}

// mustWaitToPost reports whether the last refusal is too recent for another attempt. The first retry
// comes at the next poll, and each later one after twice the wait.
func (w *work) mustWaitToPost(number int, plan *object) bool {
	refusal, found := w.refusals[number]
	if !found || refusal.Revision != revisionDigest(plan) {
		return false
	}
	backoff := requeue.Backoff{Base: w.opts.PollInterval, Max: maxPostDelay}
	return w.in.Now.Before(backoff.Next(refusal.Count, refusal.Last))
}

func postsRefused(in Input) sm.Finding {
	if len(in.Records.Refusals) > 0 {
		return sm.Yes(reasonPostFailed, "")
	}
	return sm.No("NoneRefused", "")
}

// reportRefusal keeps the cause in Ready for as long as a result waits, since an event soon expires.
func reportRefusal(in Input, _ sm.Facts) sm.Decision {
	const summary = "the git host refuses a comment, which is tried less and less often"
	cause := metav1.Condition{Reason: reasonPostFailed, Message: summary}
	stored, _ := conditions.Get(in.Conditions, conditions.Ready)
	if stored.Reason == reasonPostFailed {
		cause.Message = stored.Message
	}
	for _, outcome := range in.Outcomes {
		_, isPost := outcome.Action.(PostResult)
		if isPost && outcome.Err != nil && !isBlanking(outcome.Action) {
			cause.Message = fmt.Sprintf("%s: %v", summary, outcome.Err)
		}
	}
	return sm.Decision{Conditions: []metav1.Condition{notReady(cause)}}
}

// pollLessOften stretches the time between polls to at most a quarter of the time that the host has been failing.
// It does so by doubling, so primaries still poll together.
func (p *planner) pollLessOften(in Input, _ sm.Facts, d sm.Decision) sm.Decision {
	ready, _ := conditions.Get(in.Conditions, conditions.Ready)
	if ready.Reason != reasonHostFailed || ready.LastTransitionTime.IsZero() {
		return d
	}
	limit := min(in.Now.Sub(ready.LastTransitionTime.Time)/4, maxPollDelay)
	interval := p.opts.PollInterval
	for interval <= limit/2 {
		interval *= 2
	}
	d.Result = requeue.At(in.Now.Truncate(interval).Add(interval), "poll a host that keeps failing")
	return d
}
