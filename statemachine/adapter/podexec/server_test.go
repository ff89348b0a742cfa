package podexec_test

import (
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/testenv"
	"github.com/settle/settle/statemachine/adapter/podexec"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// site is a pod on a real API server, whose kubelet is the test's.
type site struct {
	*testing.T
	server *testenv.Server
	pod    *corev1.Pod
	// onRequest runs when the kubelet gets a request, and onRun when it starts the command.
	onRequest func()
	onRun     func() error
}

func newSite(t *testing.T) *site {
	t.Parallel()
	s := &site{T: t, server: testenv.Shared(t), onRequest: func() {}}
	kubelet := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.onRequest()
		serve(w, r, func([]string, io.Reader, io.Writer, io.Writer) (int, error) { return 0, s.onRun() })
	}))
	t.Cleanup(kubelet.Close)
	namespace := s.server.Namespace(t)
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: namespace}}
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}}
	node.Status.DaemonEndpoints.KubeletEndpoint.Port = int32(kubelet.Listener.Addr().(*net.TCPAddr).Port)
	require.NoError(t, s.server.Client.Create(t.Context(), node))
	s.pod = newPod(namespace)
	require.NoError(t, s.server.Client.Create(t.Context(), s.pod))
	return s
}

func newPod(namespace string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "p"},
		Spec:       corev1.PodSpec{NodeName: namespace, Containers: []corev1.Container{{Name: "c", Image: "i"}}},
	}
}

func (s *site) replacePod() {
	assert.NoError(s, s.server.Client.Delete(s.Context(), newPod(s.pod.Namespace), client.GracePeriodSeconds(0)))
	assert.NoError(s, s.server.Client.Create(s.Context(), newPod(s.pod.Namespace)))
}

func (s *site) run(config *rest.Config) error {
	runner, err := podexec.New(config)
	require.NoError(s, err)
	_, err = runner.RunIn(s.Context(), s.pod.UID, podexec.Command{Namespace: s.pod.Namespace, Pod: "p", Container: "c", Argv: []string{"backup"}})
	return err
}

// withoutSPDY is a proxy that refuses SPDY.
type withoutSPDY struct{ next http.RoundTripper }

func (p withoutSPDY) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Method == http.MethodPost {
		return &http.Response{StatusCode: http.StatusForbidden, Body: io.NopCloser(strings.NewReader("no SPDY"))}, nil
	}
	return p.next.RoundTrip(r)
}

func (s *site) behindProxy() *rest.Config {
	config := rest.CopyConfig(s.server.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return withoutSPDY{next} })
	return config
}

func TestACutBehindTheAPIServerIsNoSuccess(t *testing.T) {
	s := newSite(t)
	var cut atomic.Bool
	s.onRun = func() error {
		if cut.Load() {
			return errors.New("cut")
		}
		return nil
	}
	for name, config := range map[string]*rest.Config{"SPDY": s.server.Config, "a WebSocket": s.behindProxy()} {
		cut.Store(false)
		require.NoError(t, s.run(config), name)
		cut.Store(true)
		assert.ErrorContains(t, s.run(config), "ended before the command did", name)
	}
}

func TestACommandNeverStartsInTheNextPod(t *testing.T) {
	s := newSite(t)
	s.onRequest = s.replacePod
	s.onRun = func() error {
		t.Error("the command has run")
		return nil
	}
	assert.ErrorContains(t, s.run(s.server.Config), "the pod has been replaced")
	assert.ErrorContains(t, s.run(s.behindProxy()), "the pod has been replaced")
}
