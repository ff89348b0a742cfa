// Package story puts a problem and its history into a few lines for a reader.
package story

import (
	"fmt"
	"slices"
	"strings"

	"github.com/settle/settle/internal/text"
	"github.com/settle/settle/statemachine/simtest/internal/checks"
	"github.com/settle/settle/statemachine/simtest/internal/compare"
	"github.com/settle/settle/statemachine/simtest/internal/history"
)

// These limits keep a story under 30 lines.
const (
	maxDetails = 4
	maxLines   = 14
	maxLog     = 3
	maxWidth   = 320
)

// Story is a problem, told.
type Story struct {
	checks.Cause
	Plan history.Plan
	// Flaky means that playing the plan again does not always show the problem.
	Flaky bool
	// Transcript is the whole history.
	Transcript string

	headline     string
	details, log []string
	lines        []line
	total        int
}

type line struct{ who, to, text string }

// Tell returns the story of a problem. No Secret's value is in it.
func Tell(h *history.History, p checks.Problem, noise *compare.Noise) *Story {
	hide := Hider(h)
	fit := func(s string) string {
		s = strings.Join(strings.Fields(hide(s)), " ")
		if len(s) > maxWidth {
			return text.Cut(s, maxWidth) + "..."
		}
		return s
	}
	s := &Story{Cause: p.Cause, Plan: h.Plan, headline: fit(p.Headline), total: p.Until}
	for _, detail := range p.Details[:min(len(p.Details), maxDetails)] {
		s.details = append(s.details, fit(detail))
	}
	if more := len(p.Details) - maxDetails; more > 0 {
		s.details[maxDetails-1] += fmt.Sprintf(" (and %d more)", more)
	}
	for _, i := range chooseLines(h, p) {
		e := h.Entries[i]
		s.lines = append(s.lines, line{who: e.Who, to: e.To, text: fit(e.Text + describeChanges(e, p, noise))})
	}
	for _, logged := range lastLogLines(h, p.Until) {
		s.log = append(s.log, fit(logged))
	}
	s.Transcript = hide(h.Transcript())
	return s
}

func lastLogLines(h *history.History, until int) (lines []string) {
	for _, logged := range slices.Backward(h.Log) {
		if logged.Entry <= until && len(lines) < maxLog && !slices.Contains(lines, logged.Text) {
			lines = append(lines, logged.Text)
		}
	}
	slices.Reverse(lines)
	return lines
}

func (s *Story) String() string {
	var b strings.Builder
	check := checks.Named(s.Check)
	if check != nil {
		b.WriteString(s.Check + ": ")
	}
	b.WriteString(s.headline + "\n")
	for _, detail := range s.details {
		fmt.Fprintf(&b, "      %s\n", detail)
	}
	if len(s.lines) > 0 {
		fmt.Fprintf(&b, "The history, in %d of its %d lines:\n", len(s.lines), s.total)
	}
	for i, l := range s.lines {
		fmt.Fprintf(&b, "  %2d. %s %s\n", i+1, l.who, l.text)
	}
	if len(s.log) > 0 {
		fmt.Fprintf(&b, "The operator's last log lines:\n      %s\n", strings.Join(s.log, "\n      "))
	}
	if check != nil && check.Advice != "" {
		b.WriteString(check.Advice + "\n")
	}
	if check != nil {
		fmt.Fprintf(&b, "If this is meant, add to Scenario.Ignore: %s\n", s.exemption())
	}
	if s.Flaky {
		b.WriteString("This finding did not replay each time. The operator may range over a map, draw at random, or race with itself.\n")
	}
	fmt.Fprintf(&b, "To replay it, add to the Scenario: Replay: %q,", s.Plan.String())
	return b.String()
}

func (s *Story) exemption() string {
	parts := []string{fmt.Sprintf("Check: %q", s.Check)}
	if s.Kind != "" {
		parts = append(parts, fmt.Sprintf("Kind: %q", s.Kind))
	}
	if s.Field != "" {
		parts = append(parts, fmt.Sprintf("Field: %q", s.Field))
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

// Mermaid returns the numbered lines as a sequence diagram.
func (s *Story) Mermaid() string {
	var parties []string
	id := func(name string) string {
		if !slices.Contains(parties, name) {
			parties = append(parties, name)
		}
		return fmt.Sprint("p", slices.Index(parties, name)+1)
	}
	var body, head strings.Builder
	for i, l := range s.lines {
		label := text.Mermaid(fmt.Sprint(i+1, ". ", l.text))
		if l.to == "" {
			fmt.Fprintf(&body, "    Note over %s: %s\n", id(l.who), label)
		} else {
			fmt.Fprintf(&body, "    %s->>%s: %s\n", id(l.who), id(l.to), label)
		}
	}
	fmt.Fprintf(&body, "    Note over %s: %s\n", id(history.Cluster), text.Mermaid(s.headline))
	for _, name := range parties {
		fmt.Fprintf(&head, "    participant %s as %s\n", id(name), text.Mermaid(name))
	}
	return "sequenceDiagram\n" + head.String() + body.String()
}
