package layer

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/internal/text"
	"github.com/settle/settle/statemachine"
)

// What LastResult says in place of a summary. The second is also the memory that one is still to be read.
const (
	noRunYet  = "No run yet"
	noSummary = "No summary available"
)

const maxLastResult = 4096

// record derives the history from the runs that exist, and not from the outcome of a create, so it
// comes out the same after a crash.
func record(in Input, _ []statemachine.Outcome) Records {
	o := &in.Observed
	if o.Deleting || o.RunsError != "" {
		r := in.Stored
		r.LatestRuns = slices.Clone(r.LatestRuns)
		return r
	}
	history := adopt(o, recorded(in.Stored))
	if len(history) == 0 {
		return Records{LastResult: noRunYet}
	}
	if o.Invalid == "" { // otherwise the limit is not known
		history = history[max(0, len(history)-o.historyLimit()):]
	}
	in.Records = Records{LastRun: history[len(history)-1], LatestRuns: history}
	in.Records.LastResult = lastResult(in)
	return in.Records
}

// recorded returns the stored history without repeats, ending in LastRun.
func recorded(stored Records) []RunRecord {
	history := make([]RunRecord, 0, len(stored.LatestRuns)+1)
	seen := map[string]bool{"": true, stored.LastRun.Name: true}
	for _, r := range stored.LatestRuns {
		if !seen[r.Name] {
			seen[r.Name], history = true, append(history, r)
		}
	}
	if stored.LastRun.Name != "" {
		history = append(history, stored.LastRun)
	}
	return history
}

// adopt adds the runs that the history lacks. Such a run is either new, with its record lost, or old,
// trimmed but not yet deleted. Only a new one may become the last.
func adopt(o *Observed, history []RunRecord) []RunRecord {
	known := make(map[string]bool, len(history))
	for _, r := range history {
		known[r.Name] = true
	}
	var strays []*Run
	for i := range o.Runs {
		if !known[o.Runs[i].Name] {
			strays = append(strays, &o.Runs[i])
		}
	}
	if len(strays) == 0 {
		return history
	}
	slices.SortFunc(strays, compareRuns)

	var last *Run
	if n := len(history); n > 0 {
		last = o.run(history[n-1].Name)
		if last == nil {
			last = &Run{Created: history[n-1].Date.Time, State: RunSucceeded}
		}
	}
	var older, newer, merged []RunRecord
	room := o.historyLimit() - len(history)
	for _, r := range strays {
		entry := RunRecord{Name: r.Name, Action: r.Action, Date: metav1.NewTime(r.Created)}
		if last == nil || follows(r, last, room <= 0) {
			newer = append(newer, entry)
		} else {
			older = append(older, entry)
		}
	}
	// Old runs only fill free places. If they could push a record out, the two might trade places forever.
	for _, entry := range older[len(older)-min(len(older), max(room, 0)):] {
		for len(history) > 1 && history[0].Date.Before(&entry.Date) {
			merged, history = append(merged, history[0]), history[1:]
		}
		merged = append(merged, entry)
	}
	return slices.Concat(merged, history, newer)
}

// follows reports whether an unrecorded run came after the last recorded one, which has no name if
// only its record is left.
func follows(r, last *Run, trimmed bool) bool {
	switch {
	case r.finished() != last.finished():
		return last.finished()
	case !r.Created.Equal(last.Created):
		return r.Created.After(last.Created)
	case last.Name != "" && r.Mark.Sequence != last.Mark.Sequence:
		return r.Mark.Sequence > last.Mark.Sequence
	}
	// Within one second, and with nothing else to go by, a history that has room has dropped nothing.
	return !trimmed
}

// compareRuns puts older runs first, and unfinished ones last.
func compareRuns(a, b *Run) int {
	if a.finished() != b.finished() {
		if a.finished() {
			return -1
		}
		return 1
	}
	return cmp.Or(
		a.Created.Compare(b.Created),
		cmp.Compare(a.Mark.Sequence, b.Mark.Sequence),
		cmp.Compare(b.Action, a.Action), // a plan before an apply
		cmp.Compare(a.Name, b.Name),
	)
}

// summaryQuery asks for the last run's summary, in the guard's words if it is the same one.
func summaryQuery(in *Input) ReadSummary {
	if artifact, ok := in.Observed.LastPlan.artifact(); ok && artifact.Run == in.Records.LastRun.Name {
		return ReadSummary(artifact)
	}
	return ReadSummary{Run: in.Records.LastRun.Name}
}

// lastResult keeps the stored text only if it was stored after the last run ended, which IsRunning's
// message shows. Burrito may have left one from before.
func lastResult(in Input) string {
	if summary, _, err := statemachine.Answer[Summary](in.Outcomes, summaryQuery(&in)); err == nil && summary.Text != "" {
		return text.Cut(summary.Text, maxLastResult)
	}
	stored, _ := conditions.Get(in.Conditions, ConditionIsRunning)
	if in.Stored.LastResult != "" && in.Stored.LastRun.Name == in.Records.LastRun.Name && strings.HasPrefix(stored.Message, running(in).Message) {
		return in.Stored.LastResult
	}
	return noSummary
}
