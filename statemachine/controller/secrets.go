package controller

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/statemachine/internal/family"
	"github.com/settle/settle/statemachine/internal/kube"
	"github.com/settle/settle/statemachine/internal/recording"
)

// withoutSecretValues cleans the error of one of the program's functions. Those read Secrets with clients of their own, so
// it looks for the values of all that the owner has: its children, and those that it refers to.
func (r *running[T]) withoutSecretValues(ctx context.Context, owner T, err error) error {
	if _, isUnderWay := family.AsNotYet(err); err == nil || isUnderWay {
		return err
	}
	var known kube.KnownSecrets
	for _, child := range r.reconciler.Children.Executor().Secrets(owner) {
		known.Note(child)
	}
	for _, declared := range r.references {
		if !recording.IsSecret(declared.example) {
			continue
		}
		for _, key := range declared.keys(owner) {
			known.Note(r.readSecret(ctx, cmp.Or(key.Namespace, owner.GetNamespace()), key.Name))
		}
	}
	return known.Hide(kube.WithoutSecretValues(err, nil))
}

// readSecret returns an empty Secret if neither the cache nor the server gives the values.
func (r *running[T]) readSecret(ctx context.Context, namespace, name string) *corev1.Secret {
	secret := &corev1.Secret{}
	for _, from := range []client.Reader{r.reconciler.Client, r.reconciler.Live} {
		if len(secret.Data) == 0 {
			_, _ = kube.Get(ctx, from, namespace, name, secret)
		}
	}
	return secret
}

// cleanedGenerators returns the generators with their errors cleaned.
func (r *running[T]) cleanedGenerators() map[string]generator {
	cleaned := make(map[string]generator, len(r.generators))
	for name, generate := range r.generators {
		cleaned[name] = func(ctx context.Context, owner client.Object) (map[string][]byte, error) {
			values, err := generate(ctx, owner)
			return values, r.withoutSecretValues(ctx, owner.(T), err)
		}
	}
	return cleaned
}
