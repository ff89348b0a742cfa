package controller_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/statemachine/children"
	"github.com/settle/settle/statemachine/controller"
	"github.com/settle/settle/statemachine/internal/apptest"
	"github.com/settle/settle/statemachine/machinetest"
)

// assertHidden checks that none of the texts is in the recording, the events or the status.
func (f *fixture) assertHidden(texts ...string) {
	f.Helper()
	f.stop()
	visible := fmt.Sprint(f.recording.String(), f.events.All(), live(f, f.app).Status)
	for _, text := range texts {
		require.NotEmpty(f, text)
		assert.NotContains(f, visible, text)
		assert.NotContains(f, visible, base64.StdEncoding.EncodeToString([]byte(text)))
	}
}

func TestASecretsValuesAreFilledInAndNeverShown(t *testing.T) {
	var literal atomic.Value
	literal.Store("first-literal")
	f := newFixture(t, func(in input) list {
		secret := secretOf(in.Object, "")
		secret.Labels["config"], secret.StringData = in.Object.Spec.Config, map[string]string{"literal": literal.Load().(string)}
		own := children.Apply(secret, children.Random("random"), children.Copy("copy", in.Secret("web-source"), "key"), children.Generate("pair", "a", "b"))
		return list{own, children.Apply(in.Object.Deployment(), children.RollsWith(own))}
	})
	var generated atomic.Int32
	f.controller.Refers(secrets, func(a *app) string { return a.Name + "-source" })
	f.controller.Generator("pair", func(context.Context, *app) (map[string][]byte, error) {
		generated.Add(1)
		return map[string][]byte{"a": []byte("generated-a"), "b": []byte("generated-b")}, nil
	})
	f.start(secrets, deployments)
	assert.Contains(t, f.await("MissingSecret"), `"web-source"`)
	source, secret := secretOf(f.app, "-source"), secretOf(f.app, "")
	source.Data = map[string][]byte{"key": []byte("first-copy")}
	source.Annotations = map[string]string{corev1.LastAppliedConfigAnnotation: "first-copy", "kapp.k14s.io/original": "first-copy"}
	f.create(source)
	f.await("Progressing")
	f.settle()
	random := string(live(f, secret).Data["random"])
	inputs := func() map[string]string { return live(f, f.app.Deployment()).Spec.Template.Annotations }

	before := inputs()
	f.edit(func(s *apptest.Spec) { s.Config = "two" })
	assert.Equal(t, before, inputs(), "a label is no reason to roll")
	f.patch(secret, `{"stringData":{"literal":"edited","copy":"edited"}}`)
	f.settle()
	assert.Equal(t, "first-literal first-copy", fmt.Sprintf("%s %s", live(f, secret).Data["literal"], secret.Data["copy"]))
	f.stop()
	differences, err := machinetest.Replay(f.controller.Machine(), bytes.NewReader(f.recording.Bytes()), "app")
	require.NoError(t, err)
	assert.Empty(t, differences)

	literal.Store("second-literal")
	f.restart()
	assert.Equal(t, "second-literal", string(live(f, secret).Data["literal"]))
	assert.NotEqual(t, before, inputs())
	f.patch(source, `{"stringData":{"key":"second-copy"}}`)
	f.awaitThat("the copy follows", func() bool { return string(live(f, secret).Data["copy"]) == "second-copy" })
	assert.Equal(t, random, string(secret.Data["random"]))
	assert.EqualValues(t, 1, generated.Load())
	f.assertQuietAfterARestart()
	// With a UID, the digests would help to guess a value.
	f.assertHidden("first-literal", "second-literal", "first-copy", "second-copy", "generated-a", random, string(secret.UID), string(source.UID))
}

func TestAnErrorOfTheProgramsFunctionsLosesTheOwnersSecretValues(t *testing.T) {
	for _, failing := range []string{"step", "generator", "finalizer"} {
		t.Run(failing, func(t *testing.T) {
			inVirtualTime(t, nil, func(v *virtual) {
				v.create(loginSecret("admin", "token-of-the-admin"))
				call := func(name string) error {
					if name != failing {
						return nil
					}
					return errors.New("neither token-of-the-admin nor password-of-the-child works")
				}
				c := controller.For(planOf(func(in input) list {
					literal := secretOf(in.Object, "-own")
					literal.StringData = map[string]string{"password": "password-of-the-child"}
					own := children.Apply(literal)
					generated := children.Apply(secretOf(in.Object, "-generated"), children.Generate("one", "key"), children.After(own))
					return list{own, generated, children.Step("one", children.After(own))}
				}))
				c.Owns(secrets).Refers(secrets, func(*app) string { return "admin" })
				c.Step("one", func(context.Context, *app) error { return call("step") })
				c.Finalizer("example.com/one", func(context.Context, *app) error { return call("finalizer") })
				c.Generator("one", func(context.Context, *app) (map[string][]byte, error) {
					return map[string][]byte{"key": []byte("generated")}, call("generator")
				})
				v.start(c)
				if failing == "finalizer" {
					v.remove(v.app, metav1.DeletePropagationBackground)
				}
				v.pass(time.Minute)
				assert.Contains(t, v.condition("Ready").Message, "neither <secret 1> nor <secret 2> works")
			})
		})
	}
}

func TestARefusedSecretIsNotQuoted(t *testing.T) {
	f := newFixture(t, func(in input) list {
		secret := secretOf(in.Object, "")
		secret.Type, secret.StringData = corev1.SecretTypeDockerConfigJson, map[string]string{corev1.DockerConfigJsonKey: "hunter2-is-no-json"}
		return list{children.Apply(secret)}
	}).start(secrets)
	assert.Contains(t, f.await("ChildRefused"), "data[.dockerconfigjson]")
	f.assertHidden("hunter2-is-no-json")
}
