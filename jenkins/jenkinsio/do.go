package jenkinsio

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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

// call holds what one action needs.
type call struct {
	*binding
	*adapter.Target[*unstructured.Unstructured]
	spec *spec
	// sent means that the action's own request or command has gone out, so that it may have had an effect even if it
	// has failed. The machine relies on that to tell whether an archive may have been written.
	sent bool
	// farewell means that the action is for a pod that is terminating.
	farewell bool
}

// failure is an error with a reason for the machine. It has no Unwrap, so that the reason of an inner error, or a
// conflict that a user's function has met, is not taken for the action's own.
type failure struct {
	reason string
	error
}

func failf(reason, format string, args ...any) error {
	return failure{reason, fmt.Errorf(format, args...)}
}

func (b *binding) do(ctx context.Context, on *adapter.Target[*unstructured.Unstructured], action statemachine.Action) (any, error) {
	// The status is published even if the spec cannot be read.
	if a, ok := action.(userconfig.Publish); ok {
		return nil, publish(ctx, on, a.Status)
	}
	spec, err := b.specFor(on.Object)
	if err != nil {
		return nil, err
	}
	c := &call{binding: b, Target: on, spec: spec}
	switch a := action.(type) {
	case userconfig.Label:
		return nil, c.label(ctx, a)
	case userconfig.ClearRecovery:
		return nil, c.Patch(ctx, nil, map[string]any{"spec": map[string]any{"restore": map[string]any{"recoveryOnce": 0}}})
	case userconfig.RestartPod:
		pod := metav1.ObjectMeta{Namespace: c.Object.GetNamespace(), Name: podName(c.Object), UID: a.Pod}
		return nil, c.Do(ctx, adapter.Delete{Object: &corev1.Pod{ObjectMeta: pod}})
	}
	value, err := c.doOnPod(ctx, action)
	if err == nil {
		return value, nil
	}
	cause := c.causeOf(err)
	log.FromContext(ctx).Info("Action failed", "action", action.String(), "reason", cause.Reason, "error", err.Error())
	return cause, err
}

// causeOf describes the error for the machine.
func (c *call) causeOf(err error) userconfig.Cause {
	var own failure
	var fromConsole *console.Error
	switch {
	case errors.As(err, &own):
		return userconfig.Cause{Reason: own.reason, NoEffect: !c.sent}
	case errors.As(err, &fromConsole):
		return userconfig.Cause{Reason: string(fromConsole.Reason), NoEffect: !c.sent, FromConsole: true, MaybeQueued: fromConsole.MaybeQueued}
	}
	return userconfig.Cause{Reason: "Failed", NoEffect: !c.sent}
}

func (c *call) doOnPod(ctx context.Context, action statemachine.Action) (any, error) {
	backup := &c.spec.Backup
	restore := &c.spec.Restore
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
		c.farewell = a.Farewell
		return userconfig.Confirmed{}, c.runNumbered(ctx, a.Pod, backup.Container, backup.Action, a.Number)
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
	obj, err := reference{a.Kind, a.Name}.find(ctx, c.Live(), c.Object)
	if obj == nil {
		return err
	}
	missing := a.Missing(obj.GetLabels())
	if len(missing) == 0 {
		return nil
	}
	return c.Patch(ctx, obj, map[string]any{"metadata": map[string]any{"labels": missing}})
}

// The values of checkPod's last argument. Only the farewell backup is started in a terminating pod, but a command that has
// succeeded while the pod began to terminate still counts.
const mustNotTerminate, mayTerminate = false, true

// checkPod fails unless Jenkins' pod has this UID now. The Service cannot be told to reach only that pod.
func (c *call) checkPod(ctx context.Context, uid types.UID, terminatingIsFine bool) error {
	var pod corev1.Pod
	found, err := read(ctx, c.Live(), c.Object, podName(c.Object), &pod)
	if err != nil {
		return err
	}
	if !found || pod.UID != uid || (pod.DeletionTimestamp != nil && !terminatingIsFine && !c.farewell) {
		return failf(reasonPodChanged, "the pod is terminating, gone or replaced")
	}
	return nil
}

// logOutput logs what a script or command printed, without the given texts and the values of the Secrets that the
// resource refers to. If one of those cannot be read, nothing is logged.
func (c *call) logOutput(ctx context.Context, output string, hidden ...string) {
	logger := log.FromContext(ctx).V(1)
	if output == "" || !logger.Enabled() {
		return
	}
	for _, ref := range append(c.spec.references(), ownSecrets(c.Object)...) {
		if ref.kind != kindSecret {
			continue
		}
		var secret corev1.Secret
		if _, err := read(ctx, c.Live(), c.Object, ref.name, &secret); err != nil {
			return
		}
		for _, value := range secret.Data {
			hidden = append(hidden, string(value))
		}
	}
	logger.Info("Output of a failed action", "output", console.Redact(output, hidden...))
}
