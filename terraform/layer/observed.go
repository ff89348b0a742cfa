package layer

import (
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Observed is a layer and what surrounds it. Values that come from annotations are passed as they
// are: the machine ignores white space around them, and reports those that it cannot read.
type Observed struct {
	// Name is the layer's. Run names start with it, and windows match it.
	Name string `json:"name"`
	// Deleting means that the layer is being deleted, so nothing is done or stored.
	Deleting bool `json:"deleting,omitempty"`
	// Source is where the layer's code comes from. With the zero value, a move goes unnoticed.
	Source Source `json:"source,omitzero"`
	// Settings are the layer's own.
	Settings Settings `json:"settings,omitzero"`
	// Repository holds what the layer inherits.
	Repository Repository `json:"repository,omitzero"`
	// Invalid, unless empty, says why the settings are not known, such as a missing repository. No
	// run is then created or deleted. Equal faults must give equal text; see InvalidCause.
	Invalid string `json:"invalid,omitempty"`
	// InvalidCause is an error behind Invalid, whose text may differ from one read to the next.
	InvalidCause string `json:"invalidCause,omitempty"`
	// Lock names the lock that is held on the directory. Empty means that there is none.
	Lock string `json:"lock,omitempty"`
	// Rival is an unfinished run of another layer that takes the same lock. The zero value means none.
	Rival Rival `json:"rival,omitzero"`

	// BranchCommit is the head of the branch, and RelevantCommit the last head at which the layer's
	// files had changed. Empty means unknown.
	BranchCommit   string `json:"branchCommit,omitempty"`
	RelevantCommit string `json:"relevantCommit,omitempty"`
	// RelevantCommitDate is when RelevantCommit was noticed, in the layout [time.UnixDate]. Only the
	// drift rule reads it, and without it may hold a new commit that is no longer the head.
	RelevantCommitDate string `json:"relevantCommitDate,omitempty"`
	// LastPlan and LastApply are what the runner recorded. They must be no older than Runs: read
	// them again after the runs, as adapter.Reconciler.Reread does.
	LastPlan  Report `json:"lastPlan,omitzero"`
	LastApply Report `json:"lastApply,omitzero"`
	// SyncRequest asks for a plan, whatever its value. Nil means no request.
	SyncRequest *string `json:"syncRequest,omitempty"`
	// Approval is the sum of the plan that a user allows to be applied. Empty approves nothing.
	Approval string `json:"approval,omitempty"`
	// HoldDrift and MaxChanges are the values of [HoldDriftAnnotation] and [MaxChangesAnnotation]. Nil
	// means that the annotation is absent, so the option of that name applies.
	HoldDrift  *string `json:"holdDrift,omitempty"`
	MaxChanges *string `json:"maxChanges,omitempty"`

	// Runs holds, in any order, the runs that the layer owns and the one that Records.LastRun names.
	Runs []Run `json:"runs,omitempty"`
	// RunsError, unless empty, says why Runs is not known. The layer then counts as running.
	RunsError string `json:"runsError,omitempty"`
}

// Settings can be given on a layer and on its repository. The layer's value wins, then the
// repository's; nil means not given.
type Settings struct {
	// Terraform and OpenTofu enable a tool. With neither, which is the default, no run is created.
	Terraform *bool `json:"terraform,omitempty"`
	OpenTofu  *bool `json:"openTofu,omitempty"`
	// AutoApply applies plans without approval. The default is false.
	AutoApply *bool `json:"autoApply,omitempty"`
	// NonDestructiveApply holds a plan that deletes, or might. The default is in Options.
	NonDestructiveApply *bool `json:"nonDestructiveApply,omitempty"`
	// ApplyWithoutPlanArtifact means that an apply plans afresh, so neither the guard nor an approval
	// can let one through. The default is false.
	ApplyWithoutPlanArtifact *bool `json:"applyWithoutPlanArtifact,omitempty"`
	// MaxRetries is the count of retries at which a failed run is final. The default is in Options.
	MaxRetries *int `json:"maxRetries,omitempty"`
	// History is how many runs to keep. The default is 5, and less than 1 means 1.
	History *int `json:"history,omitempty"`
}

// Repository is what the layers of one repository share. The zero value adds nothing.
type Repository struct {
	Settings Settings `json:"settings,omitzero"`
	Windows  []Window `json:"windows,omitempty"`
	// Head is the commit that has been fetched for the layer's branch, or empty if none has yet. After a
	// move, the new plan waits until BranchCommit agrees with it. Nil means unknown, and no wait.
	Head *string `json:"head,omitempty"`
}

// Rival is a run of another layer. The zero value names none.
type Rival struct {
	Layer string `json:"layer,omitempty"`
	Run   string `json:"run,omitempty"`
}

// Report is what the runner recorded of its last plan or apply. The zero value means none yet.
type Report struct {
	// Commit is the revision that was checked out.
	Commit string `json:"commit,omitempty"`
	// Date is when the work ended, in the layout [time.UnixDate].
	Date string `json:"date,omitempty"`
	// Sum is the digest of the plan. Nil means none; old runners wrote an empty one after a failure.
	Sum *string `json:"sum,omitempty"`
	// Run is "<run name>/<attempt number>". It is not read for an apply.
	Run string `json:"run,omitempty"`
}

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

// Mark is what the machine notes on a run of its own. A binding stores it with the run and hands it
// back unchanged. Runs that something else created have the zero value.
type Mark struct {
	// Sequence orders runs that were created within one second. It starts at 1.
	Sequence int `json:"sequence,omitempty"`
	// Repeats counts the runs just before this one that tried the same and got nowhere.
	Repeats int `json:"repeats,omitempty"`
	// Sum is that of the plan which an apply is for.
	Sum string `json:"sum,omitempty"`
	// Source is a digest of Observed.Source when the run was created, and empty if that was not given. A
	// binding that cannot read a stored Mark puts any other text here, so that the plan is not trusted.
	Source string `json:"source,omitempty"`
}

// Records is the layer's history, in the form of Burrito's status. It can be lost: the machine
// rebuilds it from the runs.
type Records struct {
	// LastRun is the newest run, and zero before the first.
	LastRun RunRecord `json:"lastRun,omitzero"`
	// LatestRuns is oldest first, and ends in LastRun.
	LatestRuns []RunRecord `json:"latestRuns,omitempty"`
	// LastResult is the summary of LastRun, cut to 4096 bytes, or a few words when there is none.
	// It is for people: the guard never reads it.
	LastResult string `json:"lastResult,omitempty"`
}

// RunRecord is one entry of the history.
type RunRecord struct {
	Name   string `json:"name,omitempty"`
	Action Verb   `json:"action,omitempty"`
	// Date is when the run was created.
	Date metav1.Time `json:"date,omitzero"`
}

func setting[T any](layer, repository *T, otherwise T) T {
	switch {
	case layer != nil:
		return *layer
	case repository != nil:
		return *repository
	}
	return otherwise
}

func (o *Observed) plansAfresh() bool {
	return setting(o.Settings.ApplyWithoutPlanArtifact, o.Repository.Settings.ApplyWithoutPlanArtifact, false)
}

func (o *Observed) historyLimit() int {
	return max(1, setting(o.Settings.History, o.Repository.Settings.History, 5))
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
		if r := &o.Runs[i]; !r.finished() && (first == nil || r.Name < first.Name) {
			first = r
		}
	}
	return first
}

func (r *Run) finished() bool { return r.State == RunSucceeded || r.State == RunFailed }

// applies reports whether the run is an apply of the plan.
func (r *Run) applies(plan Report) bool {
	artifact, ok := plan.artifact()
	return ok && r.Action == Apply && r.Artifact == artifact && (r.Mark.Sum == "" || r.Mark.Sum == plan.sum())
}

func clean(s string) string { return strings.TrimSpace(strings.TrimPrefix(s, "\uFEFF")) }

func (r Report) sum() string { return clean(setting(r.Sum, nil, "")) }

func (r Report) date() (time.Time, bool) { return parseDate(r.Date) }

// parseDate reads a zone's abbreviation as UTC, where time.Parse would consult the process's zone.
func parseDate(date string) (time.Time, bool) {
	t, err := time.ParseInLocation(time.UnixDate, clean(date), time.UTC)
	return t.UTC(), err == nil
}

func (r Report) artifact() (Artifact, bool) {
	run, attempt, _ := strings.Cut(clean(r.Run), "/")
	if run == "" || attempt == "" || strings.Trim(attempt, "0123456789") != "" {
		return Artifact{}, false
	}
	return Artifact{Run: run, Attempt: attempt}, true
}
