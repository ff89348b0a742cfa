package jenkinsio_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	clienttesting "k8s.io/client-go/testing"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/yaml"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/internal/testenv"
	"github.com/settle/settle/jenkins/internal/jenkinstest"
	"github.com/settle/settle/jenkins/jenkinsio"
	"github.com/settle/settle/jenkins/userconfig"
	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/statemachine/adapter/untyped"
)

// The annotations that users set.
const (
	escapesAnnotation      = "settle.settle.github.io/escapes"
	retryScriptsAnnotation = "settle.settle.github.io/retry-scripts"
	retrySeedsAnnotation   = "settle.settle.github.io/retry-seeds"
)

const (
	crd        = "jenkins.io_jenkins.yaml"
	annotation = "settle.settle.github.io/userconfig"
	mountPath  = "/var/jenkins/groovy-scripts-secrets"
	planted    = "pl4nted-Zq8xWv31"
	apiToken   = "t0ken-Hc72kQ9d"
	seedJob    = "jobs-job-dsl-seed"
	baseDone   = "baseConfigurationCompletedTime: '2026-01-01T00:00:00Z'"
)

var jenkinsKind = schema.GroupVersionKind{Group: "jenkins.io", Version: "v1alpha2", Kind: "Jenkins"}

func TestMain(m *testing.M) { testenv.Main(m, crd) }

// sidecar is the backup container and its volume. An archive and the home hold a word that says where they came from.
type sidecar struct {
	mu       sync.Mutex
	archives map[int]string
	home     string
	ran      []string
	// before runs first, and takes over if it returns true.
	before func(ctx context.Context, line string, cmd jenkinsio.Command) (status int, handled bool)
}

func (s *sidecar) exec(ctx context.Context, cmd jenkinsio.Command) (int, error) {
	line := strings.Join(cmd.Argv, " ")
	s.mu.Lock()
	s.ran = append(s.ran, line)
	s.mu.Unlock()
	if s.before != nil {
		if status, handled := s.before(ctx, line, cmd); handled {
			return status, ctx.Err()
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	n, _ := strconv.Atoi(cmd.Argv[len(cmd.Argv)-1])
	switch content, exists := s.archives[n]; {
	case cmd.Pod != "jenkins-ci" || cmd.Container != "backup":
		return 0, fmt.Errorf("no container %s in pod %s", cmd.Container, cmd.Pod)
	case cmd.Argv[0] == "get-latest.sh":
		fmt.Fprintln(cmd.Stdout, slices.Max(append(slices.Collect(maps.Keys(s.archives)), -1)))
	case cmd.Argv[0] == "backup.sh":
		s.archives[n] = s.home
	case cmd.Argv[0] == "restore.sh" && exists:
		s.home = content
	default:
		return 1, nil
	}
	return 0, nil
}

// take returns the commands since it was last called.
func (s *sidecar) take() (ran []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	ran, s.ran = s.ran, nil
	return ran
}

// rig is one Jenkins resource with all that surrounds it. The test plays the user and the base phase.
type rig struct {
	*testing.T
	client.Client
	ns      string
	jenkins *jenkinstest.Server
	sidecar *sidecar
	clock   *clocktesting.FakeClock
	events  testenv.Events
	opts    jenkinsio.Options
	logs    bytes.Buffer
	pods    int
	node    string
	// podsCreated is the creation time of the next pods, unless the server is real.
	podsCreated time.Time
}

func fakeCluster() client.WithWatch {
	scheme := runtime.NewScheme()
	_ = corev1.AddToScheme(scheme)
	// The default tracker also manages fields, which takes most of a test's time.
	tracker := clienttesting.NewObjectTracker(scheme, serializer.NewCodecFactory(scheme).UniversalDecoder())
	return fake.NewClientBuilder().WithScheme(scheme).WithObjectTracker(tracker).WithStatusSubresource(untyped.Object(jenkinsKind)).Build()
}

// start makes a rig on the fake client, with the base phase done on a first pod.
func start(t *testing.T) *rig {
	t.Parallel()
	return newRig(t, fakeCluster(), "ns", jenkinstest.Options{}).install()
}

func newRig(t *testing.T, c client.Client, ns string, jenkins jenkinstest.Options) *rig {
	r := &rig{
		T: t, Client: c, ns: ns, jenkins: jenkinstest.New(t, jenkins),
		sidecar: &sidecar{archives: map[int]string{}}, clock: clocktesting.NewFakeClock(time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)),
	}
	r.jenkins.AddToken("operator", apiToken)
	r.jenkins.Mount(mountPath, map[string][]byte{"pw": []byte(planted)})
	r.opts = jenkinsio.Options{Env: adapter.Env{Client: c, Live: c, Clock: r.clock, Events: &r.events}, URL: r.jenkins.URL, Exec: r.sidecar.exec}
	return r
}

func (r *rig) install() *rig {
	r.createSecret("jenkins-operator-credentials-ci", "user", "operator", "token", apiToken+"\n")
	r.createSecret("passwords", "pw", planted)
	r.ok(r.Create(r.Context(), &corev1.ConfigMap{ObjectMeta: r.meta("casc"), Data: map[string]string{"main.yaml": "jenkins: {}", "README": "-"}}))
	r.ok(r.Create(r.Context(), &corev1.ConfigMap{ObjectMeta: r.meta("scripts"), Data: map[string]string{"a.groovy": "println 'A'"}}))
	r.ok(r.Create(r.Context(), testenv.Object(r, r.ns, r.file("testdata/jenkins.yaml"))))
	r.makePod()
	r.setStatus(`{operatorVersion: v1, userAndPasswordHash: h, ` + baseDone + `,
		appliedGroovyScripts: [{configurationType: base-groovy, source: base, name: b.groovy, hash: x}]}`)
	return r
}

func (r *rig) ok(err error) {
	r.Helper()
	require.NoError(r, err)
}

func (r *rig) file(path string) string {
	text, err := os.ReadFile(path)
	r.ok(err)
	return string(text)
}

func (r *rig) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: r.ns, Name: name}
}

func (r *rig) createSecret(name string, pairs ...string) {
	secret := &corev1.Secret{ObjectMeta: r.meta(name), Data: map[string][]byte{}}
	secret.UID = types.UID("uid-of-" + name)
	for pair := range slices.Chunk(pairs, 2) {
		secret.Data[pair[0]] = []byte(pair[1])
	}
	r.ok(r.Create(r.Context(), secret))
}

func (r *rig) merge(patch string) client.Patch {
	raw, err := yaml.YAMLToJSON([]byte(strings.ReplaceAll(patch, "\t", " ")))
	r.ok(err)
	return client.RawPatch(types.MergePatchType, raw)
}

func (r *rig) object() *unstructured.Unstructured {
	u := untyped.Named(jenkinsKind, r.ns, "ci")
	r.ok(r.Get(r.Context(), client.ObjectKeyFromObject(u), u))
	return u
}

func (r *rig) setSpec(patch string) {
	r.ok(r.Patch(r.Context(), r.object(), r.merge("{spec: "+patch+"}")))
}

func (r *rig) setStatus(patch string) {
	r.ok(r.Status().Patch(r.Context(), r.object(), r.merge("{status: "+patch+"}")))
}

// setAnnotation replaces the stored state and records.
func (r *rig) setAnnotation(text string) {
	u := r.object()
	u.SetAnnotations(map[string]string{annotation: text})
	r.ok(r.Update(r.Context(), u))
}

// setFile edits a ConfigMap; an empty text removes the key.
func (r *rig) setFile(configMap, key, text string) {
	c := &corev1.ConfigMap{ObjectMeta: r.meta(configMap)}
	r.ok(r.Get(r.Context(), client.ObjectKeyFromObject(c), c))
	if c.Data == nil {
		c.Data = map[string]string{}
	}
	c.Data[key] = text
	if text == "" {
		delete(c.Data, key)
	}
	r.ok(r.Update(r.Context(), c))
}

func (r *rig) setSecret(name string, data map[string][]byte) {
	s := &corev1.Secret{ObjectMeta: r.meta(name)}
	r.ok(r.Get(r.Context(), client.ObjectKeyFromObject(s), s))
	s.Data = data
	r.ok(r.Update(r.Context(), s))
}

func (r *rig) pod() *corev1.Pod { return &corev1.Pod{ObjectMeta: r.meta("jenkins-ci")} }

// makePod puts an empty Jenkins in the place of the present one, and leaves the status alone.
func (r *rig) makePod() {
	r.ok(client.IgnoreNotFound(r.Delete(r.Context(), r.pod(), client.GracePeriodSeconds(0))))
	r.jenkins.Replace()
	r.sidecar.mu.Lock()
	r.sidecar.home = "empty"
	r.sidecar.mu.Unlock()
	r.pods++
	pod := r.pod()
	pod.CreationTimestamp = metav1.NewTime(r.podsCreated)
	pod.UID, pod.Spec.Containers = types.UID(fmt.Sprint("pod-", r.pods)), []corev1.Container{{Name: "jenkins-master", Image: "jenkins"}}
	pod.Spec.Containers, pod.Spec.NodeName = append(pod.Spec.Containers, corev1.Container{Name: "backup", Image: "sidecar"}), r.node
	r.ok(r.Create(r.Context(), pod))
	r.ok(r.Status().Patch(r.Context(), pod, r.merge("{status: {phase: Running, containerStatuses: [{name: jenkins-master, ready: true}]}}")))
}

// replacePod is makePod, and then the base phase's reset.
func (r *rig) replacePod() {
	r.makePod()
	r.setStatus(fmt.Sprintf(`{appliedGroovyScripts: null, createdSeedJobs: null, restoredBackup: null, pendingBackup: %d,
		backupDoneBeforePodDeletion: null, userConfigurationCompletedTime: null}`, r.status().Last))
}

// haveBackups puts archives 1 to n on the volume and in the counters.
func (r *rig) haveBackups(n int) {
	for i := 1; i <= n; i++ {
		r.sidecar.archives[i] = fmt.Sprint("history ", i)
	}
	r.setStatus(fmt.Sprintf("{lastBackup: %d, pendingBackup: %d}", n, n))
}

type status struct {
	Applied []struct {
		Type   string `json:"configurationType"`
		Source string `json:"source"`
		Name   string `json:"name"`
		Hash   string `json:"hash"`
	} `json:"appliedGroovyScripts"`
	Seeds     []string `json:"createdSeedJobs"`
	Restored  int      `json:"restoredBackup"`
	Last      int      `json:"lastBackup"`
	Pending   int      `json:"pendingBackup"`
	Completed string   `json:"userConfigurationCompletedTime"`
	Version   string   `json:"operatorVersion"`
	Hash      string   `json:"userAndPasswordHash"`

	FarewellDone bool `json:"backupDoneBeforePodDeletion"`
}

func (r *rig) status() (s status) {
	r.ok(untyped.Decode(r.object(), "status", &s))
	return s
}

// counters returns restoredBackup, lastBackup and pendingBackup.
func (r *rig) counters() [3]int {
	s := r.status()
	return [3]int{s.Restored, s.Last, s.Pending}
}

func (r *rig) applied() (records []string) {
	for _, a := range r.status().Applied {
		records = append(records, a.Type+" "+a.Source+" "+a.Name)
	}
	return records
}

func (r *rig) stored() statemachine.Status[userconfig.Records] {
	s, err := adapter.Annotation[userconfig.Records](annotation).Load(r.object())
	r.ok(err)
	return s
}

func (r *rig) ready() metav1.Condition {
	c, _ := conditions.Get(r.stored().Conditions, conditions.Ready)
	return c
}

func (r *rig) requireReason(reason string) {
	r.Helper()
	require.Equal(r, reason, r.ready().Reason, r.ready().Message)
}

func (r *rig) texts(kind jenkinstest.Kind) (texts []string) {
	for _, call := range r.jenkins.Calls(kind) {
		texts = append(texts, call.Text)
	}
	return texts
}

// pass makes one pass with a new reconciler, so that nothing can depend on a process's memory.
func (r *rig) pass() (time.Duration, error) {
	reconciler, err := jenkinsio.New(r.opts)
	r.ok(err)
	logger := funcr.New(func(_, line string) { _, _ = io.WriteString(&r.logs, line+"\n") }, funcr.Options{Verbosity: 9})
	result, err := reconciler.Reconcile(log.IntoContext(r.Context(), logger), reconcile.Request{NamespacedName: client.ObjectKey{Namespace: r.ns, Name: "ci"}})
	return result.RequeueAfter, err
}

// settle makes passes until one changes nothing, and returns its delay.
func (r *rig) settle() time.Duration {
	r.Helper()
	for range 50 {
		before := r.object().GetResourceVersion()
		delay, err := r.pass()
		r.ok(err)
		if r.object().GetResourceVersion() == before && (delay == 0 || delay >= time.Second) {
			return delay
		}
	}
	r.Fatal("the passes never go quiet")
	return 0
}

// wait lets time pass, with passes only when the reconciler asked for them, and returns the delays that it asked for.
func (r *rig) wait(d time.Duration) (delays []time.Duration) {
	r.Helper()
	for end := r.clock.Now().Add(d); ; {
		delay := r.settle()
		if delay == 0 || r.clock.Now().Add(delay).After(end) {
			r.clock.SetTime(end)
			return delays
		}
		delays = append(delays, delay)
		r.clock.Step(delay)
	}
}

var allApplied = []string{
	"base-groovy base b.groovy", "user-casc casc main.yaml", "user-groovy passwords synchronizing-secret.groovy",
	"user-groovy scripts a.groovy", "seed-jobs jobs jobs.groovy",
}
