package burrito

import (
	"cmp"
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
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

// spec is what the machine needs of a layer's or a repository's spec.
type spec struct {
	Terraform           tool `json:"terraform"`
	OpenTofu            tool `json:"opentofu"`
	RemediationStrategy struct {
		AutoApply                *bool `json:"autoApply"`
		NonDestructiveApply      *bool `json:"nonDestructiveApply"`
		ApplyWithoutPlanArtifact *bool `json:"applyWithoutPlanArtifact"`
		OnError                  struct {
			MaxRetries *int `json:"maxRetries"`
		} `json:"onError"`
	} `json:"remediationStrategy"`
	RunHistoryPolicy struct {
		Runs *int `json:"runs"`
	} `json:"runHistoryPolicy"`
	SyncWindows []layer.Window `json:"syncWindows"`
}

type tool struct {
	Enabled *bool `json:"enabled"`
}

func (s *spec) settings() layer.Settings {
	r := &s.RemediationStrategy
	return layer.Settings{
		Terraform: s.Terraform.Enabled, OpenTofu: s.OpenTofu.Enabled,
		AutoApply: r.AutoApply, NonDestructiveApply: r.NonDestructiveApply, ApplyWithoutPlanArtifact: r.ApplyWithoutPlanArtifact,
		MaxRetries: r.OnError.MaxRetries, History: s.RunHistoryPolicy.Runs,
	}
}

func (c *controller) observe(ctx context.Context, from adapter.Reader, obj object) (layer.Observed, error) {
	if obj.GetDeletionTimestamp() != nil {
		return layer.Observed{Name: obj.GetName(), Deleting: true}, nil
	}
	notes := obj.GetAnnotations()
	optional := func(key string) *string {
		if value, ok := notes[key]; ok {
			return &value
		}
		return nil
	}
	dir := directory(obj)
	o := layer.Observed{
		Name:               obj.GetName(),
		Source:             layer.Source{Repository: dir.RepositoryNamespace + "/" + dir.Repository, Branch: dir.Branch, Path: dir.Path},
		BranchCommit:       notes[webhookPrefix+"branch-commit"],
		RelevantCommit:     notes[webhookPrefix+"relevant-commit"],
		RelevantCommitDate: notes[webhookPrefix+"relevant-commit-date"],
		LastPlan: layer.Report{
			Commit: notes[runnerPrefix+"plan-commit"], Date: notes[runnerPrefix+"plan-date"],
			Sum: optional(runnerPrefix + "plan-sum"), Run: notes[runnerPrefix+"plan-run"],
		},
		LastApply: layer.Report{
			Commit: notes[runnerPrefix+"apply-commit"], Date: notes[runnerPrefix+"apply-date"], Sum: optional(runnerPrefix + "apply-sum"),
		},
		SyncRequest: optional(syncAnnotation),
		Approval:    notes[layer.ApproveAnnotation],
		HoldDrift:   optional(layer.HoldDriftAnnotation),
		MaxChanges:  optional(layer.MaxChangesAnnotation),
	}

	// The lock goes before its run finishes. Read in this order, a finished run never appears
	// beside its own lock.
	var err error
	o.Runs, err = c.runs(ctx, from, obj)
	if err == nil {
		// The cache is enough here, since createAlone asks the server.
		o.Rival, err = c.rival(ctx, adapter.Reader{Reader: c.Client}, obj)
	}
	if err != nil {
		o.RunsError = err.Error()
	}
	lock := c.lockOf(obj)
	if err := from.Get(ctx, lock, untyped.Object(leaseKind)); err == nil {
		o.Lock = lock.Name
	} else if !apierrors.IsNotFound(err) {
		return o, fmt.Errorf("read the lock %s: %w", lock.Name, err)
	}
	o.Invalid, err = readSettings(ctx, from, obj, dir, &o)
	if err != nil {
		o.InvalidCause = err.Error()
	}
	return o, nil
}

// readSettings fills in the layer's and the repository's settings, or says why it cannot.
func readSettings(ctx context.Context, from client.Reader, obj object, dir Directory, o *layer.Observed) (invalid string, cause error) {
	var own, inherited spec
	if err := untyped.Decode(obj, "spec", &own); err != nil {
		return "the layer's spec cannot be read", err
	}
	o.Settings = own.settings()
	if validation.IsDNS1123Subdomain(dir.Repository) != nil {
		return fmt.Sprintf("spec.repository.name %.100q is not the name of a repository", dir.Repository), nil
	}
	if validation.IsDNS1123Label(dir.RepositoryNamespace) != nil {
		return fmt.Sprintf("spec.repository.namespace %.100q is not the name of a namespace", dir.RepositoryNamespace), nil
	}
	repository, key := untyped.Object(repositoryKind), client.ObjectKey{Namespace: dir.RepositoryNamespace, Name: dir.Repository}
	err := from.Get(ctx, key, repository)
	if apierrors.IsNotFound(err) {
		return "the repository " + key.String() + " was not found", nil
	}
	if err == nil {
		err = untyped.Decode(repository, "spec", &inherited)
	}
	if err != nil {
		return "the repository " + key.String() + " cannot be read", err
	}
	o.Repository = layer.Repository{Settings: inherited.settings(), Windows: inherited.SyncWindows, Head: fetchedHead(repository, dir.Branch)}
	return "", nil
}

// fetchedHead returns what the repository controller has fetched for a branch, or nil if it reports on none.
func fetchedHead(repository object, branch string) *string {
	branches := items(repository, "status", "branches")
	if len(branches) == 0 {
		return nil
	}
	var head string
	for _, state := range branches {
		if state["name"] == branch {
			head, _ = state["latestRev"].(string)
		}
	}
	return &head
}

func directory(obj object) Directory {
	return Directory{
		Repository:          field(obj, "spec", "repository", "name"),
		RepositoryNamespace: cmp.Or(field(obj, "spec", "repository", "namespace"), obj.GetNamespace()),
		Path:                field(obj, "spec", "path"),
		Branch:              field(obj, "spec", "branch"),
	}
}

// field returns the string at the path, or "" if there is none.
func field(obj object, path ...string) string {
	s, _, _ := unstructured.NestedString(obj.Object, path...)
	return s
}

// items returns the objects in the list at the path. They are not copies, and must not be changed.
func items(obj object, path ...string) (found []map[string]any) {
	value, _, _ := unstructured.NestedFieldNoCopy(obj.Object, path...)
	list, _ := value.([]any)
	for _, item := range list {
		if fields, ok := item.(map[string]any); ok {
			found = append(found, fields)
		}
	}
	return found
}
