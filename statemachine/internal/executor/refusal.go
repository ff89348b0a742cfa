package executor

import (
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/internal/text"
	"github.com/settle/settle/requeue"
	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/internal/family"
	"github.com/settle/settle/statemachine/internal/kube"
)

// This file tells a write that is worth repeating soon from one that the server will refuse again.

// retryRefused is slow, but not never: a port may become free, and a policy or a CRD may change.
var retryRefused = requeue.Backoff{Base: time.Minute, Max: 10 * time.Minute}

// retryOptional is for any other failure of an optional child.
var retryOptional = requeue.Backoff{Base: 2 * time.Second, Max: retryRefused.Max}

var (
	// immutable must match the end of a cause or its fixed words, since a cause also quotes the value.
	immutable = regexp.MustCompile("(is immutable|may not change once set|cannot change roleRef)$" +
		"|^Forbidden: (updates to statefulset spec|pod updates may not change|spec is immutable|field is immutable)")
	// undeclaredField is how the server answers, with a 500, to an apply that does not fit the schema.
	undeclaredField   = regexp.MustCompile(`failed to create typed patch object|field not declared in schema|expected (string|map)`)
	missingPermission = regexp.MustCompile(`is forbidden: (User "|cannot set (blockOwnerDeletion|an ownerRef))`)
)

// noteFailure remembers a refusal, so that the plan reports it and does not ask again at once. The pass
// retries any other failure by itself. It returns the error without the values of a Secret.
func (r *request) noteFailure(history *attempts, failed attempt, err error) error {
	if errors.Is(err, errSourceChanged) {
		return err // That says nothing about the child.
	}
	isAfterTheApply := errors.As(err, new(afterTheApply))
	err = kube.WithoutSecretValues(err, r.blank())
	status := statusOf(err)
	isConflict := statemachine.Outcome{Err: err}.Conflict()
	setBack := func(retry requeue.Backoff, reason, message string) {
		history.setBack(failed, r.child.present(), r.Now(), retry, reason, message)
	}
	switch {
	case isAfterTheApply:
	case isImmutable(err):
		setBack(retryRefused, family.ReasonImmutable, causesOf(status))
		return err
	case isRefusedAsItIs(err):
		setBack(retryRefused, family.ReasonRefused, causesOf(status))
		return err
	case failed.isOptional && !isConflict:
		// A failing action would turn Ready False.
		setBack(retryOptional, family.ReasonRefused, shorten(err.Error()))
	}
	if isAfterTheApply || isConflict || status.Code == 0 || status.Code >= http.StatusInternalServerError {
		r.child.enter(inDoubt)
	}
	return err
}

// statusOf returns the zero Status for an error that is not the server's.
func statusOf(err error) metav1.Status {
	var refusal *apierrors.StatusError
	if !errors.As(err, &refusal) {
		return metav1.Status{}
	}
	return refusal.ErrStatus
}

func isRefusedAsItIs(err error) bool {
	status := statusOf(err)
	switch status.Code {
	case http.StatusUnprocessableEntity, http.StatusBadRequest, http.StatusRequestEntityTooLarge:
		return true
	case http.StatusForbidden:
		// A quota or a policy is about the child. A missing permission is the operator's own fault.
		return !missingPermission.MatchString(status.Message) && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
	}
	return undeclaredField.MatchString(status.Message)
}

func isImmutable(err error) bool {
	status := statusOf(err)
	if status.Code != http.StatusUnprocessableEntity || status.Details == nil || len(status.Details.Causes) == 0 {
		return false
	}
	return !slices.ContainsFunc(status.Details.Causes, func(cause metav1.StatusCause) bool { return !immutable.MatchString(cause.Message) })
}

func causesOf(status metav1.Status) string {
	const mostCauses = 3
	if status.Details == nil || len(status.Details.Causes) == 0 {
		return shorten(status.Message)
	}
	var causes []string
	for _, cause := range status.Details.Causes[:min(len(status.Details.Causes), mostCauses)] {
		causes = append(causes, strings.TrimSuffix(cause.Field+": "+shorten(cause.Message), ": "))
	}
	return strings.Join(causes, "; ")
}

// shorten leaves out the middle of a long message, which is a quoted value.
func shorten(message string) string {
	const each = 250
	if len(message) <= 2*each {
		return message
	}
	return text.Cut(message, each) + " ... " + strings.ToValidUTF8(message[len(message)-each:], "")
}
