package statemachine

import (
	"fmt"
	"slices"
)

// FollowUp is work that several rules of a table share, such as setting Ready or waking for the next
// poll. It runs after the rule that fired, and changes that rule's decision.
type FollowUp[O, R any] struct {
	Name string
	// When guards the follow-up. It tests the facts as they were found. The zero guard always holds.
	When Guard
	// Then is given the decision so far, with the published facts in its conditions, and returns the changed
	// one. An empty State there still means the stored one. Its Result may hold the wake for a fact's flip,
	// so add a wake with requeue.Earliest. Then is required.
	Then func(Input[O, R], Facts, Decision) Decision
}

// WithFollowUps returns a copy of the table that also has the follow-ups, after any that it has already.
// Every one whose guard holds runs, in order. [Table.Explain] names those, and [Table.Mermaid] draws all.
// It refuses a missing or repeated name, a nil Then, and a guard that names an unknown fact or cannot hold.
func (t *Table[O, R]) WithFollowUps(followUps ...FollowUp[O, R]) (*Table[O, R], error) {
	extended := *t
	extended.followUps = slices.Clone(t.followUps)
	for _, f := range followUps {
		sameName := func(earlier FollowUp[O, R]) bool { return earlier.Name == f.Name }
		if f.Name == "" || slices.ContainsFunc(extended.followUps, sameName) {
			return nil, fmt.Errorf("follow-up %q: the name is empty or repeated", f.Name)
		}
		if f.Then == nil {
			return nil, fmt.Errorf("follow-up %q: Then is nil", f.Name)
		}
		var err error
		f.When, err = f.When.bind(t.positions)
		if err != nil {
			return nil, fmt.Errorf("follow-up %q: %w", f.Name, err)
		}
		if !reachable(&f.When, nil, make(Facts, len(t.facts))) {
			return nil, fmt.Errorf("follow-up %q can never run: its guard cannot hold", f.Name)
		}
		extended.followUps = append(extended.followUps, f)
	}
	return &extended, nil
}

// followUp passes the decision through each follow-up whose guard holds.
func (t *Table[O, R]) followUp(in *Input[O, R], facts Facts, d Decision) Decision {
	for i := range t.followUps {
		f := &t.followUps[i]
		if f.When.holds(facts) {
			d = f.Then(*in, facts, d)
		}
	}
	return d
}
