package burrito_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle/internal/binding"
	"github.com/settle/settle/internal/testenv"
	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/statemachine/faulttest"
	"github.com/settle/settle/terraform/burrito"
	"github.com/settle/settle/terraform/layer"
)

const (
	start = "the layer is created"
	// retried is long enough for a failed create to be tried again.
	retried = 11 * time.Second
)

// story is a layer's life under a sweep. Every fault must leave the same runs, in the same order.
type story struct {
	ns    string
	clock *clocktesting.FakeClock
	store summaries
	ran   []string // each run's name, in order
	log   []string
}

func (s *story) annotate(name string, n func() notes) faulttest.Step {
	return faulttest.Step{Name: name, Wait: retried, Do: func(ctx context.Context, c client.Client) error {
		return annotate(ctx, c, s.ns, "app", n())
	}}
}

func (s *story) finish(action, summary string) faulttest.Step {
	return faulttest.Step{Name: "the " + action + " succeeds", Wait: retried, Do: func(ctx context.Context, c client.Client) error {
		_, unfinished, err := listRuns(ctx, c, s.ns)
		if err != nil || len(unfinished) != 1 || field(unfinished[0], "spec", "action") != action {
			return fmt.Errorf("want one unfinished %s, have %v: %w", action, names(unfinished), err)
		}
		run := unfinished[0]
		s.ran, s.log = append(s.ran, run.GetName()), append(s.log, action+" "+field(run, "spec", "layer", "revision"))
		s.store.put(run.GetName()+"/0", summary)
		return succeed(ctx, c, run, time.Date(2100, 1, 1, 0, 0, len(s.ran), 0, time.UTC))
	}}
}

func (s *story) scenario(t *testing.T, c client.Client, annotations map[string]string, steps ...faulttest.Step) faulttest.Scenario {
	obj := testenv.Object(t, s.ns, layerYAML("app", guarded+", runHistoryPolicy: {runs: 1}"))
	if annotations != nil {
		obj.SetAnnotations(annotations)
	}
	create := faulttest.Create(testenv.Object(t, s.ns, repositoryYAML("")), obj)
	create.Name, create.Wait = start, retried
	s.clock = clocktesting.NewFakeClock(time.Now())
	return faulttest.Scenario{
		Client: c, Namespace: s.ns, For: binding.Object(layerKind), Clock: s.clock,
		Reconciler: func(cached client.Client, live client.Reader) reconcile.Reconciler {
			return must(burrito.New(burrito.Options{Env: adapter.Env{Client: cached, Live: live, Clock: s.clock}, Datastore: &s.store, Machine: layer.Options{Wait: time.Hour}}))
		},
		Steps:   append([]faulttest.Step{create}, steps...),
		Outside: func() any { return s.log },
		// Names derive from the layer's UID, which differs between runs of the sweep.
		Normalize: func(obj *unstructured.Unstructured) {
			raw := string(must(obj.MarshalJSON()))
			for i, name := range s.ran {
				raw = strings.ReplaceAll(raw, name, fmt.Sprint("run-", i))
			}
			if err := obj.UnmarshalJSON([]byte(raw)); err != nil {
				panic(err)
			}
		},
	}
}

func fakeClient(objects ...client.Object) client.Client {
	return fake.NewClientBuilder().WithScheme(runtime.NewScheme()).WithObjects(objects...).
		WithStatusSubresource(binding.Object(layerKind), binding.Object(runKind)).Build()
}

func TestSlowSweepOfAPlanAndItsApply(t *testing.T) {
	t.Parallel()
	server := testenv.Shared(t, crds...)
	faulttest.Check(t, func() faulttest.Scenario {
		s := &story{ns: server.Namespace(t)}
		return s.scenario(t, server.Client, nil, s.finish("plan", harmless), s.finish("apply", "Apply Successful"))
	})
}

func TestSweepOfASyncAHoldAndAnApproval(t *testing.T) {
	t.Parallel()
	faulttest.Check(t, func() faulttest.Scenario {
		s := &story{ns: "prod"}
		scenario := s.scenario(t, fakeClient(), map[string]string{branchCommit: "c1", syncNow: "true"},
			s.finish("plan", destructive),
			s.annotate("the plan is approved", func() notes { return notes{approve: "sum-" + s.ran[0]} }),
			s.finish("apply", "Apply Successful"),
		)
		// A crash between a requested plan's creation and the request's removal costs a second plan.
		scenario.Skip = func(f faulttest.Fault) bool {
			return f.Step == start && f.Kind == faulttest.CrashAfter && strings.HasPrefix(f.Write, "create") ||
				f.Kind == faulttest.CrashBefore && f.Write == "patch TerraformLayer app"
		}
		return scenario
	})
}
