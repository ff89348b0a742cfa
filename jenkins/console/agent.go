package console

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
)

// Agent is a permanent node whose process connects to Jenkins by itself, as the image jenkins/inbound-agent does. It
// also takes jobs that ask for no label.
type Agent struct {
	// Name is the node's name, and Home its directory on the agent. Both are required.
	Name, Home string
	// Label holds the node's labels, with spaces between them. It may be empty.
	Label string
	// Executors is how many builds it runs at once. It must be at least 1.
	Executors int
}

// agentSecret is the form of the secret that Jenkins gives a node.
var agentSecret = regexp.MustCompile(`^[0-9a-f]{32,}$`)

// DefineAgent creates the node, or replaces one whose labels or executors differ, and returns the secret with which
// its process logs in. A Jenkins with a new home has another secret. A node of that name that is not an inbound agent
// is left alone, and the reason is [ScriptFailed].
func (c *Client) DefineAgent(ctx context.Context, agent Agent) (secret string, err error) {
	op := fmt.Sprintf("define agent %.200q", agent.Name)
	if _, err := itemPath(op, agent.Name); err != nil {
		return "", err
	}
	if agent.Home == "" || agent.Executors < 1 {
		return "", fail(op, Invalid, "Home is required, and Executors must be at least 1")
	}
	result, err := c.run(ctx, script{op: op, kind: "agent", timeout: c.timeouts.Request, fields: map[string]string{
		"node": agent.Name, "home": agent.Home, "label": agent.Label, "executors": strconv.Itoa(agent.Executors),
	}})
	if err != nil {
		return "", err
	}
	if !agentSecret.MatchString(result.value) {
		return "", notJenkins(op, http.StatusOK)
	}
	return result.value, nil
}

// RemoveAgent removes the inbound agent of that name, if there is one.
func (c *Client) RemoveAgent(ctx context.Context, name string) error {
	op := fmt.Sprintf("remove agent %.200q", name)
	_, err := c.run(ctx, script{
		op: op, kind: "removeagent", timeout: c.timeouts.Request,
		fields: map[string]string{"node": name},
	})
	return err
}
