package kube

import (
	"encoding/base64"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/settle/settle/internal/withhold"
	"github.com/settle/settle/statemachine/internal/recording"
)

// A user's function often returns a library's error as it is, and that may quote a password or a whole
// connection string. This file takes the values of known Secrets out of such a text.

// KnownSecrets holds Secrets whose values an error may quote. The zero value holds none. It is safe for concurrent use.
type KnownSecrets struct {
	mu    sync.Mutex
	known []knownSecret
}

type knownSecret struct {
	namespace, name string
	values          map[string][]byte
}

// Note keeps the values of a Secret or of a list of Secrets, typed or not. It ignores any other object.
func (k *KnownSecrets) Note(obj runtime.Object) {
	switch obj := obj.(type) {
	case *corev1.Secret:
		k.add(knownSecret{obj.Namespace, obj.Name, obj.Data})
	case *corev1.SecretList:
		for i := range obj.Items {
			k.Note(&obj.Items[i])
		}
	case *unstructured.Unstructured:
		if recording.IsSecret(obj) {
			k.add(knownSecret{obj.GetNamespace(), obj.GetName(), decodedData(obj)})
		}
	case *unstructured.UnstructuredList:
		for i := range obj.Items {
			k.Note(&obj.Items[i])
		}
	}
}

func decodedData(secret *unstructured.Unstructured) map[string][]byte {
	encoded, _, _ := unstructured.NestedStringMap(secret.Object, "data") // The server has validated it.
	values := make(map[string][]byte, len(encoded))
	for key, value := range encoded {
		values[key], _ = base64.StdEncoding.DecodeString(value)
	}
	return values
}

// NoteAll keeps what the others hold too.
func (k *KnownSecrets) NoteAll(others *KnownSecrets) {
	if known := others.list(); known != nil {
		k.add(known...)
	}
}

func (k *KnownSecrets) add(secrets ...knownSecret) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.known = append(k.known, secrets...)
}

func (k *KnownSecrets) list() []knownSecret {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.known
}

// Hide returns an error like err whose text has none of the values, in any common encoding. It matches all that err does.
func (k *KnownSecrets) Hide(err error) error {
	if err == nil {
		return nil
	}
	var values withhold.Secrets
	var names []string
	for _, secret := range k.list() {
		names = append(names, secret.namespace, secret.name)
		for key, value := range secret.values {
			values.Add(key, string(value))
		}
	}
	text := values.Hide(names, withhold.Message(err.Error()))[0]
	if text == err.Error() {
		return err
	}
	return &reworded{text: text, original: err}
}

// reworded is an error under another text.
type reworded struct {
	text     string
	original error
}

func (e *reworded) Error() string { return e.text }

// Unwrap returns a list, so that the errors in a joined one are still judged one by one.
func (e *reworded) Unwrap() []error { return []error{e.original} }

// GoString keeps the original out of a dump with %#v.
func (e *reworded) GoString() string { return e.text }
