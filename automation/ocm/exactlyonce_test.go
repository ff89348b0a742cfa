package ocm_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/automation"
	"github.com/settle/settle/internal/testenv"
)

var createJob = testenv.Match{Verb: "create", Resource: "ansiblejobs"}

func TestOneJobAfterAFaultAtEachWrite(t *testing.T) {
	t.Parallel()
	faults := map[string]func(*testenv.Tap, testenv.Match) *testenv.Fault{
		"failed": (*testenv.Tap).Fail, "lost reply": (*testenv.Tap).LoseReply, "killed": (*testenv.Tap).Kill,
	}
	// The owner, the job, the entries if any, the commit, and the report.
	writes := map[automation.Kind]int{automation.KindOnce: 4, automation.KindManual: 4, automation.KindEveryEvent: 5}
	for kind, count := range writes {
		for name, inject := range faults {
			for write := range count {
				t.Run(fmt.Sprintf("%s/%s at write %d", kind, name, write+1), func(t *testing.T) {
					h := newHub(t)
					h.trigger(kind, "c1")
					first := h.replica()
					fault := inject(first.Tap, testenv.Match{Verb: "write", Skip: write})
					_, _ = first.pass("pa")
					require.True(t, fault.Fired())

					h.replica().settle()
					require.Equal(t, []string{"[c1]"}, h.targets())
					require.NoError(t, h.spent(kind))
					require.LessOrEqual(t, len(h.events.WithReason("Launched")), 1)
				})
			}
		}
	}
}

func TestOneJobWhenARivalRunsBeforeTheCreate(t *testing.T) {
	eachKind(t, func(h *hub, kind automation.Kind) {
		h.trigger(kind, "c1")
		slow, rival := h.replica(), h.replica()
		overtaken := slow.Before(createJob, func() {
			_, err := rival.pass("pa")
			assert.NoError(h, err)
			// Even a deleted job keeps its name taken.
			assert.NoError(h, h.deleteJobs())
			_, err = rival.pass("pa")
			assert.NoError(h, err)
		})
		slow.settle()
		require.True(h, overtaken.Fired())
		require.NotNil(h, h.onlyJob().GetDeletionTimestamp(), "the job is not the rival's")
		require.NoError(h, h.spent(kind))
		require.Empty(h, h.warnings())
	})
}

func TestOneJobFromTwoManagers(t *testing.T) {
	eachKind(t, func(h *hub, kind automation.Kind) {
		h.begin("disabled", "c1")
		a, stopA := h.run()
		b, stopB := h.run()
		h.awaitEvents("Disabled", 1)
		// Neither may create until both are about to.
		arrived, both := make(chan struct{}, 2), make(chan struct{})
		for _, tap := range []*testenv.Tap{a, b} {
			tap.Before(createJob, func() {
				arrived <- struct{}{}
				select {
				case <-both:
				case <-h.Context().Done():
				}
			})
		}
		if kind == automation.KindManual {
			h.edit(askRerun)
		} else {
			h.edit(`{"spec":{"mode":"` + string(kind) + `"}}`)
		}
		testenv.Eventually(h, func() error {
			if len(arrived) < 2 {
				return fmt.Errorf("%d replicas are about to create", len(arrived))
			}
			return nil
		})
		close(both)
		testenv.Eventually(h, func() error { return h.spent(kind) })
		stopA()
		stopB()
		h.replica().settle()
		require.Equal(h, []string{"[c1]"}, h.targets())
	})
}

func TestOneJobWhenItIsDeletedBeforeTheCommit(t *testing.T) {
	eachKind(t, func(h *hub, kind automation.Kind) {
		h.trigger(kind, "c1")
		first := h.replica()
		first.Kill(createJob)
		_, err := first.pass("pa")
		require.Error(h, err)
		require.NoError(h, h.deleteJobs())

		second := h.replica()
		require.Equal(h, hold, second.settle())
		require.NoError(h, h.spent(kind))
		h.clock.Step(hold - time.Second)
		require.Equal(h, time.Second, second.settle())
		require.NotNil(h, h.onlyJob().GetDeletionTimestamp())

		h.clock.Step(time.Second)
		require.Zero(h, second.settle())
		second.settle()
		require.Empty(h, h.jobs())
	})
}

func TestAnEditDuringALaunchSurvives(t *testing.T) {
	eachKind(t, func(h *hub, kind automation.Kind) {
		h.trigger(kind, "c1")
		r := h.replica()
		for i, moment := range []testenv.Match{createJob, {Verb: "patch", Resource: "policyautomations", Skip: 1}} {
			r.Before(moment, func() {
				assert.NoError(h, h.patch(fmt.Sprintf(`{"metadata":{"labels":{"team":"a"}},"spec":{"automationDef":{"jobTtl":%d}}}`, 5+i)))
			})
		}
		r.settle()
		h.onlyJob()
		require.NoError(h, h.spent(kind))
		require.Equal(h, map[string]string{"team": "a"}, h.pa().GetLabels())
		require.EqualValues(h, 6, at(h.pa(), "spec", "automationDef", "jobTtl"))
		require.Empty(h, h.warnings())
	})
}

func TestAViolationDuringALaunchGoesInTheNextJob(t *testing.T) {
	h := newHub(t)
	h.begin("everyEvent", "c1")
	r := h.replica()
	r.After(createJob, func() { assert.NoError(t, h.setViolations("c1", "c2")) })
	r.settle()
	require.Equal(t, []string{"[c1]", "[c2]"}, h.targets())
}

func TestAModeChangedDuringALaunchIsKept(t *testing.T) {
	h := newHub(t)
	h.begin("once", "c1")
	r := h.replica()
	r.After(createJob, func() { assert.NoError(t, h.patch(`{"spec":{"mode":"everyEvent"}}`)) })
	r.settle()
	require.Equal(t, "everyEvent", at(h.pa(), "spec", "mode"))
}

func TestALostLedgerIsRebuiltFromTheJobs(t *testing.T) {
	h := newHub(t)
	h.trigger(automation.KindManual)
	r := h.replica()
	r.settle()
	h.edit(askRerun)
	r.settle()
	h.clock.Step(hold)
	r.settle()

	h.edit(`{"metadata":{"annotations":{"` + ledgerKey + `":"{\"manual\":"}}}`)
	h.edit(askRerun)
	r.settle()
	require.Equal(t, []string{"[]", "[]", "[]"}, h.targets())
	require.NoError(t, h.spent(automation.KindManual))
	require.Equal(t, []string{"LedgerDamaged"}, h.warnings())
}

func TestGitOpsRestoresOnce(t *testing.T) {
	t.Parallel()
	for keepSpec, want := range map[bool]int{false: 4, true: 1} {
		t.Run(fmt.Sprint("KeepSpec ", keepSpec), func(t *testing.T) {
			h := newHub(t)
			h.opts.Machine.KeepSpec = keepSpec
			h.begin("once", "c1")
			r := h.replica()
			r.settle()
			for range 3 {
				h.edit(`{"spec":{"mode":"once"}}`)
				r.settle()
			}
			require.Len(t, h.jobs(), want)
			if keepSpec {
				require.EqualValues(t, 1, h.pa().GetGeneration())
				h.edit(`{"spec":{"automationDef":{"jobTtl":60}}}`)
				r.settle()
				require.Len(t, h.jobs(), 2)
			}
		})
	}
}

func TestAModeThatAGitOpsToolOwnsLaunchesOnce(t *testing.T) {
	t.Parallel()
	for manager, want := range map[string]int{"kustomize-controller": 1, "argocd-controller": 1, "kubectl": 4} {
		t.Run(manager, func(t *testing.T) {
			h := newHub(t)
			h.create(newPolicy(h.ns, "policy"))
			h.violate("c1")
			r := h.replica()
			for range 4 {
				inGit := client.ApplyConfigurationFromUnstructured(newAutomation(h.ns, "pa", "once"))
				require.NoError(t, h.client.Apply(t.Context(), inGit, client.FieldOwner(manager), client.ForceOwnership))
				r.settle()
			}
			require.Len(t, h.jobs(), want)

			h.edit(`{"spec":{"mode":"disabled"}}`)
			h.edit(`{"spec":{"mode":"once"}}`)
			r.settle()
			require.Len(t, h.jobs(), want+1, "a person can arm it again")
			require.Equal(t, "disabled", at(h.pa(), "spec", "mode"), "the tool no longer owns the mode")
		})
	}
}
