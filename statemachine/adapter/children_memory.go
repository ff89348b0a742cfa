package adapter

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/settle/settle/statemachine/children"
)

// This file holds what Children remembers between passes. All of it only saves requests: each write is
// locked on what was read, so a new process that remembers nothing is just as safe.

// childMemory is shared by the passes and the watches. The zero value is ready.
type childMemory struct {
	mu     sync.Mutex
	owners map[client.ObjectKey]*ownerMemory
	// lookers holds the owners that an event on an object must wake, although it may not be their child.
	lookers map[children.Key][]client.ObjectKey
	queue   queue
}

// ownerMemory belongs to the owner's pass, but for deleted.
type ownerMemory struct {
	key   client.ObjectKey
	uid   types.UID
	known map[children.Key]*knownChild
	// deleted holds the objects whose deletion a watch has shown since the last observation.
	deleted map[children.Key]bool
	// lookedFor holds the keys under which it is among the lookers.
	lookedFor map[children.Key]bool
}

// knownChild is what is known about one name.
type knownChild struct {
	kind *childKind
	// cached is what the cache had at this observation, or nil. listed means that it is the owner's.
	cached client.Object
	listed bool
	// ahead is a version that the cache has not reached, from a reply. At checkAt it is read again, since
	// a cache may never show it: the watch may break and skip it, or a selector may hide it.
	ahead   client.Object
	checkAt time.Time
	checks  int
	// unsure means that a write has failed, so that the cache cannot be trusted to show the present state.
	unsure bool
	// removed and gone name an object that the cache may still have, although it has been deleted or is absent.
	removed, gone types.UID

	// seen is the present object as the plan gets it, and seenFrom its source.
	seen     children.Object
	seenFrom client.Object

	// applied is the ID of our last write, which left the child with appliedStamp.
	applied, appliedStamp string
	setback               *setback
}

type setback struct {
	children.Setback
	stamp    string
	failures int
}

// present returns the object as it is best known, or nil.
func (k *knownChild) present() client.Object {
	switch {
	case k.ahead != nil:
		return k.ahead
	case k.cached == nil || k.cached.GetUID() == k.gone:
		return nil
	}
	return k.cached
}

// stampOf changes when anything but the object's status does. It is empty for nil.
func stampOf(obj client.Object) string {
	switch {
	case obj == nil:
		return ""
	case obj.GetGeneration() == 0:
		return obj.GetResourceVersion()
	}
	return fmt.Sprint(obj.GetUID(), obj.GetGeneration(), obj.GetLabels(), obj.GetAnnotations(), len(obj.GetOwnerReferences()))
}

func (o *ownerMemory) child(kind *childKind, key children.Key) *knownChild {
	if o.known[key] == nil {
		o.known[key] = &knownChild{kind: kind}
	}
	return o.known[key]
}

func (m *childMemory) of(owner client.Object) *ownerMemory {
	key := client.ObjectKeyFromObject(owner)
	m.mu.Lock()
	defer m.mu.Unlock()
	if known := m.owners[key]; known != nil && known.uid == owner.GetUID() {
		return known
	}
	m.forget(key)
	if m.owners == nil {
		m.owners, m.lookers = map[client.ObjectKey]*ownerMemory{}, map[children.Key][]client.ObjectKey{}
	}
	m.owners[key] = &ownerMemory{key: key, uid: owner.GetUID(), known: map[children.Key]*knownChild{}}
	return m.owners[key]
}

// forget needs the lock.
func (m *childMemory) forget(owner client.ObjectKey) {
	if known := m.owners[owner]; known != nil {
		for key := range known.lookedFor {
			m.removeLooker(known, key)
		}
		delete(m.owners, owner)
	}
}

// removeLooker needs the lock.
func (m *childMemory) removeLooker(owner *ownerMemory, key children.Key) {
	delete(owner.lookedFor, key)
	m.lookers[key] = slices.DeleteFunc(m.lookers[key], func(other client.ObjectKey) bool { return other == owner.key })
	if len(m.lookers[key]) == 0 {
		delete(m.lookers, key)
	}
}

// lookFor has the events on these objects, and on no others that are not its children, wake the owner. It
// returns the deletions since its last call.
func (m *childMemory) lookFor(owner *ownerMemory, keys map[children.Key]bool) (deleted map[children.Key]bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for key := range owner.lookedFor {
		if !keys[key] {
			m.removeLooker(owner, key)
		}
	}
	for key := range keys {
		if !owner.lookedFor[key] {
			m.lookers[key] = append(m.lookers[key], owner.key)
		}
	}
	deleted = owner.deleted
	owner.lookedFor, owner.deleted = keys, nil
	return deleted
}

func (m *childMemory) lookingFor(key children.Key) []client.ObjectKey {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.SortedFunc(slices.Values(m.lookers[key]), func(a, b client.ObjectKey) int { return strings.Compare(a.String(), b.String()) })
}

func (m *childMemory) noteDelete(owners []client.ObjectKey, key children.Key) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, owner := range owners {
		known := m.owners[owner]
		if known == nil {
			continue
		}
		if known.deleted == nil {
			known.deleted = map[children.Key]bool{}
		}
		known.deleted[key] = true
	}
}

func (m *childMemory) forgetOwner(owner client.ObjectKey) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.forget(owner)
}

func (m *childMemory) keepsQueue() source.Source {
	return source.Func(func(_ context.Context, q queue) error {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.queue = q
		return nil
	})
}

func (m *childMemory) wake(owner client.ObjectKey, after time.Duration) {
	m.mu.Lock()
	q := m.queue
	m.mu.Unlock()
	if q != nil {
		q.AddAfter(reconcile.Request{NamespacedName: owner}, after)
	}
}
