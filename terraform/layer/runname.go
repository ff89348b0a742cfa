package layer

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/settle/settle/statemachine"
)

// runNamer derives the names of a layer's runs, each from the name of the run before it. So every attempt
// at one step picks the same name, and the server refuses a twin. The formula is a stored format.
type runNamer struct {
	layer string
	uid   types.UID
	// planRun is Report.Run of the last plan. Without it, the names would start over once the status and
	// the runs are lost, and a new plan would overwrite an old one in the datastore, which keys them by name.
	planRun string
}

// after returns the name of a run with that action which follows the named one.
func (n runNamer) after(previous string, action Verb) string {
	// The layer's name and the action are shown in the name. Only the key is hashed, so the action is in it too.
	key := []string{string(n.uid), string(action), previous, clean(n.planRun)}
	return statemachine.DeriveName(n.layer, string(action), key...)
}

// newRunName returns the first name after the last run's that no run has, and that the history does not list.
func newRunName(in *Input, action Verb) string {
	o := &in.Observed
	namer := runNamer{layer: o.Name, uid: in.UID, planRun: o.LastPlan.Run}
	name := namer.after(in.Records.LastRun.Name, action)
	for o.run(name) != nil || inHistory(in.Records.LatestRuns, name) {
		name = namer.after(name, action)
	}
	return name
}

func inHistory(history []RunRecord, name string) bool {
	return slices.ContainsFunc(history, func(entry RunRecord) bool { return entry.Name == name })
}
