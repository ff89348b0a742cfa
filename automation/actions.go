package automation

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// ReadEvidence is a query for what a job is told about its targets. It yields an [Evidence].
type ReadEvidence struct {
	// Policy is the root policy's name.
	Policy string `json:"policy"`
	// Clusters are the targets, sorted by name, each with its namespace.
	Clusters []Cluster `json:"clusters,omitempty"`
	// Limit lets the host stop once it has found that many copies. Zero means no limit.
	Limit int64 `json:"limit,omitempty"`
}

// Launch creates the job under exactly its name. AlreadyExists is a failure, which the next
// observation clears.
type Launch struct {
	Job AnsibleJob `json:"job"`
}

// SetEntries replaces the automation's entries. With none, the field is removed.
type SetEntries struct {
	Entries map[string]Entry `json:"entries,omitempty"`
}

// Commit stores the ledger and spends a trigger. All of it must be one write.
type Commit struct {
	// Ledger is text to keep, and to hand back as Automation.Ledger.
	Ledger string `json:"ledger"`
	// ClearRerun removes the rerun request.
	ClearRerun bool `json:"clearRerun,omitempty"`
	// Disable sets the mode to ModeDisabled.
	Disable bool `json:"disable,omitempty"`
}

// SetOwners replaces the automation's owner references.
type SetOwners struct {
	Owners []metav1.OwnerReference `json:"owners"`
}

// Release removes [Finalizer] from a job. A job that is gone, or has another UID, counts as released.
type Release struct {
	Job string    `json:"job"`
	UID types.UID `json:"uid,omitempty"`
}

// ReadOnly marks the action as a query.
func (ReadEvidence) ReadOnly() {}

func (a ReadEvidence) String() string { return "read the violations of policy " + a.Policy }
func (a Launch) String() string       { return "create AnsibleJob " + a.Job.Name }
func (a SetEntries) String() string {
	return fmt.Sprintf("store the cluster entries (%d)", len(a.Entries))
}
func (SetOwners) String() string { return "make the policy an owner" }
func (a Release) String() string { return "release AnsibleJob " + a.Job }

func (a Commit) String() string {
	s := "store the ledger"
	if a.ClearRerun {
		s += " and clear the rerun request"
	}
	if a.Disable {
		s += " and set the mode to disabled"
	}
	return s
}
