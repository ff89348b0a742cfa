package edp

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math/big"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/jenkins/lifecycle"
	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/adapter"
)

const (
	passwordSuffix = "-admin-password"
	tokenSuffix    = "-admin-token"
	admin          = "admin" // the user's name
)

type credentials struct{ username, password string }

// readSecret returns the machine's view of a Secret, and beside it the values, which the machine must not get.
func readSecret(ctx context.Context, from client.Reader, namespace, name string) (lifecycle.Secret, credentials, error) {
	secret, err := adapter.Find[corev1.Secret](ctx, from, namespace, name)
	if err != nil {
		return lifecycle.Secret{}, credentials{}, fmt.Errorf("read Secret %s: %w", name, err)
	}
	if secret == nil {
		return lifecycle.Secret{Name: name}, credentials{}, nil
	}
	login := credentials{strings.TrimSpace(string(secret.Data["username"])), string(secret.Data["password"])}
	incomplete := login.username == "" || strings.TrimSpace(login.password) == ""
	return lifecycle.Secret{Name: name, Exists: true, Version: secret.ResourceVersion, Incomplete: incomplete}, login, nil
}

// readLogin reads a Secret that the pass has seen, and notes its password for redaction.
func (run *actionRun) readLogin(ctx context.Context, name string) (credentials, error) {
	secret, login, err := readSecret(ctx, run.from, run.on.Object.GetNamespace(), name)
	if err == nil && !secret.Exists {
		err = fmt.Errorf("the Secret %s has just been deleted", name)
	}
	run.secrets = append(run.secrets, login.password)
	return login, err
}

func (run *actionRun) createSecret(ctx context.Context, name string, login credentials) error {
	run.secrets = append(run.secrets, login.password)
	labels := map[string]string{"app": statemachine.LabelValue(run.on.Object.GetName(), 10)}
	return run.on.Do(ctx, adapter.Create{Object: &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: run.on.Object.GetNamespace(), Name: name, Labels: labels},
		Type:       corev1.SecretTypeOpaque,
		Data:       map[string][]byte{"username": []byte(login.username), "password": []byte(login.password)},
	}})
}

func (run *actionRun) createPassword(ctx context.Context, a lifecycle.CreatePassword) error {
	// The old Secret may be missing because the resource was deleted after the pass had read it.
	owner := run.on.Object.DeepCopy()
	if err := run.from.Get(ctx, client.ObjectKeyFromObject(owner), owner); err != nil {
		return err
	}
	if owner.GetUID() != run.on.Object.GetUID() || owner.GetDeletionTimestamp() != nil {
		return errors.New("the resource has just been deleted")
	}
	const alphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	password := make([]byte, 16)
	for i := range password {
		n, err := rand.Int(run.Random, big.NewInt(int64(len(alphabet))))
		if err != nil {
			return fmt.Errorf("draw a password: %w", err)
		}
		password[i] = alphabet[n.Int64()]
	}
	return run.createSecret(ctx, a.Secret, credentials{admin, string(password)})
}
