// Package consoletest is a stand-in for Jenkins, for testing a program that embeds one of the Jenkins
// bindings. It follows Jenkins' documented HTTP protocol as far as package console uses it. It runs no
// Groovy: it notes each script, and answers that it has succeeded.
package consoletest

import (
	"net/http"

	"github.com/settle/settle/jenkins/internal/jenkinstest"
)

// The account that every Jenkins starts with.
const (
	User     = jenkinstest.User
	Password = jenkinstest.Password
)

// Jenkins is an http.Handler, to be served by httptest.NewServer or given to the simulator. Make one with
// [NewJenkins]. It is safe for concurrent use.
type Jenkins struct{ server *jenkinstest.Server }

// NewJenkins returns a Jenkins that has one account and no jobs.
func NewJenkins() *Jenkins { return &Jenkins{jenkinstest.NewHandler()} }

// ServeHTTP answers one request.
func (j *Jenkins) ServeHTTP(w http.ResponseWriter, r *http.Request) { j.server.ServeHTTP(w, r) }

// AddToken lets a user log in with an API token.
func (j *Jenkins) AddToken(user, token string) { j.server.AddToken(user, token) }

// OnScript sets a function that is called with each user's script. The script runs until it returns.
func (j *Jenkins) OnScript(run func(script string)) {
	j.server.OnCall(func(call jenkinstest.Call) jenkinstest.Reply {
		if call.Kind == jenkinstest.Script {
			run(call.Text)
		}
		return jenkinstest.Reply{}
	})
}

// Scripts returns the users' scripts that have been started, oldest first.
func (j *Jenkins) Scripts() []string {
	var scripts []string
	for _, call := range j.server.Calls(jenkinstest.Script) {
		scripts = append(scripts, call.Text)
	}
	return scripts
}

// MintedTokens returns the API tokens that clients have had Jenkins make, oldest first.
func (j *Jenkins) MintedTokens() []string { return j.server.Minted() }

// Builds returns how many builds of the job have been asked for.
func (j *Jenkins) Builds(job string) int { return j.server.Started(job) }
