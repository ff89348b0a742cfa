package jenkinsio

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

func (c *call) getLatest(ctx context.Context, pod types.UID) (int64, error) {
	out, err := c.run(ctx, pod, c.spec.Restore.Container, c.spec.Restore.GetLatest.argv())
	if err != nil {
		return 0, err
	}
	n, err := strconv.ParseInt(strings.TrimSpace(out), 10, 64)
	if err != nil {
		c.logOutput(ctx, out)
		return 0, failf("BadLatestBackup", "the command must print one integer and nothing else")
	}
	return n, nil
}

func (c *call) runNumbered(ctx context.Context, pod types.UID, container string, cmd command, number int64) error {
	_, err := c.run(ctx, pod, container, append(slices.Clone(cmd.argv()), strconv.FormatInt(number, 10)))
	return err
}

// run runs a command between two checks of the pod's UID, and returns the end of its standard output.
func (c *call) run(ctx context.Context, pod types.UID, container string, argv []string) (string, error) {
	if c.Exec == nil {
		return "", failf(reasonExecFailed, "Options.Exec is not set")
	}
	if err := c.checkPod(ctx, pod, false); err != nil {
		return "", err
	}
	bounded, cancel := context.WithTimeout(ctx, c.ExecTimeout)
	defer cancel()
	var stdout, stderr tail
	c.sent = true
	code, err := c.Exec(bounded, Command{
		Namespace: c.Object.GetNamespace(), Pod: podName(c.Object), Container: container, Argv: argv, Stdout: &stdout, Stderr: &stderr,
	})
	switch {
	case err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded):
		return "", failf("ExecTimeout", "the command did not end before the deadline of the pass, and may still be running")
	case err != nil && errors.Is(bounded.Err(), context.DeadlineExceeded):
		return "", failf("ExecTimeout", "the command did not end in %s, and may still be running", c.ExecTimeout)
	case err != nil:
		return "", failure{reasonExecFailed, err}
	case code != 0:
		c.logOutput(ctx, stderr.String())
		return "", failf("CommandFailed", "the command in container %q exited with status %d", container, code)
	}
	return stdout.String(), c.checkPod(ctx, pod, true)
}

// tail keeps the last 64 KiB that were written. A stream that was given up on may still write while it is read.
type tail struct {
	mu   sync.Mutex
	data []byte
}

const tailSize = 64 << 10

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.data = append(t.data, p[max(len(p)-tailSize, 0):]...)
	if len(t.data) > 2*tailSize {
		t.data = slices.Clone(t.data[len(t.data)-tailSize:])
	}
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.data[max(len(t.data)-tailSize, 0):])
}
