package adapter

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/internal/driver"
	"github.com/settle/settle/statemachine/internal/kube"
	"github.com/settle/settle/statemachine/internal/pass"
)

// maxRereads bounds the attempts at a live observation of an object that keeps changing.
const maxRereads = 5

var errForeign = errors.New("the object does not match the selector")

// objectHost makes the requests of one pass.
type objectHost[T client.Object, O, R any] struct {
	Target[T]
	r   *Reconciler[T, O, R]
	key client.ObjectKey
	run driver.Run[O, R]

	fromCaller  bool // Object came from the caller, in place of a cached read
	hasObject   bool // Object has been given or read
	gone        bool
	foreign     bool // the selector does not match
	hasState    bool // state is known
	state       statemachine.State
	madeRequest bool // the pass made a request of its own
	handedOut   bool // the program's Do has been given the Target
	// cachedVersion is what the cache had. It is set only with TrustReplies.
	cachedVersion string
	// secrets holds those that Observe has read in this pass.
	secrets kube.KnownSecrets
}

func (r *Reconciler[T, O, R]) newHost(key client.ObjectKey) *objectHost[T, O, R] {
	h, ok := r.spareHosts.Get().(*objectHost[T, O, R])
	if !ok {
		h = &objectHost[T, O, R]{}
	}
	h.r = r
	h.env = &r.Env
	h.key = key
	return h
}

// recycle keeps a host for another pass, which saves a steady pass a large allocation. One
// whose Target has been handed out is not kept, as something may still hold it.
func (r *Reconciler[T, O, R]) recycle(h *objectHost[T, O, R]) {
	if !h.handedOut {
		*h = objectHost[T, O, R]{}
		r.spareHosts.Put(h)
	}
}

func (h *objectHost[T, O, R]) Observe(ctx context.Context, live bool, o *pass.Observation[O, R]) error {
	from := Reader{Reader: h.r.Client}
	if live {
		from = Reader{Reader: h.r.Live, Live: true, cached: h.r.Client}
		h.madeRequest = true
	}
	failed := true
	defer func() { // so that it runs after a panic too
		// After a failed read, the last version that was read is still good to lock a store on.
		o.StatusRead = failed && h.hasObject && !h.gone && !h.foreign && h.loadStatus(ctx, o) == nil
	}()
	err := h.observeUntilSteady(ctx, from, o)
	failed = err != nil
	return h.withoutSecretValues(err)
}

// withoutSecretValues cleans an error of the program's Observe or Do, which may quote any Secret that they have read.
func (h *objectHost[T, O, R]) withoutSecretValues(err error) error {
	if err == nil {
		return nil
	}
	var all kube.KnownSecrets
	all.NoteAll(&h.secrets)
	if h.handedOut {
		all.NoteAll(&h.cached.secrets)
		all.NoteAll(&h.live.secrets)
	}
	return all.Hide(kube.WithoutSecretValues(err, nil))
}

// observeUntilSteady observes once, or with Reread until the object has stayed the same meanwhile.
func (h *objectHost[T, O, R]) observeUntilSteady(ctx context.Context, from Reader, o *pass.Observation[O, R]) error {
	if !h.hasObjectFor(from) {
		if err := h.read(ctx, from); err != nil {
			return err
		}
	}
	for range maxRereads {
		if err := h.observe(ctx, from, o); err != nil {
			return err
		}
		if !from.Live || !h.r.Reread || h.gone {
			return nil
		}
		uid := h.Object.GetUID()
		version := h.Object.GetResourceVersion()
		if err := h.read(ctx, from); err != nil {
			return err
		}
		if uid == h.Object.GetUID() && version == h.Object.GetResourceVersion() {
			return nil
		}
	}
	return fmt.Errorf("the object changed during each of %d attempts to read it", maxRereads)
}

// hasObjectFor reports whether the object at hand is as good as one that the reader would give.
func (h *objectHost[T, O, R]) hasObjectFor(from Reader) bool {
	if from.Live {
		return h.isConfirmed()
	}
	return h.fromCaller
}

func (h *objectHost[T, O, R]) read(ctx context.Context, from Reader) error {
	obj := h.r.newObject()
	err := from.Get(ctx, h.key, obj)
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	h.Object = obj
	h.gone = err != nil
	h.hasObject = true
	if h.gone {
		h.Object = h.blank()
	}
	if h.r.TrustReplies {
		h.noteRead(from.Live)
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

func (h *objectHost[T, O, R]) observe(ctx context.Context, from Reader, o *pass.Observation[O, R]) (err error) {
	r := h.r
	if h.gone {
		*o = pass.Observation[O, R]{Gone: true}
		if !r.Machine.RunWhenGone {
			return nil
		}
	} else {
		h.foreign = r.Selector != nil && !r.Selector.Matches(labels.Set(h.Object.GetLabels()))
		if h.foreign {
			return errForeign
		}
		if err := h.loadStatus(ctx, o); err != nil {
			return err
		}
	}
	watched := &watchedReader{Reader: from.Reader}
	from.Reader = watched
	o.Observed, err = r.Observe(ctx, from, h.Object)
	h.secrets.NoteAll(&watched.secrets)
	o.OnlyObject = !watched.wasUsed.Load() && r.Children == nil && !r.Reread
	return err
}

func (h *objectHost[T, O, R]) loadStatus(ctx context.Context, o *pass.Observation[O, R]) (err error) {
	obj := h.Object
	o.Status, err = h.r.Load(obj)
	if err != nil && h.r.IgnoreDamage && !errors.Is(err, errSharedAnnotation) {
		o.Status = statemachine.Status[R]{}
		err = nil
	}
	if err != nil {
		if h.r.warned.firstTime(string(obj.GetUID()) + err.Error()) {
			h.send(ctx, statemachine.Event{Warning: true, Reason: "StatusUnreadable", Message: err.Error()})
		}
		return alreadyReported{fmt.Errorf("load the status: %w", err)}
	}
	o.UID = obj.GetUID()
	o.Generation = obj.GetGeneration()
	o.Gone = false
	h.state = o.Status.State
	h.hasState = true
	return nil
}

func (h *objectHost[T, O, R]) Do(ctx context.Context, action statemachine.Action) (value any, err error) {
	if _, query := action.(statemachine.Query); !query {
		h.madeRequest = true
	}
	began := time.Now()
	outcome := "error" // so that a panic counts as one
	defer func() {
		h.r.metrics.action(action, outcome)
		if logger := log.FromContext(ctx).V(1); logger.Enabled() {
			logger.Info("Action", "action", action.String(), "outcome", outcome, "took", time.Since(began))
		}
	}()
	_, common := action.(commonAction)
	switch {
	case h.r.Children != nil && isOfChildren(action):
		err = h.r.Children.do(ctx, h.Object, &h.Target, action)
	case common || h.r.Do == nil:
		err = h.Target.Do(ctx, action)
	default:
		value, err = h.r.Do(ctx, h.handOut(), action)
	}
	if err == nil {
		outcome = "success"
	} else if (statemachine.Outcome{Err: err}).Conflict() {
		outcome = "conflict"
	}
	return value, h.withoutSecretValues(err)
}

// handOut returns the Target for the program's Do.
func (h *objectHost[T, O, R]) handOut() *Target[T] {
	if !h.handedOut {
		h.handedOut = true
		h.cached = &watchedReader{Reader: h.r.Client}
		h.live = &watchedReader{Reader: h.r.Live}
	}
	return &h.Target
}
