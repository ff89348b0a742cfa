package explore_test

import (
	"fmt"

	sm "github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/explore"
)

type secrets struct{ a, b bool }

type input = sm.Input[secrets, sm.NoRecords]

type create string

func (c create) String() string { return "create secret " + string(c) }

func firstProvesSecond(in input) sm.Decision {
	if !in.Observed.a {
		return sm.Decision{Actions: []sm.Action{create("a"), create("b")}}
	}
	return sm.Decision{}
}

func eachOnItsOwn(in input) (d sm.Decision) {
	if !in.Observed.a {
		d.Actions = append(d.Actions, create("a"))
	}
	if !in.Observed.b {
		d.Actions = append(d.Actions, create("b"))
	}
	return d
}

func secretsModel(decide func(input) sm.Decision) explore.Model[secrets, secrets, sm.NoRecords] {
	return explore.Model[secrets, secrets, sm.NoRecords]{
		Machine: sm.Machine[secrets, sm.NoRecords]{Decide: decide},
		Do: func(w *secrets, a sm.Action) (any, error) {
			w.a, w.b = w.a || a == create("a"), w.b || a == create("b")
			return nil, nil
		},
		Settles: map[string]func(secrets) bool{"both exist": func(w secrets) bool { return w.a && w.b }},
		Budget:  explore.Budget{Crashes: 1},
	}
}

func Example() {
	_, err := explore.Search(secretsModel(firstProvesSecond))
	fmt.Println(err)

	result, err := explore.Search(secretsModel(eachOnItsOwn))
	fmt.Println(result.Complete, err)
	// Output:
	// "both exist" does not settle:
	//    1. the controller starts a pass from its cache
	//    2. the controller reads the world live
	//    3. the controller does: create secret a [a: false -> true]
	//    4. the controller crashes and restarts
	//    5. the controller starts a pass from its cache, and ends the pass with no timer
	// Then nothing more happens: no event, timer or retry is pending.
	// Replay it with model.Replay("crash")
	// true <nil>
}
