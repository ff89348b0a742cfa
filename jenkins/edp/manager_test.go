package edp_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/internal/testenv"
	"github.com/settle/settle/jenkins/edp"
	"github.com/settle/settle/jenkins/internal/jenkinstest"
	"github.com/settle/settle/jenkins/lifecycle"
	"github.com/settle/settle/requeue"
)

// run starts a manager. Unless the test has set the pace, only events start a pass.
func (r *rig) run(workers int, more ...string) (stop func()) {
	if r.opts.Machine == (lifecycle.Options{}) {
		r.opts.Machine = lifecycle.Options{Interval: time.Hour, Wait: time.Hour, Backoff: requeue.Backoff{Base: time.Hour}}
	}
	cfg, tap := testenv.NewTap(r.server.User(r.T, edp.Rules()))
	r.tap = tap
	return testenv.StartManager(r.T, cfg, manager.Options{Controller: config.Controller{MaxConcurrentReconciles: workers}},
		func(mgr manager.Manager) error { return edp.Setup(r.Context(), mgr, r.opts) }, append(more, r.ns)...)
}

func (r *rig) until(what string, holds func() bool) {
	r.Helper()
	testenv.Eventually(r.T, func() error {
		if holds() {
			return nil
		}
		return fmt.Errorf("waiting for %s; Ready is %+v", what, r.condition(conditions.Ready))
	})
}

func (r *rig) untilReason(reason string) {
	r.Helper()
	r.until(reason, func() bool { return r.condition(conditions.Ready).Reason == reason })
}

func TestChangesStartAPassAtOnce(t *testing.T) {
	r := newRig(t)
	r.opts.Env.Events = nil // the manager's recorder, which needs its permission
	r.jenkins.SetPassword("admin", "other")
	r.run(1)
	r.create(resource(r.ns, "no address"), deployment(r.ns))
	r.untilReason("DeploymentNotReady")

	require.NoError(t, setAvailable(t.Context(), r.admin, r.ns, 1))
	r.untilReason("InvalidURL")

	r.patch(`{"spec":{"restAPIUrl":"` + r.jenkins.URL + `"}}`)
	r.untilReason("JenkinsUnauthorized")

	require.NoError(t, r.admin.Update(t.Context(), login(r.ns, passwordName, "other")))
	r.untilReason("Available")

	require.NoError(t, r.admin.Delete(t.Context(), r.secret(tokenName)))
	r.until("a second token", func() bool { return len(r.jenkins.Minted()) == 2 && r.status().Available })

	r.patchStatus(`{"status":"failed"}`)
	r.until("ready", func() bool { return r.status().Status == "ready" })
}

func TestThePeriodicPassCostsNoRequest(t *testing.T) {
	r := newRig(t)
	r.install()
	var calls atomic.Int32
	r.opts.Integrate = counted(&calls, func(int32) (lifecycle.Report, error) { return lifecycle.Report{}, nil })
	r.opts.Machine.Interval = time.Second
	events := len(r.events.All())
	r.clock.Step(time.Hour)
	stop := r.run(1)
	r.until("three passes", func() bool { return calls.Load() >= 3 })
	stop()
	for _, request := range r.tap.Requests() {
		assert.Equal(t, "list", request.Verb, "only the informers may ask: %s", request)
	}
	assert.LessOrEqual(t, len(r.tap.Requests()), 4)
	assert.Len(t, r.events.All(), events)
}

// fence returns when the one worker has dealt with every event of a Jenkins resource so far.
func (r *rig) fence(name string) {
	other := resource(r.ns, "")
	other.SetName(name)
	r.create(other)
	r.until("the fence", func() bool {
		return r.admin.Get(r.Context(), client.ObjectKey{Namespace: r.ns, Name: name + "-admin-password"}, login("", "", "")) == nil
	})
}

func TestOurOwnWritesDoNotCallAPortAgain(t *testing.T) {
	for name, answer := range map[string]func(int32) (lifecycle.Report, error){
		"errors": func(n int32) (lifecycle.Report, error) { return lifecycle.Report{}, errors.New(fmt.Sprint(n)) },
		"messages": func(n int32) (lifecycle.Report, error) {
			return lifecycle.Report{Unfinished: true, Message: fmt.Sprint(n)}, nil
		},
		"lists": func(n int32) (lifecycle.Report, error) { return lifecycle.Report{Agents: []string{fmt.Sprint(n)}}, nil },
	} {
		t.Run("with changing "+name, func(t *testing.T) {
			r := newRig(t)
			r.install()
			var (
				calls atomic.Int32
				armed atomic.Bool
			)
			r.opts.Expose = func(ctx context.Context, j edp.Jenkins) (lifecycle.Report, error) {
				if armed.Load() {
					return answer(calls.Add(1))
				}
				return edp.ReadLists(ctx, j)
			}
			// Let the events of the start go by first.
			asked := len(r.jenkins.Calls())
			r.run(1)
			r.until("a first pass", func() bool { return len(r.jenkins.Calls()) > asked })
			r.fence("first")
			armed.Store(true)
			r.patch(`{"spec":{"basePath":"x"}}`)
			r.until("the pass", func() bool { return r.condition(conditions.Ready).ObservedGeneration == 2 })
			r.fence("second")
			assert.EqualValues(t, 1, calls.Load())
		})
	}
}

func TestEachJenkinsHasItsOwnClient(t *testing.T) {
	a := newRig(t)
	b := *a
	b.ns, b.jenkins = a.server.Namespace(t), newJenkins(t, jenkinstest.Options{})
	b.jenkins.SetLabels("only-b")
	b.jenkins.SetPassword("admin", "only-b")
	b.create(login(b.ns, passwordName, "only-b"))
	a.deploy()
	b.deploy()
	a.run(2, b.ns)
	for _, r := range []*rig{a, &b} {
		r.untilReason("Available")
		assert.Equal(t, []string{r.password(tokenName)}, r.jenkins.Minted())
	}
	assert.Equal(t, installed().Slaves, a.status().Slaves)
	assert.Equal(t, []map[string]string{{"name": "only-b"}}, b.status().Slaves)
}

func TestPortsCanReplaceTheDeploymentAndTheIngress(t *testing.T) {
	r := newRig(t)
	r.opts.Workload = func(context.Context, client.Reader, client.ObjectKey) (lifecycle.Workload, error) {
		return lifecycle.Workload{Exists: true, Total: 1, Updated: 1, Available: 1}, nil
	}
	r.opts.Route = func(context.Context, client.Reader, client.ObjectKey) (lifecycle.Route, error) {
		return lifecycle.Route{Exists: true, PlainHTTP: true, Host: r.jenkins.URL[len("http://") : len(r.jenkins.URL)-len("/ci")], Path: "/ci/"}, nil
	}
	r.create(resource(r.ns, ""))
	r.run(1)
	r.untilReason("Available")
	for _, request := range append(r.tap.Requests(), r.tap.Background()...) {
		assert.NotContains(t, []string{"deployments", "ingresses"}, request.Resource)
	}
}
