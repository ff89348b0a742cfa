// Package podexec runs a command in a container through the API server, as kubectl exec does. Unlike client-go on its
// own, it does not take a connection that was cut for a command that succeeded.
//
// It needs the verbs "create" and "get" on "pods/exec".
package podexec

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/httpstream"
	protocol "k8s.io/apimachinery/pkg/util/remotecommand"
	"k8s.io/client-go/kubernetes/scheme"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/client-go/util/exec"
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
	core   rest.Interface
}

// New returns a Runner for the cluster. It makes no request.
func New(config *rest.Config) (*Runner, error) {
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("podexec: %w", err)
	}
	return &Runner{config: config, core: core.RESTClient()}, nil
}

// Run runs the command and returns its exit status. An error means that the status is unknown, and that the command may
// have run or be running still. The command goes to whichever pod has the name when the request arrives.
//
// Run speaks SPDY, on which it can tell a cut connection from success. Only if that upgrade is refused, and so nothing
// has run, does it use a WebSocket. There, a cut between the API server and the kubelet can look like success.
func (r *Runner) Run(ctx context.Context, cmd Command) (exitStatus int, err error) {
	options := &corev1.PodExecOptions{Container: cmd.Container, Command: cmd.Argv, Stdout: true, Stderr: true}
	request := r.core.Post().Namespace(cmd.Namespace).Resource("pods").Name(cmd.Pod).SubResource("exec")
	at := request.VersionedParams(options, scheme.ParameterCodec).URL()
	err = stream(ctx, r.config, at, remotecommand.StreamOptions{Stdout: orDiscard(cmd.Stdout), Stderr: orDiscard(cmd.Stderr)})
	var (
		exited  exec.ExitError
		withURL *url.Error
	)
	switch {
	case errors.As(err, &exited):
		return exited.ExitStatus(), nil
	case errors.As(err, &withURL):
		return 0, withURL.Err // The URL holds the command's arguments, which may be secret.
	}
	return 0, err
}

func orDiscard(w io.Writer) io.Writer {
	if w == nil {
		return io.Discard
	}
	return w
}

func stream(ctx context.Context, config *rest.Config, at *url.URL, streams remotecommand.StreamOptions) error {
	transport, upgrader, err := spdy.RoundTripperFor(config)
	if err != nil {
		return err
	}
	strict := &strictUpgrader{Upgrader: upgrader}
	// From version 4 on, the server always sends a status, also for success.
	executor, err := remotecommand.NewSPDYExecutorForProtocols(transport, strict, http.MethodPost, at, protocol.StreamProtocolV4Name)
	if err != nil {
		return err
	}
	err = executor.StreamWithContext(ctx, streams)
	if !strict.refused.Load() {
		return err
	}
	refusal := err
	executor, err = remotecommand.NewWebSocketExecutor(config, http.MethodGet, at.String())
	if err == nil {
		err = executor.StreamWithContext(ctx, streams)
	}
	if err != nil {
		return fmt.Errorf("%v; over a WebSocket: %w", refusal, err) //nolint:errorlint // only the second can be an exit status
	}
	return nil
}

// strictUpgrader notes whether the server has refused SPDY, and wraps the stream on which the server sends the command's
// status. client-go takes it for success if that stream ends empty, which is also how a cut connection looks.
type strictUpgrader struct {
	spdy.Upgrader
	refused atomic.Bool
}

func (u *strictUpgrader) NewConnection(resp *http.Response) (httpstream.Connection, error) {
	u.refused.Store(resp.StatusCode != http.StatusSwitchingProtocols)
	conn, err := u.Upgrader.NewConnection(resp)
	if err != nil {
		return nil, err
	}
	return strictConnection{conn}, nil
}

type strictConnection struct{ httpstream.Connection }

func (c strictConnection) CreateStream(headers http.Header) (httpstream.Stream, error) {
	s, err := c.Connection.CreateStream(headers)
	if err == nil && headers.Get(corev1.StreamType) == corev1.StreamTypeError {
		s = &statusStream{Stream: s}
	}
	return s, err
}

// statusStream fails if it ends before it has delivered a byte.
type statusStream struct {
	httpstream.Stream
	received bool
}

func (s *statusStream) Read(p []byte) (int, error) {
	n, err := s.Stream.Read(p)
	s.received = s.received || n > 0
	if err != nil && !s.received {
		err = errors.New("the connection ended before the command did")
	}
	return n, err
}
