package adapter

import (
	"context"
	"errors"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/settle/settle/internal/names"
	"github.com/settle/settle/internal/text"
	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/internal/driver"
)

// sendEvents sends the decisions' events, and a warning for each failure that is new.
func (h *objectHost[T, O, R]) sendEvents(ctx context.Context) {
	for _, e := range h.run.Pass.Events {
		h.send(ctx, e)
	}
	if h.foreign {
		return
	}
	for _, failure := range h.run.NewFailures {
		if errors.As(failure, &alreadyReported{}) {
			continue
		}
		warning := driver.Warning(failure)
		if terminal(failure.Err) {
			warning.Reason = "TerminalError"
		}
		h.send(ctx, warning)
	}
}

// alreadyReported marks an error that has had an event of its own.
type alreadyReported struct{ error }

func (e alreadyReported) Unwrap() error { return e.error }

// send delivers an event about the object of the pass, or logs it if there is no object to attach it to.
func (h *objectHost[T, O, R]) send(ctx context.Context, e statemachine.Event) {
	if h.gone || !h.hasObject {
		log.FromContext(ctx).Info("Event for an object that is gone or unread", "event", e.String())
		return
	}
	h.r.SendEvent(h.Object, e)
}

// SendEvent sends an event about any object at once, cut to the limits of events.k8s.io. It does nothing if
// Events is nil. An event about the object of a pass belongs in the decision instead.
func (env Env) SendEvent(about runtime.Object, e statemachine.Event) {
	if env.Events == nil {
		return
	}
	kind := corev1.EventTypeNormal
	if e.Warning {
		kind = corev1.EventTypeWarning
	}
	if e.Reason == "" {
		e.Reason = "Unspecified"
	}
	// The recorder folds events that differ only in their message, so the action tells them apart.
	action := "Reconcile-" + names.Hash(e.Message, 8)
	env.Events.Eventf(about, nil, kind, text.Cut(e.Reason, 128), action, "%s", text.Cut(e.Message, 1024))
}

// maxWarnings bounds the memory of a warnOnce.
const maxWarnings = 1024

// warnOnce remembers which faults this process has reported. The zero value is ready.
type warnOnce struct {
	mu   sync.Mutex
	sent map[string]bool
}

// firstTime reports whether the fault has yet to be reported.
func (w *warnOnce) firstTime(fault string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.sent[fault] {
		return false
	}
	if w.sent == nil || len(w.sent) >= maxWarnings {
		w.sent = map[string]bool{}
	}
	w.sent[fault] = true
	return true
}
