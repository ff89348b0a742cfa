package burrito

import (
	"context"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/terraform/internal/runname"
	"github.com/settle/settle/terraform/layer"
)

// liveRuns reads the runs from the server, at a cost that other layers' runs hardly add to.
//
// The server has no index by owner or label, and for a list that is sure to be fresh it may read and
// decode the whole namespace from etcd. So lists come from caches, and are believed only about finished
// runs, which no longer change. All else is read by name, the names of unrecorded runs included.
func liveRuns(ctx context.Context, from client.Reader, obj object, cached map[string]layer.Run) (map[string]layer.Run, error) {
	s := &runSearch{from: from, layer: obj, last: field(obj, "status", "lastRun", "name"), found: cached, read: map[string]bool{}}
	key := runname.Key{Layer: obj.GetName(), UID: string(obj.GetUID()), PlanRun: obj.GetAnnotations()[runnerPrefix+"plan-run"]}
	if err := s.confirm(ctx, append([]string{s.last, key.Planned()}, slices.Sorted(maps.Keys(cached))...)...); err != nil || s.running() {
		return s.found, err
	}
	if err := s.follow(ctx, key); err != nil || s.running() {
		return s.found, err
	}

	// A run may be created next. The server's cache may have one of someone else's that ours lacks.
	listed, err := ownedRuns(ctx, from, obj,
		client.MatchingLabels{managedByLabel: labelValue(obj.GetName())}, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}})
	if err != nil {
		return nil, err
	}
	for name, run := range listed {
		if _, known := s.found[name]; !known && !s.read[name] {
			s.found[name] = run
		}
	}
	if err := s.confirm(ctx, slices.Sorted(maps.Keys(listed))...); err != nil {
		return nil, err
	}
	return s.found, s.follow(ctx, key)
}

// runSearch brings one layer's runs up to date, and reads none twice.
type runSearch struct {
	from  client.Reader
	layer object
	last  string
	found map[string]layer.Run
	read  map[string]bool
}

func finished(run layer.Run) bool {
	return run.State == layer.RunSucceeded || run.State == layer.RunFailed
}

func (s *runSearch) running() bool {
	for _, run := range s.found {
		if !finished(run) {
			return true
		}
	}
	return false
}

// confirm reads those of the runs that may have changed.
func (s *runSearch) confirm(ctx context.Context, names ...string) error {
	for _, name := range names {
		if s.read[name] || name != s.last && finished(s.found[name]) {
			continue
		}
		s.read[name] = true
		if err := getRun(ctx, s.from, s.layer, name, s.found); err != nil {
			return err
		}
	}
	return nil
}

// follow reads the names that the runs after the last recorded one would have. A name that is taken,
// or was, leads on to the next.
func (s *runSearch) follow(ctx context.Context, key runname.Key) error {
	stored, _ := load(s.layer) // It never fails.
	for previous := []string{s.last}; len(previous) > 0; previous = previous[1:] {
		for _, action := range []layer.Verb{layer.Plan, layer.Apply} {
			name := key.After(previous[0], string(action))
			if err := s.confirm(ctx, name); err != nil {
				return err
			}
			_, taken := s.found[name]
			if taken || slices.ContainsFunc(stored.Records.LatestRuns, func(r layer.RunRecord) bool { return r.Name == name }) {
				previous = append(previous, name)
			}
		}
	}
	return nil
}
