package explore

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/settle/settle/internal/content"
	"github.com/settle/settle/internal/pass"
	"github.com/settle/settle/statemachine"
)

// passes numbers pass values by content, and steps each only once for each answer.
type passes[O, R any] struct {
	pass    numbered[content.Digest, *node[O, R]]
	action  numbered[content.Digest, statemachine.Action]
	answer  numbered[content.Digest, answer]
	stepped map[[2]uint32]uint32    // a pass and a view or an answer, to the next pass
	done    map[[2]uint32][2]uint32 // a world and an action, to the world and the answer
	stored  map[[2]uint32]uint32    // a world and a status, to the world
}

type node[O, R any] struct {
	*pass.Pass[O, R]
	request uint32 // the number of the action or the status
	query   bool
	locked  bool
	ending  uint32 // at Done, the replica's control word
}

type answer struct {
	value any
	err   error
}

// The first pass, and the first answers. Their numbers follow from initPasses.
const (
	newPass = 1

	answerOK       = 1
	answerFault    = 2
	answerConflict = 3
)

var errFault = errors.New("the request failed")

func (s *search[W, O, R]) initPasses() {
	s.stepped, s.done, s.stored = map[[2]uint32]uint32{}, map[[2]uint32][2]uint32{}, map[[2]uint32]uint32{}
	var p pass.Pass[O, R]
	p.Start(&s.Machine, Now())
	s.numberPass(&p)
	for _, err := range []error{nil, errFault, statemachine.ErrConflict} {
		s.numberAnswer(answer{err: err})
	}
}

func (s *search[W, O, R]) numberAnswer(a answer) uint32 {
	return s.answer.number(content.Of(a, nil), a)
}

func (s *search[W, O, R]) numberPass(p *pass.Pass[O, R]) uint32 {
	p.Forget()
	key := content.Of(p, reflect.TypeOf(&s.Machine))
	if i, ok := s.pass.numbers[key]; ok {
		return i
	}
	n := &node[O, R]{Pass: p}
	switch p.Step {
	case pass.Do:
		n.request = s.action.number(content.Of(p.Action, nil), p.Action)
		_, n.query = p.Action.(statemachine.Query)
		n.locked = s.Locked != nil && s.Locked(p.Action)
	case pass.Store:
		n.request = s.status.number(content.Of(p.Status, nil), p.Status)
	case pass.Done:
		n.ending = s.ending(p)
	}
	return s.pass.number(key, n)
}

// ending works out what will wake the replica after the pass, as the adapter does.
func (s *search[W, O, R]) ending(p *pass.Pass[O, R]) (control uint32) {
	if p.Conflict {
		return retryBit
	}
	if p.Err != nil && (s.Terminal == nil || !s.Terminal(p.Err)) {
		control = retryBit
	}
	switch delay := p.Result.At.Sub(Now()); {
	case p.Result.IsZero():
		return control
	case delay <= 0:
		return control | wokenBit
	case s.Tick == 0:
		return control | 1
	case (delay-1)/s.Tick >= maxTicks:
		panic(modelError{fmt.Errorf("explore: a timer of %s (%s) is more than %d ticks of %s: raise Model.Tick", delay, p.Result.Reason, maxTicks, s.Tick)})
	default:
		return control | uint32((delay-1)/s.Tick+1)
	}
}

// step returns the pass that follows p once its request has the answer: for an observation a view,
// or 0 if it failed, and otherwise the number of an answer.
func (s *search[W, O, R]) step(p, reply uint32) uint32 {
	key := [2]uint32{p, reply}
	next, ok := s.stepped[key]
	if !ok {
		next = s.numberPass(s.advance(p, reply))
		s.stepped[key] = next
	}
	return next
}

func (s *search[W, O, R]) advance(p, reply uint32) *pass.Pass[O, R] {
	next := s.pass.values[p].Clone()
	switch {
	case next.Step == pass.Do:
		next.Did(s.answer.values[reply].value, s.answer.values[reply].err, Now())
	case next.Step == pass.Store:
		next.Stored(true, s.answer.values[reply].err)
	case reply == 0:
		next.Observed(nil, errFault)
	default:
		next.Observed(s.observation(s.view.values[reply]), nil)
	}
	return next
}

func (s *search[W, O, R]) observation(view world[W]) *pass.Observation[O, R] {
	object := s.Object(view.w)
	o := &pass.Observation[O, R]{Gone: object.Gone}
	if !object.Gone {
		o.UID, o.Generation, o.Status = object.UID, object.Generation, s.status.values[view.status]
		if s.Load != nil {
			o.Status = s.Load(view.w)
		}
	}
	if !object.Gone || s.Machine.RunWhenGone {
		o.Observed = s.Observe(view.w)
	}
	return o
}

// perform returns the world after the pass's action or store, and the answer.
func (s *search[W, O, R]) perform(w uint32, n *node[O, R]) (after, reply uint32) {
	key := [2]uint32{w, n.request}
	if n.Step == pass.Store {
		after, ok := s.stored[key]
		if !ok {
			if s.Save == nil {
				after = s.numberWorld(world[W]{s.world.values[w].w, n.request})
			} else {
				after = s.edited(w, func(w *W) { s.Save(w, n.Status) })
			}
			s.stored[key] = after
		}
		return after, answerOK
	}
	result, ok := s.done[key]
	if !ok {
		if s.Do == nil {
			panic(modelError{fmt.Errorf("explore: the machine asks to %s, so Model.Do is required", n.Action)})
		}
		var a answer
		result = [2]uint32{s.edited(w, func(w *W) { a.value, a.err = s.Do(w, n.Action) }), answerOK}
		if a.value != nil || a.err != nil {
			result[1] = s.numberAnswer(a)
		}
		s.done[key] = result
	}
	return result[0], result[1]
}
