package controller_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/internal/testenv"
	"github.com/settle/settle/statemachine/children"
	"github.com/settle/settle/statemachine/controller"
	"github.com/settle/settle/statemachine/simtest"
)

// work is what the pods of Jobs do.
type work struct {
	runs  atomic.Int32
	fails atomic.Bool
}

func (w *work) pods(pod *corev1.Pod) simtest.Pod {
	if pod.Spec.RestartPolicy == corev1.RestartPolicyAlways {
		return simtest.Pod{}
	}
	return simtest.Pod{Run: func(context.Context, client.Client) error {
		w.runs.Add(1)
		if w.fails.Load() {
			return errors.New("no disk")
		}
		return nil
	}}
}

func oneTry(job *batchv1.Job) *batchv1.Job {
	job.Spec.BackoffLimit = ptr.To[int32](0)
	return job
}

func (v *virtual) jobs() (good, failed int) {
	var all batchv1.JobList
	require.NoError(v, v.List(v.Context(), &all))
	for _, job := range all.Items {
		good += int(job.Status.Succeeded)
		failed += int(job.Status.Failed)
	}
	return good, failed
}

func TestAScheduleShowsItsFailuresAndKeepsItsGoodRuns(t *testing.T) {
	for name, ttl := range map[string]*int32{"kept": nil, "with a time to live": ptr.To[int32](0)} {
		t.Run(name, func(t *testing.T) {
			w := &work{}
			inVirtualTime(t, w.pods, func(v *virtual) {
				v.start(keeps(func(_ input, a *app) list {
					job := oneTry(a.Job("-backup"))
					job.Spec.TTLSecondsAfterFinished = ttl
					return list{children.Every("0 * * * *", 3, job)}
				}).Owns(jobs))
				v.pass(2 * time.Hour)
				w.fails.Store(true)
				v.pass(6 * time.Hour)
				good, failed := v.jobs()
				if ttl == nil {
					assert.Equal(v, []int{2, 3}, []int{good, failed})
				} else {
					assert.Zero(v, good+failed)
				}
				assert.Len(v, v.events.WithReason("RunFailed"), 6)
				assert.Contains(v, v.condition("ScheduleFailed").Message, "BackoffLimitExceeded")
				assert.True(v, v.isReady())

				w.fails.Store(false)
				v.pass(time.Hour)
				assert.Zero(v, v.condition("ScheduleFailed"))
				assert.EqualValues(v, 9, w.runs.Load())
			})
		})
	}
}

func TestARunThatHasNotEndedIsNeverPruned(t *testing.T) {
	pending := func(*corev1.Pod) simtest.Pod { return simtest.Pod{StartsAfter: 100 * time.Hour} }
	inVirtualTime(t, pending, func(v *virtual) {
		v.start(keeps(func(_ input, a *app) list {
			return list{children.If(!a.Spec.Paused, children.Every("0 * * * *", 1, a.Job("-backup")))}
		}).Owns(jobs))
		v.pass(3 * time.Hour)
		assert.Contains(v, v.condition(conditions.Ready).Message, "a firing waits")
		v.update(v.app, func() { v.app.Spec.Paused = true })
		v.pass(time.Minute)
		var all batchv1.JobList
		require.NoError(v, v.List(v.Context(), &all))
		assert.Len(v, all.Items, 1)
	})
}

func TestAJobThatEndsWhileTheOperatorIsDownRunsOnce(t *testing.T) {
	for name, form := range map[string]constructor{"Once": children.Once, "Apply": children.Apply} {
		t.Run(name, func(t *testing.T) {
			w := &work{}
			inVirtualTime(t, w.pods, func(v *virtual) {
				c := controller.For(planOf(migration(form, 6))).Owns(jobs, configMaps)
				v.startAs("", c)
				v.pass(time.Second)
				require.True(v, v.exists(v.app.Job("")))
				v.halt()
				v.pass(10 * time.Minute)
				v.start(c)
				v.pass(11 * time.Minute)
				assert.EqualValues(v, 1, w.runs.Load())
				assert.False(v, v.exists(v.app.Job("")))
				assert.True(v, v.isReady())
			})
		})
	}
}

func TestAFightBacksOffAndEndsWithTheOtherWriter(t *testing.T) {
	inVirtualTime(t, nil, func(v *virtual) {
		v.start(keepsDeployment())
		d, resets := v.app.Deployment(), 0
		for range 3600 / 5 {
			if v.exists(d) && *d.Spec.Replicas != 3 {
				resets++
				v.update(d, func() { d.Spec.Replicas = ptr.To[int32](3) })
			}
			v.pass(5 * time.Second)
		}
		assert.Less(v, resets, 20)
		assert.Equal(v, "FieldContested", v.condition(conditions.Stalled).Reason)
		v.pass(11 * time.Minute)
		assert.True(v, v.isReady())
	})
}

func TestWhatACacheHidesIsStillNoticed(t *testing.T) {
	inVirtualTime(t, nil, func(v *virtual) {
		v.options.Cache.ByObject = map[client.Object]cache.ByObject{secrets: {Label: labels.Set{"cached": "true"}.AsSelector()}}
		c := keeps(func(in input, a *app) list {
			return list{children.Apply(a.Deployment(), children.RollsWith(in.Secret("web-tls"))), children.If(a.Spec.Host == "", children.Apply(secretOf(a, "")))}
		}).Owns(deployments, secrets).Refers(secrets, func(*app) string { return "web-tls" })
		v.start(c)
		certificate, d := secretOf(v.app, "-tls"), v.app.Deployment()
		v.create(certificate)
		v.pass(time.Minute)
		require.True(v, v.exists(d), "it notices a Secret that comes")

		for _, value := range []string{"rotated", "rotated after a restart"} {
			v.pass(time.Hour)
			before := d.Generation
			v.update(certificate, func() { certificate.StringData = map[string]string{"key": value} })
			v.pass(time.Minute)
			v.exists(d)
			assert.Greater(v, d.Generation, before, value)
			v.start(c)
		}

		v.halt()
		v.update(v.app, func() { v.app.Spec.Host = "shop" })
		v.start(c)
		assert.False(v, v.exists(secretOf(v.app, "")), "a hidden child is pruned, also by a new process")
	})
}

func TestPodsInAChainChangeOneByOne(t *testing.T) {
	slow := func(*corev1.Pod) simtest.Pod { return simtest.Pod{StartsAfter: time.Minute} }
	inVirtualTime(t, slow, func(v *virtual) {
		v.start(keeps(func(_ input, a *app) (chain list) {
			var before children.Child
			for i := range 3 {
				before = children.Apply(a.Pod(fmt.Sprint("-", i)), children.AfterReady(before))
				chain = append(chain, before)
			}
			return chain
		}).Owns(&corev1.Pod{}))
		v.pass(5 * time.Minute)
		v.update(v.app, func() { v.app.Spec.Image = "web:2" })
		v.pass(30 * time.Second)
		for _, wanted := range []string{"2 1 1", "2 2 1", "2 2 2"} {
			var tags []string
			for i := range 3 {
				pod := v.app.Pod(fmt.Sprint("-", i))
				v.exists(pod)
				tags = append(tags, strings.TrimPrefix(pod.Spec.Containers[0].Image, "web:"))
			}
			assert.Equal(v, wanted, strings.Join(tags, " "))
			assert.False(v, v.isReady())
			v.pass(time.Minute)
		}
		assert.True(v, v.isReady())
	})
}

func TestAConditionThatIsNoLongerListedGoes(t *testing.T) {
	inVirtualTime(t, nil, func(v *virtual) {
		c := controller.For(func(in input) controller.Decision {
			d := children.Plan(in.Children).Decision(nil)
			if in.Object.Spec.Replicas < 3 {
				d.Conditions = append(d.Conditions, conditions.True("Degraded", "FewReplicas", ""))
			}
			return d
		})
		v.app.Status.Conditions = conditions.Set(nil, conditions.True("Audited", "ByAnother", ""), time.Now())
		require.NoError(v, v.Status().Update(v.Context(), v.app))
		v.start(c)
		assert.Equal(v, metav1.ConditionTrue, v.condition("Degraded").Status)
		v.halt()
		v.update(v.app, func() { v.app.Spec.Replicas = 3 })
		v.start(c)
		assert.Zero(v, v.condition("Degraded"))
		assert.Equal(v, metav1.ConditionTrue, v.condition("Audited").Status, "another writer's condition stays")
	})
}

func TestAnOptionalStepThatFailsLeavesTheOwnerReady(t *testing.T) {
	inVirtualTime(t, nil, func(v *virtual) {
		w := &work{}
		w.fails.Store(true)
		v.start(keeps(func(input, *app) list { return list{children.Step("announce", children.Optional())} }).
			Step("announce", func(ctx context.Context, _ *app) error { return w.pods(&corev1.Pod{}).Run(ctx, nil) }))
		v.pass(time.Hour)
		assert.True(v, v.isReady())
		assert.Contains(v, v.condition(conditions.Ready).Message, "the step announce: no disk")
		assert.Len(v, v.events.WithReason("StepFailed"), 1)
		assert.InDelta(v, 14, w.runs.Load(), 2, "it is tried again, with a back-off")

		w.fails.Store(false)
		v.pass(11 * time.Minute)
		assert.Equal(v, "the children are ready", v.condition(conditions.Ready).Message)
	})
}

func TestAChildThatTheCollectorSparesIsTakenBack(t *testing.T) {
	inVirtualTime(t, nil, func(v *virtual) {
		v.start(controller.For(planOf(database(nil, nil))).Owns(configMaps, secrets, claims))
		// A second owner keeps the collector from deleting this child.
		config := v.app.ConfigMap()
		holder := &corev1.ConfigMap{ObjectMeta: v.app.Meta("-holder")}
		v.create(holder)
		v.update(config, func() {
			config.OwnerReferences = append(config.OwnerReferences, metav1.OwnerReference{APIVersion: "v1", Kind: "ConfigMap", Name: holder.Name, UID: holder.UID})
		})
		v.remove(v.app, metav1.DeletePropagationBackground)
		v.app = asInABackup(v, v.app).(*app)
		v.app.Annotations = nil
		v.create(v.app)
		v.pass(time.Minute)
		assert.True(v, v.isReady())
		v.exists(config)
		assert.True(v, metav1.IsControlledBy(config, v.app))
		assert.Len(v, config.OwnerReferences, 2, "another's reference stays")
	})
}

func TestAKindWhoseCRDComesLater(t *testing.T) {
	monitor := func(a *app) client.Object {
		u := gateway(a, map[string]any{"size": 1})
		u.SetAPIVersion("later.example.com/v1")
		return u
	}
	f := newFixture(t, func(in input) list {
		referred := monitor(in.Object)
		config := in.Object.ConfigMap()
		config.Data["referred"] = fmt.Sprint(in.Referred("web", referred))
		return list{children.Apply(config), children.Apply(monitor(in.Object), children.Optional(), children.ReadyAtOnce())}
	})
	f.controller.Refers(monitor(&app{}), func(*app) string { return "web" })
	f.start(configMaps, monitor(&app{}))
	assert.Contains(t, f.await("ChildrenReady"), "does not serve the kind Gateway")

	raw, err := os.ReadFile("testdata/crds.yaml")
	require.NoError(t, err)
	first, _, _ := strings.Cut(strings.ReplaceAll(string(raw), "test.settle.settle.github.io", "later.example.com"), "\n---")
	crd := testenv.Object(t, "", first)
	f.create(crd)
	t.Cleanup(func() {
		f.halt()
		assert.NoError(t, f.client.Delete(context.Background(), crd))
	})
	f.awaitThat("the child is made, and the reference found", func() bool { return live(f, f.app.ConfigMap()).Data["referred"] == "true" })
	f.patch(monitor(f.app), `{"spec":{"size":2}}`)
	f.awaitThat("it is watched", func() bool { return len(f.events.WithReason("DriftCorrected")) == 1 })
}
