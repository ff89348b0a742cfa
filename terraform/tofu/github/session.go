package github

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	gh "github.com/google/go-github/v93/github"

	"github.com/settle/settle/terraform/tofu"
)

// session is a repository and a client with its token.
type session struct {
	*host
	client *gh.Client
	name   string // "owner/repository"
	token  digest
}

// send makes a request, unless the token is over a rate limit, and learns from the reply.
func (s *session) send(method string, request func() (*gh.Response, error)) (*gh.Response, error) {
	if err := s.limits.check(s.token); err != nil {
		return nil, err
	}
	resp, err := request()
	if resp == nil {
		return nil, err
	}
	if resp.StatusCode == http.StatusUnauthorized {
		s.apps.forget(s.token)
	}
	return resp, s.limits.note(s.token, method, resp.Response, err)
}

// repositoryName matches "owner/repository", and nothing such as ".." that would lead to another path of the API.
var repositoryName = regexp.MustCompile(`^\w[\w-]*/\.*[\w-][\w.-]*$`)

// newSession checks that the source's URL names a repository that this Host serves.
func (h *host) newSession(r tofu.Repository) (*session, error) {
	u, err := url.Parse(r.URL)
	if err != nil {
		return nil, errors.New("the source's URL does not parse")
	}
	isOnGitHub := slices.Contains([]string{"github.com", "www.github.com", "ssh.github.com"}, strings.ToLower(u.Hostname()))
	if !h.anyHost && !isOnGitHub {
		return nil, fmt.Errorf("the source is on %q, not on github.com; GitHub Enterprise needs the URL of its API", u.Hostname())
	}
	name := strings.TrimSuffix(strings.Trim(u.Path, "/"), ".git")
	if !repositoryName.MatchString(name) {
		return nil, fmt.Errorf("the path %q of the source's URL is not /OWNER/REPOSITORY", u.Path)
	}
	// go-github's own memory of rate limits would last only as long as this client.
	client, err := gh.NewClient(gh.WithHTTPClient(h.http), gh.WithURLs(&h.base, &h.base), gh.WithAuthToken(r.Token), gh.WithDisableRateLimitCheck())
	return &session{host: h, client: client, name: name, token: digestOf(r.Token)}, err
}
