package layer_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/machinetest"
	"github.com/settle/settle/terraform/layer"
)

const (
	drift   = 4 * time.Hour
	wait    = 5 * time.Second
	onError = 10 * time.Second

	harmless    = "Plan: 1 to create, 0 to update, 0 to delete"
	destructive = "Plan: 0 to create, 0 to update, 3 to delete"
)

type (
	testCase     = machinetest.Case[layer.Observed, layer.Records]
	layerMachine = statemachine.Machine[layer.Observed, layer.Records]
	actions      = []statemachine.Action
	events       = []statemachine.Event
	conds        = []metav1.Condition
	edit         = func(*layer.Input)
)

var (
	now     = machinetest.Now()
	machine = newMachine(layer.Options{})
	on, off = ptr.To(true), ptr.To(false)
)

func ago(d time.Duration) string { return now.Add(-d).Format(time.UnixDate) }

// given is a layer whose commit c1 has just been planned by run p1, with autoApply on and no history.
func given(edits ...edit) layer.Input {
	in := layer.Input{UID: "uid", Now: now, Observed: layer.Observed{
		Name: "app", BranchCommit: "c1", RelevantCommit: "c1",
		Settings: layer.Settings{OpenTofu: on, AutoApply: on},
		LastPlan: layer.Report{Commit: "c1", Date: ago(0), Sum: ptr.To("s1"), Run: "p1/0"},
	}}
	for _, e := range edits {
		e(&in)
	}
	return in
}

func observed(e func(*layer.Observed)) edit { return func(in *layer.Input) { e(&in.Observed) } }

var (
	unplanned = observed(func(o *layer.Observed) { o.LastPlan = layer.Report{} })
	applied   = observed(func(o *layer.Observed) { o.LastApply.Sum = ptr.To("s1") })
	byHand    = observed(func(o *layer.Observed) { o.Settings.AutoApply = nil })
	guarded   = observed(func(o *layer.Observed) { o.Repository.Settings.NonDestructiveApply = on })
	afresh    = observed(func(o *layer.Observed) { o.Settings.ApplyWithoutPlanArtifact = on })
	requested = observed(func(o *layer.Observed) { o.SyncRequest = ptr.To("true") })
)

func commits(branch, relevant string) edit {
	return observed(func(o *layer.Observed) { o.BranchCommit, o.RelevantCommit = branch, relevant })
}

func approval(sum string) edit { return observed(func(o *layer.Observed) { o.Approval = sum }) }

func windows(w ...layer.Window) edit {
	return observed(func(o *layer.Observed) { o.Repository.Windows = w })
}

func window(kind, schedule, duration string) layer.Window {
	w := layer.Window{Kind: "deny", Schedule: schedule, Duration: duration, Layers: []string{"a?p"}, Actions: []layer.Verb{layer.Plan, layer.Apply}}
	if kind == "allow" {
		w.Kind = "allow"
	}
	return w
}

func outcome(action statemachine.Action, value any, err error) edit {
	return func(in *layer.Input) {
		in.Outcomes = append(in.Outcomes, statemachine.Outcome{Action: action, Value: value, Err: err, At: now})
	}
}

func summary(text string) edit {
	return outcome(layer.ReadSummary{Run: "p1", Attempt: "0"}, layer.Summary{Text: text}, nil)
}

func recordOf(r layer.Run) layer.RunRecord {
	return layer.RunRecord{Name: r.Name, Action: r.Action, Date: metav1.NewTime(r.Created)}
}

// unrecorded adds runs that the status does not know.
func unrecorded(runs ...layer.Run) edit {
	return observed(func(o *layer.Observed) { o.Runs = append(o.Runs, runs...) })
}

// history adds runs as the machine would have recorded them, the last one's summary included.
func history(runs ...layer.Run) edit {
	return func(in *layer.Input) {
		unrecorded(runs...)(in)
		for _, r := range runs {
			in.Stored.LastRun = recordOf(r)
			in.Stored.LatestRuns = append(in.Stored.LatestRuns, recordOf(r))
		}
		in.Stored.LastResult = "summary"
		in.Conditions = conds{conditions.False(layer.ConditionIsRunning, "RunFinished", "Run "+in.Stored.LastRun.Name+" has finished.")}
	}
}

func planRun(name, revision, state string) layer.Run {
	return layer.Run{Name: name, Action: layer.Plan, Revision: revision, State: state, Retries: 5, Created: now}
}

func applyRun(name, state string) layer.Run {
	r := planRun(name, "c1", state)
	r.Action, r.Artifact = layer.Apply, layer.Artifact{Run: "p1", Attempt: "0"}
	return r
}

// mark decodes what a binding has stored with a run.
func mark(text string) (m layer.Mark) {
	if err := json.Unmarshal([]byte(text), &m); err != nil {
		panic(err)
	}
	return m
}

func repeated(r layer.Run, n int) layer.Run {
	r.Mark.Repeats = n
	return r
}

func decide(m layerMachine, in layer.Input) statemachine.Decision {
	in.Records = m.Record(in, in.Outcomes)
	return m.Decide(in)
}

func message(d statemachine.Decision, conditionType string) string {
	c, _ := conditions.Get(d.Conditions, conditionType)
	return c.Message
}

func is(conditionType, statusAndReason string) metav1.Condition {
	status, reason, _ := strings.Cut(statusAndReason, " ")
	return metav1.Condition{Type: conditionType, Status: metav1.ConditionStatus(status), Reason: reason}
}

// creates is a case whose one run is as wanted, under whichever name the machine derives.
func creates(name string, in layer.Input, want layer.CreateRun, c ...metav1.Condition) testCase {
	if d := decide(machine, in); len(d.Actions) > 0 {
		got, _ := d.Actions[0].(layer.CreateRun)
		want.Name = got.Name
	}
	want.Mark.Sequence = 1
	tc := testCase{Name: name, Given: in, State: layer.PlanNeeded, Actions: actions{want}, Events: events{}, Conditions: c, Wake: drift}
	if want.Action == layer.Apply {
		tc.State = layer.ApplyNeeded
	}
	if want.SyncRequest != nil {
		tc.Actions = append(tc.Actions, layer.ClearSyncRequest{})
	}
	return tc
}

func plans(name string, in layer.Input, revision string, c ...metav1.Condition) testCase {
	return creates(name, in, layer.CreateRun{Action: layer.Plan, Revision: revision, SyncRequest: in.Observed.SyncRequest}, c...)
}

var applyOfP1 = layer.CreateRun{Action: layer.Apply, Revision: "c1", Artifact: layer.Artifact{Run: "p1", Attempt: "0"}, Mark: mark(`{"sum": "s1"}`)}

func applies(name string, in layer.Input, c ...metav1.Condition) testCase {
	return creates(name, in, applyOfP1, c...)
}

func rests(name string, in layer.Input, state statemachine.State, wake time.Duration, c ...metav1.Condition) testCase {
	return testCase{Name: name, Given: in, State: state, Wake: wake, Conditions: c}
}

func run(t *testing.T, cases ...testCase) (unfired []string) {
	t.Helper()
	return machinetest.Run(t, machine, cases)
}
