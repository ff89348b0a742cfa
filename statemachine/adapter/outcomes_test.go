package adapter_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle/internal/testenv"
	sm "github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/adapter"
)

func TestOnlyACrashLosesAnOutcome(t *testing.T) {
	for name, c := range map[string]struct {
		arrange  func(*builder)
		deadline time.Duration
		wantErr  string
		// inMemory means that the outcome cannot be stored in the first pass.
		inMemory bool
		failures int
	}{
		"a later action hangs until Timeout": {
			arrange: func(b *builder) { b.Timeout, b.onNotify = time.Minute, hang },
			wantErr: "notify: context deadline exceeded", failures: 1,
		},
		"or until the caller's deadline": {
			arrange: func(b *builder) { b.onNotify = hang }, deadline: time.Minute,
			wantErr: "notify: context deadline exceeded", failures: 1,
		},
		"the deadline passes between two actions": {
			arrange: func(b *builder) { b.onBuild = func(ctx context.Context) error { <-ctx.Done(); return nil } }, deadline: time.Minute,
			wantErr: "notify: not started: context deadline exceeded",
		},
		"one read fails": {arrange: func(b *builder) { b.onRead = b.failsAfterTheBuild(1, errBusy) }},
		"all reads fail": {arrange: func(b *builder) { b.onRead = b.failsAfterTheBuild(99, errBusy) }, wantErr: "after notify: observe: busy", inMemory: true},
		"the read hangs": {
			arrange: func(b *builder) {
				b.onBuild = func(context.Context) error { b.onRead = hang; return nil }
			}, deadline: time.Minute, wantErr: "after notify: observe", inMemory: true,
		},
		"the store fails": {
			arrange: func(b *builder) { b.onWrite = b.failsAfterTheBuild(1, errRefused) },
			wantErr: "store the status: refused", inMemory: true,
		},
		"the store keeps losing races": {
			arrange: func(b *builder) { b.onWrite = b.failsAfterTheBuild(99, sm.ErrConflict) }, inMemory: true,
		},
		"the store's reply is lost": {
			arrange: func(b *builder) { b.loseReply, b.onNotify = true, b.failsAfterTheBuild(1, errRefused) },
			wantErr: "store the status: refused", failures: 1,
		},
		"neither read nor store works": {
			arrange: func(b *builder) {
				b.onRead, b.onWrite = b.failsAfterTheBuild(99, errBusy), b.failsAfterTheBuild(99, errRefused)
				b.onNotify = b.failsAfterTheBuild(1, errRefused)
			}, wantErr: `after notify failed with "refused"`, inMemory: true, failures: 1,
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b := newBuilder(t)
				c.arrange(b)
				ctx := t.Context()
				if c.deadline > 0 {
					var cancel context.CancelFunc
					ctx, cancel = context.WithTimeout(ctx, c.deadline)
					defer cancel()
				}
				_, err := b.pass(ctx)
				if c.wantErr == "" {
					assert.NoError(t, err)
				} else {
					assert.ErrorContains(t, err, c.wantErr)
				}
				assert.Equal(t, c.inMemory, b.stored().Records.Build == 0)

				b.onBuild, b.onNotify, b.onRead, b.onWrite = nil, nil, nil, nil
				_, err = b.pass(t.Context())
				assert.NoError(t, err)
				assert.Equal(t, 1, b.builds)
				assert.Equal(t, progress{Build: 1, Notified: true, Failures: c.failures}, b.stored().Records, "each outcome counts once")
				assert.Equal(t, "True/Built/", b.ready())
			})
		})
	}
}

func TestAnOutcomeThatOnlyTheStateRemembersIsKept(t *testing.T) {
	b := newBuilder(t)
	b.Machine = sm.Machine[*corev1.ConfigMap, progress]{Decide: func(in buildInput) sm.Decision {
		if _, built := in.Outcome(own("build")); built || in.State == "Built" {
			return sm.Decision{State: "Built"}
		}
		return actions(own("build"))
	}}
	b.onRead, b.onWrite = b.failsAfterTheBuild(2, errBusy), b.failsAfterTheBuild(2, errRefused)
	for range 3 {
		_, err := b.pass(t.Context())
		require.Error(t, err)
	}
	_, err := b.pass(t.Context())
	require.NoError(t, err)
	assert.Equal(t, 1, b.builds)
	assert.Equal(t, sm.State("Built"), b.stored().State)
}

func TestAStoreThatNeverWorksHoldsBackNoActionThatItDoesNotRecord(t *testing.T) {
	b := newBuilder(t)
	b.Machine = sm.Machine[*corev1.ConfigMap, progress]{Decide: func(buildInput) sm.Decision {
		return sm.Decision{State: "Busy", Actions: []sm.Action{own("build")}}
	}}
	b.onWrite = func(context.Context) error { return errRefused }
	for range 3 {
		_, err := b.pass(t.Context())
		require.ErrorIs(t, err, errRefused)
	}
	assert.Equal(t, 3, b.builds)
	require.Len(t, b.events.All(), 1)
	assert.Equal(t, "store the status: refused", b.events.WithReason("StoreFailed")[0].Note)
}

func TestKeptOutcomesAreForOneUID(t *testing.T) {
	b := newBuilder(t)
	b.onWrite = b.failsAfterTheBuild(1, errRefused)
	_, err := b.pass(t.Context())
	require.Error(t, err)

	namesake := b.object()
	require.NoError(t, b.cluster.Delete(t.Context(), namesake))
	namesake.UID, namesake.ResourceVersion = "second", ""
	require.NoError(t, b.cluster.Create(t.Context(), namesake))
	_, err = b.pass(t.Context())
	require.NoError(t, err)
	assert.Equal(t, 2, b.stored().Records.Build)
}

func TestAPanicIsStoredCountedAndRaisedAgain(t *testing.T) {
	boom := func(context.Context) error { panic("boom") }
	for name, c := range map[string]struct {
		arrange     func(*builder)
		ready, note string
	}{
		"in a later action": {func(b *builder) { b.onNotify = boom }, "False/ActionFailed/notify: panic: boom", "notify: panic: boom"},
		"in a read": {arrange: func(b *builder) {
			b.onBuild = func(context.Context) error { b.onRead = boom; return nil }
		}, ready: "//"},
		"in the decision": {func(b *builder) {
			b.Machine.Decide = func(in buildInput) sm.Decision {
				if len(in.Outcomes) > 0 {
					panic("boom")
				}
				return decideBuild(in)
			}
		}, "//", "the decision: panic: boom"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBuilder(t)
			b.Name = t.Name()
			c.arrange(b)
			assert.PanicsWithValue(t, "boom", func() { _, _ = b.pass(t.Context()) })
			assert.Equal(t, c.note != "", b.stored().Records.Build == 1, "without a read, the outcome waits in memory")
			assert.Equal(t, c.ready, b.ready())
			assert.Equal(t, 1.0, gather(t, b.Name)["settle_passes_total error"])
			if c.note != "" {
				require.Len(t, b.events.All(), 1)
				assert.Equal(t, c.note, b.events.All()[0].Note)
			}
			b.onNotify, b.onRead, b.Machine.Decide = nil, nil, decideBuild
			_, err := b.pass(t.Context())
			require.NoError(t, err)
			assert.Equal(t, 1, b.builds)
		})
	}
}

func TestAStopLetsTheRunningActionFinish(t *testing.T) {
	for name, c := range map[string]struct {
		grace, takes, wantEnd time.Duration
		want                  progress
	}{
		"within the grace": {takes: 3 * time.Second, wantEnd: 3 * time.Second, want: progress{Build: 1}},
		"beyond it":        {takes: time.Hour, wantEnd: 21 * time.Second, want: progress{Failures: 1}},
		"a longer grace":   {grace: 2 * time.Hour, takes: time.Hour, wantEnd: time.Hour, want: progress{Build: 1}},
		"no grace":         {grace: -1, takes: time.Hour, wantEnd: time.Second, want: progress{Failures: 1}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b := newBuilder(t)
				b.StopGrace = c.grace
				b.onNotify = func(context.Context) error { t.Error("an action started after the stop"); return nil }
				b.onBuild = func(ctx context.Context) error {
					select {
					case <-time.After(c.takes):
						return nil
					case <-ctx.Done():
						return ctx.Err()
					}
				}
				b.onWrite = b.failsAfterTheBuild(1, errRefused) // There is no next pass to try again in.
				ctx, stop := context.WithCancel(t.Context())
				time.AfterFunc(time.Second, stop)
				began := time.Now()
				_, err := b.pass(ctx)
				assert.ErrorIs(t, err, context.Canceled)
				assert.Equal(t, c.wantEnd, time.Since(began))
				assert.Equal(t, c.want, b.stored().Records)
				if c.want.Failures == 0 {
					assert.Equal(t, "True/Built/", b.ready(), "a stop is no failure of the object's")
					assert.Empty(t, b.events.All())
				}
			})
		})
	}
}

// The store is refused until the manager stops, and by then the object is waiting out its back-off.
func TestAStoppingManagerStoresWhatIsInMemory(t *testing.T) {
	f := newFixture(t, "Widget", sm.Decision{})
	f.Machine.Record = func(in input, outcomes []sm.Outcome) int64 { return in.Stored + int64(len(outcomes)) }
	f.Machine.Decide = func(in input) sm.Decision {
		if in.Records == 0 {
			return actions(own("build"))
		}
		return sm.Decision{}
	}
	f.Do = func(context.Context, *adapter.Target[object], sm.Action) (any, error) { return nil, nil }
	refusal := f.tap.Fail(testenv.Match{Verb: "patch"})
	started := make(chan struct{})
	stop := testenv.StartManager(t, testenv.Shared(t).Config, manager.Options{}, func(mgr manager.Manager) error {
		_, err := f.Builder(mgr) // It is not completed, so nothing retries.
		if err != nil {
			return err
		}
		return mgr.Add(manager.RunnableFunc(func(context.Context) error { close(started); return nil }))
	})
	<-started
	_, err := f.pass()
	require.True(t, refusal.Fired())
	require.Error(t, err)
	require.Equal(t, 1.0, gather(t, f.Name)["settle_objects "])
	stop()
	assert.Equal(t, int64(1), f.stored().Records)
	assert.NotContains(t, gather(t, f.Name), "settle_objects ", "a stopped manager's objects are not counted")
}

func TestALostRecordFieldIsReported(t *testing.T) {
	type records struct {
		Kept, Forgotten int
		hidden          int
	}
	type home = adapter.Annotation[records]
	for want, c := range map[string]struct {
		records records
		save    func(*records)
	}{
		"Records.hidden":    {records: records{Kept: 1, hidden: 1}, save: func(*records) {}},
		"Records.Forgotten": {records: records{Kept: 1, Forgotten: 1}, save: func(r *records) { r.Forgotten = 0 }},
		"":                  {records: records{Kept: 7}, save: func(r *records) { r.Kept = 5 }},
	} {
		b := newBuilder(t)
		r := &adapter.Reconciler[*corev1.ConfigMap, *corev1.ConfigMap, records]{
			Env: b.Env,
			Machine: sm.Machine[*corev1.ConfigMap, records]{
				Record: func(sm.Input[*corev1.ConfigMap, records], []sm.Outcome) records { return c.records },
				Decide: func(sm.Input[*corev1.ConfigMap, records]) sm.Decision { return sm.Decision{} },
			},
			Load: func(cm *corev1.ConfigMap) (sm.Status[records], error) { return home("").Load(cm) },
			Save: func(cm *corev1.ConfigMap, s sm.Status[records]) error {
				c.save(&s.Records)
				return home("").Save(cm, s)
			},
		}
		for range 2 {
			var cm corev1.ConfigMap
			require.NoError(t, b.cluster.Get(t.Context(), buildKey, &cm))
			_, err := r.ReconcileObject(t.Context(), &cm)
			require.NoError(t, err)
		}
		if want == "" {
			assert.Empty(t, b.events.All(), "a value that Save only changes is not lost")
			continue
		}
		require.Len(t, b.events.All(), 1)
		assert.Contains(t, b.events.WithReason("RecordLost")[0].Note, want+" does not come back")
	}
}
