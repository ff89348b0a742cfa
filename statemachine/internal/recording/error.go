package recording

import (
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// storedError is an error as far as it survives JSON: its text, the sentinels that it wraps, and the
// API server's reason.
type storedError struct {
	Text   string              `json:"text"`
	Wraps  []string            `json:"wraps,omitempty"`
	Reason metav1.StatusReason `json:"reason,omitempty"`
}

func storeError(err error) *storedError {
	if err == nil {
		return nil
	}
	stored := &storedError{Text: err.Error(), Reason: apierrors.ReasonForError(err)}
	stored.wrap(err)
	return stored
}

// wrap collects the innermost errors, which is where sentinels are.
func (e *storedError) wrap(err error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, inner := range joined.Unwrap() {
			e.wrap(inner)
		}
	} else if inner := errors.Unwrap(err); inner != nil {
		e.wrap(inner)
	} else if err != nil && err.Error() != e.Text {
		e.Wraps = append(e.Wraps, err.Error())
	}
}

func (e *storedError) Error() string { return e.Text }

// Is matches a sentinel by its text.
func (e *storedError) Is(target error) bool {
	return target.Error() == e.Text || slices.Contains(e.Wraps, target.Error())
}

// Status lets apierrors.IsNotFound and its relatives work.
func (e *storedError) Status() metav1.Status {
	return metav1.Status{Status: metav1.StatusFailure, Reason: e.Reason, Message: e.Text}
}
