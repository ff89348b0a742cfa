package branchplan_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	bp "github.com/settle/settle/terraform/branchplan"
)

const (
	// refusedB is the status after the plan of planned, once a webhook has refused the next commit.
	refusedB = "lastPlanAt: '2026-01-02T03:04:05Z', lastPlannedRevision: 'fix@sha1:bbb', lastAttemptedRevision: 'fix@sha1:bbb'"
	refusal  = "{type: Plan, status: 'False', reason: PostPlanningWebhookFailed, message: too dear}"
)

func notReadyWith(reason, message string) string {
	return fmt.Sprintf("lastAttemptedRevision: 'fix@sha1:abc', conditions: [{type: Ready, status: 'False', reason: %s, message: %q}]", reason, message)
}

func TestARefusedCommitGetsTheRefusalAndNotAnEarlierPlan(t *testing.T) {
	for _, ready := range []string{
		"status: 'False', reason: PostPlanningWebhookFailed, message: too dear",
		"status: Unknown, reason: Progressing, message: Initializing",
		"status: 'False', reason: DriftDetected",
		"status: 'False', reason: DriftDetectionFailed",
		"status: 'True', reason: NoDrift",
	} {
		status := refusedB + ", conditions: [" + refusal + ", {type: Ready, " + ready + "}]"
		body := posting{status: status, text: "0 to destroy", id: "plan-fix-abc"}.body()
		require.Regexp(t, "(?s)Planning failed.*fix@sha1:bbb.*too dear", body, ready)
	}
}

func TestAPlanIsPostedOnlyForTheRevisionThatItWasSavedFor(t *testing.T) {
	const commit = "0123456789abcdef0123456789abcdef01234567"
	for revision, id := range map[string]string{
		"fix@sha1:" + commit:              "plan-fix-0123456789",
		"team/fix@sha256:" + commit:       "plan-team/fix-0123456789",
		"refs/pull/7/head@sha1:" + commit: "plan-refs/pull/7/head-0123456789",
		"fix/" + commit:                   "plan-fix-0123456789",
		commit:                            "plan-0123456789",
		"fix@":                            "plan-fix-",
	} {
		status := fmt.Sprintf("%s, lastPlannedRevision: %[2]q, lastAttemptedRevision: %[2]q", planned, revision)
		require.Contains(t, posting{status: status, text: "A", id: id}.body(), revision)
		require.Empty(t, posting{status: status, text: "A", id: "plan-fix-abc"}.writes(), revision)
	}
}

func TestEveryFailureReplacesThePlaceholderAndKeepsItsDetails(t *testing.T) {
	for _, reason := range []string{
		"TFExecPlanFailed", "TFExecNewFailed", "VarsGenerationFailed", "TemplateGenerationFailed", "SelectWorkspaceFailed",
		"TFExecInitFailed", "ArtifactFailed", "AccessDenied", "LockHeld", "OneOfALaterRelease",
	} {
		p := posting{status: notReadyWith(reason, "bad value hunter2"), annotations: replanned, comments: []bp.Comment{request, placeholder}}
		post := p.writes()[0].(bp.PostResult)
		require.Equal(t, placeholder.ID, post.Replace)
		require.Contains(t, post.Body, reason)
		require.Contains(t, post.Body, "kubectl -n infra describe terraform app-pr-7")
		require.NotContains(t, post.Body, "hunter2")
	}
}

func TestCredentialsInAURLAreNotPosted(t *testing.T) {
	for _, message := range []string{
		`the module "git::https://ci:hunter2@git.example/mod?sshkey=hunter2" is denied`,
		"webhook https://policy.example/hunter2 is denied",
	} {
		status := notReadyWith("PostPlanningWebhookFailed", message)
		body := posting{spec: "webhooks: [{url: 'https://policy.example/hunter2'}]", status: status}.body()
		require.Contains(t, body, "denied")
		require.NotContains(t, body, "hunter2")
	}
}

func TestEachKindOfFailureIsPostedOnceForARevision(t *testing.T) {
	var p posting
	for range 3 {
		for _, reason := range []string{"TFExecInitFailed", "PostPlanningWebhookFailed", "TFExecPlanFailed"} {
			p.status = notReadyWith(reason, "the text of "+reason)
			if len(p.writes()) > 0 {
				comment := bp.Comment{ID: int64(len(p.comments) + 1), Body: p.body()}
				p.annotations = p.marks()
				p.comments = append(p.comments, comment)
			}
		}
	}
	require.Len(t, p.comments, 3)
}

func TestAWaitIsPostedOnlyOnceItIsLong(t *testing.T) {
	const noArtifact = "conditions: [{type: Ready, status: 'False', reason: ArtifactFailed, lastTransitionTime: '2026-01-02T03:04:59Z'}]"
	for name, c := range map[string]struct {
		status string
		limit  time.Duration
		want   string
	}{
		"for Flux":         {noArtifact, 5 * time.Minute, "ArtifactFailed"},
		"for a dependency": {notReadyWith("DependencyNotReady", "m"), 5 * time.Minute, "DependencyNotReady"},
		"for a runner":     {"conditions: [{type: Ready, status: Unknown, reason: Progressing}]", time.Hour, "NoPlanWithinAnHour"},
	} {
		p := posting{status: c.status, annotations: replanned, comments: []bp.Comment{request, placeholder}}
		p.now = requested.Add(c.limit - time.Second)
		require.Empty(t, p.writes(), name)
		p.now = requested.Add(c.limit)
		require.Contains(t, p.body(), c.want, name)
	}

	hasPlan := posting{status: planned, text: "A", now: requested.Add(24 * time.Hour)}
	hasPlan.annotations = hasPlan.marks()
	hasPlan.status += ", " + noArtifact
	require.Empty(t, hasPlan.writes(), "a revision that has its plan waits for nothing")
}

func TestAFailureThatRanOutOfRetriesIsPosted(t *testing.T) {
	const gaveUp = "conditions: [{type: Ready, status: Unknown, reason: Progressing}, {type: Stalled, status: 'True', reason: RetryLimitReached}]"
	require.Contains(t, posting{status: "lastAttemptedRevision: a, " + gaveUp}.body(), "RetryLimitReached")
	require.Empty(t, posting{status: gaveUp}.writes(), "a request has cleared the revision")
}

func TestStoredFormOfAPostedFailure(t *testing.T) {
	p := posting{status: notReadyWith("TFExecPlanFailed", "m")}
	requireYAML(t, stored("posted-failure.yaml"), tree{"marker": p.marker(), "annotations": p.writes()[1].(bp.MarkPosted).Annotations})
}

func TestARefusalThatWasStoredWithoutItsReasonIsNotPostedAgain(t *testing.T) {
	earlier := posting{status: notReadyWith("TFExecInitFailed", "too dear")}
	p := posting{
		status:      notReadyWith("PostPlanningWebhookFailed", "too dear"),
		annotations: earlier.marks(), comments: []bp.Comment{{ID: 5, Body: earlier.marker() + "\ntoo dear"}},
	}
	require.Empty(t, p.writes())
}
