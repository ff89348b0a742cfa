package jenkinsio

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/settle/settle/jenkins/console"
	"github.com/settle/settle/jenkins/userconfig"
	"github.com/settle/settle/statemachine/adapter"
)

// Options configure the binding. With [Setup] the zero value does as the original operator does.
//
// The functions among the options must not change the resource that they are given. The text of an error that they
// return is shown on the resource.
type Options struct {
	Env     adapter.Env
	Machine userconfig.Options

	// URL is the address of Jenkins with its path prefix, for every resource. Empty means each resource's Service.
	URL string
	// Timeouts and Transport are as in [console.Config].
	Timeouts  console.Timeouts
	Transport http.RoundTripper
	// Connect, if set, says where a resource's Jenkins is and how to log in, in place of the three fields above and
	// of the resource's authorization strategy.
	Connect func(ctx context.Context, jenkins *unstructured.Unstructured) (console.Config, error)

	// Exec runs commands in the pod. With nil, Setup uses [PodExec], and after New every command fails.
	Exec Exec
	// ExecTimeout bounds one command. Zero means 30 minutes.
	ExecTimeout time.Duration
	// PassTimeout is the deadline of one pass over a resource, and cuts short the action that is running then. Zero means
	// none, so that each action has the whole of its own timeout.
	PassTimeout time.Duration

	// RemovedJobs says what a seed does with the jobs that it no longer generates: "delete", "disable" or "keep".
	// Empty means "delete", as under the original operator. A change of it builds every seed again.
	RemovedJobs string
	// Agent describes the agent that builds the seeds.
	Agent AgentOptions

	// PrepareSeed, if set, is called before a seed's job is defined. It must provide an executor, as the binding then
	// makes no agent. It may edit the job, all but its Name. An error holds the seed back, and uses up none of its builds.
	PrepareSeed func(ctx context.Context, jenkins *unstructured.Unstructured, job *console.SeedJob) error
}

// AgentOptions describe the agent that builds the seeds. The zero value is the original operator's agent.
//
// Only [Setup] makes an agent, and only if Options.PrepareSeed is nil and the controller has the permissions.
type AgentOptions struct {
	// Off leaves it to the host to give the seeds an executor.
	Off bool
	// Label is the node's label, to which each seed's job is pinned. Empty means "seed-job-agent". A change of it
	// builds every seed again.
	Label string
	// Executors is how many builds the agent runs at once. Zero means 5.
	Executors int
	// Pod, if set, edits the agent's pod, for example to give it resources. It is called at each observation, for
	// several resources at once. It must do the same each time, and must not change the resource.
	Pod func(jenkins *unstructured.Unstructured, pod *corev1.PodTemplateSpec)
	// Namespaces lists those in which Setup checks its permissions. Empty means those of the manager's cache.
	Namespaces []string
}

// plainLabel matches a label that Jenkins does not read as an expression, or as several labels.
var plainLabel = regexp.MustCompile(`^\w[\w.-]*$`)

// complete fills in the defaults and checks the options, all but those of the machine.
func (o *Options) complete() error {
	o.ExecTimeout = cmp.Or(o.ExecTimeout, 30*time.Minute)
	o.Agent.Label = cmp.Or(o.Agent.Label, agentNode)
	o.Agent.Executors = cmp.Or(o.Agent.Executors, 5)
	_, err := console.New(console.Config{URL: cmp.Or(o.URL, "http://unset"), Timeouts: o.Timeouts})
	err = cmp.Or(err, console.CheckRemovedJobs(o.RemovedJobs))
	switch {
	case err != nil:
		return fmt.Errorf("jenkinsio: %w", err)
	case o.ExecTimeout < 0 || o.PassTimeout < 0:
		return errors.New("jenkinsio: ExecTimeout and PassTimeout must not be negative")
	case !plainLabel.MatchString(o.Agent.Label):
		return fmt.Errorf("jenkinsio: Agent.Label is %q, and must be one word of letters, digits, dots, dashes and underscores", o.Agent.Label)
	case o.Agent.Executors < 0:
		return errors.New("jenkinsio: Agent.Executors must not be negative")
	}
	return nil
}
