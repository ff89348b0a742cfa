package layer

import (
	"fmt"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/requeue"
	"github.com/settle/settle/statemachine"
)

// noLimit is the value of MaxChangesAnnotation that lifts the controller's limit.
const noLimit = "unlimited"

// holdsDrift says whether drift needs an approval. It does if the annotation is not understood.
func (p *policy) holdsDrift(o *Observed) (hold bool, fault string) {
	if o.HoldDrift == nil {
		return p.holdDrift, ""
	}
	switch clean(*o.HoldDrift) {
	case "true":
		return true, ""
	case "false":
		return false, ""
	}
	return true, fmt.Sprintf(`The annotation %s is %q, and must be "true" or "false". It counts as "true".`, HoldDriftAnnotation, short(*o.HoldDrift))
}

// changeLimit returns the most resources that an automatic apply may change, or nil for any number.
func (p *policy) changeLimit(o *Observed) (limit *int, fault string) {
	if o.MaxChanges == nil {
		return p.maxChanges, ""
	}
	value := clean(*o.MaxChanges)
	if value == noLimit {
		return nil, ""
	}
	n, err := strconv.Atoi(value)
	if err != nil || n < 0 {
		return nil, fmt.Sprintf("The annotation %s is %q, and must be a whole number from 0 up, or %q. No plan is applied without an approval.",
			MaxChangesAnnotation, short(*o.MaxChanges), noLimit)
	}
	return &n, ""
}

// passesDriftHold lets a plan through only if something shows that it is for new code.
func (p *policy) passesDriftHold(in Input) finding {
	o := &in.Observed
	if hold, _ := p.holdsDrift(o); !hold {
		return yes("HoldOff", "")
	}
	applied := appliedCommit(o)
	planned, relevant := clean(o.LastPlan.Commit), clean(o.RelevantCommit)
	switch {
	case applied == "" && o.LastApply.Sum == nil:
		return yes("FirstApply", "")
	case applied == "" || planned == "" || relevant == "":
		return no("CommitsUnknown", "apply-commit, plan-commit or relevant-commit is not set, so nothing shows that the layer's code has changed")
	case applied == planned || applied == relevant:
		return no("Drift", "the layer's code has not changed since commit "+short(applied)+" was applied")
	case planned == relevant:
		return yes("NewCommit", "")
	}
	// The plan is of a head that left the layer alone. Only the dates can tell whether the last change
	// to the layer came before the apply or after it.
	changedAt, changeDated := parseDate(o.RelevantCommitDate)
	appliedAt, applyDated := o.LastApply.date()
	if changeDated && applyDated && changedAt.After(appliedAt) && applied == clean(o.LastApply.Commit) {
		return yes("NewCommit", "")
	}
	return no("Drift", "nothing shows that the layer's code has changed since commit "+short(applied)+" was applied")
}

// appliedCommit returns that of the last apply that succeeded, or "". A run is believed before the
// runner's report, which may be missing, unless that report is dated after the run's creation and so
// may be of a later run that has been deleted.
func appliedCommit(o *Observed) string {
	var last *Run
	for i := range o.Runs {
		if r := &o.Runs[i]; r.Action == Apply && r.State == RunSucceeded && (last == nil || compareRuns(r, last) > 0) {
			last = r
		}
	}
	reportedAt, dated := o.LastApply.date()
	if last == nil || dated && !reportedAt.Before(last.Created) {
		return clean(o.LastApply.Commit)
	}
	return last.Revision
}

// withinChangeLimit judges the same summary as the delete guard.
func (p *policy) withinChangeLimit(in Input) finding {
	o := &in.Observed
	limit, fault := p.changeLimit(o)
	switch {
	case fault != "":
		return no("LimitNotUnderstood", "the annotation "+MaxChangesAnnotation+" is not understood")
	case limit == nil:
		return yes("NoLimit", "")
	case o.plansAfresh():
		return no("PlansAfresh", "with applyWithoutPlanArtifact the runner plans afresh, so nothing says what it would change")
	}
	text, unknown := planSummary(&in)
	if text == "" {
		return unknown
	}
	switch n, ok := readCounts(text).changes(); {
	case n > int64(*limit):
		return no("TooManyChanges", fmt.Sprintf("it has %d to change, and the limit is %d", n, *limit))
	case !ok:
		return statemachine.Unsure("SummaryNotUnderstood", "its summary gives no clear count of changes")
	}
	return yes("WithinLimit", "")
}

// holdFor returns what a rule does while a fact keeps the plan from being applied automatically.
func (p *policy) holdFor(fact, who string) func(Input, statemachine.Facts) statemachine.Decision {
	return func(in Input, facts statemachine.Facts) statemachine.Decision {
		cause := facts.Get(fact)
		artifact, _ := in.Observed.LastPlan.artifact()
		if cause.Reason == reasonNotAsked {
			return statemachine.Decision{Actions: []statemachine.Action{ReadSummary(artifact)}}
		}
		n := note{
			level:  normal,
			text:   who + " holds plan " + short(artifact.Run+"/"+artifact.Attempt) + ": " + cause.Message + ".",
			detail: facts.Get(isApproved).Message,
		}
		if cause.Status != metav1.ConditionUnknown {
			return n.on(&in, facts.Get(ConditionIsApplyUpToDate))
		}
		if _, _, err := statemachine.Answer[Summary](in.Outcomes, ReadSummary(artifact)); err != nil {
			n.cause = err.Error()
		}
		n.level = warning
		d := n.on(&in, facts.Get(ConditionIsApplyUpToDate))
		d.Result = requeue.After(in.Now, p.onError, "read the summary again")
		return d
	}
}
