package branchplan_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/internal/golden"
	sm "github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/machinetest"
	bp "github.com/settle/settle/terraform/branchplan"
)

var (
	repository = bp.Repository{URL: "https://git.example/acme/infra"}
	listPulls  = bp.ListPullRequests{Repository: repository}
	noComments = sm.Outcome{Action: bp.ListComments{Repository: repository, Number: 7}}
	errHost    = errors.New("no answer")
)

func planObject() *object { return must(bp.PlanObject(primary(), seven, bp.Options{})) }
func planSource() *object { return must(bp.PlanSource(primary(), source(), seven, bp.Options{})) }

func pulls(prs ...bp.PullRequest) sm.Outcome {
	return sm.Outcome{Action: listPulls, Value: bp.PullRequests{Items: prs}}
}

// given returns the input for a listed primary, with each object in its place by kind and name.
func given(objects []*object, outcomes ...sm.Outcome) bp.Input {
	o := bp.Observed{Primary: primary(), Source: source(), Listed: true}
	for _, u := range objects {
		switch {
		case u.GetName() == "app":
			o.Primary = u
		case u.GetName() == "repo":
			o.Source = u
		case u.GetKind() == "Terraform":
			o.Terraforms = append(o.Terraforms, u)
		default:
			o.Sources = append(o.Sources, u)
		}
	}
	return bp.Input{Observed: o, Outcomes: outcomes, Now: machinetest.Now().Truncate(time.Minute)}
}

func edit(in bp.Input, change func(*bp.Input)) bp.Input {
	change(&in)
	return in
}

func try(actions ...sm.Action) []sm.Action { return []sm.Action{sm.Try(actions)} }

func deletes(u *object) []sm.Action {
	return try(bp.Delete{Kind: u.GetKind(), Object: bp.Ref{Namespace: u.GetNamespace(), Name: u.GetName()}})
}

func notReady(reason string) []metav1.Condition {
	return []metav1.Condition{conditions.False(conditions.Ready, reason, "")}
}

func TestDecisions(t *testing.T) {
	const poll = 30 * time.Second
	both := []*object{planObject(), planSource()}
	leaving := with(planObject(), "metadata: {deletionTimestamp: '2026-01-01T00:00:00Z'}")
	gone := func(in *bp.Input) { in.Gone = true }
	unlisted := func(in *bp.Input) { in.Observed.Listed = false }
	elsewhere := given([]*object{with(primary(), "metadata: {namespace: other}")})
	inCloud := with(primary(), "spec: {cloud: {organization: acme}}")
	unfired := machinetest.Run(t, must(bp.New(bp.Options{PostPlans: true, AllowedNamespaces: []string{" infra "}})), []machinetest.Case[bp.Observed, bp.Records]{
		{Name: "no input"},
		{Name: "namespace not allowed", Given: edit(elsewhere, unlisted), Wake: poll},
		{Name: "gone from a namespace that is not allowed", Given: edit(elsewhere, gone)},
		{
			Name: "listed in a namespace that is not allowed", Given: elsewhere, Wake: poll,
			Actions: []sm.Action{bp.Warn{Warning: true, Reason: "NamespaceNotAllowed", Message: "the planner's configuration lists this object, " +
				"but its pull requests are not planned: other is not among the allowed namespaces"}},
		},
		{
			Name: "state in the cloud", Given: given([]*object{inCloud}, pulls(seven)),
			State: "Blocked", Conditions: notReady("CloudNotSupported"), Wake: poll,
		},
		{
			Name: "moved to the cloud", Given: given([]*object{inCloud, planObject(), planSource()}),
			State: "Blocked", Conditions: notReady("CloudNotSupported"), Actions: deletes(planObject()), Wake: poll,
		},
		{
			Name: "source not watched", Given: edit(given(both), func(in *bp.Input) { in.Observed.SourceUnwatched = true }),
			State: "Blocked", Conditions: notReady("SourceRefused"), Wake: poll,
		},
		{
			Name: "a refused result waits", Given: withRefusals(t, failed, 25*time.Second),
			State: "Planning", Conditions: notReady("PostFailed"), Wake: poll,
		},
		{Name: "configuration unreadable", Given: edit(given(both), func(in *bp.Input) { in.Gone, in.Observed.ConfigUnreadable = true, true }), Wake: poll},
		{Name: "never listed", Given: edit(given(nil), unlisted), Wake: poll},
		{Name: "no longer listed", Given: edit(given(both), unlisted), Actions: deletes(planObject()), Wake: poll},
		{
			Name:  "another planner's copy of an unlisted primary",
			Given: edit(given([]*object{must(bp.PlanObject(primary(), seven, bp.Options{Planner: "other"}))}), unlisted), Wake: poll,
		},
		{Name: "a copy is no primary", Given: edit(given(nil), func(in *bp.Input) { in.Observed.Primary = planObject() })},
		{Name: "gone, with copies", Given: edit(given(both), gone), State: "Removing", Actions: deletes(planObject()), Wake: poll},
		{Name: "gone, without copies", Given: edit(given(nil), gone), State: "Idle"},
		{
			Name: "being deleted",
			Given: edit(given([]*object{with(primary(), "metadata: {deletionTimestamp: '2026-01-01T00:00:00Z'}"), planSource()}),
				func(in *bp.Input) { in.State = "Planning" }),
			State: "Removing", Actions: deletes(planSource()), Wake: poll,
		},
		{
			Name: "moved to a bucket", Given: given([]*object{with(primary(), "spec: {sourceRef: {kind: Bucket}}"), planObject()}),
			State: "Blocked", Conditions: notReady("SourceNotGit"), Actions: deletes(planObject()), Wake: poll,
		},
		{
			Name: "source missing", Given: edit(given(both), func(in *bp.Input) { in.Observed.Source = nil }),
			State: "Blocked", Conditions: notReady("SourceNotFound"), Wake: poll,
		},
		{
			Name: "source in another namespace", Given: given([]*object{with(primary(), "spec: {sourceRef: {namespace: other}}"), planObject()}),
			State: "Blocked", Conditions: notReady("SourceRefused"), Wake: poll,
		},
		{
			Name: "the URL's password stays out of the query", Given: given([]*object{with(source(), "spec: {url: 'https://u:p@git.example/acme/infra?k=v'}")}),
			Actions: []sm.Action{listPulls}, Wake: poll,
		},
		{Name: "host failed", Given: given(both, sm.Outcome{Action: listPulls, Err: errHost}), State: "Blocked", Conditions: notReady("HostFailed"), Wake: poll},
		{
			Name: "absent from an incomplete list", Given: given(both, sm.Outcome{Action: listPulls, Value: bp.PullRequests{Incomplete: true}}),
			State: "Planning", Conditions: notReady("ListingIncomplete"), Wake: poll,
		},
		{Name: "an entry without a number", Given: given(both, pulls(bp.PullRequest{})), State: "Planning", Conditions: notReady("ListingIncomplete"), Wake: poll},
		{Name: "opened", Given: given(nil, pulls(seven, seven)), State: "Planning", Actions: try(bp.Create{Object: planSource()}, bp.Create{Object: planObject()}), Wake: poll},
		{Name: "steady", Given: given(both, pulls(seven), noComments), State: "Planning", Events: []sm.Event{}, Wake: poll},
		{Name: "closed and never planned", Given: given(nil, pulls(bp.PullRequest{Number: 7, Head: "fix", Closed: true})), State: "Planning", Events: []sm.Event{}, Wake: poll},
		{Name: "closed", Given: given(both, pulls()), State: "Planning", Actions: deletes(planObject()), Wake: poll},
		{Name: "finalizer lingers", Given: given([]*object{leaving, planSource()}, pulls()), State: "Planning", Wake: poll},
		{Name: "reopened while the finalizer lingers", Given: given([]*object{leaving, planSource()}, pulls(seven)), State: "Planning", Wake: poll},
		{Name: "plan object gone", Given: given([]*object{planSource()}, pulls()), State: "Planning", Actions: deletes(planSource()), Wake: poll},
		{Name: "plan source gone", Given: given([]*object{planObject()}, pulls()), State: "Planning", Actions: deletes(planObject()), Wake: poll},
		{
			Name: "the finalizer needs the source back", Given: given([]*object{leaving}, pulls()), State: "Planning", Wake: poll,
			Actions: try(bp.Create{Object: with(planSource(), "spec: {interval: 1h, ref: {branch: main}}")}),
		},
		{
			Name: "stuck without a source that can be made", State: "Planning", Wake: poll,
			Given:   given([]*object{with(leaving, "spec: {sourceRef: {namespace: former}}")}, pulls()),
			Records: records(`{"reported": {"RemovalStuck": [7]}}`),
		},
		{
			Name:  "reopened while the source is being deleted",
			Given: given([]*object{with(planSource(), "metadata: {deletionTimestamp: '2026-01-01T00:00:00Z'}")}, pulls(seven)), State: "Planning", Wake: poll,
		},
		{
			Name:  "an armed copy is made safe before it is deleted",
			Given: given([]*object{with(planObject(), "spec: {destroyResourcesOnDeletion: true, planOnly: false}"), planSource()}, pulls()),
			State: "Planning", Actions: try(bp.Update{Object: planObject()}), Wake: poll,
		},
	})
	require.Empty(t, unfired)
}

// actionsFor returns the text of what the machine asks for, and the reasons of its events.
func actionsFor(opts bp.Options, in bp.Input) (actions string, reasons []string) {
	d := must(bp.New(opts)).Decide(in)
	for _, e := range d.Events {
		reasons = append(reasons, e.Reason)
	}
	for _, a := range d.Actions {
		actions += a.String()
	}
	return actions, reasons
}

const (
	creates = "try [create GitRepository infra/repo-79cbfe4c4514f2f1fd0b-pr-7; create Terraform infra/app-pr-7]"
	removes = "try [delete Terraform infra/app-pr-7]"
)

func TestWhichPullRequestsArePlanned(t *testing.T) {
	for name, c := range map[string]struct {
		pr      bp.PullRequest
		ref     string
		opts    bp.Options
		want    string
		reasons []string
	}{
		"fork":                 {pr: bp.PullRequest{Fork: true}, reasons: []string{"ForkSkipped"}},
		"fork allowed":         {pr: bp.PullRequest{Fork: true}, opts: bp.Options{AllowForks: true}, want: creates},
		"fork out of reach":    {pr: bp.PullRequest{Fork: true, NoForkRef: true}, opts: bp.Options{AllowForks: true}, reasons: []string{"ForkSkipped"}},
		"other base":           {pr: bp.PullRequest{Base: "dev"}, reasons: []string{"OtherBase"}},
		"other base allowed":   {pr: bp.PullRequest{Base: "dev"}, opts: bp.Options{AnyBase: true}, want: creates},
		"base unknown":         {want: creates},
		"source follows a tag": {pr: bp.PullRequest{Base: "dev"}, ref: "tag: v1", want: creates},
		"label missing":        {pr: bp.PullRequest{Labels: []string{"planned"}}, opts: bp.Options{Label: "plan"}},
		"label present":        {pr: bp.PullRequest{Labels: []string{"x", "Plan"}}, opts: bp.Options{Label: "plan"}, want: creates},
	} {
		t.Run(name, func(t *testing.T) {
			c.pr.Number, c.pr.Head = 7, "fix"
			actions, reasons := actionsFor(c.opts, given([]*object{with(source(), "spec: {ref: {"+c.ref+"}}")}, pulls(c.pr)))
			require.Equal(t, c.want, actions)
			require.Equal(t, c.reasons, reasons)
		})
	}
}

func TestPathScope(t *testing.T) {
	const in, out, unknown = "in", "out", "unknown"
	paths := func(paths ...string) bp.Files { return bp.Files{Paths: paths} }
	for name, c := range map[string]struct {
		path  string
		files bp.Files
		err   error
		want  string
	}{
		"below":                 {"./infra/app", paths("infra/app/x.tf"), nil, in},
		"longer name":           {"./infra/app", paths("infra/app2/x.tf"), nil, out},
		"hidden directory":      {"./.infra", paths(".infra/x.tf"), nil, in},
		"its visible twin":      {"./.infra", paths("infra/x.tf"), nil, out},
		"moved out":             {"infra/app", paths("old/x.tf", "infra/app/x.tf"), nil, in},
		"untidy":                {"/infra//x/../app/", paths("infra/app/x.tf"), nil, in},
		"root":                  {"./", paths(), errHost, in},
		"no files":              {"infra", paths(), nil, out},
		"extra directory":       {"infra", paths("modules/net/x.tf"), nil, in},
		"extra file":            {"infra", paths("versions.tf"), nil, in},
		"failed":                {"infra", paths(), errHost, unknown},
		"incomplete":            {"infra", bp.Files{Paths: []string{"docs/x"}, Incomplete: true}, nil, unknown},
		"incomplete with a hit": {"infra", bp.Files{Paths: []string{"infra/x"}, Incomplete: true}, nil, in},
	} {
		t.Run(name, func(t *testing.T) {
			opts := bp.Options{ExtraPaths: []string{"./modules/", "versions.tf"}}
			p := with(primary(), "spec: {branchPlanner: {enablePathScope: true}, path: '"+c.path+"'}")
			files := sm.Outcome{Action: bp.ListFiles{Repository: repository, Number: 7}, Value: c.files, Err: c.err}
			fresh, _ := actionsFor(opts, given([]*object{p}, pulls(seven), files))
			require.Equal(t, map[string]string{in: creates}[c.want], fresh)
			copies := []*object{p, must(bp.PlanObject(p, seven, opts)), planSource()}
			existing, _ := actionsFor(opts, given(copies, pulls(seven), files, noComments))
			require.Equal(t, map[string]string{out: removes}[c.want], existing)
		})
	}
}

func TestWhichCommentsAskForAPlan(t *testing.T) {
	created := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	record := parse("kind: Replan\n" + stored("replan.yaml")).Object
	placeholder := record["placeholder"].(string)
	handled := planObject()
	for key, value := range record["annotations"].(tree) {
		at(handled, "metadata", "annotations").(tree)[key] = value
	}
	decide := func(plan *object, comments []bp.Comment, more ...sm.Outcome) []sm.Action {
		outcomes := append([]sm.Outcome{pulls(seven), {Action: noComments.Action, Value: comments}}, more...)
		return must(bp.New(bp.Options{})).Decide(given([]*object{plan, planSource()}, outcomes...)).Actions
	}
	for name, c := range map[string]struct {
		plan    *object
		comment bp.Comment
		want    bool
	}{
		"anywhere in the text":     {planObject(), bp.Comment{ID: 100, Body: "please\r\n!replan.", Created: created}, true},
		"other text":               {planObject(), bp.Comment{ID: 100, Body: "replan", Created: created}, false},
		"the planner's own":        {planObject(), bp.Comment{ID: 100, Body: placeholder + " !replan", Created: created}, false},
		"quoting the planner":      {planObject(), bp.Comment{ID: 100, Body: "> " + placeholder + "\n!replan", Created: created}, true},
		"as old as the last plan":  {with(planObject(), "status: {lastPlanAt: '2026-01-02T03:04:05Z'}"), bp.Comment{ID: 100, Body: "!replan", Created: created}, false},
		"after the last plan":      {with(planObject(), "status: {lastPlanAt: '2026-01-02T03:04:04Z'}"), bp.Comment{ID: 100, Body: "!replan", Created: created}, true},
		"handled":                  {handled, bp.Comment{ID: 100, Body: "!replan", Created: created}, false},
		"older than one handled":   {handled, bp.Comment{ID: 99, Body: "!replan", Created: created.Add(-time.Hour)}, false},
		"newer, in the one second": {handled, bp.Comment{ID: 102, Body: "!replan", Created: created}, true},
	} {
		require.Equal(t, c.want, len(decide(c.plan, []bp.Comment{c.comment})) > 0, name)
	}

	asks := []bp.Comment{{ID: 100, Body: "!replan", Created: created}, {ID: 99, Body: "!replan", Created: created}}
	post := bp.AddComment{Repository: repository, Number: 7, Body: placeholder}
	require.Equal(t, try(post), decide(planObject(), asks))
	request := decide(planObject(), asks, sm.Outcome{Action: post, Value: int64(101)})[0].(sm.Try)[1].(bp.RequestPlan)
	requireYAML(t, stored("replan.yaml"), tree{"placeholder": placeholder, "annotations": request.Annotations})
}

func TestDiagram(t *testing.T) {
	golden.Check(t, "testdata/diagram.mmd", must(bp.New(bp.Options{})).Table.Mermaid())
}
