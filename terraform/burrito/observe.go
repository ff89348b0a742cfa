package burrito

import (
	"cmp"
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/statemachine/adapter/untyped"
	"github.com/settle/settle/terraform/layer"
)

// Burrito's annotations on a layer.
const (
	webhookPrefix  = "webhook.terraform.padok.cloud/"
	runnerPrefix   = "runner.terraform.padok.cloud/"
	syncAnnotation = "api.terraform.padok.cloud/sync-now"
)

func (c *controller) observe(ctx context.Context, from adapter.Reader, obj object) (layer.Observed, error) {
	if obj.GetDeletionTimestamp() != nil {
		return layer.Observed{Name: obj.GetName(), Deleting: true}, nil
	}
	o := readLayer(obj)

	// Burrito removes the lock before it marks the run finished. With the runs read first, a finished
	// run never appears beside its own lock.
	var err error
	o.Runs, err = c.runs(ctx, from, obj)
	if err == nil {
		// The cache is enough here, since createRun and withdrawRun ask the server.
		o.Rival, o.Queued, err = c.rivals(ctx, c.cache(), obj)
	}
	if err != nil {
		o.RunsError = err.Error()
	}
	o.Lock, o.LockHolder, err = c.readLock(ctx, from, obj)
	if err != nil {
		return o, err
	}
	o.Invalid, err = readSettings(ctx, from, obj, &o)
	if o.Invalid == "" {
		o.Invalid, err = c.readPullRequest(ctx, obj, &o)
	}
	if err != nil {
		o.InvalidCause = err.Error()
	}
	return o, nil
}

// readLayer translates the layer's source and annotations.
func readLayer(obj object) layer.Observed {
	annotations := obj.GetAnnotations()
	optional := func(key string) *string {
		if value, ok := annotations[key]; ok {
			return &value
		}
		return nil
	}
	report := func(prefix string) layer.Report {
		return layer.Report{Commit: annotations[prefix+"commit"], Date: annotations[prefix+"date"], Sum: optional(prefix + "sum")}
	}
	dir := directory(obj)
	o := layer.Observed{
		Name:               obj.GetName(),
		PullRequest:        isForPullRequest(obj),
		Source:             layer.Source{Repository: dir.RepositoryNamespace + "/" + dir.Repository, Branch: dir.Branch, Path: dir.Path},
		BranchCommit:       annotations[webhookPrefix+"branch-commit"],
		RelevantCommit:     annotations[webhookPrefix+"relevant-commit"],
		RelevantCommitDate: annotations[webhookPrefix+"relevant-commit-date"],
		LastPlan:           report(runnerPrefix + "plan-"),
		LastApply:          report(runnerPrefix + "apply-"),
		SyncRequest:        optional(syncAnnotation),
		Approval:           annotations[layer.ApproveAnnotation],
		HoldDrift:          optional(layer.HoldDriftAnnotation),
		MaxChanges:         optional(layer.MaxChangesAnnotation),
	}
	o.LastPlan.Run = annotations[runnerPrefix+"plan-run"]
	return o
}

// readSettings fills in the layer's and the repository's settings, or says why it cannot.
func readSettings(ctx context.Context, from client.Reader, obj object, o *layer.Observed) (invalid string, cause error) {
	var own, inherited spec
	if err := own.decode(obj); err != nil {
		return "the layer's spec cannot be read", err
	}
	o.Settings = own.settings()
	key := repositoryOf(obj)
	if validation.IsDNS1123Subdomain(key.Name) != nil {
		return fmt.Sprintf("spec.repository.name %.100q is not the name of a repository", key.Name), nil
	}
	if validation.IsDNS1123Label(key.Namespace) != nil {
		return fmt.Sprintf("spec.repository.namespace %.100q is not the name of a namespace", key.Namespace), nil
	}
	repository := untyped.Object(repositoryKind)
	err := from.Get(ctx, key, repository)
	if apierrors.IsNotFound(err) {
		return "the repository " + key.String() + " was not found", nil
	}
	if err == nil {
		err = inherited.decode(repository)
	}
	if err != nil {
		return "the repository " + key.String() + " cannot be read", err
	}
	o.Repository = layer.Repository{Settings: inherited.settings(), Windows: inherited.SyncWindows, Head: fetchedHead(repository, o.Source.Branch)}
	return "", nil
}

// fetchedHead returns what the repository controller has fetched for a branch, or nil if it reports on none.
func fetchedHead(repository object, branch string) *string {
	branches := untyped.Field[[]any](repository, "status", "branches")
	if len(branches) == 0 {
		return nil
	}
	var head string
	for _, item := range branches {
		state, _ := item.(map[string]any)
		if state["name"] == branch {
			head, _ = state["latestRev"].(string)
		}
	}
	return &head
}

func directory(obj object) Directory {
	repository := repositoryOf(obj)
	return Directory{
		Repository: repository.Name, RepositoryNamespace: repository.Namespace,
		Path: field(obj, "spec", "path"), Branch: field(obj, "spec", "branch"),
	}
}

func repositoryOf(obj object) client.ObjectKey {
	namespace := cmp.Or(field(obj, "spec", "repository", "namespace"), obj.GetNamespace())
	return client.ObjectKey{Namespace: namespace, Name: field(obj, "spec", "repository", "name")}
}

// field returns the string at the path, or "" if there is none.
func field(obj object, path ...string) string { return untyped.Field[string](obj, path...) }
