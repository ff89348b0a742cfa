package lifecycle

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/internal/text"
	"github.com/settle/settle/statemachine"
)

// Records is what the machine keeps beside the phase and the conditions. Every field is worked out
// again when it is lost, so a host may store them in separate writes.
type Records struct {
	// Available is true from the end of a complete pass until a step waits or fails.
	Available bool `json:"available,omitempty"`
	// AdminSecret names the Secret that others should log in with: the token Secret if it is
	// usable, and until then the one that mints the token. It is empty until one of them exists.
	AdminSecret string `json:"adminSecret,omitempty"`
	// TokenSecret names the token Secret, from when it is first usable.
	TokenSecret string `json:"tokenSecret,omitempty"`
	// Agents and Provisioners are from the last time that Expose finished.
	Agents       []string      `json:"agents,omitempty"`
	Provisioners []Provisioner `json:"provisioners,omitempty"`
	// Setback is zero after a complete pass.
	Setback Setback `json:"setback,omitzero"`
}

// Provisioner is a Jenkins job that creates other jobs.
type Provisioner struct {
	Name string `json:"name"`
	// Scope is the folder that holds it: "ci" or "cd".
	Scope string `json:"scope"`
}

// Setback is the last action that failed or did not finish. A pass can start at any time, for example after a
// restart. The setback tells that pass that the next attempt is not due yet. The zero value means none.
type Setback struct {
	// Condition is the type of the step's condition; Reason and Message are what that says.
	Condition string `json:"condition"`
	Reason    string `json:"reason"`
	Message   string `json:"message,omitempty"`
	// Failures counts failures in a row, until the back-off is at its cap. Zero means a wait.
	Failures int `json:"failures,omitempty"`
	// At is when the attempt ended. A later attempt that changes no other field leaves it alone, to save a write.
	At time.Time `json:"at"`
	// Basis is that of the attempt; see [CallPort]. Once the basis has changed, the setback is dropped.
	Basis string `json:"basis"`
}

// NeedsPass reports whether a change of the stored status should start a pass. A host's watch uses it to drop
// updates that change nothing else.
//
// It is false if only the conditions, the setback or the two lists differ. Those hold what the ports have answered.
// If storing an answer started a pass, a port that answers differently each time would be called in a tight loop.
func NeedsPass(before, after statemachine.Status[Records]) bool {
	return before.State != after.State ||
		before.Records.Available != after.Records.Available ||
		before.Records.AdminSecret != after.Records.AdminSecret ||
		before.Records.TokenSecret != after.Records.TokenSecret
}

// record is the machine's Record function.
func (p policy) record(in Input, outcomes []statemachine.Outcome) Records {
	// The changes go into this copy of the input, because availability must see them.
	records := &in.Records
	records.Agents = slices.Clone(records.Agents)
	records.Provisioners = slices.Clone(records.Provisioners)
	if in.Observed.Deleting {
		return *records
	}

	// Both names come from the Secrets that exist, not from the action that made them. So they are
	// also right after a crash between creating a Secret and storing its name.
	if login := in.Observed.login(); login.Exists {
		records.AdminSecret = login.Name
	}
	if in.Observed.Token.usable() {
		records.TokenSecret = in.Observed.Token.Name
	}

	knownStep := slices.Contains(steps(), step(records.Setback.Condition))
	if !knownStep || records.Setback.Basis != basis(&in) {
		records.Setback = Setback{}
	}
	p.recordAttempts(&in, outcomes)

	switch p.availability(&in) {
	case metav1.ConditionTrue:
		records.Available = true
		records.Setback = Setback{}
	case metav1.ConditionFalse:
		records.Available = false
	}
	return *records
}

// recordAttempts notes in in.Records the setback of a step that did not finish, and the lists that Expose reported.
func (p policy) recordAttempts(in *Input, outcomes []statemachine.Outcome) {
	records := &in.Records
	for _, s := range steps() {
		if _, decided := s.findingFromSecrets(&in.Observed); decided {
			continue
		}
		result, attempted := s.findAttempt(in, outcomes)
		if !attempted {
			continue
		}
		if result.finding.Status != metav1.ConditionTrue {
			records.Setback = p.nextSetback(records.Setback, s, &result, basis(in))
		} else if s == conditionExposed {
			records.Agents, records.Provisioners = result.report.lists()
		}
	}
}

// nextSetback returns the setback after an attempt that failed or did not finish.
func (p policy) nextSetback(last Setback, s step, result *attempt, basis string) Setback {
	next := Setback{
		Condition: string(s), Reason: result.finding.Reason, Message: result.finding.Message,
		At: last.At, Basis: basis,
	}
	if result.failed {
		next.Failures = max(last.Failures, 0)
		backoff := p.backoffAfter(next.Reason)
		if backoff.Delay(next.Failures) < backoff.Max {
			next.Failures++
		}
	}
	// If only the time would change, keep the old one, so that a long outage costs no write. The
	// pass still sets its timer from the time of the attempt; see stopAt.
	if next != last {
		next.At = result.at
	}
	return next
}

// lists returns the report's lists as they will read once they are stored: without empty labels, and as valid
// UTF-8. Otherwise the same answer would differ from the stored one in every pass, and cause a write each time.
func (r *Report) lists() (agents []string, provisioners []Provisioner) {
	for _, label := range r.Agents {
		if label != "" {
			agents = append(agents, text.Cut(label, maxEntryBytes))
		}
	}
	for _, p := range r.Provisioners {
		provisioners = append(provisioners, Provisioner{Name: text.Cut(p.Name, maxEntryBytes), Scope: text.Cut(p.Scope, maxEntryBytes)})
	}
	return agents, provisioners
}

// availability is True at the end of a complete pass, and False if anything waits or has failed. It is Unknown
// while the pass has only to call further ports, so that Records.Available does not flicker in every pass.
func (p policy) availability(in *Input) metav1.ConditionStatus {
	observed := &in.Observed
	apiURL, _ := observed.apiURL()
	inLastPhases := in.State == phaseIntegrationStarted || in.State == phaseReady
	hasSecrets := observed.Password.Exists && observed.Token.usable()
	isRunning := observed.Workload.rolledOut().Status == metav1.ConditionTrue
	if apiURL == "" || !inLastPhases || !hasSecrets || !isRunning {
		return metav1.ConditionFalse
	}
	for _, s := range steps() {
		status := p.finding(s, in).Status
		if status != metav1.ConditionTrue {
			return status
		}
	}
	return metav1.ConditionTrue
}
