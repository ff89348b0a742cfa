package adapter_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/internal/testenv"
	sm "github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/adapter"
)

// builder is a controller on the fake client, so that it can run in virtual time. It starts a build,
// which must happen once, and then sends a notice.
type builder struct {
	*adapter.Reconciler[*corev1.ConfigMap, *corev1.ConfigMap, progress]
	t       *testing.T
	cluster client.Client
	events  *testenv.Events
	builds  int

	// These are called if they are set. An error fails the request.
	onBuild, onNotify, onRead, onWrite func(context.Context) error
	// loseReply fails the next write after it has landed.
	loseReply bool
}

type progress struct {
	Build, Failures int
	Notified        bool
}

type buildInput = sm.Input[*corev1.ConfigMap, progress]

var (
	buildKey   = client.ObjectKey{Namespace: "ci", Name: "app"}
	errRefused = errors.New("refused")
	errBusy    = apierrors.NewTooManyRequests("busy", 0)
)

func call(ctx context.Context, hook func(context.Context) error) error {
	if hook == nil {
		return ctx.Err()
	}
	return errors.Join(ctx.Err(), hook(ctx))
}

func newBuilder(t *testing.T) *builder {
	b := &builder{t: t, events: &testenv.Events{}}
	b.cluster = testenv.FakeClient(t).WithObjects(&corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: buildKey.Namespace, Name: buildKey.Name, UID: "first"},
	}).Build()
	b.restart()
	return b
}

// restart replaces the reconciler by one with no memory.
func (b *builder) restart() {
	c := interceptor.NewClient(b.cluster.(client.WithWatch), interceptor.Funcs{
		Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
			if err := call(ctx, b.onRead); err != nil {
				return err
			}
			return c.Get(ctx, key, obj)
		},
		Patch: func(ctx context.Context, c client.WithWatch, obj client.Object, patch client.Patch, _ ...client.PatchOption) error {
			if err := call(ctx, b.onWrite); err != nil {
				return err
			}
			err := c.Patch(ctx, obj, patch)
			if b.loseReply {
				b.loseReply, err = false, errRefused
			}
			return err
		},
	})
	b.Reconciler = &adapter.Reconciler[*corev1.ConfigMap, *corev1.ConfigMap, progress]{
		Env:     adapter.Env{Name: "builds", Client: c, Live: c, Events: b.events},
		Machine: sm.Machine[*corev1.ConfigMap, progress]{Record: recordBuild, Decide: decideBuild},
		Do: func(ctx context.Context, _ *adapter.Target[*corev1.ConfigMap], a sm.Action) (any, error) {
			if a != own("build") {
				return nil, call(ctx, b.onNotify)
			}
			b.builds++
			if b.onBuild == nil {
				return b.builds, nil
			}
			return b.builds, b.onBuild(ctx)
		},
	}
}

func recordBuild(in buildInput, outcomes []sm.Outcome) progress {
	r := in.Stored
	for _, o := range outcomes {
		switch {
		case o.Err != nil:
			r.Failures++
		case o.Action == own("build"):
			r.Build = o.Value.(int)
		default:
			r.Notified = true
		}
	}
	return r
}

func decideBuild(in buildInput) sm.Decision {
	d := sm.Decision{Conditions: conditions.MarkReady("Built", "")}
	if in.Records.Build == 0 {
		d.Actions = append(d.Actions, own("build"))
	}
	if !in.Records.Notified {
		d.Actions = append(d.Actions, own("notify"))
	}
	return d
}

func (b *builder) pass(ctx context.Context) (reconcile.Result, error) {
	return b.Reconcile(ctx, reconcile.Request{NamespacedName: buildKey})
}

func (b *builder) object() *corev1.ConfigMap {
	var cm corev1.ConfigMap
	require.NoError(b.t, b.cluster.Get(b.t.Context(), buildKey, &cm))
	return &cm
}

func (b *builder) stored() sm.Status[progress] {
	status, err := adapter.Annotation[progress]("").Load(b.object())
	require.NoError(b.t, err)
	return status
}

// ready describes the stored Ready condition.
func (b *builder) ready() string { return describeReady(b.stored().Conditions) }

func describeReady(list []metav1.Condition) string {
	c, _ := conditions.Get(list, conditions.Ready)
	return string(c.Status) + "/" + c.Reason + "/" + c.Message
}

// failsAfterTheBuild returns a hook that fails that many times once a build has run.
func (b *builder) failsAfterTheBuild(times int, err error) func(context.Context) error {
	return func(context.Context) error {
		if b.builds == 0 || times == 0 {
			return nil
		}
		times--
		return err
	}
}

func hang(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}
