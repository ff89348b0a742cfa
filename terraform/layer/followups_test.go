package layer_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/utils/ptr"

	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/terraform/layer"
)

var (
	requestedPlan = layer.CreateRun{Name: "p2", Action: layer.Plan, Revision: "c1", SyncRequest: ptr.To("true")}
	planIsRunning = unrecorded(planRun("p2", "c1", "Running"))
)

func TestExplainNamesTheFollowUps(t *testing.T) {
	const wakes = "wake within the drift interval"
	deleting := observed(func(o *layer.Observed) { o.Deleting = true })
	unread := unrecorded(done("p1", 0, 0))
	readFailed := outcome(layer.ReadSummary{Run: "p1", Attempt: "0"}, nil, errors.New("timeout"))
	for name, c := range map[string]struct {
		in   layer.Input
		want []string
	}{
		"at rest":          {given(applied), []string{wakes}},
		"being deleted":    {given(deleting, holdDrift("?"), keeps(1), history(done("a", 0, 1), done("b", 0, 2))), []string{"store nothing"}},
		"a mistyped hold":  {given(applied, holdDrift("?")), []string{wakes, "warn of invalid settings"}},
		"no summary":       {given(applied, unread), []string{wakes, "read the last run's summary"}},
		"a failed read":    {given(applied, unread, readFailed), []string{wakes, "wake to read the summary again"}},
		"behind a run":     {given(applied, planIsRunning), []string{wakes}},
		"behind a lock":    {given(applied, unread, locked), []string{wakes}},
		"without a tool":   {given(applied, unread, noTool), []string{wakes}},
		"an old run":       {given(applied, keeps(1), history(done("a", 0, 1), done("b", 0, 2))), []string{wakes, "delete old runs"}},
		"a requested plan": {given(requested, planIsRunning, outcome(requestedPlan, nil, nil)), []string{wakes, "announce the new run", "clear the sync request"}},
	} {
		t.Run(name, func(t *testing.T) {
			c.in.Records = machine.Record(c.in, nil)
			var got []string
			for _, followUp := range machine.Table.Explain(c.in).FollowUps {
				what, _, _ := strings.Cut(followUp, ",")
				got = append(got, what)
			}
			require.Equal(t, c.want, got)
		})
	}
}

func TestChoresWaitForACreateOrAQuery(t *testing.T) {
	old, last := done("a", 0, 0), done("b", 1, 0)
	run(t,
		applies("a create", given(keeps(1), history(old, last))),
		testCase{
			Name: "a query", Given: given(applied, keeps(1), unrecorded(old, last)),
			State: layer.Idle, Wake: drift, Actions: actions{layer.ReadSummary{Run: "b"}},
		},
	)
}

func TestOnlyTheRequestThatWasAnsweredIsCleared(t *testing.T) {
	created := outcome(requestedPlan, nil, nil)
	replyLost := outcome(requestedPlan, nil, errors.New("timeout"))
	conflict := outcome(layer.ClearSyncRequest{}, nil, statemachine.ErrConflict)
	failure := outcome(layer.ClearSyncRequest{}, nil, errors.New("timeout"))
	reported := observed(func(o *layer.Observed) { o.LastPlan.Run = "p2/0" })
	replaced := observed(func(o *layer.Observed) { o.SyncRequest = ptr.To("again") })
	first, second := actions{statemachine.Try{layer.ClearSyncRequest{}}}, actions{statemachine.Try{layer.ClearSyncRequest{Again: true}}}
	for name, c := range map[string]struct {
		in   layer.Input
		want actions
	}{
		"the create's reply was lost":       {given(requested, planIsRunning, replyLost), first},
		"the create failed":                 {given(requested, replyLost), nil},
		"another pass created the plan":     {given(requested, planIsRunning), nil},
		"the request has another value":     {given(replaced, planIsRunning, created), nil},
		"a conflict with the plan's report": {given(requested, planIsRunning, created, conflict, reported), second},
		"any other conflict":                {given(requested, planIsRunning, created, conflict), first},
		"a failure":                         {given(requested, planIsRunning, created, failure, reported), first},
	} {
		t.Run(name, func(t *testing.T) { require.Equal(t, c.want, decide(machine, c.in).Actions) })
	}
}
