// Package exectest speaks the server's side of Kubernetes' exec protocol, over SPDY or a WebSocket.
package exectest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/httpstream"
	"k8s.io/apimachinery/pkg/util/httpstream/spdy"
	"k8s.io/apimachinery/pkg/util/httpstream/wsstream"
	"k8s.io/apimachinery/pkg/util/remotecommand"
)

// Program stands in for the command in the container. An error cuts the connection, with no status.
type Program func(argv []string, stdout, stderr io.Writer) (exitStatus int, err error)

// Serve answers one exec request by running the program.
func Serve(w http.ResponseWriter, r *http.Request, program Program) {
	run := func(stdout, stderr, status io.Writer) {
		exitStatus, err := program(r.URL.Query()["command"], stdout, stderr)
		if err == nil {
			_ = json.NewEncoder(status).Encode(statusOf(exitStatus)) // The client may have given up.
		}
	}
	if wsstream.IsWebSocketRequest(r) {
		serveWebSocket(w, r, run)
	} else {
		serveSPDY(w, r, run)
	}
}

func serveWebSocket(w http.ResponseWriter, r *http.Request, run func(stdout, stderr, status io.Writer)) {
	types := []wsstream.ChannelType{wsstream.IgnoreChannel, wsstream.WriteChannel, wsstream.WriteChannel, wsstream.WriteChannel}
	conn := wsstream.NewConn(map[string]wsstream.ChannelProtocolConfig{remotecommand.StreamProtocolV5Name: {Binary: true, Channels: types}})
	_, channels, err := conn.Open(w, r)
	if err != nil {
		return
	}
	defer conn.Close()
	run(channels[1], channels[2], channels[3])
}

func serveSPDY(w http.ResponseWriter, r *http.Request, run func(stdout, stderr, status io.Writer)) {
	if _, err := httpstream.Handshake(r, w, []string{remotecommand.StreamProtocolV4Name}); err != nil {
		return
	}
	opened := make(chan httpstream.Stream, 3)
	conn := spdy.NewResponseUpgrader().UpgradeResponse(w, r, func(s httpstream.Stream, replied <-chan struct{}) error {
		go func() {
			<-replied
			opened <- s
		}()
		return nil
	})
	if conn == nil {
		return
	}
	defer conn.Close()
	streams := map[string]io.Writer{}
	for range cap(opened) {
		select {
		case s := <-opened:
			streams[s.Headers().Get(corev1.StreamType)] = s
			defer s.Close()
		case <-conn.CloseChan():
			return
		}
	}
	run(streams[corev1.StreamTypeStdout], streams[corev1.StreamTypeStderr], streams[corev1.StreamTypeError])
}

func statusOf(exitStatus int) metav1.Status {
	if exitStatus == 0 {
		return metav1.Status{Status: metav1.StatusSuccess}
	}
	cause := metav1.StatusCause{Type: remotecommand.ExitCodeCauseType, Message: fmt.Sprint(exitStatus)}
	return metav1.Status{
		Status: metav1.StatusFailure, Reason: remotecommand.NonZeroExitCodeReason,
		Details: &metav1.StatusDetails{Causes: []metav1.StatusCause{cause}},
	}
}
