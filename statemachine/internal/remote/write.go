package remote

import (
	"context"
	"fmt"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/internal/family"
	"github.com/settle/settle/statemachine/internal/kube"
)

// write is a call that has ended.
type write struct {
	family.RemoteWrite
	basis basis
}

// hasTakenEffect reports whether the write, which may be nil, is an update that the answer shows to be done.
func (w *write) hasTakenEffect(a *answer) bool {
	return w != nil && w.Verb == family.Update && slices.ContainsFunc(a.Found, func(found family.Resource) bool {
		return !found.Busy && found.Tag == a.question.tag && family.DigestOfSpec(found.Spec) == w.Want
	})
}

var errNoAnswer = fmt.Errorf("the remote must be read again: %w", statemachine.ErrConflict)

// Do performs a family.CallRemote or a family.SetAnchor.
func (k *Keeper) Do(ctx context.Context, owner client.Object, action statemachine.Action) error {
	switch a := action.(type) {
	case family.CallRemote:
		return k.startWrite(owner, a)
	case family.SetAnchor:
		return k.setAnchor(ctx, owner, a)
	}
	return kube.Misuse("a %T is no action on a remote", action)
}

// find needs the lock.
func (k *Keeper) find(owner client.Object, name string) (*Driver, *memory, error) {
	for i := range k.Drivers {
		if k.Drivers[i].Name == name {
			return &k.Drivers[i], &k.memoryOf(owner).remotes[i], nil
		}
	}
	return nil, nil, kube.Misuse("there is no driver %q", name)
}

func (k *Keeper) startWrite(owner client.Object, action family.CallRemote) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	d, m, err := k.find(owner, action.Name)
	if err != nil {
		return err
	}
	a := m.answer
	if m.isCalling || a == nil || a.Sight != family.Read {
		return errNoAnswer
	}
	next := &write{basis: a.question.basis}
	next.Verb = action.Verb
	next.Want = action.WantDigest
	next.Found = action.FoundDigest
	if action.Verb == family.Create {
		next.Ticket = m.ticket
		m.ticket = k.newTicket()
	}
	m.answer = nil

	call := Call{
		Object: owner.DeepCopyObject().(client.Object), ID: action.ID, Tag: a.question.tag,
		Login: clone(a.login.values), Secret: clone(a.question.secret),
	}
	secrets := m.secrets(a.question)
	group := groupOf(d, owner, a.login)
	finished := k.limits.countWrite(group)
	known := k.memoryOf(owner)
	k.startCall(owner, m, func(ctx context.Context) func() {
		defer finished()
		k.send(ctx, d, group, next, action, call, secrets)
		return func() {
			m.takeWrite(next)
			known.dropAnswers()
		}
	})
	return nil
}

// send makes the call, and fills in its result.
func (k *Keeper) send(ctx context.Context, d *Driver, group group, w *write, action family.CallRemote, call Call, secrets []map[string][]byte) {
	isTooLate := action.Verb == family.Create && k.Now().After(action.SendBy)
	if isTooLate || !k.limits.pausedUntil(group, k.Now()).IsZero() {
		w.Result = family.Postponed
		w.At = k.Now().Truncate(time.Second).UTC()
		return
	}
	ended := d.attempt(ctx, secrets, func(ctx context.Context) (err error) {
		switch action.Verb {
		case family.Update:
			return d.Update(ctx, call, action.Want)
		case family.Delete:
			return d.Delete(ctx, call)
		}
		w.ID, err = d.Create(ctx, call, action.Want)
		if err != nil {
			return err
		}
		return checkID("Create", w.ID)
	})
	k.limits.pause(group, k.Now(), ended.pause)
	w.Result = resultOf(action.Verb, ended.sight)
	w.Trouble = ended.trouble
	w.At = k.Now().Truncate(time.Second).UTC()
	if w.Result != family.Accepted {
		w.ID = ""
	}
}

// resultOf says what the end of a call means for a write.
func resultOf(verb family.Verb, ended family.Sight) family.Result {
	switch {
	case ended == family.Read:
		return family.Accepted
	case ended == family.Throttled && verb == family.Create:
		return family.InDoubt
	case ended == family.Throttled:
		return family.Postponed
	case ended == family.Denied:
		return family.Rejected
	case ended == family.Broken:
		return family.Faulty
	}
	return family.Errored
}

func (m *memory) takeWrite(next *write) {
	last := m.lastWrite
	m.lastWrite = next
	isRepeat := last != nil && last.Verb == next.Verb && last.Want == next.Want && last.Found == next.Found && last.basis == next.basis
	var earlier family.Streak
	if isRepeat && last.Result == next.Result {
		earlier = last.Streak
	}
	next.Streak = earlier.After(next.Trouble)
}
