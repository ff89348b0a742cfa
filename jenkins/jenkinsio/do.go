package jenkinsio

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/settle/settle/jenkins/console"
	"github.com/settle/settle/jenkins/userconfig"
	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/adapter"
)

// The reasons for failure, beside those of package console.
const (
	reasonInputChanged = "InputChanged"
	reasonPodChanged   = "PodChanged"
	reasonNoAccess     = "NoAccessToJenkins"
	reasonExecFailed   = "ExecFailed"
)

// call performs one action.
type call struct {
	*Options
	*adapter.Target[*unstructured.Unstructured]
	bulkhead *console.Bulkhead
	agent    *agent
	spec     *spec
	// sent means that the action's own request or command has gone out.
	sent bool
}

// failure is an error with a reason for the machine.
type failure struct {
	reason string
	error
}

func failf(reason, format string, args ...any) error {
	return failure{reason, fmt.Errorf(format, args...)}
}

func (c *call) do(ctx context.Context, action statemachine.Action) (value any, err error) {
	if a, ok := action.(userconfig.Publish); ok {
		patch, err := statusPatch(c.Object, a.Status)
		if err != nil {
			return nil, err
		}
		return nil, c.Do(ctx, adapter.Patch{Merge: patch, Status: true})
	}
	c.spec, err = readSpec(c.Object)
	if err != nil {
		return nil, err
	}
	switch a := action.(type) {
	case userconfig.Label:
		return nil, c.label(ctx, a)
	case userconfig.ClearRecovery:
		return nil, c.Do(ctx, adapter.Patch{Merge: `{"spec":{"restore":{"recoveryOnce":0}}}`})
	case userconfig.RestartPod:
		pod := &corev1.Pod{}
		pod.Namespace, pod.Name, pod.UID = c.Object.GetNamespace(), podName(c.Object), a.Pod
		return nil, c.Do(ctx, adapter.Delete{Object: pod})
	}
	value, err = c.doOnPod(ctx, action)
	if err == nil {
		return value, nil
	}
	var f failure
	errors.As(err, &f)
	cause := userconfig.Cause{Reason: cmp.Or(f.reason, string(console.ReasonOf(err)), "Failed"), NoEffect: !c.sent || rejected(err)}
	log.FromContext(ctx).Info("Action failed", "action", action.String(), "reason", cause.Reason, "error", err.Error())
	return cause, err
}

// rejected reports whether Jenkins has certainly started no build for the request.
func rejected(err error) bool {
	var e *console.Error
	if !errors.As(err, &e) || e.MaybeQueued {
		return false
	}
	return slices.Contains([]console.Reason{
		console.Unauthorized, console.NotJenkins, console.NotFound, console.Refused, console.Invalid, console.Busy,
	}, e.Reason)
}

func (c *call) doOnPod(ctx context.Context, action statemachine.Action) (any, error) {
	backup, restore := &c.spec.Backup, &c.spec.Restore
	switch a := action.(type) {
	case userconfig.CheckMount:
		return nil, c.checkMount(ctx, a)
	case userconfig.Apply:
		return nil, c.apply(ctx, a)
	case userconfig.GetLatest:
		return c.getLatest(ctx, a.Pod)
	case userconfig.RestoreBackup:
		return nil, c.runNumbered(ctx, a.Pod, restore.Container, restore.Action, a.Number)
	case userconfig.TakeBackup:
		return nil, c.runNumbered(ctx, a.Pod, backup.Container, backup.Action, a.Number)
	case userconfig.Reload:
		jenkins, err := c.connect(ctx, a.Pod)
		if err != nil {
			return nil, err
		}
		return nil, jenkins.Reload(ctx)
	case userconfig.DefineSeed:
		return nil, c.defineSeed(ctx, a)
	case userconfig.DefineAgent:
		return nil, c.defineAgent(ctx, a)
	case userconfig.RemoveAgent:
		return nil, c.removeAgent(ctx, a)
	case userconfig.StartBuild:
		jenkins, err := c.connect(ctx, a.Pod)
		if err != nil {
			return nil, err
		}
		return jenkins.StartBuild(ctx, jobName(a.ID))
	case userconfig.FollowBuild:
		return c.followBuild(ctx, a)
	}
	return nil, c.Do(ctx, action)
}

func (c *call) label(ctx context.Context, a userconfig.Label) error {
	obj := emptyObject(a.Kind)
	if found, err := read(ctx, c.Env.Live, c.Object, a.Name, obj); !found {
		return err
	}
	missing := c.spec.missingLabels(c.Object, a, obj.GetLabels())
	if len(missing) == 0 {
		return nil
	}
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"labels": missing}})
	if err != nil {
		return err
	}
	return c.Do(ctx, adapter.Patch{Object: obj, Merge: string(patch)})
}

// checkPod fails unless the pod of our name has this UID now. Neither exec nor the Service can be told the UID.
func (c *call) checkPod(ctx context.Context, uid types.UID, mayTerminate bool) error {
	var pod corev1.Pod
	found, err := read(ctx, c.Env.Live, c.Object, podName(c.Object), &pod)
	if err == nil && (!found || pod.UID != uid || pod.DeletionTimestamp != nil && !mayTerminate) {
		err = failf(reasonPodChanged, "the pod is terminating, gone or replaced")
	}
	return err
}

// logOutput logs what a script or command printed, without the given texts and the values of the Secrets that the
// resource refers to. If one of those cannot be read, nothing is logged.
func (c *call) logOutput(ctx context.Context, output string, hidden ...string) {
	logger := log.FromContext(ctx).V(1)
	if output == "" || !logger.Enabled() {
		return
	}
	for _, ref := range append(c.spec.references(), ownSecrets(c.Object)...) {
		if ref.Kind != kindSecret {
			continue
		}
		var secret corev1.Secret
		if _, err := read(ctx, c.Env.Live, c.Object, ref.Name, &secret); err != nil {
			return
		}
		for _, value := range secret.Data {
			hidden = append(hidden, string(value))
		}
	}
	logger.Info("Output of a failed action", "output", console.Redact(output, hidden...))
}
