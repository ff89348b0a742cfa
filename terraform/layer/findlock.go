package layer

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// LockHolder is what has become of the run that took a lock. A binding gets it from [FindLock], and passes it on.
type LockHolder struct{ lockHolder }

type lockHolder struct {
	// Run is its name, and empty if the lock names none.
	Run   string      `json:"run,omitempty"`
	State holderState `json:"state,omitempty"`
	// LockUID tells this lock from a later one of the same name.
	LockUID types.UID `json:"lockUID,omitempty"`
}

// holderState is empty while the run is under way, or cannot be read.
type holderState string

const (
	holderFinished holderState = "Finished"
	holderGone     holderState = "Gone"
	// holderUnnamed is for a lock that names no run, such as one made by hand. It is never released.
	holderUnnamed holderState = "Unnamed"
)

// FindLock works out Observed.Lock and Observed.LockHolder for a binding, which makes the reads. A lock's run is
// its only owner, if that is of the kind runKind.
//
// getLock reads the layer's lock, and getRun one run by its name. Each returns nil and no error only if the object
// is known to be absent. An error of getLock is returned. After one of getRun, the run counts as under way.
func FindLock(runKind string, getLock func() (metav1.Object, error), getRun func(name string) (*Run, error)) (string, LockHolder, error) {
	lock, err := getLock()
	if err != nil || lock == nil {
		return "", LockHolder{}, err
	}
	holder := holderOf(lock, runKind, getRun)
	if holder.State != holderFinished && holder.State != holderGone {
		return lock.GetName(), LockHolder{holder}, nil
	}
	// A run gives up its lock just before it finishes, and may have done both between those two reads.
	again, err := getLock()
	if err != nil || again == nil {
		return "", LockHolder{}, err
	}
	if again.GetUID() != lock.GetUID() {
		return lock.GetName(), LockHolder{}, nil
	}
	return lock.GetName(), LockHolder{holder}, nil
}

func holderOf(lock metav1.Object, runKind string, getRun func(name string) (*Run, error)) lockHolder {
	owners := lock.GetOwnerReferences()
	if len(owners) != 1 || owners[0].Kind != runKind {
		return lockHolder{State: holderUnnamed}
	}
	holder := lockHolder{Run: owners[0].Name, LockUID: lock.GetUID()}
	run, err := getRun(holder.Run)
	switch {
	case err != nil:
		// The run may be under way, so the layer waits as it does for any lock.
	case run == nil || run.UID != owners[0].UID:
		holder.State = holderGone
	case run.Finished():
		holder.State = holderFinished
	}
	return holder
}
