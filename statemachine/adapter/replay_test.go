package adapter_test

import (
	"bytes"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	sm "github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/statemachine/machinetest"
)

type scale struct{ replicas int }

func (scale) String() string { return "scale" }

// asksOnce lists the action until it has an outcome.
func asksOnce(action sm.Action, types ...any) sm.Machine[*corev1.ConfigMap, progress] {
	return sm.Machine[*corev1.ConfigMap, progress]{Types: types, Decide: func(in buildInput) sm.Decision {
		if _, asked := in.Outcome(action); asked {
			return sm.Decision{State: "Done"}
		}
		return actions(sm.Try{action})
	}}
}

func recordingOf(t *testing.T, m sm.Machine[*corev1.ConfigMap, progress]) string {
	b := newBuilder(t)
	var recording bytes.Buffer
	b.Machine, b.Recording = m, &recording
	_, err := b.pass(t.Context())
	require.NoError(t, err)
	return recording.String()
}

func TestAReplaySeesAnUnexportedFieldChange(t *testing.T) {
	recording := recordingOf(t, asksOnce(scale{1}, scale{}))
	released := regexp.MustCompile(`,"unexported":"\w+"`).ReplaceAllString(recording, "")
	require.NotEqual(t, recording, released)
	for name, c := range map[string]struct {
		recording string
		today     scale
		differs   bool
	}{
		"unchanged":                      {recording: recording, today: scale{1}},
		"changed":                        {recording: recording, today: scale{2}, differs: true},
		"changed to zero":                {recording: recording, differs: true},
		"a recording without the digest": {recording: released, today: scale{1}},
	} {
		differences, err := machinetest.Replay(asksOnce(c.today, scale{}), strings.NewReader(c.recording), "")
		require.NoError(t, err, name)
		assert.Equal(t, c.differs, len(differences) > 0, name)
	}
}

func TestTheCommonActionsNeedNoEntryInTypes(t *testing.T) {
	child := func(value string) *corev1.ConfigMap {
		return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: buildKey.Namespace, Name: "child"}, Data: map[string]string{"k": value}}
	}
	for _, action := range []sm.Action{adapter.Create{Object: child("a")}, adapter.Patch{Merge: "{}"}, adapter.AddFinalizer{Name: "example.com/a"}} {
		recording := recordingOf(t, asksOnce(action))
		differences, err := machinetest.Replay(asksOnce(action), strings.NewReader(recording), "")
		require.NoError(t, err)
		assert.Empty(t, differences)

		differences, err = machinetest.Replay(asksOnce(adapter.Create{Object: child("b")}), strings.NewReader(recording), "")
		require.NoError(t, err)
		assert.NotEmpty(t, differences)
	}
}
