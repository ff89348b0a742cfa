// Package fullsearch connects the shipped machines' searches to `make explore`.
package fullsearch

import (
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/settle/settle/statemachine/explore"
)

// Enabled reports whether the searches should use their full budgets.
func Enabled() bool { return os.Getenv("SETTLE_EXPLORE") == "full" }

// Interruptions is a budget of the faults that must not lose an outcome.
func Interruptions() explore.Budget {
	if Enabled() {
		return explore.Budget{Stops: 1, FailedReads: 2, FailedWrites: 1}
	}
	return explore.Budget{Stops: 1, FailedReads: 1}
}

// Check searches the models and fails the test unless each search is complete and finds nothing.
// With full budgets it prints their sum as the machine's row, so call it once a machine.
func Check[W comparable, O, R any](t *testing.T, machine string, models ...explore.Model[W, O, R]) {
	t.Helper()
	var sum explore.Result
	verdict := "complete"
	for i, m := range models {
		result, err := explore.Search(m)
		t.Logf("model %d: %d states", i+1, result.States)
		sum.States += result.States
		sum.Elapsed += result.Elapsed
		if err != nil {
			t.Errorf("model %d: %v", i+1, err)
			verdict = "violated"
			if errors.Is(err, explore.ErrTruncated) {
				verdict = "truncated"
			}
			break
		}
	}
	if Enabled() {
		fmt.Printf("row: %-10s %9d states %6.1f s  %s\n", machine, sum.States, sum.Elapsed.Seconds(), verdict)
	}
}
