package lifecycle

import (
	"time"

	"github.com/settle/settle/statemachine"
)

// The phases, in order, spelled as EDP's Jenkins operator spells them. Each is stored by a pass of
// its own, and none is ever left for an earlier one. Any other stored state, such as "failed", starts
// again from Installing.
const (
	Installing         statemachine.State = "installing"
	Created            statemachine.State = "created"
	Configuring        statemachine.State = "configuring"
	Configured         statemachine.State = "configured"
	IntegrationStarted statemachine.State = "integration started"
	Ready              statemachine.State = "ready"
)

// The condition types that the machine publishes beside Ready, Reconciling and Stalled. That of a
// step which the last pass did not reach is Unknown.
const (
	// ConditionPassword is True when the password Secret exists.
	ConditionPassword = "PasswordReady"
	// ConditionDeployment is True when the workload has finished its rollout.
	ConditionDeployment = "DeploymentReady"
	// ConditionURL is True when there is an address for API calls.
	ConditionURL = "URLKnown"
	// ConditionExternalURL is True when there is an address for people. No step waits for it.
	ConditionExternalURL = "ExternalURLKnown"
	// ConditionToken is True when the token Secret exists and has both its keys.
	ConditionToken = "TokenReady"
	// ConditionConfigured is True when the port Configure has finished.
	ConditionConfigured = "Configured"
	// ConditionExposed is True when the port Expose has finished.
	ConditionExposed = "Exposed"
	// ConditionIntegrated is True when the port Integrate has finished.
	ConditionIntegrated = "Integrated"
)

// Observed is one Jenkins resource and what surrounds it. In the zero value nothing else exists.
type Observed struct {
	// Deleting means that the resource has a deletion timestamp. Nothing is done or stored then.
	Deleting bool `json:"deleting,omitempty"`
	// APIURL is the address for API calls, and ExternalURL that for people. A blank one is taken
	// from Route.
	APIURL      string `json:"apiURL,omitempty"`
	ExternalURL string `json:"externalURL,omitempty"`

	Workload Workload `json:"workload,omitzero"`
	Route    Route    `json:"route,omitzero"`

	// Password and Token are the two Secrets that the machine creates. Set their names even when
	// they are missing.
	Password Secret `json:"password,omitzero"`
	Token    Secret `json:"token,omitzero"`
	// Custom is the Secret that Records.AdminSecret names, if that is neither of the two. While it
	// exists and Token does not, it is the login.
	Custom Secret `json:"custom,omitzero"`
}

// Secret describes a Secret with a username and a password, without their values. A failed read
// must end the pass, and never look like a missing Secret.
type Secret struct {
	Name   string `json:"name,omitempty"`
	Exists bool   `json:"exists,omitempty"`
	// Version is any text that changes with the content, such as the resource version.
	Version string `json:"version,omitempty"`
	// Incomplete means that the username or the password is missing or blank.
	Incomplete bool `json:"incomplete,omitempty"`
}

// Workload is the Deployment that runs Jenkins, or its like. The zero value does not exist.
type Workload struct {
	Exists bool `json:"exists,omitempty"`
	// Unreadable, if not empty, says why the read failed, in the same words each time.
	Unreadable string `json:"unreadable,omitempty"`

	Generation         int64 `json:"generation,omitempty"`
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Wanted is spec.replicas. Nil means 1.
	Wanted *int32 `json:"wanted,omitempty"`
	// Total, Updated and Available are the counts of replicas in the status.
	Total     int32 `json:"total,omitempty"`
	Updated   int32 `json:"updated,omitempty"`
	Available int32 `json:"available,omitempty"`
}

// Route is the first rule of the Ingress that leads to Jenkins, or its like. The zero value does not
// exist.
type Route struct {
	Exists bool `json:"exists,omitempty"`
	// Unreadable, if not empty, says why the read failed, in the same words each time.
	Unreadable string `json:"unreadable,omitempty"`

	// Host is empty if there is no rule, or the rule has no host.
	Host string `json:"host,omitempty"`
	// Path may end in a pattern: trailing ASCII punctuation other than "?" is dropped.
	Path string `json:"path,omitempty"`
	// NoPath means that the rule sends nothing anywhere. An empty Path alone means the root.
	NoPath bool `json:"noPath,omitempty"`
	// PlainHTTP chooses http over https.
	PlainHTTP bool `json:"plainHTTP,omitempty"`
}

// Records is what the machine keeps beside the phase and the conditions. Every field is worked out
// again when it is lost, so a host may store them in separate writes.
type Records struct {
	// Available is true from the end of a complete pass until a step waits or fails.
	Available bool `json:"available,omitempty"`
	// AdminSecret names the Secret that others should log in with: the token Secret if it is
	// usable, and until then the one that mints the token.
	AdminSecret string `json:"adminSecret,omitempty"`
	// TokenSecret names the token Secret, from when it first exists.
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

// Setback is the last action that failed or did not finish. It keeps an early pass, or a restart, from
// cutting the delay short. The zero value means none.
type Setback struct {
	// Condition is the type of the step's condition; Reason and Message are what that says.
	Condition string `json:"condition"`
	Reason    string `json:"reason"`
	Message   string `json:"message,omitempty"`
	// Failures counts failures in a row, until the back-off is at its cap. Zero means a wait.
	Failures int `json:"failures,omitempty"`
	// At is when the attempt ended. It is not renewed when nothing else would change.
	At time.Time `json:"at"`
	// Basis is as in [CallPort]. A setback on another basis delays nothing.
	Basis string `json:"basis"`
}
