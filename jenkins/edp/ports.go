package edp

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/settle/settle/jenkins/console"
	"github.com/settle/settle/jenkins/lifecycle"
)

// Port is a step that a program supplies. Every pass repeats it, so it must be idempotent, and should write only
// what differs. Over a ready resource it runs on cached data and can be cut short; see [lifecycle.RecheckPort].
//
// An error is shown on the resource and retried with back-off. The admin password and token are
// removed from its text; keeping other secrets out is the port's duty.
type Port func(ctx context.Context, j Jenkins) (lifecycle.Report, error)

// Jenkins is what a [Port] works on.
type Jenkins struct {
	// Object is a copy of the resource. In the periodic pass it comes from the cache.
	Object *unstructured.Unstructured
	// Console is logged in to this Jenkins with the admin token.
	Console *console.Client
	// URL is the address that Console uses.
	URL string
	// ExternalURL is the address for people. It is empty while neither the spec nor the Ingress gives
	// one; a port that needs it should answer that it is unfinished.
	ExternalURL string
	// AgentURL is the address for agents: http://<name>:8080/<spec.basePath>.
	AgentURL string
}

// ReadLists is the default Expose. It reads the agent labels of Jenkins' first cloud, and the jobs in
// the folders job-provisions/ci and job-provisions/cd. It is unfinished until both folders exist.
func ReadLists(ctx context.Context, j Jenkins) (lifecycle.Report, error) {
	agents, err := j.Console.AgentLabels(ctx)
	if err != nil {
		return lifecycle.Report{}, err
	}
	report := lifecycle.Report{Agents: agents}
	for _, scope := range []string{"ci", "cd"} {
		jobs, err := j.Console.FolderJobs(ctx, "job-provisions", scope)
		if console.ReasonOf(err) == console.NotFound {
			return lifecycle.Report{
				Unfinished: true, Reason: "ProvisionersMissing", Message: "waiting for the folder job-provisions/" + scope,
			}, nil
		}
		if err != nil {
			return lifecycle.Report{}, err
		}
		for _, name := range jobs {
			report.Provisioners = append(report.Provisioners, lifecycle.Provisioner{Name: name, Scope: scope})
		}
	}
	return report, nil
}
