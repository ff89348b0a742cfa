package lifecycle

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/internal/text"
	"github.com/settle/settle/statemachine"
)

func (p policy) record(in Input, outcomes []statemachine.Outcome) Records {
	o, r := &in.Observed, &in.Records
	r.Agents, r.Provisioners = slices.Clone(r.Agents), slices.Clone(r.Provisioners)
	if o.Deleting {
		return *r
	}
	// Both names follow from what exists, so no crash can leave them behind.
	if login := o.login(); login.Exists {
		r.AdminSecret = login.Name
	}
	if o.Token.usable() {
		r.TokenSecret = o.Token.Name
	}
	if !slices.Contains(steps(), step(r.Setback.Condition)) || r.Setback.Basis != basis(&in) {
		r.Setback = Setback{}
	}
	for _, s := range steps() {
		if _, settled := s.observed(o); settled {
			continue
		}
		switch a, ok := s.attempted(&in, outcomes); {
		case !ok:
		case a.finding.Status != metav1.ConditionTrue:
			r.Setback = p.setback(r.Setback, s, &a, basis(&in))
		case s == ConditionExposed:
			r.Agents, r.Provisioners = a.report.lists()
		}
	}
	switch p.health(&in) {
	case metav1.ConditionTrue:
		r.Available, r.Setback = true, Setback{}
	case metav1.ConditionFalse:
		r.Available = false
	}
	return *r
}

func (p policy) setback(last Setback, s step, a *attempt, basis string) Setback {
	next := Setback{Condition: string(s), Reason: a.finding.Reason, Message: a.finding.Message, At: last.At, Basis: basis}
	if a.failed {
		next.Failures = max(last.Failures, 0)
		if p.Backoff.Delay(next.Failures) < p.Backoff.Max {
			next.Failures++
		}
	}
	// The same news again is not stored. With no write there is no event either, so the timer alone
	// keeps the pace.
	if next != last {
		next.At = a.at
	}
	return next
}

// lists returns the lists as they will read once stored, so that an equal answer is seen to be equal.
func (r *Report) lists() (agents []string, provisioners []Provisioner) {
	for _, label := range r.Agents {
		if label != "" {
			agents = append(agents, text.Cut(label, maxEntry))
		}
	}
	for _, p := range r.Provisioners {
		provisioners = append(provisioners, Provisioner{Name: text.Cut(p.Name, maxEntry), Scope: text.Cut(p.Scope, maxEntry)})
	}
	return agents, provisioners
}

// health is True at the end of a complete pass, and Unknown while only calls of ports are outstanding.
func (p policy) health(in *Input) metav1.ConditionStatus {
	o := &in.Observed
	if api, _ := o.apiURL(); api == "" || in.State != IntegrationStarted && in.State != Ready ||
		!o.Password.Exists || !o.Token.usable() || o.Workload.rolledOut().Status != metav1.ConditionTrue {
		return metav1.ConditionFalse
	}
	for _, s := range steps() {
		if status := p.finding(s, in).Status; status != metav1.ConditionTrue {
			return status
		}
	}
	return metav1.ConditionTrue
}
