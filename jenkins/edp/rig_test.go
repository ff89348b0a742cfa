package edp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/internal/testenv"
	"github.com/settle/settle/jenkins/edp"
	"github.com/settle/settle/jenkins/internal/jenkinstest"
	"github.com/settle/settle/jenkins/lifecycle"
	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/statemachine/adapter/untyped"
)

const (
	crd           = "v2.edp.epam.com_jenkins.yaml"
	ownAnnotation = "settle.settle.github.io/lifecycle"
	passwordName  = "ci-admin-password"
	tokenName     = "ci-admin-token"
	// drawn is the password that zeros gives.
	drawn = "aaaaaaaaaaaaaaaa"
)

var (
	kind  = schema.GroupVersionKind{Group: "v2.edp.epam.com", Version: "v1", Kind: "Jenkins"}
	start = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
)

func TestMain(m *testing.M) { testenv.Main(m, crd) }

type zeros struct{}

func (zeros) Read(p []byte) (int, error) { clear(p); return len(p), nil }

// loopbackOnly keeps a wrongly chosen address from being contacted.
type loopbackOnly struct{}

func (loopbackOnly) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Hostname() != "127.0.0.1" {
		return nil, fmt.Errorf("%s is not on loopback", r.URL.Host)
	}
	return http.DefaultTransport.RoundTrip(r)
}

func newJenkins(t *testing.T, opts jenkinstest.Options) *jenkinstest.Server {
	j := withLists(jenkinstest.New(t, opts))
	j.SetPassword("admin", drawn)
	return j
}

func withLists(j *jenkinstest.Server) *jenkinstest.Server {
	j.SetLabels("maven", "go, npm")
	j.SetFolder("job-provisions/ci", "default", "github")
	j.SetFolder("job-provisions/cd", "deploy")
	return j
}

func resource(namespace, url string) *unstructured.Unstructured {
	u := untyped.Named(kind, namespace, "ci")
	u.Object["spec"] = map[string]any{"restAPIUrl": url, "keycloakSpec": map[string]any{"enabled": false}}
	return u
}

func deployment(namespace string) *appsv1.Deployment {
	labels := map[string]string{"app": "ci"}
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "ci"},
		Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "jenkins", Image: "jenkins"}}},
			},
		},
	}
}

func login(namespace, name, password string) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Data:       map[string][]byte{"username": []byte("admin"), "password": []byte(password)},
	}
}

func merge(patch string) client.Patch { return client.RawPatch(types.MergePatchType, []byte(patch)) }

// setAvailable plays the Deployment controller.
func setAvailable(ctx context.Context, c client.Client, namespace string, n int) error {
	return c.Status().Patch(ctx, deployment(namespace), merge(fmt.Sprintf(
		`{"status":{"observedGeneration":1,"replicas":1,"updatedReplicas":1,"readyReplicas":%d,"availableReplicas":%[1]d}}`, n)))
}

// rig is one namespace on the real server with a Jenkins of its own. The test makes the passes and
// moves the clock, unless it starts a manager.
type rig struct {
	*testing.T
	server  *testenv.Server
	admin   client.Client
	ns      string
	jenkins *jenkinstest.Server
	clock   *clocktesting.FakeClock
	events  *testenv.Events
	opts    edp.Options

	tap        *testenv.Tap
	reconciler reconcile.Reconciler
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	server := testenv.Shared(t, crd)
	r := &rig{
		T: t, server: server, admin: server.Client, ns: server.Namespace(t), jenkins: newJenkins(t, jenkinstest.Options{Prefix: "/ci"}),
		clock: clocktesting.NewFakeClock(start), events: &testenv.Events{},
	}
	r.opts = edp.Options{Env: adapter.Env{Clock: r.clock, Events: r.events}, Random: zeros{}, Transport: loopbackOnly{}}
	return r
}

func (r *rig) create(objects ...client.Object) {
	r.Helper()
	for _, obj := range objects {
		require.NoError(r, r.admin.Create(r.Context(), obj))
	}
}

// deploy does what the Helm chart and the kubelet do.
func (r *rig) deploy() {
	r.Helper()
	r.create(resource(r.ns, r.jenkins.URL), deployment(r.ns))
	require.NoError(r, setAvailable(r.Context(), r.admin, r.ns, 1))
}

func (r *rig) install() {
	r.Helper()
	r.deploy()
	r.settle()
	require.True(r, r.status().Available, "%+v", r.condition(conditions.Ready))
}

func (r *rig) patch(patch string) {
	r.Helper()
	require.NoError(r, r.admin.Patch(r.Context(), resource(r.ns, ""), merge(patch)))
}

func (r *rig) patchStatus(patch string) {
	r.Helper()
	require.NoError(r, r.admin.Status().Patch(r.Context(), resource(r.ns, ""), merge(`{"status":`+patch+`}`)))
}

// restart makes a new process, which holds exactly Rules.
func (r *rig) restart() {
	r.Helper()
	cfg, tap := testenv.NewTap(r.server.User(r.T, edp.Rules()))
	c, err := client.New(cfg, client.Options{Mapper: r.admin.RESTMapper()})
	require.NoError(r, err)
	r.use(c)
	r.tap = tap
}

func (r *rig) use(c client.Client) {
	r.Helper()
	opts := r.opts
	opts.Env.Client, opts.Env.Live = c, c
	var err error
	r.reconciler, err = edp.New(opts)
	require.NoError(r, err)
}

func (r *rig) try(ctx context.Context) (time.Duration, error) {
	if r.reconciler == nil {
		r.restart()
	}
	result, err := r.reconciler.Reconcile(ctx, reconcile.Request{NamespacedName: client.ObjectKey{Namespace: r.ns, Name: "ci"}})
	return result.RequeueAfter, err
}

// pass makes one pass, which must return no error, and gives its delay.
func (r *rig) pass() time.Duration {
	r.Helper()
	delay, err := r.try(r.Context())
	require.NoError(r, err)
	return delay
}

// settle makes passes until one asks for a real delay, and gives that.
func (r *rig) settle() time.Duration {
	r.Helper()
	for range 20 {
		if delay := r.pass(); delay >= time.Second {
			return delay
		}
	}
	r.Fatal("the passes do not end")
	return 0
}

func (r *rig) object() *unstructured.Unstructured {
	r.Helper()
	u := resource(r.ns, "")
	require.NoError(r, r.admin.Get(r.Context(), client.ObjectKeyFromObject(u), u))
	return u
}

type wireStatus struct {
	Status          string              `json:"status"`
	Available       bool                `json:"available"`
	AdminSecretName string              `json:"adminSecretName"`
	LastTimeUpdated string              `json:"lastTimeUpdated"`
	Slaves          []map[string]string `json:"slaves"`
	JobProvisions   []map[string]string `json:"jobProvisions"`
}

// installed is the status after a first install.
func installed() wireStatus {
	return wireStatus{
		Status: "ready", Available: true, AdminSecretName: tokenName, LastTimeUpdated: "2026-01-01T12:00:00Z",
		Slaves: []map[string]string{{"name": "maven"}, {"name": "go, npm"}},
		JobProvisions: []map[string]string{
			{"name": "default", "scope": "ci"}, {"name": "github", "scope": "ci"}, {"name": "deploy", "scope": "cd"},
		},
	}
}

func (r *rig) status() (s wireStatus) {
	r.Helper()
	require.NoError(r, untyped.Decode(r.object(), "status", &s))
	return s
}

func (r *rig) condition(conditionType string) metav1.Condition {
	r.Helper()
	stored, err := adapter.Annotation[struct{}](ownAnnotation).Load(r.object())
	require.NoError(r, err)
	c, _ := conditions.Get(stored.Conditions, conditionType)
	return c
}

func (r *rig) secret(name string) *corev1.Secret {
	r.Helper()
	var s corev1.Secret
	require.NoError(r, r.admin.Get(r.Context(), client.ObjectKey{Namespace: r.ns, Name: name}, &s))
	return &s
}

func (r *rig) password(name string) string { return string(r.secret(name).Data["password"]) }

func toJSON(t *testing.T, v any) string {
	t.Helper()
	var b strings.Builder
	require.NoError(t, json.NewEncoder(&b).Encode(v))
	return b.String()
}

// counted returns a port that counts its calls and gives answer the count.
func counted(calls *atomic.Int32, answer func(n int32) (lifecycle.Report, error)) edp.Port {
	return func(context.Context, edp.Jenkins) (lifecycle.Report, error) { return answer(calls.Add(1)) }
}
