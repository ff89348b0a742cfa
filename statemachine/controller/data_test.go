package controller_test

import (
	"context"
	"crypto/rand"
	"testing"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/statemachine/children"
)

func namespaceNamed(name string) *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

func (f *fixture) assertStay(objects ...client.Object) {
	f.Helper()
	for _, obj := range objects {
		assert.Nil(f, live(f, obj).GetDeletionTimestamp(), "the %T %s is being deleted", obj, obj.GetName())
	}
}

var dataStories = stories{
	"an empty plan deletes no claim through its namespace": func(t *testing.T) {
		claimInside := func(a *app) *corev1.PersistentVolumeClaim {
			claim := a.Claim()
			claim.Namespace = a.Namespace + "-inner"
			return claim
		}
		f := newFixture(t, func(in input) list {
			a := in.Object
			namespace := children.Apply(namespaceNamed(a.Namespace+"-inner"), children.Prunable())
			return list{children.If(a.Spec.Config != "off", namespace, children.Apply(claimInside(a), children.After(namespace)),
				children.Apply(namespaceNamed(a.Namespace+"-plain")), children.Apply(namespaceNamed(a.Namespace+"-empty"), children.Prunable()))}
		})
		inner, empty := namespaceNamed(f.app.Namespace+"-inner"), namespaceNamed(f.app.Namespace+"-empty")
		f.namespaces = append(f.namespaces, inner.Name)
		f.controller.OwnsElsewhere(&corev1.Namespace{}, claims)
		f.start().setConfig("off")
		f.assertStay(inner, claimInside(f.app), namespaceNamed(f.app.Namespace+"-plain"))
		assert.NotNil(t, live(f, empty).DeletionTimestamp)

		f.annotate(claimInside(f.app), retainAnnotation, "true")
		f.settle()
		f.remove(f.app)
		f.awaitThat("the others go with the owner", func() bool { return live(f, namespaceNamed(f.app.Namespace+"-plain")).DeletionTimestamp != nil })
		f.assertStay(inner, claimInside(f.app))
	},

	"a feature that goes off and on keeps its password": func(t *testing.T) {
		f := newFixture(t, database(nil, nil)).start(configMaps, secrets, claims)
		password := f.password()
		f.setConfig("off")
		f.setConfig("on")
		f.await("ChildrenReady")
		assert.Equal(t, password, f.password())
	},

	"a generated key that goes off and on keeps its value": func(t *testing.T) {
		f := newFixture(t, func(in input) list {
			return list{children.Apply(secretOf(in.Object, ""), children.When(in.Object.Spec.Config != "off", children.Random("password")))}
		}).start(secrets)
		password := f.password()
		f.setConfig("off")
		f.assertQuietAfterARestart()
		f.setConfig("on")
		assert.Equal(t, password, f.password())
	},

	"a lost password is drawn again only on request": func(t *testing.T) {
		t.Parallel()
		for name, lose := range map[string]func(*fixture){
			"the Secret": func(f *fixture) { f.remove(secretOf(f.app, "")) },
			"the key":    func(f *fixture) { f.patch(secretOf(f.app, ""), `{"data":{"password":null}}`) },
			"while the feature is off": func(f *fixture) {
				f.setConfig("off")
				f.remove(secretOf(f.app, ""))
				f.remove(f.app.Claim())
				f.awaitGone(f.app.Claim())
				f.settle()
				f.setConfig("on")
			},
			"together with the records": func(f *fixture) {
				f.remove(secretOf(f.app, ""))
				f.await("ChildLost")
				f.deleteAndCreate(metav1.DeletePropagationOrphan)
			},
		} {
			t.Run(name, func(t *testing.T) {
				f := newFixture(t, database(nil, nil)).start(configMaps, secrets, claims)
				password := f.password()
				lose(f)
				assert.Contains(t, f.await("ChildLost"), remakeAnnotation+"=Secret/web")
				f.annotate(f.app, remakeAnnotation, "secret/web, Secret/typo")
				f.await("ChildrenReady")
				f.settle()
				assert.NotEqual(t, password, f.password())
				assert.NotContains(t, f.app.Annotations, remakeAnnotation)
				assert.Len(t, f.events.WithReason("NothingToRemake"), 1)
			})
		}
	},

	"a password that a person restores is accepted": func(t *testing.T) {
		f := newFixture(t, database(nil, nil)).start(configMaps, secrets, claims)
		f.remove(secretOf(f.app, ""))
		f.await("ChildLost")
		restored := secretOf(f.app, "")
		restored.StringData = map[string]string{"password": "from the safe"}
		f.create(restored)
		f.await("ChildrenReady")
		assert.Equal(t, "from the safe", f.password())
		f.assertControls(restored)
	},

	"Remake opts out": func(t *testing.T) {
		f := newFixture(t, database(children.Remake(), nil)).start(configMaps, secrets, claims)
		password := f.password()
		f.remove(secretOf(f.app, ""))
		f.awaitThat("there is another", func() bool { return f.exists(secretOf(f.app, "")) })
		assert.NotEqual(t, password, f.password())
		f.setConfig("off")
		assert.False(t, f.exists(secretOf(f.app, "")))
	},

	"a cache that strips a Secret's data loses no password": func(t *testing.T) {
		f := newFixture(t, database(nil, nil))
		f.options.Cache.DefaultTransform = func(obj any) (any, error) {
			if secret, isSecret := obj.(*corev1.Secret); isSecret {
				secret.Data = nil
			}
			return obj, nil
		}
		password := f.start(configMaps, secrets, claims).password()
		f.restart()
		f.await("ChildrenReady")
		assert.Equal(t, password, f.password())
	},

	"a password lives as long as a StatefulSet's volumes": func(t *testing.T) {
		f := newFixture(t, func(in input) list {
			password := children.Once(secretOf(in.Object, ""), children.Random("password"))
			return list{password, children.If(in.Object.Spec.Config != "off", children.Apply(in.Object.StatefulSet(), children.After(password)))}
		}).start(secrets, statefulSets)
		password := f.password()
		f.deleteAndCreate(metav1.DeletePropagationBackground, f.app.StatefulSet())
		assert.Equal(t, password, f.password())
		f.assertControls(f.app.StatefulSet())

		f.setConfig("off")
		f.deleteAndCreate(metav1.DeletePropagationForeground)
		assert.Equal(t, password, f.password(), "the volumes also outlive the StatefulSet")
	},

	"a StatefulSet that deletes its volumes stays, and its password goes with the owner": func(t *testing.T) {
		f := newFixture(t, func(in input) list {
			set := in.Object.StatefulSet()
			set.Spec.ServiceName = in.Object.Spec.Config
			set.Spec.PersistentVolumeClaimRetentionPolicy = &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{WhenDeleted: "Delete"}
			return list{children.If(in.Object.Spec.Config != "off",
				children.Once(secretOf(in.Object, ""), children.Random("password")), children.Apply(set, children.Recreate()))}
		}).start(secrets, statefulSets)
		uid := live(f, f.app.StatefulSet()).UID
		f.setConfig("two")
		assert.Contains(t, f.await("ImmutableField"), "its volume claims would go with it")
		f.setConfig("off")
		assert.Equal(t, uid, live(f, f.app.StatefulSet()).UID)
		f.remove(f.app)
		f.awaitGone(secretOf(f.app, ""), f.app.StatefulSet())
	},

	"a volume can outlive its owner": func(t *testing.T) {
		t.Parallel()
		for name, option := range map[string]children.Option{"by the code": children.Retain(), "by a person": nil} {
			t.Run(name, func(t *testing.T) {
				f := newFixture(t, database(nil, option)).start(configMaps, secrets, claims)
				if option == nil {
					f.annotate(f.app.Claim(), retainAnnotation, "yes")
					f.settle()
				}
				f.assertQuietAfterARestart()
				password, uid := f.password(), live(f, f.app.Claim()).UID
				f.deleteAndCreate(metav1.DeletePropagationForeground, f.app.ConfigMap())
				f.await("ChildrenReady")
				assert.Equal(t, []any{password, uid}, []any{f.password(), live(f, f.app.Claim()).UID})
				assert.Empty(t, live(f, f.app.Claim()).OwnerReferences)

				f.annotate(f.app.Claim(), retainAnnotation, "false")
				f.release(database(nil, nil)).start(configMaps, secrets, claims)
				f.assertControls(f.app.Claim())
			})
		}
	},

	"Recreate loses nothing that must stay": func(t *testing.T) {
		f := newFixture(t, func(in input) list {
			secret, config := secretOf(in.Object, ""), in.Object.ConfigMap()
			secret.Type = corev1.SecretType("example.com/" + in.Object.Spec.Config)
			config.Immutable = ptr.To(true)
			return list{children.Apply(secret, children.Random("password"), children.Recreate()), children.Apply(config, children.Recreate())}
		}).start(secrets, configMaps)
		password := f.password()
		f.annotate(f.app.ConfigMap(), keepAnnotation, "true")
		f.setConfig("two")
		assert.Contains(t, f.await("ImmutableField"), "its generated values would be lost")
		assert.Equal(t, []string{password, "one"}, []string{f.password(), live(f, f.app.ConfigMap()).Data["config"]})
	},

	"a new generated key changes no other": func(t *testing.T) {
		t.Parallel()
		for name, form := range map[string]func(any, ...children.Option) children.Child{"Once": children.Once, "Apply": children.Apply} {
			t.Run(name, func(t *testing.T) {
				f := newFixture(t, func(in input) list {
					isNew := in.Object.Spec.Config == "two"
					return list{form(secretOf(in.Object, ""), children.Random("password"), children.When(isNew, children.Random("token")),
						children.When(isNew, children.Generate("pair", "a", "b")), children.When(!isNew, children.Generate("pair", "a")))}
				})
				f.controller.Generator("pair", func(context.Context, *app) (map[string][]byte, error) {
					return map[string][]byte{"a": []byte(rand.Text()), "b": []byte(rand.Text())}, nil
				})
				before := live(f.start(secrets), secretOf(f.app, "")).Data
				f.setConfig("two")
				f.await("ChildrenReady")
				after := live(f, secretOf(f.app, "")).Data
				assert.Len(t, after, 4)
				assert.Subset(t, after, before)
				f.assertQuietAfterARestart()
			})
		}
	},

	"no tenant can block a revocation": func(t *testing.T) {
		var tenants []string
		copyIn := func(namespace string) *corev1.Secret {
			return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "copy"}}
		}
		f := newFixture(t, func(in input) list {
			return list{children.Apply(copyIn(tenants[0])), children.If(in.Object.Spec.Config == "one", children.Apply(copyIn(tenants[1])))}
		})
		tenants = []string{f.server.Namespace(t), f.server.Namespace(t)}
		f.namespaces = append(f.namespaces, tenants...)
		f.create(copyIn(tenants[0]))
		f.controller.OwnsElsewhere(secrets)
		f.start().await("NameTaken")
		f.annotate(copyIn(tenants[1]), keepAnnotation, "true")
		f.annotate(copyIn(tenants[1]), retainAnnotation, "true")
		f.setConfig("two")
		assert.False(t, f.exists(copyIn(tenants[1])))
	},
}
