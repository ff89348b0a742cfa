package faulttest

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/go-logr/logr"
)

// Check runs Sweep, and fails the test on an error or a finding.
func Check(t testing.TB, scenario func() Scenario) {
	t.Helper()
	report, err := Sweep(t.Context(), scenario)
	if err != nil {
		t.Errorf("fault sweep: %v", err)
	}
	if len(report.Findings) > 0 {
		t.Errorf("%s", report)
	} else if err == nil {
		t.Logf("%s", report)
	}
}

// Sweep runs the scenario twice cleanly and then once for each fault, one run
// after another. It calls scenario before each, on the caller's goroutine. The
// reconciler logs to the logger in ctx, if there is one.
//
// What a fault breaks is a Finding. An error means that the sweep cannot
// judge: the Scenario is incomplete, ctx ended, no fault was tried, or the
// clean run fails, makes no write or is not repeatable. The Report then holds
// what was found until then.
func Sweep(ctx context.Context, scenario func() Scenario) (Report, error) {
	if scenario == nil {
		return Report{}, errors.New("the scenario function is nil")
	}
	ctx = logr.NewContext(ctx, logr.FromContextOrDiscard(ctx))
	first := scenario()
	clean, err := baseline(ctx, first, scenario)
	if err != nil {
		return Report{}, err
	}
	report := Report{Writes: clean.reconcilerWrites()}
	for _, fault := range faultsAt(clean.writes) {
		if first.Skip != nil && first.Skip(fault) {
			report.Skipped++
			continue
		}
		got, err := play(ctx, scenario(), fault)
		switch {
		case ctx.Err() != nil:
			return report, ctx.Err()
		case len(got.writes) < fault.Number || got.writes[fault.Number-1].ByStep != fault.ByStep:
			return report, errors.Join(fmt.Errorf("the scenario is not repeatable: a run did not reach write %d (%s)", fault.Number, fault.Write), err)
		}
		report.Tried++
		// A reconciler that ranges over a map may order its writes differently.
		fault.Write = got.writes[fault.Number-1].Write
		if err != nil {
			report.Findings = append(report.Findings, Finding{Fault: fault, Err: err})
		} else if diff := clean.end.diff(got.end); diff != "" {
			report.Findings = append(report.Findings, Finding{Fault: fault, Diff: diff})
		}
	}
	if report.Tried == 0 {
		return report, errors.New("the Scenario's Skip left no fault to try")
	}
	return report, nil
}

// baseline returns the clean run, once it has shown itself fit for comparison.
func baseline(ctx context.Context, first Scenario, scenario func() Scenario) (outcome, error) {
	clean, err := play(ctx, first, Fault{})
	if err != nil {
		return clean, fmt.Errorf("the clean run: %w", err)
	}
	if clean.reconcilerWrites() == 0 {
		return clean, errors.New("the clean run makes no write: check For, Keys and Namespace, and that the reconciler uses the client it is given")
	}
	again, err := play(ctx, scenario(), Fault{})
	if err != nil {
		return clean, fmt.Errorf("the scenario is not repeatable: the second clean run: %w", err)
	}
	if diff := clean.end.diff(again.end); diff != "" {
		return clean, fmt.Errorf("the scenario is not repeatable: start each run afresh, or remove what is random with Normalize (-first +second):\n%s", diff)
	}
	if len(clean.writes) != len(again.writes) {
		return clean, fmt.Errorf("the scenario is not repeatable: one clean run made %d writes and the next %d", len(clean.writes), len(again.writes))
	}
	return clean, nil
}

func faultsAt(writes []Fault) (faults []Fault) {
	for _, fault := range writes {
		for _, fault.Kind = range []FaultKind{Failed, LostReply, CrashBefore, CrashAfter, StaleKind, StaleCache} {
			if !fault.ByStep || fault.Kind == StaleKind {
				faults = append(faults, fault)
			}
		}
	}
	return faults
}
