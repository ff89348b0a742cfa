package faulttest

import (
	"fmt"
	"strings"
)

// FaultKind says what goes wrong at a write.
type FaultKind string

// The kinds of fault. All are tried at each write of the reconciler, and
// StaleKind also at each write of a step.
const (
	// Failed refuses the write with a 503, unapplied.
	Failed FaultKind = "the write fails"
	// LostReply applies the write, returns a timeout, and leaves the caller's
	// object as it was.
	LostReply FaultKind = "the reply is lost"
	// CrashBefore ends the pass instead of the write, and builds a new reconciler.
	CrashBefore FaultKind = "the process crashes before the write"
	// CrashAfter applies the write, ends the pass, and builds a new reconciler.
	CrashAfter FaultKind = "the process crashes after the write"
	// StaleKind holds the cache of the written kind as it was before the write,
	// for the rest of the pass and up to two more for each key.
	StaleKind FaultKind = "the cache of this kind lags behind the write"
	// StaleCache is StaleKind for all kinds at once.
	StaleCache FaultKind = "the whole cache lags behind the write"
)

// Fault is one thing that goes wrong at one write.
type Fault struct {
	Kind FaultKind
	// Number is the write's place in the run, from 1. The steps' writes count.
	Number int
	// Write reads like "patch Deployment/status web". A generated name is shown
	// as its prefix and a star.
	Write string
	// ByStep is true when a step makes the write, rather than the reconciler.
	ByStep bool
	// Step is the name of the latest step, or "start" before the first.
	Step string
}

// String describes the fault for people; the wording may change.
func (f Fault) String() string {
	when := "after"
	if f.ByStep {
		when = "by"
	}
	return fmt.Sprintf("write %d (%s, %s %q): %s", f.Number, f.Write, when, f.Step, f.Kind)
}

// Finding is a fault from which the reconciler did not recover. One of Err and
// Diff is set.
type Finding struct {
	Fault Fault
	// Err says why the run has no end state: it never went quiet, it panicked,
	// or a step failed.
	Err error
	// Diff shows, for people, how the end state differs from the clean run's.
	// The values of a Secret appear as digests.
	Diff string
}

// Report is the result of a sweep.
type Report struct {
	// Writes is how many writes the reconciler makes in a clean run.
	Writes int
	// Tried and Skipped count the faults that were run, and those that
	// Scenario.Skip left out.
	Tried, Skipped int
	// Findings is in the order of the writes, and empty if the sweep passed.
	Findings []Finding
}

// String renders the report for people; the wording may change. Faults with the
// same effect are listed together.
func (r Report) String() string {
	var effects []string
	faults := map[string]string{}
	for _, finding := range r.Findings {
		effect := "the end state differs (-clean +faulty):\n" + finding.Diff
		if finding.Err != nil {
			effect = finding.Err.Error()
		}
		if faults[effect] == "" {
			effects = append(effects, effect)
		}
		faults[effect] += finding.Fault.String() + "\n"
	}
	var text strings.Builder
	fmt.Fprintf(&text, "%d of %d faults broke the reconciler (writes: %d, faults skipped: %d)\n", len(r.Findings), r.Tried, r.Writes, r.Skipped)
	for _, effect := range effects {
		fmt.Fprintf(&text, "\n%s    %s\n", faults[effect], strings.ReplaceAll(strings.TrimSpace(effect), "\n", "\n    "))
	}
	return text.String()
}
