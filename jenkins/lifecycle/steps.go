package lifecycle

import (
	"slices"
	"strconv"
	"strings"

	"github.com/settle/settle/internal/names"
	"github.com/settle/settle/statemachine"
)

// step is a piece of the work, named by the type of its condition.
type step string

// steps returns the steps that have an action, in order. The others, for the Deployment and the address, only wait.
func steps() []step {
	return []step{conditionPassword, conditionToken, conditionConfigured, conditionExposed, conditionIntegrated}
}

func (s step) comesBefore(other step) bool {
	return slices.Index(steps(), s) < slices.Index(steps(), other)
}

// port returns the port that the step calls. It is empty for the steps that create a Secret.
func (s step) port() Port {
	switch s {
	case conditionConfigured:
		return Configure
	case conditionExposed:
		return Expose
	case conditionIntegrated:
		return Integrate
	}
	return ""
}

// action returns what the step asks the host to do when it is due.
func (s step) action(in *Input) statemachine.Action {
	observed := &in.Observed
	if s == conditionPassword {
		return CreatePassword{Secret: observed.Password.Name}
	}
	apiURL, _ := observed.apiURL()
	login := observed.login().Name
	if s == conditionToken {
		return MintToken{URL: apiURL, Login: login, Secret: observed.Token.Name, Basis: basis(in)}
	}
	externalURL, _ := observed.externalURL()
	return CallPort{Port: s.port(), URL: apiURL, ExternalURL: externalURL, Login: login, Basis: basis(in)}
}

// basis returns a digest of all that an attempt depends on. When someone corrects a URL or a password, the digest
// changes, and the step is tried at once instead of after its back-off. The formula is a stored format.
func basis(in *Input) string {
	observed := &in.Observed
	apiURL, _ := observed.apiURL()
	externalURL, _ := observed.externalURL()
	login := observed.login()
	return names.Hash(strings.Join([]string{
		strconv.FormatInt(in.Generation, 10), apiURL, externalURL,
		strconv.FormatInt(observed.Workload.Generation, 10), string(observed.Workload.rolledOut().Status),
		observed.Password.Version, observed.Token.Version, login.Name, login.Version,
	}, "\n"), 16)
}
