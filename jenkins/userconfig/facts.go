package userconfig

import (
	"fmt"
	"strings"

	"github.com/settle/settle/internal/text"
	"github.com/settle/settle/statemachine"
)

type fact = statemachine.Fact[Observed, Records]

// The facts that are not published as conditions.
const (
	factDeleting      = "Deleting"
	factBackupDue     = "BackupDue"
	factOnlyRefused   = "OnlyRefused"
	factStatusBehind  = "StatusBehind"
	factLabelsMissing = "LabelsMissing"
	factJustRestored  = "JustRestored"
	factSeedsRemoved  = "SeedsRemoved"
	factJustCompleted = "JustCompleted"
)

// The reasons of a False condition that severityOf knows.
const (
	reasonPending        = "Pending"
	reasonInvalid        = "InvalidSpec"
	reasonSeedFailed     = "SeedFailed"
	reasonScriptStalled  = "ScriptStalled"
	reasonBackupsMissing = "BackupsMissing"
	reasonBackupSpoiled  = "BackupSpoiled"
	reasonSeedQueued     = "SeedQueued"
	reasonAgentNotReady  = "AgentNotReady"
	reasonAgentFailed    = "AgentFailed"
	reasonBadRecords     = "InvalidRecords"
)

// reasonNoNotifications is that of a valid spec with a part that is not supported.
const reasonNoNotifications = "NotificationsNotSupported"

// severity says how bad it is when a condition is False.
type severity int

const (
	underWay severity = iota // Nothing is wrong.
	failing                  // Something has failed, and is tried again.
	stalled                  // A person has to act.
)

func severityOf(reason string) severity {
	switch reason {
	case reasonPending, ReasonNotMounted, reasonSeedQueued, reasonAgentNotReady:
		return underWay
	case reasonInvalid, reasonSeedFailed, reasonScriptStalled, reasonBackupsMissing, reasonBackupSpoiled, reasonBadRecords, reasonAgentFailed:
		return stalled
	}
	return failing
}

// facts lists the published facts in the order of their conditions, and then the hidden ones.
func (opts *Options) facts() []fact {
	facts := []fact{
		{Name: conditionPodReady, Test: podReady},
		{Name: conditionValid, Test: func(in Input) statemachine.Finding { return opts.view(in).specValid() }},
		{Name: conditionBackedUp, Test: func(in Input) statemachine.Finding { return opts.view(in).backedUp() }},
	}
	for _, row := range opts.stepRows() {
		facts = append(facts, fact{Name: row.condition, Test: opts.stepDone(row.step)})
	}
	return append(facts,
		hidden(factDeleting, func(in Input) bool { return in.Observed.Deleting }),
		// The Record function decides when a backup is due, because its number must be stored before it runs.
		hidden(factBackupDue, func(in Input) bool { return in.Records.Pod.Running }),
		hidden(factOnlyRefused, func(in Input) bool { return len(opts.view(in).refusals()) > 0 && len(in.Observed.problems()) == 0 }),
		hidden(factStatusBehind, func(in Input) bool { return opts.view(in).statusIsBehind() }),
		hidden(factLabelsMissing, func(in Input) bool { return len(in.Observed.unlabelled()) > 0 }),
		hidden(factJustRestored, justRestored),
		hidden(factSeedsRemoved, seedsJustRemoved),
		hidden(factJustCompleted, justCompleted),
	)
}

// hidden makes a fact that is always True or False.
func hidden(name string, holds func(Input) bool) fact {
	return fact{Name: name, Hidden: true, Test: func(in Input) statemachine.Finding {
		if holds(in) {
			return statemachine.Yes("Yes", "")
		}
		return statemachine.No("No", "")
	}}
}

func podReady(in Input) statemachine.Finding {
	pod := in.Observed.Pod
	switch {
	case !in.Observed.BaseDone:
		return statemachine.No(reasonPending, "the base phase has not finished")
	case pod.UID == "":
		return statemachine.No(reasonPending, "there is no pod")
	case pod.Terminating:
		return statemachine.No(reasonPending, "the pod is terminating")
	case !pod.Ready:
		return statemachine.No(reasonPending, "the pod is not ready")
	}
	return statemachine.Yes("PodReady", "")
}

func (v *view) specValid() statemachine.Finding {
	const shown = 5
	problems := append(v.Observed.problems(), v.refusals()...)
	if len(problems) == 0 && v.Observed.HasNotifications {
		return statemachine.Yes(reasonNoNotifications, "spec.notifications is not supported for scripts, seeds, backups and the restore: "+
			"alert on this resource's Warning events instead, such as ScriptFailed, SeedFailed, CommandFailed and InvalidSpec")
	}
	if len(problems) == 0 {
		return statemachine.Yes("Valid", "")
	}
	message := text.Cut(strings.Join(problems[:min(len(problems), shown)], "; "), 2048)
	if len(problems) > shown {
		message += fmt.Sprintf("; and %d more", len(problems)-shown)
	}
	return statemachine.No(reasonInvalid, message)
}

// stepDone returns the test for a step's condition.
func (opts *Options) stepDone(step Step) func(Input) statemachine.Finding {
	return func(in Input) statemachine.Finding {
		v := opts.view(in)
		if len(in.Observed.problems()) > 0 || step != StepRestore && len(v.refusals()) > 0 {
			return statemachine.Unsure(reasonInvalid, "")
		}
		return v.plan(step).Finding
	}
}

// The three facts below compare the new records with the stored ones, so that each event is sent once. None holds in a
// takeover, which only finds what someone else has done.

// storedProgress returns what the stored records say of the present pod.
func storedProgress(in Input) progress {
	if in.Stored.Pod.UID != in.Records.Pod.UID {
		return progress{}
	}
	return in.Stored.Pod
}

func justRestored(in Input) bool {
	now := in.Records.Pod
	before := storedProgress(in)
	return in.Stored.Started && now.Restore == restoreDone && before.Restore != restoreDone && now.Restored != 0
}

// seedsJustRemoved holds when a seed that has left the spec also leaves the records, with its jobs still in Jenkins.
func seedsJustRemoved(in Input) bool {
	return in.Stored.Started && len(without(removedSeeds(in), in.Records.Pod.Seeds)) > 0
}

// removedSeeds lists the seeds that were built on this pod and are not in the spec.
func removedSeeds(in Input) []string {
	return without(storedProgress(in).Seeds, in.Observed.seedIDs())
}

func justCompleted(in Input) bool {
	return in.Stored.Started && !in.Records.Pod.Completed.IsZero() && storedProgress(in).Completed.IsZero()
}
