package branchplan

import (
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/settle/settle/statemachine"
)

type (
	// Input is what the machine decides on.
	Input = statemachine.Input[Observed, Records]
	// Machine is what New returns.
	Machine = statemachine.Machine[Observed, Records]
)

// The states of a primary. One that was never listed has none.
const (
	// Planning means that the copies follow the pull requests.
	Planning statemachine.State = "Planning"
	// Blocked means that the pull requests cannot be read. The Ready condition says why.
	Blocked statemachine.State = "Blocked"
	// Removing means that the primary wants no copies, and still has some.
	Removing statemachine.State = "Removing"
	// Idle means that the primary wants no copies, and has none.
	Idle statemachine.State = "Idle"
)

// Observed is the cluster around one primary. What is on the git host arrives through queries.
type Observed struct {
	// Primary is required. When it is gone, it has only its kind, namespace and name.
	Primary *unstructured.Unstructured `json:"primary,omitempty"`
	// Source is the GitRepository that [SourceOf] names, or nil if there is none.
	Source *unstructured.Unstructured `json:"source,omitempty"`

	// Listed means that the planner's configuration covers the primary.
	Listed bool `json:"listed,omitempty"`
	// ConfigUnreadable overrules Listed: nothing is changed, and the caller reports the cause.
	ConfigUnreadable bool `json:"configUnreadable,omitempty"`
	// Credentials names the Secret for the git host. The machine only passes it on.
	Credentials Ref `json:"credentials,omitzero"`

	// Terraforms and Sources hold at least what [Related] or [FindRelated] selects. A plan source that
	// nothing refers to is deleted, so a live observation must look for its plan objects after reading it.
	Terraforms []*unstructured.Unstructured `json:"terraforms,omitempty"`
	Sources    []*unstructured.Unstructured `json:"sources,omitempty"`
}

// Records is what has been reported, so that an event goes out once. Losing it repeats events and
// does nothing else.
type Records struct {
	// Planner is Options.Planner of the planner that last had the primary listed.
	Planner string `json:"planner,omitempty"`
	// Reported holds, by an event's reason, the pull requests of which it is still true.
	Reported map[string][]int `json:"reported,omitempty"`
}

// Ref names an object.
type Ref struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// String returns "namespace/name".
func (r Ref) String() string { return r.Namespace + "/" + r.Name }

// PullRequest is a pull or merge request.
type PullRequest struct {
	// Number must be positive.
	Number int `json:"number"`
	// Head is the branch that holds the change.
	Head string `json:"head,omitempty"`
	// Base is the branch to merge into. Empty means unknown, and passes for any.
	Base   string   `json:"base,omitempty"`
	Labels []string `json:"labels,omitempty"`
	// Closed covers merged too.
	Closed bool `json:"closed,omitempty"`
	// Fork means that Head is in another repository. Set it when in doubt.
	Fork bool `json:"fork,omitempty"`
	// ForkRef is where the base repository serves a fork's commits. Empty means GitHub's
	// "refs/pull/<n>/head"; GitLab needs "refs/merge-requests/<n>/head".
	ForkRef string `json:"forkRef,omitempty"`
}

// PullRequests answers [ListPullRequests]. The zero value says that none is open.
type PullRequests struct {
	Items []PullRequest `json:"items,omitempty"`
	// Incomplete means that some may be missing, so that absence does not mean closed.
	Incomplete bool `json:"incomplete,omitempty"`
}

// Files answers [ListFiles]. The zero value says that the pull request changes nothing.
type Files struct {
	// Paths are from the repository's root. A renamed file is listed under both of its paths.
	Paths []string `json:"paths,omitempty"`
	// Incomplete means that some may be missing.
	Incomplete bool `json:"incomplete,omitempty"`
}

// StoredPlan answers [ReadPlan].
type StoredPlan struct {
	// Text is the whole plan, as people read it. Empty means that none is stored.
	Text string `json:"text,omitempty"`
}

// Postponed may answer any action on the git host in place of its usual value. It says that the action
// was not done, because the host is slow to answer others. The machine then changes and reports
// nothing that depends on it, and asks again in two seconds.
type Postponed struct{}

// Comment is a comment on a pull request. A list of them answers [ListComments].
type Comment struct {
	ID      int64     `json:"id"`
	Body    string    `json:"body"`
	Created time.Time `json:"created"`
}
