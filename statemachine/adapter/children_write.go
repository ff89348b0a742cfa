package adapter

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/csaupgrade"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/children"
	"github.com/settle/settle/statemachine/internal/tree"
)

// mustBeAbsent is a version that no object has. An apply with it creates an absent object, and is a
// conflict for one that exists.
const mustBeAbsent = "1"

// isOfChildren leaves out children.RunStep, which is for the program's own Do.
func isOfChildren(action statemachine.Action) bool {
	switch action.(type) {
	case children.Write, children.Remove, children.Note, children.SetFinalizer:
		return true
	}
	return false
}

// performer is a Target of any type.
type performer interface {
	Do(context.Context, statemachine.Action) error
}

func (c *Children) do(ctx context.Context, owner client.Object, on performer, action statemachine.Action) error {
	if c.env == nil {
		return misuse("Children works only through the Reconciler's Builder")
	}
	switch a := action.(type) {
	case children.SetFinalizer:
		if a.Present {
			return on.Do(ctx, AddFinalizer{Name: children.Finalizer(c.env.Name)})
		}
		return on.Do(ctx, RemoveFinalizer{Name: children.Finalizer(c.env.Name)})
	case children.Write:
		return c.onChild(owner, a.Key, func(child *knownChild) error { return c.write(ctx, owner, child, a) })
	case children.Remove:
		return c.onChild(owner, a.Key, func(child *knownChild) error { return c.remove(ctx, child, a) })
	}
	return nil // A Note needs no request.
}

func (c *Children) onChild(owner client.Object, key children.Key, do func(*knownChild) error) error {
	kind := c.kindOf(key)
	if kind == nil {
		return misuse("the kind of %s is not declared", key)
	}
	return do(c.memory.of(owner).child(kind, key))
}

func (c *Children) remove(ctx context.Context, child *knownChild, r children.Remove) error {
	obj := child.kind.blank(r.Key)
	// The version protects a child that someone has just marked to be kept. Without a policy, a Job would leave its pods.
	err := c.env.Client.Delete(ctx, obj, client.Preconditions{UID: &r.UID, ResourceVersion: &r.Version},
		client.PropagationPolicy(metav1.DeletePropagationBackground))
	switch {
	case err == nil:
		child.removed, child.ahead = r.UID, nil
	case apierrors.IsNotFound(err):
		child.gone, child.ahead = r.UID, nil
		return nil
	default:
		child.unsure = true
	}
	return withoutSecretValues(err, obj)
}

func (c *Children) write(ctx context.Context, owner client.Object, child *knownChild, w children.Write) error {
	if w.Version == "" {
		// An observation lists only the owner's children. The next one also looks up this name.
		other, err := child.kind.get(ctx, c.cache, w.Key)
		if err == nil && other != nil && other.GetUID() != child.gone {
			return fmt.Errorf("the name is in use: %w", statemachine.ErrConflict)
		}
	}
	reply, err := c.apply(ctx, owner, child, w)
	if err != nil {
		err = withoutSecretValues(err, child.kind.blank(w.Key))
		c.noteFailure(child, w, err)
		return err
	}
	child.takeReply(reply, c.env.Now())
	child.applied, child.appliedStamp = w.ID, stampOf(reply)
	seen, err := children.See(child.kind.Kind, reply)
	if err != nil {
		return err
	}
	child.seen, child.seenFrom = seen, reply
	if field := w.Unmet(seen); field != "" {
		c.setBack(child, w, retryRefused, children.ReasonNotConverging, "the server accepts the write, and "+field+" is still not as desired")
	}
	return nil
}

func (c *Children) apply(ctx context.Context, owner client.Object, child *knownChild, w children.Write) (client.Object, error) {
	content := tree.Clone(w.Object)
	version, live := w.Version, client.Object(nil)
	// The cache may have stripped the managedFields, or a Secret's data.
	if version != "" && (w.TakeOver || len(w.Fills) > 0) {
		var err error
		live, err = child.kind.get(ctx, c.env.Live, w.Key)
		if err != nil {
			return nil, err
		}
		if live == nil || live.GetResourceVersion() != version {
			return nil, statemachine.ErrConflict
		}
	}
	if err := c.fillValues(ctx, owner, w, live, content); err != nil {
		return nil, err
	}
	if w.TakeOver {
		if err := c.takeOverFields(ctx, owner, live); err != nil {
			return nil, fmt.Errorf("take over its fields: %w", err)
		}
		version = live.GetResourceVersion()
	}

	metadata := tree.Ensure(content, "metadata")
	metadata["resourceVersion"] = mustBeAbsent
	if version != "" {
		// Without the UID, the apply would create an object that has gone.
		metadata["resourceVersion"], metadata["uid"] = version, string(w.UID)
	}
	raw, err := json.Marshal(content)
	if err != nil {
		return nil, err
	}
	reply := child.kind.blank(w.Key)
	err = c.env.Client.Patch(ctx, reply, client.RawPatch(types.ApplyPatchType, raw),
		client.FieldOwner(children.FieldManager(c.env.Name)), client.ForceOwnership)
	if w.Recreate && isImmutable(err) {
		// The child is about to be deleted, and an update is not checked as a new object is.
		return nil, cmp.Or(c.refusalOfCreate(ctx, content), err)
	}
	if err != nil {
		return nil, err
	}
	return reply, c.dropFirstApplyEntry(ctx, reply)
}

// refusalOfCreate returns nil if only the child that exists is in the way of a new one.
func (c *Children) refusalOfCreate(ctx context.Context, content tree.Map) error {
	fresh := &unstructured.Unstructured{Object: content}
	fresh.SetResourceVersion("")
	fresh.SetUID("")
	err := c.env.Client.Create(ctx, fresh, client.DryRunAll)
	if apierrors.IsAlreadyExists(err) || apierrors.IsForbidden(err) && strings.Contains(err.Error(), "exceeded quota") {
		return nil
	}
	return err
}

// takeOverFields makes ours the fields of whoever wrote the owner reference with Create or Update. They
// would otherwise stay when they are no longer desired. It leaves the new version in live.
func (c *Children) takeOverFields(ctx context.Context, owner, live client.Object) error {
	managers := sets.New[string]()
	for _, entry := range live.GetManagedFields() {
		fields, err := json.Marshal(entry.FieldsV1)
		if err != nil {
			return err
		}
		if entry.Operation == metav1.ManagedFieldsOperationUpdate && strings.Contains(string(fields), `{\"uid\":\"`+string(owner.GetUID())+`\"}`) {
			managers.Insert(entry.Manager)
		}
	}
	patch, err := csaupgrade.UpgradeManagedFieldsPatch(live, managers, children.FieldManager(c.env.Name))
	if patch == nil || err != nil {
		return err
	}
	return c.env.Client.Patch(ctx, live, client.RawPatch(types.JSONPatchType, patch))
}

// dropFirstApplyEntry removes the entry that the server makes up when someone has cleared the managedFields.
// It owns every field, so none would go when it is no longer desired.
func (c *Children) dropFirstApplyEntry(ctx context.Context, obj client.Object) error {
	i := slices.IndexFunc(obj.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == "before-first-apply" })
	if i < 0 {
		return nil
	}
	entry := fmt.Sprint("/metadata/managedFields/", i)
	patch, err := json.Marshal([]tree.Map{
		{"op": "test", "path": entry + "/manager", "value": "before-first-apply"},
		{"op": "remove", "path": entry},
	})
	if err != nil {
		return err
	}
	if err := c.env.Client.Patch(ctx, obj, client.RawPatch(types.JSONPatchType, patch)); err != nil {
		// The apply has worked, so this must not read as its refusal.
		return fmt.Errorf("remove the managedFields entry before-first-apply: %v", withoutSecretValues(err, obj)) //nolint:errorlint // As said.
	}
	return nil
}
