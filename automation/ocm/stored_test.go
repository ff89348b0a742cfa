package ocm_test

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settle/settle/automation"
	"github.com/settle/settle/internal/testenv"
)

func stored(t *testing.T, name string) *object {
	text, err := os.ReadFile("testdata/stored/" + name)
	require.NoError(t, err)
	return testenv.Object(t, "ns", string(text))
}

func storedHub(t *testing.T) *hub {
	h := hubOn(t, newFakeClient(), "ns")
	h.create(newPolicy("ns", "policy"), stored(t, "automation.yaml"))
	h.violate("c1")
	return h
}

func TestAStoredLaunchIsResumed(t *testing.T) {
	h := storedHub(t)
	h.create(stored(t, "job.yaml"))
	h.clock.Step(time.Hour)
	h.replicaOn(h.client).settle()

	h.onlyJob()
	require.NoError(t, h.spent(automation.KindEveryEvent))
	require.Equal(t, `{"v":1,"everyEvent":{"n":3,"at":"2024-05-01T11:00:00Z"}}`, h.pa().GetAnnotations()[ledgerKey])
	require.Equal(t, stored(t, "automation.yaml").GetAnnotations()[statusKey], h.pa().GetAnnotations()[statusKey])
	require.Len(t, h.events.All(), 1, "the stored state was reported again")
}

func TestAJobIsWrittenAsStored(t *testing.T) {
	h := storedHub(t)
	h.replicaOn(h.client).settle()

	want, got := stored(t, "job.yaml"), h.onlyJob()
	require.Equal(t, want.GetName(), got.GetName())
	require.Equal(t, want.GetLabels(), got.GetLabels())
	require.Equal(t, want.GetAnnotations(), got.GetAnnotations())
	require.Equal(t, want.GetFinalizers(), got.GetFinalizers())
}
