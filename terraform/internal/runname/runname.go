// Package runname derives the names of a layer's runs. The machine names a new run with it, and the
// binding looks for a run that was created but never recorded.
package runname

import (
	"strings"

	"github.com/settle/settle/statemachine"
)

// Key is what a name depends on besides the action and the previous name. PlanRun is the runner's
// last report of a plan, as it is stored. So only a plan changes the key while it runs, and the new key
// names it: an unrecorded run can always be found without a list.
type Key struct {
	Layer, UID, PlanRun string
}

// After returns the name of a run with that action which follows the named one.
func (k Key) After(previous, action string) string {
	return statemachine.DeriveName(k.Layer, action, k.UID, action, previous, clean(k.PlanRun))
}

// Planned returns the name of the run that made the last plan.
func (k Key) Planned() string {
	run, _, _ := strings.Cut(clean(k.PlanRun), "/")
	return run
}

func clean(s string) string { return strings.TrimSpace(strings.TrimPrefix(s, "\uFEFF")) }
