package machinetest_test

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/internal/golden"
	"github.com/settle/settle/requeue"
	sm "github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/machinetest"
)

type (
	lease struct {
		Expires time.Time
		Holders []string
	}
	input   = sm.Input[lease, int]
	machine = sm.Machine[lease, int]
	test    = machinetest.Case[lease, int]
	renew   struct{ Expired time.Time }
)

func (renew) String() string { return "renew" }

var (
	now   = machinetest.Now()
	valid = input{Observed: lease{Expires: now.Add(time.Hour)}}
)

// leases renews a lease when it expires, and counts the renewals.
func leases() machine {
	table, err := sm.NewTable([]sm.Fact[lease, int]{{Name: "Valid", Test: func(in input) sm.Finding {
		if in.Now.Before(in.Observed.Expires) {
			return sm.Yes("InTerm", "").Until(in.Observed.Expires)
		}
		return sm.No("Expired", "")
	}}}, []sm.Rule[lease, int]{
		{Name: "hold", When: sm.True("Valid"), State: "Held"},
		{Name: "renew", State: "Lapsed", Then: func(in input, _ sm.Facts) sm.Decision {
			return sm.Decision{Actions: []sm.Action{renew{in.Observed.Expires}}, Events: []sm.Event{{Reason: "Lapsed", Message: "renewing"}}}
		}},
	})
	if err != nil {
		panic(err)
	}
	m := table.Machine()
	m.Types = []any{renew{}}
	m.Record = func(in input, outcomes []sm.Outcome) int {
		for _, o := range outcomes {
			if o.Err == nil {
				in.Stored++
			}
		}
		return in.Stored
	}
	return m
}

func ExampleCheck() {
	err := machinetest.Verify(leases(), test{Given: input{}, State: "Held", Actions: []sm.Action{renew{}}})
	fmt.Println(err)
	// Output:
	// the decision differs (-want +got):
	// State:
	// - "Held"
	// + "Lapsed"
	// rule "renew" fired
	//   not "hold": Valid is False (Expired)
}

func TestRunReportsUnfiredRules(t *testing.T) {
	two := 2
	held := test{Name: "held", Given: valid, State: "Held", Wake: time.Hour, Events: []sm.Event{}, Records: &two,
		Conditions: []metav1.Condition{conditions.True("Valid", "", ""), conditions.Absent("Other")}}
	held.Given.Stored, held.Given.Outcomes = 1, []sm.Outcome{{Action: renew{}}}
	assert.Equal(t, []string{"renew"}, machinetest.Run(t, leases(), []test{held}))
	assert.Empty(t, machinetest.Run(t, leases(), []test{held, {Name: "lapsed", State: "Lapsed", Actions: []sm.Action{renew{}}}}))
}

func TestFailureReport(t *testing.T) {
	one := 1
	err := machinetest.Verify(leases(), test{
		State: "Lapsed", Wake: time.Minute, Records: &one, Events: []sm.Event{},
		Conditions: []metav1.Condition{conditions.True("Valid", "InTerm", "")},
	})
	require.Error(t, err)
	golden.Check(t, "testdata/failure.txt", err.Error()+"\n")
}

func TestChecksThatNeedNoAsking(t *testing.T) {
	expires := valid.Observed.Expires
	wakes := sm.Decision{Result: requeue.At(expires, "expiry")}
	acting := func(due bool, otherwise sm.Decision) sm.Decision {
		if due {
			return sm.Decision{Actions: []sm.Action{renew{}}}
		}
		return otherwise
	}
	calls := 0
	for _, c := range []struct {
		want   string
		wake   time.Duration
		decide func(input) sm.Decision
	}{
		{"", time.Hour, func(in input) sm.Decision { return acting(!in.Now.Before(expires), wakes) }},
		{"", time.Minute, func(in input) sm.Decision { return sm.Decision{Result: requeue.After(in.Now, time.Minute, "poll")} }},
		{"", machinetest.AtOnce, func(in input) sm.Decision {
			if len(in.Conditions) > 0 {
				return sm.Decision{}
			}
			return sm.Decision{Conditions: conditions.MarkReady("New", ""), Result: requeue.At(in.Now, "go on")}
		}},
		{"wakes too late (no timer)", 0, func(in input) sm.Decision { return acting(!in.Now.Before(expires), sm.Decision{}) }},
		{"wakes too late (after 1h0m0s)", time.Hour, func(in input) sm.Decision { return acting(in.Now.After(now.Add(time.Minute)), wakes) }},
		{"not now.After(t)", time.Hour, func(in input) sm.Decision { return acting(in.Now.After(expires), wakes) }},
		{"the decision made at the wake wakes too late", time.Hour, func(in input) sm.Decision {
			if expires.After(in.Now) {
				return wakes
			}
			return acting(in.Now.After(expires), sm.Decision{})
		}},
		{"has passed and there is nothing to do", machinetest.AtOnce, func(input) sm.Decision { return sm.Decision{Result: requeue.At(now.Add(-time.Hour), "")} }},
		{"not a countdown", time.Hour, func(in input) sm.Decision {
			return sm.Decision{Result: wakes.Result, Conditions: conditions.MarkReady("InTerm", expires.Sub(in.Now).String())}
		}},
		{"conditions[Ready].reason", 0, func(input) sm.Decision { return sm.Decision{Conditions: conditions.MarkReady("all good", "")} }},
		{"the same input gave another decision", 0, func(input) sm.Decision { calls++; return sm.Decision{Reason: fmt.Sprint(calls)} }},
		{"changed its input", 0, func(in input) sm.Decision { in.Observed.Holders[0] = "b"; return sm.Decision{} }},
		{"changed its input", 0, func(in input) sm.Decision { return sm.Decision{Reason: append(in.Observed.Holders, "b")[0]} }},
	} {
		given := valid
		given.Observed.Holders = append(make([]string, 0, 2), "a")
		err := machinetest.Verify(machine{Decide: c.decide}, test{Given: given, Wake: c.wake})
		if c.want == "" {
			assert.NoError(t, err)
		} else {
			assert.ErrorContains(t, err, c.want)
		}
	}
	assert.ErrorContains(t, machinetest.Verify(leases(), test{Given: input{Records: 1}}), "set Given.Stored")
}

func TestScenario(t *testing.T) {
	attempts := 0
	machinetest.Scenario[lease, int]{
		Machine:  leases(),
		Observed: lease{Expires: now.Add(time.Hour)},
		Do: func(l *lease, _ sm.Action, now time.Time) (any, error) {
			attempts++
			if attempts == 1 {
				return nil, errors.New("server busy")
			}
			l.Expires = now.Add(time.Hour)
			return nil, nil
		},
		Steps: []machinetest.Step[lease]{
			{At: 90 * time.Minute, Name: "the lease is revoked", Do: func(l *lease, now time.Time) { l.Expires = now }},
		},
		Until: 2 * time.Hour,
	}.Check(t, "testdata/lease.txt")
}

func TestScenarioErrors(t *testing.T) {
	restless := machine{Decide: func(input) sm.Decision { return sm.Decision{} }, Record: func(in input, _ []sm.Outcome) int { return in.Stored + 1 }}
	polling := machine{Decide: func(in input) sm.Decision { return sm.Decision{Result: requeue.After(in.Now, time.Second, "")} }}
	for want, s := range map[string]machinetest.Scenario[lease, int]{
		"never rests":   {Machine: restless},
		"shorten Until": {Machine: polling, Until: 24 * time.Hour},
		`step "b"`:      {Machine: polling, Steps: []machinetest.Step[lease]{{At: 2, Name: "a"}, {At: 1, Name: "b"}}},
		"Decide is nil": {},
	} {
		_, err := s.Transcript()
		assert.ErrorContains(t, err, want)
	}
}

type retry struct {
	Attempt int
	Ratio   float64
	Hook    func()
	Tags    []string
}

func (retry) String() string { return "retry" }

func TestAnActionThatDiffersBetweenEqualDecisionsIsRefused(t *testing.T) {
	calls := 0
	for name, action := range map[string]func() retry{
		"a counter":  func() retry { return retry{Attempt: calls} },
		"NaN":        func() retry { return retry{Ratio: math.NaN()} },
		"a function": func() retry { return retry{Hook: func() {}} },
		"nil, then empty": func() retry {
			if calls > 1 {
				return retry{Tags: []string{}}
			}
			return retry{}
		},
	} {
		calls = 0
		m := sm.Machine[lease, int]{Decide: func(input) sm.Decision {
			calls++
			return sm.Decision{Actions: []sm.Action{action()}}
		}}
		assert.ErrorContains(t, machinetest.Verify(m, test{}), "the same input gave another decision", name)
	}
}

func TestAScenarioStoresRecordsAsJSON(t *testing.T) {
	type records struct{ renewed bool }
	s := machinetest.Scenario[lease, records]{
		Machine: sm.Machine[lease, records]{
			Record: func(in sm.Input[lease, records], outcomes []sm.Outcome) records {
				return records{in.Stored.renewed || len(outcomes) > 0}
			},
			Decide: func(in sm.Input[lease, records]) sm.Decision {
				if in.Records.renewed {
					return sm.Decision{}
				}
				return sm.Decision{Actions: []sm.Action{renew{}}}
			},
		},
		Steps: []machinetest.Step[lease]{{At: time.Hour, Name: "a resync"}},
	}
	transcript, err := s.Transcript()
	require.NoError(t, err)
	assert.Equal(t, 2, strings.Count(transcript, " renew\n"))
	assert.Contains(t, transcript, "Records.renewed does not survive JSON")

	s.RawRecords = true
	transcript, err = s.Transcript()
	require.NoError(t, err)
	assert.Equal(t, 1, strings.Count(transcript, " renew\n"))
}
