package driver

import (
	"cmp"
	"context"
	"time"
)

const (
	// A stop usually takes at most defaultStopGrace for the write, and finishTime each for a read and a store. That is
	// under the 30 seconds that a controller-runtime manager, and by default Kubernetes, allow a process to stop
	// in. Each repeat of a slow read or store gets finishTime anew, so it is no hard bound.
	defaultStopGrace = 20 * time.Second
	// finishTime is what a read or a store gets beyond the end of the pass's context.
	finishTime = 4 * time.Second
)

// outlast returns a context with the values of ctx that ends some time after ctx does.
func outlast(ctx context.Context, extra time.Duration) (longer context.Context, release func()) {
	longer, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	stopWatching := context.AfterFunc(ctx, func() {
		timer := time.NewTimer(extra)
		defer timer.Stop()
		select {
		case <-timer.C:
			cancel(context.Cause(ctx))
		case <-longer.Done():
		}
	})
	return longer, func() {
		stopWatching()
		cancel(nil)
	}
}

// withStopGrace returns the context for an action. It has the deadline of ctx, but if ctx is
// cancelled it goes on for the grace.
func withStopGrace(ctx context.Context, grace time.Duration) (actionCtx context.Context, release func()) {
	if grace < 0 {
		return ctx, func() {}
	}
	actionCtx, releaseGrace := outlast(ctx, cmp.Or(grace, defaultStopGrace))
	deadline, hasDeadline := ctx.Deadline()
	if !hasDeadline {
		return actionCtx, releaseGrace
	}
	actionCtx, cancel := context.WithDeadline(actionCtx, deadline)
	return actionCtx, func() {
		cancel()
		releaseGrace()
	}
}

// endedBy returns why the context has ended, or nil. An action's own copy of the deadline can fire
// just before the pass's does, so it also looks at the time.
func endedBy(ctx context.Context) error {
	err := ctx.Err()
	deadline, hasDeadline := ctx.Deadline()
	if err == nil && hasDeadline && !time.Now().Before(deadline) {
		return context.DeadlineExceeded
	}
	return err
}
