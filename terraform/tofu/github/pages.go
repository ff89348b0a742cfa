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
	maxCachedPages = 4096
)

// listing is a list read to its end, or to a cap.
type listing[T any] struct {
	items []T
	pages int
	// capped means that reading stopped at a limit, with more to come.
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
		all.items = append(all.items, p.items...)
		more = p.more
	}
	return all, nil
}

// readPage sends the ETag of the last reply, if it has one. GitHub then answers "304 Not Modified" for an
// unchanged page, and does not count that against the rate limit.
func readPage[Wire, T any](ctx context.Context, s *session, path string, convert func(*Wire) (T, error)) (page[T], error) {
	req, err := s.client.NewRequest(ctx, http.MethodGet, path, nil)
	if err != nil {
		return page[T]{}, err
	}
	key := pageKey{s.token, path}
	cached, _ := s.pages.Get(key)
	old, isCached := cached.(page[T])
	if isCached {
		req.Header.Set("If-None-Match", old.etag)
	}
	var wire []*Wire
	resp, err := s.send(req.Method, func() (*gh.Response, error) { return s.client.Do(req, &wire) })
	switch {
	case isCached && resp != nil && resp.StatusCode == http.StatusNotModified:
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
	// A last page that is full is not cached. Its ETag stays the same when a further page appears, so a
	// "Not Modified" could hide that page.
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
