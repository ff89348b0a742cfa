package edp

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/jenkins/lifecycle"
	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/statemachine/adapter/untyped"
)

// Preview says what would change or stop if the controller took over now, in these namespaces or else in all. It reads
// the cluster, and calls neither Jenkins nor a port. A warning means that the switch would do harm: EDP's stock operator
// still runs, or a resource that is available would no longer be.
func Preview(ctx context.Context, from client.Reader, opts Options, namespaces ...string) ([]untyped.Remark, error) {
	r, err := newReconciler(opts)
	if err != nil {
		return nil, err
	}
	return untyped.Survey{
		Kind: jenkinsKind, Namespaces: namespaces, Selector: opts.Env.Selector,
		Images: []string{"epamedp/jenkins-operator"}, NamespaceVariable: "WATCH_NAMESPACE",
		Examine: func(ctx context.Context, jenkins *unstructured.Unstructured) ([]statemachine.Event, error) {
			events, err := preview(ctx, from, r, jenkins)
			if opts.Configure == nil || opts.Integrate == nil {
				events = append(events, statemachine.Event{Reason: "PortsMissing",
					Message: "without the ports Configure and Integrate, nothing would keep EDP's scripts, Keycloak and Gerrit up to date"})
			}
			return events, err
		},
	}.Run(ctx, from)
}

func preview(ctx context.Context, from client.Reader, r *reconciler, jenkins *unstructured.Unstructured) ([]statemachine.Event, error) {
	stored, err := load(jenkins)
	if err != nil {
		return nil, err
	}
	observed, err := r.Observe(ctx, adapter.Reader{Reader: from, Live: true}, jenkins)
	if err != nil {
		return nil, err
	}
	return lifecycle.Preview(observed, stored.Records), nil
}
