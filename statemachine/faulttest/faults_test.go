package faulttest_test

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/statemachine/faulttest"
)

// createUnlessListed makes a child with a generated name unless it sees one.
func createUnlessListed(live bool, list client.ObjectList, opts ...client.ListOption) passFunc {
	return func(ctx context.Context, w world) error {
		reader, list := client.Reader(w), list.DeepCopyObject().(client.ObjectList)
		if live {
			reader = w.live
		}
		list.GetObjectKind().SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("ConfigMapList"))
		if err := reader.List(ctx, list, append(opts, client.InNamespace(w.owner.GetNamespace()))...); err != nil || meta.LenList(list) > 0 {
			return err
		}
		return w.Create(ctx, w.child(""))
	}
}

// afterFirst takes the child "a" as proof that then has succeeded.
func afterFirst(then passFunc) passFunc {
	return func(ctx context.Context, w world) error {
		if w.has(ctx, "a") {
			return nil
		}
		if err := w.Create(ctx, w.child("a")); err != nil {
			return err
		}
		return then(ctx, w)
	}
}

// Write 1 is always the step that creates the owner.
func TestEachFaultIsFoundExactlyWhereItHurts(t *testing.T) {
	stale := at(2, faulttest.StaleKind, faulttest.StaleCache)
	secondWriteLost := slices.Concat(at(2, faulttest.LostReply, faulttest.CrashAfter), at(3, faulttest.Failed, faulttest.CrashBefore))
	cases := map[string]struct {
		pass passFunc
		want []string
	}{
		"sound, with an unconditional status update": {pass: func(ctx context.Context, w world) error {
			if err := w.ensure(ctx, "a"); err != nil {
				return err
			}
			return w.setState(ctx, "Ready")
		}},
		"live list":         {pass: createUnlessListed(true, &corev1.ConfigMapList{})},
		"typed list":        {createUnlessListed(false, &corev1.ConfigMapList{}, client.MatchingLabels{"app": "w"}), stale},
		"unstructured list": {createUnlessListed(false, &unstructured.UnstructuredList{}), stale},
		"metadata list":     {createUnlessListed(false, &metav1.PartialObjectMetadataList{}), stale},
		"indexed list":      {createUnlessListed(false, &corev1.ConfigMapList{}, client.MatchingFields{"owner": "w"}), stale},

		"create taken for granted": {afterFirst(func(ctx context.Context, w world) error { return w.Create(ctx, w.child("b")) }), secondWriteLost},
		"status taken for granted": {afterFirst(func(ctx context.Context, w world) error { return w.setState(ctx, "Ready") }), secondWriteLost},
		"patch taken for granted": {afterFirst(func(ctx context.Context, w world) error {
			return w.Patch(ctx, w.child("a"), client.RawPatch("application/merge-patch+json", []byte(`{"data":{"k":"v"}}`)))
		}), secondWriteLost},
		"apply taken for granted": {afterFirst(func(ctx context.Context, w world) error {
			return w.Apply(ctx, applycorev1.ConfigMap("b", w.owner.GetNamespace()).WithData(map[string]string{"k": "v"}), client.FieldOwner("test"))
		}), secondWriteLost},

		"generated name kept in the status": {func(ctx context.Context, w world) error {
			if w.state() != "" {
				return nil
			}
			child := w.child("")
			if err := w.Create(ctx, child); err != nil {
				return err
			}
			return w.setState(ctx, child.Name)
		}, slices.Concat(at(2, faulttest.LostReply, faulttest.CrashAfter, faulttest.StaleCache), at(3, faulttest.Failed, faulttest.CrashBefore, faulttest.StaleKind, faulttest.StaleCache))},

		"expectation kept in memory": {func(ctx context.Context, w world) error {
			if w.memory["created"] {
				return nil
			}
			err := w.Create(ctx, w.child(""))
			w.memory["created"] = err == nil
			return err
		}, at(2, faulttest.LostReply, faulttest.CrashAfter)},

		"swallowed error": {func(ctx context.Context, w world) error {
			_ = w.ensure(ctx, "a")
			return nil
		}, at(2, faulttest.Failed)},

		"one kind ahead of another": {func(ctx context.Context, w world) error {
			switch {
			case w.state() == "":
				if err := w.ensure(ctx, "a"); err != nil {
					return err
				}
				return w.setState(ctx, "Running")
			case !w.has(ctx, "a"):
				return w.setState(ctx, "Lost")
			}
			return nil
		}, at(2, faulttest.StaleKind)},
	}
	onBothClusters(t, func(t *testing.T, fresh cluster) {
		for name, tc := range cases {
			t.Run(name, func(t *testing.T) {
				report := sweep(t, func() faulttest.Scenario { return scenario(fresh, tc.pass) })
				require.Equal(t, tc.want, found(report), report.String())
				require.Equal(t, 1+6*report.Writes, report.Tried)
			})
		}
	})
}

func TestLaggingCacheShowsDeletedObjectsThatMatch(t *testing.T) {
	onBothClusters(t, func(t *testing.T, fresh cluster) {
		for name, tc := range map[string]struct {
			selector client.ListOption
			want     []string
		}{
			"label":           {client.MatchingLabels{"app": "w"}, at(4, faulttest.StaleKind)},
			"other label":     {client.MatchingLabels{"app": "x"}, nil},
			"field":           {client.MatchingFields{"owner": "w"}, at(4, faulttest.StaleKind)},
			"other field":     {client.MatchingFields{"owner": "x"}, nil},
			"other namespace": {client.InNamespace("default"), nil},
		} {
			t.Run(name, func(t *testing.T) {
				report := sweep(t, func() faulttest.Scenario {
					ghost := false
					s := scenario(fresh, func(ctx context.Context, w world) error {
						var cached, live corev1.ConfigMapList
						here := client.InNamespace(w.owner.GetNamespace())
						if err := w.List(ctx, &cached, here, tc.selector); err != nil {
							return err
						}
						if err := w.live.List(ctx, &live, here); err != nil {
							return err
						}
						ghost = ghost || len(cached.Items) > len(live.Items)
						if w.state() != "" {
							return nil
						}
						if err := w.ensure(ctx, "a"); err != nil {
							return err
						}
						return w.setState(ctx, "Done")
					})
					s.Steps = append(s.Steps, faulttest.Step{Do: func(ctx context.Context, c client.Client) error {
						return c.DeleteAllOf(ctx, &corev1.ConfigMap{}, client.InNamespace(s.Namespace))
					}})
					s.Outside = func() any { return ghost }
					s.Skip = func(f faulttest.Fault) bool { return !f.ByStep }
					return s
				})
				require.Equal(t, tc.want, found(report), report.String())
			})
		}
	})
}

func TestCrashStopsThePassButALostReplyDoesNot(t *testing.T) {
	report := sweep(t, func() faulttest.Scenario {
		mails := 0
		s := scenario(fakeCluster, func(ctx context.Context, w world) error {
			defer func() { _ = recover() }()
			if w.has(ctx, "a") {
				return nil
			}
			child := w.child("a")
			if err := w.Create(ctx, child); err != nil {
				require.Empty(t, child.ResourceVersion, "a lost reply reached the caller")
			}
			mails = 1
			return nil
		})
		s.Outside = func() any { return mails }
		s.Skip = func(f faulttest.Fault) bool { return f.Kind == faulttest.Failed }
		return s
	})
	require.Equal(t, at(2, faulttest.CrashAfter), found(report))
	require.Equal(t, 1, report.Skipped)
	require.Contains(t, report.Findings[0].Diff, "Outside")
}

func TestCrashInAGoroutineOfThePassDoesNotHang(t *testing.T) {
	faulttest.Check(t, func() faulttest.Scenario {
		return scenario(fakeCluster, func(ctx context.Context, w world) error {
			done := make(chan error)
			go func() { done <- w.ensure(ctx, "a") }()
			return <-done
		})
	})
}
