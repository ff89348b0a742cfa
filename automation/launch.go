package automation

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/settle/settle/automation/internal/wire"
	"github.com/settle/settle/conditions"
	"github.com/settle/settle/requeue"
	"github.com/settle/settle/statemachine"
)

// launchForAll returns the handler that launches a job for every violating cluster.
func launchForAll(kind Kind) func(Input, statemachine.Facts) statemachine.Decision {
	return func(in Input, _ statemachine.Facts) statemachine.Decision {
		return launch(in, kind, in.Observed.Policy.violating(), nil)
	}
}

// followEvents keeps the entries up to date, and launches a job for the clusters that are due one.
func followEvents(in Input, _ statemachine.Facts) statemachine.Decision {
	a := &in.Observed.Automation
	s := a.survey(in.Observed.Policy, in.Now)
	d := statemachine.Decision{Actions: a.setEntries(s.entries)}
	if len(s.targets) > 0 {
		d = launch(in, KindEveryEvent, s.targets, d.Actions)
	} else if len(d.Actions) == 0 {
		d.Conditions = conditions.MarkReady("Watching", "each new violation launches a job")
	}
	if !s.wake.IsZero() {
		d.Result = requeue.At(s.wake, "end of a cluster's delay")
	}
	return d
}

// launch reads the evidence, and then creates the job for the sorted targets in the kind's slot. The
// writes in first come before the create, and are made even when no job can be.
func launch(in Input, kind Kind, targets []string, first []statemachine.Action) statemachine.Decision {
	a, policy := in.Observed.Automation, in.Observed.Policy
	query := ReadEvidence{Policy: a.PolicyRef, Clusters: policy.locate(targets), Limit: a.violationsLimit()}
	evidence, asked, err := statemachine.Answer[Evidence](in.Outcomes, query)
	if !asked {
		// A write here would bring a new observation, and in a restless fleet new targets, without end.
		return statemachine.Decision{State: Launching, Actions: []statemachine.Action{query}}
	}
	if o, _ := in.Outcome(query); o.Err != nil {
		return statemachine.Decision{State: Launching, Actions: append(first, query)}
	}

	l, _ := a.ledger()
	var job AnsibleJob
	var omitted Omitted
	if err == nil {
		job, omitted, err = NewJob(a, kind, l.of(kind).N+1, NewContext(a, *policy, targets, evidence), in.Now)
	}
	if err != nil {
		return statemachine.Decision{State: Invalid, Actions: first, Conditions: conditions.MarkStalled("CannotBuildJob", err.Error())}
	}
	job.Finalizers = []string{Finalizer}

	d := statemachine.Decision{State: Launching, Actions: append(first, Launch{Job: job})}
	if evidence.HubForbidden {
		d.Events = append(d.Events, warning("HubUnknown",
			fmt.Sprintf("AnsibleJob %s has an empty hub_cluster: reading dnses.config.openshift.io \"cluster\" is forbidden", job.Name)))
	}
	if omitted != (Omitted{}) {
		d.Events = append(d.Events, warning("ViolationsTruncated", fmt.Sprintf(
			"to keep AnsibleJob %s within 1 MiB, each history has only its newest item and %d records of policy_violations were dropped; target_clusters is complete",
			job.Name, omitted.Records)))
	}
	return d
}

// locate returns the sorted targets with the namespaces of their copies.
func (p *Policy) locate(targets []string) []Cluster {
	if len(targets) == 0 {
		return nil
	}
	clusters := make([]Cluster, len(targets))
	for _, c := range p.Clusters {
		if i, found := slices.BinarySearch(targets, c.Name); found && c.violating() && clusters[i].Name == "" {
			clusters[i] = Cluster{Name: c.Name, Namespace: cmp.Or(c.Namespace, c.Name)}
		}
	}
	return clusters
}

// adopt makes the policy an owner, in place of any other policy and beside all other owners.
func adopt(in Input, _ statemachine.Facts) statemachine.Decision {
	a := &in.Observed.Automation
	policy := controllerRef(wire.Policy(), a.PolicyRef, in.Observed.Policy.UID)
	var set SetOwners
	for _, ref := range a.Owners {
		if refersTo(ref, wire.Policy()) {
			continue
		}
		if ptr.Deref(ref.Controller, false) {
			policy.Controller = nil
		}
		set.Owners = append(set.Owners, *ref.DeepCopy())
	}
	set.Owners = append(set.Owners, policy)
	return statemachine.Decision{Actions: []statemachine.Action{set}}
}
