package executor

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/internal/family"
	"github.com/settle/settle/statemachine/internal/kube"
	"github.com/settle/settle/statemachine/internal/tree"
)

// fillValues puts the values into a desired Secret. Live is the Secret that exists. It is nil if there is
// none, or if the Secret has no generated values.
func (w *writing) fillValues(live client.Object) error {
	var existing tree.Map
	if live != nil && w.Fills != nil {
		content, err := tree.Of(live)
		if err != nil {
			return err
		}
		existing = tree.At[tree.Map](content, "data")
	}
	values := w.Literal.Reveal()
	for _, fill := range w.Fills {
		lacking := slices.DeleteFunc(slices.Clone(fill.Keys), func(key string) bool { return fill.IsGenerated() && existing[key] != nil })
		if w.Redraw && len(lacking) > 0 {
			lacking = fill.Keys
		}
		for _, key := range fill.Keys {
			if !slices.Contains(lacking, key) && !w.OnlyAdd {
				tree.Ensure(w.content, "data")[key] = existing[key]
			}
		}
		if err := w.addValues(values, fill, lacking); err != nil {
			return err
		}
	}
	for key, value := range values {
		tree.Ensure(w.content, "data")[key] = base64.StdEncoding.EncodeToString(value)
	}
	return nil
}

func (w *writing) addValues(values map[string][]byte, fill family.Fill, keys []string) error {
	if len(keys) == 0 {
		return nil
	}
	made, err := w.makeValues(fill)
	if err != nil {
		return err
	}
	for _, key := range keys {
		value, isMade := made[key]
		if !isMade {
			return kube.Misuse("the generator %q has made no value for the key %q", fill.Function, key)
		}
		values[key] = value
	}
	return nil
}

func (w *writing) makeValues(fill family.Fill) (map[string][]byte, error) {
	switch {
	case !fill.IsGenerated():
		value, err := w.copyValue(fill)
		return map[string][]byte{fill.Keys[0]: value}, err
	case fill.Function == "":
		return map[string][]byte{fill.Keys[0]: []byte(rand.Text())}, nil
	case w.Generators[fill.Function] == nil:
		return nil, kube.Misuse("there is no generator %q", fill.Function)
	}
	return w.Generators[fill.Function](w.ctx, w.owner)
}

// copySource is a Secret that values are copied from. Its digest is empty if it does not exist.
type copySource struct {
	digest string
	values map[string][]byte
}

// copyValue fails with a conflict unless the source is as the decision saw it. A round reads each source once.
func (w *writing) copyValue(fill family.Fill) ([]byte, error) {
	name := client.ObjectKey{Namespace: fill.From.Namespace, Name: fill.From.Name}
	source, isRead := w.known.round.sources[name]
	if !isRead {
		var err error
		source, err = w.readSource(name)
		if err != nil {
			return nil, fmt.Errorf("read the Secret %s: %w", name.Name, err)
		}
		if w.known.round.sources == nil {
			w.known.round.sources = map[client.ObjectKey]copySource{}
		}
		w.known.round.sources[name] = source
	}
	if source.digest == "" || source.digest != fill.From.Digest {
		return nil, errSourceChanged
	}
	return source.values[fill.FromKey], nil
}

var errSourceChanged = fmt.Errorf("the Secret to copy from has changed: %w", statemachine.ErrConflict)

func (w *writing) readSource(name client.ObjectKey) (copySource, error) {
	secret := &corev1.Secret{}
	found, err := kube.Get(w.ctx, w.Live, name.Namespace, name.Name, secret)
	if !found {
		return copySource{}, err
	}
	view, err := family.See(family.Kind{APIVersion: "v1", Kind: "Secret"}, secret)
	return copySource{digest: view.Secret().Digest, values: secret.Data}, err
}

// Secrets returns the owner's children that are Secrets, as the last observation or write has shown them. Do not change them.
func (e *Executor) Secrets(owner client.Object) (secrets []client.Object) {
	for key, c := range e.memory.of(owner).children {
		if key.GroupKind() == secretKind && c.present() != nil {
			secrets = append(secrets, c.present())
		}
	}
	return secrets
}
