package burrito

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/statemachine/adapter/untyped"
	"github.com/settle/settle/terraform/layer"
)

// For each layer that a pull request touches, its parent, Burrito makes a copy named <parent>-pr-<hash>-<random>.
// The copy has the parent's repository and path, and none of its labels. A selector must still cover it, or the
// pull request would get no plan. So the controller reads each copy as if it had its parent's labels.

var pullRequestLabel = regexp.MustCompile(`^pr-[0-9a-f]{16}$`)

// isForPullRequest also goes by Burrito's label, since a restore from a backup drops the owner.
func isForPullRequest(obj object) bool {
	return pullRequestName(obj) != "" || pullRequestLabel.MatchString(field(obj, "metadata", "labels", managedByLabel))
}

// pullRequestName returns the name of the TerraformPullRequest that owns the layer, or "".
func pullRequestName(obj object) string {
	for _, ref := range obj.GetOwnerReferences() {
		if ref.Kind == pullRequestKind.Kind {
			return ref.Name
		}
	}
	return ""
}

// readPullRequest fills in the head of the layer's pull request, or says why it cannot.
//
// A copy starts with that head as its branch-commit, and without a date. Burrito adds the date when it puts
// another commit there. That is rare, so pull requests are read from the server and not cached.
func (c *controller) readPullRequest(ctx context.Context, obj object, o *layer.Observed) (invalid string, cause error) {
	if !o.PullRequest || field(obj, "metadata", "annotations", webhookPrefix+"branch-commit-date") == "" {
		return "", nil
	}
	key := client.ObjectKey{Namespace: repositoryOf(obj).Namespace, Name: pullRequestName(obj)}
	if key.Name == "" {
		return "the layer has lost the reference to its pull request", nil
	}
	pullRequest := untyped.Object(pullRequestKind)
	if err := c.Live.Get(ctx, key, pullRequest); err != nil {
		return "the pull request " + key.String() + " cannot be read", err
	}
	o.PullRequestCommit = pullRequest.GetAnnotations()[webhookPrefix+"branch-commit"]
	return "", nil
}

// pathKey is the same for a parent and its copies.
func pathKey(obj object) string {
	dir := directory(obj)
	return fmt.Sprintf("%q %q %q %q", obj.GetNamespace(), dir.RepositoryNamespace, dir.Repository, dir.Path)
}

// layersOfPath returns the layers in the cache that have the layer's pathKey. They must not be changed.
func (c *controller) layersOfPath(ctx context.Context, obj object) ([]object, error) {
	key := pathKey(obj)
	list := untyped.List(layerKind)
	err := c.cache().ListBy(ctx, list, c.layersByPath, key, client.InNamespace(obj.GetNamespace()), client.UnsafeDisableDeepCopy)
	if err != nil {
		return nil, fmt.Errorf("list the layers of the same path: %w", err)
	}
	var found []object
	for i := range list.Items {
		if pathKey(&list.Items[i]) == key {
			found = append(found, &list.Items[i])
		}
	}
	return found, nil
}

// labelsOf returns the labels that the selector is to judge.
func (c *controller) labelsOf(ctx context.Context, obj object) (map[string]string, error) {
	if !isForPullRequest(obj) {
		return obj.GetLabels(), nil
	}
	candidates, err := c.layersOfPath(ctx, obj)
	if err != nil {
		return nil, err
	}
	all := map[string]string{}
	maps.Copy(all, obj.GetLabels())
	candidates = slices.DeleteFunc(candidates, isForPullRequest)
	if len(candidates) == 0 {
		return all, nil
	}
	// Burrito cuts a long name, and makes copies of copies. So the parent is the layer whose name fits best.
	copyName := cmp.Or(obj.GetGenerateName(), obj.GetName())
	fit := func(candidate object) int { return commonPrefix(candidate.GetName()+"-pr-", copyName) }
	parent := slices.MinFunc(candidates, func(a, b object) int {
		return cmp.Or(cmp.Compare(fit(b), fit(a)), cmp.Compare(a.GetName(), b.GetName()))
	})
	maps.Copy(all, parent.GetLabels())
	return all, nil
}

func commonPrefix(a, b string) (length int) {
	for length < min(len(a), len(b)) && a[length] == b[length] {
		length++
	}
	return length
}

// handles reports whether the selector covers the layer.
func (c *controller) handles(ctx context.Context, obj object) (bool, error) {
	if c.Selector == nil {
		return true, nil
	}
	set, err := c.labelsOf(ctx, obj)
	return err == nil && c.Selector.Matches(labels.Set(set)), err
}

// selectByParents wraps both readers, because the adapter judges a layer by the labels that it reads. The
// controller never writes labels, so the borrowed ones do not reach the server.
func (c *controller) selectByParents() {
	if c.Selector == nil || c.Client == nil || c.Live == nil {
		return
	}
	c.Client = inheritingClient{Client: c.Client, reader: inheritingReader{Reader: c.Client, of: c}}
	c.Live = inheritingReader{Reader: c.Live, of: c}
}

// inheritingReader adds its parent's labels to each pull request's layer that it gets.
type inheritingReader struct {
	client.Reader
	of *controller
}

func (r inheritingReader) Get(ctx context.Context, key client.ObjectKey, into client.Object, opts ...client.GetOption) error {
	if err := r.Reader.Get(ctx, key, into, opts...); err != nil {
		return err
	}
	obj, ok := into.(*unstructured.Unstructured)
	if !ok || obj.GroupVersionKind() != layerKind || !isForPullRequest(obj) {
		return nil
	}
	set, err := r.of.labelsOf(ctx, obj)
	if err != nil {
		return err
	}
	*obj = *obj.DeepCopy() // A cache may hand out its own maps.
	obj.SetLabels(set)
	return nil
}

type inheritingClient struct {
	client.Client
	reader inheritingReader
}

func (c inheritingClient) Get(ctx context.Context, key client.ObjectKey, into client.Object, opts ...client.GetOption) error {
	return c.reader.Get(ctx, key, into, opts...)
}

// watchParents indexes the layers by their paths, and wakes the copies when a parent's labels or spec change.
func (c *controller) watchParents(w *adapter.Wiring[object]) {
	if c.Selector == nil {
		return
	}
	c.layersByPath = w.Index(untyped.Object(layerKind), func(obj client.Object) []string { return []string{pathKey(obj.(object))} })
	onChange := builder.WithPredicates(predicate.Or[client.Object](predicate.LabelChangedPredicate{}, predicate.GenerationChangedPredicate{}))
	w.Builder.Watches(untyped.Object(layerKind), handler.EnqueueRequestsFromMapFunc(c.wakeCopies), onChange)
}

func (c *controller) wakeCopies(ctx context.Context, parent client.Object) (requests []reconcile.Request) {
	if isForPullRequest(parent.(object)) {
		return nil
	}
	others, err := c.layersOfPath(ctx, parent.(object))
	if err != nil {
		log.FromContext(ctx).Error(err, "Could not wake the layers of pull requests", "layer", client.ObjectKeyFromObject(parent))
	}
	for _, other := range others {
		if isForPullRequest(other) {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(other)})
		}
	}
	return requests
}
