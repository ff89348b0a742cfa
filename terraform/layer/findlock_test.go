package layer_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/settle/settle/terraform/layer"
)

var (
	holderRunning  = &layer.Run{Name: "p0", UID: "run-uid"}
	holderFinished = &layer.Run{Name: "p0", UID: "run-uid", State: layer.RunFailed}
	holderGone     *layer.Run

	lockedByHand = reading(nil, nil, &metav1.ObjectMeta{Name: "lock-1"})
)

// lease returns a lock that the run p0 has taken.
func lease(uid types.UID) metav1.Object {
	return &metav1.ObjectMeta{Name: "lock-1", UID: uid, OwnerReferences: []metav1.OwnerReference{{Kind: "Run", Name: "p0", UID: "run-uid"}}}
}

// reading observes a lock whose reads give the leases in turn, and whose run is read with that result.
func reading(holder *layer.Run, runErr error, leases ...metav1.Object) edit {
	return observed(func(o *layer.Observed) {
		reads := 0
		getLock := func() (metav1.Object, error) {
			reads++
			return leases[reads-1], nil
		}
		o.Lock, o.LockHolder, _ = layer.FindLock("Run", getLock, func(string) (*layer.Run, error) { return holder, runErr })
	})
}

func lockedBy(holder *layer.Run) edit {
	return reading(holder, nil, lease("lease-uid"), lease("lease-uid"))
}

func TestALockIsStaleOnlyIfItIsSeenAgainAfterItsRun(t *testing.T) {
	const stale = "lock outlived its run"
	for name, c := range map[string]struct {
		lock edit
		rule string
	}{
		"there is none":             {reading(nil, nil, nil), "apply due"},
		"its run is under way":      {lockedBy(holderRunning), "locked"},
		"its run cannot be read":    {reading(nil, errors.New("down"), lease("a")), "locked"},
		"its run has finished":      {lockedBy(holderFinished), stale},
		"another run has that name": {lockedBy(&layer.Run{Name: "p0", UID: "later"}), stale},
		"it has just been given up": {reading(holderFinished, nil, lease("a"), nil), "apply due"},
		"and then taken again":      {reading(holderFinished, nil, lease("a"), lease("b")), "locked"},
	} {
		require.Equal(t, c.rule, decide(machine, given(c.lock)).Reason, name)
	}
}
