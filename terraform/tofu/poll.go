package tofu

import (
	"sync"
	"time"

	"k8s.io/utils/clock"
)

// pollCache keeps answers until the next multiple of the poll interval, which is when the machine
// wakes. So neither the number of primaries nor that of watch events adds to the requests.
type pollCache struct {
	clock    clock.PassiveClock
	interval time.Duration

	mu      sync.Mutex
	poll    time.Time
	answers map[any]func() (any, error)
}

// oncePerPoll returns this poll's answer for the key. Callers that arrive during fetch wait for it.
func oncePerPoll[T any](c *pollCache, key any, fetch func() (T, error)) (T, error) {
	c.mu.Lock()
	if poll := c.clock.Now().Truncate(time.Second).UTC().Truncate(c.interval); c.answers == nil || !poll.Equal(c.poll) {
		c.poll, c.answers = poll, map[any]func() (any, error){}
	}
	answer, ok := c.answers[key]
	if !ok {
		answer = sync.OnceValues(func() (any, error) { return fetch() })
		c.answers[key] = answer
	}
	c.mu.Unlock()
	value, err := answer()
	return value.(T), err
}

func (c *pollCache) forget(key any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.answers, key)
}
