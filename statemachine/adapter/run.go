package adapter

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle/internal/failedpass"
	"github.com/settle/settle/statemachine/internal/driver"
)

// run makes one pass, unless the object is waiting out a back-off.
func (r *Reconciler[T, O, R]) run(ctx context.Context, h *objectHost[T, O, R]) (result reconcile.Result, err error) {
	trouble := r.troubled.take(h.key)
	defer r.troubled.put(h.key, &trouble)
	if wait := h.remainingPause(ctx, &trouble.backoff); wait > 0 {
		failedpass.Report(ctx, trouble.backoff.pause.cause)
		return reconcile.Result{RequeueAfter: wait}, nil
	}
	result, err = r.drive(ctx, h, &trouble)
	if trouble.memory.HasOutcomes() && errors.Is(ctx.Err(), context.Canceled) {
		// The process is stopping, so there will be no next pass to store them.
		h.run = driver.Run[O, R]{}
		return r.drive(ctx, h, &trouble)
	}
	return result, err
}

func (r *Reconciler[T, O, R]) drive(ctx context.Context, h *objectHost[T, O, R], trouble *trouble[R]) (result reconcile.Result, err error) {
	if r.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, r.Timeout)
		defer cancel()
	}
	h.run.Controller = &r.controller
	h.run.Machine = &r.Machine
	h.run.Host = h
	h.run.Memory = trouble.memory
	h.run.Embedded = h.fromCaller && !r.inAnnotation
	if r.Report != nil {
		h.run.Reporter = h
	}
	if r.Recording != nil {
		h.run.Machine = h.recordedMachine(ctx)
	}
	// This is deferred so that a pass that panics is reported and counted too.
	defer func() { result, err = r.finish(ctx, h, trouble) }()
	h.run.Drive(ctx)
	return result, err
}

// finish reports on a pass that has ended, and works out what Reconcile returns.
func (r *Reconciler[T, O, R]) finish(ctx context.Context, h *objectHost[T, O, R], t *trouble[R]) (reconcile.Result, error) {
	ending := &h.run.Pass.Ending
	if h.foreign {
		ending.Err = nil
	}
	for _, change := range ending.Transitions {
		log.FromContext(ctx).Info("State changed", "from", change.From, "to", change.To, "reason", change.Reason)
		r.metrics.transition(change.From, change.To)
	}
	h.sendEvents(ctx)
	r.metrics.pass(ending.Err != nil, h.madeRequest)
	switch {
	case h.gone || h.foreign:
		r.metrics.forget(h.key)
		if r.Children != nil && r.Children.executor != nil {
			r.Children.executor.Forget(h.key)
		}
	case h.hasState:
		r.metrics.count(h.key, h.state, h.run.Pass.In.Now, &r.controller)
	}

	h.rememberObject()
	t.memory = h.run.Memory
	hasWaited := r.Children.endPass(h.key)
	t.backoff.count(ending, hasWaited)
	delay := t.backoff.next(ending, h.run.Pass.In.Now, r.controller.Clock)
	t.backoff.pauseIfSelfWaking(ending.Err, h.replaced, h.version(), delay, r.controller.Clock)
	noNextPass := delay == 0 && (ending.Err == nil || terminal(ending.Err))
	if h.foreign || h.gone && noNextPass {
		*t = trouble[R]{}
	}
	return toResult(ctx, delay, ending.Err)
}

// toResult never returns a delay beside an error, since controller-runtime would drop the delay.
func toResult(ctx context.Context, delay time.Duration, err error) (reconcile.Result, error) {
	switch {
	case err == nil:
		return reconcile.Result{RequeueAfter: delay}, nil
	case delay > 0:
		log.FromContext(ctx).Error(err, "Pass failed", "nextPassIn", delay)
		failedpass.Report(ctx, err)
		return reconcile.Result{RequeueAfter: delay}, nil
	case !terminal(err) && errors.Is(err, reconcile.TerminalError(nil)):
		// One terminal failure must not cancel the retry of another.
		return reconcile.Result{}, fmt.Errorf("%v", err) //nolint:errorlint // hides the terminal mark on purpose
	}
	return reconcile.Result{}, err
}

// terminal reports whether every failure in err is marked as terminal.
func terminal(err error) bool {
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		return errors.Is(err, reconcile.TerminalError(nil))
	}
	for _, e := range joined.Unwrap() {
		if !terminal(e) {
			return false
		}
	}
	return true
}

// finishAtStop waits for the manager to stop. It then makes a last attempt to store the outcomes that
// are only in memory, and takes this reconciler's objects out of the metrics.
func (r *Reconciler[T, O, R]) finishAtStop(ctx context.Context) error {
	<-ctx.Done()
	for _, key := range r.troubled.withOutcomes() {
		// The context has ended, so this pass starts no action.
		_, err := r.Reconcile(ctx, reconcile.Request{NamespacedName: key})
		if err != nil && !errors.Is(err, context.Canceled) {
			log.FromContext(ctx).Error(err, "Last pass failed", "controller", r.Name, "object", key)
		}
	}
	r.metrics.forgetAll(&r.controller)
	return nil
}
