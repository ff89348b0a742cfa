package jenkinsio

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/jenkins/userconfig"
	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/statemachine/adapter/untyped"
)

// Preview says what would change or stop if the controller took over now, in these namespaces or else in all. It reads
// the cluster, and calls neither Jenkins nor a command. A warning means that the switch would do harm: the stock
// operator still runs, a spec would be refused, or notifications would stop.
func Preview(ctx context.Context, from client.Reader, opts Options, namespaces ...string) ([]untyped.Remark, error) {
	b, err := newBinding(opts)
	if err != nil {
		return nil, err
	}
	return untyped.Survey{
		Kind: jenkinsKind, Namespaces: namespaces, Selector: opts.Env.Selector,
		Images:            []string{"jenkins-kubernetes-operator/operator", "virtuslab/jenkins-operator"},
		NamespaceVariable: "WATCH_NAMESPACE",
		Examine: func(ctx context.Context, jenkins *unstructured.Unstructured) ([]statemachine.Event, error) {
			return b.preview(ctx, from, jenkins)
		},
	}.Run(ctx, from)
}

func (b *binding) preview(ctx context.Context, from client.Reader, jenkins *unstructured.Unstructured) ([]statemachine.Event, error) {
	stored, err := load(jenkins)
	if err != nil {
		return nil, err
	}
	observed, err := b.observe(ctx, adapter.Reader{Reader: from, Live: true}, jenkins)
	if err != nil {
		return nil, err
	}
	in := userconfig.Input{Observed: observed, Conditions: stored.Conditions, Stored: stored.Records, UID: jenkins.GetUID(), Now: b.Env.Now()}
	return userconfig.Preview(b.machine, in), nil
}
