package burrito

import (
	"context"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// turns lets one caller at a time have each key. The zero value is ready.
type turns struct {
	// taken holds, by key, a channel that is closed when the turn ends.
	taken sync.Map
}

// take waits until no other caller has the key, or the context ends.
func (t *turns) take(ctx context.Context, key client.ObjectKey) (endTurn func(), err error) {
	mine := make(chan struct{})
	for {
		theirs, busy := t.taken.LoadOrStore(key, mine)
		if !busy {
			return func() {
				t.taken.Delete(key)
				close(mine)
			}, nil
		}
		select {
		case <-theirs.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
