package branchplan_test

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/settle/settle/internal/fullsearch"
	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/explore"
	"github.com/settle/settle/terraform/branchplan"
)

// slot is what lies under the name of one copy. Its content serves as its resource version.
type slot struct{ Exists, Foreign, Suspended, Terminating bool }

func (s slot) ours() bool { return s.Exists && !s.Foreign }

// world holds one primary and the pull requests 1 and 2.
type world struct {
	Gone, Suspended bool
	Open            [2]bool
	Sources, Plans  [2]slot
	TouchedForeign  bool
	ConfigGap       branchplan.ConfigGap
}

type model = explore.Model[world, branchplan.Observed, branchplan.Records]

func pull(i int) branchplan.PullRequest { return branchplan.PullRequest{Number: i + 1, Head: "fix"} }

func (s slot) dress(u *object) *object {
	u.SetResourceVersion(fmt.Sprint(s))
	if s.Foreign {
		u.SetLabels(nil)
		u.SetAnnotations(nil)
		unstructured.RemoveNestedField(u.Object, "spec", "sourceRef")
	}
	if s.Suspended {
		u.Object["spec"].(tree)["suspend"] = true
	}
	if s.Terminating {
		u.Object["metadata"].(tree)["deletionTimestamp"] = "2026-01-01T00:00:00Z"
	}
	return u
}

func (w world) observe() branchplan.Observed {
	p, s := primary(), source()
	o := branchplan.Observed{Primary: p, Source: s, Listed: w.ConfigGap == branchplan.ConfigGap{}, ConfigGap: w.ConfigGap}
	for i := range w.Open {
		if w.Sources[i].Exists {
			o.Sources = append(o.Sources, w.Sources[i].dress(must(branchplan.PlanSource(p, s, pull(i), branchplan.Options{}))))
		}
		if w.Plans[i].Exists {
			o.Terraforms = append(o.Terraforms, w.Plans[i].dress(must(branchplan.PlanObject(p, pull(i), branchplan.Options{}))))
		}
	}
	if w.Suspended {
		p.Object["spec"].(tree)["suspend"] = true
	}
	if w.Gone {
		delete(p.Object, "spec")
		o.Source = nil
	}
	return o
}

func (w *world) slot(kind, name string) *slot {
	i := must(strconv.Atoi(name[len(name)-1:])) - 1
	if kind == "Terraform" {
		return &w.Plans[i]
	}
	return &w.Sources[i]
}

func (w *world) do(action statemachine.Action) (any, error) {
	switch a := action.(type) {
	case branchplan.ListPullRequests:
		var list branchplan.PullRequests
		for i, open := range w.Open {
			if open {
				list.Items = append(list.Items, pull(i))
			}
		}
		return list, nil
	case branchplan.ListComments:
	case branchplan.Create:
		s := w.slot(a.Object.GetKind(), a.Object.GetName())
		if s.Exists {
			return nil, errors.New("already exists")
		}
		*s = slot{Exists: true, Suspended: at(a.Object, "spec", "suspend") == true}
	case branchplan.Update:
		s := w.slot(a.Object.GetKind(), a.Object.GetName())
		if a.Object.GetResourceVersion() != fmt.Sprint(*s) {
			return nil, statemachine.ErrConflict
		}
		s.Suspended, w.TouchedForeign = at(a.Object, "spec", "suspend") == true, w.TouchedForeign || s.Foreign
	case branchplan.Delete:
		s := w.slot(a.Kind, a.Object.Name)
		if s.Exists && a.ResourceVersion != fmt.Sprint(*s) {
			return nil, statemachine.ErrConflict
		}
		w.TouchedForeign = w.TouchedForeign || s.Foreign
		s.Terminating = s.Exists
		if a.Kind != "Terraform" {
			*s = slot{}
		}
	default:
		panic(action)
	}
	return nil, nil
}

const (
	outlives   = "a plan source outlives its plan object"
	untouched  = "nothing foreign is changed"
	noneLeft   = "no copy is left behind"
	allPlanned = "every open pull request is planned"
)

func each(holds func(w world, i int) bool) func(world) bool {
	return func(w world) bool { return holds(w, 0) && holds(w, 1) }
}

func toggle(i, times int) explore.Step[world] {
	return explore.Step[world]{Name: fmt.Sprintf("pull request %d opens or closes", i+1), Times: times, Do: func(w *world) { w.Open[i] = !w.Open[i] }}
}

var (
	deletePrimary = explore.Step[world]{Name: "the primary is deleted", Do: func(w *world) { w.Gone, w.Suspended = true, false }}
	suspend       = explore.Step[world]{Name: "the primary is suspended", Do: func(w *world) { w.Suspended = !w.Gone }}
	takePlanName  = explore.Step[world]{Name: "a user takes the plan object's name", Do: func(w *world) {
		if !w.Plans[0].Exists {
			w.Plans[0] = slot{Exists: true, Foreign: true}
		}
	}}
	takeSourceName = explore.Step[world]{Name: "a user takes the plan source's name", Do: func(w *world) {
		if !w.Sources[0].Exists {
			w.Sources[0] = slot{Exists: true, Foreign: true}
		}
	}}
)

func newModel(budget explore.Budget, steps ...explore.Step[world]) model {
	return model{
		Machine: must(branchplan.New(branchplan.Options{})),
		Observe: world.observe,
		Object: func(w world) explore.Object {
			if w.Gone {
				return explore.Object{Gone: true}
			}
			return explore.Object{UID: "app", Generation: 1}
		},
		Do: (*world).do,
		// The git host is no source: only the poll notices a change there.
		Sources: []explore.Source[world]{
			{Name: "primary", Copy: func(view *world, from world) { view.Gone, view.Suspended = from.Gone, from.Suspended }},
			{Name: "plan sources", Copy: func(view *world, from world) { view.Sources = from.Sources }},
			{Name: "plan objects", Copy: func(view *world, from world) { view.Plans = from.Plans }},
		},
		Steps: steps,
		Actors: []explore.Actor[world]{{Name: "tofu-controller removes its finalizer", Do: func(w *world) {
			for i, plan := range w.Plans {
				if plan.Terminating && !plan.Suspended && w.Sources[i].ours() {
					w.Plans[i] = slot{}
					return
				}
			}
		}}},
		Always: map[string]func(world) bool{
			outlives:  each(func(w world, i int) bool { return !w.Plans[i].ours() || w.Sources[i].ours() }),
			untouched: func(w world) bool { return !w.TouchedForeign },
		},
		Settles: map[string]func(world) bool{
			noneLeft: each(func(w world, i int) bool {
				return w.Open[i] && !w.Gone && !w.Plans[i].Foreign || !w.Plans[i].ours() && !w.Sources[i].ours()
			}),
			allPlanned: each(func(w world, i int) bool {
				return !w.Open[i] || w.Gone || w.Plans[i].Foreign || w.Sources[i].Foreign || w.Plans[i] == slot{Exists: true, Suspended: w.Suspended}
			}),
		},
		Budget: budget,
	}
}

func TestExplore(t *testing.T) {
	// These faults must not lose the outcome of a write.
	interruptions := explore.Budget{Stops: 1, FailedReads: fullsearch.Pick(1, 2), FailedWrites: fullsearch.Pick(0, 1)}
	// A failed read is also a failure of the git host.
	faults := explore.Budget{Crashes: 1, FailedReads: 1}
	models := []model{newModel(interruptions, toggle(0, 2), deletePrimary)}
	if fullsearch.Enabled() {
		models = append(models,
			newModel(explore.Budget{Crashes: 1, FailedReads: 1, FailedWrites: 1, LostReplies: 1, StaleReads: 1}, toggle(0, 4), deletePrimary),
			newModel(faults, toggle(0, 4), deletePrimary, suspend, takePlanName, takeSourceName),
			newModel(faults, toggle(0, 4), toggle(1, 2), deletePrimary),
		)
	} else {
		models = append(models,
			newModel(faults, toggle(0, 3), deletePrimary),
			newModel(explore.Budget{}, toggle(0, 2), suspend, takePlanName),
		)
	}
	for _, m := range models {
		explore.Check(t, m)
	}
	explorePosts(t, explore.Budget{Crashes: fullsearch.Pick(0, 1), LostReplies: 1, FailedWrites: fullsearch.Pick(0, 1)})
}

func TestAConfigMapThatIsDeletedOrBlankedRemovesNoCopy(t *testing.T) {
	becomes := func(name string, gap branchplan.ConfigGap) explore.Step[world] {
		return explore.Step[world]{Name: name, Do: func(w *world) { w.ConfigGap = gap }}
	}
	m := newModel(explore.Budget{Crashes: 1}, toggle(0, 1),
		becomes("the ConfigMap is blanked", blank()),
		becomes("the default ConfigMap is deleted", missing("infra", "branch-planner", "infra")),
		becomes("a ConfigMap of another name is deleted", missing("infra", "mine", "infra")),
		becomes("the ConfigMap is restored", branchplan.ConfigGap{}),
	)
	m.Sources = append(m.Sources, explore.Source[world]{Name: "ConfigMap", Copy: func(view *world, from world) { view.ConfigGap = from.ConfigGap }})
	m.Always["the plan object is never deleted"] = func(w world) bool { return !w.Plans[0].Terminating }
	isPlanned := m.Settles[allPlanned]
	m.Settles[allPlanned] = func(w world) bool { return w.ConfigGap.Err() != nil || isPlanned(w) }
	explore.Check(t, m)
}

func TestSearchCatchesBrokenMachines(t *testing.T) {
	without := func(verb string) func(branchplan.Input, *statemachine.Decision) {
		return func(_ branchplan.Input, d *statemachine.Decision) {
			d.Actions = slices.DeleteFunc(d.Actions, func(a statemachine.Action) bool { return strings.Contains(a.String(), verb) })
		}
	}
	deleting := func(kind string, pick func(branchplan.Observed) []*object) func(branchplan.Input, *statemachine.Decision) {
		return func(in branchplan.Input, d *statemachine.Decision) {
			for _, u := range pick(in.Observed) {
				if in.Gone {
					d.Actions = append(d.Actions, branchplan.Delete{Kind: kind, Object: branchplan.Ref{Name: u.GetName()}, ResourceVersion: u.GetResourceVersion()})
				}
			}
		}
	}
	for property, mutate := range map[string]func(branchplan.Input, *statemachine.Decision){
		outlives:   deleting("GitRepository", func(o branchplan.Observed) []*object { return o.Sources }),
		untouched:  deleting("Terraform", func(o branchplan.Observed) []*object { return o.Terraforms }),
		noneLeft:   without("delete GitRepository"),
		allPlanned: without("create Terraform"),
	} {
		m := newModel(explore.Budget{}, toggle(0, 2), deletePrimary, takePlanName)
		decide := m.Machine.Decide
		m.Machine.Decide = func(in branchplan.Input) statemachine.Decision {
			d := decide(in)
			mutate(in, &d)
			return d
		}
		_, err := explore.Search(m)
		var violation *explore.Violation
		require.ErrorAs(t, err, &violation, property)
		require.Equal(t, property, violation.Property)
	}
}
