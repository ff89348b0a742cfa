package children

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/settle/settle/internal/names"
	"github.com/settle/settle/requeue"
	"github.com/settle/settle/requeue/window"
	"github.com/settle/settle/statemachine/internal/tree"
)

// This file plans the children of Every.

// run is the child that was made for one firing.
type run struct {
	*Object
	firing time.Time
}

func (r run) isRunning() bool {
	status := tree.At[tree.Map](r.content, "status")
	return tree.At[int64](status, "active") > 0 || status["phase"] == "Running"
}

func (p *planner) judgeSchedule(n *node, blocker *node) {
	if n.history < 1 {
		p.reject(n, errors.New("Every must keep at least one"))
		return
	}
	n.progress = ready
	runs := p.runsOf(n)
	running := 0
	for i, r := range runs {
		if r.isRunning() {
			running++
		}
		if r.isRunning() || i >= len(runs)-n.history {
			p.byKey[r.key] = n
		}
	}
	last := p.recordLastRun(n, runs)
	if strings.TrimSpace(n.cron) == "" {
		return
	}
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
	if !due.IsZero() && running < n.history {
		p.startRun(n, due, blocker)
	}
}

// runsOf returns the schedule's children, from the oldest on.
func (p *planner) runsOf(n *node) []run {
	var runs []run
	for i := range p.Objects {
		o := &p.Objects[i]
		isOfSchedule := o.key.GroupKind() == n.key.GroupKind() && o.key.Namespace == n.key.Namespace && o.annotation(scheduleAnnotation) == n.key.Name
		if !isOfSchedule || !p.isOurs(o) {
			continue
		}
		// A copy that a person has made by hand has another name, and is no run of the schedule.
		firing, err := time.Parse(time.RFC3339, o.annotation(firingAnnotation))
		if err == nil && o.key.Name == runName(n.key.Name, firing) {
			runs = append(runs, run{o, firing})
		}
	}
	slices.SortFunc(runs, func(a, b run) int { return a.firing.Compare(b.firing) })
	return runs
}

// recordLastRun returns the last firing that has had its child. It is recorded because the child may be deleted.
func (p *planner) recordLastRun(n *node, runs []run) time.Time {
	prefix := everyPrefix + p.entryOf(n.key) + "@"
	entry, recorded := p.lastFiring(prefix)
	if len(runs) == 0 || !runs[len(runs)-1].firing.After(recorded) {
		return recorded
	}
	newest := runs[len(runs)-1].firing
	p.note.Add = append(p.note.Add, prefix+newest.UTC().Format(time.RFC3339))
	if entry != "" {
		p.note.Drop = append(p.note.Drop, entry)
	}
	return newest
}

func (p *planner) startRun(n *node, firing time.Time, blocker *node) {
	next := &node{Child: n.Child, desired: n.desired, key: n.key}
	next.key.Name = runName(n.key.Name, firing)
	next.live, next.content = p.live[next.key], tree.Clone(n.content)
	annotations := tree.Ensure(next.content, "metadata", "annotations")
	annotations[scheduleAnnotation], annotations[firingAnnotation] = n.key.Name, firing.Format(time.RFC3339)
	switch {
	case next.live == nil:
		p.writeIfFree(next, blocker, next.digest())
	case !p.isInTheWay(next, false):
		// It is ours, but someone has removed its annotations.
		p.byKey[next.key], next.progress = n, ready
	}
	n.set(next.progress, next.reason, next.why)
}

// runName has at most 63 characters, as a Job's name must. The formula is a stored format.
func runName(base string, firing time.Time) string {
	const longest, digits = 52, 8
	if len(base) > longest {
		base = strings.TrimRight(base[:longest-digits-1], ".") + "-" + names.Hash(base, digits)
	}
	return fmt.Sprintf("%s-%d", base, firing.Unix()/60)
}
