package githosts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/settle/settle/terraform/branchplan"
	"github.com/settle/settle/terraform/tofu"
	"github.com/settle/settle/terraform/tofu/github"
)

// Options configures [New]. With the zero value, a Secret that lacks the key "host" is for github.com.
type Options struct {
	// Host names the server for a Secret that lacks the key "host". Both have the form [KIND=]ADDRESS, as in
	// "gitlab.com" or "gitea=https://example.com/code". The kinds are github, gitlab, gitea, bitbucket,
	// bitbucketserver and azure. The kind may be left out if the server's name tells it.
	Host string
	// GitHubAPIURL may be set in place of Host. It is the URL directly above /repos, and every source is then
	// taken to be on that server.
	GitHubAPIURL string
	// Timeout bounds a request. Zero means 15 seconds.
	Timeout time.Duration
	// Now is the clock for rate limits and OAuth tokens. Nil is the real one.
	Now func() time.Time
	// Transport sends the requests, such as one that trusts a private CA. Nil is http.DefaultTransport.
	Transport http.RoundTripper
}

// router passes each call to the server that the Secret names.
type router struct {
	opts Options

	mu sync.Mutex
	// servers holds each server by the text that names it.
	servers map[string]*server
}

var (
	_ tofu.GitHost       = (*router)(nil)
	_ tofu.CommentEditor = (*router)(nil)
	_ tofu.AppHost       = (*router)(nil)
	_ tofu.OAuthHost     = (*router)(nil)
)

// server is the one place that a token may go to.
type server struct {
	address
	// servesAnySource is true for Options.GitHubAPIURL.
	servesAnySource bool
	// api is a github.Host or an *api.
	api interface {
		tofu.GitHost
		tofu.CommentEditor
	}
}

// New returns a client for all hosts, which is safe for concurrent use. It is also a [tofu.CommentEditor], a
// [tofu.AppHost] and a [tofu.OAuthHost]. New checks the options, and makes no request.
func New(opts Options) (tofu.GitHost, error) {
	opts.Host = strings.TrimSpace(opts.Host)
	opts.GitHubAPIURL = strings.TrimSpace(opts.GitHubAPIURL)
	opts.Timeout = cmp.Or(opts.Timeout, 15*time.Second)
	if opts.Now == nil {
		opts.Now = time.Now
	}
	if opts.Transport == nil {
		opts.Transport = http.DefaultTransport
	}
	if opts.Host != "" && opts.GitHubAPIURL != "" {
		return nil, errors.New("name either the git host or the URL of GitHub's API, and not both")
	}
	h := &router{opts: opts, servers: map[string]*server{}}
	byDefault, err := h.newServer(cmp.Or(opts.Host, "github.com"))
	if err != nil {
		return nil, fmt.Errorf("the git host %w", err)
	}
	if opts.GitHubAPIURL != "" {
		byDefault.servesAnySource = true
		byDefault.api, err = h.newGitHub(opts.GitHubAPIURL)
		if err != nil {
			return nil, err
		}
	}
	h.servers[""] = byDefault
	return h, nil
}

func (h *router) newServer(name string) (*server, error) {
	a, err := parseAddress(name)
	if err != nil {
		return nil, err
	}
	if a.kind != gitHub {
		return &server{address: a, api: newAPI(a, h.opts)}, nil
	}
	client, err := h.newGitHub(a.apiURL())
	return &server{address: a, api: client}, err
}

func (h *router) newGitHub(apiURL string) (github.Host, error) {
	return github.New(github.Options{APIURL: apiURL, Timeout: h.opts.Timeout, Now: h.opts.Now, Transport: h.opts.Transport})
}

// serverNamed returns the server of a Secret's key "host".
func (h *router) serverNamed(name string) (*server, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if s, found := h.servers[name]; found {
		return s, nil
	}
	s, err := h.newServer(name)
	if err != nil {
		return nil, fmt.Errorf(`the Secret's key "host" %w`, err)
	}
	h.servers[name] = s
	return s, nil
}

// serverOf returns the token's server, if the repository is there.
func (h *router) serverOf(r tofu.Repository) (*server, error) {
	s, err := h.serverNamed(r.Host)
	if err != nil || s.servesAnySource {
		return s, err
	}
	return s, s.checkSource(r.URL)
}

// PullRequests lists those that are open. The list is incomplete past 10,000, and when it changed while its
// pages were read.
func (h *router) PullRequests(ctx context.Context, r tofu.Repository) (branchplan.PullRequests, error) {
	s, err := h.serverOf(r)
	if err != nil {
		return branchplan.PullRequests{}, err
	}
	return s.api.PullRequests(ctx, r)
}

// Files lists what the pull request changes. The list is incomplete if the host has cut it short.
func (h *router) Files(ctx context.Context, r tofu.Repository, number int) (branchplan.Files, error) {
	s, err := h.serverOf(r)
	if err != nil {
		return branchplan.Files{}, err
	}
	return s.api.Files(ctx, r, number)
}

// Comments lists the comments, without those that the host writes itself. It fails past 10,000.
func (h *router) Comments(ctx context.Context, r tofu.Repository, number int) ([]branchplan.Comment, error) {
	s, err := h.serverOf(r)
	if err != nil {
		return nil, err
	}
	return s.api.Comments(ctx, r, number)
}

// AddComment posts a comment. It never retries, since a request that failed may have posted it.
func (h *router) AddComment(ctx context.Context, r tofu.Repository, number int, body string) (int64, error) {
	s, err := h.serverOf(r)
	if err != nil {
		return 0, err
	}
	return s.api.AddComment(ctx, r, number, body)
}

// EditComment replaces a comment's body.
func (h *router) EditComment(ctx context.Context, r tofu.Repository, number int, id int64, body string) error {
	s, err := h.serverOf(r)
	if err != nil {
		return err
	}
	return s.api.EditComment(ctx, r, number, id, body)
}

// AppToken returns the token of a GitHub App's installation.
func (h *router) AppToken(ctx context.Context, app tofu.App) (string, error) {
	s, err := h.serverNamed(app.Host)
	if err != nil {
		return "", err
	}
	client, isGitHub := s.api.(github.Host)
	if !isGitHub {
		return "", fmt.Errorf("a host of the kind %s has no GitHub Apps", s.kind)
	}
	return client.AppToken(ctx, app)
}

// CheckOAuth fails unless the repository is on the token's server, and that is GitLab, Gitea or Bitbucket Cloud.
func (h *router) CheckOAuth(r tofu.Repository) error {
	_, err := h.oauthAPI(r)
	return err
}

// OAuthToken returns an access token. It asks for a new one in the last minute of the old one, and after the host
// has refused that.
func (h *router) OAuthToken(ctx context.Context, r tofu.Repository, oauth tofu.OAuth) (string, error) {
	a, err := h.oauthAPI(r)
	if err != nil {
		return "", err
	}
	return a.accessToken(ctx, oauth)
}

func (h *router) oauthAPI(r tofu.Repository) (*api, error) {
	s, err := h.serverOf(r)
	if err != nil {
		return nil, err
	}
	if s.oauthEndpoint().TokenURL == "" {
		return nil, fmt.Errorf(`a host of the kind %s takes no OAuth refresh token, so the Secret needs the key "token"`, s.kind)
	}
	return s.api.(*api), nil
}
