package userconfig

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// Observed is one Jenkins resource and its surroundings. Read the resource before the pod. A digest is any text that
// changes when its subject does; that of a Secret must be keyed, so that it gives nothing away.
type Observed struct {
	// Deleting means that the resource is being deleted. The machine then does and stores nothing.
	Deleting bool `json:"deleting,omitempty"`
	// BaseDone means that the base phase has finished, and the user's phase may run.
	BaseDone bool `json:"baseDone,omitempty"`
	// BaseDoneAt is when it finished. With Pod.Created, it tells a takeover whether the status is that of an earlier pod.
	// If either is zero, the status is believed.
	BaseDoneAt time.Time `json:"baseDoneAt,omitzero"`
	// Pod is the zero value if there is none.
	Pod    Pod    `json:"pod,omitzero"`
	Status Status `json:"status,omitzero"`
	// KeepsSpoiled means that the host stores Status.Spoiled. Otherwise the machine leaves that empty.
	KeepsSpoiled bool `json:"keepsSpoiled,omitempty"`
	// Unreadable, if not empty, says why the spec could not be read. The fields below must then be zero.
	Unreadable string `json:"unreadable,omitempty"`

	CasC   Block  `json:"casc,omitzero"`
	Groovy Block  `json:"groovy,omitzero"`
	Seeds  []Seed `json:"seeds,omitempty"`
	Backup Backup `json:"backup,omitzero"`
	// Containers and Plugins are the names that the spec declares.
	Containers []string `json:"containers,omitempty"`
	Plugins    []string `json:"plugins,omitempty"`
	// Name is the resource's name. If it is set, the machine judges the Labels of each Secret and ConfigMap above, and
	// asks for a [Label] where some are missing. If it is empty, those Labels are ignored.
	Name string `json:"name,omitempty"`
	// Unlabelled is for a host that judges the labels itself, and leaves Name empty. It has one entry for each
	// referenced object that lacks a label it should have.
	Unlabelled []Label `json:"unlabelled,omitempty"`
	// Access is a digest of the credentials for Jenkins. When it changes, what has failed is tried again at once.
	Access string `json:"access,omitempty"`
	// Agent asks for an agent to build the seeds. With nil, the host must give them an executor.
	Agent *Agent `json:"agent,omitempty"`
	// Retry is a user's request to build failed seeds again.
	Retry Retry `json:"retry,omitzero"`
	// RetryScripts is a user's request to try a failed script or YAML file again.
	RetryScripts Retry `json:"retryScripts,omitzero"`
	// Escapes is for a host whose resources may have been written for the original operator. With nil, all text is
	// taken literally.
	Escapes *Escapes `json:"escapes,omitempty"`
	// TooLarge, if not empty, says why the host could not store the records of so many files and seeds. None of them
	// is applied then, but the restore and the backups go on.
	TooLarge string `json:"tooLarge,omitempty"`
	// HasNotifications means that the spec asks for notifications. The machine sends none, and warns of that.
	HasNotifications bool `json:"hasNotifications,omitempty"`
}

// Retry gives what has failed a new allowance of attempts. The zero value asks for nothing.
type Retry struct {
	// Request is any text. Each change to one that is not empty counts once.
	Request string `json:"request,omitempty"`
	// Annotation, if not empty, is where the host reads Request. The message of the failure names it.
	Annotation string `json:"annotation,omitempty"`
}

// Pod is the pod that runs Jenkins.
type Pod struct {
	UID     types.UID `json:"uid,omitempty"`
	Created time.Time `json:"created,omitzero"`
	// Ready means that it runs and all its containers are ready.
	Ready       bool `json:"ready,omitempty"`
	Terminating bool `json:"terminating,omitempty"`
}

// Status is what the machine shares with the base phase. For a new pod the base phase keeps LastBackup, sets
// PendingBackup to it and clears the rest. The zero value is that of a new resource.
type Status struct {
	// Applied lists the files, mounts and seeds that have been applied to the pod.
	Applied []Item `json:"applied,omitempty"`
	// Seeds lists the ids of the seeds, as they were when all were last done.
	Seeds []string `json:"seeds,omitempty"`
	// RestoredBackup, if not 0, means that the pod needs no restore.
	RestoredBackup int64 `json:"restoredBackup,omitempty"`
	// LastBackup is the last backup that succeeded, and PendingBackup is above it while one is due.
	LastBackup    int64 `json:"lastBackup,omitempty"`
	PendingBackup int64 `json:"pendingBackup,omitempty"`
	// FarewellDone means that the terminating pod has had its farewell backup.
	FarewellDone bool `json:"farewellDone,omitempty"`
	// Spoiled is a spare copy of the numbers that must not be restored, for a takeover after the records are lost.
	Spoiled []int64 `json:"spoiled,omitempty"`
	// Completed is when all steps were first done on the pod, and zero before.
	Completed time.Time `json:"completed,omitzero"`
}

// Item is something that is applied once for each pod and digest.
type Item struct {
	// Step is StepCasC, StepGroovy or StepSeeds.
	Step Step `json:"step"`
	// Source and Name are a ConfigMap and its key, a Secret and "synchronizing-secret.groovy" for its mount, or a
	// seed's id and that id with ".groovy".
	Source string `json:"source"`
	Name   string `json:"name"`
	Digest string `json:"digest"`
}

// Block is the input of StepCasC or StepGroovy. The zero value has nothing to apply.
type Block struct {
	// Secret is mounted in the pod for the files to use. One with no name means none.
	Secret Secret `json:"secret,omitzero"`
	// ConfigMaps are applied in this order. A repeated one counts once.
	ConfigMaps []ConfigMap `json:"configMaps,omitempty"`
}

// Secret describes a Secret without its values.
type Secret struct {
	Name    string `json:"name,omitempty"`
	Missing bool   `json:"missing,omitempty"`
	Digest  string `json:"digest,omitempty"`
	// Keys lists the keys that have a value, and PrivateKey says whether "privateKey" can be parsed. Only a seed's
	// credential needs them.
	Keys       []string `json:"keys,omitempty"`
	PrivateKey bool     `json:"privateKey,omitempty"`
	// Labels are those that it has. They count only beside Observed.Name.
	Labels map[string]string `json:"labels,omitempty"`
}

// ConfigMap describes a ConfigMap without its content.
type ConfigMap struct {
	Name    string `json:"name"`
	Missing bool   `json:"missing,omitempty"`
	// Files maps each key to the digest of its content. Keys are applied in byte order, and only those that end in
	// .yaml or .yml for StepCasC, and in .groovy for StepGroovy.
	Files map[string]string `json:"files,omitempty"`
	// Escaped holds, by key, the YAML files that the original operator would read differently. StepGroovy ignores it.
	Escaped map[string]Escaped `json:"escaped,omitempty"`
	// Labels are those that it has. They count only beside Observed.Name.
	Labels map[string]string `json:"labels,omitempty"`
}

// Seed is as much of a seed job as validation needs.
type Seed struct {
	ID string `json:"id"`
	// Digest covers every field of the job, also those that are not here. The credential is counted separately.
	Digest        string `json:"digest"`
	RepositoryURL string `json:"repositoryURL,omitempty"`
	Branch        string `json:"branch,omitempty"`
	Targets       string `json:"targets,omitempty"`
	// CredentialType is empty, "external", "basicSSHUserPrivateKey", "usernamePassword" or "githubApp". For the first
	// two Credential is ignored.
	CredentialType string `json:"credentialType,omitempty"`
	Credential     Secret `json:"credential,omitzero"`
	// Escaped is set if the original operator would read one of the job's fields differently.
	Escaped Escaped `json:"escaped,omitzero"`

	GitHubPushTrigger    bool `json:"githubPushTrigger,omitempty"`
	BitbucketPushTrigger bool `json:"bitbucketPushTrigger,omitempty"`
}

// The values of Seed.CredentialType for which the credential is in a Secret.
const (
	credentialSSH       = "basicSSHUserPrivateKey"
	credentialPassword  = "usernamePassword"
	credentialGitHubApp = "githubApp"
)

// UsesSecret reports whether a seed with this CredentialType has its credential in a Secret, which the host must then
// describe in Seed.Credential. It is false for a type that is not known.
func UsesSecret(credentialType string) bool {
	return slices.Contains([]string{credentialSSH, credentialPassword, credentialGitHubApp}, credentialType)
}

// Backup holds the settings of backup and restore. With neither container both are off.
type Backup struct {
	Container        string `json:"container,omitempty"`
	RestoreContainer string `json:"restoreContainer,omitempty"`
	// These say which commands are given, and Digest covers them and the containers.
	HasBackup    bool   `json:"hasBackup,omitempty"`
	HasRestore   bool   `json:"hasRestore,omitempty"`
	HasGetLatest bool   `json:"hasGetLatest,omitempty"`
	Digest       string `json:"digest,omitempty"`
	// BlankGetLatest means that the spec has a section for the get-latest command, but no command in it. That is
	// invalid: without the command the archives that exist may be unknown, and be overwritten.
	BlankGetLatest bool `json:"blankGetLatest,omitempty"`
	// IntervalSeconds is the time from one success to the next backup. Zero means 30.
	IntervalSeconds int64 `json:"intervalSeconds,omitempty"`
	// RecoveryOnce, if not 0, is the backup to restore in place of the latest.
	RecoveryOnce int64 `json:"recoveryOnce,omitempty"`
	// Farewell asks for a last backup of a terminating pod. The base phase takes it once Status.Completed is set, and
	// the machine before that.
	Farewell bool `json:"farewell,omitempty"`
}

func (o *Observed) podReady() bool {
	return o.BaseDone && o.Pod.UID != "" && o.Pod.Ready && !o.Pod.Terminating
}

func (o *Observed) block(step Step) *Block {
	if step == StepCasC {
		return &o.CasC
	}
	return &o.Groovy
}

func (b *Backup) enabled() bool { return b.Container != "" }

func (b *Backup) interval() time.Duration {
	const century = 100 * 365 * 24 * 3600 // well short of overflowing a Duration
	if b.IntervalSeconds <= 0 {
		return 30 * time.Second
	}
	return time.Duration(min(b.IntervalSeconds, century)) * time.Second
}
