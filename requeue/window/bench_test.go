package window_test

import (
	"testing"
	"time"

	"github.com/settle/settle/requeue/window"
)

// BenchmarkLength reports the cost of a long window over that of a one-minute
// window on the same schedule.
func BenchmarkLength(b *testing.B) {
	now := utc(b, "2026-06-01 09:00")
	cost := func(w window.Window) time.Duration {
		start := time.Now()
		for range 20 {
			check(now, w)
		}
		return time.Since(start)
	}
	for _, c := range []struct{ name, schedule, duration string }{
		{"every minute", "* * * * *", "87600h"},
		{"weekdays in a zone", "TZ=Europe/Paris 0 11 * * 1-5", "87600h"},
		{"monthly", "0 9 1 * *", "87600h"},
		{"never", "0 0 30 2 *", "87600h"},
		{"merging without proof", "TZ=Europe/Paris */5 * * * *", "5m"},
	} {
		b.Run(c.name, func(b *testing.B) {
			var short, long time.Duration
			for b.Loop() {
				short += cost(deny(c.schedule, "1m"))
				long += cost(deny(c.schedule, c.duration))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(long)/float64(short), "long/short")
			b.ReportMetric(float64(long)/float64(20*b.N), "ns/long")
		})
	}
}
