package ocm_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/settle/settle/automation"
	"github.com/settle/settle/automation/ocm"
	"github.com/settle/settle/internal/golden"
	"github.com/settle/settle/internal/testenv"
	"github.com/settle/settle/statemachine/adapter/untyped"
	"github.com/settle/settle/statemachine/machinetest"
)

func (h *hub) createCopy(ns string, details ...any) {
	h.Helper()
	policy := newPolicy(ns, h.ns+".policy")
	policy.SetLabels(map[string]string{group + "/root-policy": policy.GetName(), group + "/cluster-name": "c1"})
	h.create(policy)
	require.NoError(h, patchStatus(h.Context(), h.client, policy, tree{"compliant": "NonCompliant", "details": details}))
}

func TestTheJobOnTheServer(t *testing.T) {
	h := newHub(t)
	h.begin("once")
	c1, c2 := h.server.Namespace(t), h.server.Namespace(t)
	require.NoError(t, patchStatus(t.Context(), h.client, newPolicy(h.ns, "policy"), tree{
		"placement": []any{tree{"policySet": "b"}, tree{"placement": "p"}, tree{"policySet": "a"}, tree{"policySet": "b"}},
		"status": []any{
			tree{"clustername": "c2", "clusternamespace": c2, "compliant": "NonCompliant"},
			tree{"clustername": "c1", "clusternamespace": c1, "compliant": "NonCompliant"},
			tree{"clustername": "c3", "clusternamespace": c1, "compliant": "Pending"},
		},
	}))
	h.createCopy(c1,
		tree{"compliant": "Compliant", "templateMeta": tree{"name": "t"}, "history": []any{tree{"eventName": "e", "message": "fine"}}},
		tree{"compliant": "NonCompliant", "history": []any{tree{"lastTimestamp": "2024-05-01T09:00:00Z", "message": "{{ 7*7 }} <é>\n"}, tree{}}},
		tree{})
	h.createCopy(h.ns, tree{"compliant": "Pending"}) // in no cluster's namespace
	pa := h.pa()
	pa.Object["spec"].(tree)["automationDef"] = tree{"name": "ticket", "secret": "awx", "jobTtl": int64(0), "policyViolationsLimit": int64(70000),
		"extra_vars": tree{"id": int64(9007199254740993), "none": nil, "deep": []any{tree{"x": nil}, 1.5}, "policy_name": "mine"}}
	require.NoError(t, h.client.Update(t.Context(), pa))

	h.replica().settle()
	job := h.onlyJob()
	spec, err := json.Marshal(job.Object["spec"])
	require.NoError(t, err)
	require.JSONEq(t, `{"job_template_name": "ticket", "tower_auth_secret": "awx", "job_ttl": 0, "extra_vars": {
		"id": 9007199254740993, "none": null, "deep": [{"x": null}, 1.5],
		"target_clusters": ["c1", "c2"], "policy_name": "policy", "policy_namespace": "`+h.ns+`",
		"hub_cluster": "hub.example.com", "policy_sets": ["b", "a"],
		"policy_violations": {"c1": {"compliant": "NonCompliant", "violation_message": "{{ 7*7 }} <é>\n", "details": [
			{"compliant": "Compliant", "history": [{"lastTimestamp": null, "message": "fine"}]},
			{"compliant": "NonCompliant", "history": [{"lastTimestamp": "2024-05-01T09:00:00Z", "message": "{{ 7*7 }} <é>\n"}, {"lastTimestamp": null}]},
			{"compliant": "", "history": null}]}}}}`, string(spec))
	require.Equal(t, int64(9007199254740993), at(job, "spec", "extra_vars", "id"))
	require.Equal(t, at(pa, "spec", "automationDef"), at(h.pa(), "spec", "automationDef"))
	require.Equal(t, []metav1.OwnerReference{{
		APIVersion: "policy.open-cluster-management.io/v1beta1", Kind: "PolicyAutomation", Name: "pa", UID: pa.GetUID(),
		Controller: ptr.To(true), BlockOwnerDeletion: ptr.To(true),
	}}, job.GetOwnerReferences())
	require.Empty(t, h.warnings())
	require.Len(t, h.events.WithReason("Launched"), 1)
}

func TestTheLongestNameLaunches(t *testing.T) {
	h := newHub(t)
	h.create(newPolicy(h.ns, "policy"))
	h.violate("c1")
	r := h.replica()
	for i, name := range []string{strings.Repeat("a", 64), strings.Repeat("a.b", 84) + "c"} {
		h.create(newAutomation(h.ns, name, "once"))
		_, err := r.pass(name)
		require.NoError(t, err)
		require.Len(t, h.jobs(), i+1)
	}
	require.Equal(t, strings.Repeat("a", 52)+"-ffe054fe7a", h.jobs()[1].GetLabels()[nameLabel])
}

func TestAFailedReadCreatesNothing(t *testing.T) {
	t.Parallel()
	for _, read := range []string{"dnses", "copies", "policies", "ansiblejobs"} {
		t.Run(read, func(t *testing.T) {
			h := newHub(t)
			h.begin("once", "c1")
			h.createCopy(h.ns)
			r := h.replica()
			match := testenv.Match{Verb: "get", Resource: read, Times: -1}
			if read == "copies" {
				match.Resource, match.Name = "policies", h.ns+".policy"
			}
			fault := r.Fail(match)
			for range 3 {
				_, err := r.pass("pa")
				require.ErrorIs(t, err, testenv.ErrInjected)
			}
			require.Empty(t, h.jobs())
			require.Equal(t, "once", at(h.pa(), "spec", "mode"))
			if read == "dnses" || read == "copies" {
				require.Equal(t, []string{"ActionFailed"}, h.warnings())
			}

			fault.Remove()
			r.settle()
			require.Equal(t, "hub.example.com", at(h.onlyJob(), "spec", "extra_vars", "hub_cluster"))
			require.Contains(t, at(h.onlyJob(), "spec", "extra_vars", "policy_violations"), "c1")
		})
	}
}

func TestAForbiddenHubLaunchesWithAWarning(t *testing.T) {
	h := newHub(t)
	h.begin("once", "c1")
	rules := slices.DeleteFunc(ocm.Rules(), func(r rbacv1.PolicyRule) bool { return r.Resources[0] == "dnses" })
	h.replicaAs(h.server.UserExpectingForbidden(t, rules)).settle()
	require.Equal(t, "", at(h.onlyJob(), "spec", "extra_vars", "hub_cluster"))
	require.Equal(t, []string{"HubUnknown"}, h.warnings())
}

func TestOffOpenShiftTheHubIsEmpty(t *testing.T) {
	t.Parallel()
	c := interceptor.NewClient(newFakeClient(), interceptor.Funcs{
		Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
			if kind := obj.GetObjectKind().GroupVersionKind(); kind == dnsKind {
				return &meta.NoKindMatchError{GroupKind: kind.GroupKind()}
			}
			return c.Get(ctx, key, obj, opts...)
		},
	})
	h := hubOn(t, c, "ns")
	h.begin("once", "c1")
	h.replicaOn(c).settle()
	require.Equal(t, "", at(h.onlyJob(), "spec", "extra_vars", "hub_cluster"))
	require.Empty(t, h.warnings())
}

func TestSlowTenThousandClusters(t *testing.T) {
	h := newHub(t)
	clusters := make([]string, 10000)
	for i := range clusters {
		clusters[i] = fmt.Sprintf("cluster-%05d", i)
	}
	h.begin("everyEvent", clusters...)
	history := make([]any, 10)
	for i := range history {
		history[i] = tree{"lastTimestamp": "2024-05-01T09:00:00Z", "message": strings.Repeat("m", 150)}
	}
	h.createCopy(h.ns, tree{"compliant": "NonCompliant", "history": history})
	h.edit(`{"spec":{"automationDef":{"policyViolationsLimit":0}}}`)
	tap, _ := h.run()
	entries := tap.After(testenv.Match{Verb: "patch", Subresource: "status"}, func() {})
	commit := tap.After(testenv.Match{Verb: "patch", Subresource: "-", Skip: 1}, func() {})
	// Each of these writes takes the server seconds of processor time, so each gets its own wait.
	h.awaitEvents("ViolationsTruncated", 1)
	for _, write := range []*testenv.Fault{entries, commit} {
		require.Eventually(t, write.Fired, 5*time.Minute, 50*time.Millisecond)
	}
	h.awaitEvents("Watching", 1)

	job := h.onlyJob()
	require.Len(t, at(job, "spec", "extra_vars", "target_clusters"), 10000)
	require.Len(t, at(h.pa(), "status", "clustersWithEvent"), 10000)
	job.SetManagedFields(nil)
	raw, err := json.Marshal(job)
	require.NoError(t, err)
	require.LessOrEqual(t, len(raw), 1<<20)
	require.Greater(t, len(raw), 1<<20-2000, "records were dropped that would have fitted")
	require.Len(t, h.events.WithReason("ViolationsTruncated"), 1)
}

func TestASecondViolationInTheSecondOfTheLaunch(t *testing.T) {
	h := newHub(t)
	h.begin("everyEvent", "c1")
	h.edit(`{"spec":{"delayAfterRunSeconds":2}}`)
	r := h.replica()
	r.settle()
	h.violate()
	r.settle()
	h.violate("c1")
	require.Equal(t, 2*time.Second, r.settle())
	h.onlyJob()

	h.clock.Step(2 * time.Second)
	r.settle()
	require.Equal(t, []string{"[c1]", "[c1]"}, h.targets())

	h.violate()
	h.clock.Step(r.settle())
	r.settle()
	require.Nil(t, at(h.pa(), "status", "clustersWithEvent"))
}

func TestOtherOwnersAreKept(t *testing.T) {
	h := newHub(t)
	h.begin("disabled")
	h.edit(`{"metadata":{"ownerReferences":[
		{"apiVersion":"policy.open-cluster-management.io/v1","kind":"Policy","name":"old","uid":"1"},
		{"apiVersion":"v1","kind":"ConfigMap","name":"app","uid":"2","controller":true}]}}`)
	h.replica().settle()
	require.Equal(t, []metav1.OwnerReference{
		{APIVersion: "v1", Kind: "ConfigMap", Name: "app", UID: "2", Controller: ptr.To(true)},
		{APIVersion: group + "/v1", Kind: "Policy", Name: "policy", UID: h.get(newPolicy(h.ns, "policy")).GetUID(), BlockOwnerDeletion: ptr.To(true)},
	}, h.pa().GetOwnerReferences())
}

func TestTakeoverFromTheOriginal(t *testing.T) {
	eachKind(t, func(h *hub, kind automation.Kind) {
		h.trigger(kind, "c1")
		if kind == automation.KindEveryEvent {
			entry := tree{"automationStartTime": "2024-04-01T10:00:00Z", "eventTime": "2024-04-01T10:00:00Z"}
			require.NoError(h, patchStatus(h.Context(), h.client, h.pa(), tree{"clustersWithEvent": tree{"c1": entry}}))
		}
		pa, job := h.pa(), untyped.Named(jobKind, h.ns, "")
		job.SetGenerateName("pa-" + strings.ToLower(string(kind)) + "-")
		job.SetLabels(map[string]string{nameLabel: "pa"})
		job.SetAnnotations(map[string]string{generationKey: "1", versionKey: pa.GetResourceVersion()})
		job.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(pa, automationKind)})
		h.create(job)

		// The first write fails, and nothing else may then move the version that identifies a rerun.
		r := h.replica()
		r.Fail(testenv.Match{Verb: "write"})
		r.settle()
		require.Equal(h, job.GetName(), h.onlyJob().GetName())
		if kind != automation.KindEveryEvent {
			require.NoError(h, h.spent(kind))
			require.Len(h, h.events.WithReason("TakenOver"), 1)
		}
	})
}

func TestRules(t *testing.T) {
	golden.Check(t, "../../config/rbac/automation.yaml", testenv.RBAC("settle-automation", ocm.Rules()))
}

func TestNewRefusesBadOptions(t *testing.T) {
	_, err := ocm.New(ocm.Options{})
	require.ErrorContains(t, err, "Env.Client")
	_, err = ocm.New(ocm.Options{Machine: automation.Options{Hold: time.Second}})
	require.ErrorContains(t, err, "Options.Hold")
}

func TestRecordedPassesReplay(t *testing.T) {
	h := newHub(t)
	var recording bytes.Buffer
	h.opts.Env.Recording = &recording
	h.begin("everyEvent", "c1")
	h.createCopy(h.ns, tree{"compliant": "NonCompliant", "history": []any{tree{"message": "<bad>"}}})
	h.edit(`{"spec":{"automationDef":{"extra_vars":{"id":9007199254740993,"tag":"<a>"}}}}`)
	r := h.replica()
	r.LoseReply(createJob)
	r.Fail(testenv.Match{Verb: "patch", Subresource: "status"})
	r.settle()
	h.edit(askRerun)
	h.violate()
	r.settle()
	require.NoError(t, h.client.Delete(t.Context(), h.pa()))
	r.settle()

	for _, action := range []string{"SetOwners", "ReadEvidence", "Launch", "SetEntries", "Commit", "Release"} {
		require.Contains(t, recording.String(), "automation."+action)
	}
	machine, err := automation.New(h.opts.Machine)
	require.NoError(t, err)
	differences, err := machinetest.Replay(machine, &recording, "automation")
	require.NoError(t, err)
	require.Empty(t, differences)
}
