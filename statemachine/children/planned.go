package children

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/internal/tree"
)

// The states of a plan.
const (
	StateReady       statemachine.State = "Ready"
	StateProgressing statemachine.State = "Progressing"
	StateStalled     statemachine.State = "Stalled"
	StateDeleting    statemachine.State = "Deleting"
)

// The reasons of a plan's conditions. All but the first three come with Stalled.
const (
	ReasonReady       = "ChildrenReady"
	ReasonProgressing = "Progressing"
	ReasonDeleting    = "Deleting"
	// ReasonInvalid means that the decision lists a child wrongly, or that a schedule does not parse.
	ReasonInvalid = "InvalidChild"
	// ReasonNameTaken means that another object has a child's name.
	ReasonNameTaken = "NameTaken"
	// ReasonLost means that a child of Once has disappeared.
	ReasonLost = "ChildLost"
	// ReasonMissingSecret means that a Secret, or a key of one, that a child needs does not exist.
	ReasonMissingSecret = "MissingSecret"
	// ReasonImmutable means that the server refuses to change a field, and ReasonRefused that it finds the child invalid.
	ReasonImmutable = "ImmutableField"
	ReasonRefused   = "ChildRefused"
	// ReasonNotConverging means that a write succeeds, and the child is still not as desired.
	ReasonNotConverging = "NotConverging"
	// ReasonChildFailed means that a child reports a failure, as a Job or a rollout may.
	ReasonChildFailed = "ChildFailed"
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
	d.Actions, d.Conditions, d.Events = slices.Clone(d.Actions), slices.Clone(d.Conditions), slices.Clone(d.Events)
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
	for _, action := range p.decision.Actions {
		if alone, ok := action.(statemachine.Try); ok {
			action = alone[0]
		}
		fmt.Fprintln(&b, action)
		w, ok := action.(Write)
		if !ok || w.Version == "" {
			continue
		}
		n := p.planner.byKey[w.Key]
		for _, line := range tree.Diff(n.live.content, n.content, true) {
			fmt.Fprintln(&b, " ", line)
		}
		if key := n.literal.differsFrom(n.live); key != "" {
			fmt.Fprintf(&b, "  %s: a new value\n", tree.Path{"data", key})
		}
	}
	return b.String()
}

func isWrite(action statemachine.Action) bool {
	_, ok := action.(Write)
	return ok
}

func (p *planner) conclude() Planned {
	d := statemachine.Decision{Actions: p.actions(), Events: p.events, Result: p.wake}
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
	return Planned{d, p}
}

func (p *planner) actions() []statemachine.Action {
	var actions []statemachine.Action
	if p.note.Add != nil || p.note.Drop != nil {
		actions = append(actions, p.note)
	}
	isElsewhere := func(o Object) bool { return p.isTrackedElsewhere(&o) }
	if !p.Owner.HasFinalizer && !p.Owner.Deleting && (p.needsFinalizer || slices.ContainsFunc(p.Objects, isElsewhere)) {
		actions = append(actions, SetFinalizer{Present: true})
	}
	for _, change := range p.changes {
		actions = append(actions, statemachine.Try{change})
	}
	return actions
}

// verdict names the child that holds the owner back most.
func (p *planner) verdict() (state statemachine.State, reason, message string) {
	if p.invalid != nil {
		return StateStalled, ReasonInvalid, p.invalid[0] + andMore(len(p.invalid)-1)
	}
	var behind, aside []*node
	for _, n := range p.nodes {
		switch {
		case n.optional && n.progress == stuck:
			aside = append(aside, n)
		case !n.optional && n.progress != ready:
			behind = append(behind, n)
		}
	}
	if aside != nil {
		message = "; apart from that, " + p.explain(aside[0]) + andMore(len(aside)-1)
	}
	switch {
	case behind == nil && p.Owner.Deleting:
		return StateDeleting, ReasonDeleting, ""
	case behind == nil:
		return StateReady, ReasonReady, "the children are ready" + message
	}
	// A child that only waits for another says the least.
	order := []progress{stuck, failed, changing, notReady, waiting}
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

func (p *planner) explain(n *node) string { return p.title(n.key) + ": " + n.why }

func andMore(count int) string {
	if count == 0 {
		return ""
	}
	return fmt.Sprintf(" (and %d more)", count)
}
