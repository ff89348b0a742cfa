package jenkinsio_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle/hack/simrig"
	"github.com/settle/settle/jenkins/internal/jenkinstest"
	"github.com/settle/settle/jenkins/jenkinsio"
	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/statemachine/simtest"
)

// What the manual promises, as far as Jenkins and the backup container can see it.
const (
	notOverwritten = "a counted archive is never overwritten"
	notTooEarly    = "no backup is asked of a pod that was not restored"
	notRestoredBad = "no archive of an empty Jenkins is restored"
	seedsWait      = "no seed starts before the restore"
	agentFirst     = "no seed starts before its agent has connected"
	runsOnce       = "a script or seed runs again on its pod only after a crash or a lost answer"
)

// archive is a backup. A home that was never restored has no history in it.
type archive struct {
	history string
	pod     types.UID
	// farewell means that the base phase took it.
	farewell bool
}

// home is what one pod holds.
type home struct {
	pod     types.UID
	running bool
	// onDisk is the history that the restore has copied, and loaded the one that Jenkins has read.
	onDisk, loaded string
	// runs counts how often each script or seed has run.
	runs map[string]int
}

// world is one history's Jenkins and backup container. As in a real cluster, a request goes to whichever pod has the
// name when it arrives.
type world struct {
	jenkins  *jenkinstest.Server
	opts     jenkinsio.Options
	promises simrig.Promises
	// doubts are about requests to Jenkins, and commandDoubts about commands in the pod.
	doubts, commandDoubts simrig.Doubts
	// mistakes turns one command into another on its way, as a binding with a bug would send it.
	mistakes      map[string]string
	agentIsBroken bool

	mu       sync.Mutex
	home     home
	archives map[int]archive
	// commands lists those that have arrived, as paths.
	commands []string
	// counted is the highest lastBackup that the status has shown.
	counted int
	// passedOver holds the numbers below that which it has never shown.
	passedOver map[int]bool
	// agentLogin is the secret that the agent's newest pod has started with.
	agentLogin string
}

func newWorld() *world {
	w := &world{jenkins: jenkinstest.NewHandler(), archives: map[int]archive{}, passedOver: map[int]bool{}}
	w.jenkins.AddToken("operator", apiToken)
	w.jenkins.Mount(mountPath, map[string][]byte{"pw": []byte(planted)})
	w.jenkins.OnCall(w.onCall)
	// The base phase leaves Jenkins no executor of its own.
	w.jenkins.OnBuild(func(string, int) jenkinstest.BuildState {
		if w.agentIsConnected() {
			return jenkinstest.Success
		}
		return jenkinstest.Queued
	})
	return w
}

func (w *world) locked(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
}

func (w *world) setup(mgr manager.Manager) error {
	w.doubts.Started()
	w.commandDoubts.Started()
	opts := w.opts
	opts.Transport = w.doubts.Watching(simtest.Outside(mgr, "Jenkins", http.HandlerFunc(w.serveJenkins)))
	opts.Exec = execThrough(w.commandDoubts.Watching(simtest.Outside(mgr, "the backup container", http.HandlerFunc(w.serveCommand))))
	return jenkinsio.Setup(context.Background(), mgr, opts)
}

func (w *world) pods(pod *corev1.Pod) simtest.Pod {
	if pod.Name != "jenkins-ci" {
		return simtest.Pod{NeverReady: w.agentIsBroken, Run: func(ctx context.Context, c client.Client) error { return w.startAgent(ctx, c, pod) }}
	}
	w.jenkins.SetMode(jenkinstest.Starting)
	w.jenkins.Replace()
	w.locked(func() { w.home = home{pod: pod.UID, runs: map[string]int{}} })
	return simtest.Pod{StartsAfter: 5 * time.Second, Run: func(context.Context, client.Client) error {
		w.locked(func() { w.home.running = true })
		w.jenkins.SetMode(jenkinstest.Up)
		return nil
	}}
}

// startAgent reads the login as the kubelet would.
func (w *world) startAgent(ctx context.Context, from client.Reader, pod *corev1.Pod) error {
	for _, env := range pod.Spec.Containers[0].Env {
		if env.Name != "JENKINS_SECRET" || env.ValueFrom == nil {
			continue
		}
		var secret corev1.Secret
		ref := env.ValueFrom.SecretKeyRef
		if err := from.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: ref.Name}, &secret); err != nil {
			return err
		}
		w.locked(func() { w.agentLogin = string(secret.Data[ref.Key]) })
	}
	return nil
}

func (w *world) agentIsConnected() (connected bool) {
	secret := w.jenkins.Node(agentNode).Secret
	w.locked(func() { connected = secret != "" && secret == w.agentLogin })
	return connected
}

// checkNoAgent fails if any part of the agent is left.
func (w *world) checkNoAgent(ctx context.Context, from client.Reader) error {
	if w.jenkins.Node(agentNode).Name != "" {
		return errors.New("Jenkins still has the node")
	}
	for _, obj := range []client.Object{&appsv1.Deployment{}, &corev1.Secret{}} {
		found, err := adapter.Get(ctx, from, simulated, agentName, obj)
		if found || err != nil {
			return errors.Join(fmt.Errorf("the %T may be left", obj), err)
		}
	}
	return nil
}

// restored reports whether the pod has its history, or there is none to have.
func (w *world) restored() bool { return w.home.loaded != "" || len(w.archives) == 0 }

func (w *world) ran(what string) {
	w.home.runs[what]++
	w.promises.Check(runsOnce, w.home.runs[what] <= 1+w.doubts.Count(), "%s has run %d times", what, w.home.runs[what])
}

func (w *world) onCall(call jenkinstest.Call) (reply jenkinstest.Reply) {
	w.locked(func() {
		switch {
		case call.Kind == jenkinstest.Reload:
			w.home.loaded = w.home.onDisk
		case call.Text != "" && !call.Unmounted:
			w.ran(call.Text)
		}
	})
	return reply
}

func (w *world) serveJenkins(reply http.ResponseWriter, req *http.Request) {
	before := w.jenkins.Started(seedJob)
	w.jenkins.ServeHTTP(reply, req)
	if w.jenkins.Started(seedJob) == before {
		return
	}
	definitions := w.jenkins.Calls(jenkinstest.Seed)
	w.promises.Check(agentFirst, w.agentIsConnected(), "it has not")
	w.locked(func() {
		w.promises.Check(seedsWait, w.restored(), "the pod has no history yet")
		w.ran("the seed at " + definitions[len(definitions)-1].Seed.Branch)
	})
}

// execThrough sends each command as a request, so that it meets the simulator's faults.
func execThrough(transport http.RoundTripper) jenkinsio.Exec {
	return func(ctx context.Context, cmd jenkinsio.Command) (int, error) {
		at := url.URL{Scheme: "http", Host: "pod.invalid", Path: "/" + strings.Join(cmd.Argv, "/")}
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, at.String(), nil)
		if err != nil {
			return 0, err
		}
		resp, err := transport.RoundTrip(req)
		if err != nil {
			return 0, err
		}
		defer resp.Body.Close()
		switch resp.StatusCode {
		case http.StatusOK:
			_, err = io.Copy(cmd.Stdout, resp.Body)
			return 0, err
		case http.StatusNotFound:
			return 1, nil
		}
		return 0, fmt.Errorf("exec: %s", resp.Status)
	}
}

func (w *world) serveCommand(reply http.ResponseWriter, req *http.Request) {
	path := cmp.Or(w.mistakes[req.URL.Path], req.URL.Path)
	command, argument, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	n, _ := strconv.Atoi(argument)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.commands = append(w.commands, req.URL.Path)
	old, exists := w.archives[n]
	switch {
	case !w.home.running:
		reply.WriteHeader(http.StatusBadGateway)
	case command == "get-latest.sh":
		fmt.Fprintln(reply, slices.Max(append(slices.Collect(maps.Keys(w.archives)), -1)))
	case command == "backup.sh":
		w.promises.Check(notTooEarly, w.restored(), "backup %d is of an empty Jenkins", n)
		// A base phase with a stale cache may take the number of a command that is on its way.
		counted := n <= w.counted && !w.passedOver[n]
		w.promises.Check(notOverwritten, !exists || !counted || old.farewell, "archive %d is written again", n)
		w.archives[n] = archive{history: w.home.loaded, pod: w.home.pod}
	case command == "restore.sh" && exists:
		w.promises.Check(notRestoredBad, old.history != "", "archive %d is empty", n)
		w.home.onDisk = old.history
	default:
		http.NotFound(reply, req)
	}
}
