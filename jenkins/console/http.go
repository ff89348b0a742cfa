package console

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/settle/settle/statemachine/bulkhead"
)

// maxAnswer bounds the memory for one answer. Of a longer one the end is kept, because a script's marker is there.
const maxAnswer = 4 << 20

// answer is an HTTP response whose body has been read.
type answer struct {
	status  int
	header  http.Header
	cookies []*http.Cookie
	body    []byte
	// tooLong means that the body had more than maxAnswer bytes, so its start may be missing.
	tooLong bool
}

// tailBuffer keeps at least the last maxAnswer bytes written to it, and at most twice that.
type tailBuffer struct {
	data  []byte
	total int64
}

func (t *tailBuffer) Write(p []byte) (int, error) {
	if len(t.data)+len(p) > 2*maxAnswer && len(t.data) > maxAnswer {
		t.data = append(t.data[:0], t.data[len(t.data)-maxAnswer:]...)
	}
	t.data = append(t.data, p...)
	t.total += int64(len(p))
	return len(p), nil
}

// send makes one request, unless the bulkhead turns it away. The session may be nil. No status counts as an error here.
func (c *Client) send(ctx context.Context, op, method, path, form string, s *session) (response answer, err error) {
	err = c.bulkhead.guard(ctx, c.base, method, func(ctx context.Context) error {
		response, err = c.exchange(ctx, op, method, path, form, s)
		return err
	})
	if errors.Is(err, bulkhead.ErrBusy) {
		return answer{}, fail(op, Busy, "Jenkins at %s has not answered an earlier request", c.host)
	}
	return response, err
}

// exchange is send without the bulkhead.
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
	var body tailBuffer
	if _, err := io.Copy(&body, resp.Body); err != nil {
		return answer{}, c.transportError(ctx, op, err)
	}
	return answer{
		status: resp.StatusCode, header: resp.Header, cookies: resp.Cookies(),
		body: body.data, tooLong: body.total > maxAnswer,
	}, nil
}

// get reads the JSON form of one of Jenkins' objects. The tree lists the fields that Jenkins should send.
// An object that does not exist is an error with the reason [NotFound].
func (c *Client) get(ctx context.Context, op, path, tree string, into any) error {
	ctx, cancel := context.WithTimeout(ctx, c.timeouts.Request)
	defer cancel()
	response, err := c.send(ctx, op, http.MethodGet, path+"/api/json?tree="+url.QueryEscape(tree), "", c.session.Load())
	if err != nil {
		return err
	}
	if response.status == http.StatusNotFound {
		return c.notFound(ctx, op, response)
	}
	return c.decode(op, response, into)
}

// decode reads the JSON of a 200 answer. Any other answer is an error.
func (c *Client) decode(op string, response answer, into any) error {
	if response.status != http.StatusOK {
		return c.statusError(op, response.status)
	}
	if response.tooLong {
		return fail(op, Refused, "the answer is larger than %d MiB", maxAnswer>>20)
	}
	if err := json.Unmarshal(response.body, into); err != nil {
		return notJenkins(op, response.status)
	}
	return nil
}

// notFound returns the error for a 404. A proxy that has no route to Jenkins answers 404 too, and a caller who took
// that for Jenkins' word would think that a running build is lost. Jenkins marks its answers with the header X-Jenkins,
// but not every release does so on error pages. So without the header, the reason is [NotFound] only if a page that
// Jenkins should have can be read at the same address.
func (c *Client) notFound(ctx context.Context, op string, response answer) error {
	missing := fail(op, NotFound, "not found in Jenkins")
	if response.header.Get("X-Jenkins") != "" {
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
	return notJenkins(op, response.status)
}
