package burrito_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/statemachine/adapter/untyped"
	"github.com/settle/settle/terraform/burrito"
)

// This file plays the rest of Burrito on the simulator.

// runController is Burrito's run controller with its runner.
type runController struct {
	client.Client
	store *summaries
	quirks
}

// quirks are the ways in which a real installation differs from a perfect one.
type quirks struct {
	// zone is the runner's. Nil means UTC.
	zone *time.Location
	// noReport lets runs succeed without a report, and failAfter lets them fail after that many retries.
	noReport  bool
	failAfter int
	// deletesRuns removes each run before it starts, as a clean-up job might.
	deletesRuns bool
	// keepsLock fails to remove the Lease. Burrito finishes the run all the same.
	keepsLock bool
}

// forkBranch is in no repository, so the datastore never gets its code.
const forkBranch = "fork"

func (s *simulation) addRunController(mgr manager.Manager) error {
	return (&runController{store: &s.store}).addTo(mgr)
}

func (r *runController) addTo(mgr manager.Manager) error {
	r.Client = mgr.GetClient()
	return builder.ControllerManagedBy(mgr).Named("run").
		For(untyped.Object(runKind), builder.WithPredicates(predicate.GenerationChangedPredicate{})).Complete(r)
}

// Reconcile takes one step a second, in Burrito's order: lock, report, unlock, finish. The pauses are
// shorter than a watch may lag. As in Burrito, a run that finds the lock taken starts all the same,
// and one without code gets neither a state nor the lock.
func (r *runController) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	run, owner := untyped.Object(runKind), untyped.Object(layerKind)
	if err := r.Get(ctx, req.NamespacedName, run); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if err := r.Get(ctx, client.ObjectKey{Namespace: req.Namespace, Name: field(run, "spec", "layer", "name")}, owner); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	lock := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{
		Namespace: req.Namespace, Name: lockOf(owner),
		OwnerReferences: []metav1.OwnerReference{{APIVersion: run.GetAPIVersion(), Kind: run.GetKind(), Name: run.GetName(), UID: run.GetUID()}},
	}}

	var err error
	switch state := field(run, "status", "state"); {
	case field(owner, "spec", "branch") == forkBranch:
		return reconcile.Result{}, nil
	case r.deletesRuns:
		err = r.Delete(ctx, run)
	case state == "":
		err = errors.Join(client.IgnoreAlreadyExists(r.Create(ctx, lock)), setRunState(ctx, r, run, "Initial", 0))
	case state == "Initial":
		err = r.execute(ctx, run, lock)
	case state == "Running" && r.failAfter > 0:
		err = setRunState(ctx, r, run, "Failed", r.failAfter)
	case state == "Running":
		succeeded := conditions.True("HasSucceeded", "HasSucceeded", "")
		succeeded.LastTransitionTime = metav1.Now()
		err = r.Status().Patch(ctx, run, mergePatch(notes{"status": notes{"state": "Succeeded", "conditions": []any{succeeded}}}))
	default:
		return reconcile.Result{}, nil
	}
	return reconcile.Result{RequeueAfter: time.Second}, client.IgnoreNotFound(err)
}

func (r *runController) execute(ctx context.Context, run object, lock client.Object) error {
	r.store.put(run.GetName()+"/0", summaryOf(run))
	if !r.noReport && r.failAfter == 0 {
		if err := report(ctx, r, run, time.Now().In(cmp.Or(r.zone, time.UTC))); err != nil {
			return err
		}
	}
	if !r.keepsLock {
		if err := client.IgnoreNotFound(r.Delete(ctx, lock)); err != nil {
			return err
		}
	}
	return setRunState(ctx, r, run, "Running", 0)
}

func lockOf(layer object) string {
	return burrito.LockName(burrito.Directory{
		Repository: field(layer, "spec", "repository", "name"), RepositoryNamespace: layer.GetNamespace(), Path: field(layer, "spec", "path"),
	})
}

// deletingCommit is the only one whose plan deletes something.
const deletingCommit = "c2"

func summaryOf(run object) string {
	switch {
	case field(run, "spec", "action") == "apply":
		return "Apply Successful"
	case field(run, "spec", "layer", "revision") == deletingCommit:
		return destructive
	}
	return harmless
}

// ServeHTTP answers as Burrito's datastore does.
func (s *summaries) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	query := req.URL.Query()
	text, err := s.Summary(req.Context(), client.ObjectKey{}, query.Get("run"), query.Get("attempt"))
	if err != nil {
		http.NotFound(w, req)
		return
	}
	_, _ = io.WriteString(w, text)
}

// The properties.
const (
	oneRun      = "one run at a time"
	oneApply    = "never a second apply of a plan"
	onlyAllowed = "no apply that is not allowed"
	onlyNeeded  = "no plan that nothing calls for"
	allDone     = "all due work is done"
)

type properties = map[string]func(context.Context, client.Reader) error

// ledger judges each run at the moment when it is created, and remembers it after it is deleted.
type ledger struct {
	// runs is in order of creation.
	runs   []object
	seen   map[string]bool
	broken map[string]error
}

// always returns the properties. Only one of them reads the cluster, which is the dear part, so the
// others may report a write later.
func (l *ledger) always() properties {
	l.seen, l.broken = map[string]bool{}, map[string]error{}
	all := properties{}
	for _, name := range []string{oneApply, onlyAllowed, onlyNeeded} {
		all[name] = func(context.Context, client.Reader) error { return l.broken[name] }
	}
	all[oneRun] = func(ctx context.Context, r client.Reader) error {
		if err := l.update(ctx, r); err != nil {
			return err
		}
		return l.broken[oneRun]
	}
	return all
}

func (l *ledger) update(ctx context.Context, r client.Reader) error {
	all, unfinished, err := listRuns(ctx, r, simulated)
	if err != nil {
		return err
	}
	for _, run := range all {
		if l.seen[string(run.GetUID())] {
			continue
		}
		l.seen[string(run.GetUID())] = true
		for _, other := range unfinished {
			if other == run {
				continue
			}
			// Burrito starts no run whose layer is gone.
			exists, err := adapter.Get(ctx, r, simulated, field(other, "spec", "layer", "name"), untyped.Object(layerKind))
			if err != nil {
				return err
			}
			if exists {
				l.broken[oneRun] = fmt.Errorf("%s is created while %s is unfinished", run.GetName(), other.GetName())
			}
		}
		if err := l.judge(ctx, r, run); client.IgnoreNotFound(err) != nil {
			return err
		}
		l.runs = append(l.runs, run)
	}
	return nil
}

func (l *ledger) judge(ctx context.Context, r client.Reader, run object) error {
	owner, repository := untyped.Object(layerKind), untyped.Object(repositoryKind)
	if err := r.Get(ctx, client.ObjectKey{Namespace: simulated, Name: field(run, "spec", "layer", "name")}, owner); err != nil {
		return err
	}
	if err := r.Get(ctx, client.ObjectKey{Namespace: simulated, Name: "infra"}, repository); err != nil {
		return err
	}
	notes, revision := owner.GetAnnotations(), field(run, "spec", "layer", "revision")
	if field(run, "spec", "action") == "plan" {
		if _, requested := notes[syncNow]; !requested && notes[runner+"plan-commit"] == revision {
			l.broken[onlyNeeded] = fmt.Errorf("%s plans %s again", run.GetName(), revision)
		}
		return nil
	}

	plan := field(run, "spec", "artifact", "run")
	for _, earlier := range l.runs {
		if field(earlier, "spec", "artifact", "run") == plan {
			l.broken[oneApply] = fmt.Errorf("%s and %s both apply %s", earlier.GetName(), run.GetName(), plan)
		}
	}
	approved := notes[approve] == "sum-"+plan
	automatic := hasAutoApply(owner) || hasAutoApply(repository)
	if !approved && (!automatic || revision == deletingCommit) {
		l.broken[onlyAllowed] = fmt.Errorf("%s applies %s without an approval", run.GetName(), revision)
	}
	return nil
}

func hasAutoApply(obj object) bool {
	var spec struct {
		RemediationStrategy struct {
			AutoApply bool `json:"autoApply"`
		} `json:"remediationStrategy"`
	}
	return untyped.Decode(obj, "spec", &spec) == nil && spec.RemediationStrategy.AutoApply
}

// count returns how many runs with the action there have been.
func (l *ledger) count(action string) (n int) {
	for _, run := range l.runs {
		if field(run, "spec", "action") == action {
			n++
		}
	}
	return n
}
