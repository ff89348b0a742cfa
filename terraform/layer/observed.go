package layer

import (
	"strings"
)

// Observed is a layer and what surrounds it. Values that come from annotations are passed as they
// are: the machine ignores white space around them, and reports those that it cannot read.
type Observed struct {
	// Name is the layer's. Run names start with it, and windows match it.
	Name string `json:"name"`
	// Deleting means that the layer is being deleted, so nothing is done or stored.
	Deleting bool `json:"deleting,omitempty"`
	// PullRequest means that the layer is a copy which plans a pull request's code against another layer's
	// state. It is never applied.
	PullRequest bool `json:"pullRequest,omitempty"`
	// PullRequestCommit is the head of that pull request. No other commit is planned. It may be empty while
	// BranchCommit is known to be that head.
	PullRequestCommit string `json:"pullRequestCommit,omitempty"`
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
	// LockHolder comes from [FindLock]. With the zero value, a lock that outlives its run goes unnoticed.
	LockHolder LockHolder `json:"lockHolder,omitzero"`
	// Rival is an unfinished run of another layer that takes the same lock, and is not in Queued. The zero
	// value means none.
	Rival Rival `json:"rival,omitzero"`
	// Queued holds, in a fixed order, the rivals that nothing has begun to execute. They may be withdrawn.
	Queued []QueuedRival `json:"queued,omitempty"`

	// BranchCommit is the head of the branch, and RelevantCommit the last head at which the layer's
	// files had changed. Empty means unknown.
	BranchCommit   string `json:"branchCommit,omitempty"`
	RelevantCommit string `json:"relevantCommit,omitempty"`
	// RelevantCommitDate is when RelevantCommit was noticed, in the layout [time.UnixDate]. Only the drift rule
	// reads it. Without it, or unless its zone is UTC or an offset, the rule may hold a new commit that is no longer the head.
	RelevantCommitDate string `json:"relevantCommitDate,omitempty"`
	// LastPlan and LastApply are what the runner recorded. They must be no older than Runs, since a
	// finished run beside an older report looks like work that is still to do. So read them again after
	// the runs, as adapter.Reconciler.Reread does.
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
	// An unfinished run that is missing here can get a twin. [RunFinder] finds them all at little cost.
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
	// Head is the commit that has been fetched for the layer's branch, or empty if none has yet. After a move, and
	// for a pull request, the plan waits until BranchCommit agrees with it. Nil means unknown, and no wait.
	Head *string `json:"head,omitempty"`
}

// setting returns the layer's value if it has one, else the repository's, else the default.
func setting[T any](layer, repository *T, otherwise T) T {
	switch {
	case layer != nil:
		return *layer
	case repository != nil:
		return *repository
	}
	return otherwise
}

// plansAfresh reports whether an apply ignores the stored plan and makes one of its own. Nothing that
// is known about the stored plan then says what the apply will do.
func (o *Observed) plansAfresh() bool {
	return setting(o.Settings.ApplyWithoutPlanArtifact, o.Repository.Settings.ApplyWithoutPlanArtifact, false)
}

func (o *Observed) historyLimit() int {
	return max(1, setting(o.Settings.History, o.Repository.Settings.History, 5))
}

// clean removes the white space and the byte order mark that an edit by hand can leave around a value.
func clean(s string) string { return strings.TrimSpace(strings.TrimPrefix(s, "\uFEFF")) }
