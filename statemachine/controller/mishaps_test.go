package controller_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/statemachine/children"
	"github.com/settle/settle/statemachine/controller"
)

// These tests combine two mishaps, or let one happen while the controller is down, paused or stalled.

func (v *virtual) setConfig(config string) {
	v.update(v.app, func() { v.app.Spec.Config = config })
	v.pass(time.Minute)
}

func (v *virtual) annotate(obj client.Object, name, value string) {
	v.update(obj, func() {
		meta := metav1.ObjectMeta{Annotations: obj.GetAnnotations()}
		metav1.SetMetaDataAnnotation(&meta, name, value)
		obj.SetAnnotations(meta.Annotations)
	})
	v.pass(time.Minute)
}

func (v *virtual) stays(obj client.Object) bool {
	return v.exists(obj) && obj.GetDeletionTimestamp() == nil
}

func (v *virtual) password() string {
	secret := secretOf(v.app, "")
	v.exists(secret)
	return string(secret.Data["password"])
}

// restore stops the controller, loses the App with its children, and restores the objects and the App.
func (v *virtual) restore(objects ...client.Object) {
	v.halt()
	var backup []client.Object
	for _, obj := range append(objects, v.app) {
		require.True(v, v.exists(obj))
		backup = append(backup, asInABackup(v, obj))
	}
	v.update(v.app, func() { v.app.Finalizers = nil })
	v.remove(v.app, metav1.DeletePropagationBackground)
	v.pass(time.Minute)
	for _, obj := range backup {
		v.create(obj)
	}
}

func TestChildrenElsewhereAreOrphanedWhileTheControllerIsDown(t *testing.T) {
	for _, policy := range []metav1.DeletionPropagation{metav1.DeletePropagationOrphan, metav1.DeletePropagationBackground, metav1.DeletePropagationForeground} {
		inVirtualTime(t, nil, func(v *virtual) {
			c := keeps(func(_ input, a *app) list {
				return list{children.Apply(a.ConfigMap()), children.Apply(secretOf(a, ""), children.Retain()), children.Apply(namespaceNamed("inner"))}
			}).Owns(configMaps, secrets).OwnsElsewhere(&corev1.Namespace{})
			v.start(c)
			v.halt()
			v.remove(v.app, policy)
			v.pass(time.Minute)
			v.start(c)
			v.pass(time.Minute)
			assert.False(v, v.exists(v.app), policy)
			assert.Equal(v, policy == metav1.DeletePropagationOrphan, v.stays(namespaceNamed("inner")), policy)
		})
	}
}

func TestAPersonCanRetainAVolumeOfAnOwnerThatIsPausedOrStalled(t *testing.T) {
	for _, config := range []string{"paused", "invalid"} {
		inVirtualTime(t, nil, func(v *virtual) {
			v.start(controller.For(func(in input) controller.Decision {
				if in.Object.Spec.Config == "invalid" {
					return controller.Stalled("InvalidSpec", "the config is invalid")
				}
				return planOf(database(nil, nil))(in)
			}).Owns(configMaps, secrets, claims).PausedWhen(func(a *app) bool { return a.Spec.Config == "paused" }))
			v.setConfig(config)
			v.annotate(v.app.Claim(), retainAnnotation, "true")
			v.remove(v.app, metav1.DeletePropagationBackground)
			v.pass(time.Minute)
			assert.True(v, v.stays(v.app.Claim()), config)
			assert.NotEmpty(v, v.password(), config)
			assert.False(v, v.exists(v.app.ConfigMap()), config)
		})
	}
}

func TestRecreateDeletesAClaimOnlyIfItIsPrunable(t *testing.T) {
	for _, isPrunable := range []bool{false, true} {
		inVirtualTime(t, nil, func(v *virtual) {
			v.start(keeps(func(_ input, a *app) list {
				claim := a.Claim()
				if a.Spec.Config == "shared" {
					claim.Spec.AccessModes[0] = corev1.ReadWriteMany
				}
				return list{children.Apply(claim, children.Recreate(), children.When(isPrunable, children.Prunable()))}
			}).Owns(claims))
			before, after := v.app.Claim(), v.app.Claim()
			require.True(v, v.exists(before))
			v.setConfig("shared")
			require.True(v, v.exists(after))
			assert.Equal(v, isPrunable, before.UID != after.UID)
		})
	}
}

func TestAChildThatCannotBeWrittenStillStopsBeingPrunable(t *testing.T) {
	inVirtualTime(t, nil, func(v *virtual) {
		v.start(keeps(func(_ input, a *app) list {
			isScratch := a.Spec.Config == ""
			return list{children.If(a.Spec.Config != "off", children.Apply(a.Claim(),
				children.When(isScratch, children.Prunable()), children.When(!isScratch, children.Stall("Waiting", "for a license"))))}
		}).Owns(claims))
		v.setConfig("precious")
		v.setConfig("off")
		assert.True(v, v.stays(v.app.Claim()))
	})
}

func TestAGeneratedKeyIsNotDrawnAgainAfterAMishapWhileItsFeatureIsOff(t *testing.T) {
	play := func(mishap func(*virtual, *corev1.Secret), check func(v *virtual, password string)) {
		inVirtualTime(t, nil, func(v *virtual) {
			v.start(keeps(func(_ input, a *app) list {
				return list{children.Apply(secretOf(a, ""), children.When(a.Spec.Config != "off", children.Random("password")))}
			}).Owns(secrets))
			password := v.password()
			v.setConfig("off")
			mishap(v, secretOf(v.app, ""))
			v.pass(time.Minute)
			v.setConfig("on")
			check(v, password)
		})
	}
	isLost := func(v *virtual, _ string) {
		assert.Equal(v, "ChildLost", v.condition(conditions.Ready).Reason)
		v.annotate(v.app, remakeAnnotation, "Secret/web")
		assert.True(v, v.isReady())
	}
	isTheSame := func(v *virtual, password string) { assert.Equal(v, password, v.password()) }
	play(func(v *virtual, s *corev1.Secret) { v.remove(s, metav1.DeletePropagationBackground) }, isLost)
	play(func(v *virtual, s *corev1.Secret) { v.update(s, func() { s.Data = nil }) }, isLost)
	play(func(v *virtual, s *corev1.Secret) { v.update(s, func() { s.Annotations = nil }) }, isTheSame)
}

func TestAPasswordStaysExactlyIfTheNamespaceOfItsVolumesDoes(t *testing.T) {
	for _, holdsRetained := range []bool{false, true} {
		inVirtualTime(t, nil, func(v *virtual) {
			secret, config, set := secretOf(v.app, ""), v.app.ConfigMap(), v.app.StatefulSet()
			for _, obj := range []client.Object{secret, config, set} {
				obj.SetNamespace("inner")
			}
			v.start(keeps(func(input, *app) list {
				namespace := children.Apply(namespaceNamed("inner"))
				after := children.After(namespace)
				return list{
					namespace, children.Apply(secret, after, children.Random("password")), children.Apply(set, after),
					children.Apply(config, after, children.When(holdsRetained, children.Retain())),
				}
			}).OwnsElsewhere(&corev1.Namespace{}, secrets, configMaps, statefulSets))
			require.True(v, v.isReady())
			v.remove(v.app, metav1.DeletePropagationBackground)
			v.pass(2 * time.Minute)
			assert.Equal(v, holdsRetained, v.stays(namespaceNamed("inner")))
			assert.Equal(v, holdsRetained, v.stays(secret.DeepCopy()))
		})
	}
}

func TestARestoreRepeatsNoJobThatRollsWithASecret(t *testing.T) {
	w := &work{}
	inVirtualTime(t, w.pods, func(v *virtual) {
		c := keeps(func(_ input, a *app) list {
			password := children.Once(secretOf(a, ""), children.Random("password"))
			return list{password, children.Apply(a.Job(""), children.RollsWith(password))}
		}).Owns(secrets, jobs)
		v.start(c)
		secret := secretOf(v.app, "")
		v.restore(secret)
		v.start(c)
		assert.True(v, v.isReady())
		assert.EqualValues(v, 1, w.runs.Load())

		v.update(secret, func() { secret.Data["password"] = []byte("rotated") })
		v.pass(time.Minute)
		assert.EqualValues(v, 2, w.runs.Load())
	})
}

func TestAJobThatHasGoneAndBecomesOneOfOnceIsNotRepeated(t *testing.T) {
	w := &work{}
	inVirtualTime(t, w.pods, func(v *virtual) {
		v.start(controller.For(planOf(migration(children.Apply, 0))).Owns(jobs, configMaps))
		v.start(keeps(func(in input, a *app) list {
			return list{children.If(a.Spec.Config != "off", migration(children.Once, 0)(in)...)}
		}).Owns(jobs, configMaps))
		v.setConfig("off")
		v.setConfig("on")
		assert.EqualValues(v, 1, w.runs.Load())
	})
}

func TestRemakeRunsAnEndedJobThatStillExistsOnceMore(t *testing.T) {
	for _, form := range []constructor{children.Once, children.Apply} {
		w := &work{}
		w.fails.Store(true)
		inVirtualTime(t, w.pods, func(v *virtual) {
			v.start(keeps(func(_ input, a *app) list { return list{form(oneTry(a.Job("")))} }).Owns(jobs))
			w.fails.Store(false)
			for _, runs := range []int32{2, 3} {
				v.annotate(v.app, remakeAnnotation, "Job/web")
				assert.True(v, v.isReady())
				assert.Equal(v, runs, w.runs.Load())
				assert.NotContains(v, v.app.Annotations, remakeAnnotation)
			}
		})
	}
}

func TestTwoControllersOfOneKindRunTheirOwnSteps(t *testing.T) {
	inVirtualTime(t, nil, func(v *virtual) {
		var calls atomic.Int32
		startBoth := func() {
			for _, name := range []string{"dns", "billing"} {
				v.startAs(name, keeps(func(input, *app) list { return list{children.Step("register")} }).
					Step("register", func(context.Context, *app) error {
						calls.Add(1)
						return nil
					}).
					Finalizer("example.com/"+name, func(context.Context, *app) error { return nil }))
				v.pass(time.Minute)
			}
		}
		startBoth()
		assert.EqualValues(v, 2, calls.Swap(0))
		v.restore()
		startBoth()
		assert.EqualValues(v, 2, calls.Swap(0), "the finalizers may have undone them")
		startBoth()
		assert.Zero(v, calls.Load())
	})
}

func TestRemakeRunsAJobOnceWhileItWaitsForAnother(t *testing.T) {
	w := &work{}
	inVirtualTime(t, w.pods, func(v *virtual) {
		v.start(keeps(func(_ input, a *app) list {
			first := oneTry(a.Job("-first"))
			first.Spec.TTLSecondsAfterFinished = new(int32)
			migrate := children.Once(first)
			return list{migrate, children.Once(a.Job("-second"), children.AfterReady(migrate))}
		}).Owns(jobs))
		w.runs.Store(0)
		w.fails.Store(true)
		v.annotate(v.app, remakeAnnotation, "Job/web-first, Job/web-second")
		assert.EqualValues(v, 1, w.runs.Load())
		assert.Equal(v, "ChildFailed", v.condition(conditions.Ready).Reason)

		w.fails.Store(false)
		v.annotate(v.app, remakeAnnotation, "Job/web-second")
		v.annotate(v.app, remakeAnnotation, "Job/web-first, Job/web-second")
		assert.True(v, v.isReady())
		assert.EqualValues(v, 3, w.runs.Load())
	})
}

func TestARestoredVolumeStaysBoundWhenItsDescriptionHasChanged(t *testing.T) {
	inVirtualTime(t, nil, func(v *virtual) {
		volume := func(a *app) *corev1.PersistentVolume {
			return &corev1.PersistentVolume{
				ObjectMeta: metav1.ObjectMeta{Name: "disk", Labels: map[string]string{"config": a.Spec.Config}},
				Spec: corev1.PersistentVolumeSpec{
					AccessModes: a.Claim().Spec.AccessModes, Capacity: a.Claim().Spec.Resources.Requests,
					PersistentVolumeSource: corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/data"}},
				},
			}
		}
		c := keeps(func(_ input, a *app) list { return list{children.Apply(volume(a))} }).OwnsElsewhere(&corev1.PersistentVolume{})
		v.start(c)
		v.halt()
		disk := volume(v.app)
		v.update(disk, func() { disk.Spec.ClaimRef = &corev1.ObjectReference{Namespace: "default", Name: "web"} })
		backup := asInABackup(v, disk)
		v.remove(disk, metav1.DeletePropagationBackground)
		v.update(disk, func() { disk.Finalizers = nil })
		v.restore()
		v.create(backup)
		v.setConfig("two")
		v.start(c)
		require.True(v, v.exists(disk))
		assert.Equal(v, "two", disk.Labels["config"])
		assert.NotNil(v, disk.Spec.ClaimRef)
	})
}

func TestWhatOthersHaveAddedSurvivesARestoreOfChildrenThatDependOnSecrets(t *testing.T) {
	inVirtualTime(t, nil, func(v *virtual) {
		source := secretOf(v.app, "-source")
		source.StringData = map[string]string{"key": "value"}
		v.create(source)
		c := keeps(func(in input, a *app) list {
			copied := children.Apply(secretOf(a, ""), children.Copy("key", in.Secret("web-source"), "key"))
			return list{copied, children.Apply(a.Deployment(), children.RollsWith(copied))}
		}).Owns(secrets, deployments).Refers(secrets, func(*app) string { return "web-source" })
		v.start(c)
		secret, servers := secretOf(v.app, ""), v.app.Deployment()
		v.update(secret, func() { secret.Data["theirs"] = []byte("x") })
		v.update(servers, func() { servers.Spec.MinReadySeconds = 3 })
		v.pass(time.Minute)
		v.halt()
		v.remove(source, metav1.DeletePropagationBackground)
		v.create(asInABackup(v, source))
		v.restore(secret, servers)
		v.start(c)
		require.True(v, v.isReady() && v.exists(secret) && v.exists(servers))
		assert.Contains(v, secret.Data, "theirs")
		assert.EqualValues(v, 3, servers.Spec.MinReadySeconds)
	})
}
