package automation_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/utils/ptr"

	"github.com/settle/settle/automation"
)

// copyOf decodes a policy's status, as a binding does.
func copyOf(compliant string, details ...automation.Detail) (c automation.Copy) {
	status := must(json.Marshal(map[string]any{"compliant": compliant, "details": details}))
	err := json.Unmarshal(status, &c)
	return must(c, err)
}

// fleet returns violating clusters, each with that many templates and 150-byte messages in each.
func fleet(clusters, templates, messages int) ([]string, automation.Evidence) {
	var details []automation.Detail
	for range templates {
		detail := automation.Detail{Compliant: "NonCompliant"}
		for i := range messages {
			detail.History = append(detail.History, automation.HistoryItem{LastTimestamp: ptr.To(at(-i)), Message: fmt.Sprintf("<%0148d>", i)})
		}
		details = append(details, detail)
	}
	status := copyOf("NonCompliant", details...)
	names, evidence := make([]string, clusters), automation.Evidence{Copies: map[string]automation.Copy{}}
	for i := range names {
		names[i] = fmt.Sprintf("cluster-%05d", i)
		evidence.Copies[names[i]] = status
	}
	return names, evidence
}

func TestVariablesAreCopiedExactly(t *testing.T) {
	const context = `"hub_cluster":"","policy_name":"","policy_namespace":"","policy_sets":[],"policy_violations":null,"target_clusters":[]`
	for vars, want := range map[string]string{
		``: ``, ` null `: ``, `{}`: ``,
		`{"a": 9007199254740993, "b": [null, 0.10, 1e400], "c": null}`:                `"a":9007199254740993,"b":[null,0.10,1e400],"c":null,`,
		`{"policy_violations": 1, "target_clusters": ["mine"], "Target_Clusters": 2}`: `"Target_Clusters":2,`,
	} {
		a := sample()
		a.ExtraVars = json.RawMessage(vars)
		job, _, err := automation.NewJob(a, automation.KindOnce, 1, automation.Context{}, now)
		require.NoError(t, err)
		require.Equal(t, "{"+want+context+"}", string(job.Spec.ExtraVars))
		require.Equal(t, vars, string(a.ExtraVars))
		require.EqualValues(t, 86400, job.Spec.TTL)
		require.Empty(t, job.Finalizers)
	}
}

func TestNewJobRefuses(t *testing.T) {
	for want, edit := range map[string]func(*automation.Automation){
		"name is empty":                     func(a *automation.Automation) { a.Template = "" },
		"secret is empty":                   func(a *automation.Automation) { a.Secret = "" },
		"jobTtl is negative":                func(a *automation.Automation) { a.JobTTL = ptr.To[int64](-1) },
		"policyViolationsLimit is negative": func(a *automation.Automation) { a.ViolationsLimit = ptr.To[int64](-1) },
		"extra_vars is not an object":       func(a *automation.Automation) { a.ExtraVars = json.RawMessage(`[1]`) },
		"more than the 1048576 bytes": func(a *automation.Automation) {
			a.ExtraVars = json.RawMessage(`{"a":"` + strings.Repeat("x", 1<<20) + `"}`)
		},
	} {
		a := sample()
		edit(&a)
		_, _, err := automation.NewJob(a, automation.KindOnce, 1, automation.Context{}, now)
		require.ErrorContains(t, err, want)
	}
	_, _, err := automation.NewJob(sample(), "scan", 1, automation.Context{}, now)
	require.ErrorContains(t, err, `"scan"`)
}

func TestSameInputSameBytes(t *testing.T) {
	names, evidence := fleet(6, 1, 2)
	delete(evidence.Copies, names[0])
	a := sample()
	a.ViolationsLimit = ptr.To[int64](2)
	random, jobs := rand.New(rand.NewPCG(1, 2)), map[string]bool{}
	for range 20 {
		targets := append(slices.Clone(names), names[3])
		random.Shuffle(len(targets), func(i, j int) { targets[i], targets[j] = targets[j], targets[i] })
		c := automation.NewContext(a, automation.Policy{}, targets, evidence)
		require.Equal(t, names, c.Variables().TargetClusters)
		require.Equal(t, names[1:3], slices.Sorted(maps.Keys(c.Variables().PolicyViolations)))
		job, _, err := automation.NewJob(a, automation.KindEveryEvent, 1, c, now)
		jobs[string(must(json.Marshal(must(job, err))))] = true
	}
	require.Len(t, jobs, 1)
}

func TestViolationsLimit(t *testing.T) {
	names, evidence := fleet(1002, 0, 0)
	for limit, want := range map[*int64]int{nil: 1000, ptr.To[int64](0): 1002, ptr.To[int64](65537): 1002, ptr.To[int64](1): 1} {
		a := sample()
		a.ViolationsLimit = limit
		require.Equal(t, want, len(automation.NewContext(a, automation.Policy{}, names, evidence).Variables().PolicyViolations))
	}
}

func TestViolationMessage(t *testing.T) {
	detail := func(compliant string, messages ...string) automation.Detail {
		d := automation.Detail{Compliant: compliant}
		for _, m := range messages {
			d.History = append(d.History, automation.HistoryItem{Message: m})
		}
		return d
	}
	for _, tt := range []struct {
		want    string
		details []automation.Detail
	}{
		{"bad", []automation.Detail{detail("Compliant", "fine"), detail("NonCompliant"), detail("NonCompliant", "bad", "older"), detail("NonCompliant", "worse")}},
		{"fine", []automation.Detail{detail("Compliant", "fine"), detail("NonCompliant")}},
		{"", []automation.Detail{detail("Pending"), detail("Compliant", "fine")}},
		{"", nil},
	} {
		evidence := automation.Evidence{Copies: map[string]automation.Copy{"c1": copyOf("", tt.details...)}}
		require.Equal(t, tt.want, automation.NewContext(sample(), automation.Policy{}, []string{"c1"}, evidence).Variables().PolicyViolations["c1"].Message)
	}
}

func TestAJobStaysWithinOneMiB(t *testing.T) {
	for _, tt := range []struct {
		name                                   string
		clusters, templates, messages, history int
		cut, dropped                           bool
	}{
		{"it fits", 100, 1, 10, 10, false, false},
		{"histories are cut first", 1000, 1, 10, 1, true, false},
		{"then records are dropped", 1000, 10, 2, 1, true, true},
		{"no history to cut", 1000, 10, 1, 1, false, true},
	} {
		t.Run(tt.name, func(t *testing.T) {
			names, evidence := fleet(tt.clusters, tt.templates, tt.messages)
			c := automation.NewContext(sample(), automation.Policy{}, names, evidence)
			job, omitted, err := automation.NewJob(sample(), automation.KindOnce, 1, c, now)
			require.NoError(t, err)
			require.Equal(t, tt.cut || tt.dropped, omitted != "")
			require.Len(t, c.Variables().PolicyViolations[names[0]].Details[0].History, tt.messages, "the context was changed")

			var got automation.Variables
			require.NoError(t, json.Unmarshal(job.Spec.ExtraVars, &got))
			require.Equal(t, names, got.TargetClusters)
			kept := len(got.PolicyViolations)
			require.Equal(t, tt.dropped, kept < len(names))
			if omitted != "" {
				require.Contains(t, omitted, fmt.Sprintf(" %d records ", len(names)-kept))
			}
			require.Equal(t, names[:kept], slices.Sorted(maps.Keys(got.PolicyViolations)))
			record := got.PolicyViolations[names[0]]
			require.Equal(t, evidence.Copies[names[0]].Details[0].History[:tt.history], record.Details[0].History)
			size := len(must(json.Marshal(job)))
			require.LessOrEqual(t, size, 1<<20)
			if tt.dropped {
				require.Greater(t, size+len(must(json.Marshal(record)))+1024, 1<<20, "another record would have fitted")
			}
		})
	}
}

func TestHasJobFor(t *testing.T) {
	jobs := []automation.AnsibleJob{{}, heldJob(sample(), automation.KindOnce, 1)}
	require.True(t, automation.HasJobForGeneration(jobs, 3))
	require.False(t, automation.HasJobForGeneration(jobs, 0))
	require.False(t, automation.HasJobForGeneration(nil, 3))
	require.True(t, automation.HasJobForResourceVersion(jobs, "70"))
	require.False(t, automation.HasJobForResourceVersion(jobs, "7"))
	require.False(t, automation.HasJobForResourceVersion(jobs, ""))
}

func TestACopyThatHasRecoveredDescribesItsLastViolation(t *testing.T) {
	report := func(at, message string) automation.HistoryItem {
		return automation.HistoryItem{LastTimestamp: ptr.To("2024-05-01T" + at + ":00Z"), Message: message}
	}
	fine := func(history ...automation.HistoryItem) automation.Detail {
		return automation.Detail{Compliant: "Compliant", History: history}
	}
	longAgo := fine(report("02:00", "Compliant; found"), report("01:00", "NonCompliant; old"))
	justNow := fine(report("09:59", "Compliant; mended"), report("09:58", "NonCompliant; new"), report("03:00", "Compliant; found"))
	evidence := automation.Evidence{Copies: map[string]automation.Copy{
		"recovered": copyOf("Compliant", longAgo, justNow),
		"forgetful": copyOf("Pending", fine(report("09:59", "Compliant; found"))),
	}}

	c := automation.NewContext(sample(), automation.Policy{}, []string{"recovered", "forgetful"}, evidence)
	require.Equal(t, []string{"forgetful", "recovered"}, c.Variables().TargetClusters)
	require.Equal(t, map[string]automation.Violation{"recovered": {
		Compliant: "NonCompliant", Message: "NonCompliant; new",
		Details: []automation.Detail{longAgo, {Compliant: "NonCompliant", History: justNow.History[1:]}},
	}}, c.Variables().PolicyViolations)
	require.Equal(t, justNow, evidence.Copies["recovered"].Details[1], "the evidence is not changed")
}
