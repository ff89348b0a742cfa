package children_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"github.com/settle/settle/conditions"
	sm "github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/children"
	"github.com/settle/settle/statemachine/internal/apptest"
	"github.com/settle/settle/statemachine/internal/content"
	"github.com/settle/settle/statemachine/internal/family"
)

type list = []children.Child

const complete = "conditions: [{type: Complete, status: 'True'}]"

var (
	app   = apptest.New("web")
	start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
)

func observe() children.Observed {
	kind := func(apiVersion, kind string, example any) family.Kind {
		return family.Kind{APIVersion: apiVersion, Kind: kind, GoType: family.GoType(example)}
	}
	return children.Observed{Now: start, Observation: family.Observation{
		Controller: "app",
		Owner:      family.Owner{APIVersion: "example.com/v1", Kind: "App", Namespace: "default", Name: "web", UID: "owner-uid", Created: start},
		Kinds: []family.Kind{
			kind("v1", "ConfigMap", corev1.ConfigMap{}), kind("v1", "Secret", corev1.Secret{}), kind("v1", "Service", corev1.Service{}),
			kind("v1", "Pod", corev1.Pod{}), kind("v1", "PersistentVolumeClaim", corev1.PersistentVolumeClaim{}), kind("batch/v1", "Job", batchv1.Job{}),
			kind("apps/v1", "Deployment", appsv1.Deployment{}), kind("apps/v1", "StatefulSet", appsv1.StatefulSet{}), kind("apps/v1", "DaemonSet", nil),
			{APIVersion: "example.com/v1", Kind: "Database"},
			{APIVersion: "rbac.authorization.k8s.io/v1", Kind: "ClusterRole", ClusterScoped: true, Elsewhere: true},
		},
	}}
}

func actionsOf(p children.Planned) (all []sm.Action) {
	for _, action := range p.Decision(nil).Actions {
		if alone, ok := action.(sm.Try); ok {
			action = alone[0]
		}
		all = append(all, action)
	}
	return all
}

// carryOut plans until nothing is left to do, and gives each child that it writes the status.
func carryOut(t testing.TB, o children.Observed, status string, desired ...children.Child) children.Observed {
	for range 10 {
		for _, action := range actionsOf(children.Plan(o, desired...)) {
			o.Records = children.Record(o.Records, []sm.Outcome{{Action: action}})
			without := func(key family.Key) []family.Object {
				return slices.DeleteFunc(slices.Clone(o.Objects), func(other family.Object) bool { return other.Key() == key })
			}
			switch a := action.(type) {
			case family.Write:
				o.Objects = append(without(a.Key), stored(t, a, status))
			case family.Mark:
				o.Objects = append(without(a.Key), marked(t, o, a))
			case family.Remove:
				o.Objects = without(a.Key)
			case family.SetFinalizer:
				o.Owner.HasFinalizer = a.Present
			}
			slices.SortStableFunc(o.Objects, func(a, b family.Object) int { return a.Key().Compare(b.Key()) })
		}
	}
	require.Empty(t, children.Plan(o, desired...).String())
	return o
}

func stored(t testing.TB, w family.Write, status string) family.Object {
	u := parse(t, "{kind: X, status: {"+status+"}}")
	maps.Copy(u.Object, w.Object)
	u.SetUID(types.UID("uid-of-" + w.Key.Name))
	u.SetResourceVersion("2")
	u.SetGeneration(1)
	seen, err := family.See(family.Kind{APIVersion: u.GetAPIVersion(), Kind: u.GetKind()}, u)
	require.NoError(t, err)
	return seen
}

func marked(t testing.TB, o children.Observed, mark family.Mark) family.Object {
	before := o.Objects[slices.IndexFunc(o.Objects, func(other family.Object) bool { return other.Key() == mark.Key })]
	content, err := json.Marshal(before.Content)
	require.NoError(t, err)
	patch, err := json.Marshal(mark.Patch)
	require.NoError(t, err)
	content, err = jsonpatch.MergePatch(content, patch)
	require.NoError(t, err)
	u := parse(t, string(content))
	u.SetUID(before.UID)
	seen, err := family.See(family.Kind{APIVersion: u.GetAPIVersion(), Kind: u.GetKind()}, u)
	require.NoError(t, err)
	return seen
}

func parse(t testing.TB, text string) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	require.NoError(t, yaml.Unmarshal([]byte(text), u))
	return u
}

func readyOf(p children.Planned) metav1.Condition {
	ready, _ := conditions.Get(p.Decision(nil).Conditions, conditions.Ready)
	return ready
}

func config(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

func secret(data map[string]string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: app.Meta(""), StringData: data}
}

func TestBadInputIsNamedAndDeletesNothing(t *testing.T) {
	a, b := children.Apply(config("a")), children.Apply(config("b"))
	endless := map[string]any{}
	endless["self"] = endless
	database := func(spec any) *unstructured.Unstructured {
		return &unstructured.Unstructured{Object: map[string]any{"apiVersion": "example.com/v1", "kind": "Database", "metadata": map[string]any{"name": "db"}, "spec": spec}}
	}
	var tooMany list
	for i := range 800 {
		tooMany = append(tooMany, children.Step(fmt.Sprint(i, strings.Repeat("x", 200))))
	}
	yields := func(path string) list { return list{children.Apply(app.Deployment(), children.Yield(path))} }
	for message, desired := range map[string]list{
		"ConfigMap a: it is listed twice":                               {a, children.Once(config("a"))},
		"ConfigMap b: it comes after ConfigMap a, which closes a cycle": {children.Apply(config("a"), children.After(b)), children.Apply(config("b"), children.AfterReady(a))},
		"ConfigMap a: it comes after ConfigMap a":                       {children.Apply(config("a"), children.After(a))},
		"a child that is not in the plan: ConfigMap b":                  {children.Apply(config("a"), children.After(b))},
		`"spec.replica": the object has no such field`:                  yields("spec.replica"),
		`"spec.replicas.x": the object has no such field`:               yields("spec.replicas.x"),
		`containers[other].image": the object has no such`:              yields("spec.template.spec.containers[other].image"),
		"it names an item of a list":                                    yields("spec.template.spec.containers[main]"),
		"a [ is not closed":                                             yields("spec[x"),
		`"": it is empty`:                                               yields(""),
		`"spec.size": the object has no such field`:                     {children.Apply(database(map[string]any{}), children.Yield("spec.size"))},
		"the kind of a *v1.Ingress is not declared":                     {children.Apply(app.Ingress())},
		"the kind Node of v1 is not declared":                           {children.Apply(corev1ac.Node("a"))},
		"a *v1.ConfigMap is nil":                                        {children.Apply((*corev1.ConfigMap)(nil))},
		"a *unstructured.Unstructured is nil":                           {children.Apply((*unstructured.Unstructured)(nil))},
		"a <nil> is nil":                                                {children.Apply(nil)},
		"a string is nil, or is no Kubernetes object":                   {children.Apply("a")},
		"a ConfigMap has no name":                                       {children.Apply(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "a-"}})},
		`the name "a/b"`:                                                {children.Apply(config("a/b"))},
		"ConfigMap other/a is outside its owner's namespace":            {children.Apply(corev1ac.ConfigMap("a", "other"))},
		"Database db: spec: JSON cannot hold this float64":              {children.Apply(database(math.NaN()))},
		"nested without end":                                            {children.Apply(database(endless))},
		"only a Secret can have Random":                                 {children.Apply(config("a"), children.Random("key"))},
		`the key "key" has two sources`:                                 {children.Apply(secret(map[string]string{"key": "x"}), children.Random("key"))},
		"data.key is not valid":                                         {children.Apply(parse(t, "{apiVersion: v1, kind: Secret, metadata: {name: a}, data: {key: not base64}}"))},
		"RollsWith needs a pod template":                                {b, children.Apply(config("a"), children.RollsWith(b))},
		"it holds the digest for RollsWith":                             {b, children.Apply(app.Deployment(), children.RollsWith(b), children.Yield("spec.template"))},
		"a step has no name":                                            {children.Step("")},
		`Job web: the schedule "0 25 * * *"`:                            {children.Every("0 25 * * *", 1, app.Job(""))},
		"Every must keep at least one":                                  {children.Every("@daily", 0, app.Job(""))},
		"would pass their limit of 196608 bytes":                        tooMany,
	} {
		t.Run(message, func(t *testing.T) {
			o := carryOut(t, observe(), "", children.Apply(config("leftover")), children.Step("done"))
			p := children.Plan(o, append(desired, children.Apply(app.Service()))...)
			assert.Equal(t, "InvalidChild", readyOf(p).Reason)
			assert.Contains(t, readyOf(p).Message, message)
			assert.Contains(t, p.String(), "create Service default/web", "the others go on")
			after := carryOut(t, o, "", desired...)
			assert.True(t, slices.ContainsFunc(after.Objects, func(o family.Object) bool { return o.Key().Name == "leftover" }))
			assert.Contains(t, after.Records.String(), "step/done")
		})
	}
	unread := children.Plan(children.Observed{}, a)
	assert.Equal(t, []any{"", "InvalidChild"}, []any{unread.String(), readyOf(unread).Reason})
}

func TestWhatHoldsReadyBack(t *testing.T) {
	const all = "observedGeneration: 1, replicas: 2, updatedReplicas: 2, readyReplicas: 2, availableReplicas: 2"
	database := parse(t, "{apiVersion: example.com/v1, kind: Database, metadata: {name: web}}")
	daemons := parse(t, "{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: web}}")
	partitioned := app.StatefulSet()
	partitioned.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateStatefulSetStrategy{Partition: ptr.To[int32](1)}
	for _, c := range []struct {
		child        children.Child
		status, want string
	}{
		{children.Apply(app.Deployment()), all, "Ready"},
		{children.Apply(app.Deployment()), "", "Progressing Deployment web: its controller has not seen the latest change"},
		{children.Apply(app.Deployment()), "observedGeneration: 1, readyReplicas: 2, availableReplicas: 2", "Progressing Deployment web: 0 of 2 replicas are updated"},
		{children.Apply(app.Deployment()), strings.Replace(all, "replicas: 2", "replicas: 3", 1), "Progressing Deployment web: 1 old replicas have yet to go"},
		{
			children.Apply(app.Deployment()), "observedGeneration: 1, conditions: [{type: Progressing, status: 'False', reason: ProgressDeadlineExceeded}]",
			"Stalled Deployment web: Progressing is False: ProgressDeadlineExceeded",
		},
		{children.Apply(app.Deployment(), children.Optional()), "", "Ready"},
		{children.Apply(app.StatefulSet()), "observedGeneration: 1, readyReplicas: 2, updatedReplicas: 1", "Progressing StatefulSet web: 1 of 2 replicas are updated"},
		{children.Apply(partitioned), "observedGeneration: 1, readyReplicas: 2, updatedReplicas: 1", "Ready"},
		{children.Apply(daemons), "observedGeneration: 1, desiredNumberScheduled: 3, updatedNumberScheduled: 3", "Progressing DaemonSet web: 0 of 3 replicas are available"},
		{children.Once(app.Job("")), "active: 1", "Progressing Job web: it is not complete"},
		{children.Apply(app.Job("")), "conditions: [{type: Failed, status: 'True', reason: BackoffLimitExceeded}]", "Stalled Job web: Failed is True: BackoffLimitExceeded"},
		{children.Apply(app.Pod("")), "phase: Succeeded", "Ready"},
		{children.Apply(app.Pod("")), "phase: Running", "Progressing Pod web: it has no condition Ready yet"},
		{children.Apply(app.Claim()), "phase: Pending", "Progressing PersistentVolumeClaim web: it is not bound"},
		{children.Apply(database), "", "Ready"},
		{children.Apply(database), "conditions: [{type: Ready, status: 'False', message: no disk}]", "Progressing Database web: Ready is False: no disk"},
		{children.Apply(database), "conditions: [{type: Ready, status: 'True', observedGeneration: 7}]", "Progressing Database web: its controller has not seen the latest change"},
		{children.Apply(database), "conditions: [{type: Stalled, status: 'True'}]", "Stalled Database web: Stalled is True"},
		{children.Apply(database, children.ReadyWhen("Synced")), "conditions: [7, {type: Ready, status: 'True'}]", "Progressing Database web: it has no condition Synced yet"},
	} {
		p := children.Plan(carryOut(t, observe(), c.status, c.child), c.child)
		got := string(p.Decision(nil).State)
		if !p.Ready() {
			got += " " + readyOf(p).Message
		}
		assert.Equal(t, c.want, got, c.status)
	}
}

func TestAPlanReadsAsADiffAndHidesSecrets(t *testing.T) {
	o := carryOut(t, observe(), "", children.Apply(app.Deployment()), children.Apply(secret(nil)))
	next := app.DeepCopy()
	next.Spec.Image, next.Spec.Replicas = "web:2", 3
	before := content.WithSpare(o)
	p := children.Plan(o, children.Apply(next.Deployment()), children.Apply(secret(map[string]string{"password": "hunter2"})))
	assert.Equal(t, `update Deployment default/web
  spec.replicas: 2 -> 3
  spec.template.spec.containers[main].image: "web:1" -> "web:2"
update Secret default/web
  data.password: none -> ""
  data.password: a new value
`, p.String())
	assert.Equal(t, before, content.WithSpare(o), "the input is unchanged")

	d := p.Decision(nil)
	raw, err := json.Marshal(d.Actions)
	require.NoError(t, err)
	write := actionsOf(p)[1].(family.Write)
	assert.NotRegexp(t, "hunter2|aHVudGVyMg|104 117 110|0x68, 0x75", fmt.Sprintf("%s %v %+v %#v %#v", raw, d, write, write, struct{ w family.Write }{write}))
	assert.Equal(t, "hunter2", string(write.Literal.Reveal()["password"]))
	other := actionsOf(children.Plan(o, children.Apply(secret(map[string]string{"password": "other"}))))[0].(family.Write)
	assert.Equal(t, write.Object, other.Object, "no stored digest covers a value")
}

func TestTheThreeFormsOfAnObjectGiveOneWrite(t *testing.T) {
	service := app.Service()
	service.ResourceVersion, service.Status.LoadBalancer.Ingress = "7", []corev1.LoadBalancerIngress{{IP: "10.0.0.1"}}
	want := actionsOf(children.Plan(observe(), children.Apply(service)))
	for _, object := range []any{
		corev1ac.Service("web", "").WithLabels(app.Selector()).WithSpec(corev1ac.ServiceSpec().WithSelector(app.Selector()).WithPorts(corev1ac.ServicePort().WithName("web").WithPort(80))),
		parse(t, "{apiVersion: v1, kind: Service, metadata: {name: web, labels: {app: web}}, spec: {selector: {app: web}, type: null, ports: [{name: web, port: 80}]}}"),
	} {
		assert.Equal(t, want, actionsOf(children.Plan(observe(), children.Apply(object))))
	}
}

func TestPruningWaitsForWhatReplacesAChild(t *testing.T) {
	o := carryOut(t, observe(), "", children.Apply(app.Deployment()), children.Apply(config("old")))
	job := children.Apply(app.Job(""))
	missing := children.Needs(children.Secret{Name: "tls"})
	for name, desired := range map[string]list{
		"it waits for another":  {job, children.Apply(app.StatefulSet(), children.AfterReady(job))},
		"it cannot be created":  {children.Apply(app.StatefulSet(), missing)},
		"its old form is there": {children.Apply(app.Deployment(), missing), children.Apply(config("new"))},
	} {
		after := carryOut(t, o, "", desired...)
		assert.True(t, slices.ContainsFunc(after.Objects, func(o family.Object) bool { return o.Key().Name == "old" }), name)
	}
	assert.Len(t, carryOut(t, o, "", job).Objects, 1)
}

func TestAScheduleRunsEachFiringOnceAndKeepsTheLast(t *testing.T) {
	o, backups := observe(), children.Every("@hourly", 2, app.Job("-backup"))
	names := func() (all []string) {
		for _, job := range o.Objects {
			all = append(all, strings.TrimPrefix(job.Key().Name, "web-backup-31557"))
		}
		return all
	}
	for _, c := range []struct {
		minutes time.Duration
		jobs    []string
	}{{59, nil}, {60, []string{"660"}}, {61, []string{"660"}}, {250, []string{"660", "840"}}, {300, []string{"840", "900"}}} {
		o.Now = start.Add(c.minutes * time.Minute)
		o = carryOut(t, o, complete, backups)
		assert.Equal(t, c.jobs, names())
		assert.Equal(t, o.Now.Truncate(time.Hour).Add(time.Hour), children.Plan(o, backups).Decision(nil).Result.At)
	}
	assert.Len(t, carryOut(t, o, "", children.Every(" ", 2, app.Job("-backup"))).Objects, 2, "no schedule keeps the history")
	o.Objects = nil
	assert.Empty(t, children.Plan(o, backups).String(), "a run that is deleted is not made again")
}

func TestARunThatIsStillGoingIsNeitherPrunedNorOvertaken(t *testing.T) {
	o, backups := observe(), children.Every("@hourly", 1, app.Job("-backup"))
	o.Now = start.Add(time.Hour)
	o = carryOut(t, o, "active: 1", backups)
	o.Now = start.Add(3 * time.Hour)
	assert.Empty(t, children.Plan(o, backups).String())

	o.Now, o.Records = start.Add(2*time.Hour), nil
	o = carryOut(t, o, complete, children.Every("@hourly", 2, app.Job("-backup")))
	assert.Len(t, carryOut(t, o, "", backups).Objects, 2)
}

func TestAChildThatBecomesOnceIsKept(t *testing.T) {
	o := carryOut(t, observe(), "", children.Apply(secret(nil), children.Random("password")))
	o = carryOut(t, o, "", children.Once(secret(nil), children.Random("password")))
	assert.Empty(t, children.Plan(o).String())
}

func TestAStepRunsAgainForAnotherKey(t *testing.T) {
	o := carryOut(t, observe(), "", children.Step("register", children.AgainFor("here")))
	there := children.Step("register", children.AgainFor("there"))
	assert.Contains(t, children.Plan(o, there).String(), "run the step register")
	assert.Len(t, carryOut(t, o, "", there).Records, 1)
}

func TestAnOwnerThatIsDeletedWithoutItsChildrenLeavesThoseElsewhere(t *testing.T) {
	o := carryOut(t, observe(), "", children.Apply(parse(t, "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: web}}")))
	o.Owner.Deleting = true
	assert.Equal(t, "delete ClusterRole web\n", children.Plan(o).String())
	o.Owner.Orphans = true
	assert.Equal(t, []sm.Action{family.SetFinalizer{}}, actionsOf(children.Plan(o)))
}

func TestACopyFromNowhereIsNoRandomValue(t *testing.T) {
	p := children.Plan(observe(), children.Apply(secret(nil), children.Copy("password", children.Secret{}, "")))
	assert.Equal(t, "MissingSecret", readyOf(p).Reason)
}

// The time for a child must not grow with their number.
func BenchmarkPlanWithNothingNew(b *testing.B) {
	for _, n := range []int{100, 1000} {
		var desired list
		for i := range n {
			service := app.Service()
			service.Name = fmt.Sprint("shard-", i)
			desired = append(desired, children.Apply(service))
		}
		o := carryOut(b, observe(), "", desired...)
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				children.Plan(o, desired...)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/child")
		})
	}
}
