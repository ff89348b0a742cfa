package tofu

import (
	"context"
	"errors"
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
	answers map[any]*answer
}

// answer is the result of one request. Its other fields may be read once done is closed.
type answer struct {
	done  chan struct{}
	value any
	err   error
}

var errNoAnswer = errors.New("the request ended in a panic")

// oncePerPoll returns this poll's answer for the key. Callers that arrive during fetch wait for it,
// for as long as their context allows.
func oncePerPoll[T any](ctx context.Context, c *pollCache, key any, fetch func() (T, error)) (T, error) {
	a, isFirst := c.answerFor(key)
	if isFirst {
		defer close(a.done)
		value, err := fetch()
		a.value, a.err = value, err
		return value, err
	}
	select {
	case <-a.done:
		value, _ := a.value.(T)
		return value, a.err
	case <-ctx.Done():
		var none T
		return none, ctx.Err()
	}
}

// answerFor returns the key's answer. The first caller in a poll must fill it in.
func (c *pollCache) answerFor(key any) (a *answer, isFirst bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	poll := c.clock.Now().Truncate(time.Second).UTC().Truncate(c.interval)
	if c.answers == nil || !poll.Equal(c.poll) {
		c.poll, c.answers = poll, map[any]*answer{}
	}
	if a, ok := c.answers[key]; ok {
		return a, false
	}
	a = &answer{done: make(chan struct{}), err: errNoAnswer}
	c.answers[key] = a
	return a, true
}

func (c *pollCache) forget(key any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.answers, key)
}
