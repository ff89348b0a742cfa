package edp_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle/hack/simrig"
	"github.com/settle/settle/internal/testenv"
	"github.com/settle/settle/jenkins/edp"
	"github.com/settle/settle/jenkins/internal/jenkinstest"
	"github.com/settle/settle/jenkins/lifecycle"
	"github.com/settle/settle/statemachine/adapter/untyped"
	"github.com/settle/settle/statemachine/simtest"
)

const (
	simulated = "edp" // the namespace

	phaseGoesOn   = "the phase never moves back"
	passwordStays = "the password never changes"
	fewTokens     = "a token goes unused only after a crash or a lost answer"
	endsReady     = "it ends ready, with Jenkins' lists and no valid token but those that were stored"
)

// world is one history's Jenkins, and what its properties remember.
type world struct {
	jenkins *jenkinstest.Server
	opts    edp.Options
	doubts  simrig.Doubts

	phase    int
	password string
	deleted  int // token Secrets
	want     wireStatus
}

func newWorld() *world {
	w := &world{jenkins: withLists(jenkinstest.NewHandler()), want: installed()}
	w.jenkins.SetMode(jenkinstest.Down)
	return w
}

func (w *world) scenario(crds []string, steps ...simtest.Step) simtest.Scenario {
	return simtest.Scenario{
		CRDs: crds, Rules: edp.Rules(), Steps: steps, Patience: 10 * time.Minute,
		Setup: func(mgr manager.Manager) error {
			w.doubts.Started()
			opts := w.opts
			opts.Transport = w.doubts.Watching(simtest.Outside(mgr, "Jenkins", w.jenkins))
			return edp.Setup(context.Background(), mgr, opts)
		},
		Pods:    func(*corev1.Pod) simtest.Pod { return simtest.Pod{StartsAfter: 10 * time.Second, Run: w.boot} },
		Always:  simrig.Properties{phaseGoesOn: w.checkPhase, passwordStays: w.checkPassword, fewTokens: w.checkTokens},
		Finally: simrig.Properties{endsReady: w.checkEnd},
	}
}

func readPassword(ctx context.Context, from client.Reader, name string) (string, error) {
	var secret corev1.Secret
	err := from.Get(ctx, client.ObjectKey{Namespace: simulated, Name: name}, &secret)
	return string(secret.Data["password"]), err
}

func readStatus(ctx context.Context, from client.Reader) (s wireStatus, _ error) {
	u := resource(simulated, "")
	if err := from.Get(ctx, client.ObjectKeyFromObject(u), u); err != nil {
		return s, err
	}
	return s, untyped.Decode(u, "status", &s)
}

// boot is Jenkins' pod, which cannot start without the password.
func (w *world) boot(ctx context.Context, c client.Client) error {
	password, err := readPassword(ctx, c, passwordName)
	if err != nil {
		return err
	}
	w.jenkins.SetPassword("admin", password)
	w.jenkins.SetMode(jenkinstest.Up)
	return nil
}

func (w *world) checkPhase(ctx context.Context, from client.Reader) error {
	s, err := readStatus(ctx, from)
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	phases := []string{"", "installing", "created", "configuring", "configured", "integration started", "ready"}
	before := w.phase
	w.phase = slices.Index(phases, s.Status)
	if w.phase < before {
		return fmt.Errorf("%q follows %q", s.Status, phases[before])
	}
	return nil
}

func (w *world) checkPassword(ctx context.Context, from client.Reader) error {
	password, err := readPassword(ctx, from, passwordName)
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	if w.password != "" && password != w.password {
		return errors.New("it has")
	}
	w.password = password
	return nil
}

func (w *world) checkTokens(context.Context, client.Reader) error {
	minted, allowed := len(w.jenkins.Minted()), 1+w.deleted+w.doubts.Count()
	if minted > allowed {
		return fmt.Errorf("%d were minted, and %d may be", minted, allowed)
	}
	return nil
}

func (w *world) checkEnd(ctx context.Context, from client.Reader) error {
	got, err := readStatus(ctx, from)
	if err != nil {
		return err
	}
	got.LastTimeUpdated = w.want.LastTimeUpdated
	if diff := cmp.Diff(w.want, got); diff != "" {
		return errors.New(diff)
	}
	token, err := readPassword(ctx, from, tokenName)
	valid := w.jenkins.Valid()
	switch {
	case err != nil:
		return err
	case !slices.Contains(valid, token):
		return errors.New("Jenkins does not accept the token")
	case len(valid) > 1+w.deleted:
		return fmt.Errorf("%d tokens are valid, and %d were stored", len(valid), 1+w.deleted)
	}
	return nil
}

func (w *world) deleteToken() simtest.Step {
	return simtest.Step{Name: "delete the token", Do: func(ctx context.Context, c client.Client) error {
		err := c.Delete(ctx, login(simulated, tokenName, ""))
		if err == nil {
			w.deleted++
		}
		return err
	}}
}

func publishIngress() simtest.Step {
	path := networkingv1.HTTPIngressPath{Path: "/", PathType: ptr.To(networkingv1.PathTypePrefix), Backend: networkingv1.IngressBackend{
		Service: &networkingv1.IngressServiceBackend{Name: "ci", Port: networkingv1.ServiceBackendPort{Number: 8080}},
	}}
	rule := networkingv1.IngressRule{Host: "jenkins.invalid"}
	rule.HTTP = &networkingv1.HTTPIngressRuleValue{Paths: []networkingv1.HTTPIngressPath{path}}
	return simtest.Create(&networkingv1.Ingress{
		ObjectMeta: metav1.ObjectMeta{Namespace: simulated, Name: "ci"},
		Spec:       networkingv1.IngressSpec{Rules: []networkingv1.IngressRule{rule}},
	})
}

// install finds Jenkins through an Ingress that comes late, and then loses its token.
func (w *world) install(crds []string) simtest.Scenario {
	return w.scenario(crds, simtest.Create(resource(simulated, ""), deployment(simulated)), publishIngress(), w.deleteToken())
}

// outage loses the token while Jenkins is down. Then Jenkins comes back with other agents.
func (w *world) outage(crds []string) simtest.Scenario {
	w.want.Slaves = []map[string]string{{"name": "rust"}}
	return w.scenario(crds,
		simtest.Create(resource(simulated, w.jenkins.URL), deployment(simulated)),
		simtest.Step{Name: "delete the token while Jenkins is down", Do: func(ctx context.Context, c client.Client) error {
			err := w.deleteToken().Do(ctx, c)
			if err == nil {
				w.jenkins.SetMode(jenkinstest.Starting)
			}
			return err
		}},
		simtest.Step{Name: "Jenkins is back", Do: func(context.Context, client.Client) error {
			w.jenkins.SetLabels("rust")
			w.jenkins.SetMode(jenkinstest.Up)
			return nil
		}},
	)
}

func scenarios(t *testing.T) simrig.Scenarios {
	crds := testenv.CRDFiles(t, crd)
	return simrig.Scenarios{
		"install": func() simtest.Scenario { return newWorld().install(crds) },
		"outage":  func() simtest.Scenario { return newWorld().outage(crds) },
	}
}

func TestSlowSearch(t *testing.T) {
	all := scenarios(t)
	all.Check(t, simtest.CrashAfter, simtest.Lag)
	delete(all, "install") // The outage begins with one.
	all.Check(t, simtest.Refused, simtest.LostReply, simtest.LateWrite)
}

func TestCampaign(t *testing.T) { scenarios(t).Campaign(t) }

func TestSlowSearchReportsAMissingWatch(t *testing.T) {
	crds := testenv.CRDFiles(t, crd)
	for kind, steps := range map[string]int{"Secret": 3, "Deployment": 1, "Ingress": 2} {
		t.Run(kind, func(t *testing.T) {
			simrig.Finds(t, "wakes", func() simtest.Scenario {
				w := newWorld()
				w.opts.Machine = lifecycle.Options{Interval: 24 * time.Hour, Wait: 24 * time.Hour}
				s := w.install(crds)
				s.Steps, s.Finally = s.Steps[:steps], nil
				simrig.WithoutWatch(&s, kind)
				return s
			})
		})
	}
}

func TestSlowSearchReportsABrokenPromise(t *testing.T) {
	crds := testenv.CRDFiles(t, crd)
	for check, port := range map[string]edp.Port{
		fewTokens: func(ctx context.Context, j edp.Jenkins) (lifecycle.Report, error) {
			_, err := j.Console.MintToken(ctx, "another")
			return lifecycle.Report{}, err
		},
		// The machine retries this on a timer, so no pass returns an error.
		endsReady: func(context.Context, edp.Jenkins) (lifecycle.Report, error) {
			return lifecycle.Report{}, errors.New("no")
		},
	} {
		t.Run(check, func(t *testing.T) {
			simrig.Finds(t, check, func() simtest.Scenario {
				w := newWorld()
				w.opts.Integrate, w.opts.Machine.Backoff.Base = port, time.Minute
				s := w.install(crds)
				s.Steps, s.Replay = s.Steps[:2], "clean"
				return s
			})
		})
	}
}

func TestSlowSearchWithVariations(t *testing.T) { simrig.Vary(t, scenarios(t)["install"]) }
