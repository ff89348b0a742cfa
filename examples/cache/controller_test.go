package cache

import (
	"errors"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/statemachine/controller/controllertest"
)

var scheme = runtime.NewScheme()

func init() {
	utilruntime.Must(clientgoscheme.AddToScheme(scheme))
	utilruntime.Must(AddToScheme(scheme))
}

func newCache(changes ...func(*Cache)) *Cache {
	c := &Cache{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "a"}, Spec: Spec{Image: "cache:1", Replicas: 2, Storage: "1Gi", Config: "size 1"}}
	for _, change := range changes {
		change(c)
	}
	return c
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "default", Name: name} }

func tlsSecret(value string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: named("tls"), Data: map[string][]byte{"tls.key": []byte(value)}}
}

func withTLS(c *Cache) { c.Spec.TLSSecret = "tls" }

func stalled(reason, message string) []metav1.Condition {
	return conditions.MarkStalled(reason, message)
}

func TestDecide(t *testing.T) {
	hourly := func(c *Cache) { c.Spec.BackupSchedule = "@hourly" }
	controllertest.Table[*Cache]{Controller: Controller(Registry{}), Scheme: scheme, Cases: []controllertest.Case[*Cache]{{
		Name:   "a new one gets its servers after its password is recorded",
		Object: newCache(),
		Plan: `
			add finalizer example.settle.settle.github.io/registry to the object
			create ConfigMap a
			create Secret a-auth
			create Service a
			record Secret/a-auth
			create StatefulSet a`,
		State:  "Progressing",
		Status: Status{Endpoint: "a.default.svc:6379"},
	}, {
		Name: "nothing is new", Was: newCache(), Object: newCache(),
		State: "Ready", Status: Status{ReadyReplicas: 2, Endpoint: "a.default.svc:6379"},
	}, {
		Name: "a new configuration rolls the pods", Was: newCache(), Object: newCache(func(c *Cache) { c.Spec.Config = "size 2" }),
		Plan: `
			update ConfigMap a
			  data[cache.conf]: "size 1" -> "size 2"
			update StatefulSet a
			  its pods roll`,
		State: "Progressing",
	}, {
		Name: "a pod is not ready", Was: newCache(), Object: newCache(),
		Given:      []client.Object{&appsv1.StatefulSet{ObjectMeta: named("a"), Status: appsv1.StatefulSetStatus{ReadyReplicas: 1}}},
		Conditions: conditions.MarkReconciling("Progressing", "StatefulSet a: 1 of 2 replicas are ready"),
	}, {
		Name: "the Secret for TLS is missing", Was: newCache(), Object: newCache(withTLS),
		Conditions: stalled("MissingSecret", "StatefulSet a: the Secret tls does not exist"),
	}, {
		Name: "a new certificate rolls the pods", Was: newCache(withTLS), Object: newCache(withTLS),
		WasGiven: []client.Object{tlsSecret("one")}, Given: []client.Object{tlsSecret("two")},
		Plan: `
			update StatefulSet a
			  its pods roll`,
	}, {
		Name: "the password is lost", Was: newCache(), Object: newCache(func(c *Cache) { c.Spec.Image = "cache:2" }),
		Gone:       []client.Object{&corev1.Secret{ObjectMeta: named("a-auth")}},
		Conditions: stalled("ChildLost", ""),
	}, {
		Name: "an autoscaler has scaled", Was: newCache(), Object: newCache(func(c *Cache) { c.Spec.Autoscaled, c.Spec.Image = true, "cache:2" }),
		Given: []client.Object{&appsv1.StatefulSet{ObjectMeta: named("a"), Spec: appsv1.StatefulSetSpec{Replicas: ptr.To[int32](9)}}},
		Plan: `
			update StatefulSet a
			  spec.template.spec.containers[cache].image: "cache:1" -> "cache:2"`,
	}, {
		Name: "fewer shards", Was: newCache(func(c *Cache) { c.Spec.Shards = 2 }), Object: newCache(func(c *Cache) { c.Spec.Shards = 1 }),
		Plan: "delete Service a-shard-1", State: "Ready",
	}, {
		Name: "storage that is no size deletes nothing", Was: newCache(), Object: newCache(func(c *Cache) { c.Spec.Storage = "1 GB" }),
		Conditions: stalled("InvalidSpec", `spec.storage is "1 GB", and must be a size such as 1Gi`),
	}, {
		Name: "missed backups become one", Was: newCache(hourly), Object: newCache(hourly), Later: 200 * time.Minute,
		Plan: `
			create Job a-backup-31557780
			record every/Job.batch/a-backup@2030-01-01T03:00:00Z`,
		State: "Ready", Wake: 40 * time.Minute,
	}, {
		Name: "a schedule that does not parse", Was: newCache(), Object: newCache(func(c *Cache) { c.Spec.BackupSchedule = "daily" }),
		Conditions: stalled("InvalidChild", `Job a-backup: the schedule "daily": expected exactly 5 fields, found 1: [daily]`),
	}, {
		Name: "paused", Was: newCache(), Object: newCache(func(c *Cache) { c.Spec.Paused, c.Spec.Replicas = true, 5 }),
		State: "Paused", Conditions: []metav1.Condition{conditions.False("Ready", "Paused", "")},
	}, {
		Name: "deletion waits for the registry, also in a pause", Was: newCache(),
		Object:  newCache(func(c *Cache) { c.Spec.Paused, c.DeletionTimestamp = true, &metav1.Time{Time: time.Unix(1, 0)} }),
		Answers: map[string]any{"clean up for " + Finalizer: errors.New("it is down")},
		Plan:    "clean up for " + Finalizer, State: "Deleting",
	}}}.Run(t)
}
