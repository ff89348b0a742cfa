package jenkinsio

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

// Exec runs a command and returns its exit status. An error means that the status is unknown; its text must not hold
// the command's output. It is called concurrently for different resources.
type Exec func(ctx context.Context, cmd Command) (exitStatus int, err error)

// PodExec returns an Exec over the API server's pods/exec, as kubectl exec uses it.
//
// It speaks SPDY, on which it can tell a connection that was cut from a command that succeeded. Only if that upgrade
// is refused, and so nothing has run, does it use a WebSocket.
func PodExec(config *rest.Config) (Exec, error) {
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("jenkinsio: %w", err)
	}
	return func(ctx context.Context, cmd Command) (int, error) {
		at := core.RESTClient().Post().Namespace(cmd.Namespace).Resource("pods").Name(cmd.Pod).SubResource("exec").
			VersionedParams(&corev1.PodExecOptions{Container: cmd.Container, Command: cmd.Argv, Stdout: true, Stderr: true}, scheme.ParameterCodec).URL()
		err := stream(ctx, config, at, remotecommand.StreamOptions{Stdout: orDiscard(cmd.Stdout), Stderr: orDiscard(cmd.Stderr)})
		if exit := exec.ExitError(nil); errors.As(err, &exit) {
			return exit.ExitStatus(), nil
		}
		if request := (*url.Error)(nil); errors.As(err, &request) {
			err = request.Err // The URL holds the arguments.
		}
		return 0, err
	}, nil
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

// strictUpgrader makes a status stream that ends empty an error. client-go takes it for success.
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

type statusStream struct {
	httpstream.Stream
	heard bool
}

func (s *statusStream) Read(p []byte) (int, error) {
	n, err := s.Stream.Read(p)
	s.heard = s.heard || n > 0
	if err != nil && !s.heard {
		err = errors.New("the connection ended before the command did")
	}
	return n, err
}
