package automation

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/statemachine"
)

// launchForAll returns the handler that launches a job for every violating cluster.
func launchForAll(kind Kind) func(Input, statemachine.Facts) statemachine.Decision {
	return func(in Input, _ statemachine.Facts) statemachine.Decision {
		return launch(in, kind, in.Observed.Policy.violating(), nil)
	}
}

// launch takes the next step towards a job for the sorted targets. It asks for the evidence, and
// once that has been answered, for the job in the kind's slot. The earlier writes come before the
// create, and are made even if the evidence cannot be read or no job can be built.
func launch(in Input, kind Kind, targets []string, earlierWrites []statemachine.Action) statemachine.Decision {
	a := in.Observed.Automation
	policy := in.Observed.Policy
	query := ReadEvidence{Policy: a.PolicyRef, Clusters: policy.locate(targets), Limit: a.violationsLimit()}
	outcome, asked := in.Outcome(query)
	if !asked {
		// The earlier writes wait too. A write is followed by a new observation, which may have other
		// targets and so need another query. With clusters that keep changing, the job would never come.
		return statemachine.Decision{State: stateLaunching, Actions: []statemachine.Action{query}}
	}
	if outcome.Err != nil {
		// Listing the failed query again fails the pass, which is then retried.
		return statemachine.Decision{State: stateLaunching, Actions: append(earlierWrites, query)}
	}
	cannotBuild := func(err error) statemachine.Decision {
		stalled := conditions.MarkStalled("CannotBuildJob", err.Error())
		return statemachine.Decision{State: stateInvalid, Actions: earlierWrites, Conditions: stalled}
	}
	evidence, _, err := statemachine.Answer[Evidence](in.Outcomes, query)
	if err != nil {
		return cannotBuild(err)
	}
	counts, _ := a.ledger()
	job, omitted, err := NewJob(a, kind, counts.next(kind), NewContext(a, *policy, targets, evidence), in.Now)
	if err != nil {
		return cannotBuild(err)
	}
	job.Finalizers = []string{Finalizer}
	return statemachine.Decision{
		State:   stateLaunching,
		Actions: append(earlierWrites, Launch{Job: job}),
		Events:  launchWarnings(job.Name, evidence, omitted),
	}
}

// launchWarnings says what a job could not be told.
func launchWarnings(job string, evidence Evidence, omitted string) []statemachine.Event {
	var events []statemachine.Event
	if evidence.HubForbidden {
		events = append(events, warning("HubUnknown",
			fmt.Sprintf("AnsibleJob %s has an empty hub_cluster: reading dnses.config.openshift.io \"cluster\" is forbidden", job)))
	}
	if omitted != "" {
		events = append(events, warning("ViolationsTruncated",
			fmt.Sprintf("to keep AnsibleJob %s within 1 MiB, %s; target_clusters is complete", job, omitted)))
	}
	return events
}

// locate returns the sorted targets with the namespaces of their copies. For a cluster that is
// listed twice, the first item that says it is violating counts.
func (p *Policy) locate(targets []string) []Cluster {
	if len(targets) == 0 {
		return nil
	}
	clusters := make([]Cluster, len(targets))
	for _, c := range p.Clusters {
		i, isTarget := slices.BinarySearch(targets, c.Name)
		if isTarget && c.violating() && clusters[i].Name == "" {
			clusters[i] = Cluster{Name: c.Name, Namespace: cmp.Or(c.Namespace, c.Name)}
		}
	}
	return clusters
}
