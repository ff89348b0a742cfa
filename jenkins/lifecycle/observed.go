package lifecycle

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
	// Custom is the Secret that Records.AdminSecret names, if that is neither of the two; otherwise leave it
	// zero. While there is no usable Token, an existing Custom is used to log in, in place of Password.
	Custom Secret `json:"custom,omitzero"`
}

// Secret describes a Secret with a username and a password, without their values. The zero value does not exist.
// A failed read must end the pass: if it looked like a missing Secret, the machine would ask for a new one.
type Secret struct {
	Name   string `json:"name,omitempty"`
	Exists bool   `json:"exists,omitempty"`
	// Version is any text that changes with the content, such as the resource version.
	Version string `json:"version,omitempty"`
	// Incomplete means that the username or the password is missing or blank.
	Incomplete bool `json:"incomplete,omitempty"`
}

func (s Secret) usable() bool { return s.Exists && !s.Incomplete }

// login returns the Secret to log in with. It may be missing or incomplete.
func (o *Observed) login() Secret {
	switch {
	case o.Token.usable():
		return o.Token
	case o.Custom.Exists:
		return o.Custom
	}
	return o.Password
}

// Workload is what runs Jenkins: a Deployment, or something like it, such as OpenShift's DeploymentConfig.
// The zero value does not exist.
type Workload struct {
	Exists bool `json:"exists,omitempty"`
	// Unreadable, if not empty, says why the read failed, and the other fields are ignored. It goes into a
	// condition, so a text that differs each time would cause a write in every pass.
	Unreadable string `json:"unreadable,omitempty"`

	// Generation is metadata.generation, and ObservedGeneration is status.observedGeneration.
	Generation         int64 `json:"generation,omitempty"`
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Wanted is spec.replicas. Nil means 1.
	Wanted *int32 `json:"wanted,omitempty"`
	// Total, Updated and Available are the counts of replicas in the status.
	Total     int32 `json:"total,omitempty"`
	Updated   int32 `json:"updated,omitempty"`
	Available int32 `json:"available,omitempty"`
}

// Route is what leads to Jenkins from outside: the first rule of an Ingress, or something like it, such as
// OpenShift's Route. The zero value does not exist.
type Route struct {
	Exists bool `json:"exists,omitempty"`
	// Unreadable, if not empty, says why the read failed, and the other fields are ignored. It goes into a
	// condition, so a text that differs each time would cause a write in every pass.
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
