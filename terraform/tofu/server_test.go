package tofu_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle/internal/testenv"
	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/terraform/tofu"
)

// managed returns a rig on the real server, with the primary "app", for tests that run a manager.
func managed(t *testing.T) *rig {
	testenv.Shared(t, crds...)
	r := newRig(t)
	r.opts.Env = adapter.Env{Events: r.events}
	r.opts.Machine.PollInterval = time.Second
	r.create(terraform(r.ns, "app", "repo", "upgradeOnInit: false, tfstate: {forceUnlock: auto}"))
	return r
}

// run starts a manager. With a match, it returns only once that request has killed it.
func (r *rig) run(kill ...testenv.Match) (tap *testenv.Tap, stop func()) {
	cfg, tap := testenv.NewTap(r.server.User(r, tofu.Rules()))
	var fault *testenv.Fault
	for _, m := range kill {
		fault = tap.Kill(m)
	}
	stop = testenv.StartManager(r, cfg, manager.Options{}, func(mgr manager.Manager) error { return tofu.Setup(r.Context(), mgr, r.opts) }, r.ns)
	if fault != nil {
		r.await("the kill", fault.Fired)
		stop()
	}
	return tap, stop
}

func (r *rig) await(what string, done func() bool) {
	r.Helper()
	testenv.Eventually(r, func() error {
		if !done() {
			return errors.New("still waiting for " + what)
		}
		return nil
	})
}

func (r *rig) awaitCopies(names ...string) {
	r.Helper()
	r.await(fmt.Sprint("the copies ", names), func() bool { return slices.Equal(r.copies(), names) })
}

// awaitPolls returns when a whole pass has begun and ended.
func (r *rig) awaitPolls() {
	r.Helper()
	target := r.host.count("pulls") + 2
	r.await("two polls", func() bool { return r.host.count("pulls") >= target })
}

func TestLifeOfAPullRequest(t *testing.T) {
	r := managed(t)
	app, repo := r.get("app"), r.get("repo")
	tap, _ := r.run()
	r.awaitCopies(plan7, source7)
	r.hold(plan7)

	r.awaitPolls()
	tap.Reset()
	events := r.events.All()
	r.awaitPolls()
	require.Empty(t, tap.Writes())
	require.Equal(t, events, r.events.All())

	r.host.setOpen()
	r.await("the deletion", func() bool { return r.get(plan7).GetDeletionTimestamp() != nil })
	r.awaitPolls()
	r.wantCopies(plan7, source7)
	r.release(plan7)
	r.awaitCopies()
	r.host.setOpen(7)
	r.awaitCopies(plan7, source7)

	require.Equal(t, repo, r.get("repo"))
	after := r.get("app")
	require.Equal(t, []any{app.Object["spec"], app.Object["status"], app.GetLabels(), app.GetFinalizers()},
		[]any{after.Object["spec"], after.Object["status"], after.GetLabels(), after.GetFinalizers()})
	r.delete("app")
	r.awaitCopies()
}

func TestKillBetweenTheCreatesAndBetweenTheDeletes(t *testing.T) {
	r := managed(t)
	r.run(testenv.Match{Verb: "create", Resource: "gitrepositories"})
	r.wantCopies(source7)
	_, stop := r.run()
	r.awaitCopies(plan7, source7)
	stop()

	r.delete("app")
	r.run(testenv.Match{Verb: "delete", Resource: "terraforms"})
	r.wantCopies(source7)
	r.run()
	r.awaitCopies()
}

func TestReplanSurvivesAKill(t *testing.T) {
	r := managed(t)
	r.host.say(7, "!replan")
	r.run(testenv.Match{Verb: "patch", Subresource: "status"})
	tap, stop := r.run()
	r.await("the request", func() bool { return r.get(plan7).GetAnnotations()["infra.weave.works/comment-id"] == "101" })
	stop()
	writes := slices.DeleteFunc(tap.Writes(), func(w testenv.Request) bool { return w.Name != plan7 })
	require.Equal(t, "[patch terraforms app-pr-7]", fmt.Sprint(writes), "the status was reset before the kill")
	require.Contains(t, fmt.Sprint(r.field(plan7, "metadata", "managedFields")), "manager:tf-controller")

	tap, _ = r.run()
	r.awaitPolls()
	require.False(t, slices.ContainsFunc(tap.Writes(), func(w testenv.Request) bool { return w.Name == plan7 }))
	require.Equal(t, 1, r.host.count("post 7"))
}
