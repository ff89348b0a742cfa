package github

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	gh "github.com/google/go-github/v93/github"
)

const (
	// perPage is the most that GitHub serves.
	perPage        = 100
	maxPages       = 1000
	maxReply       = 64 << 20
	maxCachedPages = 4096
)

// listing is a list read to its end, or to a cap.
type listing[T any] struct {
	items  []T
	pages  int
	capped bool
}

type page[T any] struct {
	items []T
	more  bool
	etag  string
}

type pageKey struct {
	token digest
	path  string
}

// list reads the pages in turn. It builds each URL itself, and takes from the Link header only that
// there is another. The path must end in "?" or "&".
func list[Wire, T any](ctx context.Context, s *session, path string, limit int, convert func(*Wire) (T, error)) (listing[T], error) {
	var all listing[T]
	for more := true; more; {
		all.capped = len(all.items) >= limit || all.pages >= maxPages
		if all.capped {
			break
		}
		all.pages++
		p, err := readPage(ctx, s, fmt.Sprintf("repos/%s/%sper_page=%d&page=%d", s.name, path, perPage, all.pages), convert)
		if err != nil {
			return listing[T]{}, err
		}
		all.items, more = append(all.items, p.items...), p.more
	}
	return all, nil
}

// readPage asks conditionally: GitHub does not count a 304 against the rate limit.
func readPage[Wire, T any](ctx context.Context, s *session, path string, convert func(*Wire) (T, error)) (page[T], error) {
	req, err := s.client.NewRequest(ctx, http.MethodGet, path, nil)
	if err != nil {
		return page[T]{}, err
	}
	key := pageKey{s.token, path}
	cached, _ := s.pages.Get(key)
	old, conditional := cached.(page[T])
	if conditional {
		req.Header.Set("If-None-Match", old.etag)
	}
	var wire []*Wire
	resp, err := s.send(req.Method, func() (*gh.Response, error) { return s.client.Do(req, &wire) })
	switch {
	case conditional && resp != nil && resp.StatusCode == http.StatusNotModified:
		old.more = old.more || hasNext(resp)
		return old, nil
	case err != nil:
		return page[T]{}, err
	case wire == nil:
		return page[T]{}, errors.New("the reply is not a list")
	}
	p := page[T]{items: make([]T, len(wire)), more: hasNext(resp), etag: resp.Header.Get("ETag")}
	for i := range wire {
		p.items[i], err = convert(wire[i])
		if err != nil {
			return page[T]{}, err
		}
	}
	// A full last page keeps its ETag when a further page appears, so it is always read anew.
	if p.etag != "" && (p.more || len(wire) < perPage) {
		s.pages.Add(key, p, time.Hour)
	} else {
		s.pages.Remove(key)
	}
	return p, nil
}

func hasNext(resp *gh.Response) bool {
	return strings.Contains(strings.Join(resp.Header.Values("Link"), ","), `rel="next"`)
}

// confined is a transport that sends requests only below the base URL, wherever a redirect points, and
// bounds the replies.
type confined struct {
	base string
	next http.RoundTripper
}

func (c confined) RoundTrip(req *http.Request) (*http.Response, error) {
	if !strings.HasPrefix(req.URL.String(), c.base) {
		return nil, fmt.Errorf("refused a redirect away from %s", c.base)
	}
	next := c.next
	if next == nil {
		next = http.DefaultTransport
	}
	resp, err := next.RoundTrip(req)
	if err == nil {
		resp.Body = http.MaxBytesReader(nil, resp.Body, maxReply)
	}
	return resp, err
}
