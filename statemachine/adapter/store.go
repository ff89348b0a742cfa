package adapter

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/internal/content"
	"github.com/settle/settle/statemachine/internal/pass"
	"github.com/settle/settle/statemachine/internal/tree"
)

// Store sends what Save changes as merge patches, which keep the fields that T does not know.
func (h *objectHost[T, O, R]) Store(ctx context.Context, status statemachine.Status[R]) (bool, error) {
	version := h.Object.GetResourceVersion()
	want := h.Object.DeepCopyObject().(T)
	if err := h.r.Save(want, status); err != nil {
		return false, err
	}
	report := h.run.Pass.Decision.Report
	if report != nil && h.r.Report != nil {
		h.r.Report(want, report)
	}
	sent, err := h.r.Load(want)
	if err != nil {
		return false, fmt.Errorf("load what was saved: %w", err)
	}
	var none R
	if pass.SameRecords(sent.Records, none) && !pass.SameRecords(status.Records, none) {
		return false, reconcile.TerminalError(errors.New("the machine has records, but Save or Load leaves out Status.Records"))
	}
	h.warnOfLostRecords(ctx, status.Records, sent.Records)
	raw, err := client.MergeFrom(h.Object).Data(want)
	if err != nil {
		return false, err
	}
	var patch map[string]any
	if err := kjson.Unmarshal(raw, &patch); err != nil {
		return false, err
	}
	statusPatch, inStatus := patch["status"]
	delete(patch, "status")
	if inStatus {
		h.madeRequest = true
		if h.r.Report != nil {
			addZeros(statusPatch, want)
		}
		if err := h.patchPrimary(ctx, map[string]any{"status": statusPatch}, true); err != nil {
			return false, h.explainNotFound(ctx, err)
		}
	}
	if len(patch) > 0 {
		h.madeRequest = true
		err := h.patchPrimary(ctx, patch, false)
		if apierrors.IsNotFound(err) {
			return false, statemachine.ErrConflict
		}
		if err != nil {
			return false, err
		}
	}
	h.state = status.State
	return h.Object.GetResourceVersion() != version, h.checkPruned(ctx, sent, raw)
}

// ReportDiffers tells the pass whether a report needs storing.
func (h *objectHost[T, O, R]) ReportDiffers(report any) bool {
	return h.r.Report(h.Object.DeepCopyObject().(T), report)
}

// addZeros adds to a status patch the fields that the type writes even when they are zero. A comparison
// of two typed objects never finds them, and the CRD usually requires them.
func addZeros(statusPatch any, want client.Object) {
	patch, _ := statusPatch.(map[string]any)
	content, _ := tree.Of(want) // It has just been through JSON.
	for field, value := range tree.At[tree.Map](content, "status") {
		if patch != nil && isZero(value) {
			patch[field] = value
		}
	}
}

func isZero(value any) bool {
	return value == "" || value == false || value == int64(0) || value == float64(0)
}

// warnOfLostRecords reports a field of the records that Save and Load do not carry. The pass goes on,
// as a machine may have meant the field to last for one pass only.
func (h *objectHost[T, O, R]) warnOfLostRecords(ctx context.Context, saved, loaded R) {
	field := content.Lost(saved, loaded, "Records")
	if field == "" || !h.r.warned.firstTime(string(h.Object.GetUID())+field) {
		return
	}
	message := field + " does not come back from Save and Load, so what depends on it is repeated at each pass: " +
		"export the field, and have both carry it"
	log.FromContext(ctx).Error(errors.New(message), "Record lost")
	h.send(ctx, statemachine.Event{Warning: true, Reason: "RecordLost", Message: message})
}

// explainNotFound tells an object that has just gone from a CRD with no status subresource.
func (h *objectHost[T, O, R]) explainNotFound(ctx context.Context, err error) error {
	if !apierrors.IsNotFound(err) {
		return err
	}
	now := h.r.newObject()
	err = h.r.Live.Get(ctx, h.key, now)
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	if err != nil || now.GetUID() != h.Object.GetUID() {
		return statemachine.ErrConflict
	}
	return errors.New("the kind has no status subresource: enable it in the CRD, or keep the status in an adapter.Annotation")
}

// checkPruned compares the server's reply with what was sent. Lost conditions are reported once.
// Lost records fail the pass, as they may be all that stops an action from being repeated.
func (h *objectHost[T, O, R]) checkPruned(ctx context.Context, sent statemachine.Status[R], patch []byte) error {
	got, err := h.r.Load(h.Object)
	if err != nil {
		return fmt.Errorf("load what was saved: %w", err)
	}
	recordsKept := pass.SameRecords(sent.Records, got.Records)
	if recordsKept && h.r.Report == nil && sent.State == got.State && conditions.Equal(sent.Conditions, got.Conditions) {
		return nil
	}
	var sentFields map[string]any
	if err := json.Unmarshal(patch, &sentFields); err != nil {
		return err
	}
	reply, err := runtime.DefaultUnstructuredConverter.ToUnstructured(h.Object)
	if err != nil {
		return err
	}
	fields := missing(sentFields, reply, "", nil)
	if len(fields) == 0 {
		return nil // defaulted or mutated, but nothing lost
	}
	if h.r.Pruned != nil {
		h.r.Pruned(h.Object, fields)
	}
	message := "the server dropped " + strings.Join(fields, ", ") + ": add it to the CRD's schema, or keep it in an adapter.Annotation"
	if h.r.warned.firstTime(message) {
		log.FromContext(ctx).Error(errors.New(message), "Status field pruned")
		h.send(ctx, statemachine.Event{Warning: true, Reason: "FieldPruned", Message: message})
	}
	if !recordsKept {
		return errors.New(message)
	}
	return nil
}

// missing appends the paths that sent has and got lacks.
func missing(sent, got any, path string, found []string) []string {
	switch sent := sent.(type) {
	case map[string]any:
		object, _ := got.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(sent)) {
			field := strings.TrimPrefix(path+"."+key, ".")
			value, isThere := object[key]
			if isZero(value) && !isZero(sent[key]) {
				isThere = false // A typed object shows a zero for a field that it did not get.
			}
			if isThere || path == "" {
				found = missing(sent[key], value, field, found)
			} else if sent[key] != nil && !slices.Contains(found, field) {
				found = append(found, field)
			}
		}
	case []any:
		list, _ := got.([]any)
		for i := range min(len(sent), len(list)) {
			found = missing(sent[i], list[i], path+"[]", found)
		}
	}
	return found
}
