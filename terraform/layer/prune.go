package layer

import (
	"slices"

	"github.com/settle/settle/statemachine"
)

const (
	// firstDeletes bounds a pass's first round of deletes, and every round once a delete has failed.
	firstDeletes = 25
	// backlog is the number of old runs above which later rounds delete half of them. Each round reads
	// all the runs, so rounds of a fixed size would cost the square of their number.
	backlog = 4 * firstDeletes
)

// prune deletes the finished runs that have left the history, oldest first.
func prune(in *Input) []statemachine.Action {
	old, limit := oldRuns(in), firstDeletes
	if len(old) > backlog {
		deleted, failed := deletesSoFar(in)
		if len(deleted) > 0 && !failed {
			// A cache may still show the runs that are gone.
			old = slices.DeleteFunc(old, func(r *Run) bool { return deleted[r.Name] })
			limit = max(limit, len(old)/2)
		}
	}
	slices.SortFunc(old, compareRuns)
	var actions []statemachine.Action
	for _, r := range old[:min(len(old), limit)] {
		actions = append(actions, statemachine.Try{DeleteRun{Name: r.Name, UID: r.UID}})
	}
	return actions
}

func oldRuns(in *Input) []*Run {
	o := &in.Observed
	if o.Invalid != "" || o.RunsError != "" || len(o.Runs) < o.historyLimit() {
		return nil
	}
	kept := make(map[string]bool, len(in.Records.LatestRuns))
	for _, r := range in.Records.LatestRuns {
		kept[r.Name] = true
	}
	if r := unreportedApply(o); r != nil {
		kept[r.Name] = true
	}
	var old []*Run
	for i := range o.Runs {
		if r := &o.Runs[i]; r.finished() && !r.Keep && !kept[r.Name] {
			old = append(old, r)
		}
	}
	return old
}

// deletesSoFar returns the runs that this pass has deleted, and whether any delete has failed.
func deletesSoFar(in *Input) (deleted map[string]bool, failed bool) {
	deleted = map[string]bool{}
	for _, outcome := range in.Outcomes {
		action, ok := outcome.Action.(DeleteRun)
		switch {
		case ok && outcome.Err != nil:
			failed = true
		case ok:
			deleted[action.Name] = true
		}
	}
	return deleted, failed
}
