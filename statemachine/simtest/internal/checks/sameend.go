package checks

import (
	"fmt"

	"github.com/settle/settle/statemachine/simtest/internal/compare"
)

// SameEnd finds a fault that leaves a trace. It compares each quiet point, since a later step may cover the trace up.
var SameEnd = &Check{
	Name: "same-end", needsPatience: true,
	Advice: "Look for an error that is dropped, a condition that is never cleared, or a write that relies on the one before it.",
	judge: func(c *Case) []Problem {
		if !c.isComparable() {
			return nil
		}
		for point, state := range compare.States(c.History)[:min(len(c.Quiet), len(c.States))] {
			if p := differencesAt(c, point, state); len(p.Details) > 0 {
				return []Problem{p}
			}
		}
		if c.StepErr != nil {
			return []Problem{{Headline: "A step fails that works in the clean history", Details: []string{c.StepErr.Error()}, Until: len(c.Entries)}}
		}
		return nil
	},
}

func differencesAt(c *Case, point int, state compare.State) Problem {
	p := Problem{Headline: fmt.Sprintf("The step %q ends in another state than in the clean history", c.Steps[point].Name), Until: c.Quiet[point].Entries}
	add := func(kind string, path compare.Path, text string) {
		if c.ignores(kind, path) {
			return
		}
		if len(p.Details) == 0 {
			p.Cause = Cause{Kind: kind, Field: path.String()}
		}
		p.Details = append(p.Details, text)
	}
	for _, d := range c.Noise.Diff(c.States[point], state) {
		add(d.Kind, d.Path, describeDifference(d))
	}
	for _, kind := range c.Noise.Stopped(c.Clean, c.History, point) {
		add(kind, "", "the operator has stopped writing any "+kind+", which it goes on doing in the clean history")
	}
	return p
}

func describeDifference(d compare.Difference) string {
	switch {
	case d.Missing:
		return d.Object + " is missing"
	case d.Extra:
		return d.Object + " is there, and not in the clean history"
	case d.Varies:
		return fmt.Sprintf("%s: %s has %d other values in place of %d", d.Object, d.Path, len(d.Got), len(d.Want))
	}
	return fmt.Sprintf("%s: %s is %s instead of %s", d.Object, d.Path, show(d.Got), show(d.Want))
}
