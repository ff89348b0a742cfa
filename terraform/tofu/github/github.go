package github

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	gh "github.com/google/go-github/v93/github"
	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/settle/settle/terraform/branchplan"
	"github.com/settle/settle/terraform/tofu"
)

const (
	// maxFiles is where GitHub ends the list of a pull request's files, without saying so.
	maxFiles = 3000
	// maxItems is our own bound on the other lists.
	maxItems = 10_000
)

// Options configures a Host. The zero value is for github.com.
type Options struct {
	// APIURL is the URL directly above /repos, and the only one that gets the token. If it is empty,
	// a source must be on github.com. If it is set, every source is taken to be on that server.
	APIURL string
	// Timeout bounds a request. Zero means 15 seconds; GitHub itself gives up after 10.
	Timeout time.Duration
	// Now is the clock for rate limits. Nil is the real one.
	Now func() time.Time
	// Transport sends the requests, such as one that trusts a private CA. Nil is http.DefaultTransport.
	Transport http.RoundTripper
}

// Host is a client for GitHub, which is safe for concurrent use. Make one with [New].
type Host interface {
	tofu.GitHost
	tofu.CommentEditor
	tofu.AppHost
}

type host struct {
	// base is the API's URL, with a final slash.
	base string
	// anyHost means that a source need not be on github.com.
	anyHost bool
	http    *http.Client
	limits  limits
	apps    apps
	// pages holds the last reply to each request for a page, by pageKey, to be reused if it has not changed.
	pages *cache.LRUExpireCache
}

// New checks the options. It makes no request.
func New(opts Options) (Host, error) {
	address := strings.TrimSpace(opts.APIURL)
	base, err := url.Parse(strings.TrimRight(cmp.Or(address, "https://api.github.com"), "/") + "/")
	if err != nil || !isPlainHTTP(base) {
		return nil, errors.New("the API's URL must be like https://github.example.com/api/v3, without a user or a query")
	}
	h := &host{
		base: base.String(), anyHost: address != "",
		limits: limits{now: opts.Now, pauses: map[digest]*pause{}},
		apps:   apps{installations: cache.NewExpiring(), appOfToken: cache.NewExpiring()},
		pages:  cache.NewLRUExpireCache(maxCachedPages),
	}
	if opts.Now == nil {
		h.limits.now = time.Now
	}
	h.http = &http.Client{Timeout: cmp.Or(opts.Timeout, 15*time.Second), Transport: confinedTransport{h.base, opts.Transport}}
	return h, nil
}

func isPlainHTTP(u *url.URL) bool {
	isHTTP := u.Scheme == "https" || u.Scheme == "http"
	return isHTTP && u.Host != "" && u.User == nil && u.RawQuery == "" && u.Fragment == ""
}

// PullRequests lists those that are open. The list is incomplete past 10,000, and when it changed
// while its pages were read.
func (h *host) PullRequests(ctx context.Context, r tofu.Repository) (branchplan.PullRequests, error) {
	s, err := h.newSession(r)
	if err != nil {
		return branchplan.PullRequests{}, err
	}
	read := func() (listing[branchplan.PullRequest], error) {
		return list(ctx, s, "pulls?state=open&sort=created&direction=asc&", maxItems, s.pullRequest)
	}
	found, err := read()
	isIncomplete := found.capped
	if err == nil && found.pages > 1 && !found.capped {
		// Pages go by position. If a pull request closes between two requests, an open one slips onto the
		// page already read, and would pass for closed. So the list counts only if a second reading agrees.
		first := found
		found, err = read()
		sameNumber := func(a, b branchplan.PullRequest) bool { return a.Number == b.Number }
		isIncomplete = found.capped || !slices.EqualFunc(first.items, found.items, sameNumber)
	}
	return branchplan.PullRequests{Items: found.items, Incomplete: isIncomplete}, err
}

func (s *session) pullRequest(pr *gh.PullRequest) (branchplan.PullRequest, error) {
	if pr.GetNumber() <= 0 {
		return branchplan.PullRequest{}, errors.New("a pull request has no number")
	}
	out := branchplan.PullRequest{
		Number: pr.GetNumber(), Head: pr.GetHead().GetRef(), Base: pr.GetBase().GetRef(),
		Closed: pr.GetState() == "closed", Fork: s.isFromFork(pr),
	}
	for _, label := range pr.Labels {
		out.Labels = append(out.Labels, label.GetName())
	}
	return out, nil
}

// isFromFork compares the repositories of head and base. GitHub's own flag "fork" is of no use, because it
// is also set when the base repository is itself a fork. Once a fork is deleted, the head has no
// repository, and so differs too.
func (s *session) isFromFork(pr *gh.PullRequest) bool {
	head := pr.GetHead().GetRepo()
	base := pr.GetBase().GetRepo()
	sameName := strings.EqualFold(head.GetFullName(), cmp.Or(base.GetFullName(), s.name))
	if head.GetID() == 0 || base.GetID() == 0 {
		return !sameName
	}
	return head.GetID() != base.GetID() || head.GetFullName() != "" && !sameName
}

// Files lists what the pull request changes. A list of 3,000 files is incomplete.
func (h *host) Files(ctx context.Context, r tofu.Repository, number int) (branchplan.Files, error) {
	s, err := h.newSession(r)
	if err != nil {
		return branchplan.Files{}, err
	}
	found, err := list(ctx, s, fmt.Sprintf("pulls/%d/files?", number), maxFiles, func(f *gh.CommitFile) ([]string, error) {
		switch {
		case f.GetFilename() == "":
			return nil, errors.New("a file has no name")
		case f.GetPreviousFilename() != "":
			return []string{f.GetFilename(), f.GetPreviousFilename()}, nil
		}
		return []string{f.GetFilename()}, nil
	})
	isIncomplete := found.capped || len(found.items) >= maxFiles
	return branchplan.Files{Paths: slices.Concat(found.items...), Incomplete: isIncomplete}, err
}

// Comments lists the comments of the conversation, not those of reviews. It fails past 10,000.
func (h *host) Comments(ctx context.Context, r tofu.Repository, number int) ([]branchplan.Comment, error) {
	s, err := h.newSession(r)
	if err != nil {
		return nil, err
	}
	found, err := list(ctx, s, fmt.Sprintf("issues/%d/comments?", number), maxItems, func(c *gh.IssueComment) (branchplan.Comment, error) {
		return branchplan.Comment{ID: c.GetID(), Body: c.GetBody(), Created: c.GetCreatedAt().UTC()}, nil
	})
	if found.capped {
		return nil, fmt.Errorf("the list does not end within %d comments", len(found.items))
	}
	return found.items, err
}

// AddComment posts a comment. It never retries, since a request that failed may have posted it.
func (h *host) AddComment(ctx context.Context, r tofu.Repository, number int, body string) (int64, error) {
	s, err := h.newSession(r)
	if err != nil {
		return 0, err
	}
	var comment *gh.IssueComment
	owner, repo, _ := strings.Cut(s.name, "/")
	_, err = s.send(http.MethodPost, func() (resp *gh.Response, err error) {
		comment, resp, err = s.client.Issues.CreateComment(ctx, owner, repo, number, gh.IssueCommentRequest{Body: body})
		return resp, err
	})
	if err == nil && comment.GetID() == 0 {
		err = errors.New("the reply has no comment ID")
	}
	return comment.GetID(), err
}

// EditComment replaces a comment's body.
func (h *host) EditComment(ctx context.Context, r tofu.Repository, _ int, id int64, body string) error {
	s, err := h.newSession(r)
	if err != nil {
		return err
	}
	req, err := s.client.NewRequest(ctx, http.MethodPatch, fmt.Sprintf("repos/%s/issues/comments/%d", s.name, id), gh.IssueCommentRequest{Body: body})
	if err != nil {
		return err
	}
	var comment gh.IssueComment
	resp, err := s.send(req.Method, func() (*gh.Response, error) { return s.client.Do(req, &comment) })
	// Some redirects turn a request into a GET, which succeeds and changes nothing.
	if err == nil && resp.Request != nil && resp.Request.Method != req.Method {
		return errors.New("a redirect has turned the edit into a read")
	}
	return err
}
