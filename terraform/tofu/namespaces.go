package tofu

import (
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/terraform/branchplan"
)

// namespaces are those that the planner watches. It may have no rights in any other. Empty means all.
type namespaces []string

func namespacesOf(names []string) namespaces {
	if slices.Contains(names, metav1.NamespaceAll) {
		return nil
	}
	return sets.List(sets.New(names...))
}

func (n namespaces) has(namespace string) bool { return len(n) == 0 || slices.Contains(n, namespace) }

// list asks for one namespace at a time, since a Role does not allow a list of all.
func (n namespaces) list(ctx context.Context, from client.Reader, kind schema.GroupVersionKind, opts ...client.ListOption) ([]*object, error) {
	if len(n) == 0 {
		return list(ctx, from, kind, opts...)
	}
	var all []*object
	for _, namespace := range n {
		found, err := list(ctx, from, kind, append(opts, client.InNamespace(namespace))...)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

// skipped returns a warning for each namespace that the configuration covers and the planner does not watch.
// The machine never hears of the primaries there.
func (n namespaces) skipped(config branchplan.Config) []statemachine.Event {
	entries := map[string][]string{}
	for ref := range config.Resources {
		if !n.has(ref.Namespace) {
			entries[ref.Namespace] = append(entries[ref.Namespace], ref.Name)
		}
	}
	var events []statemachine.Event
	for _, namespace := range sets.List(sets.KeySet(entries)) {
		names := entries[namespace]
		slices.Sort(names)
		covered := strings.Join(names, ", ")
		if names[0] == "" {
			covered = "every Terraform object"
		}
		events = append(events, statemachine.Event{Warning: true, Reason: "NamespaceNotWatched", Message: fmt.Sprintf(
			"the planner does not watch the namespace %s, and so skips what its configuration lists there: %s", namespace, covered)})
	}
	return events
}
