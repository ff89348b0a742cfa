package burrito

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

const (
	maxSummary = 64 << 10
	maxToken   = 64 << 10
)

// ErrNoSummary is what a [Datastore] returns, perhaps wrapped, for a summary that it does not have.
var ErrNoSummary = errors.New("no such summary")

// Datastore serves the summaries of runs. It must be safe for concurrent use.
type Datastore interface {
	// Summary returns that of one attempt of a layer's run, or of the latest if attempt is empty.
	// It must return soon after the context ends. The text of an error may
	// appear in the layer's status.
	Summary(ctx context.Context, layer types.NamespacedName, run, attempt string) (string, error)
}

// DatastoreOptions say how to reach Burrito's datastore.
type DatastoreOptions struct {
	// URL is the base above /api/plans, such as "http://burrito-datastore.burrito-system". It is required.
	URL string
	// TokenFile holds a service-account token. It is read for each request, so it may rotate. Empty
	// sends no token.
	TokenFile string
	// Timeout bounds a request, its body included. Zero or less means five seconds.
	Timeout time.Duration
	// Transport is for a private CA or a proxy. Nil is http.DefaultTransport.
	Transport http.RoundTripper
}

type datastore struct {
	plans     url.URL
	tokenFile string
	client    http.Client
}

// NewDatastore returns a client for Burrito's datastore. It checks the URL and makes no request.
//
// The client follows no redirect, and refuses HTML and a summary over 64 KiB.
func NewDatastore(opts DatastoreOptions) (Datastore, error) {
	base, err := url.Parse(strings.TrimSpace(opts.URL))
	if err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Host == "" || base.User != nil || base.RawQuery != "" {
		// The URL is not repeated, as it may hold a password.
		return nil, errors.New("the datastore's URL must be http[s]://host[:port][/path], with no user or query")
	}
	return &datastore{
		plans:     *base.JoinPath("api", "plans"),
		tokenFile: opts.TokenFile,
		client: http.Client{
			Transport:     opts.Transport,
			Timeout:       cmp.Or(max(opts.Timeout, 0), 5*time.Second),
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}, nil
}

func (d *datastore) Summary(ctx context.Context, layer types.NamespacedName, run, attempt string) (string, error) {
	target := d.plans
	target.RawQuery = url.Values{
		"namespace": {layer.Namespace}, "layer": {layer.Name}, "run": {run}, "attempt": {attempt}, "format": {"short"},
	}.Encode()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return "", err
	}
	if d.tokenFile != "" {
		token, err := readToken(d.tokenFile)
		if err != nil {
			return "", fmt.Errorf("the datastore's token file: %w", err)
		}
		req.Header.Set("Authorization", token)
	}
	resp, err := d.client.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := readAtMost(resp.Body, maxSummary)
	// No error repeats the body, which might echo the token.
	switch {
	case resp.StatusCode == http.StatusNotFound:
		return "", ErrNoSummary
	case resp.StatusCode != http.StatusOK:
		return "", fmt.Errorf("the datastore answered %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
	case err != nil:
		return "", fmt.Errorf("the datastore's answer: %w", err)
	case strings.HasPrefix(strings.ToLower(resp.Header.Get("Content-Type")), "text/html") || strings.HasPrefix(trim(body), "<"):
		return "", errors.New("the datastore answered with a web page: check its URL and any proxy before it")
	}
	return body, nil
}

func readToken(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	token, err := readAtMost(file, maxToken)
	if err != nil {
		return "", err
	}
	token = trim(token)
	if token == "" || strings.ContainsAny(token, "\r\n") {
		return "", errors.New("it must hold one line")
	}
	return token, nil
}

func readAtMost(r io.Reader, limit int) (string, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if len(data) > limit {
		return "", fmt.Errorf("it is longer than %d bytes", limit)
	}
	return string(data), err
}

// trim removes white space and a byte order mark from the ends.
func trim(s string) string { return strings.TrimSpace(strings.TrimPrefix(s, "\uFEFF")) }
