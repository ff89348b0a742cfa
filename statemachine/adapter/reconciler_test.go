package adapter_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/internal/testenv"
	"github.com/settle/settle/requeue"
	sm "github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/statemachine/machinetest"
)

var ready = sm.Decision{State: "Done", Reason: "all is well", Conditions: conditions.MarkReady("not a reason!", "100%")}

func TestOneWriteThenNoRequest(t *testing.T) {
	f := newFixture(t, "Widget", ready)
	f.Machine.Decide = func(input) sm.Decision {
		d := ready
		d.Events = []sm.Event{{Warning: true, Reason: "Long", Message: "%d" + strings.Repeat("é", 600)}, {Reason: "Long"}}
		return d
	}
	f.mustPass()
	assert.Equal(t, []string{"patch widgets/status a"}, f.requests())
	assert.Equal(t, "NotAReason", f.stored().Conditions[0].Reason)
	f.mustPass()
	assert.Empty(t, f.requests())

	events := f.events.All()
	require.Len(t, events, 2)
	assert.Equal(t, "Warning %d"+strings.Repeat("é", 511), events[0].Type+" "+events[0].Note)
	assert.NotEqual(t, events[0].Action, events[1].Action, "or the recorder would fold them")
}

func TestStoreNeverOverwritesAnotherWriter(t *testing.T) {
	f := newFixture(t, "Widget", ready)
	f.Observe = f.observeWithChild
	f.tap.Before(testenv.Match{Verb: "patch"}, func() { f.edit(`{"spec":{"n":2}}`) })
	assert.Equal(t, 5*time.Millisecond, f.mustPass().RequeueAfter)
	assert.Empty(t, f.stored().State)
	f.tap.Before(testenv.Match{Verb: "patch"}, func() { assert.NoError(t, f.admin.Delete(t.Context(), f.obj)) })
	f.mustPass()
}

func (f *fixture) observeWithChild(ctx context.Context, from adapter.Reader, obj object) (object, error) {
	_, err := adapter.Find[corev1.ConfigMap](ctx, from, obj.GetNamespace(), "child")
	return obj, err
}

func TestAStoreIsConfirmedUnlessItsLockIsEnough(t *testing.T) {
	unconfirmed := []string{"patch widgets/status a"}
	confirmed := []string{"get widgets a", "get configmaps child", "patch widgets/status a"}
	for name, c := range map[string]struct {
		readsChild, onlyReports, hasEvent, hasRecord bool
		want                                         []string
	}{
		"only the object is read":       {hasEvent: true, hasRecord: true, want: unconfirmed},
		"another object is read":        {readsChild: true, want: confirmed},
		"the status only reports":       {readsChild: true, onlyReports: true, want: unconfirmed},
		"an event cannot be taken back": {readsChild: true, onlyReports: true, hasEvent: true, want: confirmed},
		"nor can a record":              {readsChild: true, onlyReports: true, hasRecord: true, want: confirmed},
	} {
		t.Run(name, func(t *testing.T) {
			d := ready
			if c.hasEvent {
				d.Events = []sm.Event{{Reason: "Done"}}
			}
			f := newFixture(t, "Widget", d)
			f.Machine.StatusOnlyReports = c.onlyReports
			if c.readsChild {
				f.Observe = f.observeWithChild
			}
			if c.hasRecord {
				f.Machine.Record = func(input, []sm.Outcome) int64 { return 1 }
			}
			f.mustPass()
			assert.Equal(t, c.want, f.requests())
		})
	}
}

func TestAnUnconfirmedStoreThatLosesARaceIsDecidedAgain(t *testing.T) {
	f := newFixture(t, "Widget", ready)
	f.Machine.Decide = func(in input) sm.Decision { return sm.Decision{State: sm.State(fmt.Sprint("Saw", in.Generation))} }
	f.tap.Before(testenv.Match{Verb: "patch"}, func() { f.edit(`{"spec":{"n":2}}`) })
	assert.Zero(t, f.mustPass().RequeueAfter)
	assert.Equal(t, []string{"patch widgets/status a", "get widgets a", "patch widgets/status a"}, f.requests())
	assert.EqualValues(t, "Saw2", f.stored().State)
}

func TestPrunedFields(t *testing.T) {
	f := newFixture(t, "Gadget", ready)
	f.mustPass()
	f.mustPass()
	require.Len(t, f.events.All(), 1)
	assert.Contains(t, f.events.All()[0].Note, "the server dropped status.conditions:")

	f.Machine.Record = func(input, []sm.Outcome) int64 { return 1 }
	f.decide(actions(adapter.Create{Object: f.child()}))
	_, err := f.pass()
	assert.ErrorContains(t, err, "status.records")
	assert.Error(t, f.get(f.child()), "an action whose record cannot be kept does not run")
}

func TestRecordsThatSaveLeavesOutStopThePass(t *testing.T) {
	f := newFixture(t, "Widget", sm.Decision{})
	f.Machine.Record = func(input, []sm.Outcome) int64 { return 1 }
	f.Save = func(object, sm.Status[int64]) error { return nil }
	f.decide(actions(adapter.Create{Object: f.child()}))
	_, err := f.pass()
	assert.ErrorContains(t, err, "leaves out Status.Records")
	assert.Empty(t, f.tap.Writes())
}

func TestStatusInAnAnnotation(t *testing.T) {
	f := newFixture(t, "Gadget", ready)
	f.Load, f.Save = nil, nil
	f.mustPass()
	assert.True(t, conditions.IsTrue(f.stored().Conditions, conditions.Ready))
	f.mustPass()
	assert.Empty(t, f.requests())

	f.edit(`{"metadata":{"annotations":{"settle.settle.github.io/status":"{\"v\":2}"}}}`)
	for range 2 {
		_, err := f.pass()
		assert.ErrorContains(t, err, "it has version 2")
		assert.Empty(t, f.requests())
	}
	assert.Len(t, f.events.WithReason("StatusUnreadable"), 1)
	assert.ErrorContains(t, adapter.Annotation[string]("k").Save(f.obj, sm.Status[string]{Records: strings.Repeat("x", 128<<10)}), "the limit is 131072")
}

func TestAMachineLeavesAnothersStatusAlone(t *testing.T) {
	const key = "settle.settle.github.io/status"
	signed, err := os.ReadFile("testdata/stored/annotation-v1-signed.json")
	require.NoError(t, err)
	for name, c := range map[string]struct {
		name, stored string
		key          adapter.Annotation[int64]
		ignoreDamage bool
		isRefused    bool
	}{
		"its own":                    {name: "first", stored: string(signed)},
		"one that is not signed":     {name: "second", stored: `{"v":1,"records":7}`},
		"another's":                  {name: "second", stored: string(signed), isRefused: true},
		"another's is no damage":     {name: "second", stored: string(signed), ignoreDamage: true, isRefused: true},
		"another's, of another type": {name: "second", stored: `{"v":1,"by":"first","records":"x"}`, ignoreDamage: true, isRefused: true},
		"its own before a rename":    {name: "second", stored: string(signed), key: key},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "Gadget", ready)
			f.Load, f.Save = nil, nil
			f.Name = c.name
			f.Annotation = c.key
			f.IgnoreDamage = c.ignoreDamage
			f.edit(fmt.Sprintf(`{"metadata":{"annotations":{%q:%q}}}`, key, c.stored))
			_, err := f.pass()
			if c.isRefused {
				assert.ErrorContains(t, err, `the status of the controller "first"`)
				assert.Empty(t, f.tap.Writes())
				assert.Len(t, f.events.WithReason("StatusUnreadable"), 1)
				return
			}
			require.NoError(t, err)
			assert.EqualValues(t, 7, f.stored().Records)
			assert.Equal(t, c.key == "", strings.Contains(f.obj.GetAnnotations()[key], `"by":"`+c.name+`"`), "whether it is signed")
		})
	}
}

func annotated(value string) metav1.Object {
	return &metav1.ObjectMeta{Annotations: map[string]string{"settle.settle.github.io/status": value}}
}

func TestStoredAnnotationOpens(t *testing.T) {
	raw, err := os.ReadFile("testdata/stored/annotation-v1.json")
	require.NoError(t, err)
	var home adapter.Annotation[map[string]int64]
	got, err := home.Load(annotated(string(raw)))
	require.NoError(t, err)
	assert.Equal(t, sm.State("Done"), got.State)
	assert.Equal(t, map[string]int64{"n": 9007199254740993}, got.Records)
	assert.True(t, conditions.Equal(conditions.Merge(nil, conditions.MarkReady("Fine", "m"), 3, now), got.Conditions))
}

func FuzzAnnotation(f *testing.F) {
	for _, seed := range []string{"", " ", "null", `{"v":1}`, `{"v":1,"records":{"a":[1]}}`, `{"v":1,"conditions":[{"lastTransitionTime":"x"}]}`} {
		f.Add(seed)
	}
	var home adapter.Annotation[map[string][]int]
	f.Fuzz(func(t *testing.T, value string) {
		if got, err := home.Load(annotated(value)); err != nil {
			assert.Zero(t, got)
			assert.ErrorContains(t, err, "annotation settle.settle.github.io/status: ")
		}
	})
}

func TestErrorsAndDelays(t *testing.T) {
	f := newFixture(t, "Widget", sm.Decision{})
	f.Do = func(_ context.Context, _ *adapter.Target[object], a sm.Action) (any, error) {
		if a == own("terminal") {
			return nil, reconcile.TerminalError(errors.New("never"))
		}
		return nil, errors.New("not now")
	}
	for _, c := range []struct {
		name          string
		actions       []sm.Action
		wake, want    time.Duration
		err, terminal bool
	}{
		{name: "a timer", wake: time.Minute, want: time.Minute},
		{name: "overdue", wake: -time.Hour, want: time.Millisecond},
		{name: "back-off comes first", actions: []sm.Action{own("a")}, wake: time.Minute, want: 5 * time.Millisecond},
		{name: "and grows", actions: []sm.Action{own("a")}, wake: time.Minute, want: 10 * time.Millisecond},
		{name: "the timer comes first", actions: []sm.Action{own("a")}, wake: -1, want: time.Millisecond},
		{name: "an error alone", actions: []sm.Action{own("a")}, err: true},
		{name: "terminal", actions: []sm.Action{own("terminal")}, err: true, terminal: true},
		{name: "terminal keeps the timer", actions: []sm.Action{own("terminal")}, wake: time.Minute, want: time.Minute},
		{name: "terminal cancels no other retry", actions: []sm.Action{sm.Try{own("terminal")}, own("a")}, err: true},
		{name: "success"},
		{name: "resets the back-off", actions: []sm.Action{own("a")}, wake: time.Minute, want: 5 * time.Millisecond},
	} {
		d := actions(c.actions...)
		if c.wake != 0 {
			d.Result = requeue.After(now, c.wake, "")
		}
		f.decide(d)
		result, err := f.pass()
		assert.Equal(t, c.want, result.RequeueAfter, c.name)
		assert.Equal(t, c.err, err != nil, c.name)
		assert.Equal(t, c.terminal, errors.Is(err, reconcile.TerminalError(nil)), c.name)
	}
}

func TestRereadStartsOver(t *testing.T) {
	f := newFixture(t, "Widget", sm.Decision{})
	f.Reread = true
	edits := 1
	f.Observe = func(_ context.Context, from adapter.Reader, u object) (object, error) {
		if from.Live && edits > 0 {
			edits--
			f.edit(fmt.Sprintf(`{"spec":{"n":%d}}`, u.GetGeneration()))
		}
		return u, nil
	}
	f.Machine.Decide = func(in input) sm.Decision {
		return sm.Decision{State: sm.State(fmt.Sprint("Saw", in.Observed.GetGeneration()))}
	}
	assert.Zero(t, f.mustPass())
	assert.Equal(t, sm.State("Saw2"), f.stored().State)

	edits = 100
	f.decide(ready)
	_, err := f.pass()
	assert.ErrorContains(t, err, "changed during each of 5 attempts")
}

func TestSelectorLeavesOthersAlone(t *testing.T) {
	f := newFixture(t, "Widget", ready)
	f.Selector, f.Machine.RunWhenGone = labels.SelectorFromSet(labels.Set{"shard": "a"}), true
	f.decide(actions(adapter.Create{Object: f.child(), Unowned: true}))
	f.Client = untappedReads{f.Client, fake.NewClientBuilder().WithScheme(testenv.Scheme(t)).Build()} // a filtered cache takes the object for gone
	assert.Zero(t, f.mustPass())
	assert.Equal(t, []string{"get widgets a"}, f.requests())
	f.edit(`{"metadata":{"labels":{"shard":"a"}}}`)
	f.mustPass()
	assert.NoError(t, f.get(f.child()))
}

func TestReconcileObjectKeepsTheRestAndReturnsTheLatest(t *testing.T) {
	f := newFixture(t, "Widget", sm.Decision{Conditions: []metav1.Condition{conditions.True("Theirs", "R", "")}})
	f.mustPass()
	f.stored()
	f.decide(ready)
	_, err := f.ReconcileObject(t.Context(), f.obj)
	require.NoError(t, err)
	assert.NoError(t, f.admin.Update(t.Context(), f.obj), "no conflict")
	assert.Len(t, f.stored().Conditions, 2)
}

func TestMetricsAndLog(t *testing.T) {
	f := newFixture(t, "Widget", sm.Decision{})
	f.Machine.Decide = func(in input) sm.Decision {
		if len(in.Observed.GetFinalizers()) == 0 {
			return actions(adapter.AddFinalizer{Name: "example.com/a"})
		}
		return ready
	}
	var lines []string
	ctx := log.IntoContext(t.Context(), funcr.New(func(_, line string) { lines = append(lines, line) }, funcr.Options{}))
	for range 3 {
		_, err := f.Reconcile(ctx, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(f.obj)})
		require.NoError(t, err)
	}
	assert.Equal(t, []string{`"level"=0 "msg"="State changed" "from"="" "to"="Done" "reason"="all is well"`}, lines)
	assert.Equal(t, map[string]float64{
		"settle_actions_total adapter.AddFinalizer success": 1, "settle_objects Done": 1, "settle_transitions_total  Done": 1,
		"settle_passes_total active": 1, "settle_passes_total steady": 2,
		"settle_state_oldest_timestamp_seconds Done": float64(now.Unix()),
	}, gather(t, f.Name))

	for i := range 50 {
		f.decide(sm.Decision{State: sm.State(fmt.Sprint("S", i))})
		f.mustPass()
	}
	assert.Equal(t, 1.0, gather(t, f.Name)["settle_objects other"])
	f.edit(`{"metadata":{"finalizers":null}}`)
	require.NoError(t, f.admin.Delete(t.Context(), f.obj))
	f.mustPass()
	assert.NotContains(t, gather(t, f.Name), "settle_objects other")
}

// gather returns a controller's series that are not zero.
func gather(t *testing.T, controller string) map[string]float64 {
	families, err := metrics.Registry.Gather()
	require.NoError(t, err)
	got := map[string]float64{}
	for _, family := range families {
		for _, m := range family.Metric {
			key, ours := family.GetName(), false
			for _, label := range m.Label {
				if label.GetName() == "controller" {
					ours = label.GetValue() == controller
				} else {
					key += " " + label.GetValue()
				}
			}
			if value := m.GetCounter().GetValue() + m.GetGauge().GetValue(); ours && value != 0 {
				got[key] = value
			}
		}
	}
	return got
}

func TestRecordingReplaysAndHoldsNoSecret(t *testing.T) {
	f := newFixture(t, "Widget", sm.Decision{})
	secret := &corev1.Secret{ObjectMeta: f.child().ObjectMeta, StringData: map[string]string{"k": "hunter2"}}
	var file bytes.Buffer
	f.Recording = &file
	f.Do = func(context.Context, *adapter.Target[object], sm.Action) (any, error) {
		return nil, fmt.Errorf("wrapped: %w", os.ErrNotExist)
	}
	f.Machine.Types = []any{own(""), adapter.Create{}, adapter.Patch{}, secret, f.child()}
	f.Machine.Record = func(in input, outcomes []sm.Outcome) int64 { return in.Stored + int64(len(outcomes)) }
	f.Machine.Decide = func(in input) sm.Decision {
		create := adapter.Create{Object: f.child()}
		made, asked := in.Outcome(create)
		if o, _ := in.Outcome(own("a")); asked && made.Err == nil && errors.Is(o.Err, os.ErrNotExist) {
			return sm.Decision{State: sm.State(fmt.Sprint("S", in.Observed.Object["spec"]))}
		}
		return actions(sm.Try{own("a")}, create, adapter.Create{Object: secret}, adapter.Patch{Object: secret, Merge: `{"stringData":{"k":"hunter2"}}`})
	}
	f.mustPass()
	assert.Equal(t, 3, strings.Count(file.String(), "\n"))
	assert.NotContains(t, file.String(), "hunter2")
	differences, err := machinetest.Replay(f.Machine, &file, f.Name)
	require.NoError(t, err)
	assert.Empty(t, differences)
}

func TestValidate(t *testing.T) {
	type reconciler = adapter.Reconciler[*corev1.ConfigMap, string, int]
	c := fake.NewFakeClient()
	env, m := adapter.Env{Client: c, Live: c}, sm.Machine[string, int]{Decide: func(sm.Input[string, int]) sm.Decision { return sm.Decision{} }}
	for want, r := range map[string]reconcile.Reconciler{
		"Env.Client and Env.Live": &reconciler{Machine: m},
		"Machine.Decide":          &reconciler{Env: env},
		"Observe is required":     &reconciler{Env: env, Machine: m},
		"Object must give":        &adapter.Reconciler[object, string, int]{Env: env, Machine: m},
		"T must be a pointer":     &adapter.Reconciler[client.Object, string, int]{Env: env, Machine: m},
	} {
		_, err := r.Reconcile(t.Context(), reconcile.Request{})
		assert.ErrorContains(t, err, want)
	}
}
