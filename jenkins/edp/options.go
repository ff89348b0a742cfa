package edp

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/jenkins/console"
	"github.com/settle/settle/jenkins/lifecycle"
	"github.com/settle/settle/statemachine/adapter"
)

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

// complete checks the options and fills in their defaults.
func (o *Options) complete() error {
	if min(o.PassTimeout, o.PortTimeout, o.Timeouts.Request, o.Timeouts.Script, o.Timeouts.Reload) < 0 {
		return errors.New("edp: PassTimeout, PortTimeout and Timeouts must not be negative")
	}
	if o.URL != "" {
		if _, err := console.New(console.Config{URL: o.URL}); err != nil {
			return fmt.Errorf("edp: %w", err)
		}
	}
	o.PortTimeout = cmp.Or(o.PortTimeout, 5*time.Minute)
	if o.Expose == nil {
		o.Expose = ReadLists
	}
	if o.Workload == nil {
		o.Workload = readDeployment
	}
	if o.Route == nil {
		o.Route = readIngress
	}
	if o.Random == nil {
		o.Random = rand.Reader
	}
	return nil
}
