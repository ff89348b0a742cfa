package userconfig

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/settle/settle/statemachine"
)

// Records is the machine's memory. Store it as JSON, in one write, where the base phase does not clear it. With the
// zero value the machine takes over: it trusts the shared status to describe the pod that it finds. Only the
// machine reads its fields.
type Records struct {
	// Resource is the UID of the resource. It tells records that were copied to a new one.
	Resource types.UID `json:"resource,omitempty"`
	// Started means that the takeover has happened.
	Started bool `json:"started,omitempty"`
	// Escapes is how the resource's backslashes are read unless the user chooses: "original", "literal" or "unknown".
	Escapes reading  `json:"escapes,omitempty"`
	Ledger  ledger   `json:"ledger,omitzero"`
	Pod     progress `json:"pod,omitzero"`
}

// ledger is what is known of the archives. It outlives pods. Zero means none for each number.
type ledger struct {
	// Last is the last backup that succeeded.
	Last int64 `json:"last,omitempty"`
	// Shown means that the shared status had a LastBackup when it was last seen. If it then has none, a user has set
	// it to zero in order to start empty. Without Shown, a zero only means that Last has not been published yet.
	Shown bool `json:"shown,omitempty"`
	// Highest is the highest number that was seen or used. New backups go above it.
	Highest int64 `json:"highest,omitempty"`
	// Head is the good backup that was last taken or restored.
	Head int64 `json:"head,omitempty"`
	// Pinned means that a user chose Head with Backup.RecoveryOnce. Until the next backup, a new pod then gets Head
	// even if there are archives with higher numbers.
	Pinned bool `json:"pinned,omitempty"`
	// Spoiled lists the last 64 backups that were not seen to succeed on their pod. None of them is ever restored.
	Spoiled []int64 `json:"spoiled,omitempty"`
	// Rebuilt means that Spoiled has come from the shared status at a takeover. Head is then zero if it is not known,
	// and not only if there is none.
	Rebuilt bool `json:"rebuilt,omitempty"`
	// Skipped holds the numbers that were left out, because archives that nobody can list may have them.
	Skipped gap `json:"skipped,omitzero"`
}

// gap is the numbers between two others. The zero value has none.
type gap struct {
	After  int64 `json:"after"`
	Before int64 `json:"before"`
}

// progress is what has been done on one pod. The zero value is for no pod.
type progress struct {
	UID types.UID `json:"uid,omitempty"`
	// Shown means that the shared status has held this pod's progress. If it is empty later, the base phase has
	// cleared it. Without Shown, an empty status only means that the progress has not been published yet.
	Shown bool `json:"shown,omitempty"`
	// Applied lists the items that succeeded.
	Applied []appliedItem `json:"applied,omitempty"`

	// Restore is how far the restore has come: empty, "chosen", "copied", "reloaded" or "done".
	Restore string `json:"restore,omitempty"`
	// Restored is the backup that is being restored, or has been. If there was none to restore, it is zero until the
	// pod's first backup, and then that one's number.
	Restored int64 `json:"restored,omitempty"`
	// Recovery means that Restored came from Backup.RecoveryOnce.
	Recovery bool `json:"recovery,omitempty"`
	// Fallback is the older backup that Options.RestoreFallbacks has led to.
	Fallback fallback `json:"fallback,omitzero"`

	// Backup is the number that was asked of this pod and has not succeeded yet. Running means that the command is
	// about to run, or that its end was not seen.
	Backup  int64 `json:"backup,omitempty"`
	Running bool  `json:"running,omitempty"`
	// Stray is a number under which a command whose end was not seen may still be running. That archive never counts.
	Stray int64 `json:"stray,omitempty"`
	// Farewell is the number of the farewell backup, if the machine takes that. It has succeeded once Backup is zero.
	Farewell int64 `json:"farewell,omitempty"`
	// BackedUp is when the last backup ended. Zero means that one is due.
	BackedUp time.Time `json:"backedUp,omitzero"`

	// Builds holds the seeds that are under way or have failed, by id.
	Builds map[string]seedRun `json:"builds,omitempty"`
	// Agent is the seeds' node in this pod's Jenkins.
	Agent agentNode `json:"agent,omitzero"`
	// Retried and RetriedScripts are digests of the last requests in Observed.Retry and RetryScripts that were granted.
	Retried        string `json:"retried,omitempty"`
	RetriedScripts string `json:"retriedScripts,omitempty"`
	// Seeds and Completed are as in [Status].
	Seeds     []string  `json:"seeds,omitempty"`
	Completed time.Time `json:"completed,omitzero"`

	// Failures holds what waits for another attempt, by step, by "Seeds/" and a seed's id, or under "Agent".
	Failures map[string]failureRecord `json:"failures,omitempty"`
}

// fallback is a backup that is restored in place of the newest. The zero value means none.
type fallback struct {
	Number int64 `json:"number"`
	// Steps counts the backups that were passed over to reach it.
	Steps int `json:"steps"`
}

// appliedItem is an item that succeeded.
type appliedItem struct {
	Item
	// Outdated means that the item has had another digest since, so it must run even if it has this one again.
	Outdated bool `json:"outdated,omitempty"`
}

// seedRun follows the builds of one seed.
type seedRun struct {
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

// failureRecord is the last of Count failures in a row.
type failureRecord struct {
	// Input is a digest of what the attempt depended on. The failure is forgotten when that changes.
	Input   string    `json:"input"`
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
	Count   int       `json:"count"`
	At      time.Time `json:"at"`
	// Own counts those in which the script or the restore command ran, and failed by itself.
	Own int `json:"own,omitempty"`
}

// record is the machine's Record function. It takes in what has happened, and then reserves what is about to happen.
func (opts *Options) record(in Input, outcomes []statemachine.Outcome) Records {
	v := opts.view(in)
	v.Records = in.Stored.clone()
	if in.Observed.Deleting {
		return v.Records
	}
	pod := &v.Records.Pod

	v.noteResource()
	if !v.Records.Started && v.Observed.BaseDone {
		v.takeOver()
	}
	v.settleReading()
	if v.mustStartOver() {
		v.startOver(outcomes)
		outcomes = nil
	}
	v.noteProgressShown()

	v.spoilFarewellAtRisk(outcomes)
	v.noteLastBackup()
	// If the pod had changed, startOver would have dealt with a backup that was running. So one that has started ran in
	// the right pod, and can be repeated there under the same number.
	v.noteStray(outcomes)
	pod.Running = false
	for _, outcome := range outcomes {
		v.noteOutcome(outcome)
	}
	v.failUnansweredStarts()
	v.grantRetry()
	v.grantScriptRetry()

	invalid := len(v.Observed.problems()) > 0
	refused := len(v.refusals()) > 0
	if !invalid && !refused {
		v.forgetChangedItems()
		v.forgetChangedAttempts()
	}
	if !invalid && refused && v.Observed.podReady() {
		v.advanceRestore()
	}
	switch {
	case v.farewellIsDue():
		v.reserveFarewell()
	case !v.Observed.podReady():
	case !invalid && !refused:
		v.advance()
	case len(v.Observed.backupProblems()) == 0 && v.backupIsDue():
		v.reserveBackup() // A mistake elsewhere in the spec does not stop the backups.
	}
	v.dropDetails()

	// An empty map comes back from JSON as nil, and would look like a change.
	if len(pod.Builds) == 0 {
		pod.Builds = nil
	}
	if len(pod.Failures) == 0 {
		pod.Failures = nil
	}
	return v.Records
}

// noteOutcome hands an outcome to its step, unless the action was meant for an earlier pod.
func (v *view) noteOutcome(outcome statemachine.Outcome) {
	action, ok := outcome.Action.(podAction)
	if !ok || action.meantFor() != v.Records.Pod.UID {
		return
	}
	switch a := action.(type) {
	case CheckMount:
		v.noteFile(a.item(), outcome)
	case Apply:
		v.noteFile(a.item(), outcome)
	case GetLatest:
		v.noteLatest(outcome)
	case RestoreBackup:
		v.noteRestore(a, outcome)
	case Reload:
		v.noteReload(outcome)
	case TakeBackup:
		v.noteBackup(a, outcome)
	case DefineSeed:
		v.noteDefine(a, outcome)
	case DefineAgent, RemoveAgent:
		v.noteAgent(outcome)
	case StartBuild:
		v.noteStart(a, outcome)
	case FollowBuild:
		v.noteBuild(a, outcome)
	}
}

// advance walks through the steps up to the first that is not done. It records the progress that needs no action, and
// reserves a backup or builds, since those must be in the stored records before they start.
func (v *view) advance() {
	pod := &v.Records.Pod
	for _, step := range v.Order {
		if step == StepBackup {
			if v.backupIsDue() {
				v.reserveBackup()
				return
			}
			continue
		}
		if step == StepRestore {
			v.advanceRestore()
		}
		plan := v.plan(step)
		if !plan.done() {
			v.reserveDuring(step, &plan)
			return
		}
		if step == StepSeeds {
			pod.Seeds = v.Observed.seedIDs()
		}
	}
	if pod.Completed.IsZero() {
		pod.Completed = v.Now
	}
}

// reserveDuring chooses what starts while a step is not done. If the step only waits, which it may do for ever, a
// backup that is due goes first.
func (v *view) reserveDuring(step Step, plan *stepPlan) {
	switch {
	case !plan.writes() && v.backupIsDue():
		v.reserveBackup()
	case step == StepSeeds:
		v.reserveBuilds()
	}
}

func (r Records) clone() Records {
	r.Ledger.Spoiled = slices.Clone(r.Ledger.Spoiled)
	r.Pod.Applied = slices.Clone(r.Pod.Applied)
	r.Pod.Seeds = slices.Clone(r.Pod.Seeds)
	r.Pod.Builds = maps.Clone(r.Pod.Builds)
	r.Pod.Failures = maps.Clone(r.Pod.Failures)
	return r
}

// put sets a key of a map that may be nil.
func put[V any](m *map[string]V, key string, value V) {
	if *m == nil {
		*m = map[string]V{}
	}
	(*m)[key] = value
}
