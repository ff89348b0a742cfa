// Package podexec runs a command in a container through the API server, as kubectl exec does. Unlike client-go on its
// own, it does not take a connection that was cut for a command that succeeded.
//
// It needs the verbs "create" and "get" on "pods/exec", and "get" on "pods" for [Runner.RunIn].
package podexec

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

// Command is a program to run in a container, without a shell or standard input.
type Command struct {
	Namespace, Pod, Container string
	Argv                      []string
	// Stdout and Stderr receive its output. Nil discards it.
	Stdout, Stderr io.Writer
}

// Runner runs commands. Make one with [New]. It is safe for concurrent use.
type Runner struct {
	config *rest.Config
	core   corev1client.CoreV1Interface
}

// New returns a Runner for the cluster. It makes no request.
func New(config *rest.Config) (*Runner, error) {
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("podexec: %w", err)
	}
	return &Runner{config: config, core: core}, nil
}

// errCut is for a connection that has ended with no status. Only a status says that the command has ended.
var errCut = errors.New("the connection ended before the command did")

// Run runs the command and returns its exit status. An error means that the status is unknown, and that the command may
// have run or be running still. The command goes to whichever pod has the name when the request arrives.
//
// Run speaks SPDY. Only if that upgrade is refused, and so nothing has run, does it use a WebSocket.
func (r *Runner) Run(ctx context.Context, cmd Command) (exitStatus int, err error) {
	return r.RunIn(ctx, "", cmd)
}

// RunIn is [Runner.Run] for the pod with this UID, or for any if that is empty. Over SPDY, the command cannot start in a
// later pod of the same name. Over a WebSocket, RunIn can only check the UID right before the request.
func (r *Runner) RunIn(ctx context.Context, pod types.UID, cmd Command) (exitStatus int, err error) {
	cmd.Stdout = orDiscard(cmd.Stdout)
	cmd.Stderr = orDiscard(cmd.Stderr)
	exitStatus, err = r.overSPDY(ctx, pod, &cmd)
	var refused refusal
	if !errors.As(err, &refused) {
		return exitStatus, withoutURL(err)
	}
	exitStatus, err = r.overWebSocket(ctx, pod, &cmd)
	if err != nil {
		return 0, fmt.Errorf("%w; over a WebSocket: %w", withoutURL(refused.error), withoutURL(err))
	}
	return exitStatus, nil
}

func (r *Runner) urlOf(cmd *Command) *url.URL {
	options := &corev1.PodExecOptions{Container: cmd.Container, Command: cmd.Argv, Stdout: true, Stderr: true}
	request := r.core.RESTClient().Post().Namespace(cmd.Namespace).Resource("pods").Name(cmd.Pod).SubResource("exec")
	return request.VersionedParams(options, scheme.ParameterCodec).URL()
}

// checkPod fails if the command is meant for another pod than the one that has its name now.
func (r *Runner) checkPod(ctx context.Context, uid types.UID, cmd *Command) error {
	if uid == "" {
		return nil
	}
	pod, err := r.core.Pods(cmd.Namespace).Get(ctx, cmd.Pod, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if pod.UID != uid {
		return errors.New("the pod has been replaced")
	}
	return nil
}

// withoutURL drops the URL from an error, because it holds the command's arguments, which may be secret.
func withoutURL(err error) error {
	var withURL *url.Error
	if errors.As(err, &withURL) {
		return withURL.Err
	}
	return err
}

func orDiscard(w io.Writer) io.Writer {
	if w == nil {
		return io.Discard
	}
	return w
}
