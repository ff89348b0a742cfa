package podexec

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	protocol "k8s.io/apimachinery/pkg/util/remotecommand"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/transport/websocket"
)

const (
	// pingPeriod keeps a proxy from closing the connection of a command that prints nothing.
	pingPeriod = 5 * time.Second
	// pingFrame is the WebSocket protocol's code for a ping.
	pingFrame = 9
	// maxMessage bounds the memory for one message. Container runtimes send 32 KiB at most.
	maxMessage = 16 << 20
)

// overWebSocket asks for version 4 of the protocol, which the API server passes on to the kubelet unchanged. Version 5,
// which client-go prefers, ends at the API server. That then reports success by itself if it loses the kubelet.
func (r *Runner) overWebSocket(ctx context.Context, pod types.UID, cmd *Command) (exitStatus int, _ error) {
	transport, holder, err := websocket.RoundTripperFor(r.config)
	if err != nil {
		return 0, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.urlOf(cmd).String(), nil)
	if err != nil {
		return 0, err
	}
	if err := r.checkPod(ctx, pod, cmd); err != nil {
		return 0, err
	}
	conn, err := websocket.Negotiate(transport, holder, request, protocol.StreamProtocolV4Name)
	if err != nil {
		return 0, err
	}
	conn.SetReadLimit(maxMessage)

	open, hangUp := context.WithCancel(ctx)
	defer hangUp()
	context.AfterFunc(open, func() { _ = conn.Close() })
	go wait.UntilWithContext(open, func(context.Context) {
		_ = conn.WriteControl(pingFrame, nil, time.Now().Add(pingPeriod)) // The reader notices a broken connection.
	}, pingPeriod)

	exitStatus, err = receive(conn, cmd)
	if err != nil && ctx.Err() != nil {
		return 0, ctx.Err()
	}
	return exitStatus, err
}

type messageReader interface {
	ReadMessage() (frame int, message []byte, err error)
}

// receive passes the command's output on until its status arrives. The first byte of a message names its stream.
func receive(conn messageReader, cmd *Command) (exitStatus int, _ error) {
	outputs := map[byte]io.Writer{protocol.StreamStdOut: cmd.Stdout, protocol.StreamStdErr: cmd.Stderr}
	for {
		_, message, err := conn.ReadMessage()
		if err != nil {
			return 0, errCut
		}
		if len(message) < 2 {
			continue
		}
		stream := message[0]
		if stream == protocol.StreamErr {
			return exitStatusIn(message[1:])
		}
		if _, err := orDiscard(outputs[stream]).Write(message[1:]); err != nil {
			return 0, err
		}
	}
}

func exitStatusIn(message []byte) (int, error) {
	var status metav1.Status
	if err := json.Unmarshal(message, &status); err != nil {
		return 0, errors.New("the command's status cannot be read")
	}
	if status.Status == metav1.StatusSuccess {
		return 0, nil
	}
	if status.Reason == protocol.NonZeroExitCodeReason && status.Details != nil {
		for _, cause := range status.Details.Causes {
			code, _ := strconv.Atoi(cause.Message) // Anything but a number gives zero.
			if cause.Type == protocol.ExitCodeCauseType && code != 0 {
				return code, nil
			}
		}
	}
	return 0, fmt.Errorf("the command has no exit status: %s", status.Message)
}
