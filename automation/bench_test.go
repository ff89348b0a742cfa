package automation_test

import (
	"runtime"
	"testing"
	"time"

	"k8s.io/utils/ptr"

	"github.com/settle/settle/automation"
	"github.com/settle/settle/statemachine"
)

// launchFor returns the four decisions of one everyEvent launch for that many clusters, with no
// limit on records: ask for evidence, build the job, commit it, and find nothing more to do.
func launchFor(b *testing.B, clusters int, records bool) func() {
	names, evidence := fleet(clusters, 1, 10)
	if !records {
		evidence.Copies = nil
	}
	start := given(automation.ModeEveryEvent, names...)
	start.Observed.Automation.ViolationsLimit = ptr.To[int64](0)
	return func() {
		in := start
		in.Outcomes = []statemachine.Outcome{{Action: machine.Decide(in).Actions[0], Value: evidence}}
		in.Observed.Jobs = []automation.AnsibleJob{machine.Decide(in).Actions[0].(automation.Launch).Job}
		writes, a := machine.Decide(in).Actions, &in.Observed.Automation
		a.Entries, a.Ledger = writes[0].(automation.SetEntries).Entries, writes[1].(automation.Commit).Ledger
		if len(machine.Decide(in).Actions) > 0 || len(a.Entries) != clusters {
			b.Fatal("the launch did not finish")
		}
	}
}

// BenchmarkScale reports what 10,000 clusters cost as a multiple of 1,000. The size limit caps the
// work on records, so it also runs without them.
func BenchmarkScale(b *testing.B) {
	b.Run("with records", func(b *testing.B) { compare(b, launchFor(b, 1000, true), launchFor(b, 10000, true)) })
	b.Run("without records", func(b *testing.B) { compare(b, launchFor(b, 1000, false), launchFor(b, 10000, false)) })
}

// compare lets ten small launches take turns with a large one, so that garbage collection and load
// on the machine weigh on both alike.
func compare(b *testing.B, small, large func()) {
	const repeats = 10
	smalls := func() {
		for range repeats {
			small()
		}
	}
	var elapsed [2]time.Duration
	var allocated [2]uint64
	for b.Loop() {
		for i, launch := range []func(){smalls, large} {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			began := time.Now()
			launch()
			elapsed[i] += time.Since(began)
			runtime.ReadMemStats(&after)
			allocated[i] += after.TotalAlloc - before.TotalAlloc
		}
	}
	b.ReportMetric(repeats*float64(elapsed[1])/float64(elapsed[0]), "time-ratio")
	b.ReportMetric(repeats*float64(allocated[1])/float64(allocated[0]), "memory-ratio")
}
