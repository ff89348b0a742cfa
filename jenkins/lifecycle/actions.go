package lifecycle

// CreatePassword creates the password Secret. The host draws the password, and must never replace a
// Secret that exists.
type CreatePassword struct {
	Secret string `json:"secret"`
}

// MintToken asks Jenkins for an API token and creates the token Secret with it. It is one action so
// that the token never passes through the machine. Beside an error, the host may yield a [Report]
// with a Reason. An attempt that was cut short may leave a valid token, which the host should revoke later.
type MintToken struct {
	// URL is the address for API calls.
	URL string `json:"url"`
	// Login names the Secret to log in with, and Secret the one to create.
	Login  string `json:"login"`
	Secret string `json:"secret"`
	// Basis is as in [CallPort].
	Basis string `json:"basis"`
}

// Port names a step whose code the host supplies. Every pass calls it again, so it must be safe to repeat.
type Port string

// The ports, in the order in which every pass calls them.
const (
	// Configure sets Jenkins up.
	Configure Port = "Configure"
	// Expose publishes Jenkins to others, and reports its agent labels and provisioners.
	Expose Port = "Expose"
	// Integrate connects Jenkins to other systems.
	Integrate Port = "Integrate"
)

// CallPort calls a port, and yields a [Report]. No value counts as a finished port.
type CallPort struct {
	Port Port `json:"port"`
	// URL is for API calls. ExternalURL is for people, and empty if it is not known.
	URL         string `json:"url"`
	ExternalURL string `json:"externalURL,omitempty"`
	// Login names the Secret to log in with.
	Login string `json:"login"`
	// Basis is a digest of the spec's generation, the addresses, the workload's rollout and the
	// Secrets' versions. A host can ignore it. If one of them changes during a pass, it makes this
	// a different action, so the port is called again.
	Basis string `json:"basis"`
}

// RecheckPort is [CallPort] for a resource that is ready at its present generation, where the port has nothing
// to do but undo changes that others have made. It calls the same code, which may write.
//
// Even so it is a [statemachine.Query], so that the periodic pass sends the API server no request. The pass
// therefore protects it less than a write:
//
//   - It runs on the cached observation. The port can be given a spec that has just been replaced, even after a
//     call with the newer one, or a resource that has just been deleted.
//   - When the process is told to stop, its context ends at once, with no time to finish.
//   - If its answer cannot be stored, the answer is dropped.
//
// The machine does not depend on any of that protection: the next pass calls every port again, and the cache's
// catching up with a newer spec starts one. A port must read the resource live before a change that its next call
// could not undo.
type RecheckPort CallPort

// ReasonTokenLost is the Report.Reason of a [MintToken] after which Jenkins may have a token whose value never arrived.
// It gets a longer back-off.
const ReasonTokenLost = "TokenLost"

// reasonScriptFailed is package console's reason for a script that ran in Jenkins and threw.
const reasonScriptFailed = "ScriptFailed"

// Report is a port's answer. The zero value means finished.
type Report struct {
	// Unfinished means that the port waits for something. That is no failure: the pass stops, and
	// another follows after Options.Wait.
	Unfinished bool `json:"unfinished,omitempty"`
	// Reason is a CamelCase word for the condition of a port that is unfinished or returns an
	// error. Empty means "NotFinished" or "Failed". An error with console's reason "ScriptFailed" gets a longer back-off.
	Reason string `json:"reason,omitempty"`
	// Message says what an unfinished port waits for. It is cut to 1 KiB.
	Message string `json:"message,omitempty"`

	// Agents and Provisioners replace the stored lists when Expose finishes, and are ignored
	// otherwise. Together they may have 2,000 entries of 256 bytes each; more is a failure.
	Agents       []string      `json:"agents,omitempty"`
	Provisioners []Provisioner `json:"provisioners,omitempty"`
}

// String names the Secret.
func (a CreatePassword) String() string { return "create Secret " + a.Secret }

// String names both Secrets.
func (a MintToken) String() string {
	return "create Secret " + a.Secret + ", logged in with " + a.Login
}

// String names the port.
func (a CallPort) String() string { return "call " + string(a.Port) }

// String names the port.
func (a RecheckPort) String() string { return "recheck " + string(a.Port) }

// ReadOnly makes the action a [statemachine.Query]. Despite the name, the port may write; see [RecheckPort].
func (RecheckPort) ReadOnly() {}
