package adapter_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle/internal/testenv"
	sm "github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/statemachine/adapter/untyped"
)

func TestMain(m *testing.M) { testenv.Main(m, testenv.WidgetCRD, testenv.GadgetCRD) }

type (
	object = *unstructured.Unstructured
	input  = sm.Input[object, int64]
	own    string
)

func (o own) String() string { return string(o) }

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

type status struct {
	State      sm.State           `json:"state,omitempty"`
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	Records    int64              `json:"records,omitempty"`
}

// fixture is one object on the real server, and a reconciler for it.
type fixture struct {
	*adapter.Reconciler[object, object, int64]
	t      *testing.T
	admin  client.Client
	obj    object
	tap    *testenv.Tap
	events *testenv.Events
}

func newFixture(t *testing.T, kind string, d sm.Decision) *fixture {
	server := testenv.Shared(t, testenv.WidgetCRD, testenv.GadgetCRD)
	f := &fixture{t: t, admin: server.Client, events: &testenv.Events{}}
	f.obj = testenv.Object(t, server.Namespace(t), "{apiVersion: "+testenv.APIVersion+", kind: "+kind+", metadata: {name: a}, spec: {big: 9007199254740993}}")
	require.NoError(t, f.admin.Create(t.Context(), f.obj))
	cfg, tap := testenv.NewTap(server.Config)
	tapped, err := client.New(cfg, client.Options{})
	require.NoError(t, err)
	f.tap, f.Reconciler = tap, &adapter.Reconciler[object, object, int64]{
		Env:     adapter.Env{Name: f.obj.GetNamespace(), Client: untappedReads{tapped, f.admin}, Live: tapped, Events: f.events, Clock: clocktesting.NewFakePassiveClock(now)},
		Object:  untyped.Object(f.obj.GroupVersionKind()),
		Machine: sm.Machine[object, int64]{Decide: func(input) sm.Decision { return d }},
		Load: func(u object) (sm.Status[int64], error) {
			var s status
			err := untyped.Decode(u, "status", &s)
			return sm.Status[int64](s), err
		},
		Save: func(u object, s sm.Status[int64]) (err error) {
			u.Object["status"], err = runtime.DefaultUnstructuredConverter.ToUnstructured((*status)(&s))
			return err
		},
	}
	return f
}

// untappedReads stands for a cache: its reads are no requests of the pass.
type untappedReads struct {
	client.Client
	cache client.Reader
}

func (c untappedReads) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	return c.cache.Get(ctx, key, obj, opts...)
}

func actions(list ...sm.Action) sm.Decision { return sm.Decision{Actions: list} }

func (f *fixture) pass() (reconcile.Result, error) {
	f.tap.Reset()
	return f.Reconcile(f.t.Context(), reconcile.Request{NamespacedName: client.ObjectKeyFromObject(f.obj)})
}

func (f *fixture) mustPass() reconcile.Result {
	f.t.Helper()
	result, err := f.pass()
	require.NoError(f.t, err)
	return result
}

func (f *fixture) decide(d sm.Decision) { f.Machine.Decide = func(input) sm.Decision { return d } }

func (f *fixture) requests() (list []string) {
	for _, r := range f.tap.Requests() {
		list = append(list, r.String())
	}
	return list
}

func (f *fixture) get(obj client.Object) error {
	return f.admin.Get(f.t.Context(), client.ObjectKeyFromObject(obj), obj)
}

func (f *fixture) stored() sm.Status[int64] {
	require.NoError(f.t, f.get(f.obj))
	s, err := f.Load(f.obj)
	require.NoError(f.t, err)
	return s
}

// edit changes the primary from outside. It may run inside a request.
func (f *fixture) edit(patch string) {
	if err := f.admin.Patch(f.t.Context(), f.obj.DeepCopy(), client.RawPatch(types.MergePatchType, []byte(patch))); err != nil {
		f.t.Error(err)
	}
}

func (f *fixture) child() *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: f.obj.GetNamespace(), Name: "child"}}
}
