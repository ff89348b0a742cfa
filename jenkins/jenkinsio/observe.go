package jenkinsio

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/jenkins/console"
	"github.com/settle/settle/jenkins/userconfig"
	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/adapter"
)

// The annotations that a user sets on a Jenkins resource.
const (
	// retrySeedsAnnotation gives each seed that has not succeeded a new allowance of builds whenever it gets a new
	// value, such as the time.
	retrySeedsAnnotation = statemachine.KeyPrefix + "retry-seeds"
	// retryScriptsAnnotation does the same for a script or YAML file that has failed.
	retryScriptsAnnotation = statemachine.KeyPrefix + "retry-scripts"
	// escapesAnnotation says how the backslashes in seeds and YAML files are read: "original" or "literal".
	escapesAnnotation = statemachine.KeyPrefix + "escapes"
)

func (b *binding) observe(ctx context.Context, from adapter.Reader, jenkins *unstructured.Unstructured) (observed userconfig.Observed, _ error) {
	if jenkins.GetDeletionTimestamp() != nil {
		return userconfig.Observed{Deleting: true}, nil
	}
	status, err := readStatus(jenkins)
	if err != nil {
		return observed, err
	}
	observed.BaseDone = status.BaseDone != ""
	observed.BaseDoneAt, _ = time.Parse(time.RFC3339, status.BaseDone) // A time that cannot be read proves nothing.
	observed.Status = status.shared()
	observed.KeepsSpoiled = true
	annotations := jenkins.GetAnnotations()
	observed.Retry = userconfig.Retry{Request: annotations[retrySeedsAnnotation], Annotation: retrySeedsAnnotation}
	observed.RetryScripts = userconfig.Retry{Request: annotations[retryScriptsAnnotation], Annotation: retryScriptsAnnotation}
	observed.Escapes = &userconfig.Escapes{Choice: annotations[escapesAnnotation], Annotation: escapesAnnotation}

	var pod corev1.Pod // An absent one gives the zero userconfig.Pod.
	if _, err := read(ctx, from, jenkins, podName(jenkins), &pod); err != nil {
		return observed, err
	}
	observed.Pod = userconfig.Pod{
		UID: pod.UID, Created: pod.CreationTimestamp.UTC(), Ready: podReady(&pod), Terminating: pod.DeletionTimestamp != nil,
	}

	spec, unreadable := readSpec(jenkins)
	if unreadable != nil {
		observed.Unreadable = unreadable.Error()
		observed.TooLarge = tooLarge(jenkins, &observed)
		return observed, nil
	}
	found, err := readReferences(ctx, from, jenkins, spec.references())
	if err != nil {
		return observed, err
	}
	var credentials corev1.Secret
	if _, err := read(ctx, from, jenkins, credentialsName(jenkins), &credentials); err != nil {
		return observed, err
	}
	observed.Name = jenkins.GetName()
	observed.Access = textDigest(spec.API.Strategy + "/" + secretDigest(&credentials))
	b.describeSpec(&observed, spec, found)
	observed.TooLarge = tooLarge(jenkins, &observed)
	if b.agents != nil {
		observed.Agent, err = b.observeAgent(ctx, from, jenkins, spec)
	}
	return observed, err
}

// read fills obj from the resource's namespace, and reports whether it exists.
func read(ctx context.Context, from client.Reader, jenkins client.Object, name string, obj client.Object) (bool, error) {
	found, err := adapter.Get(ctx, from, jenkins.GetNamespace(), name, obj)
	if err != nil {
		return false, fmt.Errorf("read %s: %w", name, err)
	}
	return found, nil
}

// podReady goes by the containers, and by the pod's Ready condition only if the status lists no container.
func podReady(pod *corev1.Pod) bool {
	containers := pod.Status.ContainerStatuses
	if pod.Status.Phase != corev1.PodRunning || slices.ContainsFunc(containers, func(c corev1.ContainerStatus) bool { return !c.Ready }) {
		return false
	}
	return len(containers) > 0 || slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

func (b *binding) describeSpec(observed *userconfig.Observed, spec *spec, found *referenced) {
	observed.CasC = found.block(&spec.CasC)
	observed.Groovy = found.block(&spec.Groovy)
	for _, seed := range spec.Seeds {
		_, escaped := seed.unescaped()
		observed.Seeds = append(observed.Seeds, userconfig.Seed{
			ID: seed.ID, Digest: b.seedDigest(seed), RepositoryURL: seed.RepositoryURL, Branch: seed.Branch, Targets: seed.Targets,
			CredentialType: seed.CredentialType, Credential: found.secret(seed.secret()), Escaped: escaped,
			GitHubPushTrigger: seed.GitHubPushTrigger, BitbucketPushTrigger: seed.BitbucketPushTrigger,
		})
	}
	backup := spec.Backup.Action.argv()
	restore := spec.Restore.Action.argv()
	latest := spec.Restore.GetLatest.argv()
	observed.Backup = userconfig.Backup{
		Container: spec.Backup.Container, RestoreContainer: spec.Restore.Container,
		HasBackup: len(backup) > 0, HasRestore: len(restore) > 0, HasGetLatest: len(latest) > 0,
		BlankGetLatest:  spec.Restore.GetLatest.Exec != nil && len(latest) == 0,
		Digest:          jsonDigest([][]string{{spec.Backup.Container, spec.Restore.Container}, backup, restore, latest}),
		IntervalSeconds: spec.Backup.Interval, RecoveryOnce: spec.Restore.RecoveryOnce, Farewell: spec.Backup.Farewell,
	}
	observed.HasNotifications = len(spec.Notifications) > 0
	for _, c := range spec.Master.Containers {
		observed.Containers = append(observed.Containers, c.Name)
	}
	for _, p := range slices.Concat(spec.Master.BasePlugins, spec.Master.Plugins) {
		observed.Plugins = append(observed.Plugins, p.Name)
	}
}

// secretDigest is keyed with the UID, which only readers of the Secret know. Without a key, anyone who can read the
// status could test guesses at the Secret's values.
func secretDigest(s *corev1.Secret) string { return console.Digest(string(s.UID), s.Data) }

// textDigest goes into the records, so its formula is a stored format.
func textDigest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}

func jsonDigest(value any) string {
	raw, _ := json.Marshal(value) // It holds only strings and booleans.
	return textDigest(string(raw))
}
