package faulttest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const (
	defaultMaxPasses = 100
	maxTimersPerWait = 10_000
	// quickRetries is how often a failing key is retried before time must pass.
	quickRetries = 3
	maxBackoff   = 1000 * time.Second
	// staleRounds is how many rounds of passes a lagging cache lasts at most.
	staleRounds = 2
)

// outcome is what a run did.
type outcome struct {
	writes []Fault // each without a Kind
	end    endState
}

func (o outcome) reconcilerWrites() (n int) {
	for _, write := range o.writes {
		if !write.ByStep {
			n++
		}
	}
	return n
}

// run stands in for a controller's work queue, in virtual time.
type run struct {
	Scenario
	cluster *cluster
	process *process
	queue   map[client.ObjectKey]*entry
}

// entry is the queue's memory of one key.
type entry struct {
	due     time.Time // zero: not before an event
	retries int
	err     error // of the last pass
}

// play runs the scenario with one fault, or with none for the zero Fault.
func play(ctx context.Context, s Scenario, fault Fault) (out outcome, err error) {
	if err := s.validate(); err != nil {
		return out, err
	}
	r := &run{Scenario: s, cluster: newCluster(s, fault), queue: map[client.ObjectKey]*entry{}}
	if r.Clock == nil {
		r.Clock = clocktesting.NewFakePassiveClock(time.Now())
	}
	defer func() {
		if p := recover(); p != nil {
			err = panicked(p)
		}
		if r.process != nil {
			r.process.kill()
		}
		out.writes = r.cluster.writesSoFar()
	}()
	if err := r.cluster.adoptSeeds(ctx); err != nil {
		return out, err
	}
	r.process = startProcess(ctx, r.cluster)
	if err := r.step(ctx, Step{Name: "start"}); err != nil {
		return out, fmt.Errorf("at the start: %w", err)
	}
	for i, step := range r.Steps {
		step.Name = cmp.Or(step.Name, fmt.Sprintf("step %d", i+1))
		if err := r.step(ctx, step); err != nil {
			return out, fmt.Errorf("at %q: %w", step.Name, err)
		}
		// A later step, such as a delete, could hide that the reconciler never worked.
		if key, err := r.failing(); err != nil && fault == (Fault{}) && !step.MayFail {
			return out, fmt.Errorf("%q still fails after %q (if it should, set Step.MayFail): %w", key.Name, step.Name, err)
		}
	}
	for _, key := range r.keys() {
		if e := r.queue[key]; e.err != nil && !errors.Is(e.err, reconcile.TerminalError(nil)) {
			return out, fmt.Errorf("never goes quiet: %q still fails at the end: %w", key.Name, e.err)
		}
	}
	out.end, err = r.cluster.endState(ctx)
	return out, err
}

// failing returns a key whose last pass failed, and its error.
func (r *run) failing() (client.ObjectKey, error) {
	for _, key := range r.keys() {
		if err := r.queue[key].err; err != nil {
			return key, err
		}
	}
	return client.ObjectKey{}, nil
}

func (r *run) step(ctx context.Context, step Step) error {
	r.cluster.beginStep(step.Name)
	if step.Do != nil {
		if err := step.Do(ctx, &writer{Client: r.Client, cluster: r.cluster}); err != nil {
			return fmt.Errorf("the step failed: %w", err)
		}
	}
	// Waiting alone is no event: only the reconciler's own timers may wake it.
	if err := r.settle(ctx, step.Do != nil || step.Wait == 0); err != nil {
		return err
	}
	end := r.Clock.Now().Add(step.Wait)
	for range maxTimersPerWait + 1 {
		due := r.nextDue()
		if due.IsZero() || due.After(end) {
			r.Clock.SetTime(end)
			return nil
		}
		r.Clock.SetTime(due)
		if err := r.settle(ctx, false); err != nil {
			return err
		}
	}
	return fmt.Errorf("never goes quiet: more than %d timers in a Wait of %v", maxTimersPerWait, step.Wait)
}

// settle runs rounds of passes until nothing is left to do at this instant. In
// a round every key has a pass if there was an event, or else each that is due.
func (r *run) settle(ctx context.Context, event bool) error {
	limit := cmp.Or(r.MaxPasses, defaultMaxPasses)
	stale := 0
	for round := 0; ; round++ {
		if due := r.nextDue(); !event && (due.IsZero() || due.After(r.Clock.Now())) {
			return nil
		}
		if round == limit {
			writes := r.cluster.writesSoFar()
			if len(writes) == 0 {
				return fmt.Errorf("never goes quiet: still busy after %d passes", limit)
			}
			return fmt.Errorf("never goes quiet: still busy after %d passes; the last write was %s", limit, writes[len(writes)-1].Write)
		}
		lagged := r.cluster.lagging()
		changes := r.cluster.changeCount()
		crashed, err := r.round(ctx, event)
		if err != nil {
			return err
		}
		event = crashed || r.cluster.changeCount() != changes
		if lagged {
			stale++
			if stale == staleRounds || !event {
				r.cluster.catchUp()
			}
		}
		// A pass may run at any time while the cache lags, and one follows when
		// it catches up.
		event = event || lagged || r.cluster.lagging()
	}
}

func (r *run) round(ctx context.Context, event bool) (crashed bool, err error) {
	if event {
		if err := r.findKeys(ctx); err != nil {
			return false, err
		}
	}
	for _, key := range r.keys() {
		e := r.queue[key]
		if !event && (e.due.IsZero() || e.due.After(r.Clock.Now())) {
			continue
		}
		hitBefore := r.cluster.faultHit()
		pass, err := r.process.pass(ctx, key)
		if err != nil {
			return false, err
		}
		if err := r.cluster.fatalError(); err != nil {
			return false, err
		}
		if r.process.dead() {
			for _, e := range r.queue {
				*e = entry{}
			}
			r.process = startProcess(ctx, r.cluster)
			return true, nil
		}
		if event {
			e.retries = 0
		}
		e.schedule(pass, r.Clock.Now(), r.cluster.faultHit() && !hitBefore)
	}
	return false, nil
}

// schedule reads a result as controller-runtime does, but shortens the first
// waits to nothing, so that a faulty run keeps to the clean run's timetable.
func (e *entry) schedule(pass passResult, now time.Time, faulted bool) {
	var timer time.Time
	if pass.err == nil && pass.RequeueAfter > 0 {
		timer = now.Add(pass.RequeueAfter)
	}
	switch {
	case errors.Is(pass.failure, reconcile.TerminalError(nil)):
		*e = entry{due: timer, err: pass.failure}
	case pass.failure != nil || pass.Requeue && timer.IsZero(): //nolint:staticcheck // Reconcilers still set it.
		e.due, e.err = now, pass.failure
		if slow := e.retries - quickRetries; slow >= 0 {
			e.due = now.Add(min(time.Second<<min(slow, 10), maxBackoff))
		}
		if !timer.IsZero() && timer.Before(e.due) {
			e.due = timer
		}
		e.retries++
	case !timer.IsZero() && faulted:
		*e = entry{due: now}
	default:
		*e = entry{due: timer}
	}
}

func (r *run) findKeys(ctx context.Context) error {
	keys := slices.Clone(r.Keys)
	if r.For != nil {
		objects, err := r.cluster.listKinds(ctx, r.For)
		if err != nil {
			return err
		}
		for id := range objects {
			keys = append(keys, id.key)
		}
	}
	for _, key := range keys {
		if r.queue[key] == nil {
			r.queue[key] = &entry{}
		}
	}
	return nil
}

func (r *run) keys() []client.ObjectKey {
	return slices.SortedFunc(maps.Keys(r.queue), func(a, b client.ObjectKey) int { return strings.Compare(a.String(), b.String()) })
}

func (r *run) nextDue() (due time.Time) {
	for _, e := range r.queue {
		if !e.due.IsZero() && (due.IsZero() || e.due.Before(due)) {
			due = e.due
		}
	}
	return due
}
