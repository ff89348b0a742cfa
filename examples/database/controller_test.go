package database_test

import (
	"errors"
	"net/http"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/examples/database"
	"github.com/settle/settle/statemachine/controller/controllertest"
)

var scheme = runtime.NewScheme()

func init() {
	utilruntime.Must(clientgoscheme.AddToScheme(scheme))
	utilruntime.Must(database.AddToScheme(scheme))
}

type change = func(*database.Database)

func shop(changes ...change) *database.Database {
	db := &database.Database{
		ObjectMeta: metav1.ObjectMeta{Namespace: "store", Name: "shop"},
		Spec:       database.Spec{Shape: database.Shape{SizeGB: 10, Version: "17"}, Credentials: "cloud"},
	}
	for _, apply := range changes {
		apply(db)
	}
	return db
}

func credentials(name, token string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "store", Name: name}, Data: map[string][]byte{"token": []byte(token)}}
}

func larger(db *database.Database)   { db.Spec.SizeGB = 20 }
func mistyped(db *database.Database) { db.Spec.Credentials = "clod" }
func adopting(db *database.Database) { db.Spec.AdoptID = "old" }
func deleted(db *database.Database)  { db.DeletionTimestamp = &metav1.Time{Time: time.Unix(1, 0)} }

// found returns what the driver finds, with a host and a password.
func found(remote controllertest.Remote) map[string]controllertest.Remote {
	remote.Info = "db.example.com"
	remote.Values = map[string]string{"password": "one"}
	return map[string]controllertest.Remote{"db": remote}
}

func TestDecide(t *testing.T) {
	const finalizer = "the finalizer for children elsewhere"
	const soon, later = 10 * time.Second, 5 * time.Minute
	stalled := conditions.MarkStalled
	asBefore := found(controllertest.Remote{})
	cases := []controllertest.Case[*database.Database]{{
		Name: "a new one is created after its finalizer", Object: shop(),
		Plan:       "add " + finalizer + "\n create remote db",
		Conditions: conditions.MarkReconciling("Progressing", "remote db: it is busy"), Wake: soon,
	}, {
		Name: "nothing is new", Was: shop(), Object: shop(), Remotes: asBefore,
		State: "Ready", Status: database.Status{Host: "db.example.com"}, Wake: later,
	}, {
		// doc:case
		Name: "someone has resized it", Was: shop(), Object: shop(),
		Remotes: found(controllertest.Remote{Spec: database.Shape{SizeGB: 50, Version: "17"}}),
		Plan: `
			update remote db
			  spec.sizeGB: 50 -> 10`,
		State: "Progressing", Wake: soon,
		// doc:end
	}, {
		Name: "nothing is written while it is busy", Was: shop(), Object: shop(larger), Remotes: found(controllertest.Remote{Busy: true}),
		State: "Progressing", Wake: soon,
	}, {
		Name: "a rotated password reaches its copy", Was: shop(), Object: shop(), WasRemotes: asBefore,
		Remotes: map[string]controllertest.Remote{"db": {Values: map[string]string{"password": "two"}}},
		Plan:    "update Secret shop-conn\n data.password changes", State: "Ready", Wake: later,
	}, {
		Name: "an outage keeps the host and the Secret", Was: shop(), Object: shop(), Remotes: found(controllertest.Remote{Err: errors.New("down")}),
		Conditions: conditions.MarkReconciling("RemoteUnread", "remote db: it cannot be read: down"),
		Status:     database.Status{Host: "db.example.com"}, Wake: soon,
	}, {
		Name: "a rate limit changes nothing, and is waited out", Was: shop(), Object: shop(),
		Remotes: found(controllertest.Remote{Err: &database.Error{Code: http.StatusTooManyRequests, RetryAfter: 90 * time.Second}}),
		State:   "Progressing", Status: database.Status{Host: "db.example.com"}, Wake: 90 * time.Second,
	}, {
		Name: "a refusal does not quote the token", Was: shop(), Object: shop(),
		Remotes:    found(controllertest.Remote{Err: &database.Error{Code: http.StatusUnauthorized, Message: "bad token key-shop"}}),
		Conditions: stalled("ChildRefused", "remote db: its API refuses to show it: the cloud answers 401: bad token <secret 1>"), Wake: time.Minute,
	}, {
		Name: "a size that is refused", Was: shop(), Object: shop(larger), Remotes: asBefore,
		Answers: map[string]any{"update remote db": &database.Error{Code: http.StatusBadRequest, Message: "too large"}},
		Plan:    "update remote db", Wake: time.Minute,
		Conditions: stalled("ChildRefused", "remote db: its API refuses to update it: the cloud answers 400: too large"),
	}, {
		Name: "a create that times out is not sent again", Object: shop(),
		Answers: map[string]any{"create remote db": errors.New("timeout")},
		Plan:    "add " + finalizer + "\n create remote db", Wake: soon,
		Conditions: conditions.MarkReconciling("Progressing", "remote db: the call to create it has failed: timeout"),
	}, {
		Name: "one that has gone is not made again", Was: shop(), Object: shop(), Remotes: found(controllertest.Remote{Gone: true}),
		Conditions: stalled("Lost", ""), Wake: time.Minute,
	}, {
		Name: "unless a person asks", Was: shop(), Remotes: found(controllertest.Remote{Gone: true}),
		Object: shop(func(db *database.Database) {
			db.Annotations = map[string]string{"settle.settle.github.io/remake": "remote/db"}
		}),
		Plan: "remove the annotation " + "settle.settle.github.io/remake" + "\n create remote db", State: "Progressing", Wake: soon,
	}, {
		Name: "a stranger has tagged it", Was: shop(), Object: shop(larger), Remotes: found(controllertest.Remote{Tag: "theirs"}),
		Conditions: stalled("Taken", `remote db: "id-1" bears the tag "theirs" of another owner`), Wake: time.Minute,
	}, {
		Name: "adoption tags it", Object: shop(adopting), Remotes: found(controllertest.Remote{ID: "old", Spec: shop().Spec.Shape}),
		Plan: "add " + finalizer + "\n update remote db", State: "Progressing", Wake: soon,
	}, {
		Name: "nothing is created in place of one to adopt", Object: shop(adopting),
		Conditions: stalled("Lost", `remote db: there is no "old" to adopt`), Wake: time.Minute,
	}, {
		Name: "mistyped credentials", Object: shop(mistyped),
		Conditions: stalled("MissingSecret", `remote db: the Secret "clod" to log in with does not exist`), Wake: time.Minute,
	}, {
		Name: "deletion waits for the cloud, with the login that worked last", Was: shop(), Object: shop(mistyped, deleted), Remotes: asBefore,
		WasGiven: []client.Object{credentials("cloud", "key-shop")}, Gone: []client.Object{credentials("cloud", "")},
		Plan: "delete remote db", State: "Deleting", Wake: soon,
	}, {
		Name: "the finalizer goes once the database has", Was: shop(), Object: shop(deleted), Remotes: found(controllertest.Remote{Gone: true}),
		Plan: "remove " + finalizer,
	}, {
		Name: "an outage is no proof that it has gone", Was: shop(), Object: shop(deleted),
		Remotes: found(controllertest.Remote{Err: errors.New("down")}), State: "Deleting", Wake: soon,
	}, {
		Name: "a stranger's is not deleted", Was: shop(), Object: shop(deleted), Remotes: found(controllertest.Remote{Tag: "theirs"}),
		Plan: "remove " + finalizer,
	}, {
		Name: "the policy Orphan releases it", Was: shop(), Remotes: asBefore,
		Object: shop(deleted, func(db *database.Database) { db.Spec.DeletionPolicy = "Orphan" }),
		Plan:   "remove " + finalizer,
	}, {
		Name: "so does an orphaning delete", Was: shop(), Remotes: asBefore,
		Object: shop(deleted, func(db *database.Database) { db.Finalizers = []string{metav1.FinalizerOrphanDependents} }),
		Plan:   "remove " + finalizer,
	}}
	for i := range cases {
		cases[i].Given = []client.Object{credentials("cloud", "key-shop")}
	}
	controllertest.Table[*database.Database]{Controller: database.Controller(database.API{}), Scheme: scheme, Cases: cases}.Run(t)
}
