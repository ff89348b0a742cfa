package edp

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math/big"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/settle/settle/internal/names"
	"github.com/settle/settle/jenkins/console"
	"github.com/settle/settle/jenkins/lifecycle"
	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/adapter"
)

// admin is the user's name, and also the token's.
const admin = "admin"

type target = adapter.Target[*unstructured.Unstructured]

// job is one action under way.
type job struct {
	*controller
	on   *target
	from client.Reader
	// secrets holds the values that the action has met.
	secrets []string
}

// do is the one way out for an action's error and report, so it is where secrets are removed.
func (c *controller) do(ctx context.Context, on *target, action statemachine.Action) (any, error) {
	j := job{controller: c, on: on, from: c.Env.Live}
	var (
		report lifecycle.Report
		err    error
	)
	switch a := action.(type) {
	case lifecycle.CreatePassword:
		err = j.createPassword(ctx, a)
	case lifecycle.MintToken:
		err = j.mintToken(ctx, a)
	case lifecycle.CallPort:
		report, err = j.callPort(ctx, a)
	case lifecycle.RecheckPort:
		j.from = c.Env.Client
		report, err = j.callPort(ctx, lifecycle.CallPort(a))
	default:
		return nil, on.Do(ctx, action)
	}
	report.Message = console.Redact(report.Message, j.secrets...)
	if err == nil {
		return report, nil
	}
	logger := log.FromContext(ctx)
	var cause *console.Error
	if errors.As(err, &cause) && cause.Output != "" {
		logger = logger.WithValues("output", console.Redact(cause.Output, j.secrets...))
	}
	report = lifecycle.Report{Reason: cmp.Or(report.Reason, string(console.ReasonOf(err)), string(apierrors.ReasonForError(err)))}
	if cause == nil || err.Error() != cause.Error() { // the client's own texts hold no secret
		err = errors.New(console.Redact(err.Error(), j.secrets...))
	}
	// The machine handles the failure, so the pass will not return it.
	logger.Error(err, "Step failed", "action", action.String())
	return report, err
}

func (j *job) createPassword(ctx context.Context, a lifecycle.CreatePassword) error {
	const alphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	password := make([]byte, 16)
	for i := range password {
		n, err := rand.Int(j.Random, big.NewInt(int64(len(alphabet))))
		if err != nil {
			return fmt.Errorf("draw a password: %w", err)
		}
		password[i] = alphabet[n.Int64()]
	}
	return j.createSecret(ctx, a.Secret, credentials{admin, string(password)})
}

func (j *job) createSecret(ctx context.Context, name string, login credentials) error {
	j.secrets = append(j.secrets, login.password)
	return j.on.Do(ctx, adapter.Create{Object: &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: j.on.Object.GetNamespace(), Name: name,
			Labels: map[string]string{"app": names.Label(j.on.Object.GetName(), 10)},
		},
		Type: corev1.SecretTypeOpaque,
		Data: map[string][]byte{"username": []byte(login.username), "password": []byte(login.password)},
	}})
}

// minted is a token, with what it was minted for.
type minted struct {
	owner  types.UID
	action lifecycle.MintToken
	token  credentials
}

// mintToken keeps a token in memory until its Secret exists. Otherwise each retry of a refused write
// would leave one more valid token in Jenkins.
func (j *job) mintToken(ctx context.Context, a lifecycle.MintToken) error {
	key := client.ObjectKeyFromObject(j.on.Object)
	kept, _ := j.unsaved.LoadAndDelete(key)
	m, ok := kept.(minted)
	if !ok || m.owner != j.on.Object.GetUID() || m.action != a {
		login, err := j.credentials(ctx, a.Login)
		if err != nil {
			return err
		}
		jenkins, err := j.connect(a.URL, login)
		if err != nil {
			return err
		}
		token, err := jenkins.MintToken(ctx, admin)
		if err != nil {
			return err
		}
		m = minted{j.on.Object.GetUID(), a, credentials{login.username, token}}
	}
	err := j.createSecret(ctx, a.Secret, m.token)
	if err != nil {
		j.unsaved.Store(key, m)
	}
	return err
}

func (j *job) callPort(ctx context.Context, a lifecycle.CallPort) (lifecycle.Report, error) {
	u := j.on.Object
	// A script can print the password, so it must be known in order to be removed.
	if _, err := j.credentials(ctx, u.GetName()+passwordSuffix); err != nil {
		return lifecycle.Report{}, err
	}
	login, err := j.credentials(ctx, a.Login)
	if err != nil {
		return lifecycle.Report{}, err
	}
	// Unlike a password, a token never holds white space: this is the newline of one pasted in.
	login.password = strings.TrimSpace(login.password)
	jenkins, err := j.connect(a.URL, login)
	if err != nil {
		return lifecycle.Report{}, err
	}
	port := map[lifecycle.Port]Port{
		lifecycle.Configure: j.Configure, lifecycle.Expose: j.Expose, lifecycle.Integrate: j.Integrate,
	}[a.Port]
	ctx, cancel := context.WithTimeout(ctx, j.PortTimeout)
	defer cancel()
	return port(ctx, Jenkins{
		Object: u.DeepCopy(), Console: jenkins, URL: a.URL, ExternalURL: a.ExternalURL,
		AgentURL: "http://" + u.GetName() + ":8080/" + strings.TrimLeft(strings.TrimSpace(stringAt(u, "spec", "basePath")), "/"),
	})
}

func (j *job) credentials(ctx context.Context, name string) (credentials, error) {
	secret, login, err := readSecret(ctx, j.from, j.on.Object.GetNamespace(), name)
	if err == nil && !secret.Exists {
		err = fmt.Errorf("the Secret %s has just been deleted", name)
	}
	j.secrets = append(j.secrets, login.password)
	return login, err
}

// connect makes a client for one action, so that no two resources ever share an address or a login.
func (j *job) connect(url string, login credentials) (*console.Client, error) {
	return console.New(console.Config{
		URL: url, Username: login.username, Password: login.password, Timeouts: j.Timeouts, Transport: j.Transport,
		Bulkhead: j.bulkhead,
	})
}
