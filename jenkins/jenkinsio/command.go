package jenkinsio

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/settle/settle/jenkins/userconfig"
	"github.com/settle/settle/statemachine/adapter/podexec"
)

// Command is a program to run in a container, without a shell or standard input.
type Command = podexec.Command

// Exec runs a command and returns its exit status. An error means that the status is unknown; its text must not hold
// the command's output. It is called concurrently for different resources.
type Exec func(ctx context.Context, cmd Command) (exitStatus int, err error)

// podKey finds the UID of the pod that a command is meant for. It travels in the context, since an Exec has no argument for it.
type podKey struct{}

// PodExec returns an Exec over the API server's pods/exec, as kubectl exec uses it. It keeps the controller's commands out
// of a later pod of the same name; see [podexec.Runner.RunIn].
func PodExec(config *rest.Config) (Exec, error) {
	runner, err := podexec.New(config)
	if err != nil {
		return nil, fmt.Errorf("jenkinsio: %w", err)
	}
	return func(ctx context.Context, cmd Command) (int, error) {
		pod, _ := ctx.Value(podKey{}).(types.UID)
		return runner.RunIn(ctx, pod, cmd)
	}, nil
}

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

// run runs a command, and returns the end of its standard output. Not every Exec can keep it out of a later pod of the
// same name, so the UID is checked before it and again after it. If the second check fails, it may have run in a new pod.
func (c *call) run(ctx context.Context, pod types.UID, container string, argv []string) (string, error) {
	if c.Exec == nil {
		return "", failf(reasonExecFailed, "Options.Exec is not set")
	}
	if err := c.checkPod(ctx, pod, mustNotTerminate); err != nil {
		return "", err
	}
	bounded, cancel := context.WithTimeout(ctx, c.ExecTimeout)
	defer cancel()
	var stdout, stderr tail
	c.sent = true
	code, err := c.Exec(context.WithValue(bounded, podKey{}, pod), Command{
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
		return "", failf(userconfig.ReasonCommandFailed, "the command in container %q exited with status %d", container, code)
	}
	return stdout.String(), c.checkPod(ctx, pod, mayTerminate)
}

// tail keeps the last 64 KiB that were written. It has a lock because, after a timeout, the abandoned stream may still
// be writing while the output is read.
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
