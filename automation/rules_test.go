package automation_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/settle/settle/automation"
	"github.com/settle/settle/conditions"
	"github.com/settle/settle/internal/golden"
	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/machinetest"
)

type (
	testCase = machinetest.Case[automation.Observed, statemachine.NoRecords]
	actions  = []statemachine.Action
	entries  = map[string]automation.Entry
	conds    = []metav1.Condition
)

var (
	now     = time.Date(2024, 5, 1, 10, 0, 0, 0, time.UTC)
	machine = must(automation.New(automation.Options{}))
)

func sample() automation.Automation {
	return automation.Automation{
		Namespace: "ns", Name: "pa", UID: "uid", Generation: 3, ResourceVersion: "70",
		Owners: []metav1.OwnerReference{{UID: "policy-uid"}}, PolicyRef: "policy", Template: "ticket", Secret: "awx",
	}
}

func given(mode automation.Mode, violating ...string) automation.Input {
	o := automation.Observed{Automation: sample(), Policy: &automation.Policy{UID: "policy-uid", Clusters: []automation.Cluster{
		{Name: "fine", Compliant: "Compliant"}, {Name: "pending", Compliant: "Pending"}, {Name: "blank"}, {Compliant: "NonCompliant"},
	}}}
	o.Automation.Mode = mode
	for _, name := range violating {
		o.Policy.Clusters = append(o.Policy.Clusters, automation.Cluster{Name: name, Compliant: "NonCompliant"})
	}
	return automation.Input{Observed: o, Now: now}
}

func with(in automation.Input, edit func(*automation.Automation, *automation.Observed)) automation.Input {
	edit(&in.Observed.Automation, &in.Observed)
	return in
}

func annotated(in automation.Input, rerun string) automation.Input {
	in.Observed.Automation.RerunValue = &rerun
	return in
}

func after(in automation.Input, outcomes ...statemachine.Outcome) automation.Input {
	in.Outcomes = outcomes
	return in
}

func query(targets ...string) automation.ReadEvidence {
	q := automation.ReadEvidence{Policy: "policy", Limit: 1000}
	for _, name := range targets {
		q.Clusters = append(q.Clusters, automation.Cluster{Name: name, Namespace: name})
	}
	return q
}

func answered(targets ...string) statemachine.Outcome {
	return statemachine.Outcome{Action: query(targets...), Value: automation.Evidence{}}
}

func heldJob(a automation.Automation, kind automation.Kind, number int64, targets ...string) automation.AnsibleJob {
	job, _, err := automation.NewJob(a, kind, number, automation.NewContext(a, automation.Policy{}, targets, automation.Evidence{}), now)
	job.Finalizers = []string{automation.Finalizer}
	return must(job, err)
}

func at(seconds int) string {
	return now.Add(time.Duration(seconds) * time.Second).Format(time.RFC3339)
}

func entry(start, event int) automation.Entry {
	return automation.Entry{StartTime: at(start), EventTime: at(event)}
}

func ledger(kind automation.Kind, n, seconds int) string {
	return fmt.Sprintf(`{"v":1,%q:{"n":%d,"at":%q}}`, kind, n, at(seconds))
}

func isReady(reason string) conds  { return conds{conditions.True(conditions.Ready, reason, "")} }
func notReady(reason string) conds { return conds{conditions.False(conditions.Ready, reason, "")} }

func TestRules(t *testing.T) {
	type (
		pa       = *automation.Automation
		observed = *automation.Observed
	)
	const once, every, off = automation.ModeOnce, automation.ModeEveryEvent, automation.ModeDisabled
	onceJob := heldJob(sample(), automation.KindOnce, 1, "c1")
	manualJob := heldJob(sample(), automation.KindManual, 1)
	release := actions{statemachine.Try{automation.Release{Job: onceJob.Name}}}
	holding := func(mode automation.Mode, ledger string, jobs ...automation.AnsibleJob) automation.Input {
		return with(given(mode, "c1"), func(a pa, o observed) { a.Ledger, o.Jobs = ledger, jobs })
	}
	original := func(prefix, generation, version string) automation.AnsibleJob {
		var job automation.AnsibleJob
		job.Name, job.GenerateName, job.OwnerReferences = prefix+"x7k2p", prefix, onceJob.OwnerReferences
		job.Annotations = map[string]string{
			"policy.open-cluster-management.io/policyautomation-generation":       generation,
			"policy.open-cluster-management.io/policyautomation-resource-version": version,
		}
		return job
	}
	released, copied, predecessors := onceJob, onceJob, original("pa-once-", "3", "70")
	released.Finalizers, copied.Name = nil, "copy"
	predecessors.OwnerReferences = []metav1.OwnerReference{onceJob.OwnerReferences[0]}
	predecessors.OwnerReferences[0].UID = "earlier"
	gone := holding(off, "", onceJob)
	gone.Gone, gone.Observed.Automation = true, automation.Automation{Namespace: "ns", Name: "pa"}
	policyOwner := metav1.OwnerReference{
		APIVersion: "policy.open-cluster-management.io/v1", Kind: "Policy", Name: "policy", UID: "policy-uid",
		Controller: ptr.To(true), BlockOwnerDeletion: ptr.To(true),
	}
	storeEntry := automation.SetEntries{Entries: entries{"c1": entry(0, 0)}}
	absorbing := holding(every, "", heldJob(sample(), automation.KindEveryEvent, 1, "c1"))
	down := errors.New("down")

	unfired := machinetest.Run(t, machine, []testCase{
		{Name: "gone: holds go at once", Given: gone, Actions: release},
		{Name: "being deleted: likewise", Given: with(holding(once, "", onceJob), func(a pa, _ observed) { a.Deleting = true }), Actions: release},
		{Name: "no policy: a rerun stays", Given: with(given(once, "c1"), func(a pa, o observed) { a.Rerun, o.Policy = true, nil }),
			State: "Waiting", Conditions: notReady("PolicyNotFound")},
		{Name: "no policyRef", Given: with(given(once, "c1"), func(a pa, _ observed) { a.PolicyRef = "" }), State: "Waiting"},
		{Name: "the policy becomes the controller", Given: with(given(once, "c1"), func(a pa, _ observed) { a.Owners = nil }),
			Actions: actions{automation.SetOwners{Owners: []metav1.OwnerReference{policyOwner}}}},
		{Name: "a policy being deleted does not", Given: with(given(off), func(a pa, o observed) { a.Owners, o.Policy.Deleting = nil, true }), State: "Idle"},
		{Name: "a rerun needs no violation, mode or enabled policy", Given: with(given(off), func(a pa, o observed) { a.Rerun, o.Policy.Disabled = true, true }),
			State: "Launching", Actions: actions{query()}},
		{Name: `the annotation "true" asks for a rerun`, Given: annotated(given(off), "true"), State: "Launching", Actions: actions{query()}},
		{Name: `"false" asks for nothing`, Given: annotated(given(off), "false"), State: "Idle",
			Events: []statemachine.Event{{Reason: "Disabled", Message: "the mode is disabled; only a rerun launches a job"}}},
		{Name: `"True" is reported and launches nothing`, Given: annotated(given(off), "True"), State: "Idle",
			Conditions: conds{conditions.True("RerunIgnored", "RerunIgnored", "")}},
		{Name: "a rerun's commit removes the annotation", Given: annotated(holding(off, "", manualJob), "true"),
			State: "Launching", Actions: actions{automation.Commit{Ledger: ledger("manual", 1, 0), ClearRerun: true}}},
		{Name: "but not one that has been changed since", Given: annotated(holding(off, "", manualJob), "false"),
			State: "Launching", Actions: actions{automation.Commit{Ledger: ledger("manual", 1, 0)}}},
		{Name: "the original has launched for the annotation", Given: annotated(holding(off, "", original("pa-manual-", "3", "70")), "true"),
			Actions: actions{automation.Commit{Ledger: `{"v":1}`, ClearRerun: true}}},
		{Name: "a disabled policy keeps the entries", Given: with(given(every, "c1"), func(a pa, o observed) { a.Entries, o.Policy.Disabled = entries{"c2": entry(0, 0)}, true }),
			State: "Idle", Conditions: isReady("PolicyDisabled")},
		{Name: "disabled", Given: given(off, "c1"), State: "Idle", Conditions: isReady("Disabled")},
		{Name: "an unknown mode", Given: given("scan", "c1"), State: "Idle", Conditions: notReady("UnknownMode")},
		{Name: "once waits", Given: given(once), State: "Watching", Conditions: isReady("Armed")},
		{Name: "once asks for evidence", Given: given(once, "c2", "c1", "c2"), State: "Launching", Actions: actions{query("c1", "c2")}},
		{Name: "once launches", Given: after(given(once, "c1"), answered("c1")), State: "Launching", Actions: actions{automation.Launch{Job: onceJob}}},
		{Name: "a failed read launches nothing", Given: after(given(once, "c1"), statemachine.Outcome{Action: query("c1"), Err: down}),
			State: "Launching", Conditions: notReady("ActionFailed"), Actions: actions{query("c1")}},
		{Name: "an answer of the wrong type launches nothing", Given: after(given(once, "c1"), statemachine.Outcome{Action: query("c1"), Value: 7}),
			State: "Invalid", Conditions: notReady("CannotBuildJob")},
		{Name: "a copied ledger does not spend once", Given: holding(once, `{"once":{"n":1,"generation":3,"uid":"other"}}`),
			State: "Launching", Actions: actions{query("c1")}},
		{Name: "a negative delay", Given: with(given(every, "c1"), func(a pa, _ observed) { a.DelaySeconds = -1 }), State: "Invalid"},
		{Name: "every event, at rest", Given: given(every), State: "Watching", Conditions: isReady("Watching")},

		{Name: "a job is committed whatever the policy and spec", Given: with(holding(once, "", onceJob), func(a pa, o observed) { a.ExtraVars, o.Policy = json.RawMessage(`[]`), nil }),
			State: "Launching", Actions: actions{automation.Commit{Ledger: ledger("once", 1, 0), Disable: true}}},
		{Name: "entries come before the commit", Given: absorbing,
			State: "Launching", Actions: actions{storeEntry, automation.Commit{Ledger: ledger("everyEvent", 1, 0)}}},
		{Name: "a commit that was attempted is not announced", Given: after(absorbing, statemachine.Outcome{Action: storeEntry}),
			State: "Launching", Events: []statemachine.Event{},
			Actions: actions{storeEntry, automation.Commit{Ledger: ledger("everyEvent", 1, 0)}}},
		{Name: "a held job beyond the slot restores a lost ledger", Given: holding(off, "", heldJob(sample(), automation.KindManual, 7)),
			State: "Launching", Actions: actions{automation.Commit{Ledger: ledger("manual", 7, 0)}}},
		{Name: "a job without a hold spends nothing", Given: holding(once, "", released), Actions: actions{automation.Commit{Ledger: ledger("once", 1, 0)}}},
		{Name: "a hold lasts", Given: holding(off, ledger("once", 1, -59), onceJob), State: "Idle", Wake: time.Second},
		{Name: "a hold ends", Given: holding(off, ledger("once", 1, -60), onceJob), State: "Idle", Actions: release},
		{Name: "a hold ends while a launch fails", Given: after(holding(once, ledger("once", 1, -60), onceJob), statemachine.Outcome{Action: query("c1"), Err: down}),
			State: "Launching", Actions: actions{release[0], query("c1")}},
		{Name: "a copy of a job is no launch", Given: holding(off, "", copied), State: "Idle", Actions: actions{statemachine.Try{automation.Release{Job: "copy"}}}},

		{Name: "the original has launched for both triggers",
			Given:   with(holding(once, "", original("pa-once-", "3", "69"), original("pa-manual-", "3", "70")), func(a pa, _ observed) { a.Rerun = true }),
			Actions: actions{automation.Commit{Ledger: `{"v":1}`, ClearRerun: true, Disable: true}}},
		{Name: "its other jobs spend nothing", Given: holding(once, "", original("pa-once-", "2", "70"), original("pa-manual-", "3", "69"), predecessors),
			State: "Launching", Actions: actions{query("c1")}},
		{Name: "our own are not judged by generation", Given: holding(once, ledger("once", 1, -60), released), State: "Launching", Actions: actions{query("c1")}},
	})
	require.Empty(t, unfired)
}

func TestEveryEvent(t *testing.T) {
	const window = 600
	row := func(name string, delay int64, stored automation.Entry, violating bool, wake time.Duration, want ...statemachine.Action) testCase {
		in := given(automation.ModeEveryEvent)
		if violating {
			in = after(given(automation.ModeEveryEvent, "c1"), answered("c1"))
		}
		in.Observed.Automation.DelaySeconds = delay
		if stored != (automation.Entry{}) {
			in.Observed.Automation.Entries = entries{"c1": stored}
		}
		c := testCase{Name: name, Given: in, State: "Watching", Actions: want, Wake: wake}
		if violating && len(want) > 0 {
			c.State = "Launching"
		}
		return c
	}
	launch := automation.Launch{Job: heldJob(sample(), automation.KindEveryEvent, 1, "c1")}
	set := func(e automation.Entry) automation.SetEntries {
		return automation.SetEntries{Entries: entries{"c1": e}}
	}
	var remove automation.SetEntries
	damaged := automation.Entry{StartTime: at(-5), EventTime: "soon"}
	const longest = math.MaxInt64 / time.Second * time.Second

	machinetest.Run(t, machine, []testCase{
		row("a new violation", window, automation.Entry{}, true, 0, launch),
		row("the same violation, however old", window, entry(-9999, -9999), true, 0),
		row("a relapse within the delay", window, entry(-599, -100), true, time.Second),
		row("a relapse at its end", window, entry(-600, -100), true, 0, launch),
		row("a recovery is marked", window, entry(-100, -100), false, 500*time.Second, set(entry(-100, 0))),
		row("even in the second of the launch", window, entry(0, 0), false, window*time.Second, set(entry(0, 1))),
		row("and only once", window, entry(-100, -50), false, 500*time.Second),
		row("the entry goes with the delay", window, entry(-600, -50), false, 0, remove),
		row("or at once without one", 0, entry(5, 5), false, 0, remove),
		row("a damaged entry is removed", window, damaged, false, 0, remove),
		row("and hides no violation", window, damaged, true, 0, remove, launch),
		row("a huge delay saturates", 10000000000, entry(-100, -50), true, longest-100*time.Second),
		row("as does the largest", math.MaxInt64, entry(-100, -50), true, longest-100*time.Second),
	})
}

func TestOddValuesWarnOnce(t *testing.T) {
	for name, tt := range map[string]struct {
		edit          func(*automation.Automation)
		reason, names string
	}{
		"ledger":       {func(a *automation.Automation) { a.Ledger = `{"onse":{"n":1}}` }, "LedgerDamaged", "onse"},
		"later ledger": {func(a *automation.Automation) { a.Ledger = `{"v":2}` }, "LedgerDamaged", "version 2"},
		"times":        {func(a *automation.Automation) { a.Entries = entries{"c2": {}, "c1": {}} }, "EntriesDamaged", `"c1"`},
		"delay":        {func(a *automation.Automation) { a.DelaySeconds = 1e10 }, "OutOfRange", "delayAfterRunSeconds"},
		"ttl":          {func(a *automation.Automation) { a.JobTTL = ptr.To[int64](1 << 31) }, "OutOfRange", "jobTtl"},
		"rerun":        {func(a *automation.Automation) { a.RerunValue = ptr.To("") }, "RerunIgnored", `is ""`},
		"variables":    {func(a *automation.Automation) { a.ExtraVars = json.RawMessage(`"x"`) }, "InvalidSpec", "extra_vars"},
	} {
		t.Run(name, func(t *testing.T) {
			in := given(automation.ModeDisabled)
			in.Conditions = conditions.Merge(nil, machine.Decide(in).Conditions, 1, now)
			tt.edit(&in.Observed.Automation)
			d := machine.Decide(in)
			require.Len(t, d.Events, 1)
			require.True(t, d.Events[0].Warning)
			require.Equal(t, tt.reason, d.Events[0].Reason)
			require.Contains(t, d.Events[0].Message, tt.names)

			in.Conditions, in.Generation = conditions.Merge(in.Conditions, d.Conditions, 1, now), 2
			require.Empty(t, machine.Decide(in).Events)
		})
	}
}

func TestARepeatedFailureIsReportedOnce(t *testing.T) {
	failing := func(text string) automation.Input {
		return after(given(automation.ModeOnce, "c1"), statemachine.Outcome{Action: query("c1"), Err: errors.New(text)})
	}
	first, in := machine.Decide(failing("port 1")), failing("port 2")
	in.Conditions = conditions.Merge(nil, first.Conditions, 0, now)
	second := machine.Decide(in)
	require.Len(t, first.Events, 1)
	require.Empty(t, second.Events)
	require.Equal(t, in.Conditions, conditions.Merge(in.Conditions, second.Conditions, 0, now))
}

func TestASeriesOfRequestsIsSlowedDown(t *testing.T) {
	series := func(in automation.Input, kind automation.Kind, launches, secondsAgo int, jobs ...automation.AnsibleJob) automation.Input {
		in.Observed.Automation.Ledger = fmt.Sprintf(`{"v":1,%q:{"n":20,"at":%q,"repeats":%d}}`, kind, at(-secondsAgo), launches-1)
		in.Observed.Jobs = jobs
		return in
	}
	const manual, once = automation.KindManual, automation.KindOnce
	rerun, armed := annotated(given(automation.ModeDisabled, "c1"), "true"), given(automation.ModeOnce, "c1")
	launch := actions{query("c1")}
	job := heldJob(sample(), manual, 21)
	commit := func(repeats string) actions {
		return actions{automation.Commit{Ledger: `{"v":1,"manual":{"n":21,"at":"` + at(0) + `"` + repeats + `}}`, ClearRerun: true}}
	}
	machinetest.Run(t, machine, []testCase{
		{Name: "the tenth rerun starts at once", Given: series(rerun, manual, 9, 0), State: "Launching", Actions: launch},
		{Name: "the eleventh waits", Given: series(rerun, manual, 10, 0), State: "Idle",
			Conditions: notReady("LaunchLoop"), Wake: time.Minute},
		{Name: "and then starts", Given: series(rerun, manual, 10, 60), State: "Launching", Actions: launch},
		{Name: "the wait has a cap", Given: series(armed, once, 60, 0), State: "Watching",
			Conditions: notReady("LaunchLoop"), Wake: time.Hour},
		{Name: "with no request there is no loop", Given: series(given(automation.ModeOnce), once, 60, 0), State: "Watching",
			Conditions: isReady("Armed")},
		{Name: "another kind is not held up", Given: series(annotated(given(automation.ModeEveryEvent, "c1"), "true"), manual, 10, 0),
			State: "Launching", Actions: launch, Wake: time.Minute},
		{Name: "a launch soon after its wait continues the series", Given: series(rerun, manual, 10, 60+899, job),
			State: "Launching", Actions: commit(`,"repeats":10`)},
		{Name: "a later one ends it", Given: series(rerun, manual, 10, 60+900, job), State: "Launching", Actions: commit("")},
	})
}

func TestExplainNamesTheFollowUps(t *testing.T) {
	holding := func(committed int) automation.Input {
		in := given(automation.ModeDisabled)
		in.Observed.Automation.Ledger = ledger("once", 1, committed)
		in.Observed.Jobs = []automation.AnsibleJob{heldJob(sample(), automation.KindOnce, 1)}
		return in
	}
	gone, corrected := holding(0), annotated(given(automation.ModeDisabled), "false")
	gone.Gone = true
	corrected.Conditions = conds{conditions.True("RerunIgnored", "Any", "")}
	reports := []string{"announce a change of Ready", "check the ledger", "check the entries", "check the numbers", "check the rerun annotation"}

	for name, tt := range map[string]struct {
		given automation.Input
		want  []string
	}{
		"at rest":           {given(automation.ModeDisabled), reports},
		"gone":              {gone, []string{"release jobs"}},
		"a running hold":    {holding(-59), append(reports, "wake when a hold ends")},
		"an ended hold":     {holding(-60), append(reports, "release jobs")},
		"a corrected rerun": {corrected, reports},
		"a failure": {
			after(given(automation.ModeOnce, "c1"), statemachine.Outcome{Action: query("c1"), Err: errors.New("down")}),
			append([]string{"drop the events of attempted actions", "report a failed action"}, reports...),
		},
	} {
		t.Run(name, func(t *testing.T) { require.Equal(t, tt.want, machine.Table.Explain(tt.given).FollowUps) })
	}
}

func TestWhichJobsAHostMustShow(t *testing.T) {
	held := heldJob(sample(), automation.KindOnce, 1)
	released, original := held, held
	released.Finalizers = nil
	original.Finalizers = nil
	original.Annotations = map[string]string{"policy.open-cluster-management.io/policyautomation-generation": "3"}
	require.True(t, automation.Relevant(&held))
	require.True(t, automation.Relevant(&original))
	require.False(t, automation.Relevant(&released))

	for name, tt := range map[string]struct {
		given automation.Input
		want  bool
	}{
		"once":             {given(automation.ModeOnce), true},
		"a rerun":          {annotated(given(automation.ModeDisabled), "true"), true},
		"an ignored rerun": {annotated(given(automation.ModeDisabled), "yes"), false},
		"every event":      {given(automation.ModeEveryEvent), false},
	} {
		require.Equal(t, tt.want, tt.given.Observed.Automation.NeedsOriginalJobs(), name)
	}
}

func TestDiagram(t *testing.T) { golden.Check(t, "testdata/diagram.mmd", machine.Table.Mermaid()) }
