package jenkinsio_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle/internal/execserver"
	"github.com/settle/settle/internal/testenv"
	"github.com/settle/settle/jenkins/internal/jenkinstest"
	"github.com/settle/settle/jenkins/jenkinsio"
	"github.com/settle/settle/statemachine/adapter"
)

func onServer(t *testing.T) (*rig, *testenv.Server) {
	t.Parallel()
	server := testenv.Shared(t, crd)
	return newRig(t, server.Client, server.Namespace(t), jenkinstest.Options{}), server
}

// connect makes the rig's passes use the config, through a new tap.
func (r *rig) connect(user *rest.Config) *testenv.Tap {
	cfg, tap := testenv.NewTap(user)
	c, err := client.New(cfg, client.Options{Mapper: r.RESTMapper()})
	r.ok(err)
	r.opts.Env.Client, r.opts.Env.Live = c, c
	return tap
}

// addKubelet registers a node on loopback, to which the API server passes each exec.
func (r *rig) addKubelet() {
	mux := http.NewServeMux()
	mux.HandleFunc("/exec/{namespace}/{pod}/{container}", func(w http.ResponseWriter, req *http.Request) {
		execserver.Serve(w, req, func(argv []string, _ io.Reader, stdout, stderr io.Writer) (int, error) {
			cmd := jenkinsio.Command{Pod: req.PathValue("pod"), Container: req.PathValue("container"), Argv: argv, Stdout: stdout, Stderr: stderr}
			return r.sidecar.exec(context.WithoutCancel(req.Context()), cmd)
		})
	})
	kubelet := httptest.NewTLSServer(mux)
	r.Cleanup(kubelet.Close)
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: r.ns}}
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}}
	node.Status.DaemonEndpoints.KubeletEndpoint.Port = int32(kubelet.Listener.Addr().(*net.TCPAddr).Port)
	r.ok(r.Create(r.Context(), node))
	r.node = node.Name
}

// manage runs the controller on the real clock, with the default Exec and event recorder.
func (r *rig) manage(user *rest.Config) {
	opts := r.opts
	opts.Env, opts.Exec = adapter.Env{}, nil
	testenv.StartManager(r.T, user, manager.Options{}, func(mgr manager.Manager) error { return jenkinsio.Setup(r.Context(), mgr, opts) }, r.ns)
}

func (r *rig) eventually(done func() bool) {
	r.Helper()
	testenv.Eventually(r.T, func() error {
		if !done() {
			return fmt.Errorf("%+v, %+v", r.ready(), r.status())
		}
		return nil
	})
}

// rollOutAgent waits for a generation of the agent's Deployment, and plays its controller.
func (r *rig) rollOutAgent(generation int64) {
	d := &appsv1.Deployment{ObjectMeta: r.meta(agentName)}
	r.eventually(func() bool {
		return r.Get(r.Context(), client.ObjectKeyFromObject(d), d) == nil && d.Generation == generation
	})
	r.ok(r.Status().Patch(r.Context(), d, r.merge(fmt.Sprintf(`{status: {observedGeneration: %d, replicas: 1, updatedReplicas: 1, readyReplicas: 1,
		availableReplicas: 1, conditions: [{type: Available, status: "True"}, {type: Progressing, status: "True", reason: NewReplicaSetAvailable}]}}`, generation))))
}

func (r *rig) labels(obj client.Object) map[string]string {
	r.ok(r.Get(r.Context(), client.ObjectKeyFromObject(obj), obj))
	return obj.GetLabels()
}

func TestFirstInstallAndANewPodOnARealServer(t *testing.T) {
	r, server := onServer(t)
	r.addKubelet()
	r.install()
	spec := r.object().Object["spec"]
	r.manage(server.User(t, jenkinsio.Rules()))
	r.rollOutAgent(1)
	r.eventually(func() bool { return r.status().Completed != "" })
	assert.Equal(t, allApplied, r.applied())
	assert.Equal(t, [3]int{1, 1, 1}, r.counters())
	assert.Equal(t, []string{"get-latest.sh", "backup.sh 1"}, r.sidecar.take())
	s := r.status()
	assert.Equal(t, []string{"v1", "h", "jobs"}, append([]string{s.Version, s.Hash}, s.Seeds...))
	assert.Equal(t, spec, r.object().Object["spec"])

	r.makePod()
	r.rollOutAgent(2)
	r.eventually(func() bool { return r.status().Last == 2 && r.status().Completed != "" })
	assert.Equal(t, []string{"get-latest.sh", "restore.sh 1", "backup.sh 2"}, r.sidecar.take())
	assert.Len(t, r.texts(jenkinstest.Script), 2)
}

func TestSharedObjectsWakeEveryResourceAndKeepTheirLabels(t *testing.T) {
	r, server := onServer(t)
	r.install()
	r.opts.Agent.Off = true
	r.createSecret("git", "username", "u", "password", "p")
	git := &corev1.Secret{ObjectMeta: r.meta("git")}
	r.ok(r.Patch(t.Context(), git, r.merge("{metadata: {labels: {team: x, jenkins-cr: older}}}")))
	r.setSpec(`{backup: null, restore: null, seedJobs: [
		{id: jobs, repositoryUrl: u, repositoryBranch: b, targets: t, credentialType: usernamePassword, credentialID: git}]}`)
	r.manage(server.User(t, jenkinsio.Rules()))
	r.eventually(func() bool { return r.status().Completed != "" })

	second := testenv.Object(t, r.ns, strings.Replace(r.file("testdata/jenkins.yaml"), "name: ci", "name: second", 1))
	for _, field := range []string{"backup", "restore", "seedJobs"} {
		unstructured.RemoveNestedField(second.Object, "spec", field)
	}
	r.createSecret("jenkins-operator-credentials-second", "user", "operator", "token", apiToken)
	pod := &corev1.Pod{ObjectMeta: r.meta("jenkins-second"), Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "c", Image: "i"}}}}
	r.ok(r.Create(t.Context(), second))
	r.ok(r.Status().Patch(t.Context(), second, r.merge("{status: {"+baseDone+"}}")))
	r.ok(r.Create(t.Context(), pod))
	r.ok(r.Status().Patch(t.Context(), pod, r.merge("{status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}")))
	r.eventually(func() bool { return len(r.texts(jenkinstest.Script)) == 2 })

	r.setFile("scripts", "a.groovy", "edited")
	r.eventually(func() bool { return slices.Equal(r.texts(jenkinstest.Script)[2:], []string{"edited", "edited"}) })
	r.setSecret("git", map[string][]byte{"username": []byte("u"), "password": []byte("new")})
	r.eventually(func() bool { return r.jenkins.Started(seedJob) == 2 })

	assert.Equal(t, map[string]string{"app": "jenkins-operator", "jenkins-cr": "ci", "watch": "true"}, r.labels(&corev1.ConfigMap{ObjectMeta: r.meta("scripts")}))
	assert.Equal(t, map[string]string{
		"app": "jenkins-operator", "jenkins-cr": "older", "watch": "true", "team": "x", "jenkins.io/credentials-type": "usernamePassword",
	}, r.labels(git))
}

func TestOwnWritesDoNotCutTheBackOffShort(t *testing.T) {
	r, server := onServer(t)
	r.install()
	r.opts.Machine.Backoff.Base = time.Hour
	r.jenkins.OnCall(func(jenkinstest.Call) jenkinstest.Reply { return jenkinstest.Reply{Throw: "no"} })
	r.manage(server.User(t, jenkinsio.Rules()))
	r.eventually(func() bool { return r.ready().Reason == "ScriptFailed" })
	r.setSpec("{backup: {interval: 7}}")
	r.eventually(func() bool { return r.ready().ObservedGeneration == 2 })
	assert.Len(t, r.jenkins.Calls(), 1)
}

func TestTakeoverOnARealServer(t *testing.T) {
	r, server := onServer(t)
	r.install()
	r.haveBackups(9)
	completed := time.Now().UTC().Format(time.RFC3339) // after the server has made the pod
	r.setStatus(`{restoredBackup: 5, createdSeedJobs: [jobs], userConfigurationCompletedTime: '` + completed + `', appliedGroovyScripts: [
		{configurationType: user-groovy, source: scripts, name: a.groovy, hash: theirs},
		{configurationType: base-groovy, source: base, name: b.groovy, hash: x},
		{configurationType: user-groovy, source: scripts, name: removed.groovy, hash: theirs},
		{configurationType: seed-jobs, source: jobs, name: jobs.groovy, hash: theirs}]}`)
	tap := r.connect(server.User(t, jenkinsio.Rules()))
	r.settle()
	assert.ElementsMatch(t, allApplied, r.applied())
	assert.NotContains(t, fmt.Sprint(r.status()), "theirs")
	assert.Equal(t, completed, r.status().Completed)
	assert.Equal(t, [3]int{5, 9, 9}, r.counters())
	assert.Len(t, r.texts(jenkinstest.Script), 1)

	// Each pass of the rig is that of a new process.
	tap.Reset()
	requests, events := len(r.jenkins.Requests()), len(r.events.All())
	r.wait(59 * time.Minute)
	r.settle()
	assert.Empty(t, tap.Writes())
	assert.Empty(t, r.sidecar.take())
	assert.Len(t, r.jenkins.Requests(), requests)
	assert.Len(t, r.events.All(), events)

	r.wait(time.Minute)
	assert.Equal(t, []string{"backup.sh 10"}, r.sidecar.take())
}

func TestSlowSweepOfKillsOnARealServer(t *testing.T) {
	t.Parallel()
	server := testenv.Shared(t, crd)
	user := server.User(t, jenkinsio.Rules())
	for writes, killed := 0, true; killed; writes++ {
		r := newRig(t, server.Client, server.Namespace(t), jenkinstest.Options{}).install()
		r.haveBackups(10)
		r.setSpec("{restore: {recoveryOnce: 3}}")
		kill := r.connect(user).Kill(testenv.Match{Verb: "write", Skip: writes})
		for range 3 {
			_, _ = r.pass() // Every request fails after the kill.
		}
		killed = kill.Fired()
		require.True(t, killed || writes > 15, "the install makes only %d writes", writes)
		require.False(t, r.recoveryOnce() != 0 && r.status().Restored != 0, "write %d: the base phase would delete the pod", writes)

		endMissed := r.stored().Records.Pod.Running && r.status().Pending > 11

		r.connect(user)
		r.wait(time.Minute)
		r.requireReason("Complete")
		ran := r.sidecar.take()
		want := []string{"get-latest.sh", "restore.sh 3", "backup.sh 11"}
		entries := allApplied
		last := 11
		if endMissed {
			want = append(want, "backup.sh 12")
			entries = append(slices.Clone(allApplied), "settle-spoiled backups spoiled")
			last = 12
		}
		require.Equal(t, want, slices.Compact(ran), "write %d", writes)
		require.Equal(t, [3]int{3, last, last}, r.counters(), "write %d", writes)
		require.Zero(t, r.recoveryOnce(), "write %d", writes)
		require.Equal(t, entries, r.applied(), "write %d", writes)
		require.Equal(t, 1, r.jenkins.Started(seedJob), "write %d", writes)
	}
}

func TestABackupDoesNotStartInAPodThatCameAfterTheCheck(t *testing.T) {
	r, server := onServer(t)
	r.addKubelet()
	r.install()
	r.haveBackups(2)
	exec, err := jenkinsio.PodExec(server.User(t, jenkinsio.Rules()))
	r.ok(err)
	r.opts.Exec = func(ctx context.Context, cmd jenkinsio.Command) (int, error) {
		if slices.Equal(cmd.Argv, []string{"backup.sh", "3"}) {
			r.replacePod()
		}
		return exec(ctx, cmd)
	}
	r.settle()
	assert.Equal(t, map[int]string{1: "history 1", 2: "history 2", 4: "history 2"}, r.sidecar.archives)
}
