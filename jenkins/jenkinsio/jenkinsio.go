// Package jenkinsio binds the machine of package userconfig to the resource Jenkins (jenkins.io/v1alpha2) of
// jenkinsci/kubernetes-operator. It replaces that operator's user phase, and needs a base phase beside it that makes
// the pod.
//
// The CRD prunes conditions, and the base phase clears the status for each new pod. So state, conditions and records
// live in the annotation settle.settle.github.io/userconfig, and the original's status fields follow it.
package jenkinsio

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle/internal/own"
	"github.com/settle/settle/jenkins/console"
	"github.com/settle/settle/jenkins/userconfig"
	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/statemachine/adapter/untyped"
)

// Options configure the binding. With [Setup] the zero value does as the original operator does.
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

	// Agent describes the agent that builds the seeds.
	Agent AgentOptions

	// PrepareSeed, if set, is called before a seed's job is defined. It must provide an executor, as the binding then
	// makes no agent. It may edit the job, all but its Name. An error holds the seed back, and uses up none of its builds.
	//
	// No port may change the resource that it is given. The text of a port's error is shown on the resource.
	PrepareSeed func(ctx context.Context, jenkins *unstructured.Unstructured, job *console.SeedJob) error
}

type (
	reconciler = adapter.Reconciler[*unstructured.Unstructured, userconfig.Observed, userconfig.Records]
	stored     = statemachine.Status[userconfig.Records]
)

// RetrySeedsAnnotation on a Jenkins resource gives each seed that has not succeeded a new allowance of builds
// whenever it gets a new value, such as the time.
const RetrySeedsAnnotation = own.Prefix + "retry-seeds"

const (
	controllerName = "userconfig"
	home           = adapter.Annotation[userconfig.Records](own.Prefix + "userconfig")
)

// Setup adds the controller to the manager. It watches Jenkins resources, Pods, ConfigMaps and Secrets, and
// Deployments if it makes agents. It asks the API server whether it may, and logs a warning if not.
func Setup(ctx context.Context, mgr manager.Manager, opts Options) (err error) {
	opts.Env = opts.Env.WithManager(mgr, controllerName)
	if opts.Exec == nil {
		opts.Exec, err = PodExec(mgr.GetConfig())
		if err != nil {
			return err
		}
	}
	r, err := newReconciler(opts, func(opts *Options) (*agent, error) { return agentFor(ctx, mgr, opts) })
	if err != nil {
		return err
	}
	b, err := r.Builder(mgr)
	if err != nil {
		return err
	}
	for kind, obj := range map[string]client.Object{kindPod: &corev1.Pod{}, kindConfigMap: &corev1.ConfigMap{}, kindSecret: &corev1.Secret{}} {
		users, err := r.Referrers(ctx, mgr, func(u *unstructured.Unstructured) []client.ObjectKey { return inputs(u, kind) })
		if err != nil {
			return err
		}
		b = b.Watches(obj, users)
	}
	return b.Complete(r)
}

// inputs lists the objects of one kind that a pass over the resource reads.
func inputs(u *unstructured.Unstructured, kind string) (keys []client.ObjectKey) {
	refs := append(ownSecrets(u), userconfig.Label{Kind: kindPod, Name: podName(u)})
	if s, err := readSpec(u); err == nil {
		refs = append(refs, s.references()...)
	}
	for _, ref := range refs {
		if ref.Kind == kind {
			keys = append(keys, client.ObjectKey{Namespace: u.GetNamespace(), Name: ref.Name})
		}
	}
	return keys
}

// New returns the reconciler without a manager or watches. It needs Env.Client and Env.Live, and makes no agent.
func New(opts Options) (reconcile.Reconciler, error) {
	r, err := newReconciler(opts, func(*Options) (*agent, error) { return nil, nil })
	if err != nil {
		return nil, err
	}
	return r, nil
}

// newReconciler calls chooseAgent once the options are known to be valid.
func newReconciler(opts Options, chooseAgent func(*Options) (*agent, error)) (*reconciler, error) {
	machine, err := userconfig.New(opts.Machine)
	if err != nil {
		return nil, err
	}
	if _, err := console.New(console.Config{URL: cmp.Or(opts.URL, "http://unset"), Timeouts: opts.Timeouts}); err != nil {
		return nil, fmt.Errorf("jenkinsio: %w", err)
	}
	if min(opts.ExecTimeout, opts.PassTimeout) < 0 {
		return nil, errors.New("jenkinsio: ExecTimeout and PassTimeout must not be negative")
	}
	opts.ExecTimeout = cmp.Or(opts.ExecTimeout, 30*time.Minute)
	opts.Env.Name = cmp.Or(opts.Env.Name, controllerName)
	if err := opts.Agent.complete(); err != nil {
		return nil, err
	}
	agent, err := chooseAgent(&opts)
	if err != nil {
		return nil, err
	}
	bulkhead := console.NewBulkhead()
	r := &reconciler{
		Env: opts.Env, Machine: machine, Object: untyped.Object(jenkinsKind), Timeout: opts.PassTimeout,
		Observe: func(ctx context.Context, from adapter.Reader, u *unstructured.Unstructured) (userconfig.Observed, error) {
			return observe(ctx, from, u, agent)
		},
		Do: func(ctx context.Context, on *adapter.Target[*unstructured.Unstructured], a statemachine.Action) (any, error) {
			return (&call{Options: &opts, Target: on, bulkhead: bulkhead, agent: agent}).do(ctx, a)
		},
		Load: func(u *unstructured.Unstructured) (stored, error) {
			if _, err := readStatus(u); err != nil {
				return stored{}, err // From here the adapter reports it on the resource.
			}
			return home.Load(u)
		},
		Save: func(u *unstructured.Unstructured, s stored) error { return home.Save(u, s) },
	}
	if agent != nil {
		r.Children = agent.children
	}
	return r, r.Validate()
}
