package jenkinsio_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/httpstream"
	"k8s.io/apimachinery/pkg/util/httpstream/spdy"
	"k8s.io/apimachinery/pkg/util/remotecommand"

	"github.com/settle/settle/jenkins/jenkinsio"
)

// serveExec speaks the kubelet's side of the exec protocol. If run fails, the connection is cut with no status.
func serveExec(w http.ResponseWriter, r *http.Request, cmd jenkinsio.Command, run jenkinsio.Exec) {
	streams := map[string]io.Writer{}
	if _, err := httpstream.Handshake(r, w, []string{remotecommand.StreamProtocolV4Name}); err != nil {
		return
	}
	opened := make(chan httpstream.Stream, 3)
	conn := spdy.NewResponseUpgrader().UpgradeResponse(w, r, func(s httpstream.Stream, replied <-chan struct{}) error {
		go func() { <-replied; opened <- s }()
		return nil
	})
	if conn == nil {
		return
	}
	defer conn.Close()
	for range 3 {
		select {
		case s := <-opened:
			streams[s.Headers().Get(corev1.StreamType)] = s
			defer s.Close()
		case <-conn.CloseChan():
			return
		}
	}
	cmd.Argv, cmd.Stdout, cmd.Stderr = r.URL.Query()["command"], streams[corev1.StreamTypeStdout], streams[corev1.StreamTypeStderr]
	code, err := run(context.WithoutCancel(r.Context()), cmd)
	status := metav1.Status{Status: metav1.StatusSuccess}
	if code != 0 {
		status = metav1.Status{Status: metav1.StatusFailure, Reason: remotecommand.NonZeroExitCodeReason, Details: &metav1.StatusDetails{
			Causes: []metav1.StatusCause{{Type: remotecommand.ExitCodeCauseType, Message: fmt.Sprint(code)}},
		}}
	}
	if err == nil {
		_ = json.NewEncoder(streams[corev1.StreamTypeError]).Encode(status)
	}
}
