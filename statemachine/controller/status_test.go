package controller_test

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/internal/testenv"
	sm "github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/statemachine/children"
	"github.com/settle/settle/statemachine/controller"
	"github.com/settle/settle/statemachine/internal/apptest"
)

func TestAReportIsStoredAndForcesNoWriteBeforeAnAction(t *testing.T) {
	f := newFixtureOf(t, func(in input) controller.Decision {
		config := &corev1.ConfigMap{}
		in.Child("web", config)
		return children.Plan(in.Children, children.Apply(in.Object.ConfigMap())).Decision(apptest.Status{Note: in.Object.Spec.Config + config.Data["extra"]})
	}).start(configMaps)
	f.assertQuiet()
	f.update(f.app, func() { f.app.Spec.Config = "two" })
	f.awaitThat("the note follows", func() bool { return live(f, f.app).Status.Note == "two" })
	assert.Equal(t, "[get apps web patch configmaps web patch apps/status web]", fmt.Sprint(f.tap.Requests()))
	assert.Equal(t, f.app.Generation, f.app.Status.ObservedGeneration)

	f.patch(f.app.ConfigMap(), `{"data":{"extra":"!"}}`)
	f.awaitThat("a report alone is stored", func() bool { return live(f, f.app).Status.Note == "two!" })
}

func TestANewGenerationIsNeverPairedWithAnOldReady(t *testing.T) {
	f := newFixtureOf(t, func(in input) controller.Decision {
		if in.Object.Spec.Config == "one" {
			return children.Plan(in.Children).Decision(nil)
		}
		return controller.Decision{State: "Thinking"}
	}).start()
	f.update(f.app, func() { f.app.Spec.Config = "two" })
	f.awaitThat("the state is stored", func() bool { return live(f, f.app).Status.State == "Thinking" })
	assert.True(t, conditions.IsTrue(f.app.Status.Conditions, conditions.Ready))
	assert.Equal(t, f.app.Generation-1, f.app.Status.ObservedGeneration)
}

func TestAPauseWritesOnlyTheStatusAndDeletionStillWorks(t *testing.T) {
	f := newFixture(t, func(in input) list { return list{children.Apply(in.Object.ConfigMap())} })
	var cleanUps atomic.Int32
	f.controller.PausedWhen(func(a *app) bool { return a.Spec.Paused }).Finalizer("example.com/outside", func(context.Context, *app) error {
		cleanUps.Add(1)
		return nil
	})
	f.update(f.app, func() { f.app.Spec.Paused = true })
	f.start(configMaps)
	f.await("Paused")
	assert.Equal(t, "[patch apps/status web]", fmt.Sprint(f.tap.Writes()))
	f.tap.Reset()

	f.update(f.app, func() { f.app.Spec.Paused = false })
	f.await("ChildrenReady")
	f.awaitThat("the records are stored", func() bool { return live(f, f.app).Annotations[recordsAnnotation] != "" })
	assert.Equal(t, "[patch apps web patch configmaps web patch apps/status web patch apps web]", fmt.Sprint(f.tap.Writes()))
	f.edit(func(s *apptest.Spec) { s.Paused = true })
	f.await("ChildrenReady")
	assert.Equal(t, "Paused", f.app.Status.State)
	f.remove(f.app)
	f.awaitThat("it goes", func() bool { return !f.exists(f.app) })
	assert.EqualValues(t, 1, cleanUps.Load())
}

// Counter's CRD requires the count, and lacks the address.
type Counter struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              struct {
		Address string `json:"address,omitempty"`
		Child   string `json:"child,omitempty"`
	} `json:"spec"`
	Status counterStatus `json:"status,omitzero"`
}

type counterStatus struct {
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	Count      int                `json:"count"`
	Address    string             `json:"address,omitempty"`
	Since      time.Time          `json:"since,omitzero"`
	Records    tally              `json:"records,omitzero"`
}

type tally struct {
	Rings int `json:"rings"`
}

type CounterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Counter `json:"items"`
}

func (c *Counter) DeepCopyObject() runtime.Object {
	out := *c
	out.ObjectMeta, out.Status.Conditions = *c.DeepCopy(), slices.Clone(c.Status.Conditions)
	return &out
}

func (l *CounterList) DeepCopyObject() runtime.Object {
	out := &CounterList{ListMeta: l.ListMeta}
	for _, item := range l.Items {
		out.Items = append(out.Items, *item.DeepCopyObject().(*Counter))
	}
	return out
}

// startCounter runs a controller of Counters, and returns one with a function that waits for its Ready.
func startCounter(t *testing.T, c *controller.Controller[*Counter]) (*fixture, *Counter, func(reason string) string) {
	f := newFixture(t, nil)
	f.options.Scheme = testenv.Scheme(t)
	f.options.Scheme.AddKnownTypes(apptest.GroupVersion, &Counter{}, &CounterList{})
	metav1.AddToGroupVersion(f.options.Scheme, apptest.GroupVersion)
	var err error
	f.client, err = client.New(f.server.Config, client.Options{Scheme: f.options.Scheme})
	require.NoError(t, err)
	counter := &Counter{ObjectMeta: f.app.Meta("")}
	counter.Spec.Child = "first"
	f.create(counter)
	testenv.StartManager(t, f.server.Config, f.options, c.Setup, f.namespaces...)
	return f, counter, func(reason string) string {
		var ready metav1.Condition
		f.awaitThat("Ready has the reason "+reason, func() bool {
			ready, _ = conditions.Get(live(f, counter).Status.Conditions, conditions.Ready)
			return ready.Reason == reason && ready.ObservedGeneration == counter.Generation
		})
		return ready.Message
	}
}

func TestAStatusFieldThatTheCRDPrunesIsNamed(t *testing.T) {
	f, counter, await := startCounter(t, controller.For(func(in controller.Input[*Counter]) controller.Decision {
		child := children.Apply(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: in.Object.Spec.Child}})
		return children.Plan(in.Children, child).Decision(&counterStatus{Address: in.Object.Spec.Address})
	}).Owns(configMaps))
	await("ChildrenReady")
	f.patch(counter, `{"spec":{"address":"here"}}`)
	assert.Contains(t, await("FieldPruned"), "status.address")

	first := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: counter.Namespace, Name: "first"}}
	f.patch(counter, `{"spec":{"child":"second"}}`)
	await("FieldPruned")
	assert.True(t, f.exists(first), "nothing is deleted")
	f.patch(counter, `{"spec":{"address":null}}`)
	await("ChildrenReady")
	assert.False(t, f.exists(first))
}

func TestTheStatusMayHoldATime(t *testing.T) {
	since := time.Date(2030, 1, 2, 3, 4, 5, 0, time.FixedZone("east", 3600))
	f, counter, await := startCounter(t, controller.For(func(in controller.Input[*Counter]) controller.Decision {
		return children.Plan(in.Children).Decision(counterStatus{Since: since})
	}))
	await("ChildrenReady")
	assert.True(t, since.Equal(counter.Status.Since))

	f.patch(counter, `{"spec":{"child":"second"}}`)
	await("ChildrenReady")
	assert.True(t, since.Equal(counter.Status.Since))
}

type (
	ring   struct{ Number int }
	lookUp struct{}
)

func (r ring) String() string { return fmt.Sprint("ring ", r.Number) }
func (lookUp) String() string { return "look up how often to ring" }
func (lookUp) ReadOnly()      {}

func TestRecordsQueriesActionsAndTablesWork(t *testing.T) {
	type (
		observed = controller.Input[*Counter]
		in       = sm.Input[observed, tally]
	)
	table, err := sm.NewTable([]sm.Fact[observed, tally]{{Name: "Rung", Test: func(in in) sm.Finding {
		wanted, asked, _ := sm.Answer[int](in.Outcomes, lookUp{})
		switch {
		case !asked:
			return sm.Unsure("NotAsked", "")
		case in.Records.Rings < wanted:
			return sm.No("TooFew", "")
		}
		return sm.Yes("Enough", "")
	}}}, []sm.Rule[observed, tally]{
		{Name: "done", When: sm.True("Rung"), Then: func(in in, _ sm.Facts) sm.Decision {
			return children.Plan(in.Observed.Children, children.Once(secretOf(&app{ObjectMeta: in.Observed.Object.ObjectMeta}, ""))).Decision(counterStatus{Count: in.Records.Rings})
		}},
		{Name: "ring", When: sm.False("Rung"), Then: func(in in, _ sm.Facts) sm.Decision {
			return sm.Decision{Actions: []sm.Action{ring{in.Records.Rings + 1}}}
		}},
		{Name: "ask", Then: func(in, sm.Facts) sm.Decision { return sm.Decision{Actions: []sm.Action{lookUp{}}} }},
	})
	require.NoError(t, err)
	machine := table.Machine()
	machine.Record = func(in in, outcomes []sm.Outcome) tally {
		for _, o := range outcomes {
			if _, rang := o.Action.(ring); rang && o.Err == nil {
				in.Records.Rings++
			}
		}
		return in.Records
	}
	var rings atomic.Int32
	_, counter, await := startCounter(t, controller.ForMachine(machine).Owns(secrets).Do(func(_ context.Context, _ *adapter.Target[*Counter], action sm.Action) (any, error) {
		if action != (lookUp{}) {
			rings.Add(1)
		}
		return 3, nil
	}))
	await("ChildrenReady")
	assert.Equal(t, []any{3, 3, int32(3)}, []any{counter.Status.Count, counter.Status.Records.Rings, rings.Load()})
}

func TestAPassThatChangesOnlyTheStatusMakesOneRequest(t *testing.T) {
	inVirtualTime(t, slowOrBad, func(v *virtual) {
		c := controller.For(func(in input) controller.Decision {
			return children.Plan(in.Children, children.Apply(in.Object.ConfigMap())).Decision(apptest.Status{Note: in.Object.Spec.Host})
		}).Owns(&corev1.ConfigMap{})
		tap := v.startTapped(c, adapter.Env{})
		tap.Reset()
		v.update(v.app, func() { v.app.Spec.Host = "new" })
		v.pass(time.Minute)
		assert.Equal(t, "[patch apps/status web]", fmt.Sprint(tap.Requests()))
	})
}
