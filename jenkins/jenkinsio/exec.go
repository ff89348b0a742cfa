package jenkinsio

import (
	"context"
	"fmt"

	"k8s.io/client-go/rest"

	"github.com/settle/settle/statemachine/adapter/podexec"
)

// Command is a program to run in a container, without a shell or standard input.
type Command = podexec.Command

// Exec runs a command and returns its exit status. An error means that the status is unknown; its text must not hold
// the command's output. It is called concurrently for different resources.
type Exec func(ctx context.Context, cmd Command) (exitStatus int, err error)

// PodExec returns an Exec over the API server's pods/exec, as kubectl exec uses it. See [podexec.Runner.Run].
func PodExec(config *rest.Config) (Exec, error) {
	runner, err := podexec.New(config)
	if err != nil {
		return nil, fmt.Errorf("jenkinsio: %w", err)
	}
	return runner.Run, nil
}
