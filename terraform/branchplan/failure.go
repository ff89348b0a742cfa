package branchplan

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/settle/settle/conditions"
)

// This file tells from a plan object's status that a plan has failed, and what may be said of it in public.

// These are reasons of tofu-controller's conditions.
const (
	reasonProgressing   = "Progressing"
	reasonInitFailed    = "TFExecInitFailed"
	reasonWebhookFailed = "PostPlanningWebhookFailed"
	reasonNoArtifact    = "ArtifactFailed"
	reasonNoDependency  = "DependencyNotReady"
	reasonRetryLimit    = "RetryLimitReached"
)

// notAboutAPlan holds the reasons for which Ready is False although no plan has failed. Any other reason
// counts as a failure, also one that a later tofu-controller adds.
var notAboutAPlan = [...]string{
	replanReason, reasonProgressing, "DriftDetected", "DriftDetectionFailed",
	"TFExecOutputFailed", "OutputsWritingFailed", "HealthChecksFailed",
}

const (
	// usualWait is how long a plan may wait for Flux or for a dependency before the pull request hears of it.
	usualWait = 5 * time.Minute
	// longestPlan is how long a placeholder may say that a plan is under way.
	longestPlan = time.Hour
)

// failureOf returns the failure of the revision that tofu-controller has tried last, if there is one.
func failureOf(plan *object) (result, bool) {
	ready := conditionOf(plan, conditions.Ready)
	if ready.status == "False" && !slices.Contains(notAboutAPlan[:], ready.reason) && !isWaiting(plan) {
		return failure(plan, ready), true
	}
	attempted := attemptedRevision(plan)
	if attempted == "" {
		return result{}, false // A request has cleared the revision, so the other conditions are out of date.
	}
	// A webhook's refusal sets lastPlannedRevision, and saves no plan. The retry then only looks for drift,
	// and overwrites Ready. So the refusal lives on in Plan alone.
	refusal := conditionOf(plan, "Plan")
	if refusal.reason == reasonWebhookFailed && plannedRevision(plan) == attempted {
		return failure(plan, refusal), true
	}
	stalled := conditionOf(plan, "Stalled")
	if stalled.status == "True" && stalled.reason == reasonRetryLimit {
		return failure(plan, stalled), true
	}
	return result{}, false
}

// isWaiting reports whether Ready is False for a cause that usually passes by itself. Nearly every new plan
// object waits for Flux to fetch its source, and all do when Flux has lost its files in a restart.
func isWaiting(plan *object) bool {
	reason := conditionOf(plan, conditions.Ready).reason
	attempted := attemptedRevision(plan)
	hasTriedNewRevision := attempted != "" && attempted != plannedRevision(plan)
	return reason == reasonNoDependency || reason == reasonNoArtifact && !hasTriedNewRevision
}

// longWait returns a failure if the plan has been awaited for too long.
func (t *thread) longWait(now time.Time) (result, bool) {
	ready := conditionOf(t.plan, conditions.Ready)
	starts := []time.Time{t.plan.GetCreationTimestamp().Time, t.request.Created}
	if ready.reason != reasonNoArtifact {
		starts = append(starts, ready.since) // For a missing artifact, each retry moves this time.
	}
	waited := now.Sub(slices.MaxFunc(starts, time.Time.Compare))

	if isWaiting(t.plan) && waited >= usualWait {
		return failure(t.plan, ready), true
	}
	// The status says nothing of a runner that never starts, or of a plan object that is suspended.
	if t.placeholder() != 0 && waited >= longestPlan {
		return failure(t.plan, condition{reason: "NoPlanWithinAnHour"}), true
	}
	return result{}, false
}

func failure(plan *object, cause condition) result {
	ref := refOf(plan)
	reason := cmp.Or(cause.reason, "NotReady")
	hint := fmt.Sprintf("%s\n\nThe details may hold secrets, so they stay in the cluster:\nkubectl -n %s describe terraform %s",
		reason, ref.Namespace, ref.Name)
	return result{
		failure:   reason,
		revision:  attemptedRevision(plan),
		plannedAt: field[string](plan, "status", "lastPlanAt"),
		text:      cmp.Or(publicMessage(plan, cause), hint),
	}
}

// isPostedByOriginal reports whether tofu-controller's own planner posts the failures with this reason.
func isPostedByOriginal(reason string) bool {
	return reason == reasonInitFailed || reason == reasonWebhookFailed
}

var (
	urlUser  = regexp.MustCompile(`://[^\s/]*@`)
	urlQuery = regexp.MustCompile(`(://[^\s?]*)\?[^\s"']*`)
)

// publicMessage returns what a pull request may be told of a failure's message. That is nothing if Terraform
// wrote it, because its errors quote variables and the backend's settings, and those may come from Secrets.
// A webhook's refusal is different: its text follows a template that the user wrote for this purpose.
func publicMessage(plan *object, cause condition) string {
	if cause.reason != reasonWebhookFailed {
		return ""
	}
	message := cause.message
	for _, item := range field[[]any](plan, "spec", "webhooks") {
		webhook, _ := item.(map[string]any)
		if address, _ := webhook["url"].(string); strings.Contains(address, "://") {
			message = strings.ReplaceAll(message, address, "[the webhook's URL]")
		}
	}
	message = urlUser.ReplaceAllString(message, "://[hidden]@")
	return urlQuery.ReplaceAllString(message, "$1?[hidden]")
}

// HideFailure edits a plan object, so that the message of a failure in Ready holds only what may be posted.
// Call it on what goes into [Observed], to keep the rest out of recordings.
func HideFailure(plan *unstructured.Unstructured) {
	ready := conditionOf(plan, conditions.Ready)
	for _, item := range field[[]any](plan, "status", "conditions") {
		fields, _ := item.(map[string]any)
		if fields["type"] == conditions.Ready && ready.status == "False" {
			fields["message"] = publicMessage(plan, ready)
		}
	}
}
