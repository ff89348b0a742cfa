package children

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/internal/family"
	"github.com/settle/settle/statemachine/internal/tree"
)

// The states of a plan.
const (
	StateReady       statemachine.State = "Ready"
	StateProgressing statemachine.State = "Progressing"
	StateStalled     statemachine.State = "Stalled"
	StateDeleting    statemachine.State = "Deleting"
)

// Planned is the result of [Plan]. The zero value changes nothing.
type Planned struct {
	decision statemachine.Decision
	planner  *planner
}

// Decision returns the plan's actions, state, conditions, events and wake time. The status is the owner's
// own status struct, with the fields to report, or nil to leave those as they are.
func (p Planned) Decision(status any) statemachine.Decision {
	d := p.decision
	d.Actions = slices.Clone(d.Actions)
	d.Conditions = slices.Clone(d.Conditions)
	d.Events = slices.Clone(d.Events)
	d.Report = status
	return d
}

// Ready reports whether the given children are as desired and ready. With none given, it reports whether the owner is.
func (p Planned) Ready(children ...Child) bool {
	if len(children) == 0 || p.planner == nil {
		return p.decision.State == StateReady
	}
	all := true
	for i := range children {
		children[i].each(func(c *Child) {
			n, err := p.planner.nodeOf(c)
			all = all && err == nil && n.progress == ready
		})
	}
	return all
}

// String lists the actions, each update with the fields that it sets anew. It shows no value of a Secret.
// Its wording is for people, and may change.
func (p Planned) String() string {
	var b strings.Builder
	// The first writes of a chain are listed twice.
	isShown := map[family.Key]bool{}
	for _, action := range p.decision.Actions {
		list, isList := action.(statemachine.Try)
		if !isList {
			list = statemachine.Try{action}
		}
		for _, action := range list {
			w, isWrite := action.(family.Write)
			switch {
			case isWrite && !isShown[w.Key]:
				isShown[w.Key] = true
				p.planner.describe(&b, w)
			case !isWrite && !family.IsBookkeeping(action):
				fmt.Fprintln(&b, action)
			}
		}
	}
	return b.String()
}

func (p *planner) describe(b *strings.Builder, w family.Write) {
	fmt.Fprintln(b, w)
	if w.Version == "" {
		return
	}
	n := p.byKey[w.Key]
	content := p.contentToSend(n)
	if w.OnlyAdd {
		content = w.Object
	}
	for _, line := range tree.Diff(n.live.Content, content, true) {
		fmt.Fprintln(b, " ", line)
	}
	if key := w.Literal.DiffersFrom(n.live.Object); key != "" {
		fmt.Fprintf(b, "  %s: a new value\n", tree.Path{"data", key})
	}
}

func (p *planner) conclude() Planned {
	d := statemachine.Decision{Actions: p.actions(), Result: p.wake}
	d.Events = p.events
	var message string
	d.State, d.Reason, message = p.verdict()
	switch d.State {
	case StateReady:
		d.Conditions = conditions.MarkReady(d.Reason, message)
	case StateStalled:
		d.Conditions = conditions.MarkStalled(d.Reason, message)
	default:
		d.Conditions = append(conditions.MarkReconciling(d.Reason, message), conditions.Absent(conditions.Stalled))
	}
	d.Conditions = append(d.Conditions, p.conditions...)
	return Planned{d, p}
}

// actions puts first what concerns the owner. If one of those fails, no child is written.
func (p *planner) actions() []statemachine.Action {
	var actions []statemachine.Action
	p.quietNote.Quiet = true
	for _, note := range []family.Note{p.note, p.quietNote} {
		if !note.IsEmpty() {
			actions = append(actions, note)
		}
	}
	if p.endsRemake() {
		actions = append(actions, family.EndRemake{})
	}
	chain := p.chainOfWrites()
	if p.lacksFinalizer() {
		actions = append(actions, family.SetFinalizer{Present: true})
	}
	for _, change := range p.changes {
		actions = append(actions, statemachine.Try{change})
	}
	if chain != nil {
		actions = append(actions, chain)
	}
	return actions
}

func (p *planner) lacksFinalizer() bool {
	switch {
	case p.Owner.Deleting:
		return false
	case p.Owner.HasFinalizer:
		return p.Owner.HasFormerFinalizer
	}
	return p.needsFinalizer || slices.ContainsFunc(p.objects, func(o seen) bool { return p.isTrackedElsewhere(&o) })
}

// verdict names the child that holds the owner back most.
func (p *planner) verdict() (state statemachine.State, reason, message string) {
	if p.invalid != nil {
		return StateStalled, family.ReasonInvalid, p.invalid[0] + andMore(len(p.invalid)-1)
	}
	var behind []*node
	asides := p.asides
	for _, n := range p.nodes {
		switch {
		case n.optional && n.progress == stuck:
			asides = append(asides, p.explain(n))
		case !n.optional && n.progress != ready:
			behind = append(behind, n)
		}
	}
	if asides != nil {
		message = "; apart from that, " + asides[0] + andMore(len(asides)-1)
	}
	switch {
	case behind == nil && p.Owner.Deleting:
		return StateDeleting, family.ReasonDeleting, ""
	case behind == nil:
		return StateReady, family.ReasonReady, "the children are ready" + message
	}
	// A child that only waits for another says the least.
	order := []progress{stuck, failed, changing, notReady, waiting, pending}
	worst := slices.MinFunc(behind, func(a, b *node) int {
		return cmp.Compare(slices.Index(order, a.progress), slices.Index(order, b.progress))
	})
	switch {
	case worst.progress == stuck || worst.progress == failed:
		state = StateStalled
	case p.Owner.Deleting:
		state = StateDeleting
	default:
		state = StateProgressing
	}
	return state, worst.reason, p.explain(worst) + message
}

func (p *planner) explain(n *node) string { return p.nameOf(n) + ": " + n.why }

func andMore(count int) string {
	if count == 0 {
		return ""
	}
	return fmt.Sprintf(" (and %d more)", count)
}
