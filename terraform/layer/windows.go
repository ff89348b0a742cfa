package layer

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/settle/settle/requeue/window"
)

// Window is a sync window: it allows or denies new runs for some layers and actions. With no Kind,
// no Layers or no Actions it has no effect. A fault in any field makes it invalid, and then a deny is
// always open and an allow never.
type Window struct {
	// Kind, Schedule and Duration are as in [window.Window].
	Kind     window.Kind `json:"kind,omitempty"`
	Schedule string      `json:"schedule,omitempty"`
	Duration string      `json:"duration,omitempty"`
	// Layers holds patterns as for [path.Match]. One that is malformed, or that no name can match,
	// stands for every layer in a deny, and for none in an allow.
	Layers []string `json:"layers,omitempty"`
	// Actions holds Plan, Apply or both. Any other value stands for both.
	Actions []Verb `json:"actions,omitempty"`
}

func (w *Window) kind() window.Kind { return window.Kind(clean(string(w.Kind))) }

func (w *Window) timing() window.Window {
	return window.Window{Kind: w.Kind, Schedule: w.Schedule, Duration: w.Duration}
}

// matchesLayer reports whether a pattern matches the layer's name. It also describes the first faulty pattern.
func (w *Window) matchesLayer(layer string) (matches bool, fault string) {
	for _, pattern := range w.Layers {
		ok, _ := path.Match(clean(pattern), layer)
		matches = matches || ok
		// A pattern that matches is sound even if no object's name could match it, since a layer outside
		// Kubernetes may have any name. The exception is "[!", which may match by mistake.
		sound := ok && !strings.Contains(pattern, "[!")
		if fault != "" || sound {
			continue
		}
		if why := patternFault(clean(pattern)); why != "" {
			fault = fmt.Sprintf("layers: the pattern %q %s", short(pattern), why)
		}
	}
	return matches, fault
}

// actionFault describes the first action that is not understood, or returns "".
func (w *Window) actionFault() string {
	for _, a := range w.Actions {
		verb := Verb(clean(string(a)))
		if verb != Plan && verb != Apply {
			return fmt.Sprintf("actions: %q is neither plan nor apply", short(string(a)))
		}
	}
	return ""
}

// timingFor returns the window as package window should see it, and whether it applies to that action of the layer.
func (w *Window) timingFor(layer string, action Verb) (_ window.Window, applies bool) {
	matches, badPattern := w.matchesLayer(layer)
	badAction := w.actionFault()
	forLayer := matches || badPattern != "" && w.kind() != window.Allow
	forAction := badAction != "" || slices.ContainsFunc(w.Actions, func(a Verb) bool { return Verb(clean(string(a))) == action })
	if badPattern != "" || badAction != "" {
		// Package window knows nothing of layers and actions. Leaving the schedule out has it treat
		// the window as invalid too.
		return window.Window{Kind: w.Kind}, forLayer && forAction
	}
	return w.timing(), forLayer && forAction
}

// faults says what is wrong with the window, given what is wrong with its patterns.
func (w *Window) faults(badPattern string) []string {
	if w.kind() == "" {
		return nil
	}
	var faults []string
	for _, f := range window.Check([]window.Window{w.timing()}, time.Unix(0, 0)).Faults {
		faults = append(faults, f.Error())
	}
	faults = append(faults, badPattern, w.actionFault())
	return slices.DeleteFunc(faults, func(fault string) bool { return fault == "" })
}

// startUpFaults returns the faults for which New refuses a default window. A pattern that is well formed
// is never one of them, so that programs which have such a window still start.
func (w *Window) startUpFaults() []string {
	for _, pattern := range w.Layers {
		if _, err := path.Match(clean(pattern), ""); err != nil {
			return w.faults(fmt.Sprintf("layers: the pattern %q is malformed", short(pattern)))
		}
	}
	return w.faults("")
}

// windowFaults describes the first few invalid windows that may concern the layer.
func (p *policy) windowFaults(o *Observed) []string {
	const shown = 3
	var found []string
	describe := func(windows []Window, format string) {
		for i := 0; i < len(windows) && len(found) < shown; i++ {
			w := &windows[i]
			matches, badPattern := w.matchesLayer(o.Name)
			if len(w.Actions) == 0 || !matches && badPattern == "" {
				continue
			}
			if faults := w.faults(badPattern); len(faults) > 0 {
				found = append(found, fmt.Sprintf(format, i, strings.Join(faults, "; ")))
			}
		}
	}
	describe(o.Repository.Windows, "The repository's sync window syncWindows[%d] is invalid: %s.")
	describe(p.windows, "The controller's default window DefaultWindows[%d] is invalid: %s.")
	return found
}

// blocked says why the windows block the action at that time, if they do, and when to ask again.
func (p *policy) blocked(o *Observed, action Verb, at time.Time) (why string, next time.Time) {
	var timings []window.Window
	var positions []int // of each timing, among the windows of the repository and then the controller
	for i, w := range slices.Concat(o.Repository.Windows, p.windows) {
		timing, applies := w.timingFor(o.Name, action)
		if applies {
			timings = append(timings, timing)
			positions = append(positions, i)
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
