package console

import (
	"context"
	"net/url"
)

// MintToken makes an API token for the client's user and returns its value, which Jenkins shows only once. Each call
// makes another token, whatever its name, and a call that fails may still have made one.
func (c *Client) MintToken(ctx context.Context, name string) (string, error) {
	const op = "mint an API token"
	ctx, cancel := context.WithTimeout(ctx, c.timeouts.Request)
	defer cancel()
	const path = "/me/descriptorByName/jenkins.security.ApiTokenProperty/generateNewToken?newTokenName="
	response, err := c.post(ctx, op, path+url.QueryEscape(name), nil)
	if err != nil {
		return "", err
	}
	var reply struct {
		Status string
		Data   struct{ TokenValue string }
	}
	if err := c.decode(op, response, &reply); err != nil {
		return "", err
	}
	if reply.Status != "ok" || reply.Data.TokenValue == "" {
		return "", fail(op, Refused, "the answer holds no token")
	}
	return reply.Data.TokenValue, nil
}
