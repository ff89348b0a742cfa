package console

import (
	"context"
	"net/http"
	"net/url"
	"regexp"
)

const crumbPath = "/crumbIssuer/api/json"

// session is a crumb and the cookies that came with it. Jenkins accepts a crumb only with those cookies. A cookie jar
// could pair one call's crumb with another call's cookies, so the two are kept and replaced as one value.
// The zero value means that this Jenkins has crumbs turned off.
type session struct {
	// Field names the header that carries the crumb.
	Field   string `json:"crumbRequestField"`
	Crumb   string `json:"crumb"`
	cookies []*http.Cookie
}

var validHeaderName = regexp.MustCompile(`^[\w.+-]+$`)

// post sends a form with a crumb. Jenkins answers 403 to a crumb that has expired, for example after a restart.
// Nothing has run then, so it is safe to try once more with a new crumb.
func (c *Client) post(ctx context.Context, op, path string, form url.Values) (answer, error) {
	body := form.Encode()
	response, err := c.postInSession(ctx, op, path, body, c.session.Load())
	if err == nil && response.status == http.StatusForbidden {
		return c.postInSession(ctx, op, path, body, nil)
	}
	return response, err
}

// postInSession sends one POST. With a nil session it first starts a new one, which later calls use too.
func (c *Client) postInSession(ctx context.Context, op, path, body string, s *session) (answer, error) {
	if s == nil {
		var err error
		s, err = c.newSession(ctx, op)
		if err != nil {
			return answer{}, err
		}
		c.session.Store(s)
	}
	return c.send(ctx, op, http.MethodPost, path, body, s)
}

func (c *Client) newSession(ctx context.Context, op string) (*session, error) {
	response, err := c.send(ctx, op, http.MethodGet, crumbPath, "", nil)
	if err != nil {
		return nil, err
	}
	if response.status == http.StatusNotFound {
		return &session{}, nil
	}
	s := &session{cookies: response.cookies}
	if err := c.decode(op, response, s); err != nil {
		return nil, err
	}
	if !validHeaderName.MatchString(s.Field) || s.Crumb == "" {
		return nil, notJenkins(op, response.status)
	}
	return s, nil
}
