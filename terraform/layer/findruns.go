package layer

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
)

// RunFinder works out Observed.Runs for a binding. It chooses which runs to read and which answers to
// believe, and the binding makes the reads.
//
// Overlooking an unfinished run can start a second apply beside it. A fresh list would rule that out, but
// the API server has no index by owner or label, and may decode the whole namespace for each one. So lists
// come from caches, and are believed only about finished runs, which never change. Everything else is
// read by name. That finds even a run which no list shows and which was never recorded, because the names
// that the machine could have given it are known.
type RunFinder struct {
	// Layer, UID and PlanRun are Observed.Name, Input.UID and Observed.LastPlan.Run.
	Layer   string
	UID     types.UID
	PlanRun string
	// LastRun is the name in the stored Records.LastRun, and empty if there is none.
	LastRun string
	// Get reads one run by its name, which is never empty, and says whether the layer owns it. It returns
	// nil and no error only if the run is known to be absent. It is required.
	Get func(name string) (run *Run, owned bool, err error)
}

// FromCache completes a cached list of the runs that the layer owns, with a Get that reads the cache too.
// The result is sorted by name. It may be out of date, so no write may depend on it.
func (f RunFinder) FromCache(cached []Run) ([]Run, error) {
	s := f.newSearch(cached)
	if _, listed := s.found[f.LastRun]; !listed {
		if err := s.refresh(f.LastRun); err != nil {
			return nil, err
		}
	}
	return s.result(), nil
}

// FromServer brings a cached list of the runs that the layer owns up to date, with a Get that reads past
// the cache. It reads no run twice, and stops early once it has confirmed an unfinished one, since no
// run is then created. The result is sorted by name, and is nil after any error.
//
// history is the stored Records.LatestRuns. list is required, and is called at most once, as the last
// check before a run may be created. It returns the runs that the layer owns according to the server's own
// cache, which may have one of someone else's making that the binding's cache still lacks.
func (f RunFinder) FromServer(cached []Run, history []RunRecord, list func() ([]Run, error)) ([]Run, error) {
	s := f.newSearch(cached)
	s.history = history
	steps := []func() error{
		s.refreshKnownRuns,
		s.refreshSuccessors,
		func() error { return s.addListedRuns(list) },
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return nil, err
		}
		if s.foundUnfinished() {
			break
		}
	}
	return s.result(), nil
}

// runSearch is one call of a RunFinder.
type runSearch struct {
	RunFinder
	history []RunRecord
	found   map[string]Run
	// read holds the names that Get has been asked for, whether or not they exist.
	read map[string]bool
}

func (f RunFinder) newSearch(cached []Run) *runSearch {
	s := &runSearch{RunFinder: f, found: make(map[string]Run, len(cached)), read: map[string]bool{}}
	for _, run := range cached {
		s.found[run.Name] = run
	}
	return s
}

// refreshKnownRuns reads the runs that the layer or the cache names.
func (s *runSearch) refreshKnownRuns() error {
	// A plan's report changes PlanRun while that plan is still running, so its name can no longer be
	// derived. But then the report itself names it. No other run changes PlanRun.
	reporter, _, _ := strings.Cut(clean(s.PlanRun), "/")
	if err := s.refresh(s.LastRun, reporter); err != nil {
		return err
	}
	return s.refresh(slices.Sorted(maps.Keys(s.found))...)
}

// refreshSuccessors reads the names that a plan or an apply after the last recorded run would have. If
// such a name is or was in use, the machine may have gone on to the names after it, so those are read too.
//
// Say that the status records run A, and a pass then created plan B and crashed before it stored anything. The
// names of the plan and the apply after A are read, and one of them is B. As B exists, the two names after B
// are read as well. Both are free, and the search ends.
func (s *runSearch) refreshSuccessors() error {
	namer := runNamer{layer: s.Layer, uid: s.UID, planRun: s.PlanRun}
	queue := []string{s.LastRun}
	for len(queue) > 0 {
		previous := queue[0]
		queue = queue[1:]
		for _, action := range []Verb{Plan, Apply} {
			name := namer.after(previous, action)
			if err := s.refresh(name); err != nil {
				return err
			}
			_, exists := s.found[name]
			if exists || inHistory(s.history, name) {
				queue = append(queue, name)
			}
		}
	}
	return nil
}

// addListedRuns adds the runs that only the server's cache knows, and looks for successors again.
func (s *runSearch) addListedRuns(list func() ([]Run, error)) error {
	listed, err := list()
	if err != nil {
		return err
	}
	var names []string
	for _, run := range listed {
		names = append(names, run.Name)
		// The list may be older than a read by name, so it must not bring back a run that was found absent.
		_, known := s.found[run.Name]
		if !known && !s.read[run.Name] {
			s.found[run.Name] = run
		}
	}
	slices.Sort(names)
	if err := s.refresh(names...); err != nil {
		return err
	}
	return s.refreshSuccessors()
}

// refresh reads those of the named runs that may have changed.
func (s *runSearch) refresh(names ...string) error {
	for _, name := range names {
		// The last run is read even if it has finished. Whether it still exists decides the retry limit.
		isLast := name == s.LastRun
		if name == "" || s.read[name] || s.found[name].Finished() && !isLast {
			continue
		}
		s.read[name] = true
		run, owned, err := s.Get(name)
		if err != nil {
			return err
		}
		// The run that the status names counts whoever owns it, as it does for Burrito.
		if run != nil && (owned || isLast) {
			s.found[name] = *run
		} else {
			delete(s.found, name)
		}
	}
	return nil
}

func (s *runSearch) foundUnfinished() bool {
	for _, run := range s.found {
		if !run.Finished() {
			return true
		}
	}
	return false
}

func (s *runSearch) result() []Run {
	runs := slices.Grow([]Run(nil), len(s.found))
	for _, name := range slices.Sorted(maps.Keys(s.found)) {
		runs = append(runs, s.found[name])
	}
	return runs
}
