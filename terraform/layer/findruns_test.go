package layer_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settle/settle/terraform/layer"
)

// runServer answers a RunFinder, and notes its requests.
type runServer struct {
	owned, foreign []layer.Run
	// listed is what the server's own cache has.
	listed []layer.Run
	// fails is the request that fails: a run's name, or "list".
	fails    string
	requests []string
}

var errRefused = errors.New("refused")

func (s *runServer) request(name string) error {
	s.requests = append(s.requests, name)
	if name == s.fails {
		return errRefused
	}
	return nil
}

func (s *runServer) get(name string) (*layer.Run, bool, error) {
	if err := s.request(name); err != nil {
		return nil, false, err
	}
	for i, r := range slices.Concat(s.owned, s.foreign) {
		if r.Name == name {
			return &r, i < len(s.owned), nil
		}
	}
	return nil, false, nil
}

func (s *runServer) list() ([]layer.Run, error) { return s.listed, s.request("list") }

// nextName is what the machine would call the run that it creates for the input.
func nextName(edits ...edit) string {
	return decide(machine, given(edits...)).Actions[0].(layer.CreateRun).Name
}

func TestWhichRunsAreReadAndBelieved(t *testing.T) {
	type (
		runs  = []layer.Run
		names = []string
	)
	ended := func(name string) layer.Run { return planRun(name, "c1", layer.RunSucceeded) }
	busy := func(name string) layer.Run { return planRun(name, "c1", "Running") }
	planAfter := func(name string) string { return nextName(history(ended(name)), requested) }
	applyAfter := func(name string) string { return nextName(history(ended(name))) }
	// The last recorded run is "last", and p1 made the last plan.
	last, plan, apply := ended("last"), planAfter("last"), applyAfter("last")
	secondPlan, secondApply := planAfter(plan), applyAfter(plan)
	atRest := names{"last", "p1", plan, apply, "list"}

	for name, c := range map[string]struct {
		cached   runs
		history  []layer.RunRecord
		server   runServer
		want     runs
		requests names
	}{
		"a finished run is believed": {
			cached: runs{ended("old"), ended("p1"), last}, server: runServer{owned: runs{last}},
			want: runs{last, ended("old"), ended("p1")}, requests: names{"last", plan, apply, "list"},
		},
		"but not the last, which may be gone": {
			cached: runs{last}, server: runServer{listed: runs{last}},
			requests: atRest,
		},
		"an unfinished run is read again": {
			cached: runs{busy("x"), busy("y")}, server: runServer{owned: runs{ended("x")}},
			want: runs{ended("x")}, requests: names{"last", "p1", "x", "y", plan, apply, "list"},
		},
		"one that is still unfinished ends the search": {
			cached: runs{busy("x")}, server: runServer{owned: runs{busy("x")}},
			want: runs{busy("x")}, requests: names{"last", "p1", "x"},
		},
		"a plan that has reported, and is in no list": {
			server: runServer{owned: runs{busy("p1")}},
			want:   runs{busy("p1")}, requests: names{"last", "p1"},
		},
		"an apply that is unrecorded, and in no list": {
			server: runServer{owned: runs{busy(apply)}},
			want:   runs{busy(apply)}, requests: names{"last", "p1", plan, apply, planAfter(apply), applyAfter(apply)},
		},
		"an apply after an unrecorded plan": {
			server:   runServer{owned: runs{ended(plan), busy(secondApply)}},
			want:     runs{busy(secondApply), ended(plan)},
			requests: names{"last", "p1", plan, apply, secondPlan, secondApply, planAfter(secondApply), applyAfter(secondApply)},
		},
		"a name in the history was skipped": {
			history:  []layer.RunRecord{{Name: plan}},
			requests: names{"last", "p1", plan, apply, secondPlan, secondApply, "list"},
		},
		"someone else's run that only the server lists": {
			server: runServer{owned: runs{busy("x")}, listed: runs{busy("x"), ended("old")}},
			want:   runs{ended("old"), busy("x")}, requests: append(slices.Clone(atRest), "x"),
		},
		"the server's list is no better than ours": {
			server: runServer{owned: runs{ended("x")}, listed: runs{busy("x")}},
			want:   runs{ended("x")}, requests: append(slices.Clone(atRest), "x"),
		},
		"of runs with another owner, only the last counts": {
			server: runServer{foreign: runs{last, busy("p1"), busy(apply)}},
			want:   runs{last}, requests: atRest,
		},
	} {
		t.Run(name, func(t *testing.T) {
			find := func(server *runServer) (runs, error) {
				finder := layer.RunFinder{Layer: "app", UID: "uid", PlanRun: " p1/0\n", LastRun: "last", Get: server.get}
				return finder.FromServer(c.cached, c.history, server.list)
			}
			server := c.server
			got, err := find(&server)
			require.NoError(t, err)
			require.Equal(t, c.want, got)
			require.Equal(t, c.requests, server.requests)

			for _, request := range c.requests {
				failing := c.server
				failing.fails = request
				got, err := find(&failing)
				require.ErrorIs(t, err, errRefused, request)
				require.Nil(t, got)
			}
		})
	}
}

func TestACachedListLacksOnlyTheLastRun(t *testing.T) {
	last, other := planRun("last", "c1", layer.RunFailed), planRun("x", "c1", "Running")
	server := &runServer{foreign: []layer.Run{last}}
	finder := layer.RunFinder{Layer: "app", PlanRun: "p1/0", Get: server.get}
	find := func(cached ...layer.Run) []layer.Run {
		runs, err := finder.FromCache(cached)
		require.NoError(t, err)
		return runs
	}
	require.Equal(t, []layer.Run{other}, find(other))
	finder.LastRun = "last"
	require.Equal(t, []layer.Run{last, other}, find(other, last))
	require.Empty(t, server.requests)
	require.Equal(t, []layer.Run{last, other}, find(other))

	server.fails = "last"
	_, err := finder.FromCache(nil)
	require.ErrorIs(t, err, errRefused)
}
