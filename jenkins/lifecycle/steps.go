package lifecycle

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/internal/names"
	"github.com/settle/settle/internal/text"
	"github.com/settle/settle/statemachine"
)

const (
	maxMessage = 1 << 10
	maxReason  = 128
	// The lists must fit one object, or the write that would report the trouble fails too.
	maxEntries, maxEntry = 2000, 256
)

// step is a part of the pass that takes an action, named by the type of its condition.
type step string

func steps() []step {
	return []step{ConditionPassword, ConditionToken, ConditionConfigured, ConditionExposed, ConditionIntegrated}
}

// port is empty for the steps that create a Secret.
func (s step) port() Port {
	switch s {
	case ConditionConfigured:
		return Configure
	case ConditionExposed:
		return Expose
	case ConditionIntegrated:
		return Integrate
	}
	return ""
}

// basis digests all that an attempt depends on, so that a change to any of it is tried at once.
func basis(in *Input) string {
	o := &in.Observed
	api, _ := o.apiURL()
	external, _ := o.externalURL()
	login := o.login()
	return names.Hash(strings.Join([]string{
		strconv.FormatInt(in.Generation, 10), api, external,
		strconv.FormatInt(o.Workload.Generation, 10), string(o.Workload.rolledOut().Status),
		o.Password.Version, o.Token.Version, login.Name, login.Version,
	}, "\n"), 16)
}

func (s step) action(in *Input) statemachine.Action {
	o := &in.Observed
	if s == ConditionPassword {
		return CreatePassword{Secret: o.Password.Name}
	}
	api, _ := o.apiURL()
	if s == ConditionToken {
		return MintToken{URL: api, Login: o.login().Name, Secret: o.Token.Name, Basis: basis(in)}
	}
	external, _ := o.externalURL()
	return CallPort{Port: s.port(), URL: api, ExternalURL: external, Login: o.login().Name, Basis: basis(in)}
}

// steady reports whether a complete pass over this generation is the last thing on record. The
// conditions and the records may be two writes, so both must say so.
func steady(in *Input) bool {
	ready, _ := conditions.Get(in.Conditions, conditions.Ready)
	return in.State == Ready && in.Stored.Available &&
		ready.Status == metav1.ConditionTrue && ready.ObservedGeneration == in.Generation
}

// attempt is how a step's action ended.
type attempt struct {
	finding statemachine.Finding
	failed  bool
	report  Report
	at      time.Time
}

// attempted looks among the outcomes for the action that the step would ask for now.
func (s step) attempted(in *Input, outcomes []statemachine.Outcome) (attempt, bool) {
	if len(outcomes) == 0 {
		return attempt{}, false
	}
	want := s.action(in)
	for _, o := range outcomes {
		got := o.Action
		if recheck, ok := got.(RecheckPort); ok {
			got = CallPort(recheck)
		}
		if got == want {
			return s.judge(o), true
		}
	}
	return attempt{}, false
}

func (s step) judge(o statemachine.Outcome) attempt {
	report, _, err := statemachine.Answer[Report]([]statemachine.Outcome{o}, o.Action)
	if err == nil && !report.Unfinished && s == ConditionExposed && report.tooLarge() {
		report.Reason = "ListsTooLarge"
		err = fmt.Errorf("the agent labels and provisioners may have %d entries of %d bytes each", maxEntries, maxEntry)
	}
	no := func(reason, message string) statemachine.Finding {
		subject := cmp.Or(string(s.port()), o.Action.String())
		return statemachine.No(text.Cut(cmp.Or(report.Reason, reason), maxReason), text.Cut(subject+": "+message, maxMessage))
	}
	a := attempt{finding: finished(), failed: err != nil, report: report, at: o.At}
	switch {
	case err != nil:
		a.finding = no("Failed", err.Error())
	case report.Unfinished:
		a.finding = no("NotFinished", cmp.Or(report.Message, "not finished"))
	case s.port() == "":
		// The action for a Secret is only looked for while the Secret is missing.
		a.finding, a.failed = no("SecretDeleted", "it was deleted again at once"), true
	}
	return a
}

func (r *Report) tooLarge() bool {
	return len(r.Agents)+len(r.Provisioners) > maxEntries ||
		slices.ContainsFunc(r.Agents, func(label string) bool { return len(label) > maxEntry }) ||
		slices.ContainsFunc(r.Provisioners, func(p Provisioner) bool { return len(p.Name)+len(p.Scope) > maxEntry })
}

func finished() statemachine.Finding { return statemachine.Yes("Finished", "") }

// observed returns the step's finding, if what exists settles it without an action.
func (s step) observed(o *Observed) (statemachine.Finding, bool) {
	switch {
	case s == ConditionPassword && o.Password.Exists, s == ConditionToken && o.Token.usable():
		return statemachine.Yes("SecretExists", ""), true
	case s == ConditionToken && o.Token.Exists:
		return statemachine.No(invalidSecret, "Secret "+o.Token.Name+" lacks a username or a password; delete it to have a token minted"), true
	case s == ConditionToken && o.login().Incomplete:
		return statemachine.No(invalidSecret, "Secret "+o.login().Name+" lacks a username or a password"), true
	}
	return statemachine.Finding{}, false
}

// finding is Unknown when the step's action is due. While a setback's delay runs, it repeats what the
// pass that met the setback found.
func (p policy) finding(s step, in *Input) statemachine.Finding {
	if f, ok := s.observed(&in.Observed); ok {
		return f
	}
	if a, ok := s.attempted(in, in.Outcomes); ok {
		return a.finding
	}
	// A time in the future is from another clock, and would delay the retry without bound.
	if b := in.Records.Setback; !in.Now.Before(b.At) && in.Now.Before(b.At.Add(p.delay(b.Failures))) {
		if s == step(b.Condition) {
			return statemachine.No(b.Reason, b.Message)
		}
		if s.port() != "" && slices.Index(steps(), s) < slices.Index(steps(), step(b.Condition)) {
			return finished()
		}
	}
	return statemachine.Unsure("Pending", "")
}

// delay is the time from a setback to the next attempt.
func (p policy) delay(failures int) time.Duration {
	if failures <= 0 {
		return p.Wait
	}
	return p.Backoff.Delay(failures)
}
