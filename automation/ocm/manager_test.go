package ocm_test

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/settle/settle/automation"
	"github.com/settle/settle/internal/testenv"
)

func TestAPolicyWakesEveryAutomationThatNamesIt(t *testing.T) {
	h := newHub(t)
	h.run()
	rerun := newAutomation(h.ns, "rerun", "disabled")
	rerun.SetAnnotations(map[string]string{rerunKey: "true"})
	h.create(newAutomation(h.ns, "a", "once"), newAutomation(h.ns, "b", "everyEvent"), newAutomation(h.ns, "off", "disabled"), rerun)
	h.awaitEvents("PolicyNotFound", 4)

	policy := newPolicy(h.ns, "policy")
	policy.Object["spec"].(tree)["disabled"] = true
	h.create(policy)
	h.awaitEvents("PolicyDisabled", 4)
	h.violate("c1")
	require.Equal(t, []string{"[]"}, h.targets())

	require.NoError(t, h.client.Patch(t.Context(), policy, merge(`{"spec":{"disabled":false}}`)))
	h.awaitJobs(3)
	h.violate("c1", "c2")
	h.awaitJobs(4)
	require.NoError(t, h.client.Delete(t.Context(), policy))
	h.awaitEvents("PolicyNotFound", 8)
	require.Empty(t, h.warnings())
}

// barrier returns once a new automation has been through the controller's one worker.
func (h *hub) barrier(name string) {
	pa := newAutomation(h.ns, name, "disabled")
	pa.Object["spec"].(tree)["policyRef"] = "missing"
	seen := len(h.events.WithReason("PolicyNotFound"))
	h.create(pa)
	h.awaitEvents("PolicyNotFound", seen+1)
}

func TestAnUnchangedAutomationCostsNothingAcrossARestart(t *testing.T) {
	h := newHub(t)
	h.begin("everyEvent", "c1", "c2")
	h.edit(`{"spec":{"delayAfterRunSeconds":10000000000}}`)
	r := h.replica()
	r.settle()
	h.violate("c1")
	r.settle()
	require.Equal(t, []string{"OutOfRange"}, h.warnings())
	before := len(h.events.All())

	var passes lineCounter
	h.opts.Env.Recording = &passes
	for round := range 2 {
		h.clock.Step(time.Second)
		seen := passes.n.Load()
		tap, stop := h.run()
		testenv.Eventually(t, func() error {
			if passes.n.Load() == seen {
				return errors.New("no pass over pa yet")
			}
			return nil
		})
		h.barrier(fmt.Sprint("barrier-", round))
		stop()
		for _, request := range tap.Requests() {
			assert.NotEqual(t, "pa", request.Name, "%s", request)
			assert.False(t, strings.HasPrefix(request.Name, "pa-"), "%s", request)
		}
	}
	for _, e := range h.events.All()[before:] {
		require.NotEqual(t, "pa", e.Name, "%v", e)
	}
}

func TestHoldsOfAnAbsentAutomationAreReleased(t *testing.T) {
	t.Parallel()
	for _, fate := range []string{"deleted", "being deleted", "replaced"} {
		t.Run(fate, func(t *testing.T) {
			h := newHub(t)
			h.begin("once", "c1")
			h.replica().settle()
			job := h.onlyJob()
			job.SetOwnerReferences(nil)
			job.SetFinalizers(append(job.GetFinalizers(), "example.com/other"))
			require.NoError(t, h.client.Update(t.Context(), job))
			if fate == "being deleted" {
				h.edit(`{"metadata":{"finalizers":["example.com/other"]}}`)
			}
			require.NoError(t, h.client.Delete(t.Context(), h.pa()))
			if fate == "replaced" {
				h.create(newAutomation(h.ns, "pa", "disabled"))
			}

			h.run()
			testenv.Eventually(t, func() error {
				if got := fmt.Sprint(h.onlyJob().GetFinalizers()); got != "[example.com/other]" {
					return errors.New("the finalizers are " + got)
				}
				return nil
			})
		})
	}
}

func TestASuccessorsJobIsNotReleased(t *testing.T) {
	h := newHub(t)
	h.create(newPolicy(h.ns, "policy"))
	h.violate("c1")
	h.create(newAutomation(h.ns, "pa", "once"))
	slow, rival := h.replica(), h.replica()
	rival.settle()
	require.NoError(t, h.client.Delete(t.Context(), h.pa()))

	// Just after the live read that finds it gone, the automation returns and launches.
	returned := slow.After(testenv.Match{Verb: "get", Resource: "policyautomations", Skip: 1}, func() {
		assert.NoError(t, h.client.Create(t.Context(), newAutomation(h.ns, "pa", "once")))
		_, err := rival.pass("pa")
		assert.NoError(t, err)
	})
	slow.settle()
	require.True(t, returned.Fired())
	require.Len(t, h.jobs(), 2)
	for _, job := range h.jobs() {
		_, uid := automation.OwnerOf(&job)
		require.Equal(t, uid == h.pa().GetUID(), len(job.GetFinalizers()) == 1)
	}
}

func TestAnotherOperatorsAutomationIsLeftAlone(t *testing.T) {
	h := newHub(t)
	h.begin("once", "c1")
	h.replica().settle()
	h.edit(askRerun)
	h.clock.Step(hold)

	h.opts.Env.Selector = labels.SelectorFromSet(labels.Set{"shard": "b"})
	r := h.replica()
	r.settle()
	require.Empty(t, r.Writes())
	h.edit(`{"metadata":{"labels":{"shard":"b"}}}`)
	r.settle()
	require.Len(t, h.jobs(), 2)
}

func TestOddObjectsWarnAndAffectNoOther(t *testing.T) {
	h := newHub(t)
	h.create(newPolicy(h.ns, "policy"))
	h.violate("c1")
	odd := func(name string, edit func(pa *object, spec, def tree)) *object {
		pa := newAutomation(h.ns, name, "everyEvent")
		edit(pa, pa.Object["spec"].(tree), at(pa, "spec", "automationDef").(tree))
		h.create(pa)
		return pa
	}
	odd("delay", func(_ *object, spec, _ tree) { spec["delayAfterRunSeconds"] = int64(1<<63 - 1) })
	odd("limit", func(_ *object, _, def tree) { def["policyViolationsLimit"] = int64(1<<63 - 1) })
	odd("ledger", func(pa *object, _, _ tree) { pa.SetAnnotations(map[string]string{ledgerKey: "not JSON"}) })
	odd("memory", func(pa *object, _, _ tree) { pa.SetAnnotations(map[string]string{statusKey: "{"}) })
	odd("ref", func(_ *object, spec, _ tree) { spec["policyRef"] = "a/b" })
	odd("large", func(_ *object, _, def tree) { def["extra_vars"] = tree{"blob": strings.Repeat("x", 1<<20)} })
	times := odd("times", func(*object, tree, tree) {})
	require.NoError(t, patchStatus(t.Context(), h.client, times, tree{"clustersWithEvent": tree{
		"c1": tree{"automationStartTime": "yesterday", "eventTime": ""}, "c9": tree{"automationStartTime": "", "eventTime": ""},
	}}))
	h.create(newAutomation(h.ns, "pa", "everyEvent"))

	_, stop := h.run()
	h.awaitEvents("Watching", 6)
	h.awaitEvents("PolicyNotFound", 1)
	h.awaitEvents("CannotBuildJob", 1)
	stop()
	var warned []string
	for _, e := range h.events.All() {
		if e.Type == "Warning" {
			warned = append(warned, e.Name+": "+e.Reason)
		}
	}
	require.ElementsMatch(t, []string{"delay: OutOfRange", "limit: OutOfRange", "ledger: LedgerDamaged", "times: EntriesDamaged", "large: CannotBuildJob"}, warned)
	require.Len(t, h.jobs(), 6)
	require.Equal(t, at(h.pa(), "status"), at(h.get(times), "status"))
}

// The schemas refuse these values, so they are tried on a client that has none.
func TestValuesOfTheWrongTypeLaunchNothing(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct{ spec, want string }{
		{`{"automationDef":{"extra_vars":["hunter2"]}}`, "spec.automationDef.extra_vars is not an object"},
		{`{"automationDef":{"extra_vars":"hunter2"}}`, "spec.automationDef.extra_vars is not an object"},
		{`{"automationDef":{"jobTtl":1.5}}`, "spec.automationDef.jobTtl is not an integer"},
		{`{"automationDef":{"jobTtl":-1e30}}`, "spec.automationDef.jobTtl is negative"},
		{`{"automationDef":{"name":7}}`, "automationDef.name"},
		{`{"delayAfterRunSeconds":"10"}`, "spec.delayAfterRunSeconds is not an integer"},
		{`{"mode":"scan"}`, `spec.mode "scan"`},
	} {
		t.Run(tt.spec, func(t *testing.T) {
			h := hubOn(t, newFakeClient(), "ns")
			h.begin("once", "c1")
			h.edit(`{"spec":` + tt.spec + `}`)
			r := h.replicaOn(h.client)
			r.settle()
			r.settle()
			require.Empty(t, h.jobs())
			require.Len(t, h.events.All(), 1)
			event := h.events.All()[0]
			require.Equal(t, "Warning", event.Type)
			require.Contains(t, event.Note, tt.want)
			require.NotContains(t, event.Note, "hunter2")
		})
	}
}

func TestNumbersBeyond64BitsSaturate(t *testing.T) {
	t.Parallel()
	h := hubOn(t, newFakeClient(), "ns")
	h.begin("everyEvent", "c1")
	h.edit(`{"spec":{"delayAfterRunSeconds":1e30}}`)
	r := h.replicaOn(h.client)
	r.settle()
	h.violate()
	h.clock.Step(hold)
	require.Greater(t, r.settle(), 290*365*24*time.Hour)
	require.Equal(t, []string{"OutOfRange"}, h.warnings())
}

// lineCounter counts the recorded decisions about "pa".
type lineCounter struct{ n atomic.Int64 }

func (c *lineCounter) Write(line []byte) (int, error) {
	if strings.Contains(string(line), `/pa"`) {
		c.n.Add(1)
	}
	return len(line), nil
}
