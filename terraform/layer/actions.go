package layer

import "k8s.io/apimachinery/pkg/types"

// CreateRun asks for a plan or an apply. If the layer already owns a run of that name, the action
// has succeeded.
//
// A binding that finds a [Rival] at the last moment creates nothing, and returns that as the value
// beside an error. The layer then waits as it does for Observed.Rival. A run of another name counts
// as a rival too while its create may still land, as after a timeout, even if it is the layer's own.
type CreateRun struct {
	// Name is a DNS label that is the same on every attempt.
	Name   string `json:"name"`
	Action Verb   `json:"action"`
	// Revision is the commit to check out.
	Revision string `json:"revision"`
	// Artifact is the plan to apply, and zero for a plan.
	Artifact Artifact `json:"artifact,omitzero"`
	Mark     Mark     `json:"mark"`
	// SyncRequest is the request that the run answers, or nil. A binding need not store it.
	SyncRequest *string `json:"syncRequest,omitempty"`
}

// DeleteRun removes a finished run that has left the history.
type DeleteRun struct {
	Name string    `json:"name"`
	UID  types.UID `json:"uid,omitempty"`
}

// WithdrawRun deletes a [QueuedRival], so that it cannot start beside the run that this layer creates next.
//
// A binding deletes the run only on condition that it is still queued and that no lock is held. It looks at
// the lock once more after the delete. If the run has started after all, it returns the run as a [Rival]
// beside an error. A run that is already gone counts as withdrawn.
type WithdrawRun struct {
	Rival Rival     `json:"rival"`
	UID   types.UID `json:"uid,omitempty"`
}

// ReleaseLock removes the lock that was observed, and never a later one of the same name.
type ReleaseLock struct {
	Name string    `json:"name"`
	UID  types.UID `json:"uid,omitempty"`
}

// ClearSyncRequest withdraws the request for a plan. It must fail with a conflict if the layer has
// changed since it was observed, or a newer request could be lost.
//
// A failure costs a second plan, so a binding may resend its write once, on the same condition. That is the
// binding's task because the machine decides only after a new read, and cannot tell whether a request that
// it then sees is the old one or a new one with the same value.
type ClearSyncRequest struct {
	// Again is no such resend. It marks a second action, after a conflict that the machine can explain, and
	// is there only because a pass would skip an equal action. A binding ignores it.
	Again bool `json:"again,omitempty"`
}

// ReadSummary is the query for a run's summary. Its value is a [Summary].
type ReadSummary struct {
	Run string `json:"run"`
	// Attempt is empty for the latest.
	Attempt string `json:"attempt,omitempty"`
}

// Summary answers [ReadSummary]. The zero value means that there is none.
type Summary struct {
	// Text is such as "Plan: 1 to create, 0 to update, 2 to delete".
	Text string `json:"text,omitempty"`
	// Absent may say why Text is empty. Equal causes must give equal text.
	Absent string `json:"absent,omitempty"`
}

// String names the run and its revision.
func (a CreateRun) String() string { return "create run " + a.Name + " at " + a.Revision }

// String names the run.
func (a DeleteRun) String() string { return "delete run " + a.Name }

// String names the run.
func (a WithdrawRun) String() string { return "withdraw run " + a.Rival.Run }

// String names the lock.
func (a ReleaseLock) String() string { return "release the lock " + a.Name }

// String describes the action.
func (a ClearSyncRequest) String() string {
	if a.Again {
		return "clear the sync request again"
	}
	return "clear the sync request"
}

// String names the run and the attempt.
func (q ReadSummary) String() string {
	if q.Attempt == "" {
		return "read the summary of " + q.Run
	}
	return "read the summary of " + q.Run + "/" + q.Attempt
}

// ReadOnly marks a query.
func (ReadSummary) ReadOnly() {}
