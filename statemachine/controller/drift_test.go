package controller_test

import (
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admission "k8s.io/api/admission/v1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/testenv"
	"github.com/settle/settle/statemachine/children"
	"github.com/settle/settle/statemachine/internal/apptest"
)

// eachCache runs a test with a cache that keeps managedFields, and with one that strips them.
func eachCache(t *testing.T, desired func(input) list, test func(f *fixture)) {
	t.Parallel()
	t.Run("managedFields", func(t *testing.T) { test(newFixture(t, desired)) })
	t.Run("stripped", func(t *testing.T) {
		f := newFixture(t, desired)
		f.options.Cache.DefaultTransform = cache.TransformStripManagedFields()
		test(f)
	})
}

func withArgs(a *app) *appsv1.Deployment {
	d := a.Deployment()
	d.Spec.Template.Spec.Containers[0].Args = []string{"serve"}
	if a.Spec.Host != "" {
		d.Spec.Template.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "HOST", Value: a.Spec.Host}}
	}
	return d
}

func deploymentAndService(in input) list {
	return list{children.Apply(withArgs(in.Object)), children.Apply(in.Object.Service())}
}

func TestAChildIsWrittenOnceForEachChange(t *testing.T) {
	eachCache(t, deploymentAndService, func(f *fixture) {
		f.start(deployments, services)
		assert.Equal(f, []string{"patch deployments web", "patch services web"}, f.writes())
		assert.Equal(f, "Deployment web: its controller has not seen the latest change", f.await("Progressing"))

		f.edit(func(s *apptest.Spec) { s.Host = "shop" })
		assert.Equal(f, []string{"patch deployments web"}, f.writes())
		assert.Len(f, live(f, f.app.Deployment()).Spec.Template.Spec.Containers[0].Env, 1)
		f.edit(func(s *apptest.Spec) { s.Host = "" })
		assert.Empty(f, live(f, f.app.Deployment()).Spec.Template.Spec.Containers[0].Env, "a field that is no longer desired goes")
		f.assertQuietAfterARestart()
	})
}

func TestWhatTheServerMakesOfAChildIsAccepted(t *testing.T) {
	eachCache(t, func(in input) list {
		d := testenv.Object(t, in.Object.Namespace, `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: {}}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      volumes: [{name: tmp, emptyDir: {}}]
      hostnameOverride: dropped-by-a-feature-gate
      containers:
        - name: main
          image: web
          env: []
          resources: {limits: {cpu: 1000m, memory: 1024Mi}}
          ports: [{containerPort: 53}, {containerPort: 53, protocol: UDP}]`)
		config := corev1ac.ConfigMap("web", "").WithData(map[string]string{"empty": ""})
		return list{children.Apply(d), children.Apply(config), children.Apply(in.Object.StatefulSet()), children.Apply(in.Object.Job(""))}
	}, func(f *fixture) {
		f.start(deployments, configMaps, statefulSets, jobs)
		assert.Len(f, f.writes(), 4)
		assert.Nil(f, live(f, f.app.Deployment()).Spec.Template.Spec.HostnameOverride)
		// A change of the status alone must not bring the comparison back.
		require.NoError(f, f.client.Status().Patch(f.Context(), f.app.Deployment(), client.RawPatch("application/merge-patch+json", []byte(`{"status":{"replicas":1}}`))))
		f.assertQuiet()
		assert.Empty(f, f.events.WithReason("DriftCorrected"))
		if f.options.Cache.DefaultTransform == nil {
			f.assertQuietAfterARestart()
		}
	})
}

func TestAnEditIsPutBackAndAnAdditionIsKept(t *testing.T) {
	eachCache(t, deploymentAndService, func(f *fixture) {
		f.start(deployments, services)
		d, service := f.app.Deployment(), f.app.Service()
		f.update(d, func() {
			d.Labels["team"], d.Spec.MinReadySeconds = "shop", 5
			d.Spec.Template.Spec.Containers = append(d.Spec.Template.Spec.Containers, corev1.Container{Name: "sidecar", Image: "proxy"})
		})
		f.writes()
		f.settle()
		require.Empty(f, f.writes())

		for _, edit := range []struct {
			field  string
			object client.Object
			change func()
		}{
			{"spec.template.spec.containers[main].image", d, func() { d.Spec.Template.Spec.Containers[0].Image = "mine" }},
			{"spec.template.spec.containers[main].args", d, func() { d.Spec.Template.Spec.Containers[0].Args = []string{"serve", "--debug"} }},
			{"metadata.labels.app", d, func() { delete(d.Labels, "app") }},
			{"spec.selector", service, func() { service.Spec.Selector["more"] = "x" }},
		} {
			f.update(edit.object, edit.change)
			f.settle()
			assert.Len(f, f.writes(), 1, edit.field)
			events := f.events.WithReason("DriftCorrected")
			require.NotEmpty(f, events)
			assert.Contains(f, events[len(events)-1].Note, "web: "+edit.field)
		}
		pod := live(f, d).Spec.Template.Spec
		assert.Equal(f, []any{"web:1", []string{"serve"}, "proxy"}, []any{pod.Containers[0].Image, pod.Containers[0].Args, pod.Containers[1].Image})
		assert.Equal(f, []any{"web", "shop", int32(5)}, []any{d.Labels["app"], d.Labels["team"], d.Spec.MinReadySeconds})
		assert.Equal(f, f.app.Selector(), live(f, service).Spec.Selector)
	})
}

func gateway(a *app, spec map[string]any) *unstructured.Unstructured {
	u := &unstructured.Unstructured{Object: map[string]any{"spec": spec}}
	u.SetGroupVersionKind(apptest.GroupVersion.WithKind("Gateway"))
	u.SetNamespace(a.Namespace)
	u.SetName(a.Name)
	return u
}

func TestAnEditInAMapWithoutASchemaIsPutBack(t *testing.T) {
	desired := func(a *app) *unstructured.Unstructured {
		return gateway(a, map[string]any{"values": map[string]any{"tls": map[string]any{"on": true}}})
	}
	f := newFixture(t, func(in input) list { return list{children.Apply(desired(in.Object))} })
	f.start(gateway(&app{}, nil))
	f.patch(desired(f.app), `{"spec":{"values":{"tls":{"on":false,"extra":1}}}}`)
	f.settle()
	assert.Equal(t, map[string]any{"tls": map[string]any{"on": true, "extra": int64(1)}}, live(f, desired(f.app)).Object["spec"].(map[string]any)["values"])
	f.assertQuietAfterARestart()
}

func TestClearedManagedFieldsLoseNothing(t *testing.T) {
	f := newFixture(t, func(in input) list {
		config := in.Object.ConfigMap()
		config.Data[in.Object.Spec.Config] = "x"
		return list{children.Apply(config)}
	}).start(configMaps)
	config := f.app.ConfigMap()
	f.patch(config, `{"data":{"theirs":"x"}}`)
	f.patch(config, `{"metadata":{"managedFields":[{}]}}`)
	require.Empty(t, config.ManagedFields)
	f.assertQuiet()

	f.patch(config, `{"data":{"config":"edited"}}`)
	f.settle()
	assert.Equal(t, "one", live(f, config).Data["config"])
	f.edit(func(s *apptest.Spec) { s.Config = "two" })
	assert.Equal(t, map[string]string{"config": "two", "two": "x", "theirs": "x"}, live(f, config).Data)
}

func TestAYieldedFieldIsSetOnceAndNeverReset(t *testing.T) {
	eachCache(t, func(in input) list {
		return list{children.Apply(in.Object.Deployment(), children.When(in.Object.Spec.Host != "", children.Yield("spec.replicas")))}
	}, func(f *fixture) {
		f.start(deployments)
		d := f.app.Deployment()
		replicas := func() int32 { return *live(f, d).Spec.Replicas }
		f.edit(func(s *apptest.Spec) { s.Host, s.Replicas = "yield", 7 })
		assert.EqualValues(f, 2, replicas(), "before the other writer has acted")

		f.update(d, func() { d.Spec.Replicas = ptr.To[int32](5) })
		f.writes()
		f.edit(func(s *apptest.Spec) { s.Replicas = 8 })
		assert.Empty(f, f.writes())
		f.edit(func(s *apptest.Spec) { s.Image = "web:2" })
		assert.EqualValues(f, 5, replicas())

		f.remove(d)
		f.awaitThat("it is made again", func() bool { return f.exists(d) })
		assert.EqualValues(f, 8, replicas())
		f.edit(func(s *apptest.Spec) { s.Host, s.Replicas = "", 3 })
		assert.EqualValues(f, 3, replicas())
	})
}

func TestAWriteWithoutEffectIsReportedAndNotRepeated(t *testing.T) {
	f := newFixture(t, func(in input) list { return list{children.Apply(in.Object.ConfigMap())} })
	hook := startWebhook(f, `[{"op":"remove","path":"/metadata/annotations"}]`)
	f.start(configMaps)
	assert.Contains(t, f.await("NotConverging"), "metadata.annotations[settle.settle.github.io/digest]")
	assert.Len(t, f.writes(), 1)
	f.assertQuiet()

	f.remove(hook)
	f.awaitThat("a change of the child has it tried again", func() bool {
		f.patch(f.app.ConfigMap(), `{"data":{"touched":"`+live(f, f.app.ConfigMap()).ResourceVersion+`"}}`)
		return live(f, f.app).Status.State == "Ready"
	})
}

func TestAValueThatAWebhookMutatesIsAccepted(t *testing.T) {
	eachCache(t, func(in input) list { return list{children.Apply(in.Object.ConfigMap())} }, func(f *fixture) {
		startWebhook(f, `[{"op":"add","path":"/data","value":{"config":"mutated"}}]`)
		f.start(configMaps)
		f.await("ChildrenReady")
		assert.Equal(f, "mutated", live(f, f.app.ConfigMap()).Data["config"])
		assert.Len(f, f.writes(), 1)
		f.assertQuiet()
	})
}

// startWebhook has the patch applied to each write of a ConfigMap in the fixture's namespace.
func startWebhook(f *fixture, patch string) *admissionv1.MutatingWebhookConfiguration {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		var review admission.AdmissionReview
		assert.NoError(f, json.NewDecoder(req.Body).Decode(&review))
		review.Response = &admission.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		if strings.Contains(string(review.Request.Object.Raw), `"annotations":{`) {
			review.Response.Patch, review.Response.PatchType = []byte(patch), ptr.To(admission.PatchTypeJSONPatch)
		}
		assert.NoError(f, json.NewEncoder(w).Encode(review))
	}))
	f.Cleanup(server.Close)
	hook := &admissionv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: f.app.Namespace}, Webhooks: []admissionv1.MutatingWebhook{{
		Name: "test.example.com", SideEffects: ptr.To(admissionv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
		NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: f.app.Namespace}},
		ClientConfig:      admissionv1.WebhookClientConfig{URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})},
		Rules: []admissionv1.RuleWithOperations{{
			Operations: []admissionv1.OperationType{admissionv1.Create, admissionv1.Update},
			Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"configmaps"}},
		}},
	}}}
	f.create(hook)
	f.awaitThat("the webhook is in force", func() bool {
		probe := f.app.ConfigMap()
		probe.Annotations = map[string]string{"a": "b"}
		require.NoError(f, f.client.Create(f.Context(), probe, client.DryRunAll))
		return probe.Annotations == nil || probe.Data["config"] != f.app.Spec.Config
	})
	return hook
}
