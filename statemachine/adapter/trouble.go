package adapter

import (
	"sync"
	"sync/atomic"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/statemachine/internal/driver"
)

// trouble is what a reconciler remembers of an object whose last pass went wrong.
type trouble[R any] struct {
	memory  driver.Memory[R]
	backoff backoff
}

// troubledObjects holds the objects that are in trouble. The zero value is ready.
type troubledObjects[R any] struct {
	size    atomic.Int64 // spares a healthy controller the lock
	mu      sync.Mutex
	objects map[client.ObjectKey]trouble[R]
}

// take removes the object's entry for the length of a pass, so that no two passes record one outcome.
func (t *troubledObjects[R]) take(key client.ObjectKey) trouble[R] {
	if t.size.Load() == 0 {
		return trouble[R]{}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	found := t.objects[key]
	delete(t.objects, key)
	t.size.Store(int64(len(t.objects)))
	return found
}

func (t *troubledObjects[R]) put(key client.ObjectKey, entry *trouble[R]) {
	if entry.memory.IsZero() && entry.backoff == (backoff{}) {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.objects == nil {
		t.objects = map[client.ObjectKey]trouble[R]{}
	}
	t.objects[key] = *entry
	t.size.Store(int64(len(t.objects)))
}

// withOutcomes returns the objects whose outcomes are not stored yet.
func (t *troubledObjects[R]) withOutcomes() []client.ObjectKey {
	t.mu.Lock()
	defer t.mu.Unlock()
	var keys []client.ObjectKey
	for key, entry := range t.objects {
		if entry.memory.HasOutcomes() {
			keys = append(keys, key)
		}
	}
	return keys
}
