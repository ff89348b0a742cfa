package automation

import (
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/settle/settle/statemachine"
)

// Observed is an automation and what surrounds it.
type Observed struct {
	// Automation has only a namespace and a name when Input.Gone is set.
	Automation Automation `json:"automation,omitzero"`
	// Policy is the root policy that the automation names. Nil means that it does not exist; a failed
	// read must fail the observation.
	Policy *Policy `json:"policy,omitempty"`
	// Jobs holds the jobs named by [Automation.Slots], and the [Relevant] ones that [OwnerOf] assigns
	// to the automation's name. More do no harm. Of a job's spec only the variable target_clusters is
	// read, and only if the job is [Held].
	//
	// The slots must be read live, and so must the original controller's jobs while
	// [Automation.NeedsOriginalJobs]. The others may come from a cache. A held job of another UID is
	// taken for that of a deleted automation and released at once. It could also belong to one that
	// has just replaced this one, so list it only if it was seen before the latest live read of the
	// automation.
	Jobs []AnsibleJob `json:"jobs,omitempty"`
	// Unreadable, if not empty, says which field of the automation or the policy could not be
	// decoded. Launches under way are then finished, and no other starts.
	Unreadable string `json:"unreadable,omitempty"`
}

// Relevant reports whether the machine needs to see a job that is in no slot. It needs those that
// are [Held] and those of the original controller, which have no annotation of settle's. Released
// jobs never expire, so leaving them out keeps an observation small.
func Relevant(job metav1.Object) bool {
	for key := range job.GetAnnotations() {
		if strings.HasPrefix(key, statemachine.KeyPrefix) {
			return Held(job)
		}
	}
	return true
}

// Automation is a PolicyAutomation.
type Automation struct {
	Namespace       string    `json:"namespace,omitempty"`
	Name            string    `json:"name,omitempty"`
	UID             types.UID `json:"uid,omitempty"`
	Generation      int64     `json:"generation,omitempty"`
	ResourceVersion string    `json:"resourceVersion,omitempty"`
	// Deleting means that the object has a deletion timestamp.
	Deleting bool                    `json:"deleting,omitempty"`
	Owners   []metav1.OwnerReference `json:"owners,omitempty"`

	// PolicyRef names the root policy, in the same namespace.
	PolicyRef string `json:"policyRef,omitempty"`
	// Mode is treated as ModeDisabled if it is none of the three.
	Mode Mode `json:"mode,omitempty"`
	// ModeManagers names the field managers that own spec.mode. If one of them is a known GitOps tool, the
	// automation is treated as under Options.KeepSpec. It matters only in ModeOnce.
	ModeManagers []string `json:"modeManagers,omitempty"`
	// DelaySeconds is the least gap between two launches for one cluster in ModeEveryEvent. More than
	// 292 years counts as 292 years.
	DelaySeconds int64 `json:"delaySeconds,omitempty"`
	// RerunValue is the value of [RerunAnnotation], or nil if there is none. Exactly "true" asks for a
	// manual launch, and "false" for nothing. Any other value launches nothing, and is reported.
	RerunValue *string `json:"rerunValue,omitempty"`
	// Rerun asks for a manual launch whatever RerunValue is, for a CRD with another way of asking.
	Rerun bool `json:"rerun,omitempty"`

	// Template names the job template, and Secret the Secret with the credentials of AWX.
	Template string `json:"template,omitempty"`
	Secret   string `json:"secret,omitempty"`
	// ExtraVars is a JSON object of the user's variables. Empty or null means none.
	ExtraVars json.RawMessage `json:"extraVars,omitempty"`
	// JobTTL is in seconds. Nil means 86400, and zero stays zero.
	JobTTL *int64 `json:"jobTTL,omitempty"`
	// ViolationsLimit caps the records in a job's policy_violations. Nil means 1000, and zero no cap.
	ViolationsLimit *int64 `json:"violationsLimit,omitempty"`

	// Ledger is the text of the last [Commit], and empty before the first.
	Ledger string `json:"ledger,omitempty"`
	// Entries is what the last [SetEntries] stored, by cluster name.
	Entries map[string]Entry `json:"entries,omitempty"`
}

// Mode says when an automation launches by itself.
type Mode string

// The modes.
const (
	// ModeOnce launches one job as soon as any cluster violates the policy.
	ModeOnce Mode = "once"
	// ModeEveryEvent launches a job for each new violation by a cluster.
	ModeEveryEvent Mode = "everyEvent"
	// ModeDisabled launches only on a rerun request.
	ModeDisabled Mode = "disabled"
)

// Entry remembers the last launch for one cluster. Both times are RFC 3339; an entry with any other
// text counts as absent.
type Entry struct {
	// StartTime is when the job was launched.
	StartTime string `json:"automationStartTime"`
	// EventTime is later than StartTime once the cluster has been seen to recover.
	EventTime string `json:"eventTime"`
}

// Policy is a root policy.
type Policy struct {
	UID types.UID `json:"uid,omitempty"`
	// Deleting means that the policy has a deletion timestamp; it is then not made an owner.
	Deleting bool `json:"deleting,omitempty"`
	// Disabled stops all launches but manual ones.
	Disabled bool `json:"disabled,omitempty"`
	// Clusters may be in any order. One that is listed twice is violating if either item says so.
	Clusters []Cluster `json:"clusters,omitempty"`
	// Sets names the policy sets that place the policy. Blanks and repeats are ignored.
	Sets []string `json:"sets,omitempty"`
}

// Cluster is an item of a root policy's status.status.
type Cluster struct {
	Name string `json:"clustername"`
	// Namespace holds the cluster's copy of the policy. Empty means the cluster's name.
	Namespace string `json:"clusternamespace,omitempty"`
	// Compliant means violating only if it is exactly "NonCompliant".
	Compliant string `json:"compliant,omitempty"`
}

const nonCompliant = "NonCompliant"

func (c Cluster) violating() bool { return c.Compliant == nonCompliant && c.Name != "" }

// violating returns the names of the violating clusters, sorted and unique.
func (p *Policy) violating() []string {
	names := make([]string, 0, len(p.Clusters))
	for _, c := range p.Clusters {
		if c.violating() {
			names = append(names, c.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
