package layer

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/settle/settle/requeue/window"
)

// Window is a sync window: it gates the creation of runs for some layers and actions. With no Kind,
// no Layers or no Actions it has no effect.
type Window struct {
	// Kind, Schedule and Duration are as in [window.Window], which says what an invalid one does.
	Kind     window.Kind `json:"kind,omitempty"`
	Schedule string      `json:"schedule,omitempty"`
	Duration string      `json:"duration,omitempty"`
	// Layers holds patterns as for [path.Match]. A malformed one matches every layer in a deny, and
	// none in an allow.
	Layers  []string `json:"layers,omitempty"`
	Actions []Verb   `json:"actions,omitempty"`
}

func (w *Window) timing() window.Window {
	return window.Window{Kind: w.Kind, Schedule: w.Schedule, Duration: w.Duration}
}

// matches reports whether the window is for the layer, and whether a pattern is malformed.
func (w *Window) matches(layer string) (matches, malformed bool) {
	for _, pattern := range w.Layers {
		ok, err := path.Match(clean(pattern), layer)
		matches, malformed = matches || ok, malformed || err != nil
	}
	return matches || malformed && window.Kind(clean(string(w.Kind))) != window.Allow, malformed
}

func (w *Window) gates(action Verb) bool {
	return slices.ContainsFunc(w.Actions, func(a Verb) bool { return Verb(clean(string(a))) == action })
}

// faults says what is wrong with the window.
func (w *Window) faults() []string {
	if w.Kind == "" {
		return nil
	}
	var faults []string
	for _, f := range window.Check([]window.Window{w.timing()}, time.Unix(0, 0)).Faults {
		faults = append(faults, f.Error())
	}
	for _, pattern := range w.Layers {
		if _, err := path.Match(clean(pattern), ""); err != nil {
			faults = append(faults, fmt.Sprintf("layers: the pattern %q is malformed", short(pattern)))
			break
		}
	}
	for _, a := range w.Actions {
		if verb := Verb(clean(string(a))); verb != Plan && verb != Apply {
			faults = append(faults, fmt.Sprintf("actions: %q is neither plan nor apply", short(string(a))))
			break
		}
	}
	return faults
}

// windowFaults describes the first few invalid windows of the repository that concern the layer.
// New has checked the default ones.
func windowFaults(o *Observed) string {
	const shown = 3
	var found []string
	for i := 0; i < len(o.Repository.Windows) && len(found) < shown; i++ {
		w := &o.Repository.Windows[i]
		if matches, malformed := w.matches(o.Name); len(w.Actions) == 0 || !matches && !malformed {
			continue
		}
		if faults := w.faults(); faults != nil {
			found = append(found, fmt.Sprintf("The repository's sync window syncWindows[%d] is invalid: %s.", i, strings.Join(faults, "; ")))
		}
	}
	return strings.Join(found, " ")
}

// blocked says why the windows block the action at that time, if they do, and when to ask again.
func (p *policy) blocked(o *Observed, action Verb, at time.Time) (why string, next time.Time) {
	var timings []window.Window
	var positions []int
	for i, w := range slices.Concat(o.Repository.Windows, p.windows) {
		if matches, _ := w.matches(o.Name); matches && w.gates(action) {
			timings, positions = append(timings, w.timing()), append(positions, i)
		}
	}
	verdict := window.Check(timings, at)
	switch {
	case !verdict.Blocked():
		return "", time.Time{}
	case verdict.BlockedBy == window.Allow:
		return "no allow window is open", verdict.Next
	case positions[verdict.Window] >= len(o.Repository.Windows):
		return "a default deny window of the controller is open", verdict.Next
	}
	return fmt.Sprintf("the repository's deny window syncWindows[%d] is open", positions[verdict.Window]), verdict.Next
}
