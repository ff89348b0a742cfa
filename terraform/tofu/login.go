package tofu

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/terraform/branchplan"
)

// The keys of the Secret.
const (
	tokenKey        = "token"
	appKey          = "githubAppID"
	installationKey = "githubAppInstallationID"
	privateKeyKey   = "githubAppPrivateKey"
)

// login is what the Secret holds: a token, or else an App.
type login struct {
	token string
	app   App
}

func (p *planner) readLogin(ctx context.Context, name branchplan.Ref) (login, error) {
	return oncePerPoll(ctx, p.poll, name, func() (login, error) {
		var secret corev1.Secret
		if err := p.Live.Get(ctx, client.ObjectKey(name), &secret); err != nil {
			return login{}, fmt.Errorf("read the Secret %s: %w", name, err)
		}
		return parseLogin(name, secret.Data)
	})
}

// parseLogin never quotes a value in its errors.
func parseLogin(secret branchplan.Ref, data map[string][]byte) (login, error) {
	// Editors put space, line ends and a byte order mark around a value.
	isPadding := func(c rune) bool { return unicode.IsSpace(c) || c == '\uFEFF' }
	value := func(key string) string { return strings.TrimFunc(string(data[key]), isPadding) }
	refuse := func(key, fault string) (login, error) {
		return login{}, fmt.Errorf("the key %q of the Secret %s %s", key, secret, fault)
	}
	if token := value(tokenKey); token != "" {
		if strings.ContainsFunc(token, func(c rune) bool { return c <= ' ' || c > '~' }) {
			return refuse(tokenKey, "must be one word of ASCII")
		}
		return login{token: token}, nil
	}
	if value(appKey) == "" && value(installationKey) == "" && value(privateKeyKey) == "" {
		return refuse(tokenKey, "is missing or empty")
	}
	id, err := strconv.ParseInt(value(appKey), 10, 64)
	if err != nil || id <= 0 {
		return refuse(appKey, "must be a positive number")
	}
	installation, err := strconv.ParseInt(value(installationKey), 10, 64)
	if err != nil || installation <= 0 {
		return refuse(installationKey, "must be a positive number")
	}
	if value(privateKeyKey) == "" {
		return refuse(privateKeyKey, "is missing or empty")
	}
	return login{app: App{ID: id, InstallationID: installation, PrivateKey: value(privateKeyKey)}}, nil
}

// hostCall is one method of a GitHost, with its other arguments filled in.
type hostCall[T any] func(context.Context, Repository) (T, error)

// withLogin makes the call with the login's token, or with one that the host gives its App.
func (call hostCall[T]) withLogin(ctx context.Context, host GitHost, who login, url string) (value T, err error) {
	token := who.token
	if token == "" {
		token, err = appToken(ctx, host, who.app)
	}
	if err == nil {
		value, err = call(ctx, Repository{URL: url, Token: token})
	}
	return value, redact(err, token, who.app.PrivateKey)
}

func appToken(ctx context.Context, host GitHost, app App) (string, error) {
	appHost, ok := host.(AppHost)
	if !ok {
		return "", fmt.Errorf("the Secret holds a GitHub App, and this git host needs the key %q", tokenKey)
	}
	token, err := appHost.AppToken(ctx, app)
	if err == nil && token == "" {
		err = errors.New("the token is empty")
	}
	if err != nil {
		return "", fmt.Errorf("log in as %s: %w", app, err)
	}
	return token, nil
}

// redact takes the secrets out of an error's text. It also drops the error's type, so that an error of the
// git host is never taken for one of the API server, such as a conflict.
func redact(err error, secrets ...string) error {
	if err == nil {
		return nil
	}
	text := err.Error()
	for _, secret := range secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "[token]")
		}
	}
	return errors.New(text)
}
