package tofu

import (
	"context"
	"errors"
	"maps"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/statemachine/adapter/untyped"
	"github.com/settle/settle/terraform/branchplan"
)

func (p *planner) do(ctx context.Context, on *adapter.Target[*object], action statemachine.Action) (any, error) {
	switch a := action.(type) {
	case branchplan.ListPullRequests:
		return ask(ctx, p, a.Repository, topicPullRequests, 0, p.opts.Host.PullRequests)
	case branchplan.ListFiles:
		return ask(ctx, p, a.Repository, topicFiles, a.Number, func(ctx context.Context, r Repository) (branchplan.Files, error) {
			return p.opts.Host.Files(ctx, r, a.Number)
		})
	case branchplan.ListComments:
		return ask(ctx, p, a.Repository, topicComments, a.Number, func(ctx context.Context, r Repository) ([]branchplan.Comment, error) {
			return p.opts.Host.Comments(ctx, r, a.Number)
		})
	case branchplan.AddComment:
		return p.comment(ctx, a.Repository, a.Number, func(ctx context.Context, r Repository) (int64, error) {
			return p.opts.Host.AddComment(ctx, r, a.Number, a.Body)
		})
	case branchplan.PostResult:
		return p.comment(ctx, a.Repository, a.Number, func(ctx context.Context, r Repository) (int64, error) {
			if a.Replace == 0 {
				return p.opts.Host.AddComment(ctx, r, a.Number, a.Body)
			}
			return a.Replace, p.opts.Host.(CommentEditor).EditComment(ctx, r, a.Number, a.Replace, a.Body)
		})
	case branchplan.Warn:
		p.warnHourly(ctx, on.Object, statemachine.Event(a))
		return nil, nil
	case branchplan.ReadPlan:
		return p.readPlan(ctx, a)
	case branchplan.MarkPosted:
		return nil, annotate(ctx, on, a.Object, map[string]any{"resourceVersion": a.ResourceVersion}, a.Annotations)
	case branchplan.Create:
		obj, err := p.unmasked(ctx, on.Object, a.Object)
		if err != nil {
			return nil, err
		}
		p.created.add(refOf(on.Object), obj)
		return nil, withoutURLCredentials(on.Do(ctx, adapter.Create{Object: obj, Unowned: true}), obj)
	case branchplan.Update:
		obj, err := p.unmasked(ctx, on.Object, a.Object)
		if err != nil {
			return nil, err
		}
		// This replaces the whole object, because a merge patch would take a null in spec.values for "remove".
		return nil, withoutURLCredentials(p.Client.Update(ctx, obj), obj)
	case branchplan.Delete:
		return nil, p.delete(ctx, a)
	case branchplan.ResetPlan:
		plan := untyped.Named(terraformKind, a.Object.Namespace, a.Object.Name)
		patch := client.RawPatch(types.MergePatchType, []byte(a.Merge))
		return nil, p.Client.Status().Patch(ctx, plan, patch, client.FieldOwner("tf-controller"))
	case branchplan.RequestPlan:
		return nil, p.requestPlan(ctx, on, a)
	}
	return nil, on.Do(ctx, action)
}

// warnHourly logs and sends a warning, unless it has done so within the time for which a cluster keeps an event.
func (p *planner) warnHourly(ctx context.Context, about client.Object, e statemachine.Event) {
	key := client.ObjectKeyFromObject(about).String() + " " + e.String()
	if _, isRepeat := p.warned.Get(key); isRepeat {
		return
	}
	p.warned.Set(key, nil, time.Hour)
	log.FromContext(ctx).Error(errors.New(e.Message), "Check the configuration", "reason", e.Reason)
	p.SendEvent(about, e)
}

// delete requires the observed resource version as well as the UID, which adapter.Delete does not. Since the
// observation, someone may have set destroyResourcesOnDeletion on a plan object, or begun to use a plan source.
func (p *planner) delete(ctx context.Context, a branchplan.Delete) error {
	kind := terraformKind
	if a.Kind == sourceKind.Kind {
		kind = sourceKind
	}
	obj := untyped.Named(kind, a.Object.Namespace, a.Object.Name)
	unchanged := client.Preconditions{UID: &a.UID, ResourceVersion: &a.ResourceVersion}
	return client.IgnoreNotFound(p.Client.Delete(ctx, obj, unchanged, client.PropagationPolicy(metav1.DeletePropagationBackground)))
}

func (p *planner) requestPlan(ctx context.Context, on *adapter.Target[*object], a branchplan.RequestPlan) error {
	annotations := map[string]string{"reconcile.fluxcd.io/requestedAt": p.Now().UTC().Format(time.RFC3339Nano)}
	maps.Copy(annotations, a.Annotations)
	// The server refuses a patch that would change the UID, so this cannot reach a newer object of the same name.
	return annotate(ctx, on, a.Object, map[string]any{"uid": a.UID}, annotations)
}

// annotate patches a plan object with the metadata and the annotations. An empty value removes its key.
func annotate(ctx context.Context, on *adapter.Target[*object], plan branchplan.Ref, metadata map[string]any, annotations map[string]string) error {
	changes := map[string]any{}
	for key, value := range annotations {
		changes[key] = value
		if value == "" {
			changes[key] = nil
		}
	}
	metadata["annotations"] = changes
	return on.Patch(ctx, untyped.Named(terraformKind, plan.Namespace, plan.Name), map[string]any{"metadata": metadata})
}
