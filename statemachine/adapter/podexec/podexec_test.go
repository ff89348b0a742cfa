package podexec_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/httpstream"
	"k8s.io/apimachinery/pkg/util/httpstream/spdy"
	"k8s.io/apimachinery/pkg/util/httpstream/wsstream"
	"k8s.io/apimachinery/pkg/util/remotecommand"
	"k8s.io/client-go/rest"

	"github.com/settle/settle/statemachine/adapter/podexec"
)

// serveExec speaks the server's side of the exec protocol. If run fails, the connection is cut with no status.
func serveExec(w http.ResponseWriter, r *http.Request, cmd podexec.Command, run func(context.Context, podexec.Command) (int, error)) {
	streams := map[string]io.Writer{}
	if wsstream.IsWebSocketRequest(r) {
		conn := wsstream.NewConn(map[string]wsstream.ChannelProtocolConfig{remotecommand.StreamProtocolV5Name: {Binary: true, Channels: []wsstream.ChannelType{
			wsstream.IgnoreChannel, wsstream.WriteChannel, wsstream.WriteChannel, wsstream.WriteChannel,
		}}})
		_, channels, err := conn.Open(w, r)
		if err != nil {
			return
		}
		defer conn.Close()
		streams[corev1.StreamTypeStdout], streams[corev1.StreamTypeStderr], streams[corev1.StreamTypeError] = channels[1], channels[2], channels[3]
	} else {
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

func TestRun(t *testing.T) {
	argv := []string{"sh", "a b&c=%20", "", "ż"}
	for name, tc := range map[string]struct {
		refuse      string // the methods that the server refuses
		status      int
		cut, giveUp bool
		err         string
	}{
		"success":                      {},
		"an exit status":               {status: 3},
		"a cut connection":             {cut: true, err: "ended before the command did"},
		"a canceled context":           {giveUp: true, err: "canceled"},
		"WebSockets only":              {refuse: "POST"},
		"an exit status on WebSockets": {refuse: "POST", status: 4},
		"no permission":                {refuse: "POST GET", err: "exec is forbidden"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			var runs atomic.Int32
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				assert.Equal(t, "/api/v1/namespaces/ns/pods/p/exec c", r.URL.Path+" "+r.URL.Query().Get("container"))
				if strings.Contains(tc.refuse, r.Method) {
					http.Error(w, "exec is forbidden", http.StatusForbidden)
					return
				}
				serveExec(w, r, podexec.Command{}, func(_ context.Context, cmd podexec.Command) (int, error) {
					runs.Add(1)
					assert.Equal(t, argv, cmd.Argv)
					if tc.giveUp {
						cancel()
						<-t.Context().Done()
					}
					fmt.Fprint(cmd.Stdout, "out")
					fmt.Fprint(cmd.Stderr, "discarded")
					if tc.cut {
						return 0, errors.New("cut")
					}
					return tc.status, nil
				})
			}))
			t.Cleanup(server.Close)
			runner, err := podexec.New(&rest.Config{Host: server.URL})
			require.NoError(t, err)
			var stdout strings.Builder
			status, err := runner.Run(ctx, podexec.Command{Namespace: "ns", Pod: "p", Container: "c", Argv: argv, Stdout: &stdout})
			assert.LessOrEqual(t, runs.Load(), int32(1))
			if tc.err != "" {
				require.ErrorContains(t, err, tc.err)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, tc.status, status)
			assert.Equal(t, "out", stdout.String())
		})
	}
}
