// Package simrig holds what the tests of the bindings share on the simulator.
package simrig

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle/internal/testenv"
	"github.com/settle/settle/statemachine/simtest"
)

// Properties is the type of Scenario.Always and Scenario.Finally.
type Properties = map[string]func(context.Context, client.Reader) error

// Promises collects the promises that a mock has seen broken. The zero value has none.
type Promises struct{ broken sync.Map }

// Check notes that the promise is broken, unless it holds.
func (p *Promises) Check(promise string, holds bool, format string, args ...any) {
	if !holds {
		p.broken.LoadOrStore(promise, fmt.Errorf(format, args...))
	}
}

// Properties returns a property for each promise.
func (p *Promises) Properties(promises ...string) Properties {
	all := Properties{}
	for _, promise := range promises {
		all[promise] = func(context.Context, client.Reader) error {
			value, _ := p.broken.Load(promise)
			err, _ := value.(error)
			return err
		}
	}
	return all
}

// Doubts counts the times that the operator may have missed the outcome of a request to an outside system. The manuals
// allow one repeat for each. The zero value has seen none.
type Doubts struct{ starts, lost, refused atomic.Int64 }

// Started must be called at each start of the operator.
func (d *Doubts) Started() { d.starts.Add(1) }

// Count returns the number of restarts, and of writes that got no answer.
func (d *Doubts) Count() int { return int(d.starts.Load() - 1 + d.lost.Load()) }

// WasRefused reports whether the outside system has answered a request with a failure. That leaves no doubt, and costs time.
func (d *Doubts) WasRefused() bool { return d.refused.Load() > 0 }

// Watching returns a transport that counts the writes whose outcome it cannot tell.
func (d *Doubts) Watching(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(req *http.Request) (*http.Response, error) {
		resp, err := next.RoundTrip(req)
		if err != nil && req.Method == http.MethodPost {
			d.lost.Add(1)
		}
		if err == nil && resp.StatusCode >= http.StatusTooManyRequests {
			d.refused.Add(1)
		}
		return resp, err
	})
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// WithoutWatch changes a scenario so that its operator hears of no change to a kind. Its cache still does.
func WithoutWatch(s *simtest.Scenario, kind string) {
	setup := s.Setup
	s.Setup = func(mgr manager.Manager) error { return setup(testenv.WithoutWatch(mgr, kind)) }
}

// Scenarios are those of one binding, by name.
type Scenarios map[string]func() simtest.Scenario

// Check searches each scenario with the given faults, one at a time and in a few histories with several.
func (all Scenarios) Check(t *testing.T, faults ...simtest.Fault) {
	all.check(t, func(s *simtest.Scenario) { s.Seeds, s.SkipFaults = 5, simtest.FaultsExcept(faults...) })
}

// Campaign searches each scenario with every fault, if the environment asks for campaigns.
func (all Scenarios) Campaign(t *testing.T) {
	testenv.OnlyInCampaign(t)
	all.check(t, func(*simtest.Scenario) {})
}

func (all Scenarios) check(t *testing.T, limit func(*simtest.Scenario)) {
	for _, name := range slices.Sorted(maps.Keys(all)) {
		t.Run(name, func(t *testing.T) {
			simtest.Check(t, func() simtest.Scenario {
				s := all[name]()
				limit(&s)
				return s
			})
		})
	}
}

// Finds searches the scenario with no fault, and fails the test unless the check or property is among the findings.
func Finds(t *testing.T, check string, scenario func() simtest.Scenario) {
	t.Helper()
	report := simtest.Search(t, func() simtest.Scenario {
		s := scenario()
		s.Seeds = -1
		s.SkipFaults = simtest.FaultsExcept()
		return s
	})
	var found []string
	for _, finding := range report.Findings {
		found = append(found, finding.Check)
	}
	assert.Contains(t, found, check, report)
}

// Vary searches the scenario and its variations, with a crash after each write.
func Vary(t *testing.T, scenario func() simtest.Scenario) {
	t.Helper()
	simtest.Check(t, func() simtest.Scenario {
		s := scenario()
		s.Vary = true
		s.Seeds = -1
		s.SkipFaults = simtest.FaultsExcept(simtest.CrashAfter)
		return s
	})
}
