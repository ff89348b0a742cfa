package children

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/internal/names"
	"github.com/settle/settle/internal/text"
	"github.com/settle/settle/requeue"
	"github.com/settle/settle/requeue/window"
	"github.com/settle/settle/statemachine/internal/family"
	"github.com/settle/settle/statemachine/internal/tree"
)

// This file plans the children of Every.

// run is the child that was made for one firing.
type run struct {
	*seen
	firing time.Time
}

func (o *seen) isRun() bool { return o.Annotation(family.ScheduleAnnotation) != "" }

// isUnderWay reports whether the run is known to be waiting or working. A custom kind may never say so.
func (o *seen) isUnderWay() bool {
	if isJob(o.Key()) {
		return endingOfJob(o.Object).outcome == ""
	}
	s := statusOf(o.Object)
	if isPod(o.Key()) {
		return s.fields["phase"] != "Succeeded" && s.fields["phase"] != "Failed"
	}
	return s.count("active") > 0 || s.fields["phase"] == "Running"
}

// healthOfRun is ready for a good run, failed for a failed one, and notReady for one that has not ended.
func (o *seen) healthOfRun(readyWhen string) health {
	switch {
	case o.isUnderWay():
		return notYet("it has not ended")
	case statusOf(o.Object).fields["phase"] == "Failed":
		return health{failed, "it has failed"}
	}
	return healthOf(&family.Kind{}, o.Object, readyWhen)
}

// hasEnded is for a run whose schedule may no longer be listed.
func (o *seen) hasEnded() bool {
	return o.hasEndedByItsOptions || o.healthOfRun("").progress != notReady
}

func (p *planner) judgeSchedule(n *node) {
	if n.history < 1 {
		p.reject(n, errors.New("Every must keep at least one"))
		return
	}
	n.progress = ready
	runs := p.runsOf(n)
	entry := p.recordRuns(n, runs)
	underWay := p.keepHistory(n, runs)
	if strings.TrimSpace(n.cron) == "" {
		return
	}
	if entry.Outcome == family.Failed {
		p.failedSchedules = append(p.failedSchedules, fmt.Sprintf("%s has failed: %s", p.title(runKey(n.key, entry.At)), entry.Message))
	}
	last := entry.Firing
	if last.Before(p.Owner.Created) {
		last = p.Owner.Created
	}
	due, next, err := window.Firing(n.cron, last, p.Now)
	if err != nil {
		p.reject(n, fmt.Errorf("the schedule %w", err))
		return
	}
	if !next.IsZero() {
		p.wake = requeue.Earliest(p.wake, requeue.At(next, "the schedule of "+p.title(n.key)))
	}
	switch {
	case due.IsZero():
	case underWay < n.history:
		p.startRun(n, due)
	default:
		p.asides = append(p.asides, p.title(n.key)+": a firing waits, because earlier runs have not ended")
	}
}

// runsOf returns the schedule's children, from the oldest on.
func (p *planner) runsOf(n *node) []run {
	if p.runs != nil {
		return p.runs[n.key]
	}
	p.runs = map[family.Key][]run{}
	for i := range p.objects {
		o := &p.objects[i]
		if !o.isRun() || o.standing == foreign {
			continue
		}
		schedule := o.Key()
		schedule.Name = o.Annotation(family.ScheduleAnnotation)
		// A copy that a person has made by hand has another name, and is no run of the schedule.
		firing, err := time.Parse(time.RFC3339, o.Annotation(family.FiringAnnotation))
		if err == nil && o.Key() == runKey(schedule, firing) {
			p.runs[schedule] = append(p.runs[schedule], run{o, firing.UTC()})
		}
	}
	for _, runs := range p.runs {
		slices.SortFunc(runs, func(a, b run) int { return a.firing.Compare(b.firing) })
	}
	return p.runs[n.key]
}

func (n *node) healthOfRun(r run) health {
	if n.readyAtOnce {
		return health{progress: ready}
	}
	return r.healthOfRun(n.readyWhen)
}

// recordRuns returns the schedule's entry, brought up to date. It holds the last firing that has had its run,
// and a failure that no success has followed, because the runs themselves may be deleted.
func (p *planner) recordRuns(n *node, runs []run) family.Entry {
	old, isRecorded := p.entryWith(p.idOf(n))
	entry := old
	if isRecorded && entry.Firing.IsZero() {
		entry.Firing = p.Now.UTC() // The time is damaged, and nothing must run twice.
	}
	for _, r := range runs {
		if r.firing.After(entry.Firing) {
			entry.Firing = r.firing
		}
		switch h := n.healthOfRun(r); {
		case !r.firing.After(entry.At):
		case h.progress == failed:
			entry.Outcome = family.Failed
			entry.Message = text.Cut(h.why, longestMessage)
			entry.At = r.firing
		case h.progress == ready && entry.Outcome == family.Failed:
			entry.Outcome = family.Succeeded
			entry.Message = ""
			entry.At = r.firing
		}
	}
	switch {
	case !entry.Firing.Equal(old.Firing):
		p.note.Add = append(p.note.Add, entry)
		if isRecorded {
			p.note.Drop = append(p.note.Drop, old)
		}
	case !entry.At.Equal(old.At):
		p.quietNote.Add = append(p.quietNote.Add, entry)
	default:
		return entry
	}
	n.isBeingRecorded = true
	return entry
}

// keepHistory chooses the runs that stay, reports the failed ones, and counts those that are under way.
func (p *planner) keepHistory(n *node, runs []run) (underWay int) {
	counts := map[progress]int{}
	for _, r := range slices.Backward(runs) {
		h := n.healthOfRun(r)
		counts[h.progress]++
		r.hasEndedByItsOptions = h.progress != notReady
		r.isInHistory = h.progress == notReady || counts[h.progress] <= n.history || n.isBeingRecorded
		if r.isUnderWay() && !n.readyAtOnce {
			underWay++
		}
		if n.isBeingRecorded {
			continue
		}
		r.startTimeToLive(n.content)
		if h.progress == failed && r.Annotation(family.ReportedAnnotation) == "" {
			r.isInHistory = true
			r.patch = withAnnotation(r.patch, family.ReportedAnnotation, "true")
			r.warning = fmt.Sprintf("%s has failed: %s", p.title(r.Key()), h.why)
		}
	}
	return underWay
}

func (p *planner) startRun(n *node, firing time.Time) {
	next := &node{Child: n.Child, desired: n.desired, key: runKey(n.key, firing), place: n.place}
	next.content = tree.Clone(n.content)
	annotations := tree.Ensure(next.content, "metadata", "annotations")
	annotations[family.ScheduleAnnotation] = n.key.Name
	annotations[family.FiringAnnotation] = firing.Format(time.RFC3339)
	next.digest = next.digestOfContent()

	live := p.live[next.key]
	switch {
	case live == nil:
		p.writeIfFree(next)
		n.set(next.progress, next.reason, next.why)
	case live.Terminating:
		n.set(waiting, family.ReasonProgressing, "it is being deleted")
	case p.standingOf(live.Object, true) == foreign:
		n.set(stuck, family.ReasonNameTaken, p.whyTaken(live.Object))
	default:
		// The run exists, but it has lost some of its marks.
		live.isInHistory = true
	}
}

// reportSchedules sets ConditionScheduleFailed, or removes it if it may have been set.
func (p *planner) reportSchedules() {
	hasOutcome := func(entry family.Entry) bool { return entry.Type == family.TypeSchedule && entry.Outcome != "" }
	switch {
	case p.failedSchedules != nil:
		message := p.failedSchedules[0] + andMore(len(p.failedSchedules)-1)
		p.conditions = append(p.conditions, conditions.True(family.ConditionScheduleFailed, family.ReasonRunFailed, message))
	case p.invalid == nil && slices.ContainsFunc(p.Records, hasOutcome):
		p.conditions = append(p.conditions, conditions.Absent(family.ConditionScheduleFailed))
	}
}

// runKey gives a name of at most 63 characters, as a Job's must be. The formula is a stored format.
func runKey(schedule family.Key, firing time.Time) family.Key {
	const longest, digits = 52, 8
	base := schedule.Name
	if len(base) > longest {
		base = strings.TrimRight(base[:longest-digits-1], ".") + "-" + names.Hash(base, digits)
	}
	schedule.Name = fmt.Sprintf("%s-%d", base, firing.Unix()/60)
	return schedule
}
