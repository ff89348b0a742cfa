package github

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"
)

// maxPause keeps an absurd header from stopping the planner. GitHub's window is an hour.
const maxPause = 65 * time.Minute

// digest stands for a token in what is kept between calls.
type digest [sha256.Size]byte

func digestOf(token string) digest { return sha256.Sum256([]byte(token)) }

// limits remembers until when each token must make no request.
//
// GitHub has two kinds of rate limit. The primary one is a number of requests an hour, and its headers say
// when that is renewed. A secondary one is met by too many requests in a short time, and may name no end.
type limits struct {
	now    func() time.Time
	mu     sync.Mutex
	pauses map[digest]*pause
}

type pause struct {
	until time.Time
	// secondary holds the last wait for a secondary limit, by HTTP method, until a request with that
	// method succeeds. Comments have a limit of their own, of which a successful read says nothing.
	secondary map[string]time.Duration
}

// check fails if the token is paused. It never sleeps, which would hold up a worker.
func (l *limits) check(token digest) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if p := l.pauses[token]; p != nil && l.now().Before(p.until) {
		return rateLimitError(p.until)
	}
	return nil
}

// note learns from a reply. It returns err, or in its place one that names the end of a limit.
func (l *limits) note(token digest, method string, resp *http.Response, err error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := l.now()
	primary := primaryPause(resp, now)
	secondary := secondaryPause(resp, err)
	p := l.pauses[token]
	if p != nil && resp.StatusCode < http.StatusBadRequest && !now.Before(p.until) {
		delete(p.secondary, method)
	}
	if primary == 0 && secondary == 0 {
		return err
	}

	p = l.pauseOf(token, now)
	// Each secondary limit in a row doubles the wait. A refusal that arrives during a pause does not, since
	// its request was under way together with the one that caused the pause.
	if secondary > 0 && !now.Before(p.until) {
		secondary = min(max(secondary, 2*p.secondary[method]), maxPause)
		p.secondary[method] = secondary
	}
	until := now.Add(min(max(primary, secondary), maxPause))
	if until.After(p.until) {
		p.until = until
	}
	if isRefusal(resp) {
		return rateLimitError(p.until)
	}
	return err
}

// pauseOf returns the token's entry, and makes one if there is none. It also forgets the pauses that
// ended long ago. The caller must hold the lock.
func (l *limits) pauseOf(token digest, now time.Time) *pause {
	maps.DeleteFunc(l.pauses, func(_ digest, p *pause) bool { return now.Sub(p.until) > maxPause })
	if l.pauses[token] == nil {
		l.pauses[token] = &pause{secondary: map[string]time.Duration{}}
	}
	return l.pauses[token]
}

func isRefusal(resp *http.Response) bool {
	return resp.StatusCode == http.StatusForbidden || resp.StatusCode == http.StatusTooManyRequests
}

// resetTime returns when the hour's requests are renewed, if they are used up.
func resetTime(resp *http.Response) (time.Time, bool) {
	seconds, err := strconv.ParseInt(resp.Header.Get("X-RateLimit-Reset"), 10, 64)
	noneLeft := resp.Header.Get("X-RateLimit-Remaining") == "0"
	return time.Unix(seconds, 0), noneLeft && err == nil && seconds > 0
}

func primaryPause(resp *http.Response, now time.Time) time.Duration {
	reset, isSpent := resetTime(resp)
	if !isSpent {
		return 0
	}
	return max(reset.Sub(now), time.Second)
}

func secondaryPause(resp *http.Response, err error) time.Duration {
	if !isRefusal(resp) {
		return 0
	}
	seconds, parseErr := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 32)
	if parseErr == nil {
		return time.Duration(max(seconds, 1)) * time.Second
	}
	_, isSpent := resetTime(resp)
	if !isSpent && (resp.StatusCode == http.StatusTooManyRequests || strings.Contains(fmt.Sprint(err), "rate limit")) {
		return time.Minute // what GitHub asks for when a secondary limit names no time
	}
	return 0
}

func rateLimitError(until time.Time) error {
	return fmt.Errorf("GitHub's rate limit is exceeded until %s", until.UTC().Format(time.RFC3339))
}
