package adapter

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/settle/settle/internal/names"
	"github.com/settle/settle/internal/text"
	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/host"
)

// maxRereads bounds the attempts at a live observation of an object that keeps changing.
const maxRereads = 5

var errForeign = errors.New("the object does not match the selector")

// objectHost is the host.Host of one pass.
type objectHost[T client.Object, O, R any] struct {
	Target[T]
	r   *Reconciler[T, O, R]
	key client.ObjectKey

	given     bool // Object came from the caller, in place of a cached read
	gone      bool
	foreign   bool // the selector does not match
	seen      bool // state is known
	state     statemachine.State
	requested bool // the pass made a request of its own
}

func (h *objectHost[T, O, R]) Observe(ctx context.Context, live bool) (o host.Observation[O, R], err error) {
	from := Reader{Reader: h.r.Client}
	if live {
		from, h.requested = Reader{Reader: h.r.Live, Live: true}, true
	}
	if live || !h.given {
		if err := h.read(ctx, from); err != nil {
			return o, err
		}
	}
	for range maxRereads {
		if err := h.observe(ctx, from, &o); err != nil || !live || !h.r.Reread || h.gone {
			return o, err
		}
		uid, version := h.Object.GetUID(), h.Object.GetResourceVersion()
		if err := h.read(ctx, from); err != nil {
			return o, err
		}
		if uid == h.Object.GetUID() && version == h.Object.GetResourceVersion() {
			return o, nil
		}
	}
	return o, fmt.Errorf("the object changed during each of %d attempts to read it", maxRereads)
}

func (h *objectHost[T, O, R]) read(ctx context.Context, from Reader) error {
	obj := h.r.newObject()
	err := from.Get(ctx, h.key, obj)
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	if h.Object, h.gone = obj, err != nil; h.gone {
		h.Object = h.blank()
	}
	return nil
}

// blank returns an object that has only its kind, namespace and name.
func (h *objectHost[T, O, R]) blank() T {
	obj := h.r.newObject()
	obj.SetNamespace(h.key.Namespace)
	obj.SetName(h.key.Name)
	return obj
}

func (h *objectHost[T, O, R]) observe(ctx context.Context, from Reader, o *host.Observation[O, R]) (err error) {
	r, obj := h.r, h.Object
	if h.gone {
		if *o = (host.Observation[O, R]{Gone: true}); !r.Machine.RunWhenGone {
			return nil
		}
	} else {
		if h.foreign = r.Selector != nil && !r.Selector.Matches(labels.Set(obj.GetLabels())); h.foreign {
			return errForeign
		}
		if o.Status, err = r.Load(obj); err != nil {
			// No event and no status would otherwise tell the object's owner.
			if r.memory.firstTime(string(obj.GetUID()) + err.Error()) {
				h.send(ctx, statemachine.Event{Warning: true, Reason: "StatusUnreadable", Message: err.Error()})
			}
			return fmt.Errorf("load the status: %w", err)
		}
		o.UID, o.Generation = obj.GetUID(), obj.GetGeneration()
		h.state, h.seen = o.Status.State, true
	}
	o.Observed, err = r.Observe(ctx, from, obj)
	return err
}

func (h *objectHost[T, O, R]) Do(ctx context.Context, action statemachine.Action) (value any, err error) {
	if _, query := action.(statemachine.Query); !query {
		h.requested = true
	}
	if _, common := action.(commonAction); common || h.r.Do == nil {
		err = h.Target.Do(ctx, action)
	} else {
		value, err = h.r.Do(ctx, &h.Target, action)
	}
	h.r.memory.action(statemachine.Outcome{Action: action, Err: err})
	return value, err
}

// send delivers an event within the limits of events.k8s.io.
func (h *objectHost[T, O, R]) send(ctx context.Context, e statemachine.Event) {
	if h.gone {
		log.FromContext(ctx).Info("Event for an object that is gone", "event", e.String())
		return
	}
	if h.r.Events == nil {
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
	h.r.Events.Eventf(h.Object, nil, kind, text.Cut(e.Reason, 128), action, "%s", text.Cut(e.Message, 1024))
}
