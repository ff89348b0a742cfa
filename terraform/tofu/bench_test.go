package tofu_test

import (
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/terraform/tofu"
)

// onePoll returns a whole pass on the fake client, over a primary with path scope and that many
// pull requests. Its first call creates the copies.
func onePoll(b *testing.B, pullRequests int) func() {
	const ns = "flux-system"
	numbers, clock := make([]int, pullRequests), clocktesting.NewFakeClock(start)
	host := newHost()
	for i := range numbers {
		numbers[i], host.files[i+1] = i+1, []string{"docs/a.md", "infra/main.tf"}
		host.say(i+1, "looks good")
	}
	host.setOpen(numbers...)
	app := terraform(ns, "app", "repo", "path: infra, branchPlanner: {enablePathScope: true}")
	c := fakeClient(secret(ns), gitRepository(ns, "repo"), app)
	r := must(tofu.New(tofu.Options{Env: adapter.Env{Client: c, Live: c, Clock: clock}, Host: host}))
	polls := 0
	return func() {
		clock.Step(time.Minute)
		_, err := r.Reconcile(b.Context(), reconcile.Request{NamespacedName: client.ObjectKeyFromObject(app)})
		require.NoError(b, err)
		polls++
		require.Equal(b, polls, host.count("comments 100"), "each poll reaches the plan objects")
	}
}

// BenchmarkPass reports what 1,000 pull requests cost as a multiple of 100.
func BenchmarkPass(b *testing.B) {
	for _, kind := range []string{"create", "steady"} {
		b.Run(kind, func(b *testing.B) {
			var seconds, bytes [2]float64
			var polls [2]func()
			for b.Loop() {
				for i, n := range []int{100, 1000} {
					if polls[i] == nil || kind == "create" {
						polls[i] = onePoll(b, n)
						if kind == "steady" {
							polls[i]()
						}
					}
					var before, after runtime.MemStats
					runtime.GC()
					runtime.ReadMemStats(&before)
					began := time.Now()
					polls[i]()
					seconds[i] += time.Since(began).Seconds()
					runtime.ReadMemStats(&after)
					bytes[i] += float64(after.TotalAlloc - before.TotalAlloc)
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(seconds[1]/seconds[0], "time-ratio")
			b.ReportMetric(bytes[1]/bytes[0], "memory-ratio")
			b.ReportMetric(1000*seconds[1]/float64(b.N), "ms/1000-PRs")
		})
	}
}
