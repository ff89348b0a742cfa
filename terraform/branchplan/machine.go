package branchplan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/internal/text"
	"github.com/settle/settle/requeue"
	sm "github.com/settle/settle/statemachine"
)

// The rules that touch copies.
const (
	ruleRemove  = "remove all copies"
	ruleNoGit   = "source is not git"
	rulePartial = "follow a partial listing"
	ruleFollow  = "follow the pull requests"
)

// busyWait is the time until a postponed request is tried again.
const busyWait = 2 * time.Second

type planner struct {
	opts  Options
	table *sm.Table[Observed, Records]
}

// New returns the machine, or an error that names the option at fault. It also runs for a primary
// that is gone, to remove its copies. Its one condition is Ready.
func New(opts Options) (Machine, error) {
	opts, err := opts.resolve()
	if err != nil {
		return Machine{}, fmt.Errorf("branchplan: %w", err)
	}
	p := &planner{opts: opts}
	unwanted := sm.Any(sm.False(factListed), sm.False(factPrimary))
	p.table, err = sm.NewTable([]sm.Fact[Observed, Records]{
		{Name: factAllowed, Hidden: true, Test: p.allowed},
		{Name: factListed, Hidden: true, Test: listed},
		{Name: factPrimary, Hidden: true, Test: livePrimary},
		{Name: factHasCopies, Hidden: true, Test: p.hasCopies},
		{Name: factGit, Hidden: true, Test: gitSource},
		{Name: factUsable, Hidden: true, Test: p.sourceUsable},
		{Name: factAnswered, Hidden: true, Test: hostAnswered},
		{Name: factComplete, Hidden: true, Test: listingComplete},
	}, []sm.Rule[Observed, Records]{
		{Name: "namespace not allowed", When: sm.False(factAllowed)},
		{Name: "configuration unreadable", When: sm.Unknown(factListed)},
		{Name: ruleRemove, When: sm.All(unwanted, sm.True(factHasCopies)), State: Removing, Then: p.then(ruleRemove, unready)},
		{Name: "nothing to do", When: unwanted, State: Idle, Then: unready},
		{Name: ruleNoGit, When: sm.False(factGit), State: Blocked, Then: p.then(ruleNoGit, notReady(factGit))},
		{Name: "source unusable", When: sm.False(factUsable), State: Blocked, Then: notReady(factUsable)},
		{Name: "ask the host", When: sm.Unknown(factAnswered), Then: ask},
		{Name: "host failed", When: sm.False(factAnswered), State: Blocked, Then: notReady(factAnswered)},
		{Name: rulePartial, When: sm.False(factComplete), State: Planning, Then: p.then(rulePartial, notReady(factComplete))},
		{Name: ruleFollow, State: Planning, Then: p.then(ruleFollow, ready)},
	})
	if err != nil {
		return Machine{}, err
	}
	return Machine{
		Decide: p.decide, Record: p.record, Table: p.table, RunWhenGone: true,
		Types: []any{
			ListPullRequests{}, ListFiles{}, ListComments{}, AddComment{}, Create{}, Update{}, Delete{},
			ResetPlan{}, RequestPlan{}, PullRequests{}, Files{}, []Comment{}, int64(0),
			ReadPlan{}, PostResult{}, MarkPosted{}, StoredPlan{}, Postponed{},
		},
	}, nil
}

// decide adds what holds across rules: the next poll, and no status on what is not ours.
func (p *planner) decide(in Input) sm.Decision {
	d := p.table.Decide(in)
	if p.allowed(in).Status == metav1.ConditionFalse {
		return d
	}
	// An object that is merely not listed polls too, to notice a change of the configuration.
	if isPrimary(in) || p.hasCopies(in).Status == metav1.ConditionTrue {
		d.Result = requeue.At(in.Now.Truncate(p.opts.PollInterval).Add(p.opts.PollInterval), "poll")
	}
	if slices.ContainsFunc(in.Outcomes, isPostponed) {
		d.Result = requeue.Earliest(d.Result, requeue.After(in.Now, busyWait, "the git host is busy"))
	}
	if !in.Gone && !p.keepsStatus(in) {
		d.State, d.Conditions = "", nil
	}
	return d
}

func (p *planner) keepsStatus(in Input) bool {
	return in.Observed.Listed && isPrimary(in) || in.State != "" && in.Stored.Planner == p.opts.Planner
}

func (p *planner) record(in Input, _ []sm.Outcome) Records {
	r := Records{Planner: in.Stored.Planner}
	for reason, numbers := range in.Stored.Reported {
		r.report(reason, numbers...)
	}
	if in.Observed.ConfigUnreadable || p.allowed(in).Status == metav1.ConditionFalse || !p.keepsStatus(in) {
		return r
	}
	r.Planner = p.opts.Planner
	if w := p.survey(p.table.Explain(in).Rule, &in); w != nil && len(w.queries) == 0 {
		r.Reported = w.reported()
	}
	return r
}

func (r *Records) report(reason string, numbers ...int) {
	if r.Reported == nil {
		r.Reported = map[string][]int{}
	}
	r.Reported[reason] = append(r.Reported[reason], numbers...)
}

type handler = func(Input, sm.Facts) sm.Decision

// then adds the rule's work on the copies to a decision about Ready.
func (p *planner) then(rule string, readiness handler) handler {
	return func(in Input, facts sm.Facts) sm.Decision {
		d, w := readiness(in, facts), p.survey(rule, &in)
		d.Events = append(d.Events, w.events()...)
		d.Actions = w.writes
		if len(w.queries) > 0 {
			d.Actions = w.queries
		}
		return d
	}
}

func ask(in Input, _ sm.Facts) sm.Decision {
	if listingPostponed(&in) {
		return sm.Decision{}
	}
	repository, _ := repositoryOf(&in.Observed)
	return sm.Decision{Actions: []sm.Action{ListPullRequests{repository}}}
}

func ready(Input, sm.Facts) sm.Decision {
	return sm.Decision{Conditions: []metav1.Condition{conditions.True(conditions.Ready, "Polling", "")}}
}

func unready(Input, sm.Facts) sm.Decision {
	return sm.Decision{Conditions: []metav1.Condition{conditions.Absent(conditions.Ready)}}
}

func notReady(fact string) handler {
	return func(in Input, facts sm.Facts) sm.Decision {
		f := facts.Get(fact)
		c := conditions.False(conditions.Ready, f.Reason, text.Cut(f.Message, 1024))
		if stored, _ := conditions.Get(in.Conditions, c.Type); stored.Reason == c.Reason && f.Reason == reasonHostFailed &&
			slices.Equal(plainWords(stored.Message), plainWords(c.Message)) {
			c.Message = stored.Message
		}
		d := sm.Decision{Conditions: []metav1.Condition{c}}
		if in.Changes(c) {
			d.Events = []sm.Event{{Warning: true, Reason: c.Reason, Message: c.Message}}
		}
		return d
	}
}

// plainWords leaves out ports, request IDs and times, which make one failure look like many.
func plainWords(message string) []string {
	return slices.DeleteFunc(strings.Fields(message), func(word string) bool { return strings.ContainsAny(word, "0123456789") })
}
