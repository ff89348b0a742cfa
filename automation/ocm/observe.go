package ocm

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/automation"
	"github.com/settle/settle/automation/internal/wire"
	"github.com/settle/settle/internal/names"
	"github.com/settle/settle/internal/own"
	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/statemachine/adapter/untyped"
)

// observe reads the slots after the automation, which the adapter has read, and the policy last.
// A policy older than the entries or the slots would show a recovery that never happened.
func (c *controller) observe(ctx context.Context, from adapter.Reader, obj *object) (automation.Observed, error) {
	var o automation.Observed
	var unreadable error
	o.Automation, unreadable = decodeAutomation(obj)
	a := &o.Automation
	gone := a.ResourceVersion == ""

	jobs := map[string]automation.AnsibleJob{}
	if err := c.knownJobs(ctx, from, obj, jobs); err != nil {
		return o, err
	}
	if !gone {
		if err := nextJobs(ctx, from, a, jobs); err != nil {
			return o, err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(jobs)) {
		o.Jobs = append(o.Jobs, jobs[name])
	}
	if gone {
		return o, nil
	}

	policy, err := get(ctx, from, wire.Policy(), a.Namespace, a.PolicyRef)
	if err != nil {
		return o, err
	}
	if policy != nil {
		o.Policy, err = decodePolicy(policy)
	}
	if err := errors.Join(unreadable, err); err != nil {
		o.Unreadable = err.Error()
	}
	return o, nil
}

// knownJobs adds the cached jobs that matter to an automation of this name. One that the cache has
// yet to see brings a pass of its own.
func (c *controller) knownJobs(ctx context.Context, from adapter.Reader, obj *object, jobs map[string]automation.AnsibleJob) error {
	options := []client.ListOption{client.InNamespace(obj.GetNamespace()), client.UnsafeDisableDeepCopy}
	if c.indexed {
		options = append(options, client.MatchingFields{c.ownerIndex(): obj.GetName()})
	}
	list := untyped.List(wire.Job())
	if err := c.Client.List(ctx, list, options...); err != nil {
		return fmt.Errorf("list AnsibleJobs: %w", err)
	}
	var orphans bool
	for i := range list.Items {
		job := &list.Items[i]
		if name, uid := automation.OwnerOf(job); name == obj.GetName() && matters(job) {
			jobs[job.GetName()] = decodeJob(job)
			orphans = orphans || held(job) && uid != obj.GetUID()
		}
	}
	if !orphans || !from.Live {
		return nil
	}
	// What looks like a predecessor's job may be a successor's, created since the automation was read.
	now, err := get(ctx, from, wire.Automation(), obj.GetNamespace(), obj.GetName())
	if now != nil && now.GetUID() != obj.GetUID() {
		return errors.New("the PolicyAutomation was replaced while it was being read")
	}
	return err
}

// nextJobs adds the jobs whose absence would allow a launch.
func nextJobs(ctx context.Context, from adapter.Reader, a *automation.Automation, jobs map[string]automation.AnsibleJob) error {
	for _, slot := range a.Slots() {
		job, err := get(ctx, from, wire.Job(), a.Namespace, slot)
		if err != nil {
			return err
		}
		delete(jobs, slot)
		if job != nil {
			jobs[slot] = decodeJob(job)
		}
	}
	if !from.Live || !a.Rerun && a.Mode != automation.ModeOnce {
		return nil
	}
	// The original controller's jobs have random names. Jobs are large and never expire, so only
	// their metadata is listed.
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(untyped.List(wire.Job()).GroupVersionKind())
	err := from.List(ctx, &list, client.InNamespace(a.Namespace), client.MatchingLabels{wire.NameLabel: names.Label(a.Name, wire.LabelDigits)})
	if err != nil {
		return fmt.Errorf("list AnsibleJobs: %w", err)
	}
	for i := range list.Items {
		job := &list.Items[i]
		if _, known := jobs[job.Name]; !known && !held(job) && matters(job) {
			jobs[job.Name] = automation.AnsibleJob{ObjectMeta: jobMeta(job)}
		}
	}
	return nil
}

func held(job metav1.Object) bool { return slices.Contains(job.GetFinalizers(), automation.Finalizer) }

// matters is false for our own released jobs, which pile up and decide nothing outside a slot.
func matters(job metav1.Object) bool {
	for key := range job.GetAnnotations() {
		if strings.HasPrefix(key, own.Prefix) {
			return held(job)
		}
	}
	return true
}

// get returns an object that must not be changed, or nil if there is none.
func get(ctx context.Context, from client.Reader, kind schema.GroupVersionKind, namespace, name string) (*object, error) {
	obj := untyped.Object(kind)
	found, err := adapter.Get(ctx, from, namespace, name, obj, client.UnsafeDisableDeepCopy)
	if err != nil {
		return nil, fmt.Errorf("get %s %s: %w", kind.Kind, name, err)
	}
	if !found {
		return nil, nil
	}
	return obj, nil
}
