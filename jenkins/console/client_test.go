package console_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle/jenkins/console"
	"github.com/settle/settle/jenkins/internal/jenkinstest"
)

var seed = console.SeedJob{Name: "seed", RepositoryURL: "u", Branch: "b", Targets: "t"}

func errorOf[T any](_ T, err error) error { return err }

func everyCall(ctx context.Context, c *console.Client) []error {
	return []error{
		errorOf(c.RunScript(ctx, "1", console.Secret{})),
		c.ApplyCasC(ctx, nil, console.Secret{}),
		errorOf(c.SecretMounted(ctx, console.Secret{Path: "/mnt"})),
		c.Reload(ctx),
		errorOf(c.AgentLabels(ctx)),
		errorOf(c.MintToken(ctx, "admin")),
		c.RevokeUnusedTokens(ctx, "admin", 0),
		errorOf(c.FolderJobs(ctx, "folder")),
		c.DefineSeedJob(ctx, seed),
		errorOf(c.StartBuild(ctx, "seed")),
		errorOf(c.QueueItem(ctx, 1)),
		errorOf(c.BuildResult(ctx, "seed", 1)),
	}
}

func TestOutagesHaveStableErrorsAndPass(t *testing.T) {
	for mode, want := range map[jenkinstest.Mode]console.Reason{
		jenkinstest.Down: console.Unreachable, jenkinstest.Starting: console.Unreachable, jenkinstest.Slow: console.Timeout,
		jenkinstest.Unauthorized: console.Unauthorized, jenkinstest.ProxyPage: console.NotJenkins, jenkinstest.ProxyNoRoute: console.NotJenkins,
	} {
		t.Run(string(mode), func(t *testing.T) {
			server, client := start(t, jenkinstest.Options{Prefix: "/ci"})
			server.SetFolder("folder")
			failing := client
			if config := server.Config(); mode == jenkinstest.Slow {
				config.Timeouts = console.Timeouts{Request: 5 * time.Millisecond, Script: 5 * time.Millisecond, Reload: 5 * time.Millisecond}
				failing = connect(t, config)
			}
			server.SetMode(mode)
			withoutCrumb := everyCall(t.Context(), failing)
			server.SetMode(jenkinstest.Up)
			for i, err := range everyCall(t.Context(), client) {
				require.NoError(t, err, "call %d", i)
			}
			server.SetMode(mode)
			for i, err := range everyCall(t.Context(), failing) {
				require.Equal(t, want, console.ReasonOf(err), "call %d: %v", i, err)
				assert.EqualError(t, withoutCrumb[i], err.Error())
			}
		})
	}
}

func TestConnectionErrors(t *testing.T) {
	closed := httptest.NewServer(nil)
	plain := httptest.NewServer(nil)
	defer plain.Close()
	untrusted := httptest.NewUnstartedServer(nil)
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	closed.Close()
	for url, want := range map[string]string{
		closed.URL:    "127.0.0.1 refused the connection",
		untrusted.URL: "the TLS certificate of 127.0.0.1 is untrusted, expired or for another name",
		strings.Replace(plain.URL, "http", "https", 1): "the URL says https, but 127.0.0.1 speaks http",
	} {
		assert.EqualError(t, connect(t, console.Config{URL: url}).Reload(t.Context()), "reload Jenkins: "+want)
	}
}

func TestAuthentication(t *testing.T) {
	for _, noCrumbs := range []bool{false, true} {
		server := jenkinstest.New(t, jenkinstest.Options{Prefix: "/ci", NoCrumbs: noCrumbs})
		server.AddBearer("service-account")
		token, err := connect(t, server.Config()).MintToken(t.Context(), "a&b")
		require.NoError(t, err)
		assert.Equal(t, []string{token}, server.Minted())
		for _, tc := range []struct {
			config console.Config
			want   string
		}{
			{console.Config{Username: "admin\n", Password: token}, ""},
			{console.Config{BearerToken: "service-account\r\n"}, ""},
			{console.Config{Username: "admin", Password: "wrong"}, "(HTTP 401)"},
			{console.Config{Username: "admin", Password: token + "\n"}, "ends with white space"},
			{console.Config{}, "(HTTP 403)"},
		} {
			tc.config.URL = " " + server.URL + "/\n"
			if err := connect(t, tc.config).Reload(t.Context()); tc.want == "" {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, tc.want)
				assert.Equal(t, console.Unauthorized, console.ReasonOf(err))
			}
		}
	}
}

func TestCrumbIsKeptAndRenewed(t *testing.T) {
	server, client := start(t, jenkinstest.Options{})
	require.NoError(t, client.Reload(t.Context()))
	require.NoError(t, client.Reload(t.Context()))
	server.Replace()
	require.NoError(t, client.Reload(t.Context()))
	const crumb, script = "GET /crumbIssuer/api/json", "POST /scriptText"
	assert.Equal(t, []string{crumb, script, script, script, crumb, script}, server.Requests())
	assert.Len(t, server.Calls(), 3)

	server.Replace()
	var group sync.WaitGroup
	for range 16 {
		group.Go(func() { assert.NoError(t, client.Reload(t.Context())) })
	}
	group.Wait()
}

// handlerTransport answers without a network.
type handlerTransport http.HandlerFunc

func (h handlerTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	if strings.HasPrefix(r.URL.Path, "/crumbIssuer") {
		_, _ = w.WriteString(`{"crumb": "c", "crumbRequestField": "Jenkins-Crumb"}`)
	} else {
		h(w, r)
	}
	return w.Result(), nil
}

func answering(t *testing.T, h handlerTransport) *console.Client {
	return connect(t, console.Config{URL: "http://jenkins.invalid", Transport: h})
}

func TestStatusAloneProvesNothing(t *testing.T) {
	for status, want := range map[int]console.Reason{
		200: console.NotJenkins, 302: console.NotJenkins, 307: console.NotJenkins, 403: console.Unauthorized, 404: console.NotJenkins,
		413: console.Refused, 500: console.Refused, 502: console.Unreachable, 504: console.Timeout,
	} {
		requests := 0
		err := answering(t, func(w http.ResponseWriter, r *http.Request) {
			requests++
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(status)
			// A compiler's error quotes the source; here the answer ends with the line that makes the marker.
			source, _, _ := strings.Cut(r.FormValue("script"), "def fields")
			_, _ = io.WriteString(w, source)
		}).Reload(t.Context())
		assert.Equal(t, want, console.ReasonOf(err), status)
		if status == http.StatusForbidden {
			requests--
		}
		assert.Equal(t, 1, requests, "only 403 is retried, once, and no redirect is followed: %d", status)
	}
}

func TestRefusedLargeFormNamesTheLimit(t *testing.T) {
	client := answering(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadRequest) })
	assert.ErrorContains(t, client.ApplyCasC(t.Context(), make([]byte, 160_000), console.Secret{}), "200,000 bytes")
	assert.EqualError(t, client.ApplyCasC(t.Context(), nil, console.Secret{}), "apply configuration as code: Jenkins refused the request (HTTP 400)")
}

func TestSecretValuesAreNotSent(t *testing.T) {
	const value = "never-over-http"
	var sent string
	client := answering(t, func(_ http.ResponseWriter, r *http.Request) { sent = r.FormValue("script") })
	secret := console.Secret{Path: "/mnt", Key: "uid", Data: data("pw", value)}
	_, _ = client.RunScript(t.Context(), "1", secret)
	assert.Contains(t, sent, base64.RawURLEncoding.EncodeToString([]byte(console.Digest(secret.Key, secret.Data))))
	assert.NotContains(t, sent, value)
	assert.NotContains(t, sent, base64.RawURLEncoding.EncodeToString([]byte(value)))
	assert.Equal(t, "console.Secret{Path: /mnt} console.Config{Username: u}", fmt.Sprint(secret, console.Config{Username: "u", Password: value}))
}

func TestReloadHasItsOwnTimeout(t *testing.T) {
	server := jenkinstest.New(t, jenkinstest.Options{})
	config := server.Config()
	config.Timeouts = console.Timeouts{Request: time.Nanosecond, Script: time.Nanosecond}
	client := connect(t, config)
	require.NoError(t, client.Reload(t.Context()))
	assert.ErrorIs(t, errorOf(client.AgentLabels(t.Context())), context.DeadlineExceeded)

	ctx, cancel := context.WithCancel(t.Context())
	server.OnCall(func(jenkinstest.Call) jenkinstest.Reply {
		cancel()
		return jenkinstest.Reply{Hang: true}
	})
	err := client.Reload(ctx)
	assert.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, console.Canceled, console.ReasonOf(fmt.Errorf("wrapped: %w", err)))
}

func TestLostAnswerIsNotRetried(t *testing.T) {
	server, client := start(t, jenkinstest.Options{})
	server.OnCall(func(jenkinstest.Call) jenkinstest.Reply { return jenkinstest.Reply{Drop: true} })
	assert.Equal(t, console.Unreachable, console.ReasonOf(client.Reload(t.Context())))
	assert.Len(t, server.Calls(), 1)
}

func TestBuildsAreFollowedThroughTheQueue(t *testing.T) {
	server, client := start(t, jenkinstest.Options{Prefix: "/ci"})
	const job = "a b?#%ż"
	set := func(state jenkinstest.BuildState) {
		server.OnBuild(func(string, int) jenkinstest.BuildState { return state })
	}
	queue := func() int64 {
		id, err := client.StartBuild(t.Context(), job)
		require.NoError(t, err)
		return id
	}
	item := func(id int64) console.QueueItem {
		got, err := client.QueueItem(t.Context(), id)
		require.NoError(t, err)
		return got
	}
	assert.Equal(t, console.NotFound, console.ReasonOf(errorOf(client.StartBuild(t.Context(), job))))
	server.AddJob(job)
	set(jenkinstest.Queued)
	first := queue()
	assert.Equal(t, first, queue(), "merged with the waiting item")
	assert.Zero(t, item(first))
	set(jenkinstest.Cancelled)
	assert.Equal(t, console.QueueItem{Cancelled: true}, item(first))
	second := queue()
	set(jenkinstest.Running)
	assert.Equal(t, console.QueueItem{Build: 1}, item(second))
	for state, want := range map[jenkinstest.BuildState]console.Result{
		jenkinstest.Running: "", jenkinstest.Success: "SUCCESS", jenkinstest.NotBuilt: "NOT_BUILT",
		jenkinstest.Failure: "FAILURE", jenkinstest.Unstable: "UNSTABLE", jenkinstest.Aborted: "ABORTED",
	} {
		set(state)
		got, err := client.BuildResult(t.Context(), job, 1)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	set(jenkinstest.Forgotten)
	assert.Equal(t, console.NotFound, console.ReasonOf(errorOf(client.QueueItem(t.Context(), second))))
	assert.Equal(t, console.NotFound, console.ReasonOf(errorOf(client.BuildResult(t.Context(), job, 1))))
}

func TestOddBuildAnswers(t *testing.T) {
	for body, want := range map[string]console.Reason{
		`{"building": true, "result": "SUCCESS"}`: "",
		`{"building": false, "result": "fine"}`:   console.NotJenkins,
		`{"result": "SUCCESS"}`:                   console.NotJenkins,
		strings.Repeat(" ", 9<<20) + `{}`:         console.Refused,
	} {
		got, err := answering(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }).BuildResult(t.Context(), "a", 1)
		assert.Empty(t, got)
		assert.Equal(t, want, console.ReasonOf(err))
	}
}

func TestFolderJobs(t *testing.T) {
	server, client := start(t, jenkinstest.Options{})
	server.SetFolder("provisions/ci", "z", "a")
	server.SetFolder("provisions/cd")
	server.AddJob("plain")
	for path, want := range map[string]struct {
		jobs   []string
		reason console.Reason
	}{
		"provisions/ci": {jobs: []string{"z", "a"}}, "provisions/cd": {},
		"provisions/other": {reason: console.NotFound}, "plain": {reason: console.Refused},
	} {
		jobs, err := client.FolderJobs(t.Context(), strings.Split(path, "/")...)
		assert.Equal(t, want.jobs, jobs, path)
		assert.Equal(t, want.reason, console.ReasonOf(err), path)
	}
}

func TestBadInputIsRefusedWithoutARequest(t *testing.T) {
	server, client := start(t, jenkinstest.Options{})
	ctx, url := t.Context(), server.URL
	for _, tc := range []struct {
		err  error
		want string
	}{
		{errorOf(console.New(console.Config{})), "URL must look like"},
		{errorOf(console.New(console.Config{URL: "jenkins:8080"})), "URL must look like"},
		{errorOf(console.New(console.Config{URL: "http://a:hunter2@b:port"})), "URL must look like"},
		{errorOf(console.New(console.Config{URL: "http://a:hunter2@b"})), "no credentials"},
		{errorOf(console.New(console.Config{URL: url, Username: "a"})), "both be set"},
		{errorOf(console.New(console.Config{URL: url, Username: "a:b", Password: "hunter2"})), "colon"},
		{errorOf(console.New(console.Config{URL: url, Password: "hunter2", BearerToken: "b"})), "excludes"},
		{errorOf(console.New(console.Config{URL: url, BearerToken: "hunter2\nb"})), "line break"},
		{errorOf(console.New(console.Config{URL: url, Timeouts: console.Timeouts{Reload: -1}})), "negative"},
		{errorOf(client.StartBuild(ctx, "..")), "a name must not"},
		{errorOf(client.BuildResult(ctx, "a/b", 1)), "a name must not"},
		{errorOf(client.FolderJobs(ctx)), "path is empty"},
		{errorOf(client.SecretMounted(ctx, console.Secret{})), "Path is empty"},
		{client.DefineSeedJob(ctx, console.SeedJob{Name: "a", RepositoryURL: "u", Targets: "t"}), "Branch is empty"},
		{client.ApplyCasC(ctx, make([]byte, 4<<20+1), console.Secret{}), "larger than 4 MiB"},
	} {
		require.ErrorContains(t, tc.err, tc.want)
		assert.Equal(t, console.Invalid, console.ReasonOf(tc.err))
		assert.NotContains(t, tc.err.Error(), "hunter2")
	}
	assert.Empty(t, server.Requests())
}

func TestDigest(t *testing.T) {
	seen := map[string]bool{}
	for _, key := range []string{"", "uid"} {
		for _, d := range []map[string][]byte{nil, data("a", ""), data("a", "bc"), data("ab", "c"), data("a", "", "b", "c")} {
			seen[console.Digest(key, d)] = true
		}
	}
	assert.Len(t, seen, 10)
}
