package lifecycle_test

import (
	"errors"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/internal/golden"
	"github.com/settle/settle/jenkins/lifecycle"
	"github.com/settle/settle/requeue"
	sm "github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/machinetest"
)

const (
	address  = "https://ci.example.com"
	password = "ci-admin-password"
	token    = "ci-admin-token"
	wait     = 30 * time.Second
)

type (
	input = lifecycle.Input
	conds = []metav1.Condition
	acts  = []sm.Action
)

func newMachine(t testing.TB, opts lifecycle.Options) lifecycle.Machine {
	t.Helper()
	m, err := lifecycle.New(opts)
	require.NoError(t, err)
	return m
}

// ready returns a resource after a complete pass, with the edits applied.
func ready(edits ...func(*input)) input {
	in := input{
		Observed: lifecycle.Observed{
			Workload: lifecycle.Workload{Exists: true, Total: 1, Updated: 1, Available: 1},
			Route:    lifecycle.Route{Exists: true, Host: "ci.example.com"},
			Password: lifecycle.Secret{Name: password, Exists: true, Version: "1"},
			Token:    lifecycle.Secret{Name: token, Exists: true, Version: "2"},
		},
		State:      "ready",
		Conditions: conditions.Merge(nil, conditions.MarkReady("Available", ""), 1, machinetest.Now()),
		Stored:     lifecycle.Records{Available: true, AdminSecret: token, TokenSecret: token, Agents: []string{"go"}},
		Generation: 1,
		Now:        machinetest.Now(),
	}
	for _, edit := range edits {
		edit(&in)
	}
	return in
}

func phase(s sm.State) func(*input) {
	return func(in *input) { in.State, in.Stored.Available = s, false }
}

func noToken(in *input) { in.Observed.Token = lifecycle.Secret{Name: token} }

func noPassword(in *input) { in.Observed.Password = lifecycle.Secret{Name: password} }

func decide(m lifecycle.Machine, in input) (sm.Decision, lifecycle.Records) {
	in.Records = in.Stored
	in.Records = m.Record(in, in.Outcomes)
	return m.Decide(in), in.Records
}

// answers gives the next actions that the machine asks for these results: each a Report or an error.
func answers(m lifecycle.Machine, results ...any) func(*input) {
	return func(in *input) {
		for _, result := range results {
			d, _ := decide(m, *in)
			o := sm.Outcome{Action: d.Actions[0], At: in.Now}
			o.Err, _ = result.(error)
			if o.Err == nil {
				o.Value = result
			}
			in.Outcomes = append(in.Outcomes, o)
		}
	}
}

// later stores the pass so far, and starts another after the delay.
func later(m lifecycle.Machine, delay time.Duration) func(*input) {
	return func(in *input) {
		d, records := decide(m, *in)
		in.Stored, in.Conditions = records, conditions.Merge(in.Conditions, d.Conditions, in.Generation, in.Now)
		in.Outcomes, in.Now = nil, in.Now.Add(delay)
	}
}

func TestDecisions(t *testing.T) {
	m := newMachine(t, lifecycle.Options{})
	var (
		done       = lifecycle.Report{}
		listed     = lifecycle.Report{Agents: []string{"go"}}
		unfinished = lifecycle.Report{Unfinished: true, Message: "soon"}
		boom       = errors.New("boom")
	)
	// The digest is stored with a setback, so its value is pinned here.
	const basis, basisWithoutToken = "1272920fdb956024", "e66e0c4fe0c8b3ec"
	call := func(p lifecycle.Port) lifecycle.CallPort {
		return lifecycle.CallPort{Port: p, URL: address, ExternalURL: address, Login: token, Basis: basis}
	}
	notReady := func(kind, reason, message string) conds {
		return conds{conditions.False(kind, reason, message), conditions.False(conditions.Ready, reason, message)}
	}
	records := func(available bool, admin string, agents ...string) *lifecycle.Records {
		return &lifecycle.Records{Available: available, AdminSecret: admin, TokenSecret: token, Agents: agents}
	}
	unfired := machinetest.Run(t, m, []machinetest.Case[lifecycle.Observed, lifecycle.Records]{
		{Name: "a new resource starts installing", State: "installing", Wake: machinetest.AtOnce},
		{Name: "failed starts again", Given: ready(phase("failed")), State: "installing", Wake: machinetest.AtOnce},
		{
			Name: "an unknown phase counts as empty and is not available", Given: ready(func(in *input) { in.State = "Ready" }),
			State: "installing", Wake: machinetest.AtOnce, Records: records(false, token, "go"),
		},
		{Name: "installing becomes created", Given: ready(phase("installing")), State: "created", Wake: machinetest.AtOnce},
		{
			Name:  "the password comes before the Deployment",
			Given: ready(phase("created"), noPassword, func(in *input) { in.Observed.Workload.Exists = false }),
			State: "created", Actions: acts{lifecycle.CreatePassword{Secret: password}},
		},
		{
			Name: "a refused password is reported", Given: ready(phase("created"), noPassword, answers(m, boom)),
			State: "created", Wake: 2 * time.Second,
			Conditions: notReady("PasswordReady", "Failed", "create Secret "+password+": boom"),
		},
		{
			Name:  "a password that is made again comes with a warning",
			Given: ready(noPassword, answers(m, done), func(in *input) { in.Observed = ready().Observed }),
			State: "ready", Actions: acts{lifecycle.RecheckPort(call(lifecycle.Configure))},
			Events: []sm.Event{{Warning: true, Reason: "PasswordCreated", Message: "created Secret " + password + " anew; Jenkins may still have the old password"}},
		},
		{
			Name: "a missing Deployment is a wait", Given: ready(phase("created"), func(in *input) { in.Observed.Workload.Exists = false }),
			State: "created", Wake: wait, Events: []sm.Event{}, Conditions: notReady("DeploymentReady", "DeploymentMissing", ""),
		},
		{
			Name: "losing the replica ends availability and keeps the phase", Given: ready(func(in *input) { in.Observed.Workload.Available = 0 }),
			State: "ready", Wake: wait, Records: records(false, token, "go"),
		},
		{Name: "created becomes configuring", Given: ready(phase("created")), State: "configuring", Wake: machinetest.AtOnce},
		{
			Name: "an Ingress with no rule stalls", Given: ready(func(in *input) { in.Observed.Route.Host = "" }),
			State: "ready", Wake: wait, Conditions: conds{conditions.True(conditions.Stalled, "InvalidIngress", "")},
		},
		{
			Name: "a deleted token is minted with the password", Given: ready(noToken), State: "ready", Records: records(false, password, "go"),
			Actions: acts{lifecycle.MintToken{URL: address, Login: password, Secret: token, Basis: basisWithoutToken}},
		},
		{
			Name: "a refused mint is reported", Given: ready(noToken, answers(m, boom)), State: "ready", Wake: 2 * time.Second,
			Conditions: notReady("TokenReady", "Failed", ""),
		},
		{
			Name: "an incomplete token Secret is neither replaced nor advertised", Given: ready(func(in *input) { in.Observed.Token.Incomplete = true }),
			State: "ready", Wake: wait, Records: records(false, password, "go"),
			Conditions: conds{conditions.True(conditions.Stalled, "InvalidSecret", "")},
		},
		{
			Name: "an incomplete password Secret mints nothing", Given: ready(noToken, func(in *input) { in.Observed.Password.Incomplete = true }),
			State: "ready", Wake: wait,
			Conditions: notReady("TokenReady", "InvalidSecret", "Secret "+password+" lacks a username or a password"),
		},
		{
			Name: "the names are repaired from the token that exists", Given: ready(func(in *input) { in.Stored.AdminSecret, in.Stored.TokenSecret = password, "" }),
			State: "ready", Actions: acts{lifecycle.RecheckPort(call(lifecycle.Configure))}, Records: records(true, token, "go"),
		},
		{
			Name: "the first call of a port is no query", Given: ready(phase("configuring")),
			State: "configuring", Actions: acts{call(lifecycle.Configure)},
		},
		{
			Name: "nor is one when only the conditions say ready", Given: ready(phase("ready")),
			State: "ready", Actions: acts{call(lifecycle.Configure)},
		},
		{
			Name: "Configure is not finished", Given: ready(phase("configuring"), answers(m, unfinished)),
			State: "configuring", Wake: wait, Events: []sm.Event{},
			Conditions: notReady("Configured", "NotFinished", "Configure: soon"),
		},
		{
			Name: "Configure fails", Given: ready(answers(m, boom)), State: "ready", Wake: 2 * time.Second,
			Conditions: notReady("Configured", "Failed", "Configure: boom"),
			Events:     []sm.Event{{Warning: true, Reason: "Failed", Message: "Configure: boom"}},
		},
		{
			Name: "an early pass sits out the back-off", Given: ready(answers(m, done, boom), later(m, time.Second)),
			State: "ready", Wake: time.Second, Events: []sm.Event{},
			Conditions: append(notReady("Exposed", "Failed", "Expose: boom"), conditions.True("Configured", "", "")),
		},
		{
			Name: "the retry starts from the first port", Given: ready(answers(m, done, boom), later(m, 2*time.Second)),
			State: "ready", Actions: acts{call(lifecycle.Configure)},
		},
		{
			Name: "a setback from the future delays nothing", Given: ready(answers(m, boom), later(m, -time.Hour)),
			State: "ready", Actions: acts{call(lifecycle.Configure)},
		},
		{Name: "configuring becomes configured", Given: ready(phase("configuring"), answers(m, done)), State: "configured", Wake: machinetest.AtOnce},
		{Name: "configured starts integration", Given: ready(phase("configured"), answers(m, done)), State: "integration started", Wake: machinetest.AtOnce},
		{
			Name: "Expose follows Configure", Given: ready(phase("integration started"), answers(m, done)),
			State: "integration started", Actions: acts{call(lifecycle.Expose)},
		},
		{
			Name: "no agents empty the list", Given: ready(answers(m, done, lifecycle.Report{Agents: []string{""}})),
			State: "ready", Actions: acts{lifecycle.RecheckPort(call(lifecycle.Integrate))}, Records: records(true, token),
		},
		{
			Name: "lists past the limit are a failure", Given: ready(answers(m, done, lifecycle.Report{Agents: slices.Repeat([]string{"a"}, 2001)})),
			State: "ready", Wake: 2 * time.Second, Conditions: notReady("Exposed", "ListsTooLarge", ""),
		},
		{
			Name: "Integrate is not finished", Given: ready(phase("integration started"), answers(m, done, listed, unfinished)),
			State: "integration started", Wake: wait, Conditions: notReady("Integrated", "NotFinished", "Integrate: soon"),
		},
		{
			Name: "a complete pass makes it ready", Given: ready(phase("integration started"), answers(m, done, listed, done)),
			State: "ready", Wake: time.Minute, Records: records(true, token, "go"),
			Events: []sm.Event{{Reason: "Available", Message: "every step has finished"}},
		},
		{Name: "the periodic pass is silent", Given: ready(answers(m, done, listed, done)), State: "ready", Wake: time.Minute, Events: []sm.Event{}},
		{
			Name: "a resource that is being deleted is left alone", Given: ready(noToken, func(in *input) { in.Observed.Deleting = true }),
			State: "ready", Records: records(true, token, "go"), Conditions: conds{conditions.Absent("TokenReady")},
		},
	})
	assert.Empty(t, unfired)
}

func TestAChangeCutsTheBackOffShort(t *testing.T) {
	m := newMachine(t, lifecycle.Options{})
	for name, change := range map[string]func(*input){
		"spec":       func(in *input) { in.Generation++ },
		"password":   func(in *input) { in.Observed.Password.Version = "9" },
		"token":      func(in *input) { in.Observed.Token.Version = "9" },
		"Ingress":    func(in *input) { in.Observed.Route.Path = "/ci" },
		"Deployment": func(in *input) { in.Observed.Workload.Generation, in.Observed.Workload.ObservedGeneration = 2, 2 },
	} {
		d, records := decide(m, ready(answers(m, errors.New("boom")), later(m, 0), change))
		assert.Len(t, d.Actions, 1, name)
		assert.Zero(t, records.Setback, name)
	}
}

func TestAnAnswerDoesNotCountForALaterSpec(t *testing.T) {
	m := newMachine(t, lifecycle.Options{})
	done := lifecycle.Report{}
	d, _ := decide(m, ready(answers(m, done, done, done), func(in *input) { in.Generation++ }))
	require.Len(t, d.Actions, 1)
	assert.Equal(t, "call Configure", d.Actions[0].String())
}

func TestFollowUps(t *testing.T) {
	m := newMachine(t, lifecycle.Options{})
	done := lifecycle.Report{}
	minted := func(in *input) { in.Observed.Token = ready().Observed.Token }
	deleted := func(in *input) { in.Observed.Deleting = true }
	created := sm.Event{Reason: "TokenCreated", Message: "created Secret " + token}
	for name, c := range map[string]struct {
		given     input
		followUps []string
		events    []sm.Event
	}{
		"a first call":    {given: ready(phase("configuring"))},
		"a periodic call": {given: ready(), followUps: []string{"call ports without a live read"}},
		"a complete pass": {given: ready(answers(m, done, done, done))},
		"a new token comes before the rule's event": {
			given:     ready(phase("ready"), noToken, answers(m, done), minted, answers(m, done, done, done)),
			followUps: []string{"announce new Secrets"},
			events:    []sm.Event{created, {Reason: "Available", Message: "every step has finished"}},
		},
		"a deleted resource gets no event": {
			given:     ready(phase("ready"), noToken, answers(m, done), minted, deleted),
			followUps: []string{"publish no conditions"},
		},
	} {
		d, records := decide(m, c.given)
		c.given.Records = records
		assert.Equal(t, c.events, d.Events, name)
		assert.Equal(t, c.followUps, m.Table.Explain(c.given).FollowUps, name)
		assert.Equal(t, m.Table.Decide(c.given), d, name)
	}
}

func TestNeedsPass(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*status)
		want   bool
	}{
		"nothing":          {func(*status) {}, false},
		"the phase":        {func(s *status) { s.State = "failed" }, true},
		"available":        {func(s *status) { s.Records.Available = true }, true},
		"the admin Secret": {func(s *status) { s.Records.AdminSecret = "mine" }, true},
		"the token Secret": {func(s *status) { s.Records.TokenSecret = token }, true},
		"the conditions":   {func(s *status) { s.Conditions = conditions.MarkReady("Available", "") }, false},
		"the setback":      {func(s *status) { s.Records.Setback.Failures = 1 }, false},
		"the agents":       {func(s *status) { s.Records.Agents = []string{"go"} }, false},
		"the provisioners": {func(s *status) { s.Records.Provisioners = []lifecycle.Provisioner{{Name: "default"}} }, false},
	} {
		var before, after status
		c.change(&after)
		assert.Equal(t, c.want, lifecycle.NeedsPass(before, after), name)
	}
}

func TestDeploymentReadiness(t *testing.T) {
	m := newMachine(t, lifecycle.Options{})
	type w = lifecycle.Workload
	for name, c := range map[string]struct {
		workload w
		reason   string
	}{
		"one, by default":        {w{Total: 1, Updated: 1, Available: 1}, "RolledOut"},
		"two of two":             {w{Wanted: ptr.To[int32](2), Total: 2, Updated: 2, Available: 2}, "RolledOut"},
		"one of two":             {w{Wanted: ptr.To[int32](2), Total: 1, Updated: 1, Available: 1}, "DeploymentNotReady"},
		"an old pod and a new":   {w{Total: 2, Updated: 1, Available: 1}, "DeploymentNotReady"},
		"only an old pod":        {w{Total: 1, Available: 1}, "DeploymentNotReady"},
		"starting":               {w{Total: 1, Updated: 1}, "DeploymentNotReady"},
		"a change not yet seen":  {w{Generation: 2, ObservedGeneration: 1, Total: 1, Updated: 1, Available: 1}, "DeploymentNotReady"},
		"scaled to zero":         {w{Wanted: ptr.To[int32](0)}, "ScaledToZero"},
		"unreadable, not absent": {w{Unreadable: "Forbidden"}, "Unreadable"},
	} {
		c.workload.Exists = true
		d, records := decide(m, ready(func(in *input) { in.Observed.Workload = c.workload }))
		got, _ := conditions.Get(d.Conditions, "DeploymentReady")
		assert.Equal(t, c.reason, got.Reason, name)
		assert.Equal(t, c.reason == "RolledOut", records.Available, name)
	}
}

// addressOf returns the URL that the ports would get, or else the reason why there is none.
func addressOf(m lifecycle.Machine, spec string, route lifecycle.Route) (found, reason string) {
	d, _ := decide(m, ready(func(in *input) { in.Observed.APIURL, in.Observed.Route = spec, route }))
	if len(d.Actions) == 0 {
		c, _ := conditions.Get(d.Conditions, "URLKnown")
		return "", c.Reason
	}
	return d.Actions[0].(lifecycle.RecheckPort).URL, ""
}

func TestURLDiscovery(t *testing.T) {
	m := newMachine(t, lifecycle.Options{})
	at := func(path string) lifecycle.Route { return lifecycle.Route{Exists: true, Host: "h", Path: path} }
	for _, c := range []struct {
		spec  string
		route lifecycle.Route
		want  string
	}{
		{"http://j:8080/ci", at("/"), "http://j:8080/ci"},
		{"\uFEFF http://j:8080\r\n", lifecycle.Route{}, "http://j:8080"},
		{" ", at("/"), "https://h"},
		{"", at(""), "https://h"},
		{"", at("/ci/(.*)"), "https://h/ci"},
		{"", at("/ci(/|$)(.*)"), "https://h/ci"},
		{"", at("/ci?"), "https://h/ci?"},
		{"", at(".other.example"), "https://h/.other.example"},
		{"", lifecycle.Route{Exists: true, Host: "h", PlainHTTP: true}, "http://h"},
		{"j:8080", at("/"), "InvalidURL"},
		{"http://admin:hunter2@j", at("/"), "InvalidURL"},
		{"", at("/%zz"), "InvalidIngress"},
		{"", lifecycle.Route{Exists: true, Host: "*.example.com"}, "InvalidIngress"},
		{"", lifecycle.Route{Exists: true, Host: "h", NoPath: true}, "InvalidIngress"},
		{"", lifecycle.Route{}, "IngressMissing"},
		{"", lifecycle.Route{Unreadable: "Forbidden"}, "Unreadable"},
	} {
		found, reason := addressOf(m, c.spec, c.route)
		assert.Equal(t, c.want, found+reason, "%q %+v", c.spec, c.route)
	}
}

func FuzzAPathNeverChangesTheHost(f *testing.F) {
	for _, path := range []string{"", "/ci/(.*)", "@other", ":1/x", "//other", "/a#b", "\xff"} {
		f.Add(path)
	}
	m := newMachine(f, lifecycle.Options{})
	f.Fuzz(func(t *testing.T, path string) {
		found, reason := addressOf(m, "", lifecycle.Route{Exists: true, Host: "h", Path: path})
		if found == "" {
			require.Equal(t, "InvalidIngress", reason)
			return
		}
		u, err := url.Parse(found)
		require.NoError(t, err)
		require.Equal(t, "h", u.Host)
	})
}

func TestLongErrorsAreCut(t *testing.T) {
	m := newMachine(t, lifecycle.Options{})
	_, records := decide(m, ready(answers(m, errors.New(strings.Repeat("é", 1<<20)))))
	assert.InDelta(t, 1023, len(records.Setback.Message), 1)
}

func TestNegativeOptionsAreRefused(t *testing.T) {
	for _, opts := range []lifecycle.Options{{Interval: -1}, {Wait: -1}, {Backoff: requeue.Backoff{Base: -1}}, {Backoff: requeue.Backoff{Max: -1}}} {
		_, err := lifecycle.New(opts)
		assert.ErrorContains(t, err, "negative")
	}
}

func TestDiagram(t *testing.T) {
	golden.Check(t, "testdata/diagram.mmd", newMachine(t, lifecycle.Options{}).Table.Mermaid())
}
