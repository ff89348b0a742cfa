package podexec_test

import (
	"context"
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
	"k8s.io/apimachinery/pkg/util/httpstream/wsstream"
	"k8s.io/apimachinery/pkg/util/remotecommand"
	"k8s.io/client-go/rest"

	"github.com/settle/settle/internal/execserver"
	"github.com/settle/settle/statemachine/adapter/podexec"
)

// serve adds version 4 of the WebSocket protocol, which container runtimes speak, to what execserver does.
func serve(w http.ResponseWriter, r *http.Request, program execserver.Program) {
	if r.Header.Get(wsstream.WebSocketProtocolHeader) != remotecommand.StreamProtocolV4Name {
		execserver.Serve(w, r, program)
		return
	}
	types := []wsstream.ChannelType{wsstream.IgnoreChannel, wsstream.WriteChannel, wsstream.WriteChannel, wsstream.WriteChannel}
	conn := wsstream.NewConn(map[string]wsstream.ChannelProtocolConfig{remotecommand.StreamProtocolV4Name: {Binary: true, Channels: types}})
	_, channels, err := conn.Open(w, r)
	if err != nil {
		return
	}
	defer conn.Close()
	_, _ = channels[1].Write(nil) // A runtime starts with an empty message.
	status, err := program(r.URL.Query()["command"], http.NoBody, channels[1], channels[2])
	switch {
	case err != nil:
	case status == 0:
		fmt.Fprint(channels[3], `{"status":"Success"}`)
	default:
		fmt.Fprintf(channels[3], `{"status":"Failure","reason":"NonZeroExitCode","details":{"causes":[{"reason":"ExitCode","message":"%d"}]}}`, status)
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
		"a cut WebSocket":              {refuse: "POST", cut: true, err: "ended before the command did"},
		"a canceled WebSocket":         {refuse: "POST", giveUp: true, err: "canceled"},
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
				serve(w, r, func(got []string, _ io.Reader, stdout, stderr io.Writer) (int, error) {
					runs.Add(1)
					assert.Equal(t, argv, got)
					if tc.giveUp {
						cancel()
						<-t.Context().Done()
					}
					fmt.Fprint(stdout, "out")
					fmt.Fprint(stderr, "discarded")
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
