package jenkinsio_test

import (
	"context"
	"encoding/json"
	"regexp"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle/internal/binding"
	"github.com/settle/settle/internal/jenkinstest"
	"github.com/settle/settle/jenkins/jenkinsio"
	"github.com/settle/settle/statemachine/faulttest"
)

func TestFaultSweep(t *testing.T) {
	t.Parallel()
	digests := regexp.MustCompile(`\b[0-9a-f]{32}\b`) // Some are keyed with a Secret's UID.
	faulttest.Check(t, func() faulttest.Scenario {
		r := newRig(t, fakeCluster(), "ns", jenkinstest.Options{})
		step := func(name string, do func()) faulttest.Step {
			return faulttest.Step{Name: name, Wait: time.Minute, Do: func(_ context.Context, c client.Client) error {
				r.Client = c
				do()
				return nil
			}}
		}
		return faulttest.Scenario{
			Client: r.Client, For: binding.Object(jenkinsKind), Clock: r.clock,
			Reconciler: func(cached client.Client, live client.Reader) reconcile.Reconciler {
				r.opts.Env.Client, r.opts.Env.Live = cached, live
				reconciler, err := jenkinsio.New(r.opts)
				r.ok(err)
				return reconciler
			},
			Steps: []faulttest.Step{
				step("install with a recovery", func() {
					r.install()
					r.haveBackups(3)
					r.setSpec("{configurationAsCode: null, restore: {recoveryOnce: 2}}")
				}),
				step("replace the pod", func() {
					r.setSpec("{groovyScripts: null, seedJobs: null}")
					r.replacePod()
				}),
			},
			Outside: func() any { return []any{r.sidecar.archives, r.sidecar.home} },
			Normalize: func(u *unstructured.Unstructured) {
				raw, err := json.Marshal(u.Object)
				r.ok(err)
				r.ok(u.UnmarshalJSON(digests.ReplaceAll(raw, []byte("digest"))))
			},
		}
	})
}
