package layer_test

import (
	"github.com/settle/settle/statemachine/explore"
	"github.com/settle/settle/terraform/layer"
)

type step = explore.Step[world]

var (
	pushes = step{Name: "a commit that deletes is pushed", Do: func(w *world) { w.Layer.Head = 2 }}
	drifts = step{Name: "the plan grows old", Do: func(w *world) { w.Layer.PlanIsOld = w.Layer.Planned > 0 }}
	syncs  = step{Name: "a sync is requested", Do: func(w *world) {
		if w.Layer.Sync == "" {
			w.Layer.Sync, w.SyncOwed = "true", true
		}
	}}
	syncsAgain = step{Name: "a second request replaces the first", Do: func(w *world) {
		if w.Layer.Sync != "" || !w.SyncOwed {
			w.Layer.Sync, w.SyncOwed = "again", true
		}
	}}
	approves = step{Name: "the last plan is approved", Do: func(w *world) { w.Layer.Approved = w.Layer.Planned }}
	fails    = step{Name: "the run fails for good", Do: func(w *world) {
		if r := w.running(); r != nil && !r.Reported {
			r.State, w.Lease = layer.RunFailed, false
		}
	}}
	forgetsToReport = step{Name: "the run succeeds without reporting", Do: func(w *world) {
		if r := w.running(); r != nil && !r.Reported {
			r.State, w.Lease = layer.RunSucceeded, false
		}
	}}
	losesStatus = step{Name: "the status is lost", Do: func(w *world) { w.Layer.Status = "" }}
	deletesRuns = step{Name: "all runs are deleted", Do: func(w *world) {
		for i := range w.Runs {
			if w.running() == nil && w.Runs[i].Name != "" {
				w.Runs[i].Deleted = true
			}
		}
	}}
	// A run that is deleted before the controller has seen its report takes its source with it.
	deletesSeenRuns = step{Name: "all runs are deleted while a plan awaits approval", Do: func(w *world) {
		if w.Layer.Status.Unpack().State == layer.ApplyNeeded {
			deletesRuns.Do(w)
		}
	}}
	// No controller can heed what changes between its last read and its create, so these two happen
	// while a run is under way, when no create can be.
	freezes      = step{Name: "a deny window is added", Do: func(w *world) { w.Frozen = w.Frozen || w.running() != nil }}
	losesSummary = step{Name: "the datastore misses the summary", Do: func(w *world) {
		if slot, r := w.find((*runObject).unfinished); r != nil && r.Action == layer.Plan && !r.Reported {
			w.SummaryLost = slot
		}
	}}
	// Likewise a layer moves only while a run is under way, or its first plan awaits approval.
	moves = step{Name: "the layer moves to another branch", Do: func(w *world) {
		if w.running() != nil || w.Layer.Planned > 0 && w.Layer.Approved == 0 {
			w.Layer.Branch = 1
		}
	}}
)
