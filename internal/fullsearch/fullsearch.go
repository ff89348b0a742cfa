// Package fullsearch tells the shipped machines' searches whether `make explore` runs them.
package fullsearch

import "os"

// Enabled reports whether the searches should use their full budgets.
func Enabled() bool { return os.Getenv("SETTLE_EXPLORE") == "full" }

// Pick returns the budget that applies: quick in an ordinary test run, and otherwise full.
func Pick(quick, full int) int {
	if Enabled() {
		return full
	}
	return quick
}
