package statemachine

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Guard is a test over facts. The zero value always holds.
//
// There is no negation: it would turn "could not read the runs" into "nothing is running". Say
// [False] or [Unknown], whichever you mean.
type Guard struct {
	want  metav1.ConditionStatus // set in a test of one fact
	fact  string
	index int // of the fact in its table
	any   bool
	parts []Guard
}

// True holds when the named fact is True.
func True(fact string) Guard { return Guard{fact: fact, want: metav1.ConditionTrue} }

// False holds when the named fact is False, and not when it is Unknown.
func False(fact string) Guard { return Guard{fact: fact, want: metav1.ConditionFalse} }

// Unknown holds when the named fact is Unknown.
func Unknown(fact string) Guard { return Guard{fact: fact, want: metav1.ConditionUnknown} }

// All holds when every guard does, and so with none.
func All(guards ...Guard) Guard { return Guard{parts: slices.Clone(guards)} }

// Any holds when at least one guard does, and so never with none.
func Any(guards ...Guard) Guard { return Guard{any: true, parts: slices.Clone(guards)} }

// String is for people; its form may change.
func (g Guard) String() string {
	switch {
	case g.want != "":
		return g.fact + " is " + string(g.want)
	case g.always():
		return "otherwise"
	}
	parts := make([]string, len(g.parts))
	for i, p := range g.parts {
		parts[i] = p.String()
		if len(p.parts) > 1 {
			parts[i] = "(" + parts[i] + ")"
		}
	}
	if g.any {
		return strings.Join(parts, " or ")
	}
	return strings.Join(parts, " and ")
}

func (g *Guard) always() bool { return g.want == "" && !g.any && len(g.parts) == 0 }

// bind returns a copy that knows the position of each fact.
func (g Guard) bind(positions map[string]int) (Guard, error) {
	var ok bool
	g.index, ok = positions[g.fact]
	if g.want != "" && !ok {
		return g, fmt.Errorf("there is no fact %q", g.fact)
	}
	g.parts = slices.Clone(g.parts)
	for i := range g.parts {
		var err error
		g.parts[i], err = g.parts[i].bind(positions)
		if err != nil {
			return g, err
		}
	}
	return g, nil
}

// holds reports whether the guard holds for facts that all have a status.
func (g *Guard) holds(facts Facts) bool {
	holds, _ := g.eval(facts)
	return holds
}

// eval reports whether the guard holds. If that depends on a fact with no status yet, open is the
// position of such a fact; otherwise it is -1.
func (g *Guard) eval(facts Facts) (holds bool, open int) {
	if g.want != "" {
		if facts[g.index].Status == "" {
			return false, g.index
		}
		return facts[g.index].Status == g.want, -1
	}
	open = -1
	for i := range g.parts {
		h, o := g.parts[i].eval(facts)
		if o < 0 && h == g.any {
			return h, -1
		}
		if open < 0 {
			open = o
		}
	}
	return open < 0 && !g.any, open
}

// stoppers appends the facts that keep the guard from holding.
func (g *Guard) stoppers(facts, found Facts) Facts {
	if g.holds(facts) {
		return found
	}
	if g.want != "" && found.Get(g.fact).Type == "" {
		found = append(found, facts[g.index])
	}
	for i := range g.parts {
		found = g.parts[i].stoppers(facts, found)
	}
	return found
}

// reachable reports whether the open facts can be chosen so that g holds and no earlier guard does.
func reachable(g *Guard, earlier []Guard, facts Facts) bool {
	holds, open := g.eval(facts)
	if !holds && open < 0 {
		return false
	}
	for i := range earlier {
		h, o := earlier[i].eval(facts)
		if h {
			return false
		}
		if open < 0 {
			open = o
		}
	}
	if open < 0 {
		return true
	}
	defer func() { facts[open].Status = "" }()
	for _, s := range []metav1.ConditionStatus{metav1.ConditionUnknown, metav1.ConditionFalse, metav1.ConditionTrue} {
		facts[open].Status = s
		if reachable(g, earlier, facts) {
			return true
		}
	}
	return false
}
