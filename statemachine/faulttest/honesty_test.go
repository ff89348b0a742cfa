package faulttest_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle/internal/testenv"
	"github.com/settle/settle/requeue"
	sm "github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/statemachine/faulttest"
)

// These tests hold scenarios that a sweep could pass for the wrong reason, or never finish.

type deploy struct{}

func (deploy) String() string { return "deploy" }

func TestAFailureBehindATimerIsReported(t *testing.T) {
	type object = *unstructured.Unstructured
	for want, mayFail := range map[string]bool{`still fails after "create"`: false, "still fails at the end": true} {
		_, err := faulttest.Sweep(t.Context(), func() faulttest.Scenario {
			s := scenario(fakeCluster, nil)
			s.Steps[0].MayFail = mayFail
			s.Reconciler = func(cached client.Client, live client.Reader) reconcile.Reconciler {
				return &adapter.Reconciler[object, object, sm.NoRecords]{
					Env: adapter.Env{Client: cached, Live: live}, Object: widget(""),
					Machine: sm.Machine[object, sm.NoRecords]{Decide: func(in sm.Input[object, sm.NoRecords]) sm.Decision {
						return sm.Decision{State: "Deploying", Actions: []sm.Action{deploy{}}, Result: requeue.After(in.Now, time.Hour, "")}
					}},
					Do: func(context.Context, *adapter.Target[object], sm.Action) (any, error) {
						return nil, errors.New("broken")
					},
				}
			}
			return s
		})
		assert.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, "deploy: broken")
	}
}

func TestGrowthWithoutEndIsNamed(t *testing.T) {
	copies := 0
	for want, pass := range map[string]passFunc{
		"the number of Widget objects grows": func(ctx context.Context, w world) error {
			copies++
			twin := widget(w.owner.GetNamespace())
			twin.SetName(fmt.Sprint("copy-", copies))
			return w.Create(ctx, twin)
		},
		"the number of ConfigMap objects grows": func(ctx context.Context, w world) error {
			for {
				_ = w.Create(ctx, w.child(""))
			}
		},
		"the field .status.state of Widget w has grown": func(ctx context.Context, w world) error {
			return w.setState(ctx, strings.Repeat(w.state(), 8)+"x")
		},
	} {
		_, err := faulttest.Sweep(t.Context(), func() faulttest.Scenario { return scenario(fakeCluster, pass) })
		assert.ErrorContains(t, err, want)
	}
}

// inAStep runs the function once, as a step of a clean run.
func inAStep(t *testing.T, fresh cluster, do func(ctx context.Context, c client.Client, namespace string)) {
	errDone := errors.New("done")
	_, err := faulttest.Sweep(t.Context(), func() faulttest.Scenario {
		s := scenario(fresh, sound)
		s.Steps = []faulttest.Step{{Do: func(ctx context.Context, c client.Client) error {
			do(ctx, c, s.Namespace)
			return errDone
		}}}
		return s
	})
	require.ErrorIs(t, err, errDone)
}

func TestASecretHasNoGeneration(t *testing.T) {
	onBothClusters(t, func(t *testing.T, fresh cluster) {
		inAStep(t, fresh, func(ctx context.Context, c client.Client, namespace string) {
			secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "a"}}
			require.NoError(t, c.Create(ctx, secret))
			secret.Data = map[string][]byte{"k": nil}
			require.NoError(t, c.Update(ctx, secret))
			assert.Zero(t, secret.Generation)
			assert.NotEmpty(t, secret.UID)
		})
	})
}

func TestSeedsOfOneNameKeepTheirUIDs(t *testing.T) {
	seen := map[string]bool{}
	for range 20 {
		inAStep(t, func() (client.Client, string) {
			return testenv.FakeClient(t).WithObjects(widget("east"), widget("west")).Build(), ""
		}, func(ctx context.Context, c client.Client, _ string) {
			east := widget("east")
			require.NoError(t, c.Get(ctx, client.ObjectKeyFromObject(east), east))
			seen[string(east.GetUID())] = true
		})
	}
	assert.Len(t, seen, 1)
}

func TestFieldSelectorsAreAsOnACacheAndAServer(t *testing.T) {
	onBothClusters(t, func(t *testing.T, fresh cluster) {
		for name, c := range map[string]struct {
			selector       string
			live, uncached bool
			wantErr        string
		}{
			"an index":                {selector: "owner=w"},
			"an index with !=":        {selector: "owner!=x", wantErr: "a cache refuses the !="},
			"the name, with no index": {selector: "metadata.name=a", wantErr: `lack the field "metadata.name"`},
			"a kind that is uncached": {selector: "metadata.name!=b", uncached: true},
			"the live reader":         {selector: "metadata.name=a", live: true},
		} {
			t.Run(name, func(t *testing.T) {
				var found corev1.ConfigMapList
				_, err := faulttest.Sweep(t.Context(), func() faulttest.Scenario {
					s := scenario(fresh, func(ctx context.Context, w world) error {
						var from client.Reader = w
						if c.live {
							from = w.live
						}
						err := sound(ctx, w)
						return errors.Join(err, from.List(ctx, &found, client.InNamespace(w.owner.GetNamespace()),
							client.MatchingFieldsSelector{Selector: fields.ParseSelectorOrDie(c.selector)}))
					})
					s.Skip = func(f faulttest.Fault) bool { return f.Kind != faulttest.Failed }
					if c.uncached {
						s.Uncached = []client.Object{&corev1.ConfigMap{}}
					}
					return s
				})
				if c.wantErr != "" {
					assert.ErrorContains(t, err, c.wantErr)
					return
				}
				require.NoError(t, err)
				assert.Len(t, found.Items, 1)
			})
		}
	})
}

func TestAMissingStatusSubresourceIsNamed(t *testing.T) {
	_, err := faulttest.Sweep(t.Context(), func() faulttest.Scenario {
		return scenario(func() (client.Client, string) { return testenv.FakeClient(t).Build(), "shop" }, func(ctx context.Context, w world) error {
			return errors.Join(sound(ctx, w), client.IgnoreNotFound(w.setState(ctx, "On")))
		})
	})
	assert.ErrorContains(t, err, "Widget has no status subresource: build the fake client WithStatusSubresource")
}
