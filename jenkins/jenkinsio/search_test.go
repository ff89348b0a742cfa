package jenkinsio_test

import (
	"context"
	_ "embed"
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/stretchr/testify/require"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/hack/simrig"
	"github.com/settle/settle/internal/testenv"
	"github.com/settle/settle/jenkins/internal/jenkinstest"
	"github.com/settle/settle/jenkins/jenkinsio"
	"github.com/settle/settle/jenkins/userconfig"
	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/statemachine/adapter/untyped"
	"github.com/settle/settle/statemachine/simtest"
)

const (
	simulated = "ci" // the namespace

	countsGood   = "only a backup with the history in it is counted"
	keepsPod     = "the status never shows a restore while recoveryOnce is set, for which the base phase would delete the pod"
	endsComplete = "it ends complete, with all that the spec asks for on the present pod"
)

//go:embed testdata/jenkins.yaml
var sample string

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: simulated, Name: name} }

// resource returns the sample with only the given parts of the user's configuration.
func resource(t *testing.T, parts ...string) *unstructured.Unstructured {
	u := testenv.Object(t, simulated, sample)
	for _, part := range []string{"configurationAsCode", "groovyScripts", "seedJobs", "backup", "restore"} {
		if !slices.Contains(parts, part) {
			unstructured.RemoveNestedField(u.Object, "spec", part)
		}
	}
	return u
}

func createAll(objects ...client.Object) simtest.Step {
	access := []client.Object{
		&corev1.Secret{ObjectMeta: named("jenkins-operator-credentials-ci"), StringData: map[string]string{"user": "operator", "token": apiToken}},
		&corev1.Service{ObjectMeta: named("jenkins-operator-http-ci"), Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 8080}}}},
	}
	step := simtest.Create(append(access, objects...)...)
	step.Name = "install"
	return step
}

func deletePod() simtest.Step { return simtest.Delete(&corev1.Pod{ObjectMeta: named("jenkins-ci")}) }

// ending is what the present pod must hold at the end.
type ending struct {
	history string
	ran     []string
}

func (w *world) scenario(crds []string, want ending, steps ...simtest.Step) simtest.Scenario {
	always := w.promises.Properties(notOverwritten, notTooEarly, notRestoredBad, seedsWait, agentFirst, runsOnce, countsGood, keepsPod)
	always["the status can be read"] = w.followStatus
	var ignore []simtest.Ignore
	if len(w.archives) > 0 {
		ignore = backupNumbers()
	}
	return simtest.Scenario{
		Ignore: ignore, CRDs: crds, Rules: jenkinsio.Rules(), Setup: w.setup, Steps: steps, Patience: 30 * time.Minute,
		Others: []func(manager.Manager) error{w.addBasePhase}, Pods: w.pods, Always: always,
		Finally: simrig.Properties{endsComplete: func(ctx context.Context, from client.Reader) error { return w.checkEnd(ctx, from, want) }},
	}
}

// backupNumbers lists where the numbers show. A backup whose end was missed ends under a later one than in the clean history.
func backupNumbers() (ignore []simtest.Ignore) {
	const records = "metadata.annotations." + annotation + ".records."
	for _, field := range []string{
		"status.lastBackup", "status.pendingBackup", "status.restoredBackup", "status.appliedGroovyScripts",
		records + "ledger.last", records + "ledger.highest", records + "ledger.head", records + "ledger.spoiled", records + "pod.restored",
	} {
		ignore = append(ignore, simtest.Ignore{Check: "same-end", Kind: jenkinsKind.Kind, Field: field})
	}
	return ignore
}

func readResource(ctx context.Context, from client.Reader) (u *unstructured.Unstructured, s status, err error) {
	u = untyped.Named(jenkinsKind, simulated, "ci")
	err = from.Get(ctx, client.ObjectKeyFromObject(u), u)
	if err == nil {
		err = untyped.Decode(u, "status", &s)
	}
	return u, s, err
}

// followStatus runs after every write.
func (w *world) followStatus(ctx context.Context, from client.Reader) error {
	u, s, err := readResource(ctx, from)
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	wish, _, _ := unstructured.NestedInt64(u.Object, "spec", "restore", "recoveryOnce")
	w.promises.Check(keepsPod, wish == 0 || s.Restored == 0, "restoredBackup is %d", s.Restored)
	w.locked(func() {
		if s.Last > w.counted {
			w.promises.Check(countsGood, w.archives[s.Last].history != "", "lastBackup is %d", s.Last)
			for n := w.counted + 1; n < s.Last; n++ {
				w.passedOver[n] = true
			}
			w.counted = s.Last
		}
	})
	return nil
}

func (w *world) checkEnd(ctx context.Context, from client.Reader, want ending) error {
	u, s, err := readResource(ctx, from)
	if err != nil {
		return err
	}
	stored, err := adapter.Annotation[userconfig.Records](annotation).Load(u)
	if err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	ready, _ := conditions.Get(stored.Conditions, conditions.Ready)
	missing := slices.DeleteFunc(slices.Clone(want.ran), func(what string) bool { return w.home.runs[what] > 0 })
	switch {
	case ready.Status != metav1.ConditionTrue || s.Completed == "":
		return fmt.Errorf("it is not complete: %s: %s", ready.Reason, ready.Message)
	case s.Pending != s.Last:
		return fmt.Errorf("backup %d is pending, and %d is the last", s.Pending, s.Last)
	case len(missing) > 0:
		return fmt.Errorf("%q never ran on the pod", missing)
	case w.home.loaded != want.history || w.archives[s.Last].history != want.history:
		return fmt.Errorf("Jenkins holds %q, and the last backup %q", w.home.loaded, w.archives[s.Last].history)
	}
	return nil
}

// haveArchives fills the volume, as an earlier resource of the same name has left it.
func (w *world) haveArchives() {
	w.archives, w.counted = map[int]archive{1: {history: "old"}, 2: {history: "recent"}}, 2
}

// recovery restores an old backup, and then loses its pod.
func recovery(t *testing.T, w *world, crds []string) simtest.Scenario {
	w.haveArchives()
	u := resource(t, "backup", "restore")
	require.NoError(t, unstructured.SetNestedField(u.Object, int64(1), "spec", "restore", "recoveryOnce"))
	require.NoError(t, unstructured.SetNestedField(u.Object, int64(30*24*3600), "spec", "backup", "interval"))
	return w.scenario(crds, ending{history: "old"}, createAll(u), deletePod())
}

// schedule takes a backup every ten minutes.
func schedule(t *testing.T, w *world, crds []string) simtest.Scenario {
	w.haveArchives()
	u := resource(t, "backup", "restore")
	require.NoError(t, unstructured.SetNestedField(u.Object, int64(600), "spec", "backup", "interval"))
	return w.scenario(crds, ending{history: "recent"}, createAll(u), simtest.Step{Name: "ten minutes pass", Wait: 10 * time.Minute})
}

// failedSeed loses a pod whose seed has failed, so that the base phase takes no farewell backup.
func failedSeed(t *testing.T, w *world, crds []string) simtest.Scenario {
	w.haveArchives()
	w.opts.Agent.Off = true
	w.opts.Machine.SeedBuilds = 1
	w.jenkins.OnBuild(func(string, int) jenkinstest.BuildState { return jenkinstest.Failure })
	u := resource(t, "seedJobs", "backup", "restore")
	require.NoError(t, unstructured.SetNestedField(u.Object, int64(30*24*3600), "spec", "backup", "interval"))
	s := w.scenario(crds, ending{}, createAll(u), deletePod())
	delete(s.Always, agentFirst)
	// A pod that is deleted before it was restored must get no farewell backup. The story "recovery" has that case.
	s.SkipFaults = []simtest.Fault{simtest.EarlyStep}
	// After a crash, the build's result may be unknown.
	s.Ignore = append(s.Ignore, simtest.Ignore{Check: "same-end", Kind: jenkinsKind.Kind, Field: "metadata.annotations"})
	s.Finally = simrig.Properties{"the old pod had a farewell backup, and the new one has its history": w.checkFarewell}
	return s
}

func (w *world) checkFarewell(context.Context, client.Reader) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	// A deleted pod goes after a second, which is too soon for a restart of the operator or a second attempt.
	hadTime := w.commandDoubts.Count() == 0 && !w.commandDoubts.WasRefused()
	if hadTime && w.archives[4].pod != w.archives[3].pod {
		return fmt.Errorf("the archives are %v", w.archives)
	}
	if w.home.loaded != "recent" {
		return fmt.Errorf("Jenkins holds %q", w.home.loaded)
	}
	return nil
}

// scripts runs a script whose Secret comes late, and which is then edited.
func scripts(t *testing.T, w *world, crds []string) simtest.Scenario {
	files := &corev1.ConfigMap{ObjectMeta: named("scripts"), Data: map[string]string{"a.groovy": "first"}}
	return w.scenario(crds, ending{ran: []string{"second"}},
		createAll(files, resource(t, "groovyScripts")),
		simtest.Create(&corev1.Secret{ObjectMeta: named("passwords"), StringData: map[string]string{"pw": planted}}),
		simtest.Edit("edit the script", files, func(c *corev1.ConfigMap) { c.Data["a.groovy"] = "second" }),
	)
}

// seeds runs a seed on one pod, and on the next.
func seeds(t *testing.T, w *world, crds []string) simtest.Scenario {
	return w.scenario(crds, ending{ran: []string{"the seed at main"}}, createAll(resource(t, "seedJobs")), deletePod())
}

// lastSeed gives the agent a new image, and then removes the only seed.
func lastSeed(t *testing.T, w *world, crds []string) simtest.Scenario {
	u := resource(t, "seedJobs")
	s := w.scenario(crds, ending{}, createAll(u),
		simtest.Edit("change the agent's image", u, func(u *unstructured.Unstructured) { u.Object["spec"].(map[string]any)["seedJobAgentImage"] = "agent:2" }),
		simtest.Edit("remove the seed", u, func(u *unstructured.Unstructured) { unstructured.RemoveNestedField(u.Object, "spec", "seedJobs") }),
	)
	s.Finally["the agent goes with the last seed"] = w.checkNoAgent
	return s
}

// firstSeed stops after the install.
func firstSeed(t *testing.T, w *world, crds []string) simtest.Scenario {
	return w.scenario(crds, ending{}, createAll(resource(t, "seedJobs")))
}

type story func(t *testing.T, w *world, crds []string) simtest.Scenario

func scenarios(t *testing.T, names ...string) simrig.Scenarios {
	stories := map[string]story{
		"recovery": recovery, "schedule": schedule, "scripts": scripts, "seeds": seeds, "last seed": lastSeed, "failed seed": failedSeed,
	}
	crds := testenv.CRDFiles(t, crd)
	all := simrig.Scenarios{}
	for _, name := range names {
		all[name] = func() simtest.Scenario { return stories[name](t, newWorld(), crds) }
	}
	return all
}

func TestSlowSearch(t *testing.T) {
	scenarios(t, "recovery", "scripts", "seeds", "failed seed").Check(t, simtest.CrashAfter)
	scenarios(t, "recovery", "scripts").Check(t, simtest.Refused, simtest.LostReply, simtest.LateWrite)
	scenarios(t, "schedule", "last seed").Check(t, simtest.CrashAfter, simtest.LostReply)
}

func TestCampaign(t *testing.T) {
	scenarios(t, "recovery", "schedule", "scripts", "seeds", "last seed", "failed seed").Campaign(t)
}

func TestSlowSearchReportsAMissingWatch(t *testing.T) {
	crds := testenv.CRDFiles(t, crd)
	for kind, story := range map[string]story{"Secret": scripts, "ConfigMap": scripts, "Pod": slowSidecar, "Deployment": firstSeed} {
		t.Run(kind, func(t *testing.T) {
			simrig.Finds(t, "wakes", func() simtest.Scenario {
				s := story(t, newWorld(), crds)
				s.Finally = nil
				simrig.WithoutWatch(&s, kind)
				return s
			})
		})
	}
}

// slowSidecar changes the pod in a way that the base phase does not answer with a write to the resource.
func slowSidecar(t *testing.T, w *world, crds []string) simtest.Scenario {
	return w.scenario(crds, ending{}, createAll(resource(t)), simtest.Step{Name: "a container is not ready", Do: func(ctx context.Context, c client.Client) error {
		patch := `[{"op":"replace","path":"/status/containerStatuses/0/ready","value":false}]`
		return c.Status().Patch(ctx, &corev1.Pod{ObjectMeta: named("jenkins-ci")}, client.RawPatch(types.JSONPatchType, []byte(patch)))
	}})
}

func TestSlowSearchReportsABrokenPromise(t *testing.T) {
	crds := testenv.CRDFiles(t, crd)
	for promise, c := range map[string]struct {
		story    story
		from, to string
	}{
		notOverwritten: {schedule, "/backup.sh/3", "/backup.sh/2"},
		notTooEarly:    {schedule, "/restore.sh/2", "/get-latest.sh"},
		endsComplete:   {recovery, "/restore.sh/1", "/restore.sh/2"},
	} {
		t.Run(promise, func(t *testing.T) {
			simrig.Finds(t, promise, func() simtest.Scenario {
				w := newWorld()
				w.mistakes = map[string]string{c.from: c.to}
				s := c.story(t, w, crds)
				s.Steps, s.Replay = s.Steps[:1], "clean"
				return s
			})
		})
	}
	t.Run(runsOnce, func(t *testing.T) {
		simrig.Finds(t, runsOnce, func() simtest.Scenario {
			s := seeds(t, newWorld(), crds)
			s.Replay = "clean"
			s.Steps[1] = simtest.Step{Name: "clear the status, as if for a new pod", Do: func(ctx context.Context, c client.Client) error {
				patch := `{"status":{"appliedGroovyScripts":null,"userConfigurationCompletedTime":null}}`
				return c.Status().Patch(ctx, resource(t), client.RawPatch(types.MergePatchType, []byte(patch)))
			}}
			return s
		})
	})
}

func TestSlowSearchWithVariations(t *testing.T) { simrig.Vary(t, scenarios(t, "scripts")["scripts"]) }
