package automation

import (
	"maps"
	"math"
	"time"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/requeue"
	"github.com/settle/settle/statemachine"
)

// maxDelaySeconds is the most that a time.Duration holds.
const maxDelaySeconds = int64(math.MaxInt64 / time.Second)

// followEvents keeps the entries up to date, and launches a job for the clusters that are due one.
func followEvents(in Input, _ statemachine.Facts) statemachine.Decision {
	a := &in.Observed.Automation
	plan := a.planEvents(in.Observed.Policy, in.Now)
	writes := a.setEntries(plan.entries)

	var d statemachine.Decision
	switch {
	case len(plan.targets) > 0:
		d = launch(in, KindEveryEvent, plan.targets, writes)
	case len(writes) > 0:
		d.Actions = writes
	default:
		d.Conditions = conditions.MarkReady("Watching", "each new violation launches a job")
	}
	if !plan.wake.IsZero() {
		d.Result = requeue.At(plan.wake, "end of a cluster's delay")
	}
	return d
}

// eventPlan is what ModeEveryEvent makes of the entries and the policy at one instant.
type eventPlan struct {
	// targets are the clusters that are due a job, sorted.
	targets []string
	// entries is what should be stored before that job is created.
	entries map[string]Entry
	// wake is when the first delay ends that a job or the removal of an entry waits for, or zero.
	wake time.Time
}

func (a *Automation) planEvents(policy *Policy, now time.Time) eventPlan {
	plan := eventPlan{entries: make(map[string]Entry, len(a.Entries))}
	delay := time.Duration(min(a.DelaySeconds, maxDelaySeconds)) * time.Second

	// A violating cluster keeps its entry, if it has a readable one.
	for _, cluster := range policy.violating() {
		entry := a.Entries[cluster]
		start, event, readable := entry.times()
		if !readable {
			plan.targets = append(plan.targets, cluster)
			continue
		}
		plan.entries[cluster] = entry
		hadRecovered := event.After(start)
		end := start.Add(delay)
		switch {
		case !hadRecovered:
			// This is still the violation that got the job.
		case now.Before(end):
			plan.wake = earlier(plan.wake, end)
		default:
			plan.targets = append(plan.targets, cluster)
		}
	}

	// A cluster that has recovered keeps its entry only until the delay ends.
	for cluster, entry := range a.Entries {
		if _, violating := plan.entries[cluster]; violating {
			continue
		}
		start, event, readable := entry.times()
		end := start.Add(delay)
		if !readable || delay == 0 || !now.Before(end) {
			continue
		}
		if !event.After(start) {
			entry.EventTime = stamp(recoveryTime(start, now))
		}
		plan.entries[cluster] = entry
		plan.wake = earlier(plan.wake, end)
	}
	return plan
}

// recoveryTime returns now, but at least a second after the launch. An entry shows a recovery only
// by an event time later than its start time, and both are stored in whole seconds.
func recoveryTime(start, now time.Time) time.Time {
	earliest := start.Add(time.Second)
	if now.After(earliest) {
		return now
	}
	return earliest
}

func (e Entry) times() (start, event time.Time, readable bool) {
	start, errStart := time.Parse(time.RFC3339, e.StartTime)
	event, errEvent := time.Parse(time.RFC3339, e.EventTime)
	return start, event, errStart == nil && errEvent == nil
}

// withLaunch returns a copy of the entries in which the targets were launched at that time.
func withLaunch(entries map[string]Entry, targets []string, at time.Time) map[string]Entry {
	updated := make(map[string]Entry, max(len(entries), len(targets)))
	maps.Copy(updated, entries)
	entry := Entry{StartTime: stamp(at), EventTime: stamp(at)}
	for _, cluster := range targets {
		updated[cluster] = entry
	}
	return updated
}

// setEntries returns the write that stores the entries, or none if they are stored already.
func (a *Automation) setEntries(entries map[string]Entry) []statemachine.Action {
	if maps.Equal(entries, a.Entries) {
		return nil
	}
	if len(entries) == 0 {
		return []statemachine.Action{SetEntries{}}
	}
	return []statemachine.Action{SetEntries{Entries: entries}}
}
