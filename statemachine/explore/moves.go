package explore

import "github.com/settle/settle/internal/pass"

type moveKind uint8

const (
	moveBegin   moveKind = iota // a pass begins, and observes the caches
	moveRead                    // a live observation reads one source
	moveRequest                 // an action or a store
	moveCrash
	moveCatchUp
	moveOutside
	moveTick
)

// move is one edge of the search, with enough to describe it.
type move struct {
	kind    moveKind
	replica uint8
	index   uint8 // of the source, or of the outside step
	fault   uint8 // a disturbance plus one; 0 for none
	spends  bool  // it uses up a budget, so it is never forced and never part of a loop
	paced   bool  // a timer or a back-off had to run out
	writes  bool  // the controller changed the world
	reply   uint32
}

// The caller builds each successor in s.next, and hands it to s.yield.
func (s *search[W, O, R]) from(at state) state {
	copy(s.next, at)
	return s.next
}

// spend uses up one disturbance in the state, and reports whether there was one to use.
func (s *search[W, O, R]) spend(st state, disturbance int) bool {
	if !s.may(st, disturbance) {
		return false
	}
	if s.replaying {
		st[spentWord]++
	} else {
		st[spentWord+disturbance/8] += 1 << (disturbance % 8 * 4)
	}
	return true
}

func (s *search[W, O, R]) may(st state, disturbance int) bool {
	if s.replaying {
		return int(st[spentWord]) < len(s.wanted) && s.wanted[st[spentWord]] == disturbance
	}
	return spent(st, disturbance) < s.limits[disturbance]
}

func spent(st state, disturbance int) int {
	return int(st[spentWord+disturbance/8] >> (disturbance % 8 * 4) & maxCount)
}

// faulty starts a successor in which the fault happens, or returns nil if its budget is used up.
func (s *search[W, O, R]) faulty(at state, fault int, m move) (state, move) {
	if !s.may(at, fault) {
		return nil, m
	}
	next := s.from(at)
	s.spend(next, fault)
	m.fault, m.spends = uint8(fault+1), true
	return next, m
}

func (s *search[W, O, R]) first() state {
	st := make(state, s.width)
	st[worldWord] = s.numberWorld(world[W]{s.World, noStatus})
	for i := range s.Budget.Replicas {
		s.restart(st, i)
	}
	return st
}

// moves yields every successor of the state, always in the same order.
func (s *search[W, O, R]) moves(at state) {
	idle := true
	for i := range s.Budget.Replicas {
		switch r := s.replica(at, i); {
		case r[passWord] == 0:
			if r[controlWord]&(wokenBit|retryBit) != 0 {
				s.begin(at, i)
			}
		case s.pass.values[r[passWord]].Step == pass.ObserveLive:
			idle = false
			s.read(at, i)
		default:
			idle = false
			s.request(at, i)
		}
	}
	for k, do := range s.outside {
		isStep := k < len(s.Steps)
		if isStep && !s.may(at, firstStep+k) {
			continue
		}
		if after := s.remembered(at[worldWord], partColumn+len(s.Sources)+k, do); after != at[worldWord] {
			next := s.from(at)
			s.change(next, after, move{kind: moveOutside, index: uint8(k), spends: isStep && s.spend(next, firstStep+k)}, -1)
		}
	}
	for i := range s.Budget.Replicas {
		s.catchUp(at, i)
		if next, m := s.faulty(at, crash, move{kind: moveCrash, replica: uint8(i)}); next != nil {
			if s.Crash != nil {
				next[worldWord] = s.edited(next[worldWord], s.Crash)
			}
			s.restart(next, i)
			s.yield(next, m)
		}
	}
	if idle {
		s.tick(at)
	}
}

// continueWith puts the replica's pass in its next state, which may be its end.
func (s *search[W, O, R]) continueWith(r []uint32, p uint32) {
	n := s.pass.values[p]
	r[passWord], r[viewWord] = p, 0
	switch r[controlWord] &= wokenBit | movedBit; n.Step {
	case pass.Done:
		r[passWord], r[controlWord] = 0, r[controlWord]&wokenBit|n.ending
	case pass.ObserveLive:
		r[controlWord] &= wokenBit
	}
}

func (s *search[W, O, R]) begin(at state, i int) {
	m := move{kind: moveBegin, replica: uint8(i), paced: s.replica(at, i)[controlWord]&wokenBit == 0}
	next := s.from(at)
	r := s.replica(next, i)
	r[controlWord] = 0 // the pass takes up the event, and the timer with it
	if s.lagging(r, 0) {
		r[controlWord] = movedBit
	}
	s.observed(next, newPass, s.cachedView(at[worldWord], r), m)
	if next, m := s.faulty(at, failedRead, m); next != nil {
		s.replica(next, i)[controlWord] = 0
		s.continueWith(s.replica(next, i), s.step(newPass, 0))
		s.yield(next, m)
	}
}

func (s *search[W, O, R]) observed(next state, p, view uint32, m move) {
	if s.Saw != nil {
		next[worldWord] = s.edited(next[worldWord], func(w *W) { s.Saw(w, s.view.values[view].w, m.kind == moveRead) })
	}
	m.reply = view
	s.continueWith(s.replica(next, int(m.replica)), s.step(p, view))
	s.yield(next, m)
}

func (s *search[W, O, R]) read(at state, i int) {
	next := s.from(at)
	r := s.replica(next, i)
	p, source, sources := r[passWord], int(r[controlWord]>>sourceShift), len(s.Sources)
	m := move{kind: moveRead, replica: uint8(i), index: uint8(source)}
	if source == sources && r[controlWord]&movedBit != 0 {
		source = 0 // the second read of the primary becomes the first of a new attempt
	}
	if source == 0 {
		r[controlWord] &= wokenBit
	}
	if source < sources {
		r[viewWord] = s.merge(r[viewWord], s.part(at[worldWord], source), source)
	}
	if source == sources || source == sources-1 && (!s.Reread || sources == 1) {
		s.observed(next, p, r[viewWord], m)
	} else {
		r[controlWord] += 1 << sourceShift
		s.yield(next, m)
	}
	// Whichever read fails, the pass ends the same way, so the first stands for all.
	if m.index == 0 {
		if next, m := s.faulty(at, failedRead, m); next != nil {
			s.continueWith(s.replica(next, i), s.step(p, 0))
			s.yield(next, m)
		}
	}
}

func (s *search[W, O, R]) request(at state, i int) {
	p := s.replica(at, i)[passWord]
	n, before := s.pass.values[p], at[worldWord]
	after, reply, keeper := before, uint32(answerConflict), -1
	locked := n.locked || n.Step == pass.Store
	if !locked || s.replica(at, i)[controlWord]&movedBit == 0 {
		after, reply = s.perform(before, n)
	}
	if locked {
		keeper = i // the reply carries the new version
	}
	finish := func(next state, m move, after, reply uint32, keeper int) {
		if next != nil {
			m.reply, m.writes = reply, after != before && !n.query
			s.continueWith(s.replica(next, i), s.step(p, reply))
			s.change(next, after, m, keeper)
		}
	}
	plain := move{kind: moveRequest, replica: uint8(i)}
	finish(s.from(at), plain, after, reply, keeper)
	if n.query {
		next, m := s.faulty(at, failedRead, plain)
		finish(next, m, before, answerFault, -1)
		return
	}
	next, m := s.faulty(at, failedWrite, plain)
	finish(next, m, before, answerFault, -1)
	if after != before || reply == answerOK {
		next, m = s.faulty(at, lostReply, plain)
		finish(next, m, after, answerFault, -1)
	}
}

func (s *search[W, O, R]) tick(at state) {
	next, m := s.from(at), move{kind: moveTick}
	if s.Age != nil {
		next[worldWord] = s.remembered(at[worldWord], agedColumn, s.Age)
	}
	for i := range s.Budget.Replicas {
		r := s.replica(next, i)
		if r[controlWord]&timerBits != 0 {
			if r[controlWord]--; r[controlWord]&timerBits == 0 {
				r[controlWord] |= wokenBit
				m.paced = true
			}
		}
		for source, lag := range r[lagWord:] {
			if lag != 0 && s.Age != nil {
				r[lagWord+source] = s.agedPart(lag>>lagShift, source)<<lagShift | lag&(reserveBit|withheldBit)
			}
		}
	}
	s.yield(next, m)
}
