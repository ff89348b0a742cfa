package userconfig

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/settle/settle/internal/text"
	"github.com/settle/settle/requeue"
	"github.com/settle/settle/statemachine"
)

const (
	seedMessageLimit = 300
	waitingLimit     = 160
	// lateInPass is a number of outcomes from which no build is started. A pass has only so many rounds, and one
	// that ended between counting a build and starting it would waste the build.
	lateInPass = 15
)

func seedKey(id string) string { return string(StepSeeds) + "/" + id }

func (s *Seed) item() Item {
	return Item{StepSeeds, s.ID, s.ID + ".groovy", digest(s.Digest, s.Credential.Digest)}
}

func (o *Observed) seedIDs() (ids []string) {
	for _, seed := range o.Seeds {
		ids = append(ids, seed.ID)
	}
	return ids
}

// without returns the ids that are not among the others.
func without(ids, others []string) []string {
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return slices.Contains(others, id) })
}

func (r SeedRun) failed(result string, at time.Time) SeedRun {
	return SeedRun{Digest: r.Digest, Attempts: r.Attempts, Since: at, Result: result}
}

func (v *view) noteDefine(a DefineSeed, o statemachine.Outcome) {
	i := slices.IndexFunc(v.Observed.Seeds, func(s Seed) bool { return s.ID == a.ID && s.Digest == a.Digest })
	if i < 0 {
		return
	}
	now := v.Observed.Seeds[i].item().Digest
	if o.Err != nil {
		v.attempted(seedKey(a.ID), now, o)
		return
	}
	// Earlier failures stand until a build starts, so that a start which is always refused backs off.
	run := v.Records.Pod.Builds[a.ID]
	if run.Digest != now {
		run = SeedRun{Digest: now}
	}
	run.Phase = defined
	put(&v.Records.Pod.Builds, a.ID, run)
}

func (v *view) noteStart(a StartBuild, o statemachine.Outcome) {
	run := v.Records.Pod.Builds[a.ID]
	if run.Phase != starting {
		return
	}
	switch cause, _ := o.Value.(Cause); {
	case v.attempted(seedKey(a.ID), run.Digest, o):
		run.Phase, run.Since = building, o.At
		run.Queue, _ = o.Value.(int64)
	case cause.NoEffect:
		run.Phase = ""
		run.Attempts--
	default:
		run = run.failed("UNKNOWN", o.At)
	}
	v.Records.Pod.Builds[a.ID] = run
}

func (v *view) noteBuild(a FollowBuild, o statemachine.Outcome) {
	pod := &v.Records.Pod
	run := pod.Builds[a.ID]
	if run.Phase != building || run.Queue != a.Queue || !v.attempted(seedKey(a.ID), run.Digest, o) {
		return
	}
	build, _ := o.Value.(Build)
	overdue := !o.At.Before(run.Since.Add(v.SeedTimeout))
	switch {
	case build.Result == "SUCCESS":
		pod.apply(Item{StepSeeds, a.ID, a.ID + ".groovy", run.Digest})
		delete(pod.Builds, a.ID)
		return
	case build.Result != "":
		run = run.failed(build.Result, o.At)
	case build.Number == 0 && run.Number == 0:
		run.noteWait(build.Why, overdue)
	case run.Waiting != "":
		run.Number, run.Waiting, run.Since = build.Number, "", o.At
	case overdue:
		run = run.failed("TIMEOUT", o.At)
	default:
		run.Number = build.Number
	}
	pod.Builds[a.ID] = run
}

// noteWait keeps the stored words if only a number in them has changed. Jenkins counts down in some, and each write
// of the records starts another pass.
func (r *SeedRun) noteWait(why string, overdue bool) {
	if why == "" && overdue {
		why = cmp.Or(r.Waiting, "no cause is given")
	}
	why = text.Cut(why, waitingLimit)
	if why != "" && (r.Waiting == "" || withoutDigits(why) != withoutDigits(r.Waiting)) {
		r.Waiting = why
	}
}

func withoutDigits(s string) string { return strings.Join(strings.FieldsFunc(s, unicode.IsDigit), "") }

// grantRetry starts the count of builds again for each new request.
func (v *view) grantRetry() {
	pod := &v.Records.Pod
	if v.Observed.Retry.Request == "" {
		pod.Retried = ""
		return
	}
	request := digest(v.Observed.Retry.Request)
	if request == pod.Retried {
		return
	}
	pod.Retried = request
	for id, run := range pod.Builds {
		run.Attempts = 0
		pod.Builds[id] = run
	}
}

// loseUnansweredStarts gives up on builds that an earlier pass counted, and may or may not have started.
func (v *view) loseUnansweredStarts() {
	for id, run := range v.Records.Pod.Builds {
		if run.Phase == starting {
			v.Records.Pod.Builds[id] = run.failed("UNKNOWN", time.Time{})
		}
	}
}

// armSeeds counts the builds that are about to start.
func (v *view) armSeeds() {
	if len(v.Outcomes) >= lateInPass || v.mustRestart() {
		return
	}
	if agent := v.agentStage(); !agent.done() {
		return
	}
	for id, run := range v.Records.Pod.Builds {
		if run.Phase == defined {
			run.Phase = starting
			run.Attempts++
			v.Records.Pod.Builds[id] = run
		}
	}
}

func (v *view) mustRestart() bool {
	return v.RestartForRemovedSeeds && len(without(v.Records.Pod.Seeds, v.Observed.seedIDs())) > 0
}

// seedsStage runs the seeds side by side, and reports the one that is worst off.
func (v *view) seedsStage() stage {
	if v.mustRestart() {
		return v.restartStage()
	}
	all, current := v.agentStage(), v.Records.Pod.current()
	hasAgent := all.done()
	if hasAgent {
		all = finished("Seeded", "")
	}
	for i := range v.Observed.Seeds {
		seed := &v.Observed.Seeds[i]
		if current[seed.item()] {
			continue
		}
		s := v.seedStage(seed)
		// Without the agent, a build is still followed and a failed seed is still reported.
		if !hasAgent && v.Records.Pod.Builds[seed.ID].Phase != building && severity(s.Reason) != stalled {
			continue
		}
		if all.done() || severity(s.Reason) > severity(all.Reason) {
			all.Finding = s.Finding
		}
		all.actions, all.wake = append(all.actions, s.actions...), requeue.Earliest(all.wake, s.wake)
	}
	return all
}

// restartStage lets backups go on if the pod cannot be deleted.
func (v *view) restartStage() stage {
	restart := RestartPod{v.Observed.Pod.UID}
	s := pending(restart)
	refused := slices.ContainsFunc(v.Outcomes, func(o statemachine.Outcome) bool {
		_, isRestart := o.Action.(RestartPod)
		return isRestart && o.Err != nil
	})
	if refused {
		s.actions, s.aside = nil, s.actions
	}
	return s
}

func (v *view) seedStage(seed *Seed) stage {
	pod, key := v.Observed.Pod.UID, seedKey(seed.ID)
	run := v.Records.Pod.Builds[seed.ID]
	var s stage
	switch again := run.Since.Add(2 * v.PollInterval); {
	case run.Phase == starting:
		s = v.attempt(key, StartBuild{pod, seed.ID})
		s.actions, s.wake = []statemachine.Action{StartBuild{pod, seed.ID}}, requeue.Result{}
	case run.Phase == defined:
		s = v.attempt(key, StartBuild{pod, seed.ID})
		s.actions, s.wake = nil, requeue.After(v.Now, time.Second, "start a build")
	case run.Phase == building:
		s = v.attempt(key, FollowBuild{pod, seed.ID, run.Queue, run.Number})
		if len(s.actions) > 0 && v.followed(seed.ID, run.Queue) {
			s.actions, s.wake = nil, requeue.After(v.Now, v.PollInterval, "follow a build")
		}
	case run.Phase != "":
		return unknownPhase(fmt.Sprintf("seed %q", seed.ID), run.Phase)
	case run.Attempts >= v.SeedBuilds:
		return v.failedForGood(seed.ID, run)
	case again.After(v.Now):
		s = v.attempt(key, DefineSeed{pod, seed.ID, seed.Digest})
		s.actions, s.wake = nil, requeue.At(again, "repeat a build")
	case seed.Credential.Name != "" && slices.Contains(v.Observed.Unlabelled, Label{"Secret", seed.Credential.Name}):
		s.Finding = statemachine.No(reasonPending, fmt.Sprintf("seed %q waits for the labels on its credential", seed.ID))
		return s
	default:
		s = v.attempt(key, DefineSeed{pod, seed.ID, seed.Digest})
	}
	if s.Reason == reasonPending {
		s.Message = fmt.Sprintf("seed %q has not finished", seed.ID)
		if run.Waiting != "" {
			s.Reason, s.Message = reasonSeedQueued, fmt.Sprintf("seed %q waits in Jenkins' queue: %s", seed.ID, run.Waiting)
		} else if run.Result != "" {
			s.Reason, s.Message = "SeedRetrying", fmt.Sprintf("a build of seed %q ended with %s", seed.ID, run.Result)
		}
	}
	return s
}

func (v *view) failedForGood(id string, run SeedRun) stage {
	message := fmt.Sprintf("seed %q failed %d times, last with %s; it is built again when it or the pod changes", id, run.Attempts, run.Result)
	if annotation := v.Observed.Retry.Annotation; annotation != "" {
		message += ", or when the annotation " + annotation + " gets a new value"
	}
	return stage{Finding: statemachine.No(reasonSeedFailed, message)}
}

// followed reports whether this pass has asked about the queue item.
func (v *view) followed(id string, queue int64) bool {
	return slices.ContainsFunc(v.Outcomes, func(o statemachine.Outcome) bool {
		a, ok := o.Action.(FollowBuild)
		return ok && a.ID == id && a.Queue == queue
	})
}
