package console

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/settle/settle/statemachine/bulkhead"
)

// maxAnswer is how much of an answer is kept: its end, where a script's marker is.
const maxAnswer = 4 << 20

const crumbPath = "/crumbIssuer/api/json"

// session is a crumb with the cookies that make it valid. They are replaced together, which a cookie jar shared by
// concurrent calls would not do. The zero value means that crumbs are off.
type session struct {
	Field   string `json:"crumbRequestField"`
	Crumb   string `json:"crumb"`
	cookies []*http.Cookie
}

var headerWord = regexp.MustCompile(`^[\w.+-]+$`)

type answer struct {
	status  int
	header  http.Header
	cookies []*http.Cookie
	body    []byte
	cut     bool
}

// tail keeps at least the last maxAnswer bytes written to it, and at most twice that.
type tail struct {
	data  []byte
	total int64
}

func (t *tail) Write(p []byte) (int, error) {
	if len(t.data)+len(p) > 2*maxAnswer && len(t.data) > maxAnswer {
		t.data = append(t.data[:0], t.data[len(t.data)-maxAnswer:]...)
	}
	t.data = append(t.data, p...)
	t.total += int64(len(p))
	return len(p), nil
}

func (c *Client) send(ctx context.Context, op, method, path, form string, s *session) (a answer, err error) {
	err = c.bulkhead.guard(ctx, c.base, method, func(ctx context.Context) error {
		a, err = c.exchange(ctx, op, method, path, form, s)
		return err
	})
	if errors.Is(err, bulkhead.ErrBusy) {
		return answer{}, fail(op, Busy, "Jenkins at %s has not answered an earlier request", c.host)
	}
	return a, err
}

func (c *Client) exchange(ctx context.Context, op, method, path, form string, s *session) (answer, error) {
	req, err := http.NewRequestWithContext(ctx, method, c.base+path, strings.NewReader(form))
	if err != nil {
		return answer{}, fail(op, Invalid, "URL does not form a valid request")
	}
	if c.authorization != "" {
		req.Header.Set("Authorization", c.authorization)
	}
	if method == http.MethodPost {
		req.Header.Set("Content-Type", "application/x-www-form-urlencoded; charset=UTF-8")
	}
	if s != nil && s.Field != "" {
		req.Header.Set(s.Field, s.Crumb)
		for _, cookie := range s.cookies {
			req.AddCookie(cookie)
		}
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return answer{}, c.transportError(ctx, op, err)
	}
	defer func() { _ = resp.Body.Close() }()
	var body tail
	if _, err := io.Copy(&body, resp.Body); err != nil {
		return answer{}, c.transportError(ctx, op, err)
	}
	return answer{resp.StatusCode, resp.Header, resp.Cookies(), body.data, body.total > maxAnswer}, nil
}

// post sends a form with a crumb. A 403 means that nothing ran, so it is safe to try once more with a new crumb.
func (c *Client) post(ctx context.Context, op, path string, form url.Values) (answer, error) {
	body := form.Encode()
	try := func(s *session) (_ answer, err error) {
		if s == nil {
			s, err = c.newSession(ctx, op)
			if err != nil {
				return answer{}, err
			}
			c.session.Store(s)
		}
		return c.send(ctx, op, http.MethodPost, path, body, s)
	}
	a, err := try(c.session.Load())
	if err == nil && a.status == http.StatusForbidden {
		return try(nil)
	}
	return a, err
}

func (c *Client) newSession(ctx context.Context, op string) (*session, error) {
	a, err := c.send(ctx, op, http.MethodGet, crumbPath, "", nil)
	if err != nil {
		return nil, err
	}
	if a.status == http.StatusNotFound {
		return &session{}, nil
	}
	s := &session{cookies: a.cookies}
	if err := c.decode(op, a, s); err != nil {
		return nil, err
	}
	if !headerWord.MatchString(s.Field) || s.Crumb == "" {
		return nil, notJenkins(op, a.status)
	}
	return s, nil
}

// get reads the JSON form of an object that may not exist.
func (c *Client) get(ctx context.Context, op, path, tree string, into any) error {
	ctx, cancel := context.WithTimeout(ctx, c.timeouts.Request)
	defer cancel()
	a, err := c.send(ctx, op, http.MethodGet, path+"/api/json?tree="+url.QueryEscape(tree), "", c.session.Load())
	if err != nil {
		return err
	}
	if a.status == http.StatusNotFound {
		return c.notFound(ctx, op, a)
	}
	return c.decode(op, a, into)
}

func (c *Client) decode(op string, a answer, into any) error {
	switch {
	case a.status != http.StatusOK:
		return c.statusError(op, a.status)
	case a.cut:
		return fail(op, Refused, "the answer is larger than %d MiB", maxAnswer>>20)
	case json.Unmarshal(a.body, into) != nil:
		return notJenkins(op, a.status)
	}
	return nil
}

// notFound tells Jenkins' 404 from that of a proxy with no route, which must not make a running build look lost.
// Not every release signs its error pages, so an unsigned one counts only if Jenkins answers at the same address.
func (c *Client) notFound(ctx context.Context, op string, a answer) error {
	missing := fail(op, NotFound, "not found in Jenkins")
	if a.header.Get("X-Jenkins") != "" {
		return missing
	}
	for _, path := range []string{"/api/json?tree=mode", crumbPath} {
		probe, err := c.send(ctx, op, http.MethodGet, path, "", c.session.Load())
		if err != nil {
			return err
		}
		if probe.status == http.StatusNotFound {
			continue
		}
		if err := c.decode(op, probe, &struct{}{}); err != nil {
			return err
		}
		return missing
	}
	return notJenkins(op, a.status)
}
