package family

import (
	"encoding/json"
	"time"

	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/internal/tree"
)

// Remote is what is known of one outside resource: what its driver can do, and what that has last answered.
type Remote struct {
	Name string `json:"name"`
	// SpecType is the Go type that a decision must want it with.
	SpecType string `json:"specType"`
	// AlwaysExists means that the driver has no Create. Such a remote has neither an id nor a tag.
	AlwaysExists bool `json:"alwaysExists,omitempty"`
	CanUpdate    bool `json:"canUpdate,omitempty"`
	CanDelete    bool `json:"canDelete,omitempty"`
	// Timeout is how long a call may take, and Grace how long its result may take to show.
	Timeout time.Duration `json:"timeout,omitempty"`
	Grace   time.Duration `json:"grace,omitempty"`
	// Jitter, from 0 to 99, spreads the polls of many owners.
	Jitter int `json:"jitter,omitempty"`

	// Tag marks the resource as this owner's. Cluster is the identity that has gone into it.
	Tag     string `json:"tag,omitempty"`
	Cluster string `json:"cluster,omitempty"`
	// Adopt and Orphan are what the driver's functions of those names say of the owner.
	Adopt  string `json:"adopt,omitempty"`
	Orphan bool   `json:"orphan,omitempty"`

	Reading
	// LastWrite is nil if this process has none to report.
	LastWrite *RemoteWrite `json:"lastWrite,omitempty"`
	// NoWriteBefore is set while the login is rate-limited, or has too many writes under way.
	NoWriteBefore time.Time `json:"noWriteBefore,omitzero"`
	// Ticket stands for the next create of this process. No other process has it, and it changes once that create is sent.
	Ticket string `json:"ticket,omitempty"`
	Anchor Anchor `json:"anchor,omitzero"`
}

// Sight says how far a remote could be read.
type Sight string

// The sights. With all but Read, nothing is known of the resource.
const (
	Read Sight = "Read"
	// Asking means that a call is under way, and Throttled that the API has asked for a pause.
	Asking    Sight = "Asking"
	Throttled Sight = "Throttled"
	// Unreachable is a failure that may pass by itself.
	Unreachable Sight = "Unreachable"
	// Denied, LacksSecret and Broken need a person. Broken is a fault of the driver's.
	Denied      Sight = "Denied"
	LacksSecret Sight = "LacksSecret"
	Broken      Sight = "Broken"
)

// IsPending reports whether the answer is merely outstanding, which says nothing good or bad.
func (s Sight) IsPending() bool { return s == Asking || s == Throttled }

// ReasonPending is the reason of Ready when nothing but such an answer holds the owner back.
const ReasonPending = "RemotePending"

// Reading is the result of asking a driver for a resource.
type Reading struct {
	Sight Sight `json:"sight"`
	// Trouble explains a failure.
	Trouble string `json:"trouble,omitempty"`
	// At is when the driver was asked.
	At time.Time `json:"at,omitzero"`
	// AskedID is the id that was looked for. Unless that was ours, the tag and the id to adopt were tried too.
	AskedID string `json:"askedID,omitempty"`
	// AskedTag means that the tag was looked for in any case, so that a second resource with it would be among those found.
	AskedTag bool       `json:"askedTag,omitempty"`
	Found    []Resource `json:"found,omitempty"`
	// ByKeptLogin means that the answer came with the anchor's login, and that the spec names another.
	ByKeptLogin bool `json:"byKeptLogin,omitempty"`
}

// Ours returns the resources that are the owner's.
func (r *Remote) Ours() (ours []Resource) {
	for _, found := range r.Found {
		if r.AlwaysExists || found.Tag == r.Tag {
			ours = append(ours, found)
		}
	}
	return ours
}

// Resource is one thing that a driver has found.
type Resource struct {
	ID   string `json:"id,omitempty"`
	Tag  string `json:"tag,omitempty"`
	Busy bool   `json:"busy,omitempty"`
	// Spec is from [SpecOf].
	Spec any             `json:"spec,omitempty"`
	Info json.RawMessage `json:"info,omitempty"`
	// Keys are those of the secret values, in order.
	Keys   []string `json:"keys,omitempty"`
	values Literal  `json:"-"`
}

// SetValues and ValuesOf are no methods, so that a decision cannot call them.
func SetValues(r *Resource, values map[string][]byte) { r.values = NewLiteral(values) }

// ValuesOf returns a copy of the resource's secret values. It is empty in a replay.
func ValuesOf(r Resource) map[string][]byte { return r.values.Reveal() }

// SpecOf returns the form in which two specs are compared. It is a tree in which nothing is empty, because
// one API answers with an empty list where another leaves the list out.
func SpecOf(spec any) (any, error) {
	value, err := tree.Value(spec)
	return withoutEmpties(value), err
}

func withoutEmpties(value any) any {
	switch value := value.(type) {
	case tree.Map:
		for key, item := range value {
			if withoutEmpties(item) == nil {
				delete(value, key)
			}
		}
		if len(value) == 0 {
			return nil
		}
	case []any:
		for i, item := range value {
			value[i] = withoutEmpties(item)
		}
		if len(value) == 0 {
			return nil
		}
	}
	return value
}

// DigestOfSpec is equal for equal results of [SpecOf], also after one has been through a recording.
func DigestOfSpec(spec any) string { return tree.Digest(tree.Clone(spec)) }

// Anchor describes the Secret that the controller keeps for a remote that it may have to delete. It holds the
// login that worked last, under a finalizer. Its owner reference shows whether the owner was deleted with its children.
type Anchor struct {
	// Version is empty if there is no anchor.
	Version string `json:"version,omitempty"`
	// HasSameLogin means that it has the login with which the remote was read. IsCurrent adds that it is this very owner's.
	HasSameLogin bool `json:"hasSameLogin,omitempty"`
	IsCurrent    bool `json:"isCurrent,omitempty"`
	// IsOrphaned means that it has lost its owner reference.
	IsOrphaned bool `json:"isOrphaned,omitempty"`
}

// AnchorName returns the name of a remote's [Anchor]. The formula is a stored format.
func AnchorName(owner Key, remote string) string {
	return statemachine.DeriveName(owner.Name, "login", OwnedBy(owner), remote)
}

// RemoteWrite is how a call of Create, Update or Delete has ended.
type RemoteWrite struct {
	Verb Verb `json:"verb"`
	// Want is the digest of the spec that was sent, and Found that of the spec which the resource had before an update.
	Want  string `json:"want,omitempty"`
	Found string `json:"found,omitempty"`
	// Ticket belongs to a create, and so does ID, which is its result.
	Ticket string    `json:"ticket,omitempty"`
	ID     string    `json:"id,omitempty"`
	Result Result    `json:"result"`
	At     time.Time `json:"at"`
	// Streak holds the equal writes in a row that have found the resource unchanged.
	Streak
	// IsOutdated means that the owner's spec or login has changed since.
	IsOutdated bool `json:"isOutdated,omitempty"`
}

// Result says how a write has ended.
type Result string

// The results.
const (
	Accepted Result = "Accepted"
	// Postponed means that the write has had no effect, because of a pause or because it was too late to send.
	Postponed Result = "Postponed"
	// InDoubt is for a create that was answered with the request for a pause. The server may have done the work all the same.
	InDoubt Result = "InDoubt"
	// Errored is a failure that may pass by itself. The write may have had its effect.
	Errored Result = "Errored"
	// Rejected has had no effect, and needs a person. So does Faulty, which is a fault of the driver's.
	Rejected Result = "Rejected"
	Faulty   Result = "Faulty"
)

// RemoteRecord is what the records hold for a remote. The zero value means that they hold nothing.
type RemoteRecord struct {
	ID string `json:"id,omitempty"`
	// Cluster is the identity in the resource's tag.
	Cluster string `json:"cluster,omitempty"`
	// Info is the JSON of what was read last. A decision gets it while the remote is unread.
	Info string `json:"info,omitempty"`
	// Ticket announces a create, and stays until its result is known.
	Ticket string `json:"ticket,omitempty"`
	// Until is when a create, or the delete of a pruned remote, can no longer take effect unseen.
	Until time.Time `json:"until,omitzero"`
	// Fault says what the driver did wrong in a create, which is therefore not repeated.
	Fault string `json:"fault,omitempty"`
	// Prunable and Retain are the options with which it was last listed.
	Prunable bool `json:"prunable,omitempty"`
	Retain   bool `json:"retain,omitempty"`
	// Pruning means that we may have deleted it, so that its absence is no loss.
	Pruning bool `json:"pruning,omitempty"`
	// Reported means that the Warning has been sent that it is kept and no longer listed.
	Reported bool `json:"reported,omitempty"`
}

// MayExist reports whether a resource has been made or adopted, or may have been.
func (r RemoteRecord) MayExist() bool { return r.ID != "" || r.Ticket != "" }

// RecordOf returns the record of the remote with the name.
func RecordOf(records Records, name string) RemoteRecord {
	entry, _ := Find(records, ID{Type: TypeRemote, Name: name})
	return entry.Remote
}
