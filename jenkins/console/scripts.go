package console

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
)

// RunScript runs a user's Groovy as the script console would, and returns what it printed, after [Redact], also when
// it fails. Imports, methods, a shebang, a byte order mark and an early return all work. The script and its methods
// see two more variables: secrets, a map from the name of each mounted file to its text, and secretsPath.
//
// If secret has data, the script runs only when the mount matches it, and otherwise the reason is [SecretNotMounted].
// The client can redact only the values that it was given, so a script must not see others. With no data, secrets is empty.
func (c *Client) RunScript(ctx context.Context, text string, secret Secret) (output string, err error) {
	result, err := c.run(ctx, script{
		op: "run the script", kind: "script", timeout: c.timeouts.Script, secret: secret,
		fields: map[string]string{"text": strings.TrimPrefix(text, "\uFEFF")},
	})
	return result.output, err
}

// ApplyCasC gives one file, byte for byte, to the Configuration as Code plugin. The plugin resolves ${NAME} itself;
// secret is the mount that it reads, and is checked and redacted as in [Client.RunScript].
func (c *Client) ApplyCasC(ctx context.Context, yaml []byte, secret Secret) error {
	_, err := c.run(ctx, script{
		op: "apply configuration as code", kind: "casc", timeout: c.timeouts.Script, secret: secret,
		fields: map[string]string{"yaml": string(yaml)},
	})
	return err
}

// Reload makes Jenkins read its configuration and jobs from disk again, and returns when it has.
func (c *Client) Reload(ctx context.Context) error {
	_, err := c.run(ctx, script{op: "reload Jenkins", kind: "reload", timeout: c.timeouts.Reload})
	return err
}

// AgentLabels returns the label of each agent template of the first cloud, in Jenkins' order. That includes those
// which the Kubernetes plugin makes dynamically. Templates without a label are left out.
// With no cloud or no template it returns nil.
func (c *Client) AgentLabels(ctx context.Context) ([]string, error) {
	const op = "read the agent labels"
	result, err := c.run(ctx, script{op: op, kind: "labels", timeout: c.timeouts.Request})
	if err != nil {
		return nil, err
	}
	var labels []string
	if err := json.Unmarshal([]byte(result.value), &labels); err != nil {
		return nil, notJenkins(op, http.StatusOK)
	}
	if len(labels) == 0 {
		return nil, nil
	}
	return labels, nil
}
