package controller_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/internal/testenv"
	"github.com/settle/settle/statemachine/children"
	"github.com/settle/settle/statemachine/controller"
	"github.com/settle/settle/statemachine/internal/apptest"
)

func controlledBy(a *app) []metav1.OwnerReference {
	return []metav1.OwnerReference{*metav1.NewControllerRef(a, apptest.GroupVersion.WithKind("App"))}
}

func TestANameThatIsTakenHoldsBackOnlyWhatComesAfter(t *testing.T) {
	f := newFixture(t, func(in input) list {
		config := children.Apply(in.Object.ConfigMap())
		return list{config, children.Apply(in.Object.Deployment(), children.After(config)), children.Apply(in.Object.Service())}
	})
	theirs := f.app.ConfigMap()
	theirs.Data["config"] = "theirs"
	f.create(theirs)
	version := theirs.ResourceVersion
	f.start(configMaps, deployments, services)
	assert.Equal(t, "ConfigMap web: the name is taken by an object that this App does not own", f.await("NameTaken"))
	assert.Equal(t, []string{"patch services web"}, f.writes())
	assert.Equal(t, version, live(f, theirs).ResourceVersion)
	assert.Len(t, f.events.WithReason("NameTaken"), 1)
	f.assertQuiet()

	f.remove(theirs)
	f.awaitThat("freeing the name wakes the owner", func() bool { return f.exists(f.app.Deployment()) })
}

func TestOnlyAnObjectWithoutAnOwnerIsAdopted(t *testing.T) {
	f := newFixture(t, func(in input) list {
		return list{children.Each([]*corev1.ConfigMap{in.Object.ConfigMap(), configNamed(in.Object, "-owned")}, children.Adopt())}
	})
	ownerless, owned := f.app.ConfigMap(), configNamed(f.app, "-owned")
	f.create(ownerless)
	owned.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: ownerless.Name, UID: ownerless.UID}}
	f.create(owned)
	f.start(configMaps)
	assert.Contains(t, f.await("NameTaken"), "web-owned")
	assert.True(t, metav1.IsControlledBy(live(f, ownerless), f.app))
	assert.False(t, metav1.IsControlledBy(live(f, owned), f.app))
}

func TestAnImmutableFieldStallsOneChild(t *testing.T) {
	f := newFixture(t, func(in input) list {
		a := in.Object
		set := a.StatefulSet()
		set.Spec.VolumeClaimTemplates[0].Spec.Resources.Requests[corev1.ResourceStorage] = *resource.NewQuantity(int64(len(a.Spec.Config)), resource.BinarySI)
		return list{children.Apply(set), children.Apply(a.ConfigMap()), children.If(a.Spec.Config == "one", children.Apply(a.Service()), children.Apply(secretOf(a, "")))}
	}).start(statefulSets, configMaps, services, secrets)
	uid := live(f, f.app.StatefulSet()).UID
	f.writes()
	f.edit(func(s *apptest.Spec) { s.Config = "three" })
	assert.Contains(t, f.await("ImmutableField"), "StatefulSet web: spec: Forbidden: updates to statefulset spec")
	assert.True(t, conditions.IsTrue(f.app.Status.Conditions, conditions.Stalled))
	assert.Equal(t, []string{"patch statefulsets web", "patch configmaps web", "delete services web"}, f.writes(), "its pods may still use the Secret")
	f.assertQuiet()

	f.edit(func(s *apptest.Spec) { s.Config = "two" })
	f.await("Progressing")
	assert.Equal(t, uid, live(f, f.app.StatefulSet()).UID)
	assert.False(t, f.exists(secretOf(f.app, "")))
}

func TestOnlyAnImmutableFieldHasAChildRecreated(t *testing.T) {
	f := newFixture(t, func(in input) list {
		job := in.Object.Job("")
		job.Spec.Template.Spec.Containers[0].Name = in.Object.Spec.Config
		return list{children.Apply(job, children.Recreate())}
	}).start(jobs)
	first := live(f, f.app.Job("")).UID
	f.edit(func(s *apptest.Spec) { s.Config = "Not A Name: field is immutable" })
	f.await("ChildRefused")
	assert.Equal(t, first, live(f, f.app.Job("")).UID)

	f.edit(func(s *apptest.Spec) { s.Config = "two" })
	f.awaitThat("there is a new Job", func() bool {
		job := f.app.Job("")
		return f.exists(job) && job.UID != first
	})
}

func TestAChildIsNotDeletedForOneThatWouldBeRefused(t *testing.T) {
	f := newFixture(t, func(in input) list {
		set := in.Object.StatefulSet()
		set.Spec.VolumeClaimTemplates[0].Spec.Resources.Requests[corev1.ResourceStorage] = *resource.NewQuantity(int64(len(in.Object.Spec.Config)), resource.BinarySI)
		return list{children.Apply(set, children.Recreate())}
	}).start(statefulSets)
	first := live(f, f.app.StatefulSet()).UID
	f.edit(func(s *apptest.Spec) { s.Config = "" })
	assert.Contains(t, f.await("ChildRefused"), "must be greater than zero")
	assert.Equal(t, first, live(f, f.app.StatefulSet()).UID)
}

func TestAnOptionalChildThatFailsHasNoSayInReady(t *testing.T) {
	f := newFixture(t, func(in input) list {
		return list{children.If(in.Object.Spec.Host != "", children.Apply(in.Object.Service(), children.Optional()))}
	}).start(services)
	fault := f.tap.Fail(testenv.Match{Verb: "write", Resource: "services", Times: -1})
	f.update(f.app, func() { f.app.Spec.Host = "shop" })
	assert.Contains(t, f.await("ChildrenReady"), "apart from that, Service web: ")
	fault.Remove()
	f.awaitThat("it is tried again", func() bool { return f.exists(f.app.Service()) })
}

func TestADecisionMayCopyTheLiveChildsMetadata(t *testing.T) {
	f := newFixture(t, func(in input) list {
		desired, live := in.Object.ConfigMap(), &corev1.ConfigMap{}
		if in.Child("web", live) {
			desired.ObjectMeta = live.ObjectMeta
		}
		return list{children.Apply(desired, children.Keep())}
	}).start(configMaps)
	assert.Len(t, f.writes(), 1)
}

func TestAFieldThatTheSchemaLacksStallsTheChild(t *testing.T) {
	f := newFixture(t, func(in input) list { return list{children.Apply(gateway(in.Object, map[string]any{"sise": 1}))} })
	f.start(gateway(&app{}, nil))
	assert.Contains(t, f.await("ChildRefused"), ".spec.sise: field not declared in schema")
	f.assertQuiet()
}

func TestWhatIsNoLongerDesiredGoesLast(t *testing.T) {
	f := newFixtureOf(t, func(in input) controller.Decision {
		a := in.Object
		if a.Spec.Config == "stop" {
			return controller.Stalled("Stop", "")
		}
		first := children.Apply(configNamed(a, "-"+a.Spec.Config))
		return children.Plan(in.Children, first, children.Apply(a.Service(), children.After(first)), children.If(a.Spec.Config == "one",
			children.Apply(a.Claim()), children.Apply(configNamed(a, "-kept"), children.Keep()), children.Apply(configNamed(a, "-marked"), children.Prunable()),
			children.Once(secretOf(a, "")), children.Once(secretOf(a, "-prunable"), children.Prunable()),
		)).Decision(nil)
	}).start(configMaps, services, claims, secrets)
	sibling, earlier, copied := configNamed(f.app, "-sibling"), configNamed(f.app, "-earlier"), configNamed(f.app, "-copied")
	sibling.OwnerReferences, earlier.OwnerReferences = controlledBy(f.app), controlledBy(f.app)
	sibling.Labels = map[string]string{ownerLabel: string(f.app.UID), controllerLabel: "another"}
	original := live(f, configNamed(f.app, "-one"))
	copied.Labels, copied.Annotations, copied.OwnerReferences = original.Labels, original.Annotations, original.OwnerReferences
	for _, other := range []client.Object{sibling, earlier, copied} {
		f.create(other)
	}
	f.patch(configNamed(f.app, "-marked"), `{"metadata":{"annotations":{"`+keepAnnotation+`":"Yes, please"}}}`)
	f.writes()
	f.edit(func(s *apptest.Spec) { s.Config = "stop" })
	assert.Empty(t, f.writes())

	f.edit(func(s *apptest.Spec) { s.Config = "two" })
	assert.Equal(t, []string{"patch configmaps web-two", "delete configmaps web-one", "delete secrets web-prunable"}, f.writes())
	assert.Equal(t, []string{"Secret/web"}, f.recorded())
	assert.Len(t, f.events.WithReason("LeftOver"), 1, "the child of earlier code is reported")
}

func TestADeleteSparesAChildThatHasChangedMeanwhile(t *testing.T) {
	f := newFixture(t, func(in input) list {
		return list{children.If(in.Object.Spec.Config == "one", children.Apply(in.Object.ConfigMap()))}
	}).start(configMaps)
	config := f.app.ConfigMap()
	fault := f.tap.Before(testenv.Match{Verb: "delete"}, func() {
		patch := `{"metadata":{"annotations":{"` + keepAnnotation + `":"true"}}}`
		assert.NoError(t, f.client.Patch(t.Context(), config, client.RawPatch("application/merge-patch+json", []byte(patch))))
	})
	f.edit(func(s *apptest.Spec) { s.Config = "two" })
	require.True(t, fault.Fired())
	assert.True(t, f.exists(f.app.ConfigMap()))
}

func passwordAndServers(options ...children.Option) func(input) list {
	return func(in input) list {
		password := children.Once(secretOf(in.Object, ""), append(options, children.Random("password"))...)
		return list{children.Apply(in.Object.Deployment(), children.After(password)), password}
	}
}

func TestAChildOfOnceIsRecordedFirstAndNeverMadeAgain(t *testing.T) {
	f := newFixture(t, passwordAndServers()).start(secrets, deployments)
	var order []string
	for _, request := range f.tap.Requests() {
		if request.Verb != "list" && (request.Resource != "apps" || strings.Contains(request.Body, "lasting")) {
			order = append(order, request.String())
		}
	}
	assert.Equal(t, []string{"patch secrets web", "patch apps/status web", "patch apps web", "patch deployments web"}, order[:4])
	secret := live(f, secretOf(f.app, ""))
	assert.Regexp(t, `^[A-Z2-7]{26}$`, string(secret.Data["password"]))
	f.patch(secret, `{"stringData":{"password":"mine"}}`)
	f.writes()
	f.assertQuietAfterARestart()

	f.remove(secret)
	f.await("ChildLost")
	f.edit(func(s *apptest.Spec) { s.Image = "web:2" })
	assert.Empty(t, f.writes())
	f.assertQuietAfterARestart()

	restored := secretOf(f.app, "")
	restored.StringData = map[string]string{"password": "mine"}
	f.create(restored)
	f.awaitThat("the restored one is accepted", func() bool { return live(f, f.app.Deployment()).Spec.Template.Spec.Containers[0].Image == "web:2" })
	assert.Equal(t, []string{"patch deployments web"}, f.writes())
	f.assertQuietAfterARestart()
}

func TestAChildOfOnceIsMadeAgainIfTheUserChoseSo(t *testing.T) {
	f := newFixture(t, passwordAndServers(children.Remake())).start(secrets, deployments)
	first := live(f, secretOf(f.app, ""))
	f.remove(first)
	second := secretOf(f.app, "")
	f.awaitThat("there is another", func() bool { return f.exists(second) })
	assert.NotEqual(t, first.Data, second.Data)
}

func TestAStepWaitsUntilAChildIsReady(t *testing.T) {
	f := newFixture(t, func(in input) list {
		job := children.Apply(in.Object.Job(""))
		return list{job, children.Step("announce", children.AfterReady(job))}
	})
	var calls atomic.Int32
	f.controller.Step("announce", func(context.Context, *app) error {
		if calls.Add(1) == 1 {
			return errors.New("busy")
		}
		return nil
	})
	f.start(jobs)
	assert.Equal(t, "Job web: it is not complete", f.await("Progressing"))
	assert.Zero(t, calls.Load())

	job, now := live(f, f.app.Job("")), metav1.Now()
	job.Status = batchv1.JobStatus{StartTime: &now, CompletionTime: &now, Conditions: []batchv1.JobCondition{
		{Type: batchv1.JobSuccessCriteriaMet, Status: corev1.ConditionTrue}, {Type: batchv1.JobComplete, Status: corev1.ConditionTrue},
	}}
	require.NoError(t, f.client.Status().Update(t.Context(), job))
	f.await("ChildrenReady")
	f.assertQuietAfterARestart()
	assert.EqualValues(t, 2, calls.Load())
}

func TestATerminatingChildIsWaitedFor(t *testing.T) {
	f := newFixture(t, func(in input) list { return list{children.Apply(in.Object.ConfigMap())} }).start(configMaps)
	config := f.app.ConfigMap()
	f.patch(config, `{"metadata":{"finalizers":["example.com/hold"]}}`)
	first := config.UID
	f.remove(config)
	f.writes()
	f.edit(func(s *apptest.Spec) { s.Config = "two" })
	assert.Equal(t, "ConfigMap web: it is being deleted", f.await("Progressing"))
	assert.Empty(t, f.writes())

	f.patch(config, `{"metadata":{"finalizers":null}}`)
	f.await("ChildrenReady")
	assert.NotEqual(t, first, live(f, config).UID)
}

func TestChildrenGoWithTheirOwnerWhereverTheyAre(t *testing.T) {
	elsewhere := func(a *app) *corev1.ConfigMap {
		return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: a.Spec.Elsewhere, Name: a.Name}}
	}
	role := func(a *app) *rbacv1.ClusterRole {
		return &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: a.Namespace}}
	}
	f := newFixture(t, func(in input) list {
		a := in.Object
		return list{children.Apply(a.ConfigMap()), children.Apply(elsewhere(a)), children.Apply(role(a)), children.Once(secretOf(a, ""))}
	})
	f.update(f.app, func() { f.app.Spec.Elsewhere = f.server.Namespace(t) })
	f.namespaces = append(f.namespaces, f.app.Spec.Elsewhere)
	f.controller.OwnsElsewhere(configMaps, &rbacv1.ClusterRole{})
	f.start(secrets)
	assert.Contains(t, f.tap.Writes()[0].Body, children.Finalizer("app"), "the finalizer comes first")
	f.server.StartControllers(t, testenv.GarbageCollector)
	assert.Empty(t, live(f, elsewhere(f.app)).OwnerReferences)
	assert.Empty(t, live(f, role(f.app)).OwnerReferences)

	f.remove(elsewhere(f.app))
	f.awaitThat("a child elsewhere wakes its owner", func() bool { return f.exists(elsewhere(f.app)) })
	f.remove(f.app)
	f.awaitThat("the owner goes", func() bool { return !f.exists(f.app) })
	assert.False(t, f.exists(elsewhere(f.app)) || f.exists(role(f.app)))
	f.awaitThat("the garbage collector takes the others", func() bool { return !f.exists(f.app.ConfigMap()) && !f.exists(secretOf(f.app, "")) })
}

func TestTheChildrenOfEarlierCodeAreTakenOver(t *testing.T) {
	eachCache(t, func(in input) list {
		return list{children.Apply(withArgs(in.Object), children.Yield("spec.replicas")), children.Once(secretOf(in.Object, ""), children.Random("password"))}
	}, func(f *fixture) {
		f.update(f.app, func() { f.app.Spec.Host = "shop" })
		d, secret := withArgs(f.app), secretOf(f.app, "")
		d.Spec.Replicas, secret.Data = ptr.To[int32](4), map[string][]byte{"password": []byte("in use")}
		for _, old := range []client.Object{d, secret} {
			old.SetOwnerReferences(controlledBy(f.app))
			require.NoError(f, f.client.Create(f.Context(), old, client.FieldOwner("manager")))
		}
		f.patch(d, `{"metadata":{"labels":{"theirs":"x"}}}`)
		before := d.Spec.DeepCopy()
		f.start(deployments, secrets)
		assert.Equal(f, *before, live(f, d).Spec, "the pods stay")
		assert.Equal(f, "in use", string(live(f, secret).Data["password"]))

		f.edit(func(s *apptest.Spec) { s.Host = "" })
		assert.Empty(f, live(f, d).Spec.Template.Spec.Containers[0].Env)
		assert.Equal(f, "x", d.Labels["theirs"])
		f.assertQuietAfterARestart()
	})
}

func TestAChildThatTheCacheNeverShowsIsNotWrittenTwice(t *testing.T) {
	f := newFixture(t, func(in input) list { return list{children.Apply(in.Object.ConfigMap())} })
	f.options.Cache.ByObject = map[client.Object]cache.ByObject{configMaps: {Label: labels.Set{"no": "match"}.AsSelector()}}
	f.start(configMaps)
	f.edit(func(s *apptest.Spec) { s.Config = "two" })
	assert.Equal(t, []string{"patch configmaps web", "patch configmaps web"}, f.writes())
	f.restart()
	f.await("ChildrenReady")
	assert.Equal(t, "two", live(f, f.app.ConfigMap()).Data["config"])
}
