package podexec

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/httpstream"
	protocol "k8s.io/apimachinery/pkg/util/remotecommand"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/client-go/util/exec"
)

// refusal is the error of a server that has not switched to SPDY.
type refusal struct{ error }

func (r *Runner) overSPDY(ctx context.Context, pod types.UID, cmd *Command) (exitStatus int, _ error) {
	transport, upgrader, err := spdy.RoundTripperFor(r.config)
	if err != nil {
		return 0, err
	}
	strict := &strictUpgrader{Upgrader: upgrader, checkPod: func() error { return r.checkPod(ctx, pod, cmd) }}
	// From version 4 on, the server always sends a status, also for success.
	executor, err := remotecommand.NewSPDYExecutorForProtocols(transport, strict, http.MethodPost, r.urlOf(cmd), protocol.StreamProtocolV4Name)
	if err != nil {
		return 0, err
	}
	err = executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdout: cmd.Stdout, Stderr: cmd.Stderr})
	var exited exec.ExitError
	switch {
	case strict.refused.Load():
		return 0, refusal{err}
	case errors.As(err, &exited):
		return exited.ExitStatus(), nil
	}
	return 0, err
}

// strictUpgrader notes whether the server has refused SPDY, and wraps the stream on which the server sends the command's
// status. client-go takes it for success if that stream ends empty, which is also how a cut connection looks.
type strictUpgrader struct {
	spdy.Upgrader
	checkPod func() error
	refused  atomic.Bool
}

func (u *strictUpgrader) NewConnection(resp *http.Response) (httpstream.Connection, error) {
	u.refused.Store(resp.StatusCode != http.StatusSwitchingProtocols)
	conn, err := u.Upgrader.NewConnection(resp)
	if err != nil {
		return nil, err
	}
	// The kubelet has chosen the container by now, but the command starts only once its streams are open. So if the pod
	// still has its UID here, the command cannot start in a later one.
	if err := u.checkPod(); err != nil {
		_ = conn.Close()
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
		err = errCut
	}
	return n, err
}
