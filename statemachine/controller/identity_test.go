package controller_test

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/testenv"
	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/statemachine/children"
	"github.com/settle/settle/statemachine/internal/apptest"
)

func copyElsewhere(a *app) *corev1.ConfigMap {
	config := configNamed(a, "-copy")
	config.Namespace = a.Spec.Elsewhere
	return config
}

func withCopyElsewhere(in input) list {
	return append(database(nil, nil)(in), children.Apply(copyElsewhere(in.Object)))
}

func (f *fixture) startWithCopyElsewhere() *fixture {
	if f.app.Spec.Elsewhere == "" {
		f.update(f.app, func() { f.app.Spec.Elsewhere = f.server.Namespace(f.T) })
		f.namespaces = append(f.namespaces, f.app.Spec.Elsewhere)
	}
	f.controller.OwnsElsewhere(configMaps)
	return f.start(secrets, claims)
}

var identityStories = stories{
	"a restored owner takes its children back": func(t *testing.T) {
		f := newFixture(t, withCopyElsewhere).startWithCopyElsewhere()
		password := f.password()
		f.restore(f.app.ConfigMap(), secretOf(f.app, ""), f.app.Claim(), copyElsewhere(f.app))
		f.restart()
		f.await("ChildrenReady")
		assert.Equal(t, password, f.password())
		f.assertControls(f.app.ConfigMap(), secretOf(f.app, ""), f.app.Claim())
		assert.Empty(t, f.events.WithReason("DriftCorrected"))
		f.assertQuietAfterARestart()

		f.setConfig("two")
		assert.Equal(t, map[string]string{"config": "two", "only-in-two": "x"}, live(f, f.app.ConfigMap()).Data, "what we no longer set goes")
		f.remove(f.app)
		f.awaitGone(f.app, f.app.ConfigMap(), secretOf(f.app, ""), f.app.Claim(), copyElsewhere(f.app))
	},

	"a restored child follows a spec that has changed since the backup": func(t *testing.T) {
		f := newFixture(t, func(in input) list {
			d := withArgs(in.Object)
			d.Spec.Replicas = nil
			return list{children.Apply(d), children.Apply(in.Object.Service()), children.If(in.Object.Spec.Host != "", children.Apply(in.Object.ConfigMap()))}
		})
		f.update(f.app, func() { f.app.Spec.Host = "shop" })
		f.start(deployments, services, configMaps)
		f.patch(f.app.Deployment(), `{"metadata":{"labels":{"theirs":"x"}},"spec":{"replicas":7}}`)
		f.restore(f.app.Deployment(), f.app.Service(), f.app.ConfigMap())
		f.update(f.app, func() { f.app.Spec.Host = "" })
		f.restart()
		d := live(f, f.app.Deployment())
		assert.Empty(t, d.Spec.Template.Spec.Containers[0].Env)
		assert.Equal(t, []any{"x", int32(7)}, []any{d.Labels["theirs"], *d.Spec.Replicas}, "what others have set stays")
		assert.False(t, f.exists(f.app.ConfigMap()), "a child that is no longer listed is pruned")
	},

	"what was done once survives a restore": func(t *testing.T) {
		t.Parallel()
		for name, wantedCalls := range map[string]int32{"without a finalizer": 1, "with a finalizer": 2} {
			t.Run(name, func(t *testing.T) {
				f := newFixture(t, func(in input) list { return list{children.Once(in.Object.Job("")), children.Step("register")} })
				var calls atomic.Int32
				f.controller.Step("register", func(context.Context, *app) error {
					calls.Add(1)
					return nil
				})
				if wantedCalls == 2 {
					f.controller.Finalizer("example.com/deregister", func(context.Context, *app) error { return nil })
				}
				f.start(jobs).end(f.app.Job(""), batchv1.JobComplete)
				f.await("ChildrenReady")
				f.settle()
				f.restore()
				f.awaitGone(f.app.Job(""))
				f.restart()
				f.await("ChildrenReady")
				assert.Empty(t, f.writes())
				assert.Equal(t, wantedCalls, calls.Load())

				other := asInABackup(t, f.app).(*app)
				other.Name = "other"
				f.create(other)
				f.awaitThat("a copy under another name starts afresh", func() bool { return f.exists(other.Job("")) })
			})
		}
	},

	"the records survive a replace of the owner": func(t *testing.T) {
		f := newFixture(t, passwordAndServers()).start(secrets, deployments)
		f.halt()
		f.remove(secretOf(f.app, ""))
		f.update(f.app, func() { f.app.Annotations = nil })
		f.restart()
		f.await("ChildLost")
		assert.Equal(t, []string{"Secret/web"}, f.recorded())
	},

	"orphans are taken back, and a person's copy is not": func(t *testing.T) {
		f := newFixture(t, func(in input) list {
			return append(database(nil, nil)(in), children.If(in.Object.Spec.Config == "two", children.Apply(configNamed(in.Object, "-second"))))
		}).start(configMaps, secrets, claims)
		password := f.password()
		copied := asInABackup(t, live(f, f.app.ConfigMap()))
		copied.SetName("web-second")
		f.create(copied)
		version := copied.GetResourceVersion()

		f.deleteAndCreate(metav1.DeletePropagationOrphan)
		f.await("ChildrenReady")
		assert.Equal(t, password, f.password())
		f.assertControls(f.app.ConfigMap(), secretOf(f.app, ""), f.app.Claim())
		f.setConfig("two")
		assert.Contains(t, f.await("NameTaken"), "it is a copy of another")
		assert.Equal(t, version, live(f, copied).GetResourceVersion())
	},

	"a child elsewhere is orphaned with the others": func(t *testing.T) {
		f := newFixture(t, withCopyElsewhere).startWithCopyElsewhere()
		uid := live(f, copyElsewhere(f.app)).UID
		f.halt()
		require.NoError(t, f.client.Delete(t.Context(), f.app, client.PropagationPolicy(metav1.DeletePropagationOrphan)))
		f.awaitThat("the garbage collector is done", func() bool { return len(live(f, f.app).Finalizers) == 1 })
		f.stop = testenv.StartManager(t, f.server.Config, f.options, f.controller.Setup, f.namespaces...)
		f.awaitGone(f.app)
		assert.Equal(t, uid, live(f, copyElsewhere(f.app)).UID)
	},

	"marks that name only a UID count if the plan lists the child": func(t *testing.T) {
		f := newFixture(t, func(in input) list { return list{children.Once(secretOf(in.Object, ""), children.Random("password"))} })
		listed, unlisted := secretOf(f.app, ""), secretOf(f.app, "-unlisted")
		for _, secret := range []*corev1.Secret{listed, unlisted} {
			secret.Labels = map[string]string{ownerLabel: "an-earlier-uid", controllerLabel: "app"}
			secret.Annotations = map[string]string{"settle.settle.github.io/name": secret.Namespace + "/" + secret.Name}
			secret.StringData = map[string]string{"password": "in use"}
			f.create(secret)
		}
		f.start(secrets).await("ChildrenReady")
		assert.Equal(t, "in use", f.password())
		f.assertControls(listed)
		assert.Empty(t, live(f, unlisted).OwnerReferences)
	},

	"a child of another owner is left alone, also without its reference": func(t *testing.T) {
		f := newFixture(t, func(in input) list {
			shared := in.Object.ConfigMap()
			shared.Name = "shared"
			return list{children.If(in.Object.Spec.Config == "wants it", children.Apply(shared, children.Retain(), children.Adopt()))}
		})
		other := apptest.New("other")
		other.Namespace = f.app.Namespace
		other.Spec.Config = "wants it"
		f.create(other)
		f.start(configMaps)
		shared := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: other.Namespace, Name: "shared"}}
		f.awaitThat("the other has made it", func() bool { return f.exists(shared) && live(f, other).Annotations[recordsAnnotation] != "" })
		f.setConfig("wants it")
		f.await("NameTaken")
		assert.Equal(t, string(other.UID), live(f, shared).Labels[ownerLabel])
	},

	"a child that someone has replaced is put back": func(t *testing.T) {
		f := newFixture(t, func(in input) list {
			return list{children.Apply(in.Object.ConfigMap()), children.Once(secretOf(in.Object, ""), children.Random("password"))}
		}).start(configMaps, secrets)
		config, secret := f.app.ConfigMap(), secretOf(f.app, "")
		replace := func(data string) {
			for _, obj := range []client.Object{config, secret} {
				f.update(obj, func() {
					obj.SetLabels(nil)
					obj.SetAnnotations(nil)
					obj.SetOwnerReferences(nil)
					config.Data = map[string]string{"config": data}
				})
			}
		}
		replace("edited")
		f.settle()
		f.assertControls(config, secret)
		assert.Equal(t, "one", config.Data["config"])

		f.halt()
		replace("one")
		f.restart()
		f.await("ChildrenReady")
		f.assertControls(config, secret)
	},

	"a controller takes over from its former name": func(t *testing.T) {
		f := newFixture(t, withCopyElsewhere).startWithCopyElsewhere()
		password := f.password()
		rename := func() { f.release(withCopyElsewhere).controller.Env(adapter.Env{Name: "renamed", Events: f.events}) }
		rename()
		f.startWithCopyElsewhere()
		assert.Contains(t, f.await("NameTaken"), `the controller "app" has made it. If that was this controller's name, declare it with FormerNames`)

		rename()
		f.controller.FormerNames("app")
		f.update(f.app, func() { f.app.Spec.Config = "two" })
		f.startWithCopyElsewhere().await("ChildrenReady")
		assert.Equal(t, password, f.password())
		assert.Equal(t, map[string]string{"config": "two", "only-in-two": "x"}, live(f, f.app.ConfigMap()).Data)
		require.Equal(t, []string{children.Finalizer("renamed")}, f.app.Finalizers)
		f.assertQuietAfterARestart()
		f.remove(f.app)
		f.awaitGone(f.app, copyElsewhere(f.app))
	},
}
