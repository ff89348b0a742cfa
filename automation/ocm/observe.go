package ocm

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/automation"
	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/statemachine/adapter/untyped"
)

// noCopy reads the cache's own object, which must not be changed. Policies and jobs can be large.
const noCopy = client.UnsafeDisableDeepCopy

type jobsByName = map[string]automation.AnsibleJob

// observe reads the jobs after the automation, which the adapter has read, and the policy last. A
// policy that is older than the entries or the jobs could still show a cluster as compliant after
// its job was launched. That would count as a recovery, and the same violation would get a second job.
func (c *controller) observe(ctx context.Context, from adapter.Reader, obj *object) (automation.Observed, error) {
	a, errAutomation := decodeAutomation(obj)
	o := automation.Observed{Automation: a}
	exists := a.ResourceVersion != ""

	jobs, err := c.cachedJobs(ctx, from, a)
	if err == nil && exists {
		err = addSlots(ctx, from, a, jobs)
	}
	if err == nil && from.Live && a.NeedsOriginalJobs() {
		err = addOriginalJobs(ctx, from, a, jobs)
	}
	if err != nil {
		return o, err
	}
	for _, name := range slices.Sorted(maps.Keys(jobs)) {
		o.Jobs = append(o.Jobs, jobs[name])
	}
	if !exists {
		return o, nil
	}

	policy, err := untyped.Find(ctx, from, policyKind, a.Namespace, a.PolicyRef, noCopy)
	if err != nil {
		return o, fmt.Errorf("get Policy %s: %w", a.PolicyRef, err)
	}
	var errPolicy error
	if policy != nil {
		o.Policy, errPolicy = decodePolicy(policy)
	}
	if err := errors.Join(errAutomation, errPolicy); err != nil {
		o.Unreadable = err.Error()
	}
	return o, nil
}

// cachedJobs returns the relevant jobs of any automation of this name. The cache is enough even for
// a live observation, because a job that it has yet to see will start a pass when it arrives.
func (c *controller) cachedJobs(ctx context.Context, from adapter.Reader, a automation.Automation) (jobsByName, error) {
	list := untyped.List(jobKind)
	err := from.Cached().ListBy(ctx, list, c.jobsByAutomation, a.Namespace+"/"+a.Name, client.InNamespace(a.Namespace), noCopy)
	if err != nil {
		return nil, fmt.Errorf("list AnsibleJobs: %w", err)
	}
	jobs := jobsByName{}
	heldForAnother := false
	for i := range list.Items {
		job := &list.Items[i]
		name, uid := automation.OwnerOf(job)
		if name == a.Name && automation.Relevant(job) {
			jobs[job.GetName()] = decodeJob(job)
			heldForAnother = heldForAnother || automation.Held(job) && uid != a.UID
		}
	}
	if !heldForAnother || !from.Live {
		return jobs, nil
	}
	// The machine releases a job of another UID at once, as that of a deleted automation. But it may
	// belong to a new one, created since ours was read, so make sure that there is none.
	latest, err := untyped.Find(ctx, from, automationKind, a.Namespace, a.Name)
	if err != nil {
		return nil, fmt.Errorf("get PolicyAutomation %s: %w", a.Name, err)
	}
	if latest != nil && latest.GetUID() != a.UID {
		return nil, errors.New("the PolicyAutomation was replaced while it was being read")
	}
	return jobs, nil
}

// addSlots reads the names that the next jobs will have. What it finds replaces what the cache said.
func addSlots(ctx context.Context, from adapter.Reader, a automation.Automation, jobs jobsByName) error {
	for _, slot := range a.Slots() {
		job, err := untyped.Find(ctx, from, jobKind, a.Namespace, slot, noCopy)
		if err != nil {
			return fmt.Errorf("get AnsibleJob %s: %w", slot, err)
		}
		delete(jobs, slot)
		if job != nil {
			jobs[slot] = decodeJob(job)
		}
	}
	return nil
}

// addOriginalJobs finds the jobs of the original controller, whose names are random. Jobs are large
// and never expire, so only their metadata is listed.
func addOriginalJobs(ctx context.Context, from adapter.Reader, a automation.Automation, jobs jobsByName) error {
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(untyped.List(jobKind).GroupVersionKind())
	if err := from.List(ctx, &list, client.InNamespace(a.Namespace), client.MatchingLabels(a.JobLabels())); err != nil {
		return fmt.Errorf("list AnsibleJobs: %w", err)
	}
	for i := range list.Items {
		job := &list.Items[i]
		_, known := jobs[job.Name]
		// A held job is one of ours, and without its spec it would seem to have no targets.
		if !known && !automation.Held(job) && automation.Relevant(job) {
			jobs[job.Name] = automation.AnsibleJob{ObjectMeta: jobMeta(job)}
		}
	}
	return nil
}
