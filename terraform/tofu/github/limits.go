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

// limits remembers until when each token must rest.
type limits struct {
	now   func() time.Time
	mu    sync.Mutex
	rests map[digest]*rest
}

type rest struct {
	until time.Time
	// secondary holds the last pause for a secondary limit, by HTTP method, until a request with that
	// method succeeds. Comments have a limit of their own, of which a successful read says nothing.
	secondary map[string]time.Duration
}

// check fails if the token must rest. Nothing here ever sleeps.
func (l *limits) check(token digest) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if r := l.rests[token]; r != nil && l.now().Before(r.until) {
		return limited(r.until)
	}
	return nil
}

// note learns from a reply. It returns err, or in its place one that names the end of a limit.
func (l *limits) note(token digest, method string, resp *http.Response, err error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := l.now()
	primary, secondary := primaryPause(resp, now), secondaryPause(resp, err)
	r := l.rests[token]
	if r != nil && resp.StatusCode < http.StatusBadRequest && !now.Before(r.until) {
		delete(r.secondary, method)
	}
	if primary == 0 && secondary == 0 {
		return err
	}

	r = l.restOf(token, now)
	// Requests that were under way together count as one refusal.
	if secondary > 0 && !now.Before(r.until) {
		secondary = min(max(secondary, 2*r.secondary[method]), maxPause)
		r.secondary[method] = secondary
	}
	if until := now.Add(min(max(primary, secondary), maxPause)); until.After(r.until) {
		r.until = until
	}
	if isRefusal(resp) {
		return limited(r.until)
	}
	return err
}

// restOf also forgets the tokens that have long been free. It needs the lock.
func (l *limits) restOf(token digest, now time.Time) *rest {
	maps.DeleteFunc(l.rests, func(_ digest, r *rest) bool { return now.Sub(r.until) > maxPause })
	if l.rests[token] == nil {
		l.rests[token] = &rest{secondary: map[string]time.Duration{}}
	}
	return l.rests[token]
}

func isRefusal(resp *http.Response) bool {
	return resp.StatusCode == http.StatusForbidden || resp.StatusCode == http.StatusTooManyRequests
}

// resetTime returns when the hour's requests are renewed, if they are used up.
func resetTime(resp *http.Response) (time.Time, bool) {
	seconds, err := strconv.ParseInt(resp.Header.Get("X-RateLimit-Reset"), 10, 64)
	return time.Unix(seconds, 0), resp.Header.Get("X-RateLimit-Remaining") == "0" && err == nil && seconds > 0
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
	if seconds, bad := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 32); bad == nil {
		return time.Duration(max(seconds, 1)) * time.Second
	}
	_, isSpent := resetTime(resp)
	if !isSpent && (resp.StatusCode == http.StatusTooManyRequests || strings.Contains(fmt.Sprint(err), "rate limit")) {
		return time.Minute // what GitHub asks for when a secondary limit names no time
	}
	return 0
}

func limited(until time.Time) error {
	return fmt.Errorf("GitHub's rate limit is exceeded until %s", until.UTC().Format(time.RFC3339))
}
