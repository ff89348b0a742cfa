package userconfig_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/internal/golden"
	uc "github.com/settle/settle/jenkins/userconfig"
	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/machinetest"
)

type (
	actions  = []statemachine.Action
	outcomes = []statemachine.Outcome
	try      = statemachine.Try
)

// fresh is a ready pod on which nothing has been done.
func fresh(edit func(*uc.Input)) uc.Input {
	in := uc.Input{
		Observed: uc.Observed{BaseDone: true, Pod: uc.Pod{UID: "p", Ready: true}, Containers: []string{"backup"}},
		Stored:   uc.Records{Started: true, Pod: uc.Progress{UID: "p"}},
	}
	edit(&in)
	return in
}

// settled is a pod that restored backup 4 and took backup 5 a minute ago.
func settled(edit func(*uc.Input)) uc.Input {
	return fresh(func(in *uc.Input) {
		at := machinetest.Now().Add(-time.Minute)
		in.State, in.Observed.Backup = "Complete", backupOn()
		in.Observed.Status = uc.Status{RestoredBackup: 4, LastBackup: 5, PendingBackup: 5, Completed: at}
		in.Stored.Ledger = uc.Ledger{Last: 5, Shown: true, Highest: 5, Head: 5}
		in.Stored.Pod = uc.Progress{UID: "p", Shown: true, Restore: "done", Restored: 4, BackedUp: at, Completed: at}
		edit(in)
	})
}

func TestDecisions(t *testing.T) {
	now := machinetest.Now()
	publish := func(last, pending int64) uc.Publish {
		return uc.Publish{Status: uc.Status{RestoredBackup: 4, LastBackup: last, PendingBackup: pending, Completed: now.Add(-time.Minute)}}
	}
	apply := uc.Apply{Pod: "p", Step: uc.StepGroovy, ConfigMap: "scripts", Key: "B.groovy", Digest: "v1"}
	running := func(in *uc.Input) {
		in.Stored.Pod.Backup, in.Stored.Pod.Running, in.Stored.Ledger.Highest, in.Observed.Status.PendingBackup = 6, true, 6, 6
	}
	unfired := machinetest.Run(t, machine(t, uc.Options{}), []machinetest.Case[uc.Observed, uc.Records]{{
		Name:  "a resource that is being deleted is left alone",
		Given: settled(func(in *uc.Input) { in.Observed = uc.Observed{Deleting: true} }), State: "Complete",
		Conditions: []metav1.Condition{conditions.Absent(conditions.Ready)},
	}, {
		Name:  "nothing runs before the base phase",
		Given: fresh(func(in *uc.Input) { in.Observed.BaseDone, in.Observed.Groovy = false, scripts("a.groovy") }), State: "Waiting",
	}, {
		Name: "a terminating pod is left to the base phase",
		Given: settled(func(in *uc.Input) {
			in.Observed.Pod.Terminating, in.Observed.Status.PendingBackup, in.Observed.Status.FarewellDone = true, 6, true
		}), State: "Waiting",
	}, {
		Name:  "a new pod loses the old one's status before it is ready",
		Given: settled(func(in *uc.Input) { in.Observed.Pod = uc.Pod{UID: "q"} }), State: "Waiting",
		Actions: actions{try{uc.Publish{Status: uc.Status{LastBackup: 5, PendingBackup: 5}}}},
	}, {
		Name: "a mount is checked before its block's files",
		Given: fresh(func(in *uc.Input) {
			in.Observed.CasC = uc.Block{Secret: uc.Secret{Name: "s", Digest: "d"}, ConfigMaps: scripts("a.yml").ConfigMaps}
		}), State: "Configuring",
		Actions: actions{try{uc.CheckMount{Pod: "p", Step: uc.StepCasC, Secret: "s", Digest: "d"}}},
	}, {
		Name:  "scripts run in byte order",
		Given: fresh(func(in *uc.Input) { in.Observed.Groovy = scripts("a.groovy", "B.groovy", "A.txt") }), State: "Configuring",
		Actions: actions{try{apply}},
	}, {
		Name: "a failed script waits",
		Given: fresh(func(in *uc.Input) {
			in.Observed.Groovy = scripts("B.groovy")
			in.Outcomes = outcomes{{Action: apply, Value: uc.Cause{Reason: "ScriptFailed"}, Err: errors.New("it threw"), At: now}}
		}), State: "Configuring", Wake: 2 * time.Second,
		Conditions: []metav1.Condition{conditions.False(conditions.Ready, "ScriptFailed", `apply "B.groovy" of ConfigMap "scripts": it threw`)},
	}, {
		Name:  "a seed is defined before it is built",
		Given: fresh(func(in *uc.Input) { in.Observed.Seeds = []uc.Seed{seed("a"), seed("b")} }), State: "Seeding",
		Actions: actions{try{uc.DefineSeed{Pod: "p", ID: "a", Digest: "v1"}}, try{uc.DefineSeed{Pod: "p", ID: "b", Digest: "v1"}}},
	}, {
		Name:  "a settled pod waits for its next backup",
		Given: settled(func(*uc.Input) {}), State: "Complete", Wake: 59 * time.Minute,
		Conditions: conditions.MarkReady("Complete", ""),
	}, {
		Name:  "a backup's number is published before the command",
		Given: settled(func(in *uc.Input) { in.Now = now.Add(time.Hour) }), State: "Complete",
		Actions: actions{publish(5, 6), uc.TakeBackup{Pod: "p", Number: 6}},
	}, {
		Name:  "a pending number set by hand asks for a backup",
		Given: settled(func(in *uc.Input) { in.Observed.Status.PendingBackup = 9 }), State: "Complete",
		Actions: actions{uc.TakeBackup{Pod: "p", Number: 9}},
	}, {
		Name:  "counters that were set back are repaired",
		Given: settled(func(in *uc.Input) { in.Observed.Status.LastBackup, in.Observed.Status.PendingBackup = 2, 3 }), State: "Complete",
		Actions: actions{try{publish(5, 5)}}, Wake: 59 * time.Minute,
	}, {
		Name:  "a backup whose end was not seen is repeated on the same pod",
		Given: settled(running), State: "Complete", Actions: actions{uc.TakeBackup{Pod: "p", Number: 6}},
	}, {
		Name: "and is not restored on the next, even if the base phase counted its number",
		Given: settled(func(in *uc.Input) {
			running(in)
			in.Observed.Pod.UID, in.Observed.Status = "q", uc.Status{LastBackup: 6, PendingBackup: 6}
		}), State: "Restoring", Actions: actions{try{uc.RestoreBackup{Pod: "q", Number: 5}}},
	}, {
		Name:  "with a farewell backup, the status keeps the next number for it",
		Given: settled(func(in *uc.Input) { in.Now, in.Observed.Backup.Farewell = now.Add(time.Hour), true }), State: "Complete",
		Actions: actions{publish(5, 7), uc.TakeBackup{Pod: "p", Number: 6}},
	}, {
		Name: "the machine takes the farewell backup of a pod that has not completed",
		Given: settled(func(in *uc.Input) {
			in.Observed.Pod = uc.Pod{UID: "p", Terminating: true}
			in.Observed.Backup.Farewell = true
			in.Observed.Status.Completed = time.Time{}
			in.Stored.Pod.Completed = time.Time{}
		}), State: "Complete",
		Actions: actions{
			uc.Publish{Status: uc.Status{RestoredBackup: 4, LastBackup: 5, PendingBackup: 7}},
			uc.TakeBackup{Pod: "p", Number: 6, Farewell: true},
		},
	}, {
		Name: "a limit of ours does not hold up the restore",
		Given: settled(func(in *uc.Input) {
			in.Observed.TooLarge = "too many"
			in.Observed.Pod.UID = "q"
			in.Observed.Status = uc.Status{LastBackup: 5, PendingBackup: 5}
		}), State: "Restoring", Actions: actions{try{uc.RestoreBackup{Pod: "q", Number: 5}}},
		Conditions: conditions.MarkStalled("InvalidSpec", "too many"),
	}, {
		Name:  "an invalid spec stalls",
		Given: fresh(func(in *uc.Input) { in.Observed.Unreadable = "spec: not an object" }), State: "Invalid",
		Conditions: conditions.MarkStalled("InvalidSpec", "spec: not an object"),
	}})
	assert.Empty(t, unfired)
}

func TestOnlyACommandThatWasNotSentLeavesAFarewellGood(t *testing.T) {
	m := machine(t, uc.Options{})
	for cause, spoiled := range map[uc.Cause][]int64{
		{Reason: "PodChanged", NoEffect: true}:  nil,
		{Reason: "ExecFailed"}:                  {6},
		{Reason: "NotFound", FromConsole: true}: {6},
	} {
		for _, pod := range []types.UID{"p", "q"} {
			in := settled(func(in *uc.Input) {
				in.Stored.Pod.Backup, in.Stored.Pod.Running, in.Stored.Ledger.Highest = 6, true, 6
				in.Observed.Pod, in.Observed.Status.LastBackup, in.Observed.Status.PendingBackup = uc.Pod{UID: pod}, 6, 6
			})
			records := m.Record(in, outcomes{{Action: uc.TakeBackup{Pod: "p", Number: 6}, Value: cause, Err: errors.New("no")}})
			assert.Equal(t, spoiled, records.Ledger.Spoiled, "%+v on pod %s", cause, pod)
		}
	}
}

func TestExplainNamesTheFollowUps(t *testing.T) {
	m := machine(t, uc.Options{})
	for want, in := range map[string]uc.Input{
		"warn of new faults, set Ready":                            settled(func(*uc.Input) {}),
		"publish before the backup, warn of new faults, set Ready": settled(func(in *uc.Input) { in.Stored.Pod.BackedUp = time.Time{} }),
		"warn of new faults, set Ready, discard the decision":      settled(func(in *uc.Input) { in.Observed = uc.Observed{Deleting: true} }),

		"publish the status, warn of new faults, announce completion, set Ready": fresh(func(*uc.Input) {}),
		"warn of new faults, announce the restore, set Ready":                    settled(func(in *uc.Input) { in.Stored.Pod.Restore = "reloaded" }),
		"warn of new faults, warn of removed seeds, set Ready":                   settled(func(in *uc.Input) { in.Stored.Pod.Seeds = []string{"a"} }),
	} {
		in.Now = machinetest.Now()
		in.Records = m.Record(in, nil)
		assert.Equal(t, want, strings.Join(m.Table.Explain(in).FollowUps, ", "))
	}
}

func TestValidation(t *testing.T) {
	m := machine(t, uc.Options{})
	credential := func(kind string, c uc.Secret) func(*uc.Observed) {
		return func(o *uc.Observed) { o.Seeds[0].CredentialType, o.Seeds[0].Credential = kind, c }
	}
	for message, edit := range map[string]func(*uc.Observed){
		"restore.containerName is empty":        func(o *uc.Observed) { o.Backup.RestoreContainer = "" },
		`backup.containerName: "x" is not in`:   func(o *uc.Observed) { o.Backup.Container = "x" },
		"restore.action.exec.command is empty":  func(o *uc.Observed) { o.Backup.HasRestore = false },
		"backup.interval is negative":           func(o *uc.Observed) { o.Backup.IntervalSeconds = -1 },
		"restore.recoveryOnce must be":          func(o *uc.Observed) { o.Backup.RecoveryOnce = -1 },
		"status: restoredBackup":                func(o *uc.Observed) { o.Status.LastBackup = 1<<63 - 1 },
		"groovyScripts.configurations is empty": func(o *uc.Observed) { o.Groovy.Secret.Name = "s" },
		`there is no Secret "s"`:                func(o *uc.Observed) { o.CasC.Secret = uc.Secret{Name: "s", Missing: true} },
		"configurations[0].name is empty":       func(o *uc.Observed) { o.CasC.ConfigMaps = []uc.ConfigMap{{}} },
		"is reserved": func(o *uc.Observed) {
			o.Groovy = scripts("synchronizing-secret.groovy")
			o.Groovy.Secret.Name = "scripts"
		},
		`seedJobs[1].id: "a" is used twice`: func(o *uc.Observed) { o.Seeds = append(o.Seeds, seed("a")) },
		"seedJobs[0].id is empty":           func(o *uc.Observed) { o.Seeds[0].ID = " " },
		"cannot hold a slash":               func(o *uc.Observed) { o.Seeds[0].ID = "a/b" },
		"repositoryUrl is empty":            func(o *uc.Observed) { o.Seeds[0].RepositoryURL = "" },
		"repositoryBranch is empty":         func(o *uc.Observed) { o.Seeds[0].Branch = "" },
		"targets is empty":                  func(o *uc.Observed) { o.Seeds[0].Targets = "\n" },
		"the URL is for SSH":                func(o *uc.Observed) { o.Seeds[0].RepositoryURL = "git@h:r" },
		"needs the plugin github":           func(o *uc.Observed) { o.Seeds[0].GitHubPushTrigger = true },
		"needs the plugin bitbucket":        func(o *uc.Observed) { o.Seeds[0].BitbucketPushTrigger = true },
		`"token" is not external`:           credential("token", uc.Secret{}),
		"credentialID is empty":             credential("usernamePassword", uc.Secret{}),
		"no value for password":             credential("usernamePassword", uc.Secret{Name: "c", Keys: []string{"username"}}),
		"no value for appId":                credential("githubApp", uc.Secret{Name: "c", Keys: []string{"privateKey"}}),
		"not a private key":                 credential("basicSSHUserPrivateKey", uc.Secret{Name: "c", Keys: []string{"privateKey", "username"}}),
	} {
		t.Run(message, func(t *testing.T) {
			in := fresh(func(in *uc.Input) { in.Observed.Backup, in.Observed.Seeds = backupOn(), []uc.Seed{seed("a")} })
			edit(&in.Observed)
			in.Records = m.Record(in, nil)
			d := m.Decide(in)
			valid, _ := conditions.Get(d.Conditions, "Valid")
			assert.Contains(t, valid.Message, message)
			assert.EqualValues(t, "Invalid", d.State)
			assert.Empty(t, d.Actions)
		})
	}
}

func TestOrdersThatAreRefused(t *testing.T) {
	for message, order := range map[string][]uc.Step{
		"Seeds before Restore":  {uc.StepSeeds, uc.StepRestore, uc.StepGroovy, uc.StepCasC, uc.StepBackup},
		"Backup before Restore": {uc.StepCasC, uc.StepBackup, uc.StepRestore, uc.StepGroovy, uc.StepSeeds},
		"must list each":        append([]uc.Step{"CasC", "Groovy", "Restore", "Backup", "Seeds"}, uc.StepGroovy),
	} {
		_, err := uc.New(uc.Options{Order: order})
		assert.ErrorContains(t, err, message)
	}
	_, err := uc.New(uc.Options{PollInterval: -1})
	assert.ErrorContains(t, err, "negative")
}

func TestDiagram(t *testing.T) {
	golden.Check(t, "testdata/diagram.mmd", machine(t, uc.Options{}).Table.Mermaid())
}
