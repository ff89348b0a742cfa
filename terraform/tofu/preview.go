package tofu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/statemachine/adapter/untyped"
	"github.com/settle/settle/terraform/branchplan"
)

// Preview says what would change or stop if the controller took over now, in these namespaces or else in all. It reads
// the cluster and lists pull requests, and writes to neither. A warning means that the switch would do harm: the
// original planner still runs, or a primary's plans would stop because of its git host, its namespace or spec.cloud.
func Preview(ctx context.Context, from client.Reader, opts Options, namespaces ...string) ([]untyped.Remark, error) {
	opts.Env.Live = from
	opts.Env.Events = nil
	postsPlans := opts.Machine.PostPlans
	opts.Machine.PostPlans = false // The machine would go on to read plans.
	p, err := newPlanner(opts)
	if err != nil {
		return nil, err
	}
	p.namespaces = namespacesOf(namespaces)
	v := preview{planner: p}
	v.terraforms, err = p.namespaces.list(ctx, from, terraformKind)
	if err != nil {
		return nil, err
	}
	v.sources, err = p.namespaces.list(ctx, from, sourceKind)
	if err != nil {
		return nil, err
	}
	survey := untyped.Survey{
		Kind: terraformKind, Namespaces: p.namespaces, Selector: p.Selector, Examine: v.examine,
		Images: []string{"flux-iac/branch-planner", "weaveworks/branch-planner"},
	}
	remarks, err := survey.Run(ctx, from)
	if !postsPlans {
		remarks = append(remarks, untyped.Remark{Event: statemachine.Event{
			Reason: "PlansNotPosted", Message: "the posting of plans is off, so pull requests would get no more of them",
		}})
	}
	return append(v.aboutConfig(ctx), remarks...), err
}

// preview is a planner that decides on one reading of the cluster, and performs only queries.
type preview struct {
	*planner
	terraforms, sources []*object
}

func (v preview) aboutConfig(ctx context.Context) []untyped.Remark {
	config, err := v.readConfig(ctx, false)
	events := v.namespaces.skipped(config)
	if err := cmp.Or(err, config.Gap.Err()); err != nil {
		events = append(events, statemachine.Event{Warning: true, Reason: "ConfigUnreadable", Message: "nothing would be planned: " + err.Error()})
	}
	var remarks []untyped.Remark
	for _, e := range events {
		remarks = append(remarks, untyped.Remark{About: "ConfigMap " + v.opts.ConfigMap.String(), Event: e})
	}
	return remarks
}

// harmful holds the reasons for which plans would stop that the original may be making. The machine's other
// warnings are about deliberate differences, such as forks, or about faults that stop the original too.
var harmful = []string{"HostFailed", "CloudNotSupported", "SourceRefused", "NamespaceNotAllowed"}

// errWouldSpendToken stands in for a listing that needs an OAuth login.
var errWouldSpendToken = errors.New("the git host was not asked, because a login may use up the Secret's refresh token")

func (v preview) examine(ctx context.Context, primary *object) ([]statemachine.Event, error) {
	if isCopy(primary) {
		return nil, nil
	}
	observed, err := v.observePrimary(ctx, adapter.Reader{Reader: v.Live}, primary)
	if err != nil {
		return nil, err
	}
	observed.Terraforms, observed.Sources = branchplan.Related(refOf(primary), v.terraforms, v.sources)
	for i, source := range observed.Sources {
		observed.Sources[i] = viewOf(source)
	}
	in := branchplan.Input{Observed: observed, UID: primary.GetUID(), Now: v.Now()}
	const maxRounds = 20
	for range maxRounds {
		d := v.Machine.Decide(in)
		answers := v.answer(ctx, d)
		if len(answers) == 0 && !pretendToUpdate(&in.Observed, d) {
			return remarksOn(d), nil
		}
		if len(answers) > 0 && errors.Is(answers[0].Err, errWouldSpendToken) {
			return []statemachine.Event{{Reason: "HostNotAsked", Message: errWouldSpendToken.Error()}}, nil
		}
		in.Outcomes = append(in.Outcomes, answers...)
	}
	return nil, errors.New("the decisions do not come to an end")
}

// pretendToUpdate puts a decision's updates into the observation, and reports whether there were any. The machine
// updates the original's copies before it deletes them.
func pretendToUpdate(o *branchplan.Observed, d statemachine.Decision) (found bool) {
	for _, action := range steps(d.Actions) {
		update, isUpdate := action.(branchplan.Update)
		if !isUpdate {
			continue
		}
		objects := o.Terraforms
		if update.Object.GetKind() == sourceKind.Kind {
			objects = o.Sources
		}
		i := slices.IndexFunc(objects, func(u *object) bool { return refOf(u) == refOf(update.Object) })
		objects[i] = update.Object
		found = true
	}
	return found
}

// answer performs the queries of a decision that choose the pull requests. Comments do not, so it reads none.
func (v preview) answer(ctx context.Context, d statemachine.Decision) []statemachine.Outcome {
	var outcomes []statemachine.Outcome
	for _, action := range steps(d.Actions) {
		outcome := statemachine.Outcome{Action: action}
		switch a := action.(type) {
		case branchplan.ListPullRequests:
			outcome.Err = v.mayLogIn(ctx, a.Repository)
			if outcome.Err == nil {
				outcome.Value, outcome.Err = v.do(ctx, nil, a)
			}
		case branchplan.ListFiles:
			outcome.Value, outcome.Err = v.do(ctx, nil, a)
		case branchplan.ListComments:
			outcome.Value = []branchplan.Comment{}
		default:
			continue
		}
		if _, isPostponed := outcome.Value.(branchplan.Postponed); isPostponed {
			outcome = statemachine.Outcome{Action: action, Err: errors.New("the git host is too slow")}
		}
		outcomes = append(outcomes, outcome)
	}
	return outcomes
}

func (v preview) mayLogIn(ctx context.Context, repository branchplan.Repository) error {
	who, err := v.readLogin(ctx, repository.Credentials)
	if err != nil || who.oauth == (OAuth{}) {
		return err
	}
	return cmp.Or(checkOAuth(v.opts.Host, Repository{URL: repository.URL, Host: who.host}), errWouldSpendToken)
}

// remarksOn returns a decision's events, and one for each copy that it would create or delete.
func remarksOn(d statemachine.Decision) []statemachine.Event {
	events := d.Events
	for _, action := range steps(d.Actions) {
		switch a := action.(type) {
		case branchplan.Warn:
			events = append(events, statemachine.Event(a))
		case branchplan.Create, branchplan.Delete:
			events = append(events, statemachine.Event{Reason: "CopiesChange", Message: fmt.Sprint("the planner would ", a)})
		}
	}
	for i := range events {
		events[i].Warning = slices.Contains(harmful, events[i].Reason)
	}
	return events
}

// steps returns the actions, with those of each Try in its place.
func steps(actions []statemachine.Action) []statemachine.Action {
	var all []statemachine.Action
	for _, action := range actions {
		if group, ok := action.(statemachine.Try); ok {
			all = append(all, group...)
		} else {
			all = append(all, action)
		}
	}
	return all
}
