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
	// owners holds the tofu.App of each token's digest.
	owners *cache.Expiring
}

type installation struct {
	// turn lets one caller at a time into tokens, whose own lock would ignore a caller's context.
	turn   chan struct{}
	tokens *ghinstallation.Transport
}

// AppToken returns the installation's token. It asks for a new one in the last minute of the old one,
// and after GitHub has refused that.
func (h *Host) AppToken(ctx context.Context, app tofu.App) (string, error) {
	i, err := h.installation(app)
	if err != nil {
		return "", err
	}
	if h.http.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, h.http.Timeout)
		defer cancel()
	}
	select {
	case i.turn <- struct{}{}:
		defer func() { <-i.turn }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	token, err := i.tokens.Token(ctx)
	var failure *ghinstallation.HTTPError
	if errors.As(err, &failure) {
		return "", cmp.Or(failure.RootCause, err)
	}
	if err != nil {
		return "", err
	}
	h.apps.owners.Set(digestOf(token), app, tokenLife)
	return token, nil
}

func (h *Host) installation(app tofu.App) (*installation, error) {
	h.apps.mu.Lock()
	defer h.apps.mu.Unlock()
	known, ok := h.apps.installations.Get(app)
	if !ok {
		tokens, err := ghinstallation.New(exchange{h, digestOf(app.String())}, app.ID, app.InstallationID, []byte(app.PrivateKey))
		if err != nil {
			// The parser's error is left out, since it may quote the key.
			return nil, errors.New("githubAppPrivateKey is not an RSA key in PEM form")
		}
		tokens.BaseURL = h.base
		known = &installation{turn: make(chan struct{}, 1), tokens: tokens}
	}
	h.apps.installations.Set(app, known, tokenLife)
	return known.(*installation), nil
}

// forget drops a token that GitHub has refused, if it is an App's.
func (a *apps) forget(token digest) {
	if app, ok := a.owners.Get(token); ok {
		a.owners.Delete(token)
		a.installations.Delete(app)
	}
}

// exchange is the transport for the request of a token. It keeps the rate limits, and turns every reply
// without a token into an error that has GitHub's own words.
type exchange struct {
	host *Host
	app  digest
}

func (e exchange) RoundTrip(req *http.Request) (*http.Response, error) {
	if err := e.host.limits.check(e.app); err != nil {
		return nil, err
	}
	resp, err := e.host.http.Transport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(resp.Body)
	if err := errors.Join(err, resp.Body.Close()); err != nil {
		return nil, err
	}
	var reply struct{ Token, Message string }
	if json.Unmarshal(body, &reply) != nil || reply.Token == "" {
		err = fmt.Errorf("GitHub gave no token: %d %.200s", resp.StatusCode, reply.Message)
	}
	if err := e.host.limits.note(e.app, req.Method, resp, err); err != nil {
		return nil, err
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return resp, nil
}
