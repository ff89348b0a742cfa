package userconfig

import (
	"fmt"

	"k8s.io/apimachinery/pkg/types"
)

// Cause is the value that a host returns beside the error of a failed action. The error's text is stored and shown,
// so it must hold no secret. With no Cause the reason is "Failed", and the action may have taken effect.
type Cause struct {
	// Reason becomes the reason of a condition.
	Reason string `json:"reason"`
	// NoEffect means that the command or build was certainly not started.
	NoEffect bool `json:"noEffect,omitempty"`
	// FromConsole means that the error is a console.Error, whose Reason and MaybeQueued are given here. From those two
	// the machine tells whether Jenkins has rejected a [StartBuild], which then does not count as one of the seed's
	// builds. Without FromConsole only NoEffect says so.
	FromConsole bool `json:"fromConsole,omitempty"`
	MaybeQueued bool `json:"maybeQueued,omitempty"`
}

// ReasonNotMounted is the reason of a [CheckMount] or [Apply] that found other files than the Secret's. It counts as
// waiting, not as a fault.
const ReasonNotMounted = "SecretNotMounted"

// ReasonCommandFailed is the reason of a command that has exited with an error. After a [RestoreBackup] it suggests
// that the archive is damaged. After a [TakeBackup], any other failure means that the command may still be running.
const ReasonCommandFailed = "CommandFailed"

// reasonScriptFailed is package console's reason for a script or file that was run, and threw.
const reasonScriptFailed = "ScriptFailed"

// Publish writes the shared status, on condition that the resource has not changed since it was read.
type Publish struct {
	Status Status `json:"status"`
}

// Label gives a Secret or ConfigMap that the spec refers to the labels that it lacks. The host reads the object, and
// adds what [Label.Missing] returns on condition that the object has not changed since. One that is gone needs nothing.
type Label struct {
	// Kind is "Secret" or "ConfigMap".
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Owner is the name of the Jenkins resource, as a label's value. It is empty in an entry of Observed.Unlabelled,
	// for which the host chooses the labels.
	Owner string `json:"owner,omitempty"`
	// CredentialType is set for a seed's Secret that Jenkins is to import as a credential of that type.
	CredentialType string `json:"credentialType,omitempty"`
}

// CheckMount looks once at whether the pod has the Secret with this digest mounted, and fails with
// [ReasonNotMounted] if not.
//
// Like every action with a Pod, it is meant for the pod with that UID. A host checks the UID right before it acts.
// The machine disregards the outcome if it then observes another pod.
type CheckMount struct {
	Pod    types.UID `json:"pod"`
	Step   Step      `json:"step"`
	Secret string    `json:"secret"`
	Digest string    `json:"digest"`
}

// Apply runs one script or applies one YAML file. It must fail, and run nothing, unless the file and the block's
// Secret have these digests. A failure with console's reason "ScriptFailed" uses up one of the file's attempts.
type Apply struct {
	Pod       types.UID `json:"pod"`
	Step      Step      `json:"step"`
	ConfigMap string    `json:"configMap"`
	Key       string    `json:"key"`
	Digest    string    `json:"digest"`
	// SecretDigest is empty if the block has no Secret.
	SecretDigest string `json:"secretDigest,omitempty"`
	// Unescape means that the file is to be read as the original operator reads it; see [UnescapeFile].
	Unescape bool `json:"unescape,omitempty"`
}

// GetLatest runs the get-latest command. Its value is an int64: the highest archive's number, or -1 for none.
type GetLatest struct {
	Pod types.UID `json:"pod"`
}

// RestoreBackup runs the restore command.
type RestoreBackup struct {
	Pod    types.UID `json:"pod"`
	Number int64     `json:"number"`
}

// Reload makes Jenkins read the restored backup from disk.
type Reload struct {
	Pod    types.UID `json:"pod"`
	Number int64     `json:"number"`
}

// ClearRecovery zeroes Backup.RecoveryOnce in the spec, on condition that the resource has not changed since it was
// read.
type ClearRecovery struct{}

// TakeBackup runs the backup command. The number and the pod are stored before it is asked for. After a success its
// value may be [Confirmed].
type TakeBackup struct {
	Pod    types.UID `json:"pod"`
	Number int64     `json:"number"`
	// Farewell means that the pod is terminating, and the command is to run all the same.
	Farewell bool `json:"farewell,omitempty"`
}

// Confirmed says that the pod still had its UID after the backup command had succeeded. The backup then counts even if
// the pod is gone by the next observation.
type Confirmed struct{}

// DefineSeed creates or updates a seed's job, and starts no build. It must fail unless the seed has this digest.
type DefineSeed struct {
	Pod    types.UID `json:"pod"`
	ID     string    `json:"id"`
	Digest string    `json:"digest"`
	// Unescape means that the fields are to be read as the original operator reads them; see [UnescapeSeed].
	Unescape bool `json:"unescape,omitempty"`
}

// DefineAgent creates or updates the node of the [Agent] in Jenkins, and writes its login into the agent's Secret. It is
// one action so that the login never passes through the machine.
type DefineAgent struct {
	Pod       types.UID `json:"pod"`
	Label     string    `json:"label"`
	Executors int       `json:"executors"`
	// Basis is a digest of what the node was defined for. A host can ignore it.
	Basis string `json:"basis"`
}

// RemoveAgent removes the node of the [Agent] from Jenkins, and then its Secret. Either may be gone already.
type RemoveAgent struct {
	Pod types.UID `json:"pod"`
}

// StartBuild queues a build of a seed's job. Its value is the queue item's id, as an int64.
type StartBuild struct {
	Pod types.UID `json:"pod"`
	ID  string    `json:"id"`
}

// FollowBuild is a query for the [Build] that came of a queue item.
type FollowBuild struct {
	Pod   types.UID `json:"pod"`
	ID    string    `json:"id"`
	Queue int64     `json:"queue"`
	// Number is the build's once it is known. Jenkins forgets the queue item soon after.
	Number int64 `json:"number,omitempty"`
}

// Build is the answer to [FollowBuild]. The zero value is one that waits in the queue.
type Build struct {
	Number int64 `json:"number,omitempty"`
	// Result is empty until the end. "SUCCESS" is success and all else is failure: Jenkins' other results,
	// "CANCELLED" for an item that left the queue, and "UNKNOWN" for what Jenkins has forgotten.
	Result string `json:"result,omitempty"`
	// Why says what a build in the queue waits for. Set it: without it the machine takes note of the wait only once
	// Options.SeedTimeout has passed, so a shorter one counts toward the build's time.
	Why string `json:"why,omitempty"`
}

// RestartPod deletes the pod. Only Options.RestartForRemovedSeeds leads to it.
type RestartPod struct {
	Pod types.UID `json:"pod"`
}

// podAction is an action whose outcome counts only for the pod that it names.
type podAction interface{ meantFor() types.UID }

func (a CheckMount) meantFor() types.UID    { return a.Pod }
func (a Apply) meantFor() types.UID         { return a.Pod }
func (a GetLatest) meantFor() types.UID     { return a.Pod }
func (a RestoreBackup) meantFor() types.UID { return a.Pod }
func (a Reload) meantFor() types.UID        { return a.Pod }
func (a TakeBackup) meantFor() types.UID    { return a.Pod }
func (a DefineSeed) meantFor() types.UID    { return a.Pod }
func (a DefineAgent) meantFor() types.UID   { return a.Pod }
func (a RemoveAgent) meantFor() types.UID   { return a.Pod }
func (a StartBuild) meantFor() types.UID    { return a.Pod }
func (a FollowBuild) meantFor() types.UID   { return a.Pod }

// ReadOnly marks a query.
func (FollowBuild) ReadOnly() {}

func (Publish) String() string         { return "publish the status" }
func (a Label) String() string         { return fmt.Sprintf("label %s %q", a.Kind, a.Name) }
func (a CheckMount) String() string    { return fmt.Sprintf("check the mount of Secret %q", a.Secret) }
func (a Apply) String() string         { return fmt.Sprintf("apply %q of ConfigMap %q", a.Key, a.ConfigMap) }
func (GetLatest) String() string       { return "get the latest backup" }
func (a RestoreBackup) String() string { return fmt.Sprintf("restore backup %d", a.Number) }
func (a Reload) String() string        { return fmt.Sprintf("reload after restoring backup %d", a.Number) }
func (ClearRecovery) String() string   { return "clear recoveryOnce" }
func (a TakeBackup) String() string    { return fmt.Sprintf("take backup %d", a.Number) }
func (a DefineSeed) String() string    { return fmt.Sprintf("define seed %q", a.ID) }
func (DefineAgent) String() string     { return "define the seeds' agent" }
func (RemoveAgent) String() string     { return "remove the seeds' agent" }
func (a StartBuild) String() string    { return fmt.Sprintf("start seed %q", a.ID) }
func (a FollowBuild) String() string   { return fmt.Sprintf("follow seed %q", a.ID) }
func (RestartPod) String() string      { return "restart the pod" }
