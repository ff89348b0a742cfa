package edp_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/internal/testenv"
	"github.com/settle/settle/jenkins/console"
	"github.com/settle/settle/jenkins/edp"
	"github.com/settle/settle/jenkins/internal/jenkinstest"
	"github.com/settle/settle/jenkins/lifecycle"
)

func TestJenkinsInTrouble(t *testing.T) {
	for mode, reason := range map[jenkinstest.Mode]string{
		jenkinstest.Down:         "JenkinsUnreachable",
		jenkinstest.Starting:     "JenkinsUnreachable",
		jenkinstest.Slow:         "JenkinsTimeout",
		jenkinstest.Unauthorized: "JenkinsUnauthorized",
		jenkinstest.ProxyPage:    "NotJenkins",
		jenkinstest.ProxyNoRoute: "NotJenkins",
	} {
		for step, prepare := range map[string]func(*rig){"TokenReady": (*rig).deploy, "Exposed": (*rig).install} {
			t.Run(string(mode)+" "+step, func(t *testing.T) {
				r := newRig(t)
				prepare(r)
				lists, minted := r.status().Slaves, len(r.jenkins.Minted())
				r.jenkins.SetMode(mode)
				if mode == jenkinstest.Slow {
					r.opts.Timeouts.Request = 20 * time.Millisecond
					r.restart()
				}
				for i, seconds := range []time.Duration{2, 4, 8, 16, 30, 30, 30} {
					delay := r.settle()
					require.Equal(t, seconds*time.Second, delay)
					if i == 4 {
						r.tap.Reset()
					}
					r.clock.Step(delay)
				}
				assert.Empty(t, r.tap.Writes(), "the same failure at the cap is no news")
				assert.Len(t, r.events.WithReason(reason), 1)
				assert.Equal(t, reason, r.condition(step).Reason)
				assert.Equal(t, reason, r.condition(conditions.Ready).Reason)
				assert.False(t, r.status().Available)
				assert.Equal(t, lists, r.status().Slaves)
				assert.Len(t, r.jenkins.Minted(), minted)

				r.jenkins.SetMode(jenkinstest.Up)
				if mode == jenkinstest.Slow {
					r.opts.Timeouts.Request = 0 // a loaded machine may need longer
					r.restart()
				}
				assert.Equal(t, time.Minute, r.settle())
				assert.True(t, r.status().Available)
			})
		}
	}
}

func TestAFailingPortIsReportedAndItsBackOffSurvivesARestart(t *testing.T) {
	r := newRig(t)
	var calls atomic.Int32
	r.opts.Configure = counted(&calls, func(n int32) (lifecycle.Report, error) { return lifecycle.Report{}, fmt.Errorf("request %d", n) })
	r.deploy()
	assert.Equal(t, 2*time.Second, r.settle())
	assert.Equal(t, "configuring", r.status().Status)
	assert.Equal(t, "Configure: request 1", r.condition(conditions.Ready).Message)

	r.clock.Step(time.Second)
	r.restart()
	assert.Equal(t, time.Second, r.pass())
	assert.EqualValues(t, 1, calls.Load())
	assert.Empty(t, r.tap.Writes())
}

func TestAPortHasADeadline(t *testing.T) {
	r := newRig(t)
	r.opts.PortTimeout = time.Millisecond
	r.opts.Configure = func(ctx context.Context, _ edp.Jenkins) (lifecycle.Report, error) {
		<-ctx.Done()
		return lifecycle.Report{}, ctx.Err()
	}
	r.deploy()
	r.settle()
	assert.Equal(t, "Configure: context deadline exceeded", r.condition(conditions.Ready).Message)
}

func TestAStopCutsShortOnlyThePortOfAReadyResource(t *testing.T) {
	r := newRig(t)
	r.install()
	var (
		stop     context.CancelFunc
		cutShort []bool
	)
	r.opts.Configure = func(ctx context.Context, _ edp.Jenkins) (lifecycle.Report, error) {
		stop()
		cutShort = append(cutShort, ctx.Err() != nil)
		return lifecycle.Report{}, nil
	}
	stoppedPass := func() {
		var ctx context.Context
		ctx, stop = context.WithCancel(t.Context())
		defer stop()
		r.restart()
		_, _ = r.try(ctx)
	}
	stoppedPass()
	r.patch(`{"spec":{"basePath":"x"}}`)
	stoppedPass()
	assert.Equal(t, []bool{true, false}, cutShort)
}

func TestAPassHasADeadlineOnlyIfAsked(t *testing.T) {
	r := newRig(t)
	var deadline time.Time
	r.opts.PortTimeout = 48 * time.Hour
	r.opts.Configure = func(ctx context.Context, _ edp.Jenkins) (lifecycle.Report, error) {
		deadline, _ = ctx.Deadline()
		return lifecycle.Report{}, nil
	}
	r.install()
	assert.Greater(t, time.Until(deadline), 47*time.Hour)

	r.opts.PassTimeout = time.Hour
	r.restart()
	r.pass()
	assert.Less(t, time.Until(deadline), time.Hour)

	r.opts.PassTimeout = -1
	_, err := edp.New(r.opts)
	assert.ErrorContains(t, err, "PassTimeout")
}

func TestAvailableFollowsTheDeployment(t *testing.T) {
	r := newRig(t)
	r.install()
	r.clock.Step(time.Hour)
	require.NoError(t, setAvailable(t.Context(), r.admin, r.ns, 0))
	assert.Equal(t, 30*time.Second, r.pass())
	assert.Subset(t, r.object().Object["status"], map[string]any{"status": "ready", "available": false, "lastTimeUpdated": "2026-01-01T13:00:00Z"})

	require.NoError(t, setAvailable(t.Context(), r.admin, r.ns, 1))
	r.pass()
	assert.True(t, r.status().Available)
}

func TestAForbiddenStatusWriteSurfacesAndNothingElseIsWritten(t *testing.T) {
	r := newRig(t)
	r.deploy()
	rules := slices.DeleteFunc(edp.Rules(), func(rule rbacv1.PolicyRule) bool { return rule.Resources[0] == "jenkins/status" })
	cfg, tap := testenv.NewTap(r.server.UserExpectingForbidden(t, rules))
	c, err := client.New(cfg, client.Options{})
	require.NoError(t, err)
	r.use(c)

	delay, err := r.try(t.Context())
	assert.True(t, apierrors.IsForbidden(err), "%v", err)
	assert.Zero(t, delay)
	require.Len(t, tap.Writes(), 1)
	assert.Equal(t, "status", tap.Writes()[0].Subresource)
}

func TestAConflictIsDecidedAgain(t *testing.T) {
	for _, subresource := range []string{"status", "-"} {
		t.Run(subresource, func(t *testing.T) {
			r := newRig(t)
			r.install()
			r.jenkins.SetMode(jenkinstest.Down)
			race := r.tap.Before(testenv.Match{Verb: "patch", Subresource: subresource}, func() {
				assert.NoError(t, r.admin.Patch(t.Context(), resource(r.ns, ""), merge(`{"metadata":{"annotations":{"other":"kept"}}}`)))
			})
			assert.Equal(t, 2*time.Second, r.pass(), "one failure counts once")
			assert.True(t, race.Fired())
			assert.False(t, r.status().Available)
			assert.Equal(t, "JenkinsUnreachable", r.condition(conditions.Ready).Reason)
			assert.Equal(t, "kept", r.object().GetAnnotations()["other"])
		})
	}
}

func TestAgentLabels(t *testing.T) {
	r := newRig(t)
	r.install()
	r.jenkins.OnCall(func(jenkinstest.Call) jenkinstest.Reply { return jenkinstest.Reply{Throw: "no [such, cloud]"} })
	r.clock.Step(r.pass())
	assert.Equal(t, "ScriptFailed", r.condition("Exposed").Reason)
	assert.Equal(t, installed().Slaves, r.status().Slaves, "a failed read keeps the list")

	r.jenkins.OnCall(nil)
	r.jenkins.SetLabels()
	r.clock.Step(r.pass())
	assert.Empty(t, r.status().Slaves)

	for _, empty := range []string{"[]", "null"} {
		r.patchStatus(`{"slaves":` + empty + `}`)
		r.tap.Reset()
		r.clock.Step(r.pass())
		assert.Empty(t, r.tap.Writes(), empty)
	}
}

func TestAMissingFolderIsAQuietWait(t *testing.T) {
	r := newRig(t)
	r.jenkins = jenkinstest.New(t, jenkinstest.Options{})
	r.jenkins.SetPassword("admin", drawn)
	r.jenkins.SetLabels("go")
	r.jenkins.SetFolder("job-provisions/ci", "default")
	r.deploy()
	r.clock.Step(r.settle())
	r.tap.Reset()
	assert.Equal(t, 30*time.Second, r.pass())
	assert.Empty(t, r.tap.Writes())
	assert.Equal(t, "Expose: waiting for the folder job-provisions/cd", r.condition(conditions.Ready).Message)
	assert.Equal(t, "integration started", r.status().Status)
	assert.Empty(t, r.status().Slaves, "neither list is saved")

	r.jenkins.SetFolder("job-provisions/cd")
	r.pass()
	assert.True(t, r.status().Available)
}

func TestADeletedTokenIsMintedAgain(t *testing.T) {
	r := newRig(t)
	r.install()
	r.jenkins.SetPassword("admin", "changed in Jenkins")
	require.NoError(t, r.admin.Delete(t.Context(), r.secret(tokenName)))
	r.clock.Step(r.pass())
	assert.Equal(t, "JenkinsUnauthorized", r.condition("TokenReady").Reason)
	assert.Equal(t, passwordName, r.status().AdminSecretName)

	r.jenkins.SetPassword("admin", drawn)
	r.pass()
	assert.True(t, r.status().Available)
	assert.Equal(t, tokenName, r.status().AdminSecretName)
	assert.Equal(t, r.jenkins.Minted()[1], r.password(tokenName))
}

func TestARefusedSecretCostsNoFurtherToken(t *testing.T) {
	r := newRig(t)
	r.deploy()
	r.restart()
	r.tap.Fail(testenv.Match{Verb: "create", Name: tokenName, Times: 3})
	for range 3 {
		r.clock.Step(r.settle())
		assert.Equal(t, metav1.ConditionFalse, r.condition("TokenReady").Status)
	}
	r.settle()
	assert.Equal(t, []string{r.password(tokenName)}, r.jenkins.Minted())
}

func TestAFailedReadIsNotAbsence(t *testing.T) {
	r := newRig(t)
	r.install()
	r.tap.Reset()
	secrets := r.tap.Fail(testenv.Match{Verb: "get", Resource: "secrets", Times: -1})
	_, err := r.try(t.Context())
	require.ErrorIs(t, err, testenv.ErrInjected)
	assert.Empty(t, r.tap.Writes())

	secrets.Remove()
	r.tap.Fail(testenv.Match{Verb: "get", Resource: "deployments", Times: -1})
	r.pass()
	assert.Equal(t, "Unreadable", r.condition(conditions.Ready).Reason)
}

type roundTrip func(*http.Request) (*http.Response, error)

func (f roundTrip) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestTheAddressComesFromTheIngress(t *testing.T) {
	r := newRig(t)
	// Whatever the address, the request goes to the test's Jenkins.
	r.opts.Transport = roundTrip(func(req *http.Request) (*http.Response, error) {
		assert.Equal(t, "https://ci.invalid", req.URL.Scheme+"://"+req.URL.Host)
		req = req.Clone(req.Context())
		local, err := req.URL.Parse(r.jenkins.URL)
		assert.NoError(t, err)
		req.URL.Scheme, req.URL.Host = local.Scheme, local.Host
		return loopbackOnly{}.RoundTrip(req)
	})
	var got edp.Jenkins
	r.opts.Integrate = func(_ context.Context, j edp.Jenkins) (lifecycle.Report, error) {
		got = j
		return lifecycle.Report{}, nil
	}
	r.deploy()
	r.patch(`{"spec":null}`)
	r.settle()
	assert.Equal(t, "IngressMissing", r.condition(conditions.Ready).Reason)

	backend := networkingv1.IngressBackend{Service: &networkingv1.IngressServiceBackend{Name: "ci", Port: networkingv1.ServiceBackendPort{Number: 8080}}}
	ingress := &networkingv1.Ingress{ObjectMeta: metav1.ObjectMeta{Namespace: r.ns, Name: "ci"}, Spec: networkingv1.IngressSpec{DefaultBackend: &backend}}
	r.create(ingress)
	r.settle()
	assert.Contains(t, r.condition(conditions.Stalled).Message, "has no rule")

	ingress.Spec.Rules = []networkingv1.IngressRule{{Host: "ci.invalid"}}
	require.NoError(t, r.admin.Update(t.Context(), ingress))
	r.settle()
	assert.Contains(t, r.condition(conditions.Stalled).Message, "has no path")

	ingress.Spec.Rules[0].HTTP = &networkingv1.HTTPIngressRuleValue{Paths: []networkingv1.HTTPIngressPath{
		{Path: "/ci/(.*)", PathType: ptr.To(networkingv1.PathTypeImplementationSpecific), Backend: backend},
	}}
	require.NoError(t, r.admin.Update(t.Context(), ingress))
	r.settle()
	assert.Equal(t, installed(), r.status())
	assert.Equal(t, []string{"https://ci.invalid/ci", "https://ci.invalid/ci"}, []string{got.URL, got.ExternalURL})

	r.patch(`{"spec":{"keycloakSpec":{"enabled":false},"externalURL":"https://people.invalid","basePath":"ci"}}`)
	r.settle()
	assert.Equal(t, []string{"https://people.invalid", "http://ci:8080/ci"}, []string{got.ExternalURL, got.AgentURL})
}

func TestAPlantedSecretStaysHidden(t *testing.T) {
	const planted = "Zq7planted4Xv9Kw"
	r := newRig(t)
	var logs, recording bytes.Buffer
	ctx := log.IntoContext(t.Context(), logr.FromSlogHandler(slog.NewTextHandler(&logs, &slog.HandlerOptions{Level: slog.Level(-1)})))
	r.opts.Env.Recording = &recording
	var configure edp.Port
	r.opts.Configure = func(ctx context.Context, j edp.Jenkins) (lifecycle.Report, error) { return configure(ctx, j) }
	r.jenkins.SetPassword("admin", planted)
	r.create(login(r.ns, passwordName, planted))
	r.deploy()

	both := func() string { return planted + " and " + r.jenkins.Minted()[0] }
	r.jenkins.OnCall(func(jenkinstest.Call) jenkinstest.Reply { return jenkinstest.Reply{Output: both(), Throw: both()} })
	var shown string
	for _, configure = range []edp.Port{
		func(context.Context, edp.Jenkins) (lifecycle.Report, error) {
			return lifecycle.Report{}, errors.New(both())
		},
		func(context.Context, edp.Jenkins) (lifecycle.Report, error) {
			return lifecycle.Report{Unfinished: true, Message: both()}, nil
		},
		func(ctx context.Context, j edp.Jenkins) (lifecycle.Report, error) {
			output, err := j.Console.RunScript(ctx, "println 1", console.Secret{})
			return lifecycle.Report{}, fmt.Errorf("%w: %s", err, output)
		},
		func(context.Context, edp.Jenkins) (lifecycle.Report, error) { return lifecycle.Report{}, nil }, // on to Expose
	} {
		for range 4 {
			delay, err := r.try(ctx)
			require.NoError(t, err)
			r.clock.Step(delay)
			shown += toJSON(t, r.object())
		}
	}
	for where, text := range map[string]string{
		"resource": shown, "events": toJSON(t, r.events.All()), "log": logs.String(), "recording": recording.String(),
	} {
		assert.Contains(t, text, "[redacted]", where)
		for _, secret := range []string{planted, r.jenkins.Minted()[0]} {
			assert.NotContains(t, text, secret, where)
			assert.NotContains(t, text, base64.RawStdEncoding.EncodeToString([]byte(secret)), where)
		}
	}
}

func TestAResourceThatIsDeletedDuringAPassGetsNoNewPassword(t *testing.T) {
	for reads := range 6 {
		t.Run(fmt.Sprintf("after %d reads of the Secret", reads), func(t *testing.T) {
			r := newRig(t)
			r.install()
			// Once Jenkins is not available, the pass has no records to store before it acts.
			require.NoError(t, setAvailable(t.Context(), r.admin, r.ns, 0))
			r.pass()
			require.NoError(t, setAvailable(t.Context(), r.admin, r.ns, 1))
			race := r.tap.Before(testenv.Match{Verb: "get", Name: passwordName, Skip: reads}, func() {
				assert.NoError(t, r.admin.Delete(t.Context(), resource(r.ns, "")))
				assert.NoError(t, r.admin.Delete(t.Context(), login(r.ns, passwordName, ""))) // as the garbage collector does
			})
			_, _ = r.try(t.Context())
			require.True(t, race.Fired())
			err := r.admin.Get(t.Context(), client.ObjectKey{Namespace: r.ns, Name: passwordName}, login(r.ns, passwordName, ""))
			assert.True(t, apierrors.IsNotFound(err), "%v", err)
		})
	}
}
