package burrito

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/names"
	"github.com/settle/settle/internal/own"
	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/statemachine/adapter/untyped"
	"github.com/settle/settle/terraform/layer"
)

const (
	managedByLabel = "burrito/managed-by"
	markAnnotation = own.Prefix + "run"
	markVersion    = 1
)

// storedMark is the value of markAnnotation.
type storedMark struct {
	Version int `json:"version"`
	layer.Mark
}

func labelValue(layerName string) string { return names.Label(layerName, 10) }

func ownerUIDs(obj client.Object) []string {
	var uids []string
	for _, ref := range obj.GetOwnerReferences() {
		uids = append(uids, string(ref.UID))
	}
	return uids
}

// owns also compares the name, since the fake client gives objects no UID.
func owns(owner, run object) bool {
	return slices.ContainsFunc(run.GetOwnerReferences(), func(ref metav1.OwnerReference) bool {
		return ref.UID == owner.GetUID() && ref.Name == owner.GetName()
	})
}

// runs returns, by name, the runs that the layer owns and the one that its status names.
func (c *controller) runs(ctx context.Context, from adapter.Reader, obj object) ([]layer.Run, error) {
	var byOwner []client.ListOption
	if c.ownerIndex != "" {
		byOwner = []client.ListOption{client.MatchingFields{c.ownerIndex: string(obj.GetUID())}}
	}
	found, err := ownedRuns(ctx, c.Client, obj, byOwner...)
	if err != nil {
		return nil, err
	}
	last := field(obj, "status", "lastRun", "name")
	if from.Live {
		found, err = liveRuns(ctx, from, obj, found)
	} else if _, listed := found[last]; !listed {
		err = getRun(ctx, from, obj, last, found)
	}
	if err != nil {
		return nil, err
	}
	var runs []layer.Run
	for _, name := range slices.Sorted(maps.Keys(found)) {
		runs = append(runs, found[name])
	}
	return runs, nil
}

// getRun brings one entry of found up to date.
func getRun(ctx context.Context, from client.Reader, obj object, name string, found map[string]layer.Run) error {
	delete(found, name)
	run := untyped.Object(runKind)
	if exists, err := adapter.Get(ctx, from, obj.GetNamespace(), name, run); !exists {
		return err
	}
	if name == field(obj, "status", "lastRun", "name") || owns(obj, run) {
		found[name] = readRun(obj, run)
	}
	return nil
}

func ownedRuns(ctx context.Context, from client.Reader, obj object, opts ...client.ListOption) (map[string]layer.Run, error) {
	list := untyped.List(runKind)
	if err := from.List(ctx, list, append(opts, client.InNamespace(obj.GetNamespace()), client.UnsafeDisableDeepCopy)...); err != nil {
		return nil, err
	}
	found := map[string]layer.Run{}
	for i := range list.Items {
		if run := &list.Items[i]; owns(obj, run) {
			found[run.GetName()] = readRun(obj, run)
		}
	}
	return found, nil
}

func readRun(owner, run object) layer.Run {
	retries, _, _ := unstructured.NestedInt64(run.Object, "status", "retries")
	state := field(run, "status", "state")
	return layer.Run{
		Name: run.GetName(), UID: run.GetUID(), Created: run.GetCreationTimestamp().UTC(),
		Action:   layer.Verb(field(run, "spec", "action")),
		Revision: field(run, "spec", "layer", "revision"),
		Artifact: layer.Artifact{Run: field(run, "spec", "artifact", "run"), Attempt: field(run, "spec", "artifact", "attempt")},
		Mark:     readMark(run),
		State:    state, Retries: int(retries),
		// Burrito leaves the state Initial a second after it has made a pod.
		Pending: state == "" || state == "Initial",
		Keep:    run.GetDeletionTimestamp() != nil || !owns(owner, run),
	}
}

// readMark returns the zero value for a run that Burrito created.
func readMark(run object) layer.Mark {
	text := field(run, "metadata", "annotations", markAnnotation)
	if text == "" {
		return layer.Mark{}
	}
	var mark storedMark
	if json.Unmarshal([]byte(text), &mark) != nil || mark.Version != markVersion {
		return layer.Mark{Source: "unreadable"}
	}
	return mark.Mark
}

func newRun(owner object, a layer.CreateRun) (object, error) {
	mark, err := json.Marshal(storedMark{Version: markVersion, Mark: a.Mark})
	if err != nil {
		return nil, err
	}
	run := untyped.Named(runKind, owner.GetNamespace(), a.Name)
	run.SetLabels(map[string]string{managedByLabel: labelValue(owner.GetName())})
	run.SetAnnotations(map[string]string{markAnnotation: string(mark)})
	run.SetOwnerReferences([]metav1.OwnerReference{{
		APIVersion: layerKind.GroupVersion().String(), Kind: layerKind.Kind, Name: owner.GetName(), UID: owner.GetUID(),
	}})
	spec := map[string]any{
		"action": string(a.Action),
		"layer":  map[string]any{"name": owner.GetName(), "namespace": owner.GetNamespace(), "revision": a.Revision},
	}
	if a.Action == layer.Apply {
		spec["artifact"] = map[string]any{"run": a.Artifact.Run, "attempt": a.Artifact.Attempt}
	}
	run.Object["spec"] = spec
	return run, nil
}
