package userconfig

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// Records is the machine's memory. Store it as JSON, in one write, where the base phase does not clear it. With the
// zero value the machine takes over: it trusts the shared status to describe the pod that it finds.
type Records struct {
	// Resource is the UID of the resource. It tells records that were copied to a new one.
	Resource types.UID `json:"resource,omitempty"`
	// Started means that the takeover has happened.
	Started bool     `json:"started,omitempty"`
	Ledger  Ledger   `json:"ledger,omitzero"`
	Pod     Progress `json:"pod,omitzero"`
}

// Ledger is what is known of the archives. It outlives pods. Zero means none for each number.
type Ledger struct {
	// Last is the last backup that succeeded. Shown means that the status has had one, so a zero there is a reset.
	Last  int64 `json:"last,omitempty"`
	Shown bool  `json:"shown,omitempty"`
	// Highest is the highest number that was seen or used. New backups go above it.
	Highest int64 `json:"highest,omitempty"`
	// Head is the good backup that was last taken or restored. Pinned means that a user chose it, so it goes before
	// higher ones until the next backup.
	Head   int64 `json:"head,omitempty"`
	Pinned bool  `json:"pinned,omitempty"`
	// Spoiled lists the last 64 backups that were not seen to succeed on their pod. None of them is ever restored.
	Spoiled []int64 `json:"spoiled,omitempty"`
}

// Progress is what has been done on one pod. The zero value is for no pod.
type Progress struct {
	UID types.UID `json:"uid,omitempty"`
	// Shown means that the status has shown this progress, so an empty one is a reset by the base phase.
	Shown bool `json:"shown,omitempty"`
	// Applied lists the items that succeeded.
	Applied []Applied `json:"applied,omitempty"`

	// Restore is how far the restore has come: empty, "chosen", "copied", "reloaded" or "done".
	Restore string `json:"restore,omitempty"`
	// Restored is the backup in question; if there was none to restore, it becomes the pod's first.
	Restored int64 `json:"restored,omitempty"`
	// Recovery means that Restored came from Backup.RecoveryOnce.
	Recovery bool `json:"recovery,omitempty"`

	// Backup is the number that was asked of this pod and has not succeeded yet. Running means that the command is
	// about to run, or that its end was not seen.
	Backup  int64 `json:"backup,omitempty"`
	Running bool  `json:"running,omitempty"`
	// BackedUp is when the last backup ended. Zero means that one is due.
	BackedUp time.Time `json:"backedUp,omitzero"`

	// Builds holds the seeds that are under way or have failed, by id.
	Builds map[string]SeedRun `json:"builds,omitempty"`
	// Agent is the seeds' node in this pod's Jenkins.
	Agent AgentNode `json:"agent,omitzero"`
	// Retried is a digest of the last Retry.Request that was granted.
	Retried string `json:"retried,omitempty"`
	// Seeds and Completed are as in [Status].
	Seeds     []string  `json:"seeds,omitempty"`
	Completed time.Time `json:"completed,omitzero"`

	// Failures holds what waits for another attempt, by step, by "Seeds/" and a seed's id, or under "Agent".
	Failures map[string]Failure `json:"failures,omitempty"`
}

// Applied is an item that succeeded.
type Applied struct {
	Item
	// Outdated means that the item has had another digest since, so it must run even if it has this one again.
	Outdated bool `json:"outdated,omitempty"`
}

// SeedRun follows the builds of one seed.
type SeedRun struct {
	// Digest covers the seed and its credential.
	Digest string `json:"digest"`
	// Phase is empty between builds, and otherwise "defined", "starting" or "building".
	Phase string `json:"phase,omitempty"`
	// Attempts counts the builds, each before it is started.
	Attempts int `json:"attempts,omitempty"`
	// Queue and Number identify the current build, as far as they are known.
	Queue  int64 `json:"queue,omitempty"`
	Number int64 `json:"number,omitempty"`
	// Waiting says why the current build is in the queue. It is empty once the build has started.
	Waiting string `json:"waiting,omitempty"`
	// Since is when the current build was queued or, after Waiting, was seen to start. Between builds it is when the
	// last one failed.
	Since time.Time `json:"since,omitzero"`
	// Result is how the last build failed.
	Result string `json:"result,omitempty"`
}

// Failure is the last of Count failures in a row.
type Failure struct {
	// Input is a digest of what the attempt depended on. The failure is forgotten when that changes.
	Input   string    `json:"input"`
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
	Count   int       `json:"count"`
	At      time.Time `json:"at"`
}

// The values of Progress.Restore and SeedRun.Phase.
const (
	chosen   = "chosen"
	copied   = "copied"
	reloaded = "reloaded"
	done     = "done"

	defined  = "defined"
	starting = "starting"
	building = "building"
)

func (r Records) clone() Records {
	r.Ledger.Spoiled = slices.Clone(r.Ledger.Spoiled)
	r.Pod.Applied, r.Pod.Seeds = slices.Clone(r.Pod.Applied), slices.Clone(r.Pod.Seeds)
	r.Pod.Builds, r.Pod.Failures = maps.Clone(r.Pod.Builds), maps.Clone(r.Pod.Failures)
	return r
}

func put[V any](m *map[string]V, key string, value V) {
	if *m == nil {
		*m = map[string]V{}
	}
	(*m)[key] = value
}
