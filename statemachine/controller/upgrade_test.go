package controller_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	appsv1ac "k8s.io/client-go/applyconfigurations/apps/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/testenv"
	"github.com/settle/settle/statemachine/children"
	"github.com/settle/settle/statemachine/internal/apptest"
)

func onlySettings(in input) list { return list{children.Apply(in.Object.ConfigMap())} }

// dropKinds starts with a Service and a claim, and goes on with a release that declares neither.
func dropKinds(t *testing.T, stillAllowed ...string) *fixture {
	f := newFixture(t, func(in input) list {
		return append(onlySettings(in), children.Apply(in.Object.Service()), children.Apply(in.Object.Claim()))
	}).start(configMaps, services, claims)
	f.release(onlySettings).controller.Owns(configMaps)
	rules, err := f.controller.Rules(apptest.Scheme)
	require.NoError(t, err)
	rules = append(rules, rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"services", "persistentvolumeclaims"}, Verbs: stillAllowed})
	config, tap := testenv.NewTap(f.server.UserExpectingForbidden(t, rules))
	f.tap = tap
	f.stop = testenv.StartManager(t, config, f.options, f.controller.Setup, f.namespaces...)
	f.settle()
	f.await("ChildrenReady")
	return f
}

var upgradeStories = stories{
	"the fields of a plain operator that applied become ours": func(t *testing.T) {
		f := newFixture(t, func(in input) list { return list{children.Apply(in.Object.Deployment())} })
		ref := metav1ac.OwnerReference().WithAPIVersion(apptest.GroupVersion.String()).WithKind("App").WithName("web").WithUID(f.app.UID).WithController(true)
		container := corev1ac.Container().WithName("main").WithImage("web:1").WithEnv(corev1ac.EnvVar().WithName("DISABLE_AUTH").WithValue("1"))
		old := appsv1ac.Deployment("web", f.app.Namespace).WithOwnerReferences(ref).WithSpec(appsv1ac.DeploymentSpec().
			WithSelector(metav1ac.LabelSelector().WithMatchLabels(f.app.Selector())).
			WithTemplate(corev1ac.PodTemplateSpec().WithLabels(f.app.Selector()).WithSpec(corev1ac.PodSpec().WithContainers(container))))
		require.NoError(t, f.client.Apply(t.Context(), old, client.FieldOwner("plain-operator")))
		f.start(deployments)
		assert.Empty(t, containerOf(live(f, f.app.Deployment())).Env)
	},

	"Adopt takes over a child with a plain reference": func(t *testing.T) {
		f := newFixture(t, func(in input) list { return list{children.Apply(in.Object.ConfigMap(), children.Adopt())} })
		old := f.app.ConfigMap()
		old.Data["dropped"] = "x"
		old.OwnerReferences = controlledBy(f.app)
		old.OwnerReferences[0].Controller = nil
		f.create(old)
		f.start(configMaps).await("ChildrenReady")
		f.assertControls(old)
		assert.Equal(t, f.app.ConfigMap().Data, old.Data)
	},

	"a kind that is no longer declared is pruned": func(t *testing.T) {
		f := dropKinds(t, "list", "delete")
		assert.False(t, f.exists(f.app.Service()))
		f.assertStay(f.app.Claim())
		f.assertQuietAfterARestart()
		reports := f.events.WithReason("LeftOver")
		require.Len(t, reports, 1)
		assert.Contains(t, reports[0].Note, "PersistentVolumeClaim web is kept")
	},

	"a kind that may no longer be pruned is reported once": func(t *testing.T) {
		t.Parallel()
		for _, verb := range []string{"get", "list"} {
			t.Run(verb, func(t *testing.T) {
				f := dropKinds(t, verb)
				f.assertStay(f.app.Service())
				f.assertQuietAfterARestart()
				assert.Len(t, f.events.WithReason("LeftOver"), 2)
			})
		}
	},

	"an unlisted child of earlier code is reported once": func(t *testing.T) {
		f := newFixture(t, onlySettings)
		old := &corev1.ConfigMap{ObjectMeta: f.app.Meta("-old")}
		old.OwnerReferences = controlledBy(f.app)
		f.create(old)
		f.start(configMaps).assertQuietAfterARestart()
		f.assertStay(old)
		reports := f.events.WithReason("LeftOver")
		require.Len(t, reports, 1)
		assert.Contains(t, reports[0].Note, "ConfigMap web-old")
	},

	"a custom child without a status is waited for": func(t *testing.T) {
		f := newFixture(t, func(in input) list {
			first := children.Apply(gateway(in.Object, map[string]any{"size": 1}))
			return list{first, children.Apply(in.Object.ConfigMap(), children.AfterReady(first))}
		}).start(gateway(&app{}, nil), configMaps)
		assert.Regexp(t, "Gateway web: it has no status yet.*ReadyAtOnce", f.await("Progressing"))
		assert.False(t, f.exists(f.app.ConfigMap()))
		status := client.RawPatch("application/merge-patch+json", []byte(`{"status":{"address":"10.0.0.1"}}`))
		require.NoError(t, f.client.Status().Patch(t.Context(), gateway(f.app, nil), status))
		f.await("ChildrenReady")
	},
}
