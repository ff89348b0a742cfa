package github

import (
	"fmt"
	"net/http"
	"strings"
)

const maxReply = 64 << 20

// confinedTransport sends requests only below the base URL, so that no redirect can take the token
// elsewhere. It also bounds the size of a reply.
type confinedTransport struct {
	base string
	next http.RoundTripper
}

func (c confinedTransport) RoundTrip(req *http.Request) (*http.Response, error) {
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
