package jenkinsio

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/jenkins/console"
	"github.com/settle/settle/jenkins/userconfig"
	"github.com/settle/settle/statemachine/adapter"
)

// read fills obj from the resource's namespace, and reports whether it exists.
func read(ctx context.Context, from client.Reader, jenkins client.Object, name string, obj client.Object) (bool, error) {
	found, err := adapter.Get(ctx, from, jenkins.GetNamespace(), name, obj)
	if err != nil {
		return false, fmt.Errorf("read %s: %w", name, err)
	}
	return found, nil
}

func emptyObject(kind string) client.Object {
	if kind == kindSecret {
		return &corev1.Secret{}
	}
	return &corev1.ConfigMap{}
}

func observe(ctx context.Context, from adapter.Reader, u *unstructured.Unstructured, agent *agent) (o userconfig.Observed, err error) {
	o.Deleting = u.GetDeletionTimestamp() != nil
	if o.Deleting {
		return o, nil
	}
	st, err := readStatus(u)
	if err != nil {
		return o, err
	}
	o.BaseDone, o.Status = st.BaseDone != "", st.shared()
	o.Retry = userconfig.Retry{Request: u.GetAnnotations()[RetrySeedsAnnotation], Annotation: RetrySeedsAnnotation}
	var pod corev1.Pod
	if found, err := read(ctx, from, u, podName(u), &pod); err != nil {
		return o, err
	} else if found {
		o.Pod = userconfig.Pod{UID: pod.UID, Ready: podReady(&pod), Terminating: pod.DeletionTimestamp != nil}
	}
	s, unreadable := readSpec(u)
	if unreadable != nil {
		o.Unreadable = unreadable.Error()
		return o, nil
	}

	found := referenced{secrets: map[string]userconfig.Secret{}, configMaps: map[string]userconfig.ConfigMap{}}
	refs := s.references()
	objects, err := readReferences(ctx, from, u, refs)
	if err != nil {
		return o, err
	}
	for _, ref := range refs {
		if obj, exists := objects[ref]; exists {
			found.add(obj)
			if len(s.missingLabels(u, ref, obj.GetLabels())) > 0 {
				o.Unlabelled = append(o.Unlabelled, ref)
			}
		}
	}
	var credentials corev1.Secret
	if _, err := read(ctx, from, u, credentialsName(u), &credentials); err != nil {
		return o, err
	}
	o.Access = textDigest(s.API.Strategy + "/" + secretDigest(&credentials))
	s.describe(&o, &found, agent)
	if agent != nil {
		o.Agent, err = agent.observe(ctx, from, u, s)
	}
	return o, err
}

func podReady(pod *corev1.Pod) bool {
	containers := pod.Status.ContainerStatuses
	if pod.Status.Phase != corev1.PodRunning || slices.ContainsFunc(containers, func(c corev1.ContainerStatus) bool { return !c.Ready }) {
		return false
	}
	return len(containers) > 0 || slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

func (s *spec) describe(o *userconfig.Observed, found *referenced, agent *agent) {
	o.CasC, o.Groovy = found.block(&s.CasC), found.block(&s.Groovy)
	for _, seed := range s.Seeds {
		o.Seeds = append(o.Seeds, userconfig.Seed{
			ID: seed.ID, Digest: agent.seedDigest(seed), RepositoryURL: seed.RepositoryURL, Branch: seed.Branch, Targets: seed.Targets,
			CredentialType: seed.CredentialType, Credential: found.secret(seed.secret()),
			GitHubPushTrigger: seed.GitHubPushTrigger, BitbucketPushTrigger: seed.BitbucketPushTrigger,
		})
	}
	backup, restore, latest := s.Backup.Action.argv(), s.Restore.Action.argv(), s.Restore.GetLatest.argv()
	o.Backup = userconfig.Backup{
		Container: s.Backup.Container, RestoreContainer: s.Restore.Container,
		HasBackup: len(backup) > 0, HasRestore: len(restore) > 0, HasGetLatest: len(latest) > 0,
		BlankGetLatest:  s.Restore.GetLatest.Exec != nil && len(latest) == 0,
		Digest:          digestOf([][]string{{s.Backup.Container, s.Restore.Container}, backup, restore, latest}),
		IntervalSeconds: s.Backup.Interval, RecoveryOnce: s.Restore.RecoveryOnce,
	}
	for _, c := range s.Master.Containers {
		o.Containers = append(o.Containers, c.Name)
	}
	for _, p := range slices.Concat(s.Master.BasePlugins, s.Master.Plugins) {
		o.Plugins = append(o.Plugins, p.Name)
	}
}

// referenced holds the descriptions of the objects that exist, by name.
type referenced struct {
	secrets    map[string]userconfig.Secret
	configMaps map[string]userconfig.ConfigMap
}

func (r *referenced) add(obj client.Object) {
	switch obj := obj.(type) {
	case *corev1.Secret:
		keys := slices.DeleteFunc(slices.Sorted(maps.Keys(obj.Data)), func(key string) bool { return len(obj.Data[key]) == 0 })
		r.secrets[obj.Name] = userconfig.Secret{Name: obj.Name, Digest: secretDigest(obj), Keys: keys, PrivateKey: isPrivateKey(obj.Data["privateKey"])}
	case *corev1.ConfigMap:
		files := make(map[string]string, len(obj.Data))
		for key, text := range obj.Data {
			files[key] = textDigest(text)
		}
		r.configMaps[obj.Name] = userconfig.ConfigMap{Name: obj.Name, Files: files}
	}
}

func (r *referenced) secret(name string) userconfig.Secret {
	if s, ok := r.secrets[name]; ok {
		return s
	}
	return userconfig.Secret{Name: name, Missing: name != ""}
}

func (r *referenced) block(b *block) userconfig.Block {
	out := userconfig.Block{Secret: r.secret(b.Secret.Name)}
	for _, ref := range b.ConfigMaps {
		c, ok := r.configMaps[ref.Name]
		c.Name, c.Missing = ref.Name, !ok
		out.ConfigMaps = append(out.ConfigMaps, c)
	}
	return out
}

// secretDigest is keyed with the UID, which only readers of the Secret know.
func secretDigest(s *corev1.Secret) string { return console.Digest(string(s.UID), s.Data) }

func isPrivateKey(data []byte) bool {
	block, _ := pem.Decode(bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\uFEFF"))))
	if block == nil {
		return false
	}
	var err error
	switch block.Type {
	case "OPENSSH PRIVATE KEY":
		return bytes.HasPrefix(block.Bytes, []byte("openssh-key-v1\x00"))
	case "DSA PRIVATE KEY":
		return len(block.Bytes) > 0
	case "RSA PRIVATE KEY":
		_, err = x509.ParsePKCS1PrivateKey(block.Bytes)
	case "EC PRIVATE KEY":
		_, err = x509.ParseECPrivateKey(block.Bytes)
	default:
		_, err = x509.ParsePKCS8PrivateKey(block.Bytes)
	}
	return err == nil
}
