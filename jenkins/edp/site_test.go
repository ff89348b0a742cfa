package edp_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/hack/simrig"
	"github.com/settle/settle/internal/testenv"
	"github.com/settle/settle/jenkins/console"
	"github.com/settle/settle/jenkins/edp"
	"github.com/settle/settle/jenkins/internal/jenkinstest"
	"github.com/settle/settle/jenkins/lifecycle"
	"github.com/settle/settle/statemachine/simtest"
)

// site is a deployed Jenkins on the simulator, in virtual time.
type site struct {
	*rig
	cluster *simtest.Cluster
	// front gets the operator's requests to Jenkins.
	front http.Handler
}

func onSite(t *testing.T, cluster *simtest.Cluster, test func(*site)) {
	cluster.CRDs = testenv.CRDFiles(t, crd)
	if cluster.RBAC == nil {
		cluster.Rules = edp.Rules()
	}
	synctest.Test(t, func(t *testing.T) {
		_, err := cluster.Start()
		require.NoError(t, err)
		defer func() { assert.NoError(t, cluster.Stop()) }()
		jenkins := withLists(jenkinstest.NewHandler())
		jenkins.SetPassword("admin", drawn)
		r := &rig{T: t, admin: cluster.Client(), ns: simulated, jenkins: jenkins, events: &testenv.Events{}}
		r.opts.Env.Events = r.events
		r.opts.Random = zeros{}
		r.create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: simulated}}, resource(simulated, jenkins.URL), deployment(simulated))
		test(&site{rig: r, cluster: cluster, front: jenkins})
	})
}

func (s *site) start(options manager.Options) {
	_, err := s.cluster.StartManager(options, func(mgr manager.Manager) error {
		s.opts.Transport = simtest.Outside(mgr, "Jenkins", s.front)
		return edp.Setup(s.Context(), mgr, s.opts)
	})
	require.NoError(s, err)
	require.NoError(s, s.cluster.Settle())
}

// checkItWorks expects a Jenkins that is ready, and whose token is replaced as soon as it is deleted.
func (s *site) checkItWorks(options manager.Options) {
	s.opts.Machine = lifecycle.Options{Interval: time.Hour, Wait: time.Hour}
	s.start(options)
	assert.True(s, s.status().Available, "%+v", s.condition(conditions.Ready))
	require.NoError(s, s.admin.Delete(s.Context(), s.secret(tokenName)))
	require.NoError(s, s.cluster.Settle())
	assert.Equal(s, s.jenkins.Minted()[1:], []string{s.password(tokenName)})
}

func TestNoCacheOptionOfTheHostGetsInTheWay(t *testing.T) {
	for name, options := range simrig.OddCaches(&corev1.Secret{}, &appsv1.Deployment{}, &networkingv1.Ingress{}) {
		t.Run(name, func(t *testing.T) {
			onSite(t, &simtest.Cluster{}, func(s *site) { s.checkItWorks(manager.Options{Cache: options}) })
		})
	}
}

func TestARoleInOneNamespaceIsEnough(t *testing.T) {
	onSite(t, &simtest.Cluster{RBAC: simrig.RoleIn(t, simulated, edp.Rules())}, func(s *site) {
		nextDoor := resource("default", s.jenkins.URL)
		s.create(nextDoor)
		s.checkItWorks(simrig.CacheOf(simulated))
		require.NoError(s, s.admin.Get(s.Context(), client.ObjectKeyFromObject(nextDoor), nextDoor))
		assert.Empty(s, nextDoor.GetAnnotations())
	})
}

func runScript(ctx context.Context, j edp.Jenkins) (lifecycle.Report, error) {
	_, err := j.Console.RunScript(ctx, "println 1", console.Secret{})
	return lifecycle.Report{}, err
}

func TestSlowADayOfRefusals(t *testing.T) {
	for reason, c := range map[string]struct {
		refuse func(*site)
		count  func(*jenkinstest.Server) int
		most   int
	}{
		"JenkinsUnauthorized": {
			func(s *site) { s.jenkins.SetMode(jenkinstest.Unauthorized) },
			func(j *jenkinstest.Server) int { return len(j.Requests()) }, 2900,
		},
		"ScriptFailed": {
			func(s *site) {
				s.opts.Configure = runScript
				s.jenkins.OnCall(func(jenkinstest.Call) jenkinstest.Reply { return jenkinstest.Reply{Throw: "no"} })
			},
			func(j *jenkinstest.Server) int { return len(j.Calls(jenkinstest.Script)) }, 110,
		},
		"TokenLost": {
			func(s *site) { s.front = losingTokens(s.jenkins) },
			func(j *jenkinstest.Server) int { return len(j.Minted()) }, 110,
		},
	} {
		t.Run(reason, func(t *testing.T) {
			onSite(t, &simtest.Cluster{}, func(s *site) {
				c.refuse(s)
				s.start(manager.Options{})
				time.Sleep(24 * time.Hour) // of virtual time
				s.Logf("%d attempts", c.count(s.jenkins))
				assert.LessOrEqual(s, c.count(s.jenkins), c.most)
				assert.Greater(s, c.count(s.jenkins), c.most/2, "the attempts go on")
				assert.Equal(s, reason, s.condition(conditions.Ready).Reason)
				assert.Len(s, s.events.WithReason(reason), 1)
			})
		})
	}
}

// losingTokens is a proxy that gives up on each request for a token after Jenkins has made it.
func losingTokens(jenkins http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "/generateNewToken") {
			jenkins.ServeHTTP(w, r)
			return
		}
		jenkins.ServeHTTP(httptest.NewRecorder(), r)
		w.WriteHeader(http.StatusGatewayTimeout)
	}
}

func TestAScriptsOutputIsLoggedOnlyWhenVerbose(t *testing.T) {
	const unknown = "ldap-Pw93kd" // The controller cannot redact a value that it does not know.
	for level, shown := range map[slog.Level]bool{slog.LevelInfo: false, -1: true} {
		t.Run(level.String(), func(t *testing.T) {
			r := newRig(t)
			r.opts.Configure = runScript
			r.jenkins.OnCall(func(jenkinstest.Call) jenkinstest.Reply {
				return jenkinstest.Reply{Throw: "cannot bind with " + unknown}
			})
			r.deploy()
			var logs bytes.Buffer
			ctx := log.IntoContext(t.Context(), logr.FromSlogHandler(slog.NewTextHandler(&logs, &slog.HandlerOptions{Level: level})))
			for range 4 {
				_, err := r.try(ctx)
				require.NoError(t, err)
			}
			assert.Contains(t, logs.String(), "it threw RuntimeException")
			assert.Equal(t, shown, strings.Contains(logs.String(), unknown))
			assert.NotContains(t, toJSON(t, r.object())+toJSON(t, r.events.All()), unknown)
		})
	}
}

// The resource seems to come back as it was, which is the only way to see from outside whether the token was kept.
func TestAnUnsavedTokenGoesWithItsResource(t *testing.T) {
	for fate, change := range map[string]func(client.Object) error{
		"gone":          func(client.Object) error { return apierrors.NewNotFound(schema.GroupResource{}, "ci") },
		"being deleted": func(obj client.Object) error { obj.SetDeletionTimestamp(&metav1.Time{Time: start}); return nil },
		"replaced":      func(obj client.Object) error { obj.SetUID("another"); return nil },
	} {
		t.Run(fate, func(t *testing.T) {
			r := newRig(t)
			r.deploy()
			var changed bool
			r.use(interceptor.NewClient(r.admin.(client.WithWatch), interceptor.Funcs{
				Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
					err := c.Get(ctx, key, obj)
					if changed && obj.GetObjectKind().GroupVersionKind() == kind {
						return change(obj)
					}
					return err
				},
				Create: func(ctx context.Context, c client.WithWatch, obj client.Object, _ ...client.CreateOption) error {
					if obj.GetName() == tokenName {
						return errors.New("refused")
					}
					return c.Create(ctx, obj)
				},
			}))
			delay := r.settle()
			require.Len(t, r.jenkins.Minted(), 1)
			changed = true
			r.pass()
			changed = false
			r.clock.Step(delay)
			r.pass()
			assert.Len(t, r.jenkins.Minted(), 2)
		})
	}
}

func TestPreviewWarnsIfAJenkinsWouldStopBeingAvailable(t *testing.T) {
	r := newRig(t)
	r.deploy()
	preview := func() string {
		events, err := edp.Preview(t.Context(), r.admin, edp.Options{Configure: runScript, Integrate: runScript}, r.ns)
		require.NoError(t, err)
		return fmt.Sprint(events)
	}
	assert.Equal(t, "[]", preview())
	r.patch(`{"spec":{"restAPIUrl":"https://admin:pw@ci.invalid"}}`)
	assert.Contains(t, preview(), "Normal InvalidURL")
	r.patchStatus(`{"status":"ready","available":true}`)
	assert.Contains(t, preview(), "Warning InvalidURL")
	assert.Empty(t, r.jenkins.Requests())
}
