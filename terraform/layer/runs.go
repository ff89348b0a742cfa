package layer

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// Verb is what a run does.
type Verb string

// The verbs.
const (
	Plan  Verb = "plan"
	Apply Verb = "apply"
)

// The states of a finished run. Any other state, the empty one included, is unfinished.
const (
	RunSucceeded = "Succeeded"
	RunFailed    = "Failed"
)

// Run is one plan or apply, with its retries.
type Run struct {
	Name    string    `json:"name"`
	UID     types.UID `json:"uid,omitempty"`
	Created time.Time `json:"created,omitzero"`
	// Ended is when the run finished. It dates a plan whose own date cannot be believed. Zero means unknown.
	Ended time.Time `json:"ended,omitzero"`
	// Action, Revision, Artifact and Mark are as given in [CreateRun].
	Action   Verb     `json:"action,omitempty"`
	Revision string   `json:"revision,omitempty"`
	Artifact Artifact `json:"artifact,omitzero"`
	Mark     Mark     `json:"mark,omitzero"`
	// State is RunSucceeded or RunFailed once the run has finished.
	State   string `json:"state,omitempty"`
	Retries int    `json:"retries,omitempty"`
	// Pending means that the run has not started. It is reported if that lasts 15 minutes from Created.
	Pending bool `json:"pending,omitempty"`
	// Keep rules out a DeleteRun, for a run that the layer does not own or that is already going.
	Keep bool `json:"keep,omitempty"`
}

// Artifact names a stored plan. The zero value names none.
type Artifact struct {
	Run     string `json:"run,omitempty"`
	Attempt string `json:"attempt,omitempty"`
}

// Mark is what the machine notes on a run of its own. A binding stores its JSON with the run, and
// hands it back unchanged. Runs that something else created have the zero value.
type Mark struct {
	markNotes
	// Source is a digest of Observed.Source when the run was created, and empty if that was not given. A
	// binding that cannot read a stored Mark puts any other text here, so that the plan is not trusted.
	Source string `json:"source,omitempty"`
}

// markNotes is the part of a Mark that only the machine reads. It is a stored format.
type markNotes struct {
	// Sequence orders runs that were created within one second. It starts at 1.
	Sequence int `json:"sequence,omitempty"`
	// Repeats counts the runs just before this one that tried the same and got nowhere.
	Repeats int `json:"repeats,omitempty"`
	// Requests counts the plans, up to this run, for a sync request that was there when the run before ended.
	Requests int `json:"requests,omitempty"`
	// Sum is that of the plan which an apply is for.
	Sum string `json:"sum,omitempty"`
}

// run returns the named run, or nil.
func (o *Observed) run(name string) *Run {
	for i := range o.Runs {
		if o.Runs[i].Name == name {
			return &o.Runs[i]
		}
	}
	return nil
}

// unfinishedRun returns the first by name of the runs that have not finished, or nil.
func (o *Observed) unfinishedRun() (first *Run) {
	for i := range o.Runs {
		run := &o.Runs[i]
		if !run.Finished() && (first == nil || run.Name < first.Name) {
			first = run
		}
	}
	return first
}

// Finished reports whether the run has succeeded, or failed for good. It then never changes again.
func (r Run) Finished() bool { return r.State == RunSucceeded || r.State == RunFailed }

// applies reports whether the run is an apply of the plan.
func (r *Run) applies(plan Report) bool {
	artifact, ok := plan.artifact()
	return ok && r.Action == Apply && r.Artifact == artifact && (r.Mark.Sum == "" || r.Mark.Sum == plan.sum())
}

// compareRuns puts older runs first, and unfinished ones last.
func compareRuns(a, b *Run) int {
	if a.Finished() != b.Finished() {
		if a.Finished() {
			return -1
		}
		return 1
	}
	return cmp.Or(
		a.Created.Compare(b.Created),
		cmp.Compare(a.Mark.Sequence, b.Mark.Sequence),
		cmp.Compare(b.Action, a.Action), // a plan before an apply
		cmp.Compare(a.Name, b.Name),
	)
}
