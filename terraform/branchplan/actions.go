package branchplan

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/settle/settle/statemachine"
)

// Repository says where to ask about pull requests.
type Repository struct {
	// URL is the primary source's, without user, password, query or fragment.
	URL string `json:"url"`
	// Credentials is Observed.Credentials.
	Credentials Ref `json:"credentials,omitzero"`
}

// ListPullRequests is a query that yields [PullRequests]. Closed ones may be left out.
type ListPullRequests struct {
	Repository Repository `json:"repository"`
}

// ListFiles is a query that yields the [Files] that a pull request changes.
type ListFiles struct {
	Repository Repository `json:"repository"`
	Number     int        `json:"number"`
}

// ListComments is a query that yields a []Comment: all of a pull request's, in any order. It must
// show the effect of every earlier [AddComment].
type ListComments struct {
	Repository Repository `json:"repository"`
	Number     int        `json:"number"`
}

// AddComment posts a comment and yields its ID, an int64.
type AddComment struct {
	Repository Repository `json:"repository"`
	Number     int        `json:"number"`
	Body       string     `json:"body"`
}

// ReadPlan is a query that yields the [StoredPlan] that tofu-controller keeps for a plan object.
type ReadPlan struct {
	Object    Ref    `json:"object"`
	Workspace string `json:"workspace"`
	// PlannedAt is the object's status.lastPlanAt. It only tells this query from that for another plan.
	PlannedAt string `json:"plannedAt"`
}

// PostResult puts a plan, or the error that prevented one, on a pull request. A later [ListComments]
// must show its effect.
type PostResult struct {
	Repository Repository `json:"repository"`
	Number     int        `json:"number"`
	// Replace is the ID of the comment whose body is to be replaced. Zero adds a comment.
	Replace int64  `json:"replace,omitempty"`
	Body    string `json:"body"`
}

// MarkPosted patches the annotations of a plan object, on condition that it still has this resource version.
type MarkPosted struct {
	Object          Ref    `json:"object"`
	ResourceVersion string `json:"resourceVersion,omitempty"`
	// Annotations are to be set. An empty value removes the key.
	Annotations map[string]string `json:"annotations"`
}

// Create creates a copy. It must add no owner reference, which would let the garbage collector
// delete a plan source before its plan object.
type Create struct {
	Object *unstructured.Unstructured `json:"object"`
}

// Update replaces a copy, on condition that it still has Object's resource version.
type Update struct {
	Object *unstructured.Unstructured `json:"object"`
}

// Delete deletes a copy, on condition that it still has this UID and resource version. One that is
// gone counts as deleted.
type Delete struct {
	// Kind is "Terraform" or "GitRepository".
	Kind            string    `json:"kind"`
	Object          Ref       `json:"object"`
	UID             types.UID `json:"uid,omitempty"`
	ResourceVersion string    `json:"resourceVersion,omitempty"`
}

// ResetPlan makes tofu-controller forget a plan object's plan.
type ResetPlan struct {
	Object Ref `json:"object"`
	// Merge is a JSON merge patch for the status subresource, to be sent with the field manager
	// "tf-controller". It holds the resource version that was observed.
	Merge string `json:"merge"`
}

// RequestPlan patches the annotations of a plan object with this UID. It sets
// "reconcile.fluxcd.io/requestedAt" to the time, with nanoseconds, and in the same write those below.
type RequestPlan struct {
	Object Ref       `json:"object"`
	UID    types.UID `json:"uid,omitempty"`
	// Annotations are to be set. An empty value removes the key.
	Annotations map[string]string `json:"annotations"`
}

// Warn sends a warning event about the primary, for a decision that stores nothing and so cannot tell
// whether it is news. It is asked for at every poll, and the caller leaves out repeats.
type Warn statemachine.Event

// ReadOnly marks an action that is harmless to repeat.
func (Warn) ReadOnly() {}

// String gives the reason.
func (a Warn) String() string { return "warn of " + a.Reason }

// ReadOnly marks a query.
func (ListPullRequests) ReadOnly() {}

// ReadOnly marks a query.
func (ListFiles) ReadOnly() {}

// ReadOnly marks a query.
func (ListComments) ReadOnly() {}

// ReadOnly marks a query.
func (ReadPlan) ReadOnly() {}

// String names the repository.
func (a ListPullRequests) String() string { return "list the pull requests of " + a.Repository.URL }

// String names the pull request.
func (a ListFiles) String() string { return fmt.Sprint("list the files of pull request ", a.Number) }

// String names the pull request.
func (a ListComments) String() string {
	return fmt.Sprint("list the comments of pull request ", a.Number)
}

// String names the pull request.
func (a AddComment) String() string { return fmt.Sprint("comment on pull request ", a.Number) }

// String names the object.
func (a ReadPlan) String() string { return "read the plan of " + a.Object.String() }

// String names the pull request.
func (a PostResult) String() string { return fmt.Sprint("post the result on pull request ", a.Number) }

// String names the object.
func (a MarkPosted) String() string { return "mark the result of " + a.Object.String() + " as posted" }

// String names the object.
func (a Create) String() string { return "create " + describe(a.Object) }

// String names the object.
func (a Update) String() string { return "update " + describe(a.Object) }

// String names the object.
func (a Delete) String() string { return "delete " + a.Kind + " " + a.Object.String() }

// String names the object.
func (a ResetPlan) String() string { return "reset the plan of " + a.Object.String() }

// String names the object.
func (a RequestPlan) String() string { return "request a plan of " + a.Object.String() }
