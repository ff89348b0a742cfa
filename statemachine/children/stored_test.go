package children_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/settle/settle/statemachine/children"
	"github.com/settle/settle/statemachine/internal/family"
)

// everyMark has a child for each thing that is stored.
func everyMark(t *testing.T) list {
	settings := children.Apply(app.ConfigMap(), children.Keep())
	source := children.Secret{Name: "source", Found: true, Keys: []string{"key"}, Digest: "digest"}
	return list{
		settings, children.Once(secret(nil), children.Random("password"), children.Copy("copy", source, "key")), children.Step("register"), children.Step("announce", children.AgainFor("key")),
		children.Apply(app.Deployment(), children.RollsWith(settings, source, children.Value(1.5)), children.Yield("spec.replicas")),
		children.Apply(parse(t, "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: web}}")),
		children.Every("@hourly", 1, app.Job("-backup")), children.Every("@hourly", 1, app.Job(strings.Repeat("-long", 12))),
	}
}

func observeSample(t *testing.T, name string) children.Observed {
	raw, err := os.ReadFile(filepath.Join("testdata", "stored", name))
	require.NoError(t, err)
	var sample children.Observed
	require.NoError(t, json.Unmarshal(raw, &sample))
	o := observe()
	o.Now, o.Objects, o.Records, o.Owner.HasFinalizer = start.Add(time.Hour), sample.Objects, sample.Records, true
	return o
}

func TestChildrenOfVersion1AreStillAsDesired(t *testing.T) {
	o := observeSample(t, "children-v1.json")
	require.Len(t, o.Objects, 6)
	assert.Empty(t, children.Plan(o, everyMark(t)...).String())

	o.Objects = nil
	assert.Equal(t, "ChildLost", readyOf(children.Plan(o, everyMark(t)...)).Reason)
	assert.NotRegexp(t, "Job|Secret|step", children.Plan(o, everyMark(t)...).String())
	assert.Equal(t, "settle-app", family.FieldManager("app"))
	assert.Equal(t, "settle.settle.github.io/app", children.Finalizer("app"))
}

// everyLaterMark adds a child for each thing that version 2 stores.
func everyLaterMark(t *testing.T) list {
	generated := &corev1.Secret{ObjectMeta: app.Meta("-generated")}
	migration := app.Job("-migrate")
	migration.Spec.TTLSecondsAfterFinished = ptr.To[int32](60)
	return append(everyMark(t),
		children.Apply(generated, children.Random("token")), children.Apply(app.Claim(), children.Retain()),
		children.Once(migration), children.Apply(app.Job("-check")))
}

func TestChildrenOfVersion2AreStillAsDesired(t *testing.T) {
	o := observeSample(t, "children-v2.json")
	require.Len(t, o.Objects, 10)
	assert.Empty(t, children.Plan(o, everyLaterMark(t)...).String())

	o.Objects = nil
	assert.Equal(t, "ChildLost", readyOf(children.Plan(o, everyLaterMark(t)...)).Reason)
	assert.NotRegexp(t, "Job|Secret|step", children.Plan(o, everyLaterMark(t)...).String())
}
