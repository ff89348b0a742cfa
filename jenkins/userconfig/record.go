package userconfig

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/settle/settle/internal/names"
	"github.com/settle/settle/internal/text"
	"github.com/settle/settle/statemachine"
)

// view is an input with the policy that judges it. While recording, its Records are a private copy under change.
type view struct {
	*policy
	Input
}

func (p *policy) record(in Input, outcomes []statemachine.Outcome) Records {
	v := &view{p, in}
	v.Records = in.Stored.clone()
	if in.Observed.Deleting {
		return v.Records
	}
	o, r := &v.Observed, &v.Records
	if r.Resource != in.UID {
		r.Resource, r.Ledger.Shown, r.Pod.Shown = in.UID, false, false
	}
	if !r.Started && o.BaseDone {
		v.takeOver()
	}
	if r.Started && (r.Pod.UID != o.Pod.UID || v.statusWasReset()) {
		v.startOver(outcomes)
		outcomes = nil
	}
	r.Pod.Shown = o.Status.claims() && (r.Pod.Shown || o.Status.equal(v.status())) && r.Started
	if n := r.Pod.Backup; n != 0 && n == o.Status.LastBackup && r.Pod.mayHaveHarmed(outcomes, false) {
		// The base phase took its farewell under our number, and our command may have written after it.
		r.Ledger.spoil(n)
		r.Pod.Backup = 0
	}
	v.followCounters()
	r.Pod.Running = false // The pod is still there, so a command that started ran in it.
	for _, outcome := range outcomes {
		v.note(outcome)
	}
	v.loseUnansweredStarts()
	v.grantRetry()

	valid := len(o.problems()) == 0
	if valid {
		v.forgetWhatChanged()
	}
	if o.podReady() {
		v.advance(valid)
	}
	if len(r.Pod.Builds) == 0 {
		r.Pod.Builds = nil
	}
	if len(r.Pod.Failures) == 0 {
		r.Pod.Failures = nil
	}
	return *r
}

// takeOver believes what the status says of the present pod.
func (v *view) takeOver() {
	s, pod := &v.Observed.Status, &v.Records.Pod
	v.Records.Started = true
	pod.UID = v.Observed.Pod.UID
	if pod.UID == "" {
		return
	}
	room := recordBudget
	for _, item := range s.Applied {
		room -= item.cost()
		if room >= 0 {
			pod.Applied = append(pod.Applied, Applied{Item: item})
		}
	}
	pod.Shown, pod.Seeds, pod.Completed = s.claims(), slices.Clone(s.Seeds), s.Completed
	if s.RestoredBackup > 0 && s.inRange() {
		pod.Restore, pod.Restored = done, s.RestoredBackup
		v.Records.Ledger.see(s.RestoredBackup)
		if s.PendingBackup == s.LastBackup && s.LastBackup > 0 {
			pod.BackedUp = v.Now
		}
	}
}

// statusWasReset notices the base phase clearing the status after the machine has met the pod. A takeover may have
// fallen between the making of the pod and that reset, and believed the status of the pod before.
func (v *view) statusWasReset() bool {
	return v.Records.Pod.Shown && !v.Observed.Status.claims() && v.status().claims()
}

// startOver forgets the pod. A backup whose end was not seen on it may have run in its successor, whatever the
// counters say. One that was seen to fail is good if the base phase then took its farewell under that number.
func (v *view) startOver(outcomes []statemachine.Outcome) {
	r := &v.Records
	if r.Pod.mayHaveHarmed(outcomes, true) || v.Observed.Status.LastBackup != r.Pod.Backup {
		r.Ledger.spoil(r.Pod.Backup)
	}
	r.Pod = Progress{UID: v.Observed.Pod.UID}
}

func (v *view) note(o statemachine.Outcome) {
	here := v.Records.Pod.UID
	switch a := o.Action.(type) {
	case CheckMount:
		if a.Pod == here {
			v.noteFile(a.item(), o)
		}
	case Apply:
		if a.Pod == here {
			v.noteFile(a.item(), o)
		}
	case GetLatest:
		if a.Pod == here {
			v.noteLatest(o)
		}
	case RestoreBackup:
		if a.Pod == here {
			v.noteRestore(a, o)
		}
	case Reload:
		if a.Pod == here && v.attempted(string(StepRestore), v.restoreInput(), o) {
			v.Records.Pod.Restore = reloaded
		}
	case TakeBackup:
		if a.Pod == here && v.attempted(string(StepBackup), v.Observed.Backup.Digest, o) {
			v.count(a.Number, o.At)
		}
	case DefineSeed:
		if a.Pod == here {
			v.noteDefine(a, o)
		}
	case DefineAgent:
		if a.Pod == here {
			v.noteAgent(o)
		}
	case RemoveAgent:
		if a.Pod == here {
			v.noteAgent(o)
		}
	case StartBuild:
		if a.Pod == here {
			v.noteStart(a, o)
		}
	case FollowBuild:
		if a.Pod == here {
			v.noteBuild(a, o)
		}
	}
}

// attempted records a failure or forgets the earlier ones, and reports whether the action succeeded.
func (v *view) attempted(key, input string, o statemachine.Outcome) bool {
	if o.Err == nil {
		delete(v.Records.Pod.Failures, key)
		return true
	}
	cause, _ := o.Value.(Cause)
	v.fail(key, input, o, cmp.Or(cause.Reason, "Failed"), o.Err.Error())
	return false
}

func (v *view) fail(key, input string, o statemachine.Outcome, reason, message string) {
	f := v.Records.Pod.Failures[key]
	input = digest(input, v.Observed.Access)
	if f.Input != input {
		f = Failure{Input: input}
	}
	const saturated = 64 // Every back-off has reached its cap by then.
	f.Reason, f.At, f.Count = text.Cut(reason, 64), o.At, min(f.Count+1, saturated)
	limit := 1024
	if strings.HasPrefix(key, seedKey("")) {
		limit = seedMessageLimit
	}
	f.Message = text.Cut(o.Action.String()+": "+message, limit)
	put(&v.Records.Pod.Failures, key, f)
}

// forgetWhatChanged drops what was recorded of inputs that have since changed or gone.
func (v *view) forgetWhatChanged() {
	o, pod := &v.Observed, &v.Records.Pod
	wanted := map[Item]string{}
	for _, item := range o.items() {
		wanted[item.identity()] = item.Digest
	}
	var kept []Applied
	for _, a := range pod.Applied {
		if now, ok := wanted[a.identity()]; ok {
			kept = append(kept, Applied{a.Item, a.Outdated || now != a.Digest})
			delete(wanted, a.identity())
		}
	}
	pod.Applied = kept

	inputs := map[string]string{}
	if o.Backup.on() {
		inputs[string(StepRestore)], inputs[string(StepBackup)] = v.restoreInput(), o.Backup.Digest
	}
	for _, step := range []Step{StepCasC, StepGroovy} {
		if next := v.nextFile(step); next != nil {
			inputs[string(step)] = next.item().input()
		}
	}
	for _, seed := range o.Seeds {
		inputs[seedKey(seed.ID)] = seed.item().Digest
	}
	if o.Agent != nil {
		inputs[agentKey] = v.agentInput()
	}
	for id, run := range pod.Builds {
		if inputs[seedKey(id)] != run.Digest {
			delete(pod.Builds, id)
		}
	}
	for key, f := range pod.Failures {
		if input, ok := inputs[key]; !ok || digest(input, o.Access) != f.Input {
			delete(pod.Failures, key)
		}
	}
}

// advance records what needs no action, and the intent for an action that must not be forgotten.
func (v *view) advance(valid bool) {
	pod := &v.Records.Pod
	if !valid {
		if len(v.Observed.backupProblems()) == 0 {
			v.armBackup()
		}
		return
	}
	for _, step := range v.Order {
		switch step {
		case StepBackup:
			if v.armBackup() {
				return
			}
			continue
		case StepRestore:
			v.advanceRestore()
		}
		s := v.stage(step)
		if !s.done() {
			if (s.writes() || !v.armBackup()) && step == StepSeeds {
				v.armSeeds()
			}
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

// digest hashes its parts, each after its length.
func digest(parts ...string) string {
	var b strings.Builder
	for _, part := range parts {
		fmt.Fprintf(&b, "%d:%s", len(part), part)
	}
	return names.Hash(b.String(), 32)
}
