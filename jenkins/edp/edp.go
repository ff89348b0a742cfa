// Package edp runs the lifecycle machine on the Jenkins resource (v2.edp.epam.com/v1) of EPAM's
// edp-jenkins-operator. It reads and writes the same status fields and Secrets, so it can take over
// from that operator.
//
// EDP's own content, such as its Groovy scripts and its Keycloak and Gerrit integration, is not
// included: a host supplies it as a [Port].
package edp

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle/jenkins/console"
	"github.com/settle/settle/jenkins/lifecycle"
	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/statemachine/adapter/untyped"
)

const (
	controllerName = "lifecycle"
	passwordSuffix = "-admin-password"
	tokenSuffix    = "-admin-token"
)

var jenkinsKind = schema.GroupVersionKind{Group: "v2.edp.epam.com", Version: "v1", Kind: "Jenkins"}

// Options configure the binding. With [Setup], the zero value works.
type Options struct {
	Env     adapter.Env
	Machine lifecycle.Options

	// Configure and Integrate, when nil, have nothing to do. Expose, when nil, is [ReadLists]. These and
	// the next two are called for several resources at once.
	Configure, Expose, Integrate Port

	// Workload reads what runs Jenkins, such as OpenShift's DeploymentConfig. Nil reads the Deployment
	// of the resource's name. A NotFound error means that there is none yet.
	Workload func(ctx context.Context, from client.Reader, jenkins client.ObjectKey) (lifecycle.Workload, error)
	// Route reads what leads to Jenkins, such as OpenShift's Route. Nil reads the Ingress of the
	// resource's name. A NotFound error means that there is none yet.
	Route func(ctx context.Context, from client.Reader, jenkins client.ObjectKey) (lifecycle.Route, error)

	// URL, if set, is the address for API calls to every Jenkins, in place of spec.restAPIUrl and
	// the Ingress. It is for running outside the cluster.
	URL string
	// Transport and Timeouts are as in [console.Config].
	Transport http.RoundTripper
	Timeouts  console.Timeouts
	// PortTimeout is the deadline of the context that a [Port] gets. Zero means five minutes.
	PortTimeout time.Duration
	// PassTimeout is the deadline of one pass over a resource, and cuts short the step that is running then. Zero
	// means none, so that each step has the whole of its own timeout.
	PassTimeout time.Duration
	// Random is the source of passwords, and must be safe for concurrent use. Nil means crypto/rand.
	Random io.Reader
}

type reconciler = adapter.Reconciler[*unstructured.Unstructured, lifecycle.Observed, lifecycle.Records]

// controller is Options with the defaults filled in.
type controller struct {
	Options
	// unsaved holds, by client.ObjectKey, a minted token whose Secret could not be created yet.
	unsaved  sync.Map
	bulkhead *console.Bulkhead
}

// Setup adds the controller to the manager. It watches Jenkins resources and Secrets, and also
// Deployments and Ingresses unless a port replaces them.
func Setup(_ context.Context, mgr manager.Manager, opts Options) error {
	opts.Env = opts.Env.WithManager(mgr, controllerName)
	r, err := newReconciler(opts)
	if err != nil {
		return err
	}
	b, err := r.Builder(mgr)
	if err != nil {
		return err
	}
	b = b.WithEventFilter(predicate.Funcs{UpdateFunc: wakes}).
		Watches(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(secretUser))
	if opts.Workload == nil {
		b = b.Watches(&appsv1.Deployment{}, &handler.EnqueueRequestForObject{})
	}
	if opts.Route == nil {
		b = b.Watches(&networkingv1.Ingress{}, &handler.EnqueueRequestForObject{})
	}
	return b.Complete(r)
}

// secretUser goes by name, since a Secret that a chart or a person made has no owner.
func secretUser(_ context.Context, secret client.Object) []reconcile.Request {
	for _, suffix := range []string{passwordSuffix, tokenSuffix} {
		if name, ok := strings.CutSuffix(secret.GetName(), suffix); ok {
			return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: secret.GetNamespace(), Name: name}}}
		}
	}
	return nil
}

// New returns the reconciler alone, for a host that sets up its own watches. It needs Env.Client and
// Env.Live.
func New(opts Options) (reconcile.Reconciler, error) {
	r, err := newReconciler(opts)
	if err != nil {
		return nil, err
	}
	return r, nil
}

func newReconciler(opts Options) (*reconciler, error) {
	machine, err := lifecycle.New(opts.Machine)
	if err != nil {
		return nil, err
	}
	if t := opts.Timeouts; min(opts.PassTimeout, opts.PortTimeout, t.Request, t.Script, t.Reload) < 0 {
		return nil, errors.New("edp: PassTimeout, PortTimeout and Timeouts must not be negative")
	}
	if opts.URL != "" {
		if _, err := console.New(console.Config{URL: opts.URL}); err != nil {
			return nil, fmt.Errorf("edp: %w", err)
		}
	}
	opts.Env.Name = cmp.Or(opts.Env.Name, controllerName)
	opts.PortTimeout = cmp.Or(opts.PortTimeout, 5*time.Minute)
	opts.fillPorts()
	if opts.Env.Clock == nil {
		opts.Env.Clock = clock.RealClock{}
	}
	if opts.Random == nil {
		opts.Random = rand.Reader
	}
	c := &controller{Options: opts, bulkhead: console.NewBulkhead()}
	r := &reconciler{
		Env: opts.Env, Machine: machine, Object: untyped.Object(jenkinsKind),
		Observe: c.observe, Do: c.do, Load: load, Save: c.save, Timeout: opts.PassTimeout,
	}
	return r, r.Validate()
}

// Rules returns the permissions that the binding needs with the default ports.
func Rules() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{
		adapter.Rule(jenkinsKind.Group, "jenkins", "get", "list", "watch", "patch"),
		adapter.Rule(jenkinsKind.Group, "jenkins/status", "patch"),
		// Where owner references are enforced, this allows blockOwnerDeletion on the Secrets.
		adapter.Rule(jenkinsKind.Group, "jenkins/finalizers", "update"),
		adapter.Rule("", "secrets", "get", "list", "watch", "create"),
		adapter.Rule("apps", "deployments", "get", "list", "watch"),
		adapter.Rule("networking.k8s.io", "ingresses", "get", "list", "watch"),
		adapter.EventRule(),
	}
}
