package pass

import (
	"reflect"
	"slices"

	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/internal/content"
)

// attempts finds an action's position among the outcomes in constant time. The first action with
// some text is filed under that text alone. Further ones add a digest, which costs more to work out.
type attempts map[attemptKey][]int

type attemptKey struct {
	text   string
	digest content.Digest
}

// find returns the position of the outcome of an equal action, or -1.
func (a attempts) find(outcomes []statemachine.Outcome, action statemachine.Action) int {
	if len(a) == 0 {
		return -1
	}
	key := attemptKey{text: action.String()}
	first := a[key]
	if first == nil {
		return -1
	}
	if reflect.DeepEqual(outcomes[first[0]].Action, action) {
		return first[0]
	}
	key.digest = content.Of(action, nil)
	for _, i := range a[key] {
		if reflect.DeepEqual(outcomes[i].Action, action) {
			return i
		}
	}
	return -1
}

// addOutcome appends the outcome to the input, and files it.
func (p *Pass[O, R]) addOutcome(o statemachine.Outcome) {
	if p.attempted == nil {
		p.attempted = attempts{}
	}
	key := attemptKey{text: o.Action.String()}
	if p.attempted[key] != nil {
		key.digest = content.Of(o.Action, nil)
	}
	p.attempted[key] = append(slices.Clip(p.attempted[key]), len(p.In.Outcomes))
	p.In.Outcomes = append(p.In.Outcomes, o)
}
