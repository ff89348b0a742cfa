package automation

import (
	"maps"
	"math"
	"time"
)

// maxDelaySeconds is the most that a time.Duration holds.
const maxDelaySeconds = int64(math.MaxInt64 / time.Second)

func (e Entry) times() (start, event time.Time, ok bool) {
	start, errStart := time.Parse(time.RFC3339, e.StartTime)
	event, errEvent := time.Parse(time.RFC3339, e.EventTime)
	return start, event, errStart == nil && errEvent == nil
}

// survey is what ModeEveryEvent makes of the entries and the policy at one instant.
type survey struct {
	// targets are the clusters that are due a job, sorted.
	targets []string
	// entries is what should be stored before that job is created.
	entries map[string]Entry
	// wake is the earliest end of a delay that matters, or zero.
	wake time.Time
}

func (a *Automation) survey(policy *Policy, now time.Time) survey {
	s := survey{entries: make(map[string]Entry, len(a.Entries))}
	delay := time.Duration(min(a.DelaySeconds, maxDelaySeconds)) * time.Second
	wakeAt := func(t time.Time) {
		if s.wake.IsZero() || t.Before(s.wake) {
			s.wake = t
		}
	}

	for _, cluster := range policy.violating() {
		entry := a.Entries[cluster]
		start, event, ok := entry.times()
		if ok {
			s.entries[cluster] = entry
		}
		switch end := start.Add(delay); {
		case ok && !event.After(start):
			// The violation that already has its job.
		case ok && now.Before(end):
			wakeAt(end)
		default:
			s.targets = append(s.targets, cluster)
		}
	}

	for cluster, entry := range a.Entries {
		if _, violating := s.entries[cluster]; violating {
			continue
		}
		start, event, ok := entry.times()
		end := start.Add(delay)
		if !ok || delay == 0 || !now.Before(end) {
			continue
		}
		if !event.After(start) {
			// A recovery in the second of the launch must still read as later than it.
			event = start.Add(time.Second)
			if now.After(event) {
				event = now
			}
			entry.EventTime = stamp(event)
		}
		s.entries[cluster] = entry
		wakeAt(end)
	}
	return s
}

// launched returns the entries with the targets marked as launched at that time.
func launched(entries map[string]Entry, targets []string, at time.Time) map[string]Entry {
	out := make(map[string]Entry, max(len(entries), len(targets)))
	maps.Copy(out, entries)
	entry := Entry{StartTime: stamp(at), EventTime: stamp(at)}
	for _, cluster := range targets {
		out[cluster] = entry
	}
	return out
}
