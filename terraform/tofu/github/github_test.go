package github_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle/terraform/branchplan"
	"github.com/settle/settle/terraform/tofu"
	"github.com/settle/settle/terraform/tofu/github"
)

var repo = tofu.Repository{URL: "https://git.example/acme/infra", Token: "one"}

func connect(t *testing.T, opts github.Options) (*server, github.Host) {
	s := newServer(t)
	opts.APIURL = s.URL + "/api/v3"
	host, err := github.New(opts)
	require.NoError(t, err)
	return s, host
}

func TestPullRequests(t *testing.T) {
	s, host := connect(t, github.Options{})
	s.with(func() {
		s.pulls = many(4, pull)
		s.pulls[0]["labels"] = []item{{"name": "plan"}}
		s.pulls[1]["head"] = item{"ref": "main", "repo": item{"id": 2, "full_name": "eve/infra"}}
		s.pulls[2]["head"] = item{"ref": "main", "repo": nil}
		s.pulls[3]["state"] = "closed"
	})
	got, err := host.PullRequests(t.Context(), repo)
	require.NoError(t, err)
	require.Equal(t, branchplan.PullRequests{Items: []branchplan.PullRequest{
		{Number: 1, Head: "fix", Base: "main", Labels: []string{"plan"}},
		{Number: 2, Head: "main", Base: "main", Fork: true},
		{Number: 3, Head: "main", Base: "main", Fork: true},
		{Number: 4, Head: "fix", Base: "main", Closed: true},
	}}, got)
}

func TestEveryPageIsRead(t *testing.T) {
	s, host := connect(t, github.Options{})
	for _, n := range []int{0, 100, 101, 200, 201, 5100, 10_001} {
		s.with(func() { s.pulls = many(n, pull) })
		got, err := host.PullRequests(t.Context(), repo)
		require.NoError(t, err)
		require.Equal(t, min(n, 10_000), len(got.Items))
		require.Equal(t, n > 10_000, got.Incomplete)
	}
}

func TestUnchangedPagesAreNotCharged(t *testing.T) {
	s, host := connect(t, github.Options{})
	s.with(func() { s.pulls = many(250, pull) })
	for range 3 {
		got, err := host.PullRequests(t.Context(), repo)
		require.NoError(t, err)
		require.Len(t, got.Items, 250)
	}
	s.with(func() { require.Equal(t, 3, s.charged) })
}

func TestListThatShiftsBetweenPagesLosesNothing(t *testing.T) {
	for closeAt := 2; closeAt <= 4; closeAt++ {
		s, host := connect(t, github.Options{})
		s.with(func() {
			s.pulls = many(150, pull)
			s.intercept = func(http.ResponseWriter, *http.Request) bool {
				if s.requests == closeAt {
					s.pulls = s.pulls[1:]
				}
				return false
			}
		})
		got, err := host.PullRequests(t.Context(), repo)
		require.NoError(t, err)
		require.True(t, got.Incomplete || slices.ContainsFunc(got.Items, func(pr branchplan.PullRequest) bool { return pr.Number == 101 }))
	}
}

func TestFilesAreIncompleteAtGitHubsCap(t *testing.T) {
	s, host := connect(t, github.Options{})
	for _, n := range []int{2999, 3000, 3001} {
		s.with(func() {
			s.files = many(n, func(i int) item { return item{"filename": fmt.Sprint("f", i)} })
			s.files[0]["previous_filename"] = "old"
		})
		got, err := host.Files(t.Context(), repo, 7)
		require.NoError(t, err)
		require.Equal(t, []string{"f1", "old", "f2"}, got.Paths[:3])
		require.Equal(t, min(n, 3000)+1, len(got.Paths))
		require.Equal(t, n >= 3000, got.Incomplete)
	}
}

func TestCommentsShowWhatWasAdded(t *testing.T) {
	s, host := connect(t, github.Options{})
	s.with(func() { s.comments = many(100, func(i int) item { return item{"id": i} }) })
	_, err := host.Comments(t.Context(), repo, 7)
	require.NoError(t, err)
	id, err := host.AddComment(t.Context(), repo, 7, "<!-- é -->")
	require.NoError(t, err)
	got, err := host.Comments(t.Context(), repo, 7)
	require.NoError(t, err)
	require.Equal(t, []branchplan.Comment{{ID: id, Body: "<!-- é -->", Created: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)}}, got[100:])
}

func TestBadRepliesAreErrorsNotEmptyLists(t *testing.T) {
	s, host := connect(t, github.Options{})
	for body, status := range map[string]int{"": 200, "null": 200, "{}": 200, "<html>": 200, "[null]": 200, `[{"number":1},`: 200, "[]": 202, "[ ]": 404, " []": 502} {
		for _, page := range []string{"1", "2"} {
			s.with(func() {
				s.pulls = many(101, pull)
				s.intercept = func(w http.ResponseWriter, r *http.Request) bool {
					if r.FormValue("page") != page {
						return false
					}
					w.WriteHeader(status)
					fmt.Fprint(w, body)
					return true
				}
			})
			got, err := host.PullRequests(t.Context(), repo)
			require.Error(t, err, "%d %s", status, body)
			require.Empty(t, got.Items)
		}
	}
}

func TestRateLimitRestsTheTokenUntilItsReset(t *testing.T) {
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	spent := func(d time.Duration) map[string]string {
		return map[string]string{"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": fmt.Sprint(start.Add(d).Unix())}
	}
	for name, c := range map[string]struct {
		status  int
		message string
		headers map[string]string
		rest    time.Duration
	}{
		"primary":        {403, "API rate limit exceeded", spent(20 * time.Minute), 20 * time.Minute},
		"primary as 429": {429, "", spent(time.Minute * 5), 5 * time.Minute},
		"absurd reset":   {403, "", spent(1000 * time.Hour), 65 * time.Minute},
		"secondary":      {403, "", map[string]string{"Retry-After": "90"}, 90 * time.Second},
		"no time given":  {403, "You have exceeded a secondary rate limit", nil, time.Minute},
		"no permission":  {403, "Resource not accessible by personal access token", nil, 0},
	} {
		t.Run(name, func(t *testing.T) {
			now := start
			s, host := connect(t, github.Options{Now: func() time.Time { return now }})
			s.with(func() {
				s.intercept = func(w http.ResponseWriter, _ *http.Request) bool {
					for key, value := range c.headers {
						w.Header().Set(key, value)
					}
					refuse(w, c.status, c.message)
					s.intercept = nil
					return true
				}
			})
			_, err := host.PullRequests(t.Context(), repo)
			require.Error(t, err)
			if c.rest > 0 {
				now = start.Add(c.rest - time.Second)
				_, err = host.AddComment(t.Context(), repo, 7, "x")
				require.ErrorContains(t, err, "rate limit is exceeded until "+start.Add(c.rest).Format(time.RFC3339))
				s.with(func() { require.Equal(t, 1, s.requests) })
				_, err = host.PullRequests(t.Context(), tofu.Repository{URL: repo.URL, Token: "two"})
				require.NoError(t, err)
			}
			now = start.Add(c.rest)
			_, err = host.PullRequests(t.Context(), repo)
			require.NoError(t, err)
		})
	}
}

func TestSecondaryLimitsInARowMakeTheWaitGrow(t *testing.T) {
	for name, retryAfter := range map[string]string{"no time given": "", "Retry-After": "60"} {
		t.Run(name, func(t *testing.T) {
			now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
			s, host := connect(t, github.Options{Now: func() time.Time { return now }})
			limitPosts := func(w http.ResponseWriter, r *http.Request) bool {
				if r.Method == http.MethodPost {
					w.Header().Set("Retry-After", retryAfter)
					refuse(w, http.StatusForbidden, "You have exceeded a secondary rate limit")
				}
				return r.Method == http.MethodPost
			}
			wantWait := func(minutes time.Duration) {
				s.with(func() { s.intercept = limitPosts })
				_, err := host.AddComment(t.Context(), repo, 7, "x")
				now = now.Add(minutes * time.Minute)
				require.ErrorContains(t, err, "until "+now.Format(time.RFC3339))
				_, err = host.PullRequests(t.Context(), repo)
				require.NoError(t, err)
			}
			for _, minutes := range []time.Duration{1, 2, 4, 8, 16, 32, 64, 65, 65} {
				wantWait(minutes)
			}
			s.with(func() { s.intercept = nil })
			_, err := host.AddComment(t.Context(), repo, 7, "x")
			require.NoError(t, err)
			wantWait(1)
		})
	}
}

func TestRequestsThatAreRefusedTogetherWaitOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := inMemory(t, func(w http.ResponseWriter, _ *http.Request) {
			time.Sleep(time.Second)
			refuse(w, http.StatusTooManyRequests, "")
		})
		until := time.Now().Add(time.Second + time.Minute).UTC().Format(time.RFC3339)
		var all sync.WaitGroup
		for range 4 {
			all.Go(func() {
				_, err := host.PullRequests(t.Context(), repo)
				assert.ErrorContains(t, err, until)
			})
		}
		all.Wait()
	})
}

func TestEditComment(t *testing.T) {
	s, host := connect(t, github.Options{})
	id, err := host.AddComment(t.Context(), repo, 7, "wait")
	require.NoError(t, err)
	require.NoError(t, host.EditComment(t.Context(), repo, 7, id, "done"))
	got, err := host.Comments(t.Context(), repo, 7)
	require.NoError(t, err)
	require.Len(t, got, 1)
	require.Equal(t, "done", got[0].Body)
	require.ErrorContains(t, host.EditComment(t.Context(), repo, 7, id+1, "done"), "404")

	s.with(func() {
		s.intercept = func(w http.ResponseWriter, r *http.Request) bool {
			if r.Method == http.MethodPatch {
				http.Redirect(w, r, r.URL.Path, http.StatusMovedPermanently)
			}
			return true
		}
	})
	require.ErrorContains(t, host.EditComment(t.Context(), repo, 7, id, "lost"), "redirect")
}

func TestSilentServerTimesOut(t *testing.T) {
	s, host := connect(t, github.Options{Timeout: 20 * time.Millisecond})
	s.with(func() {
		s.intercept = func(_ http.ResponseWriter, r *http.Request) bool { <-r.Context().Done(); return true }
	})
	_, err := host.PullRequests(t.Context(), repo)
	require.ErrorIs(t, err, context.DeadlineExceeded)
}

func TestRequestsStayBelowTheAPIURL(t *testing.T) {
	s, host := connect(t, github.Options{})
	other := newServer(t)
	for target, followed := range map[string]bool{
		other.URL + "/api/v3/repos/acme/infra/pulls": false,
		s.URL + "/elsewhere":                         false,
		s.URL + "/api/v3/repos/acme/infra/pulls":     true,
	} {
		s.with(func() {
			s.intercept = func(w http.ResponseWriter, r *http.Request) bool {
				s.intercept = nil
				http.Redirect(w, r, target, http.StatusMovedPermanently)
				return true
			}
		})
		if _, err := host.PullRequests(t.Context(), repo); followed {
			require.NoError(t, err)
		} else {
			require.ErrorContains(t, err, "refused a redirect")
		}
	}
	_, err := host.PullRequests(t.Context(), tofu.Repository{URL: other.URL + "/acme/infra", Token: "one"})
	require.NoError(t, err)
	other.with(func() { require.Zero(t, other.requests) })
}

func TestSourceURLs(t *testing.T) {
	s := newServer(t)
	host := github.ForGitHubDotComAt(s.URL + "/api/v3")
	for url, want := range map[string]string{
		"https://github.com/acme/infra":               "",
		"https://GitHub.com/acme/infra.git/":          "",
		"ssh://ssh.github.com:443/acme/infra.git":     "",
		"https://gitlab.example/acme/infra":           "not on github.com",
		"https://github.com.example/acme/infra":       "not on github.com",
		"https://github.com@git.example/acme/infra":   "not on github.com",
		"https://github.com/acme":                     "is not /OWNER/REPOSITORY",
		"https://github.com/acme/..":                  "is not /OWNER/REPOSITORY",
		"https://github.com/acme/infra%3Fx":           "is not /OWNER/REPOSITORY",
		"https://github.com/group/acme/infra":         "is not /OWNER/REPOSITORY",
		"https://github.com/acme/infra/tree/main/dns": "is not /OWNER/REPOSITORY",
	} {
		s.with(func() { s.requests = 0 })
		if _, err := host.PullRequests(t.Context(), tofu.Repository{URL: url, Token: "one"}); want == "" {
			require.NoError(t, err, url)
		} else {
			require.ErrorContains(t, err, want, url)
			s.with(func() { require.Zero(t, s.requests) })
		}
	}
}

func TestNewRefusesBadURLs(t *testing.T) {
	for _, url := range []string{"git.example", "ftp://git.example", "https://", "https://u:p@git.example", "https://git.example?x", "https://git.example#x"} {
		_, err := github.New(github.Options{APIURL: url})
		require.Error(t, err, url)
	}
}
