package branchplan

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/internal/text"
	"github.com/settle/settle/requeue"
	sm "github.com/settle/settle/statemachine"
)

// The facts. None is published: the only condition is Ready.
const (
	factAllowed   = "NamespaceAllowed"
	factListed    = "Listed"
	factPrimary   = "LivePrimary"
	factHasCopies = "HasCopies"
	factGit       = "GitSource"
	factUsable    = "SourceUsable"
	factAnswered  = "HostAnswered"
	factComplete  = "ListingComplete"
)

// The rules that touch copies.
const (
	ruleRemove  = "remove all copies"
	ruleNoGit   = "source is not git"
	rulePartial = "follow a partial listing"
	ruleFollow  = "follow the pull requests"
)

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
		if d.Actions = w.writes; len(w.queries) > 0 {
			d.Actions = w.queries
		}
		return d
	}
}

func ask(in Input, _ sm.Facts) sm.Decision {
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

func (p *planner) allowed(in Input) sm.Finding {
	namespace := refOf(in.Observed.Primary).Namespace
	if namespace == "" || len(p.opts.AllowedNamespaces) > 0 && !slices.Contains(p.opts.AllowedNamespaces, namespace) {
		return sm.No("NotAllowed", "")
	}
	return sm.Yes("Allowed", "")
}

func listed(in Input) sm.Finding {
	switch {
	case in.Observed.ConfigUnreadable:
		return sm.Unsure("ConfigUnreadable", "")
	case in.Observed.Listed:
		return sm.Yes("Listed", "")
	}
	return sm.No("NotListed", "")
}

func isPrimary(in Input) bool { return livePrimary(in).Status == metav1.ConditionTrue }

func livePrimary(in Input) sm.Finding {
	switch {
	case in.Gone:
		return sm.No("Gone", "")
	case terminating(in.Observed.Primary):
		return sm.No("BeingDeleted", "")
	case isCopy(in.Observed.Primary):
		return sm.No("IsCopy", "")
	}
	return sm.Yes("Live", "")
}

func (p *planner) hasCopies(in Input) sm.Finding {
	if in.Observed.Listed && isPrimary(in) {
		return sm.Unsure("NotCounted", "")
	}
	c := copierOf(in.Observed.Primary, &p.opts)
	inv := takeInventory(&in.Observed, c, in.Observed.Listed)
	found := len(inv.plans) > 0
	for _, sources := range inv.planSources {
		found = found || slices.ContainsFunc(sources, c.holds)
	}
	if found {
		return sm.Yes("Found", "")
	}
	return sm.No("None", "")
}

func gitSource(in Input) sm.Finding {
	if kind := field[string](in.Observed.Primary, "spec", "sourceRef", "kind"); kind != sourceKind {
		return sm.No("SourceNotGit", fmt.Sprintf("spec.sourceRef.kind is %q, and only a GitRepository has pull requests", kind))
	}
	return sm.Yes("Git", "")
}

func (p *planner) sourceUsable(in Input) sm.Finding {
	if err := checkSourceRef(in.Observed.Primary, &p.opts); err != nil {
		return sm.No("SourceRefused", err.Error())
	}
	ref, _ := sourceRef(in.Observed.Primary)
	if refOf(in.Observed.Source) != ref {
		return sm.No("SourceNotFound", "the GitRepository "+ref.String()+" does not exist")
	}
	if _, ok := repositoryOf(&in.Observed); !ok {
		return sm.No("SourceRefused", "spec.url of the GitRepository "+ref.String()+" is not a URL with a host")
	}
	return sm.Yes("Usable", "")
}

func repositoryOf(o *Observed) (Repository, bool) {
	u, err := url.Parse(strings.TrimSpace(field[string](o.Source, "spec", "url")))
	if err != nil || u.Host == "" {
		return Repository{}, false
	}
	return Repository{(&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String(), o.Credentials}, true
}

func listing(in *Input) (list PullRequests, asked bool, err error) {
	repository, _ := repositoryOf(&in.Observed)
	return sm.Answer[PullRequests](in.Outcomes, ListPullRequests{repository})
}

const reasonHostFailed = "HostFailed"

func hostAnswered(in Input) sm.Finding {
	switch _, asked, err := listing(&in); {
	case !asked:
		return sm.Unsure("NotAsked", "")
	case err != nil:
		return sm.No(reasonHostFailed, "cannot list the pull requests: "+err.Error())
	}
	return sm.Yes("Answered", "")
}

func listingComplete(in Input) sm.Finding {
	list, asked, err := listing(&in)
	switch {
	case !asked || err != nil:
		return sm.Unsure("NoListing", "")
	case partial(list):
		return sm.No("ListingIncomplete", "the list of pull requests is incomplete, so those that it lacks keep their copies")
	}
	return sm.Yes("Complete", "")
}

// partial also distrusts a list with an entry that could be any pull request.
func partial(list PullRequests) bool {
	return list.Incomplete || slices.ContainsFunc(list.Items, func(pr PullRequest) bool { return pr.Number <= 0 })
}
