package automation_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settle/settle/automation"
	"github.com/settle/settle/internal/fullsearch"
	"github.com/settle/settle/requeue"
	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/explore"
)

var (
	defaults  automation.Options
	onceArmed = paModel{mode: automation.ModeOnce}
	disabled  = paModel{mode: automation.ModeDisabled}
)

func events(delay uint8) paModel { return paModel{mode: automation.ModeEveryEvent, delay: delay} }

// unreported leaves out the stored state and conditions, which no launch depends on and which
// multiply the states of two replicas.
func unreported(m model) model {
	return edited(m, func(_ automation.Input, d *statemachine.Decision) { d.State, d.Conditions, d.Events = "", nil, nil })
}

// violated starts the model with the clusters violating.
func violated(m model, clusters ...int) model {
	for _, cluster := range clusters {
		flip(cluster, 1).Do(&m.World)
	}
	return m
}

func edited(m model, edit func(automation.Input, *statemachine.Decision)) model {
	decide := m.Machine.Decide
	m.Machine.Decide = func(in automation.Input) statemachine.Decision {
		d := decide(in)
		edit(in, &d)
		return d
	}
	return m
}

func TestExplore(t *testing.T) {
	// These faults must not lose the outcome of a write.
	interruptions := explore.Budget{Stops: 1, FailedReads: fullsearch.Pick(1, 2), FailedWrites: fullsearch.Pick(0, 1)}
	t.Parallel()
	keepSpec := automation.Options{KeepSpec: true}
	kept := paModel{mode: automation.ModeOnce, generation: 1}
	type budget = explore.Budget
	models := []model{
		unreported(newModel(defaults, events(1), budget{Crashes: 1}, flip(0, 3), flip(1, 1))),
		newModel(keepSpec, kept, budget{LostReplies: 1}, flip(0, 1), rearm(true), deleteJobs(1)),
		newModel(defaults, disabled, budget{StaleReads: 1}, requestRerun(2), deleteAutomation),
		unreported(newModel(defaults, onceArmed, budget{Replicas: 2}, flip(0, 1), deleteJobs(1))),
	}
	if fullsearch.Enabled() {
		faults := budget{Crashes: 1, StaleReads: 1, LostReplies: 1, FailedWrites: 1}
		pair := budget{Replicas: 2, Crashes: 1, StaleReads: 1}
		models = []model{
			unreported(newModel(defaults, events(1), budget{Crashes: 1, StaleReads: 1}, flip(0, 3), flip(1, 1), deleteJobs(1))),
			unreported(newModel(defaults, events(0), budget{Crashes: 1, StaleReads: 1}, flip(0, 3), flip(1, 1), deleteJobs(1))),
			newModel(defaults, events(2), budget{LostReplies: 1, FailedWrites: 1}, flip(0, 3)),
			unreported(newModel(defaults, onceArmed, faults, flip(0, 2), rearm(false), deleteJobs(1))),
			unreported(newModel(keepSpec, kept, faults, flip(0, 1), rearm(true), deleteJobs(1))),
			unreported(newModel(defaults, disabled, faults, requestRerun(2), deleteJobs(1), deleteAutomation)),
			newModel(defaults, onceArmed, budget{Crashes: 1, FailedReads: 1}, flip(0, 1), requestRerun(1)),
			unreported(newModel(defaults, onceArmed, pair, flip(0, 1), deleteJobs(1))),
			unreported(newModel(defaults, disabled, budget{Replicas: 2, Crashes: 1}, requestRerun(2), deleteJobs(1))),
			unreported(newModel(defaults, events(1), budget{Replicas: 2}, flip(0, 3), deleteJobs(1))),
			unreported(violated(newModel(defaults, events(1), budget{Replicas: 2, Crashes: 1}, flip(1, 1), deleteJobs(1)), 0)),
			unreported(violated(newModel(defaults, events(1), pair, flip(1, 1), deleteJobs(1)), 0, 1)),
		}
	}
	models = append(models, newModel(defaults, onceArmed, interruptions, flip(0, 1), requestRerun(1)))
	for _, m := range models {
		explore.Check(t, m)
	}
}

// rewritten changes each action of the machine that is a T.
func rewritten[T statemachine.Action](m model, rewrite func(T) T) model {
	return edited(m, func(_ automation.Input, d *statemachine.Decision) {
		for i, a := range d.Actions {
			if a, ok := a.(T); ok {
				d.Actions[i] = rewrite(a)
			}
		}
	})
}

// seeing changes what the machine is shown.
func seeing(m model, distort func(*world)) model {
	m.Observe = func(w world) automation.Observed {
		distort(&w)
		return w.observe()
	}
	return m
}

// confirm is the query by which a mutant reads past the caches itself.
type confirm struct{}

func (confirm) String() string { return "read past the caches" }
func (confirm) ReadOnly()      {}

// confirming makes the machine confirm its first decision by a query, in which it reads the policy
// afresh or not.
func confirming(m model, policy bool) model {
	decide := m.Machine.Decide
	m.Machine.TrustCache = true
	m.Machine.Decide = func(in automation.Input) statemachine.Decision {
		live, asked, _ := statemachine.Answer[automation.Observed](in.Outcomes, confirm{})
		if !asked {
			return statemachine.Decision{Actions: []statemachine.Action{confirm{}}}
		}
		wrote := slices.ContainsFunc(in.Outcomes, func(o statemachine.Outcome) bool {
			_, query := o.Action.(statemachine.Query)
			return !query
		})
		if !wrote {
			if !policy {
				live.Policy = in.Observed.Policy
			}
			in.Observed = live
		}
		return decide(in)
	}
	m.Do = func(w *world, a statemachine.Action) (any, error) {
		if a == (confirm{}) {
			return w.observe(), nil
		}
		return w.do(a)
	}
	return m
}

func TestExploreCatchesMutants(t *testing.T) {
	t.Parallel()
	small := func(pa paModel, budget explore.Budget, steps ...explore.Step[world]) model {
		return unreported(newModel(defaults, pa, budget, steps...))
	}
	var none explore.Budget
	restarted := small(events(0), explore.Budget{Crashes: 1, Rewinds: 1}, flip(0, 1))
	for _, tt := range []struct {
		name, breaks string
		model        model
	}{
		{"no hold", noDuplicate, rewritten(small(onceArmed, none, flip(0, 1), deleteJobs(1)), func(a automation.Launch) automation.Launch {
			a.Job.Finalizers = nil
			return a
		})},
		{"no wait before the release", noDuplicate, seeing(small(onceArmed, explore.Budget{Replicas: 2}, flip(0, 1), deleteJobs(1)), func(w *world) {
			w.pa.launches[once].held = false
		})},
		{"the policy from the cache", noDuplicate, confirming(restarted, false)},
		{"the policy past the cache", "", confirming(restarted, true)},
		{"no delay", delayKept, seeing(small(events(1), none, flip(0, 3)), func(w *world) { w.pa.delay = 0 })},
		{"any commit spends a rerun", spentIsServed, rewritten(small(onceArmed, none, flip(0, 1), requestRerun(1)), func(a automation.Commit) automation.Commit {
			a.ClearRerun = true
			return a
		})},
		{"entries from the present violations", noLoss, seeing(small(events(0), none, flip(0, 1), flip(1, 1)), func(w *world) {
			w.jobs[everyEvent][0].targets[1] = w.policy.violating[1]
		})},
		{"no timer for a delay", recoveryRecorded, withoutTimers(small(events(2), none, flip(0, 2)), "end of a cluster's delay")},
		{"no timer for a hold", allReleased, withoutTimers(small(disabled, none, requestRerun(1)), "end of a job's hold")},
	} {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			_, err := explore.Search(tt.model)
			if tt.breaks == "" {
				require.NoError(t, err)
				return
			}
			var violation *explore.Violation
			require.ErrorAs(t, err, &violation)
			require.Equal(t, tt.breaks, violation.Property, "%v", violation)
		})
	}
}

func withoutTimers(m model, reason string) model {
	return edited(m, func(_ automation.Input, d *statemachine.Decision) {
		if d.Result.Reason == reason {
			d.Result = requeue.Result{}
		}
	})
}
