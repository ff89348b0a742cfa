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

	gh "github.com/google/go-github/v93/github"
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
	until map[digest]time.Time
}

// do sends the request, unless the token must rest. It never sleeps.
func (l *limits) do(token digest, send func() (*gh.Response, error)) (*gh.Response, error) {
	l.mu.Lock()
	until := l.until[token]
	l.mu.Unlock()
	if l.now().Before(until) {
		return nil, limited(until)
	}
	resp, err := send()
	if resp == nil {
		return nil, err
	}
	now := l.now()
	refused := resp.StatusCode == http.StatusForbidden || resp.StatusCode == http.StatusTooManyRequests
	var pause time.Duration
	if resp.Header.Get("X-RateLimit-Remaining") == "0" && !resp.Rate.Reset.IsZero() {
		pause = max(resp.Rate.Reset.Sub(now), time.Second)
	}
	if seconds, bad := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 32); refused && bad == nil {
		pause = max(pause, time.Duration(max(seconds, 1))*time.Second)
	}
	if pause == 0 && refused && (resp.StatusCode == http.StatusTooManyRequests || strings.Contains(fmt.Sprint(err), "rate limit")) {
		pause = time.Minute // what GitHub asks for when a secondary limit names no time
	}
	if pause == 0 {
		return resp, err
	}
	until = now.Add(min(pause, maxPause))
	l.rest(token, now, until)
	if refused {
		err = limited(until)
	}
	return resp, err
}

func (l *limits) rest(token digest, now, until time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.until == nil {
		l.until = map[digest]time.Time{}
	}
	maps.DeleteFunc(l.until, func(_ digest, t time.Time) bool { return t.Before(now) })
	if until.After(l.until[token]) {
		l.until[token] = until
	}
}

func limited(until time.Time) error {
	return fmt.Errorf("GitHub's rate limit is exceeded until %s", until.UTC().Format(time.RFC3339))
}
