// Package remote calls the drivers of outside resources for a children.Plan. Like the executor it has no policy.
//
// No pass waits for an outside system. Each call runs on a goroutine of its own, at most one for each remote, and
// wakes the owner when it ends. So an API that is slow or hangs holds none of the controller's workers.
//
//	driver.go    a driver without its types, and what can go wrong in a call of it
//	observe.go   what an observation says of each remote, and when it asks anew
//	read.go      the calls of Get
//	write.go     the calls of Create, Update and Delete
//	limits.go    what the objects that share a login share: a pause, and a bound on their calls
//	anchor.go    the Secret that keeps the login for the clean-up
//
// Its words:
//
//	login     the values of the Secret with which a driver is called
//	tag       the text on an outside resource that says whose it is
//	reading   one to three calls of Get, which answer one question
//	ticket    a token in the owner's records, which allows one process to send one create
package remote

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/statemachine/internal/family"
)

// Config says whose remotes a Keeper keeps.
type Config struct {
	Drivers   []Driver
	OwnerKind family.Kind
	// ClusterID returns the identity that goes into each tag.
	ClusterID func(context.Context) (string, error)
	// Anchors writes the anchors.
	Anchors SecretWriter
	Now     func() time.Time
	// Inline makes each call at once, on the caller's goroutine, and polls without jitter. It is for table tests.
	Inline bool
}

// Keeper serves one controller. Passes over different owners may use it at once.
type Keeper struct {
	Config
	// process tells this process's tickets from those of any other.
	process string

	mu sync.Mutex
	// running ends when the controller stops.
	running context.Context
	wake    func(client.ObjectKey)
	owners  map[client.ObjectKey]*ownerMemory
	tickets int
	limits  limits
	// abandoned holds, by owner, the anchors that someone has deleted and that our finalizer holds.
	abandoned map[client.ObjectKey][]client.ObjectKey
}

// ownerMemory holds a memory for each driver.
type ownerMemory struct {
	uid     types.UID
	remotes []memory
	// hasWaited means that the latest observation lacked an answer.
	hasWaited bool
}

// memory is what is remembered of one remote. A new process that remembers nothing is just as safe.
type memory struct {
	isCalling bool
	// answer is nil after a write, which may have changed the resource.
	answer *answer
	// readings holds those in a row that have ended as the answer has.
	readings  family.Streak
	lastWrite *write
	// lastFound outlasts the answer, so that its values are still kept out of errors.
	lastFound []family.Resource
	ticket    string
}

// New returns a Keeper. Unless it is Inline, call Start before the first observation.
func New(config Config) *Keeper {
	return &Keeper{
		Config: config, process: rand.Text()[:12], running: context.Background(), wake: func(client.ObjectKey) {},
		owners: map[client.ObjectKey]*ownerMemory{}, abandoned: map[client.ObjectKey][]client.ObjectKey{},
	}
}

// Start gives the calls their context, and the function that wakes an owner.
func (k *Keeper) Start(running context.Context, wake func(client.ObjectKey)) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.running = running
	k.wake = wake
}

// Forget drops what is remembered for an owner that has gone.
func (k *Keeper) Forget(owner client.ObjectKey) {
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.owners, owner)
}

// EndPass says that the owner's pass is over, so that the next one asks anew. It reports whether the pass lacked an answer.
func (k *Keeper) EndPass(owner client.ObjectKey) (hasWaited bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	known := k.owners[owner]
	if known == nil {
		return false
	}
	for _, m := range known.remotes {
		// An answer that came beside a missing one is needed again when that arrives.
		if m.answer != nil && m.answer.use == inUse && !known.hasWaited {
			m.answer.use = used
			m.answer.usedAt = k.Now()
		}
	}
	return known.hasWaited
}

// memoryOf needs the lock.
func (k *Keeper) memoryOf(owner client.Object) *ownerMemory {
	key := client.ObjectKeyFromObject(owner)
	if known := k.owners[key]; known != nil && known.uid == owner.GetUID() {
		return known
	}
	known := &ownerMemory{uid: owner.GetUID(), remotes: make([]memory, len(k.Drivers))}
	for i := range known.remotes {
		known.remotes[i].ticket = k.newTicket()
	}
	k.owners[key] = known
	return known
}

// dropAnswers is for a write, which may change the owner's other remotes too. It needs the lock.
func (o *ownerMemory) dropAnswers() {
	for i := range o.remotes {
		if a := o.remotes[i].answer; a != nil && a.Sight == family.Read {
			o.remotes[i].answer = nil
		}
	}
}

// newTicket needs the lock.
func (k *Keeper) newTicket() string {
	k.tickets++
	return fmt.Sprint(k.process, "-", k.tickets)
}

// startCall runs the call, and then the function that it returns under the lock. It needs the lock.
func (k *Keeper) startCall(owner client.Object, m *memory, call func(context.Context) (finish func())) {
	m.isCalling = true
	running := k.running
	wake := k.wake
	run := func() {
		finish := call(running)
		k.mu.Lock()
		m.isCalling = false
		finish()
		k.mu.Unlock()
		wake(client.ObjectKeyFromObject(owner))
	}
	if !k.Inline {
		go run()
		return
	}
	k.mu.Unlock()
	defer k.mu.Lock()
	run()
}
