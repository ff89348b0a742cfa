package edp_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	clienttesting "k8s.io/client-go/testing"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/internal/golden"
	"github.com/settle/settle/internal/jenkinstest"
	"github.com/settle/settle/internal/testenv"
	"github.com/settle/settle/jenkins/console"
	"github.com/settle/settle/jenkins/edp"
	"github.com/settle/settle/jenkins/lifecycle"
	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/statemachine/faulttest"
	"github.com/settle/settle/statemachine/machinetest"
)

func TestFirstInstall(t *testing.T) {
	r := newRig(t)
	r.opts.Random = nil
	var phases []string
	passes := func(n int) (delay time.Duration) {
		for range n {
			delay = r.pass()
			phases = append(phases, r.status().Status)
		}
		return delay
	}
	r.create(resource(r.ns, r.jenkins.URL))
	assert.Equal(t, 30*time.Second, passes(3))
	assert.Equal(t, "DeploymentMissing", r.condition(conditions.Ready).Reason)
	assert.Equal(t, passwordName, r.status().AdminSecretName)
	assert.Regexp(t, `^[A-Za-z0-9]{16}$`, r.password(passwordName))
	assert.Empty(t, r.jenkins.Requests())

	r.jenkins.SetPassword("admin", r.password(passwordName))
	r.create(deployment(r.ns))
	require.NoError(t, setAvailable(t.Context(), r.admin, r.ns, 1))
	assert.Equal(t, time.Minute, passes(4))
	assert.Equal(t, []string{"installing", "created", "configuring", "configured", "integration started", "ready"}, slices.Compact(phases))
	assert.Equal(t, installed(), r.status())
	assert.Equal(t, tokenName, r.object().GetAnnotations()["edp.epam.com/admin-token"])
	assert.Equal(t, []string{r.password(tokenName)}, r.jenkins.Minted())
	for _, name := range []string{passwordName, tokenName} {
		s := r.secret(name)
		assert.Equal(t, corev1.SecretTypeOpaque, s.Type)
		assert.Equal(t, "admin", string(s.Data["username"]))
		assert.Equal(t, map[string]string{"app": "ci"}, s.Labels)
		assert.True(t, metav1.IsControlledBy(s, r.object()))
	}
	var reasons []string
	for _, e := range r.events.All() {
		reasons = append(reasons, e.Reason)
	}
	assert.Equal(t, []string{"PasswordCreated", "TokenCreated", "Available"}, reasons)
}

// inherit sets up what the original operator leaves behind.
func (r *rig) inherit(status string) {
	r.deploy()
	r.jenkins.AddToken("admin", "old-token")
	r.create(login(r.ns, passwordName, jenkinstest.Password), login(r.ns, tokenName, "old-token\n"))
	r.patchStatus(status)
}

func TestTakeover(t *testing.T) {
	r := newRig(t)
	want := installed()
	want.LastTimeUpdated = "2023-11-01T00:00:00Z"
	r.inherit(toJSON(t, want))
	r.patch(`{"metadata":{"labels":{"team":"a"},"annotations":{"edp.epam.com/admin-token":"ci-admin-token","other":"kept"}},
		"spec":{"sharedLibraries":[{"name":"a","url":"b","tag":"c"}]}}`)
	before := r.object()

	assert.Equal(t, time.Minute, r.pass())
	after := r.object()
	assert.Equal(t, want, r.status())
	assert.Equal(t, before.Object["spec"], after.Object["spec"])
	assert.Equal(t, before.GetLabels(), after.GetLabels())
	assert.Subset(t, after.GetAnnotations(), before.GetAnnotations())
	assert.Equal(t, metav1.ConditionTrue, r.condition(conditions.Ready).Status)
	assert.Len(t, r.tap.Writes(), 1, "only the conditions are new")
	assert.Empty(t, r.jenkins.Minted())
	assert.Empty(t, r.events.All())
}

func TestTakeoverRepairsAnInterruptedOriginal(t *testing.T) {
	for name, status := range map[string]string{
		"no status":           `{}`,
		"the password's name": `{"status":"configuring","adminSecretName":"ci-admin-password"}`,
		"failed":              `{"status":"failed"}`,
		"an unknown phase":    `{"status":"Ready","available":true}`,
		"a nameless agent":    `{"status":"ready","slaves":[{}],"adminSecretName":"no/such name"}`,
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.inherit(status)
			r.settle()
			assert.Equal(t, installed(), r.status())
			assert.Equal(t, tokenName, r.object().GetAnnotations()["edp.epam.com/admin-token"])
			assert.Equal(t, jenkinstest.Password, r.password(passwordName))
			assert.Empty(t, r.jenkins.Minted())
		})
	}
}

func TestALoginOfTheUsersOwnMintsTheToken(t *testing.T) {
	r := newRig(t)
	r.deploy()
	r.jenkins.SetPassword("admin", "from-elsewhere")
	r.create(login(r.ns, "mine", "from-elsewhere"))
	r.patchStatus(`{"adminSecretName":"mine"}`)
	r.settle()
	assert.Equal(t, installed(), r.status())
}

func TestSlowSweepOfKillsOnARealServer(t *testing.T) {
	clean := newRig(t)
	clean.install()
	require.Greater(t, len(clean.tap.Writes()), 10)
	for i, write := range clean.tap.Writes() {
		t.Run(fmt.Sprint(i+1, " ", write), func(t *testing.T) {
			r := newRig(t)
			r.deploy()
			r.restart()
			kill := r.tap.Kill(testenv.Match{Verb: "write", Skip: i})
			for n := 0; !kill.Fired(); n++ {
				require.Less(t, n, 20)
				_, _ = r.try(t.Context())
			}
			r.restart()
			r.settle()
			assert.Equal(t, installed(), r.status())
			assert.Equal(t, clean.object().GetAnnotations(), r.object().GetAnnotations())
			assert.Equal(t, []string{r.password(tokenName)}, r.jenkins.Minted())
		})
	}
}

func TestSweep(t *testing.T) {
	t.Parallel()
	const ns = "edp"
	faulttest.Check(t, func() faulttest.Scenario {
		jenkins, clock := newJenkins(t, jenkinstest.Options{}), clocktesting.NewFakeClock(start)
		// The default scheme and tracker make each write many times slower.
		scheme := runtime.NewScheme()
		scheme.AddKnownTypes(corev1.SchemeGroupVersion, &corev1.Secret{}, &corev1.SecretList{})
		scheme.AddKnownTypes(appsv1.SchemeGroupVersion, &appsv1.Deployment{}, &appsv1.DeploymentList{})
		scheme.AddKnownTypes(networkingv1.SchemeGroupVersion, &networkingv1.Ingress{}, &networkingv1.IngressList{})
		tracker := clienttesting.NewObjectTracker(scheme, serializer.NewCodecFactory(scheme).UniversalDecoder())
		step := func(name string, wait time.Duration, do func(context.Context, client.Client) error) faulttest.Step {
			return faulttest.Step{Name: name, Do: do, Wait: wait}
		}
		return faulttest.Scenario{
			Client:    fake.NewClientBuilder().WithScheme(scheme).WithObjectTracker(tracker).WithStatusSubresource(resource(ns, "")).Build(),
			Namespace: ns, For: resource("", ""), Clock: clock,
			Reconciler: func(cached client.Client, live client.Reader) reconcile.Reconciler {
				r, err := edp.New(edp.Options{Env: adapter.Env{Client: cached, Live: live, Clock: clock}, URL: jenkins.URL, Random: zeros{}})
				require.NoError(t, err)
				return r
			},
			Steps: []faulttest.Step{
				faulttest.Create(resource(ns, ""), deployment(ns)),
				step("the pod starts", 10*time.Second, func(ctx context.Context, c client.Client) error { return setAvailable(ctx, c, ns, 1) }),
				step("the token is deleted while Jenkins is down", 3*time.Second, func(ctx context.Context, c client.Client) error {
					jenkins.SetMode(jenkinstest.Starting)
					return c.Delete(ctx, login(ns, tokenName, ""))
				}),
				step("Jenkins is back", 40*time.Second, func(context.Context, client.Client) error {
					jenkins.SetMode(jenkinstest.Up)
					jenkins.SetLabels("rust")
					return nil
				}),
				step("it is ready", 0, func(ctx context.Context, c client.Client) error {
					u := resource(ns, "")
					if err := c.Get(ctx, client.ObjectKeyFromObject(u), u); err != nil {
						return err
					}
					if status := toJSON(t, u.Object["status"]); !strings.Contains(status, `"available":true`) || !strings.Contains(status, "rust") {
						return fmt.Errorf("the status is %s", status)
					}
					return nil
				}),
			},
			// Tokens are random. That Jenkins accepts this one shows in the status.
			Normalize: func(u *unstructured.Unstructured) {
				if u.GetName() == tokenName {
					unstructured.RemoveNestedField(u.Object, "data", "password")
				}
			},
		}
	})
}

func TestRecordedPassesReplay(t *testing.T) {
	r := newRig(t)
	var recording bytes.Buffer
	r.opts.Env.Recording = &recording
	r.install()
	for _, mode := range []jenkinstest.Mode{jenkinstest.Up, jenkinstest.Down, jenkinstest.Unauthorized, jenkinstest.Up} {
		r.jenkins.SetMode(mode)
		r.clock.Step(r.pass())
	}
	machine, err := lifecycle.New(lifecycle.Options{})
	require.NoError(t, err)
	differences, err := machinetest.Replay(machine, &recording, "lifecycle")
	require.NoError(t, err)
	assert.Empty(t, differences)
}

func TestSomeResourcesAreLeftAlone(t *testing.T) {
	for name, prepare := range map[string]func(*rig){
		"being deleted": func(r *rig) {
			r.patch(`{"metadata":{"finalizers":["example.com/hold"]}}`)
			require.NoError(r, r.admin.Delete(r.Context(), r.object()))
		},
		"another operator's": func(r *rig) { r.opts.Env.Selector = labels.SelectorFromSet(labels.Set{"operator": "settle"}) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.deploy()
			prepare(r)
			assert.Zero(t, r.pass())
			assert.Empty(t, r.tap.Writes())
			assert.Empty(t, r.jenkins.Requests())
		})
	}
}

func TestStoredFormats(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("testdata/stored/jenkins.yaml")
	require.NoError(t, err)
	u := testenv.Object(t, "edp", string(text))
	c := fake.NewClientBuilder().WithScheme(testenv.Scheme(t)).WithObjects(u).WithStatusSubresource(u).Build()
	reconciler, err := edp.New(edp.Options{
		Env:    adapter.Env{Client: c, Live: c, Clock: clocktesting.NewFakeClock(start.Add(5 * time.Second))},
		Random: zeros{}, Transport: loopbackOnly{},
	})
	require.NoError(t, err)
	request := reconcile.Request{NamespacedName: client.ObjectKeyFromObject(u)}

	// The stored back-off holds: 8 s after the third failure, of which 5 have passed.
	result, err := reconciler.Reconcile(t.Context(), request)
	require.NoError(t, err)
	assert.Equal(t, 3*time.Second, result.RequeueAfter)
	require.NoError(t, c.Get(t.Context(), request.NamespacedName, u))
	assert.Contains(t, u.GetAnnotations()[ownAnnotation], `{"v":1,"conditions":[{"type":"Ready","status":"False","lastTransitionTime":"2026-01-01T11:59:54Z","reason":"Forbidden","message":"quota"}`)
	assert.Contains(t, u.GetAnnotations()[ownAnnotation], `"records":{"setback":{"condition":"PasswordReady","reason":"Forbidden","message":"quota","failures":3,"at":"2026-01-01T12:00:00Z","basis":"3393a5710dd299b8"}}}`)

	// Without it the Secret is made, with a label that fits.
	u.SetAnnotations(nil)
	require.NoError(t, c.Update(t.Context(), u))
	_, err = reconciler.Reconcile(t.Context(), request)
	require.NoError(t, err)
	var secret corev1.Secret
	require.NoError(t, c.Get(t.Context(), client.ObjectKey{Namespace: "edp", Name: u.GetName() + "-admin-password"}, &secret))
	assert.Equal(t, "jenkins-with-a-name-that-is-longer-than-the-value-of-034d124b1e", secret.Labels["app"])
}

func TestADamagedAnnotationIsReplaced(t *testing.T) {
	r := newRig(t)
	r.install()
	r.patch(`{"metadata":{"annotations":{"` + ownAnnotation + `":"{oops"}}}`)
	r.pass()
	assert.Equal(t, metav1.ConditionTrue, r.condition(conditions.Ready).Status)
	assert.Equal(t, installed(), r.status())
}

func TestBadOptionsAreRefused(t *testing.T) {
	c := fake.NewClientBuilder().Build()
	env := adapter.Env{Client: c, Live: c}
	for want, opts := range map[string]edp.Options{
		"Env.Client":  {},
		"URL must":    {Env: env, URL: "localhost:8080"},
		"PortTimeout": {Env: env, PortTimeout: -1},
		"Timeouts":    {Env: env, Timeouts: console.Timeouts{Request: -1}},
		"Wait":        {Env: env, Machine: lifecycle.Options{Wait: -1}},
	} {
		_, err := edp.New(opts)
		assert.ErrorContains(t, err, want)
	}
}

func TestRules(t *testing.T) {
	golden.Check(t, "testdata/rbac.yaml", testenv.RBAC("settle-lifecycle", edp.Rules()))
}
