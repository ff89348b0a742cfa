package edp_test

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/internal/golden"
	"github.com/settle/settle/internal/testenv"
	"github.com/settle/settle/jenkins/console"
	"github.com/settle/settle/jenkins/edp"
	"github.com/settle/settle/jenkins/internal/jenkinstest"
	"github.com/settle/settle/jenkins/lifecycle"
	"github.com/settle/settle/statemachine/adapter"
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
	golden.Check(t, "../../config/rbac/lifecycle.yaml", testenv.RBAC("settle-lifecycle", edp.Rules()))
}
