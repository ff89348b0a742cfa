package console

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// MintToken makes an API token for the client's user and returns its value, which Jenkins shows only once. Each call
// makes another token, whatever its name, and a call that fails may still have made one; see [Error.MaybeMinted].
func (c *Client) MintToken(ctx context.Context, name string) (string, error) {
	const op = "mint an API token"
	ctx, cancel := context.WithTimeout(ctx, c.timeouts.Request)
	defer cancel()
	// The crumb is fetched apart from the POST, since a failure here has certainly made no token.
	fresh, err := c.newSession(ctx, op)
	if err != nil {
		return "", err
	}
	c.session.Store(fresh)

	const path = "/me/descriptorByName/jenkins.security.ApiTokenProperty/generateNewToken?newTokenName="
	response, err := c.post(ctx, op, path+url.QueryEscape(name), nil)
	var reply struct {
		Status string
		Data   struct{ TokenValue string }
	}
	if err == nil {
		err = c.decode(op, response, &reply)
	}
	var failure *Error
	if errors.As(err, &failure) {
		rejected := response.status >= http.StatusBadRequest && response.status < http.StatusInternalServerError
		failure.MaybeMinted = !rejected && failure.Reason != Busy
		return "", failure
	}
	if reply.Status != "ok" || reply.Data.TokenValue == "" {
		return "", fail(op, Refused, "the answer holds no token")
	}
	return reply.Data.TokenValue, nil
}

// RevokeUnusedTokens revokes the API tokens of the client's user that have this name, have at least this age, and have
// never been used to log in. A client that logs in with a token has used that one. Choose a name that nobody else gives
// to a token. If Jenkins keeps no usage statistics of tokens, it revokes none.
func (c *Client) RevokeUnusedTokens(ctx context.Context, name string, age time.Duration) error {
	_, err := c.run(ctx, script{
		op: "revoke unused API tokens", kind: "revoke", timeout: c.timeouts.Request,
		fields: map[string]string{"token": name, "age": strconv.FormatInt(age.Milliseconds(), 10)},
	})
	return err
}
