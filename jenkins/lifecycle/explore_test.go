package lifecycle_test

import (
	"errors"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/internal/fullsearch"
	"github.com/settle/settle/jenkins/lifecycle"
	"github.com/settle/settle/requeue"
	sm "github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/explore"
)

type world struct {
	Status     explore.Packed[lifecycle.Records]
	Generation int8
	// A Secret is 0 while it is missing, and otherwise counts the values that it has had.
	Password, Token, Tokens int8
	RolledOut               bool

	// These are inside Jenkins, and no watch covers them.
	Down, Folders bool
	ConfiguredFor int8

	MovedBack, SecondToken, ReadyTooSoon bool

	// Only the search of rechecks uses these.
	LoseNextAnswer, SpecWentBack bool
}

type (
	model   = explore.Model[world, lifecycle.Observed, lifecycle.Records]
	status  = sm.Status[lifecycle.Records]
	outside = explore.Step[world]
)

const (
	tick = 10 * time.Second

	phaseKept    = "the phase never moves back"
	passwordKept = "the password never changes"
	oneToken     = "no token is minted while its Secret exists"
	readyIsDone  = "it is never ready before every port has finished"
	settles      = "it settles at ready"
)

var phases = []sm.State{
	"installing", "created", "configuring", "configured", "integration started", "ready",
}

func (w *world) edit(change func(*status)) {
	s := w.Status.Unpack()
	change(&s)
	w.Status = explore.Pack(s)
}

// do overwrites a Secret, where the API server would refuse to, so that the machine alone must keep it.
func (w *world) do(action sm.Action) (any, error) {
	if _, ok := action.(lifecycle.CreatePassword); ok {
		w.Password = min(w.Password+1, 2)
		return nil, nil
	}
	if w.Down {
		return nil, errors.New("down")
	}
	var call lifecycle.CallPort
	switch a := action.(type) {
	case lifecycle.MintToken:
		w.SecondToken = w.SecondToken || w.Token != 0
		w.Tokens = min(w.Tokens+1, 3)
		w.Token = w.Tokens
		return nil, nil
	case lifecycle.CallPort:
		call = a
	case lifecycle.RecheckPort:
		call = lifecycle.CallPort(a)
	}
	switch call.Port {
	case lifecycle.Configure:
		w.ConfiguredFor = int8(len(call.ExternalURL) - len(address))
	case lifecycle.Expose:
		return lifecycle.Report{Unfinished: !w.Folders, Agents: []string{"go"}}, nil
	}
	return nil, nil
}

func newModel(t *testing.T, start world, budget explore.Budget, steps ...outside) model {
	secret := func(name string, value int8) lifecycle.Secret {
		return lifecycle.Secret{Name: name, Exists: value != 0, Version: strconv.Itoa(int(value))}
	}
	start.Generation = 1
	return model{
		Machine: newMachine(t, lifecycle.Options{Interval: 2 * tick, Wait: tick, Backoff: requeue.Backoff{Base: tick, Max: 2 * tick}}),
		World:   start,
		Budget:  budget,
		Steps:   steps,
		Observe: func(w world) lifecycle.Observed {
			o := lifecycle.Observed{
				// The spec's generation travels to the port as the length of the path.
				APIURL: address, ExternalURL: address + "/abc"[:w.Generation],
				Password: secret(password, w.Password), Token: secret(token, w.Token),
			}
			if w.RolledOut {
				o.Workload = lifecycle.Workload{Exists: true, Total: 1, Updated: 1, Available: 1}
			}
			return o
		},
		Object: func(w world) explore.Object { return explore.Object{UID: "a", Generation: int64(w.Generation)} },
		Do:     (*world).do,
		Load:   func(w world) status { return w.Status.Unpack() },
		Save: func(w *world, s status) {
			w.MovedBack = w.MovedBack || slices.Index(phases, s.State) < slices.Index(phases, w.Status.Unpack().State)
			w.ReadyTooSoon = w.ReadyTooSoon || (s.State == "ready" || s.Records.Available) && (!w.Folders || w.ConfiguredFor == 0)
			w.Status = explore.Pack(s)
		},
		Sources: []explore.Source[world]{
			{
				Name: "the resource",
				Copy: func(view *world, w world) { view.Status, view.Generation = w.Status, w.Generation },
				Wakes: func(before, after world) bool {
					return before.Generation != after.Generation || lifecycle.NeedsPass(before.Status.Unpack(), after.Status.Unpack())
				},
			},
			{Name: "the password", Copy: func(view *world, w world) { view.Password = w.Password }},
			{Name: "the token", Copy: func(view *world, w world) { view.Token = w.Token }},
			{Name: "the Deployment", Copy: func(view *world, w world) { view.RolledOut = w.RolledOut }},
		},
		Actors: []explore.Actor[world]{
			{Name: "the pod starts", Do: func(w *world) { w.RolledOut = w.Password != 0 }},
			{Name: "Jenkins recovers", Do: func(w *world) { w.Down = false }},
			{Name: "the scripts make the folders", Do: func(w *world) { w.Folders = w.Folders || w.ConfiguredFor != 0 }},
		},
		Tick: tick,
		Age: func(w *world) {
			w.edit(func(s *status) {
				if b := &s.Records.Setback; b.At.After(explore.Now().Add(-2 * tick)) {
					b.At = b.At.Add(-tick)
				}
			})
		},
		Always: map[string]func(world) bool{
			phaseKept:    func(w world) bool { return !w.MovedBack },
			passwordKept: func(w world) bool { return w.Password <= 1 },
			oneToken:     func(w world) bool { return !w.SecondToken },
			readyIsDone:  func(w world) bool { return !w.ReadyTooSoon },
		},
		Settles: map[string]func(world) bool{
			settles: func(w world) bool {
				s := w.Status.Unpack()
				return s.State == "ready" && s.Records.Available && conditions.IsTrue(s.Conditions, conditions.Ready) &&
					s.Records.AdminSecret == token && s.Records.TokenSecret == token && w.Token != 0 && w.ConfiguredFor == w.Generation
			},
		},
	}
}

var (
	podDies      = outside{Name: "the pod dies", Do: func(w *world) { w.RolledOut = false }}
	jenkinsFails = outside{Name: "Jenkins stops answering", Do: func(w *world) { w.Down = true }}
	tokenDeleted = outside{Name: "the token Secret is deleted", Do: func(w *world) { w.Token = 0 }}
	specEdited   = outside{Name: "the spec is edited", Do: func(w *world) { w.Generation++ }}
	// A store is one write here and two in the binding. This stands for the loss of the second.
	annotationsLost = outside{Name: "the annotations are lost", Do: func(w *world) {
		w.edit(func(s *status) { s.Conditions, s.Records.TokenSecret, s.Records.Setback = nil, "", lifecycle.Setback{} })
	}}
)

func TestExplore(t *testing.T) {
	// These faults must not lose the outcome of a write.
	interruptions := explore.Budget{Stops: 1, FailedReads: fullsearch.Pick(1, 2), FailedWrites: fullsearch.Pick(0, 1)}
	// The original operator died between creating the token and pointing at it, or it finished.
	inherited := func(state sm.State, records lifecycle.Records) world {
		return world{
			Status:   explore.Pack(status{State: state, Records: records}),
			Password: 1, Token: 1, Tokens: 1, RolledOut: true, Folders: true, ConfiguredFor: 1,
		}
	}
	halfway := inherited("failed", lifecycle.Records{AdminSecret: password})
	finished := inherited("ready", lifecycle.Records{Available: true, AdminSecret: token, TokenSecret: token})

	models := []model{
		newModel(t, world{}, explore.Budget{Crashes: 1, StaleReads: 1}),
		newModel(t, finished, explore.Budget{Crashes: 1}, jenkinsFails, tokenDeleted),
	}
	if fullsearch.Enabled() {
		every := explore.Budget{Crashes: 1, FailedWrites: 1, LostReplies: 1, FailedReads: 1, StaleReads: 1}
		models = []model{
			newModel(t, world{}, every),
			newModel(t, world{}, explore.Budget{Crashes: 1}, podDies, jenkinsFails, tokenDeleted),
			newModel(t, halfway, explore.Budget{Crashes: 1, StaleReads: 1, Rewinds: 1}, annotationsLost),
			newModel(t, finished, explore.Budget{Crashes: 1, StaleReads: 1}, specEdited, tokenDeleted),
			newModel(t, finished, explore.Budget{StaleReads: 1}, podDies, jenkinsFails, annotationsLost),
		}
	}
	models = append(models, newModel(t, world{}, interruptions))
	for _, m := range models {
		explore.Check(t, m)
	}
}

// A recheck is a query, but its port writes. So it can apply an old spec from the cache, and it can fail after
// its write has landed, which the search does not try for a query by itself.
func TestTheNextPassRepairsWhatARecheckWrites(t *testing.T) {
	ready := status{State: "ready", Records: lifecycle.Records{Available: true, AdminSecret: token, TokenSecret: token}}
	start := world{Status: explore.Pack(ready), Password: 1, Token: 1, Tokens: 1, RolledOut: true, Folders: true, ConfiguredFor: 1}
	answerLost := outside{Name: "the next answer is lost", Do: func(w *world) { w.LoseNextAnswer = true }}
	m := newModel(t, start, explore.Budget{StaleReads: 1, Stops: 1}, specEdited, answerLost)
	m.Do = func(w *world, action sm.Action) (any, error) {
		before := w.ConfiguredFor
		answer, err := w.do(action)
		w.SpecWentBack = w.SpecWentBack || w.ConfiguredFor < before
		if _, isRecheck := action.(lifecycle.RecheckPort); isRecheck && w.LoseNextAnswer {
			w.LoseNextAnswer = false
			return nil, errors.New("no answer")
		}
		return answer, err
	}
	explore.Check(t, m)

	const specKept = "Configure never goes back to an older spec"
	m.Always[specKept] = func(w world) bool { return !w.SpecWentBack }
	_, err := explore.Search(m)
	var violation *explore.Violation
	require.ErrorAs(t, err, &violation, "the search must meet the hazard")
	assert.Equal(t, specKept, violation.Property)
}

func TestEachPropertyCanBeBroken(t *testing.T) {
	for property, mutate := range map[string]func(*input, lifecycle.Machine) sm.Decision{
		phaseKept: func(in *input, m lifecycle.Machine) sm.Decision {
			if in.State == "ready" && !in.Observed.Workload.Exists {
				return sm.Decision{State: "created"}
			}
			return m.Decide(*in)
		},
		passwordKept: func(in *input, m lifecycle.Machine) sm.Decision {
			in.Observed.Password.Exists = in.Stored.AdminSecret != "" || len(in.Outcomes) > 0
			return m.Decide(*in)
		},
		oneToken: func(in *input, m lifecycle.Machine) sm.Decision {
			in.Observed.Token.Exists = in.Stored.TokenSecret != "" || len(in.Outcomes) > 0 && in.Observed.Token.Exists
			return m.Decide(*in)
		},
		readyIsDone: func(in *input, m lifecycle.Machine) sm.Decision {
			d := m.Decide(*in)
			if in.State == "integration started" {
				d.State = "ready"
			}
			return d
		},
		settles: func(in *input, m lifecycle.Machine) sm.Decision {
			d := m.Decide(*in)
			d.Result = requeue.Result{}
			return d
		},
	} {
		m := newModel(t, world{}, explore.Budget{Crashes: 1}, podDies)
		sound := m.Machine
		m.Machine.Decide = func(in input) sm.Decision { return mutate(&in, sound) }
		_, err := explore.Search(m)
		var violation *explore.Violation
		require.ErrorAs(t, err, &violation, property)
		assert.Equal(t, property, violation.Property)
	}
}
