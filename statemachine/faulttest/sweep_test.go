package faulttest_test

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle/internal/golden"
	"github.com/settle/settle/statemachine/faulttest"
)

func sound(ctx context.Context, w world) error { return w.ensure(ctx, "a") }

type spy struct {
	testing.TB
	failure string
}

func (s *spy) Errorf(format string, args ...any) { s.failure += fmt.Sprintf(format, args...) }

func TestCheckReportsTheDuplicate(t *testing.T) {
	s := &spy{TB: t}
	func(t testing.TB) {
		faulttest.Check(t, backupScenario)
	}(s)
	golden.Check(t, "testdata/duplicate.txt", s.failure)
}

func TestCheckFailsWhenItCannotJudge(t *testing.T) {
	s := &spy{TB: t}
	faulttest.Check(s, nil)
	require.Contains(t, s.failure, "nil")
}

func TestSweepRefusesToJudge(t *testing.T) {
	runs := 0
	for want, tc := range map[string]struct {
		pass   passFunc
		change func(*faulttest.Scenario)
	}{
		"has no Client":              {change: func(s *faulttest.Scenario) { s.Client = nil }},
		"has no Reconciler":          {change: func(s *faulttest.Scenario) { s.Reconciler = nil }},
		"neither For nor Keys":       {change: func(s *faulttest.Scenario) { s.For = nil }},
		"Steps[0] needs":             {change: func(s *faulttest.Scenario) { s.Steps = []faulttest.Step{{}} }},
		"Indexes[0] needs":           {change: func(s *faulttest.Scenario) { s.Indexes = []faulttest.Index{{}} }},
		"value of Outside":           {sound, func(s *faulttest.Scenario) { s.Outside = func() any { return sound } }},
		"no fault to try":            {sound, func(s *faulttest.Scenario) { s.Skip = func(faulttest.Fault) bool { return true } }},
		"makes no write":             {pass: func(context.Context, world) error { return nil }},
		`still fails after "create"`: {pass: func(context.Context, world) error { return errors.New("broken") }},
		"terminal error: broken":     {pass: func(context.Context, world) error { return reconcile.TerminalError(errors.New("broken")) }},
		"panic: broken":              {pass: func(context.Context, world) error { panic("broken") }},
		`lack the field "x"`:         {pass: createUnlessListed(false, &corev1.ConfigMapList{}, client.MatchingFields{"x": "y"})},
		"after 7 passes; the last write was update Widget/status w": {
			func(ctx context.Context, w world) error { return w.setState(ctx, w.state()+"x") },
			func(s *faulttest.Scenario) { s.MaxPasses = 7 },
		},
		"still fails at the end: broken": {
			func(context.Context, world) error { return errors.New("broken") },
			func(s *faulttest.Scenario) { s.Steps[0].MayFail = true },
		},
		"remove what is random": {sound, func(s *faulttest.Scenario) { s.Outside = func() any { return rand.Text() } }},
		"did not reach write": {sound, func(s *faulttest.Scenario) {
			runs++
			if runs > 2 {
				s.Steps = nil
			}
		}},
	} {
		t.Run(want, func(t *testing.T) {
			_, err := faulttest.Sweep(t.Context(), func() faulttest.Scenario {
				s := scenario(fakeCluster, tc.pass)
				if tc.change != nil {
					tc.change(&s)
				}
				return s
			})
			require.ErrorContains(t, err, want)
		})
	}
}

func TestSweepEndsWithItsContextEvenIfAPassHangs(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	_, err := faulttest.Sweep(ctx, func() faulttest.Scenario {
		return scenario(fakeCluster, func(context.Context, world) error {
			cancel()
			<-t.Context().Done()
			return nil
		})
	})
	require.ErrorIs(t, err, context.Canceled)
}

func TestWhatFollowsAFailedWrite(t *testing.T) {
	for name, tc := range map[string]struct {
		react   func(context.Context, world, error) error
		problem string
	}{
		"retry":       {react: func(_ context.Context, _ world, err error) error { return err }},
		"short delay": {react: func(_ context.Context, w world, _ error) error { w.result.RequeueAfter = time.Millisecond; return nil }},
		"terminal":    {func(_ context.Context, _ world, err error) error { return reconcile.TerminalError(err) }, "ConfigMap a: 0 instead of 1"},
		"panic":       {func(context.Context, world, error) error { panic("oops") }, "panic: oops\n      faulttest_test.TestWhatFollows"},
		"hot loop": {func(ctx context.Context, w world, _ error) error {
			w.memory["broken"] = true
			return w.setState(ctx, w.state()+"x")
		}, "never goes quiet"},
	} {
		t.Run(name, func(t *testing.T) {
			report := sweep(t, func() faulttest.Scenario {
				s := scenario(fakeCluster, func(ctx context.Context, w world) error {
					if err := sound(ctx, w); err != nil || w.memory["broken"] {
						return tc.react(ctx, w, err)
					}
					return nil
				})
				s.Skip = func(f faulttest.Fault) bool { return f.Kind != faulttest.Failed }
				return s
			})
			require.Equal(t, tc.problem == "", len(report.Findings) == 0, report.String())
			require.Contains(t, report.String(), tc.problem)
		})
	}
}

func TestAnErrorMayLastUntilALaterStep(t *testing.T) {
	faulttest.Check(t, func() faulttest.Scenario {
		up := false
		s := scenario(fakeCluster, func(ctx context.Context, w world) error {
			if !up {
				return errors.New("the database is down")
			}
			return sound(ctx, w)
		})
		s.For, s.Keys = nil, []client.ObjectKey{{Namespace: s.Namespace, Name: "w"}}
		s.Steps[0].MayFail = true
		s.Steps = append(s.Steps, faulttest.Step{Wait: time.Hour, MayFail: true}, faulttest.Step{Do: func(context.Context, client.Client) error { up = true; return nil }})
		return s
	})
}

func TestWaitFiresOnlyTheTimersThatWereAskedFor(t *testing.T) {
	for _, asks := range []bool{true, false} {
		_, err := faulttest.Sweep(t.Context(), func() faulttest.Scenario {
			start := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
			clock := clocktesting.NewFakeClock(start)
			s := scenario(fakeCluster, func(ctx context.Context, w world) error {
				left := w.owner.GetCreationTimestamp().Add(time.Hour).Sub(clock.Now())
				if left <= 0 && w.state() == "" {
					return w.setState(ctx, "Expired after "+clock.Since(start).String())
				}
				if asks {
					w.result.RequeueAfter = left
				}
				return nil
			})
			s.Clock = clock
			s.Steps = append(s.Steps, faulttest.Step{Wait: 3 * time.Hour}, faulttest.Step{Name: "look", Do: func(ctx context.Context, c client.Client) error {
				w := world{owner: widget(s.Namespace)}
				require.NoError(t, c.Get(ctx, client.ObjectKeyFromObject(w.owner), w.owner))
				require.Equal(t, 3*time.Hour, clock.Since(start))
				if w.state() != "Expired after 1h0m0s" {
					return fmt.Errorf("state %q", w.state())
				}
				return nil
			}})
			return s
		})
		if asks {
			require.NoError(t, err)
		} else {
			require.EqualError(t, err, `the clean run: at "look": the step failed: state ""`)
		}
	}
}

func TestTheFakeClientKeepsMetadataAsAServerDoes(t *testing.T) {
	onBothClusters(t, func(t *testing.T, fresh cluster) {
		faulttest.Check(t, func() faulttest.Scenario {
			s := scenario(fresh, sound)
			s.Skip = func(f faulttest.Fault) bool { return f.Kind != faulttest.Failed }
			s.Steps = []faulttest.Step{{Do: func(ctx context.Context, c client.Client) error {
				first, second := widget(s.Namespace), widget(s.Namespace)
				require.NoError(t, c.Create(ctx, first))
				uid := first.GetUID()
				first.SetLabels(map[string]string{"a": "b"})
				require.NoError(t, c.Update(ctx, first))
				require.NoError(t, world{Client: c, owner: first}.setState(ctx, "On"))
				require.EqualValues(t, 1, first.GetGeneration())
				first.Object["spec"] = map[string]any{"size": int64(2)}
				require.NoError(t, c.Update(ctx, first))
				require.EqualValues(t, 2, first.GetGeneration())
				require.NoError(t, c.Delete(ctx, first, client.Preconditions{UID: &uid}))
				require.NoError(t, c.Create(ctx, second))
				require.NotEqual(t, uid, second.GetUID())
				require.True(t, apierrors.IsConflict(c.Delete(ctx, second, client.Preconditions{UID: &uid})))
				return nil
			}}}
			return s
		})
	})
}

func TestObjectsThatWereThereAlreadyGetAGeneration(t *testing.T) {
	faulttest.Check(t, func() faulttest.Scenario {
		s := scenario(fakeCluster, func(ctx context.Context, w world) error {
			return w.ensure(ctx, fmt.Sprint("generation-", w.owner.GetGeneration()))
		})
		require.NoError(t, s.Client.Create(t.Context(), widget(s.Namespace)))
		s.Steps = []faulttest.Step{{Do: func(ctx context.Context, c client.Client) error {
			return c.Get(ctx, client.ObjectKey{Namespace: s.Namespace, Name: "generation-1"}, &corev1.ConfigMap{})
		}}}
		return s
	})
}

func TestWhatDiffersBetweenRunsIsEvenedOut(t *testing.T) {
	onBothClusters(t, func(t *testing.T, fresh cluster) {
		faulttest.Check(t, func() faulttest.Scenario {
			s := scenario(fresh, func(ctx context.Context, w world) error {
				if w.state() != "" {
					return nil
				}
				name := fmt.Sprintf("w-%.4x", sha256.Sum256([]byte(w.owner.GetUID())))
				if err := w.ensure(ctx, name); err != nil {
					return err
				}
				return w.setState(ctx, fmt.Sprintf("made %s/%s for %s at %s", w.owner.GetNamespace(), name, w.owner.GetUID(), time.Now().Format(time.RFC3339Nano)))
			})
			s.Normalize = func(object *unstructured.Unstructured) {
				if object.GetKind() == "ConfigMap" {
					object.SetName("w-HASH") // The real name holds a hash of the owner's UID.
				}
			}
			return s
		})
	})
}

func TestSecretsAreComparedButNotShown(t *testing.T) {
	_, err := faulttest.Sweep(t.Context(), func() faulttest.Scenario {
		return scenario(fakeCluster, func(ctx context.Context, w world) error {
			return client.IgnoreAlreadyExists(w.Create(ctx, &corev1.Secret{
				ObjectMeta: metav1.ObjectMeta{Namespace: w.owner.GetNamespace(), Name: "a"},
				Data:       map[string][]byte{"password": []byte("hunter" + rand.Text())},
			}))
		})
	})
	require.ErrorContains(t, err, "password: <digest")
	require.NotContains(t, err.Error(), base64.StdEncoding.EncodeToString([]byte("hunter")))
}
