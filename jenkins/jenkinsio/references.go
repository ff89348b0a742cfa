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
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/jenkins/userconfig"
	"github.com/settle/settle/statemachine/adapter"
)

// reference names an object in the resource's namespace.
type reference struct{ kind, name string }

// find reads a Secret or a ConfigMap. It returns nil and no error only if the object is known to be absent.
func (r reference) find(ctx context.Context, from client.Reader, jenkins client.Object) (client.Object, error) {
	var obj client.Object = &corev1.ConfigMap{}
	if r.kind == kindSecret {
		obj = &corev1.Secret{}
	}
	found, err := read(ctx, from, jenkins, r.name, obj)
	if !found {
		return nil, err
	}
	return obj, nil
}

// ownSecrets lists the Secrets whose names follow from the resource's.
func ownSecrets(jenkins client.Object) []reference {
	return []reference{{kindSecret, credentialsName(jenkins)}, {kindSecret, agentName(jenkins)}}
}

// references lists, once each, the Secrets and ConfigMaps that the spec names.
func (s *spec) references() (refs []reference) {
	seen := map[reference]bool{}
	add := func(ref reference) {
		if ref.name != "" && !seen[ref] {
			seen[ref] = true
			refs = append(refs, ref)
		}
	}
	for _, block := range []*block{&s.CasC, &s.Groovy} {
		add(reference{kindSecret, block.Secret.Name})
		for _, configMap := range block.ConfigMaps {
			add(reference{kindConfigMap, configMap.Name})
		}
	}
	for i := range s.Seeds {
		add(reference{kindSecret, s.Seeds[i].secret()})
	}
	return refs
}

// referenced describes those of the referenced objects that exist, by name.
type referenced struct {
	secrets    map[string]userconfig.Secret
	configMaps map[string]userconfig.ConfigMap
}

// readReferences takes what it can from lists. Objects that those do not show, as they have no label yet or do not
// exist, are read one by one.
func readReferences(ctx context.Context, from adapter.Reader, jenkins client.Object, refs []reference) (*referenced, error) {
	listed, err := listLabelled(ctx, from, jenkins.GetNamespace(), refs)
	if err != nil {
		return nil, err
	}
	found := &referenced{secrets: map[string]userconfig.Secret{}, configMaps: map[string]userconfig.ConfigMap{}}
	for _, ref := range refs {
		obj := listed[ref]
		if obj == nil {
			obj, err = ref.find(ctx, from, jenkins)
		}
		if err != nil {
			return nil, err
		}
		switch obj := obj.(type) {
		case *corev1.Secret:
			found.secrets[obj.Name] = describeSecret(obj)
		case *corev1.ConfigMap:
			found.configMaps[obj.Name] = describeConfigMap(obj)
		}
	}
	return found, nil
}

// listFrom is the number of objects of one kind from which a live observation lists them. There is an observation
// after each script, so reading them one by one would take requests that grow with the square of the scripts.
const listFrom = 4

// listLabelled lists the kinds for which that saves requests.
func listLabelled(ctx context.Context, from adapter.Reader, namespace string, refs []reference) (map[reference]client.Object, error) {
	wanted := map[string]int{}
	for _, ref := range refs {
		wanted[ref.kind]++
	}
	lists := map[string]client.ObjectList{kindConfigMap: &corev1.ConfigMapList{}, kindSecret: &corev1.SecretList{}}
	listed := map[reference]client.Object{}
	for _, kind := range []string{kindConfigMap, kindSecret} {
		if !from.Live || wanted[kind] < listFrom {
			continue
		}
		if err := from.List(ctx, lists[kind], client.InNamespace(namespace), client.HasLabels{userconfig.WatchLabel}); err != nil {
			return nil, fmt.Errorf("list the kind %s: %w", kind, err)
		}
		items, _ := meta.ExtractList(lists[kind]) // It fails only for what is not a list.
		for _, item := range items {
			obj := item.(client.Object)
			listed[reference{kind, obj.GetName()}] = obj
		}
	}
	return listed, nil
}

func (r *referenced) secret(name string) userconfig.Secret {
	if secret, exists := r.secrets[name]; exists {
		return secret
	}
	return userconfig.Secret{Name: name, Missing: name != ""}
}

func (r *referenced) block(b *block) userconfig.Block {
	described := userconfig.Block{Secret: r.secret(b.Secret.Name)}
	for _, ref := range b.ConfigMaps {
		configMap, exists := r.configMaps[ref.Name]
		if !exists {
			configMap = userconfig.ConfigMap{Name: ref.Name, Missing: true}
		}
		described.ConfigMaps = append(described.ConfigMaps, configMap)
	}
	return described
}

func describeConfigMap(configMap *corev1.ConfigMap) userconfig.ConfigMap {
	files := make(map[string]string, len(configMap.Data))
	escaped := map[string]userconfig.Escaped{}
	for key, text := range configMap.Data {
		files[key] = textDigest(text)
		_, found := userconfig.UnescapeFile(text)
		if found != (userconfig.Escaped{}) {
			escaped[key] = found
		}
	}
	return userconfig.ConfigMap{Name: configMap.Name, Files: files, Escaped: escaped, Labels: configMap.Labels}
}

// describeSecret leaves out the values, which must not reach the machine.
func describeSecret(secret *corev1.Secret) userconfig.Secret {
	isEmpty := func(key string) bool { return len(secret.Data[key]) == 0 }
	return userconfig.Secret{
		Name: secret.Name, Digest: secretDigest(secret), Labels: secret.Labels,
		Keys:       slices.DeleteFunc(slices.Sorted(maps.Keys(secret.Data)), isEmpty),
		PrivateKey: isPrivateKey(secret.Data["privateKey"]),
	}
}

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
