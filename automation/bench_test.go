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
func launchFor(b *testing.B, clusters int) func() {
	names, evidence := fleet(clusters, 1, 10)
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

// BenchmarkScale reports what 10,000 clusters cost as a multiple of 1,000. The two take turns, so
// that load on the machine weighs on both.
func BenchmarkScale(b *testing.B) {
	launches := [2]func(){launchFor(b, 1000), launchFor(b, 10000)}
	var elapsed [2]time.Duration
	var allocated [2]uint64
	for b.Loop() {
		for i, launch := range launches {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			began := time.Now()
			launch()
			elapsed[i] += time.Since(began)
			runtime.ReadMemStats(&after)
			allocated[i] += after.TotalAlloc - before.TotalAlloc
		}
	}
	b.ReportMetric(float64(elapsed[1])/float64(elapsed[0]), "time-ratio")
	b.ReportMetric(float64(allocated[1])/float64(allocated[0]), "memory-ratio")
}
