package tofu_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle/internal/testenv"
	"github.com/settle/settle/statemachine/adapter/untyped"
	"github.com/settle/settle/statemachine/machinetest"
	"github.com/settle/settle/statemachine/simtest"
	"github.com/settle/settle/terraform/branchplan"
	"github.com/settle/settle/terraform/tofu"
)

var postPlans = tofu.Options{Machine: branchplan.Options{PostPlans: true}}

// posting returns a rig that posts plans, in which pull request 7 has its copies.
func posting(t *testing.T) *rig {
	r := newRigWith(t, postPlans)
	r.create(terraform(r.ns, "app", "repo", ""))
	r.poll()
	return r
}

func (r *rig) setStatus(fields string) {
	r.Helper()
	require.NoError(r, r.admin.Status().Patch(r.Context(), r.stub(plan7), mergePatch("status: {"+fields+"}")))
}

func TestEachPlanIsPostedOnce(t *testing.T) {
	r := posting(t)
	var recording bytes.Buffer
	r.opts.Env.Recording = &recording
	r.restart()
	r.create(storedPlan(r.ns, plan7, "a", "1 to add"))
	r.setStatus(plannedStatus("a", start))
	require.Equal(t, []string{"patch " + plan7}, r.poll())
	r.wantQuiet()
	r.wantEvent("ResultPosted", "pull request 7")

	r.setStatus(plannedStatus("a", start.Add(time.Second)))
	r.poll()
	require.Len(t, r.host.bodies(7), 1)

	r.host.say(7, "!replan")
	r.poll()
	r.wantQuiet()
	require.Contains(t, r.host.bodies(7)[2], "under way")
	r.setStatus(plannedStatus("a", start.Add(time.Hour)))
	r.poll()
	require.Contains(t, r.host.bodies(7)[2], "1 to add")
	require.NotContains(t, r.get(plan7).GetAnnotations(), "infra.weave.works/comment-id")

	r.setStatus(failedStatus("b", "no such provider"))
	r.poll()
	r.wantQuiet()
	require.Len(t, r.host.bodies(7), 4)
	require.Contains(t, r.host.bodies(7)[3], "TFExecInitFailed")
	require.NotContains(t, fmt.Sprint(r.host.bodies(7), recording.String()), "no such provider")
	require.Equal(t, "b", r.get(plan7).GetAnnotations()["infra.weave.works/error-revision"])

	differences, err := machinetest.Replay(must(branchplan.New(branchplan.Options{Planner: r.ns, PostPlans: true})), &recording, "branchplan")
	require.NoError(t, err)
	require.Empty(t, differences)
}

// postingTwice returns a rig whose plan is posted, and whose first attempt at that has just arrived too.
func postingTwice(t *testing.T) *rig {
	r := posting(t)
	r.create(storedPlan(r.ns, plan7, "a", "1 to add"))
	r.setStatus(plannedStatus("a", start))
	r.poll()
	r.host.sayAt(7, r.host.bodies(7)[0], r.clock.Now().Add(time.Hour))
	return r
}

func TestAPlanThatArrivesTwiceStaysOnce(t *testing.T) {
	r := postingTwice(t)
	r.poll()
	r.wantQuiet()
	bodies := r.host.bodies(7)
	require.Len(t, bodies, 2)
	require.Contains(t, bodies[0], "1 to add")
	require.NotContains(t, bodies[1], "1 to add")
	require.Len(t, r.events.WithReason("ResultPosted"), 1)
}

func TestAFailedPostIsReportedOnceAndRetriedLessOften(t *testing.T) {
	r := posting(t)
	r.setStatus(failedStatus("a", "no such provider"))
	r.host.failing["post 7"] = errors.New("locked")
	for range 4 {
		require.Empty(t, r.poll())
		r.restart()
	}
	r.wantQuiet()
	r.wantEvent("PostFailed", "locked")
	require.Equal(t, 3, r.host.count("post 7"), "at the first, second and fourth poll")
	require.Regexp(t, `"reason":"PostFailed","message":"[^"]*locked`, r.status("app"))

	r.host.failing["post 7"] = nil
	r.poll()
	r.poll()
	r.wantQuiet()
	require.Len(t, r.host.bodies(7), 1)
	require.NotRegexp(t, "PostFailed|refusals", r.status("app"))
}

func TestAnEarlierPlanIsNotPostedForARefusedCommit(t *testing.T) {
	r := posting(t)
	r.create(storedPlan(r.ns, plan7, "a", "0 to destroy"))
	r.setStatus(plannedStatus("a", start))
	r.poll()
	r.setStatus("lastPlannedRevision: b, lastAttemptedRevision: b, " + readyCondition("False", "PostPlanningWebhookFailed", "too dear"))
	r.host.failing["post 7"] = errors.New("no answer")
	r.poll()
	r.host.failing["post 7"] = nil
	r.setStatus(refusedStatus("b"))
	r.poll()
	r.wantQuiet()
	require.Len(t, r.host.bodies(7), 2)
	require.Regexp(t, "(?s)Revision: `b`.*too dear", r.host.bodies(7)[1])

	r.setStatus(plannedStatus("c", start))
	r.poll()
	require.Len(t, r.host.bodies(7), 2)
	r.wantEvent("PlanUnreadable", `is "plan-a", which is not of the revision "c"`)
}

func TestAFailedPlanAnswersItsRequestWithoutItsDetails(t *testing.T) {
	r := posting(t)
	var recording bytes.Buffer
	r.opts.Env.Recording = &recording
	r.restart()
	r.host.say(7, "!replan")
	r.poll()
	r.setStatus("lastAttemptedRevision: a, " + readyCondition("False", "TFExecPlanFailed", "bad value hunter2"))
	r.poll()
	r.wantQuiet()
	require.Len(t, r.host.bodies(7), 2)
	require.Contains(t, r.host.bodies(7)[1], "TFExecPlanFailed")
	require.NotContains(t, fmt.Sprint(r.host.bodies(7), recording.String(), r.events.All()), "hunter2")

	r.patch("app", "spec: {workspace: blue}")
	require.Equal(t, []string{"update " + plan7}, r.poll())
	require.Contains(t, fmt.Sprint(r.field(plan7, "status")), "hunter2", "the plan object keeps them")
}

func TestPlansAreReadWhereTheRunnerStoresThem(t *testing.T) {
	chunk := func(number, id, text string) *corev1.ConfigMap {
		cm := storedPlan("", plan7, id, text)
		cm.Name += "-" + text
		cm.Annotations = map[string]string{"infra.contrib.fluxcd.io/plan-chunk": number, "savedPlan": "plan-" + id}
		return cm
	}
	unlabelled, otherWorkspace, noText := storedPlan("", plan7, "p", "old"), chunk("0", "p", "blue"), chunk("0", "p", "a")
	unlabelled.Labels, otherWorkspace.Labels["infra.contrib.fluxcd.io/plan-workspace"], noText.Data = nil, "blue", nil
	for name, c := range map[string]struct {
		stored      []*corev1.ConfigMap
		text, fault string
	}{
		"in parts":        {stored: []*corev1.ConfigMap{chunk("1", "p", "a"), chunk("0", "p", "b"), otherWorkspace}, text: "ba"},
		"an older runner": {stored: []*corev1.ConfigMap{unlabelled}, text: "old"},
		"none":            {fault: "stored no readable plan"},
		"a part missing":  {stored: []*corev1.ConfigMap{chunk("0", "p", "a"), chunk("2", "p", "c")}, fault: "does not fit a plan of 2 parts"},
		"a part twice":    {stored: []*corev1.ConfigMap{chunk("0", "p", "a"), chunk("0", "p", "c")}, fault: "does not fit"},
		"no number":       {stored: []*corev1.ConfigMap{chunk("x", "p", "a")}, fault: "does not fit"},
		"two plans":       {stored: []*corev1.ConfigMap{chunk("0", "p", "a"), chunk("1", "q", "b")}, fault: "different plans"},
		"no text":         {stored: []*corev1.ConfigMap{noText}, fault: `lacks the key "tfplan"`},
	} {
		t.Run(name, func(t *testing.T) {
			r := posting(t)
			for _, cm := range c.stored {
				cm.Namespace = r.ns
				r.create(cm)
			}
			r.setStatus(plannedStatus("p", start))
			r.poll()
			r.wantQuiet()
			if c.fault != "" {
				r.wantEvent("PlanUnreadable", c.fault)
				require.Empty(t, r.host.bodies(7))
			} else {
				require.Contains(t, r.host.bodies(7)[0], "```hcl\n"+c.text+"\n```")
			}
		})
	}
}

// newPostingSimulation expects one comment for each of the texts, in that order.
func newPostingSimulation(crdFiles []string, texts ...string) *simulation {
	s := newSimulation(crdFiles, 7)
	s.postsPlans, s.Rules = true, tofu.RulesFor(postPlans)
	s.Others = []func(manager.Manager) error{tofuController{plans: true}.setup}
	// A comment that arrives after its retry is blanked, and so the pull request does not end as it would without the fault.
	s.SkipFaults = []simtest.Fault{simtest.LateWrite}
	s.Finally["one comment for each plan"] = func(context.Context, client.Reader) error {
		var got []string
		for _, body := range s.host.bodies(7) {
			if lines := strings.Split(body, "\n"); body != "!replan" {
				got = append(got, lines[max(len(lines)-3, 0)])
			}
		}
		if fmt.Sprint(got) != fmt.Sprint(texts) {
			return fmt.Errorf("the comments hold %q", got)
		}
		return nil
	}
	return s
}

// afterAResult puts a step off until a result is posted, since only the newest ever is.
func (s *simulation) afterAResult(step simtest.Step) simtest.Step {
	do := step.Do
	step.Do = func(ctx context.Context, c client.Client) error {
		if len(s.host.bodies(7)) == 0 {
			return errors.New("nothing is posted yet")
		}
		return do(ctx, c)
	}
	return step
}

func push(revision string) simtest.Step {
	return simtest.Step{Name: "push " + revision, Do: func(ctx context.Context, c client.Client) error {
		return c.Patch(ctx, untyped.Named(terraformKind, home, plan7), mergePatch("metadata: {annotations: {"+revisionKey+": "+revision+"}}"))
	}}
}

// forgetfulHost hides all comments.
type forgetfulHost struct{ remoteHost }

func (forgetfulHost) Comments(context.Context, tofu.Repository, int) ([]branchplan.Comment, error) {
	return nil, nil
}

func TestSlowSearchReportsAPlanPostedTwice(t *testing.T) {
	crdFiles := testenv.CRDFiles(t, crds...)
	report := simtest.Search(t, func() simtest.Scenario {
		s := newPostingSimulation(crdFiles, "the plan of first")
		s.mutate = func(_ manager.Manager, opts *tofu.Options) { opts.Host = forgetfulHost{opts.Host.(remoteHost)} }
		s.Replay, s.Patience = "lost-reply at 1 POST the git host 1", time.Minute
		return s.Scenario
	})
	require.Contains(t, checksOf(report), "one comment for each plan")
}
