package adapter

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/internal/kube"
)

// Target is the object of a pass, the primary, as [Reconciler.Do] sees it.
type Target[T client.Object] struct {
	// Object is the latest version that the pass has read or written. Do not change it.
	Object T
	env    *Env
	// replaced lists the versions that the pass's own writes have replaced.
	replaced []string
	// confirmedAt is when Object was read live. It is zero once the object is known to have changed since.
	confirmedAt time.Time
	// cached and live are what Client and Live hand out. They are set before the program's Do gets the Target.
	cached, live *watchedReader
	// patchedTo holds, for a version of another object, the version that this pass's own patch has left.
	patchedTo map[objectVersion]string
}

type objectVersion struct {
	uid     types.UID
	version string
}

// Do performs one of this package's actions, so that a binding can translate its machine's actions
// into them. Any other action is a terminal error.
func (t *Target[T]) Do(ctx context.Context, action statemachine.Action) error {
	switch a := action.(type) {
	case Create:
		return t.create(ctx, a)
	case Patch:
		t.doubtIfPrimary(a.Object)
		var patch map[string]any
		err := kjson.Unmarshal([]byte(a.Merge), &patch)
		if err != nil || patch == nil {
			return kube.Misuse("Patch.Merge is not a JSON object")
		}
		return t.patch(ctx, a.Object, patch, a.Status)
	case Delete:
		t.confirmedAt = time.Time{}
		return t.delete(ctx, a.Object)
	case AddFinalizer:
		return t.setFinalizer(ctx, a.Object, a.Name, controllerutil.AddFinalizer)
	case RemoveFinalizer:
		return client.IgnoreNotFound(t.setFinalizer(ctx, a.Object, a.Name, controllerutil.RemoveFinalizer))
	case commonAction:
		return kube.Misuse("a %T is a pointer: list the action without the &", action)
	}
	return kube.Misuse("nothing performs a %T: handle it in Reconciler.Do", action)
}

// Client returns the reconciler's client, whose reads come from the cache.
func (t *Target[T]) Client() client.Client { return watchedClient{t.env.Client, t.cached} }

// Live returns the reconciler's reader that goes past the cache.
func (t *Target[T]) Live() client.Reader { return t.live }

// Patch performs a [Patch] whose merge patch is the fields, which JSON must be able to hold. A nil object is the primary.
func (t *Target[T]) Patch(ctx context.Context, obj client.Object, fields map[string]any) error {
	return t.patchFields(ctx, obj, fields, false)
}

// PatchStatus is Patch for the fields below "status", through the status subresource.
func (t *Target[T]) PatchStatus(ctx context.Context, obj client.Object, fields map[string]any) error {
	return t.patchFields(ctx, obj, map[string]any{"status": fields}, true)
}

func (t *Target[T]) patchFields(ctx context.Context, obj client.Object, fields map[string]any, status bool) error {
	raw, err := json.Marshal(fields)
	if err != nil {
		return kube.Misuse("the patch is not JSON: %w", err)
	}
	return t.Do(ctx, Patch{Object: obj, Merge: string(raw), Status: status})
}

// doubtIfPrimary notes a write of the primary under its own name, whose reply does not reach Object.
func (t *Target[T]) doubtIfPrimary(obj client.Object) {
	if obj != nil && !kube.IsNilPointer(obj) && obj.GetName() == t.Object.GetName() {
		t.confirmedAt = time.Time{}
	}
}

// subject returns a private copy of the object that an action names.
func (t *Target[T]) subject(obj client.Object) (client.Object, error) {
	if obj == nil {
		obj = t.Object
	}
	if kube.IsNilPointer(obj) {
		return nil, kube.Misuse("the action's Object is a nil %T", obj)
	}
	return obj.DeepCopyObject().(client.Object), nil
}

func (t *Target[T]) create(ctx context.Context, a Create) error {
	if a.Object == nil || kube.IsNilPointer(a.Object) || a.Object.GetName() == "" {
		return kube.Misuse("Create.Object needs a name: a generated one would be created again after a lost reply")
	}
	obj := a.Object.DeepCopyObject().(client.Object)
	if err := t.setOwner(ctx, obj, a.Unowned); err != nil {
		return err
	}
	err := kube.WithoutSecretValues(t.env.Client.Create(ctx, obj), obj)
	if a.Unowned || !apierrors.IsAlreadyExists(err) {
		return err
	}
	found := kube.EmptyLike(obj)
	if err := t.env.Live.Get(ctx, client.ObjectKeyFromObject(obj), found); err != nil {
		return fmt.Errorf("read the object that already exists: %w", err)
	}
	if slices.ContainsFunc(found.GetOwnerReferences(), func(ref metav1.OwnerReference) bool {
		return ref.UID == t.Object.GetUID() && ref.Name == t.Object.GetName()
	}) {
		return nil
	}
	return fmt.Errorf("the name is taken by an object that %s does not own: %w", t.Object.GetName(), err)
}

func (t *Target[T]) delete(ctx context.Context, named client.Object) error {
	obj, err := t.subject(named)
	if err != nil {
		return err
	}
	// A server gives every object a UID. The fake client gives only a version.
	var precondition client.Preconditions
	uid := obj.GetUID()
	if uid != "" {
		precondition.UID = &uid
	}
	// The pass's own patch of the object is no reason to keep it.
	version := cmp.Or(t.patchedTo[objectVersion{uid, obj.GetResourceVersion()}], obj.GetResourceVersion())
	if obj.GetResourceVersion() != "" {
		precondition.ResourceVersion = &version
	} else if uid == "" {
		return kube.Misuse("Delete.Object has no UID: pass the object as it was observed")
	}
	err = t.env.Client.Delete(ctx, obj, precondition, client.PropagationPolicy(metav1.DeletePropagationBackground))
	if precondition.UID != nil && apierrors.IsConflict(err) {
		found := kube.EmptyLike(obj)
		// If the name is free or belongs to another object by now, the one to delete has gone.
		readErr := t.env.Live.Get(ctx, client.ObjectKeyFromObject(obj), found)
		if readErr != nil || found.GetUID() != obj.GetUID() {
			err = readErr
		}
	}
	return client.IgnoreNotFound(kube.WithoutSecretValues(err, obj))
}

func (t *Target[T]) setFinalizer(ctx context.Context, named client.Object, name string, edit func(client.Object, string) bool) error {
	obj, err := t.subject(named)
	if err != nil {
		return err
	}
	t.doubtIfPrimary(named)
	if named != nil && obj.GetResourceVersion() == "" {
		return kube.Misuse("the action's Object has no resource version: pass the object as it was observed")
	}
	if !edit(obj, name) {
		return nil
	}
	return t.patch(ctx, named, map[string]any{"metadata": map[string]any{"finalizers": obj.GetFinalizers()}}, false)
}

func (t *Target[T]) patch(ctx context.Context, obj client.Object, patch map[string]any, status bool) error {
	if obj == nil {
		return t.patchPrimary(ctx, patch, status)
	}
	if kube.IsNilPointer(obj) {
		return kube.Misuse("the action's Object is a nil %T", obj)
	}
	if err := t.checkPatchedOwners(ctx, obj, patch); err != nil {
		return err
	}
	reply, err := t.lockedPatch(ctx, obj, patch, status)
	if err != nil {
		return err
	}
	if t.patchedTo == nil {
		t.patchedTo = map[objectVersion]string{}
	}
	t.patchedTo[objectVersion{obj.GetUID(), obj.GetResourceVersion()}] = reply.GetResourceVersion()
	return nil
}

func (t *Target[T]) patchPrimary(ctx context.Context, patch map[string]any, status bool) error {
	if t.Object.GetResourceVersion() == "" {
		return errors.New("the object is gone, or has no resource version to lock on")
	}
	reply, err := t.lockedPatch(ctx, t.Object, patch, status)
	if err != nil {
		t.confirmedAt = time.Time{}
		return err
	}
	if version := t.Object.GetResourceVersion(); version != reply.GetResourceVersion() {
		t.replaced = append(t.replaced, version)
	}
	t.Object = reply.(T)
	return nil
}

// lockedPatch adds obj's version to the patch, sends it, and returns the server's reply.
func (t *Target[T]) lockedPatch(ctx context.Context, obj client.Object, patch map[string]any, status bool) (client.Object, error) {
	if version := obj.GetResourceVersion(); version != "" {
		metadata, _ := patch["metadata"].(map[string]any)
		if metadata == nil {
			metadata = map[string]any{}
		}
		metadata["resourceVersion"] = version
		patch["metadata"] = metadata
	}
	raw, err := json.Marshal(patch)
	if err != nil {
		return nil, err
	}
	reply := kube.EmptyLike(obj)
	if status {
		err = t.env.Client.Status().Patch(ctx, reply, client.RawPatch(types.MergePatchType, raw))
	} else {
		err = t.env.Client.Patch(ctx, reply, client.RawPatch(types.MergePatchType, raw))
	}
	return reply, kube.WithoutSecretValues(err, obj)
}
