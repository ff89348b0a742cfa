package github

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/bradleyfalzon/ghinstallation/v2"
	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/settle/settle/terraform/tofu"
)

// tokenLife is how long GitHub honours an installation's token.
const tokenLife = time.Hour

// apps keeps each installation's token.
type apps struct {
	// mu makes the finding and adding of an installation one step.
	mu            sync.Mutex
	installations *cache.Expiring // by tofu.App
	// appOfToken holds the tofu.App of each token's digest.
	appOfToken *cache.Expiring
}

type installation struct {
	// lock admits one caller at a time to tokens. That has a mutex of its own, but a caller who waits for a
	// mutex cannot give up when its context ends.
	lock   chan struct{}
	tokens *ghinstallation.Transport
}

// AppToken returns the installation's token. It asks for a new one in the last minute of the old one,
// and after GitHub has refused that.
func (h *host) AppToken(ctx context.Context, app tofu.App) (string, error) {
	inst, err := h.installation(app)
	if err != nil {
		return "", err
	}
	if h.http.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, h.http.Timeout)
		defer cancel()
	}
	select {
	case inst.lock <- struct{}{}:
		defer func() { <-inst.lock }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	token, err := inst.tokens.Token(ctx)
	var failure *ghinstallation.HTTPError
	if errors.As(err, &failure) {
		return "", cmp.Or(failure.RootCause, err)
	}
	if err != nil {
		return "", err
	}
	h.apps.appOfToken.Set(digestOf(token), app, tokenLife)
	return token, nil
}

func (h *host) installation(app tofu.App) (*installation, error) {
	h.apps.mu.Lock()
	defer h.apps.mu.Unlock()
	known, ok := h.apps.installations.Get(app)
	if !ok {
		tokens, err := ghinstallation.New(tokenTransport{h, digestOf(app.String())}, app.ID, app.InstallationID, []byte(app.PrivateKey))
		if err != nil {
			// The parser's error is left out, since it may quote the key.
			return nil, errors.New("githubAppPrivateKey is not an RSA key in PEM form")
		}
		tokens.BaseURL = h.base
		known = &installation{lock: make(chan struct{}, 1), tokens: tokens}
	}
	h.apps.installations.Set(app, known, tokenLife)
	return known.(*installation), nil
}

// forget drops a token that GitHub has refused, if it is an App's.
func (a *apps) forget(token digest) {
	if app, ok := a.appOfToken.Get(token); ok {
		a.appOfToken.Delete(token)
		a.installations.Delete(app)
	}
}

// tokenTransport is the transport for the request of a token. It keeps the rate limits, and turns every reply
// without a token into an error that has GitHub's own words.
type tokenTransport struct {
	host *host
	app  digest
}

func (t tokenTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	if err := t.host.limits.check(t.app); err != nil {
		return nil, err
	}
	resp, err := t.host.http.Transport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(resp.Body)
	err = errors.Join(err, resp.Body.Close())
	if err != nil {
		return nil, err
	}
	var reply struct{ Token, Message string }
	decodeErr := json.Unmarshal(body, &reply)
	if decodeErr != nil || reply.Token == "" {
		err = fmt.Errorf("GitHub gave no token: %d %.200s", resp.StatusCode, reply.Message)
	}
	err = t.host.limits.note(t.app, req.Method, resp, err)
	if err != nil {
		return nil, err
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return resp, nil
}
