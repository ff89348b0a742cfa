package ocm_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/settle/settle/automation"
	"github.com/settle/settle/automation/ocm"
)

func TestAMistypedRerunIsReportedAndLaunchesNothing(t *testing.T) {
	t.Parallel()
	for _, value := range []string{"True", "yes", "true ", ""} {
		t.Run(value, func(t *testing.T) {
			h := hubOn(t, newFakeClient(), "ns")
			h.begin("disabled", "c1")
			r := h.replicaOn(h.client)
			h.edit(`{"metadata":{"annotations":{"` + rerunKey + `":"` + value + `"}}}`)
			r.settle()
			h.replicaOn(h.client).settle()
			require.Empty(t, h.jobs())
			require.Equal(t, []string{"RerunIgnored"}, h.warnings())
			require.Contains(t, h.events.WithReason("RerunIgnored")[0].Note, `is "`+value+`"`)
			require.Contains(t, h.pa().GetAnnotations(), rerunKey)

			h.edit(`{"metadata":{"annotations":{"` + rerunKey + `":"false"}}}`)
			r.settle()
			require.NotContains(t, h.pa().GetAnnotations()[statusKey], "RerunIgnored")
			require.Empty(t, h.jobs())

			h.edit(askRerun)
			r.settle()
			h.onlyJob()
		})
	}
}

func TestAPassEndsAtItsDeadline(t *testing.T) {
	for timeout, want := range map[time.Duration]time.Duration{0: hold / 3, time.Second: time.Second} {
		synctest.Test(t, func(t *testing.T) {
			c := newFakeClient()
			h := hubOn(t, c, "ns")
			h.opts.PassTimeout = timeout
			h.begin("once", "c1")
			hanging := interceptor.NewClient(c, interceptor.Funcs{
				Create: func(ctx context.Context, _ client.WithWatch, _ client.Object, _ ...client.CreateOption) error {
					<-ctx.Done()
					return ctx.Err()
				},
			})
			began := time.Now()
			_, err := h.replicaOn(hanging).pass("pa")
			require.ErrorIs(t, err, context.DeadlineExceeded)
			require.Equal(t, want, time.Since(began))
		})
	}
}

func TestADeadlineThatCouldOutlastTheHoldIsRefused(t *testing.T) {
	for _, opts := range []ocm.Options{
		{PassTimeout: -1},
		{PassTimeout: 21 * time.Second},
		{PassTimeout: 11 * time.Second, Machine: automation.Options{Hold: 30 * time.Second}},
	} {
		_, err := ocm.New(opts)
		require.ErrorContains(t, err, "a third of Machine.Hold")
	}
}
