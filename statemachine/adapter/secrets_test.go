package adapter_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/internal/testenv"
	sm "github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/statemachine/adapter/untyped"
	"github.com/settle/settle/statemachine/machinetest"
)

const password = "hunter2hunter2"

func assertNoPassword(t *testing.T, places ...any) {
	t.Helper()
	text := fmt.Sprintf("%+v", places)
	assert.NotContains(t, text, password)
	assert.NotContains(t, text, base64.StdEncoding.EncodeToString([]byte(password)))
}

func (f *fixture) secret() *corev1.Secret {
	secret := &corev1.Secret{ObjectMeta: f.child().ObjectMeta, Data: map[string][]byte{"password": []byte(password)}}
	require.NoError(f.t, f.admin.Create(f.t.Context(), secret))
	return secret
}

const notBase64 = `{"data":{"other":"not base64!"}}`

func TestTheServersEchoOfASecretIsWithheld(t *testing.T) {
	for name, c := range map[string]struct {
		do     func(context.Context, *fixture, *corev1.Secret) error
		action func(*corev1.Secret) sm.Action
		want   string
	}{
		"a common action": {
			action: func(s *corev1.Secret) sm.Action { return adapter.Patch{Object: s, Merge: notBase64} },
			want:   "422 Invalid; patch FieldValueInvalid; illegal base64 data",
		},
		"the machine's own request": {
			do: func(ctx context.Context, f *fixture, s *corev1.Secret) error {
				err := f.admin.Patch(ctx, s, client.RawPatch(types.MergePatchType, []byte(notBase64)))
				return errors.Join(errRefused, fmt.Errorf("rotate: %w", err))
			},
			want: "rotate: the server refused the Secret (422 Invalid",
		},
		"an apply with a mistyped value": {
			do: func(ctx context.Context, f *fixture, s *corev1.Secret) error {
				body := `{"apiVersion":"v1","kind":"Secret","metadata":{"name":"child"},"data":["` + password + `"]}`
				return f.admin.Patch(ctx, s, client.RawPatch(types.ApplyPatchType, []byte(body)), client.FieldOwner("test"))
			},
			want: "expected map",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "Widget", sm.Decision{})
			secret := f.secret()
			var recording bytes.Buffer
			f.Recording = &recording
			f.Do = func(ctx context.Context, _ *adapter.Target[object], _ sm.Action) (any, error) {
				err := c.do(ctx, f, secret)
				require.Regexp(t, password+"|"+base64.StdEncoding.EncodeToString([]byte(password)), err, "the server does echo it")
				return nil, err
			}
			var action sm.Action = own("rotate")
			if c.action != nil {
				action = c.action(secret)
			}
			f.decide(sm.Decision{Conditions: conditions.MarkReady("Fine", ""), Actions: []sm.Action{action}})
			_, err := f.pass()
			assert.ErrorContains(t, err, c.want)
			var status *apierrors.StatusError
			require.ErrorAs(t, err, &status)
			assertNoPassword(t, err, status.ErrStatus, f.stored(), f.events.All(), recording.String())
		})
	}
}

func TestAnErrorLosesTheValuesOfTheSecretsThatThePassHasRead(t *testing.T) {
	type target = *adapter.Target[object]
	typed := func(ctx context.Context, from client.Reader, key client.ObjectKey) error {
		return from.Get(ctx, key, &corev1.Secret{})
	}
	listed := func(ctx context.Context, from client.Reader, key client.ObjectKey) error {
		return from.List(ctx, untyped.List(corev1.SchemeGroupVersion.WithKind("Secret")), client.InNamespace(key.Namespace))
	}
	for name, c := range map[string]struct {
		read func(context.Context, client.Reader, client.ObjectKey) error
		// inDo is nil if Observe reads the Secret.
		inDo         func(target) client.Reader
		observeFails bool
	}{
		"Observe reads, and fails":    {read: typed, observeFails: true},
		"Observe reads, and Do fails": {read: typed},
		"an unstructured list":        {read: listed},
		"Do reads from the cache":     {read: typed, inDo: func(on target) client.Reader { return on.Client() }},
		"Do reads live":               {read: listed, inDo: target.Live},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "Widget", sm.Decision{Conditions: conditions.MarkReady("Fine", ""), Actions: []sm.Action{own("log in")}})
			key := client.ObjectKeyFromObject(f.secret())
			var recording bytes.Buffer
			f.Recording = &recording
			quote := fmt.Errorf("dial postgres://app:%s@db: %w", password, errRefused)
			f.Observe = func(ctx context.Context, from adapter.Reader, obj object) (object, error) {
				if c.inDo == nil {
					require.NoError(t, c.read(ctx, from, key))
				}
				if c.observeFails {
					return nil, quote
				}
				return obj, nil
			}
			f.Do = func(ctx context.Context, on target, _ sm.Action) (any, error) {
				if c.inDo != nil {
					require.NoError(t, c.read(ctx, c.inDo(on), key))
				}
				return nil, quote
			}
			_, err := f.pass()
			assert.ErrorContains(t, err, "dial postgres://app:<secret 1>@db")
			assert.ErrorIs(t, err, errRefused)
			assertNoPassword(t, err, f.stored(), f.events.All(), recording.String())
		})
	}
}

func TestPlainRefusalsOfASecretKeepTheirText(t *testing.T) {
	f := newFixture(t, "Widget", actions())
	secret := &corev1.Secret{ObjectMeta: f.child().ObjectMeta}
	f.decide(actions(adapter.Create{Object: secret}))
	limited, err := client.New(testenv.Shared(t).UserExpectingForbidden(t, nil), client.Options{})
	require.NoError(t, err)
	f.Client = untappedReads{limited, f.admin}
	_, err = f.pass()
	assert.ErrorContains(t, err, `cannot create resource "secrets"`)
}

func TestAPrimaryThatIsASecret(t *testing.T) {
	f := newFixture(t, "Widget", sm.Decision{})
	secret := f.secret()
	var recording bytes.Buffer
	f.Recording = &recording
	r := &adapter.Reconciler[*corev1.Secret, *corev1.Secret, sm.NoRecords]{
		Env: f.Env,
		Machine: sm.Machine[*corev1.Secret, sm.NoRecords]{Decide: func(sm.Input[*corev1.Secret, sm.NoRecords]) sm.Decision {
			return sm.Decision{
				Conditions: conditions.MarkReady("Fine", ""),
				Actions:    []sm.Action{adapter.Patch{Merge: `{"stringData":{"new":"` + password + `"}}`}, adapter.Patch{Merge: notBase64}},
			}
		}},
	}
	_, err := r.Reconcile(t.Context(), reconcile.Request{NamespacedName: client.ObjectKeyFromObject(secret)})
	require.True(t, apierrors.IsInvalid(err), err)
	require.NoError(t, f.get(secret))
	assert.Equal(t, password, string(secret.Data["new"]))
	assertNoPassword(t, err, secret.Annotations, f.events.All(), recording.String())
	differences, err := machinetest.Replay(r.Machine, &recording, "")
	require.NoError(t, err)
	assert.Empty(t, differences)
}

type (
	// secretsEverywhere holds a Secret in each way that a view might.
	secretsEverywhere struct {
		embeddedSecret
		Value   corev1.Secret
		Pointer *corev1.Secret
		List    corev1.SecretList
		ByName  map[string]*corev1.Secret
		Loose   *unstructured.Unstructured
		Any     []any
		Apply   *corev1apply.SecretApplyConfiguration
	}
	embeddedSecret struct{ Inner corev1.Secret }
	copySecrets    struct{ From secretsEverywhere }
)

func (copySecrets) String() string { return "copy the Secrets" }

func TestARecordingHoldsNoSecretHoweverItIsNested(t *testing.T) {
	b := newBuilder(t)
	build := func() secretsEverywhere {
		s := corev1.Secret{Data: map[string][]byte{"k": []byte(password)}}
		s.Name, s.Annotations = "kept", map[string]string{"last-applied": password}
		loose := testenv.Object(t, "", `{apiVersion: v1, kind: Secret, metadata: {name: kept}, stringData: {k: `+password+`}}`)
		return secretsEverywhere{
			embeddedSecret{s}, s, &s, corev1.SecretList{Items: []corev1.Secret{s}}, map[string]*corev1.Secret{"a": &s}, loose, []any{loose.Object},
			corev1apply.Secret("kept", "ns").WithData(s.Data).WithAnnotations(s.Annotations),
		}
	}
	view := build()
	var recording bytes.Buffer
	b.Recording = &recording
	r := &adapter.Reconciler[*corev1.ConfigMap, secretsEverywhere, sm.NoRecords]{
		Env: b.Env,
		Machine: sm.Machine[secretsEverywhere, sm.NoRecords]{
			Decide: func(in sm.Input[secretsEverywhere, sm.NoRecords]) sm.Decision {
				return actions(copySecrets{in.Observed})
			},
			Types: []any{copySecrets{}, secretsEverywhere{}},
		},
		Observe: func(context.Context, adapter.Reader, *corev1.ConfigMap) (secretsEverywhere, error) { return view, nil },
		Do:      func(context.Context, *adapter.Target[*corev1.ConfigMap], sm.Action) (any, error) { return view, nil },
	}
	_, err := r.Reconcile(t.Context(), reconcile.Request{NamespacedName: buildKey})
	require.NoError(t, err)
	assertNoPassword(t, recording.String())
	assert.Contains(t, recording.String(), `"name":"kept"`)
	assert.Equal(t, build(), view, "the machine's own values are left as they were")
	differences, err := machinetest.Replay(r.Machine, &recording, "")
	require.NoError(t, err)
	assert.Empty(t, differences)
}
