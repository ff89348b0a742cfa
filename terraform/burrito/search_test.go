package burrito_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle/internal/testenv"
	"github.com/settle/settle/statemachine/adapter/untyped"
	"github.com/settle/settle/statemachine/simtest"
	"github.com/settle/settle/terraform/burrito"
	"github.com/settle/settle/terraform/layer"
)

// simulated is the namespace on the simulator.
const simulated = "default"

// simulation is what one history has outside the cluster.
type simulation struct {
	t      *testing.T
	store  summaries
	ledger ledger
	starts int
	// mutate, if set, breaks the controller.
	mutate mutation
}

type mutation func(manager.Manager, *burrito.Options) manager.Manager

// story fills in the steps of a scenario.
type story func(*simulation, *simtest.Scenario)

// effort is how hard a search tries.
type effort struct {
	faults []simtest.Fault
	seeds  int
}

var (
	restarts = []simtest.Fault{simtest.CrashBefore, simtest.CrashAfter, simtest.Stop}
	atWrites = []simtest.Fault{simtest.LostReply, simtest.LateWrite, simtest.CrashAfter}
)

func simulate(t *testing.T, tell story, e effort, mutate mutation) func() simtest.Scenario {
	files := testenv.CRDFiles(t, crds...)
	return func() simtest.Scenario {
		s := &simulation{t: t, mutate: mutate}
		scenario := simtest.Scenario{
			CRDs: files, Rules: burrito.Rules(), Setup: s.setup, Others: []func(manager.Manager) error{s.addRunController},
			Always: s.ledger.always(), Finally: properties{allDone: allApplied},
			HistoryKinds: []string{runKind.Kind}, Seeds: e.seeds, Patience: 10 * time.Minute,
		}
		tell(s, &scenario)
		scenario.SkipFaults = append(scenario.SkipFaults, simtest.FaultsExcept(e.faults...)...)
		return scenario
	}
}

func (s *simulation) setup(mgr manager.Manager) error {
	s.starts++
	datastore, err := burrito.NewDatastore(burrito.DatastoreOptions{URL: "http://datastore", Transport: simtest.Outside(mgr, "the datastore", &s.store)})
	if err != nil {
		return err
	}
	// Wait is beyond the patience, so that only a watch can end a wait.
	opts := burrito.Options{Datastore: datastore, Machine: layer.Options{Wait: 4 * time.Hour, NonDestructiveApply: true}}
	if s.mutate != nil {
		mgr = s.mutate(mgr, &opts)
	}
	return burrito.Setup(context.Background(), mgr, opts)
}

func (s *simulation) create(yamls ...string) simtest.Step {
	var objects []client.Object
	for _, yaml := range yamls {
		objects = append(objects, testenv.Object(s.t, simulated, yaml))
	}
	return simtest.Create(objects...)
}

func annotateStep(name string, n notes) simtest.Step {
	return simtest.Step{Name: name, Do: func(ctx context.Context, c client.Client) error {
		return annotate(ctx, c, simulated, "app", n)
	}}
}

func approveStep(commit string) simtest.Step {
	return simtest.Step{Name: "approve the plan", Do: func(ctx context.Context, c client.Client) error {
		app := untyped.Object(layerKind)
		if err := c.Get(ctx, client.ObjectKey{Namespace: simulated, Name: "app"}, app); err != nil {
			return err
		}
		if app.GetAnnotations()[runner+"plan-commit"] != commit {
			return errors.New("there is no plan of that commit yet")
		}
		return annotate(ctx, c, simulated, "app", notes{approve: app.GetAnnotations()[runner+"plan-sum"]})
	}}
}

// allApplied holds when each layer has applied a plan of its head, and says so.
func allApplied(ctx context.Context, r client.Reader) error {
	layers := untyped.List(layerKind)
	if err := r.List(ctx, layers); err != nil {
		return err
	}
	for _, l := range layers.Items {
		notes := l.GetAnnotations()
		_, requested := notes[syncNow]
		applied := notes[runner+"apply-commit"] == notes[branchCommit] && notes[runner+"apply-sum"] == notes[runner+"plan-sum"]
		if requested || !applied || field(&l, "status", "state") != "Idle" || field(&l, "status", "lastResult") != "Apply Successful" {
			return fmt.Errorf("%s has the annotations %v and the state %q", l.GetName(), notes, field(&l, "status", "state"))
		}
	}
	return nil
}

func aPlanAndItsApply(s *simulation, scenario *simtest.Scenario) {
	scenario.Steps = []simtest.Step{s.create(repositoryYAML(""), layerYAML("app", autoApply+", runHistoryPolicy: {runs: 1}"))}
}

func aHoldAndAnApproval(s *simulation, scenario *simtest.Scenario) {
	scenario.Steps = []simtest.Step{
		s.create(repositoryYAML(""), layerYAML("app", autoApply)),
		annotateStep("push a commit that deletes", notes{branchCommit: deletingCommit, relevantCommit: deletingCommit}),
		approveStep(deletingCommit),
	}
}

func aLockAndARepositoryThatChanges(s *simulation, scenario *simtest.Scenario) {
	lease := leaseYAML(lockOf(testenv.Object(s.t, simulated, layerYAML("app", ""))))
	scenario.Steps = []simtest.Step{
		s.create(lease, repositoryYAML(""), layerYAML("app", "")),
		simtest.Delete(testenv.Object(s.t, simulated, lease)),
		simtest.Edit("turn autoApply on", untyped.Named(repositoryKind, simulated, "infra"), func(repository object) {
			repository.Object["spec"].(notes)["remediationStrategy"] = notes{"autoApply": true}
		}),
	}
}

// twoLayersWithOneLock has both woken at the same moment, with a worker for each.
func twoLayersWithOneLock(s *simulation, scenario *simtest.Scenario) {
	lease := leaseYAML(lockOf(testenv.Object(s.t, simulated, layerYAML("app", ""))))
	scenario.Steps = []simtest.Step{
		s.create(lease, repositoryYAML(""), layerYAML("app", ""), layerYAML("copy", "")),
		simtest.Delete(testenv.Object(s.t, simulated, lease)),
	}
	scenario.Options.Controller.MaxConcurrentReconciles = 2
	scenario.Finally = properties{allDone: func(context.Context, client.Reader) error {
		if plans := s.ledger.count("plan"); plans != 2 {
			return fmt.Errorf("%d plans for two layers", plans)
		}
		return nil
	}}
	scenario.SkipFaults = []simtest.Fault{simtest.LateWrite}
}

// twoLayersAndALateCreate has no restart, after which a create that lands late could meet the other layer's run.
func twoLayersAndALateCreate(s *simulation, scenario *simtest.Scenario) {
	twoLayersWithOneLock(s, scenario)
	scenario.SkipFaults = simtest.FaultsExcept(simtest.LateWrite)
}

func syncSteps(s *simulation) []simtest.Step {
	return []simtest.Step{s.create(repositoryYAML(""), layerYAML("app", "")), annotateStep("request a sync", notes{syncNow: "true"})}
}

// requestAnswered holds when the request has gone, and has had one plan, or one more for each restart.
func (s *simulation) requestAnswered(ctx context.Context, r client.Reader) error {
	app := untyped.Object(layerKind)
	if err := r.Get(ctx, client.ObjectKey{Namespace: simulated, Name: "app"}, app); err != nil {
		return err
	}
	_, requested := app.GetAnnotations()[syncNow]
	if plans := s.ledger.count("plan"); requested || plans < 2 || plans > 1+s.starts {
		return fmt.Errorf("%d plans after %d starts; the request is still there: %t", plans, s.starts, requested)
	}
	return nil
}

func aSyncRequest(s *simulation, scenario *simtest.Scenario) {
	scenario.Steps, scenario.Finally = syncSteps(s), properties{allDone: s.requestAnswered}
	// A request that comes before the first plan exists is rightly answered by that plan.
	scenario.SkipFaults = append(slices.Clone(restarts), simtest.EarlyStep)
	scenario.Seeds = -1 // Two failed removals in a row cost a second plan, as a restart does.
}

// A restart between a requested plan's creation and the request's removal costs a second plan, as the
// manual says. The property counts the plans in place of the built-in checks.
func aSyncRequestAndRestarts(s *simulation, scenario *simtest.Scenario) {
	scenario.Steps, scenario.Finally = syncSteps(s), properties{allDone: s.requestAnswered}
	scenario.SkipFaults = simtest.FaultsExcept(restarts...)
	scenario.Ignore = []simtest.Ignore{
		{Check: "once", Kind: runKind.Kind},
		{Check: "same-end", Kind: runKind.Kind},
		{Check: "same-end", Kind: layerKind.Kind, Field: "status.latestRuns"},
	}
}

var stories = []struct {
	name string
	tell story
}{
	{"a plan and its apply", aPlanAndItsApply},
	{"a hold and an approval", aHoldAndAnApproval},
	{"a lock and a repository that changes", aLockAndARepositoryThatChanges},
	{"two layers with one lock", twoLayersWithOneLock},
	{"two layers and a late create", twoLayersAndALateCreate},
	{"a sync request", aSyncRequest},
	{"a sync request and restarts", aSyncRequestAndRestarts},
}

func TestSlowSearchOfAPlanAndItsApply(t *testing.T) {
	simtest.Check(t, simulate(t, aPlanAndItsApply, effort{append([]simtest.Fault{simtest.Lag}, atWrites...), 10}, nil))
}

func TestSlowSearch(t *testing.T) {
	for i, c := range stories {
		e := effort{atWrites, 5}
		if i == 0 {
			e = effort{simtest.FaultsExcept(), 20}
		}
		t.Run(c.name, func(t *testing.T) { simtest.Check(t, simulate(t, c.tell, e, nil)) })
	}
}

func TestCampaignSearch(t *testing.T) {
	testenv.OnlyInCampaign(t)
	for _, c := range stories {
		t.Run(c.name, func(t *testing.T) { simtest.Check(t, simulate(t, c.tell, effort{simtest.FaultsExcept(), 100}, nil)) })
	}
}

func TestSlowSearchWithVariations(t *testing.T) {
	varied := func(s *simulation, scenario *simtest.Scenario) {
		aPlanAndItsApply(s, scenario)
		scenario.Vary = true
	}
	simtest.Check(t, simulate(t, varied, effort{[]simtest.Fault{simtest.CrashAfter}, -1}, nil))
}
