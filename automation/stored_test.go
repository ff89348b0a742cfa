package automation_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/settle/settle/automation"
	"github.com/settle/settle/statemachine"
)

func TestStoredNames(t *testing.T) {
	var stored struct {
		UID  types.UID
		Jobs []struct {
			Automation, Name, Label string
			Kind                    automation.Kind
			Number                  int64
		}
	}
	require.NoError(t, json.Unmarshal(must(os.ReadFile("testdata/stored/names.json")), &stored))
	require.Len(t, stored.Jobs, 3)
	for _, want := range stored.Jobs {
		a := sample()
		a.Name, a.UID = want.Automation, stored.UID
		job, _, err := automation.NewJob(a, want.Kind, want.Number, automation.Context{}, now)
		require.NoError(t, err)
		require.Equal(t, want.Name, job.Name)
		require.Equal(t, map[string]string{"policy.open-cluster-management.io/policyautomation-name": want.Label}, job.Labels)
		require.Empty(t, validation.IsDNS1123Label(job.Name))
		require.Empty(t, validation.IsValidLabelValue(want.Label))
	}
}

func TestStoredLedger(t *testing.T) {
	text := string(must(os.ReadFile("testdata/stored/ledger.json")))
	in := given(automation.ModeOnce, "c1")
	a := &in.Observed.Automation
	a.UID, a.Generation, a.Ledger = "6f1c1d0e-8a55-4a0b-9d0c-3f6f1b2f7a10", 4, text
	require.Equal(t, []string{"pa-manual-2005e7aaf3", "pa-once-ef76e72823", "pa-everyevent-bdc12c8b4d"}, a.Slots())
	require.EqualValues(t, "Idle", machine.Decide(in).State)

	in.Observed.Jobs = []automation.AnsibleJob{heldJob(*a, automation.KindManual, 12)}
	want := strings.Replace(strings.TrimSpace(text), `"n":11,"at":"2024-05-01T08`, `"n":12,"at":"2024-05-01T10`, 1)
	require.Equal(t, []statemachine.Action{automation.Commit{Ledger: want}}, machine.Decide(in).Actions)
}

func TestAStoredSeriesStillWaits(t *testing.T) {
	in := annotated(given(automation.ModeDisabled), "true")
	in.Observed.Automation.Ledger = string(must(os.ReadFile("testdata/stored/ledger-series.json")))
	d := machine.Decide(in)
	require.Empty(t, d.Actions)
	require.Equal(t, at(210), d.Result.At.Format(time.RFC3339))
}

// Whatever the ledger holds, a job in the slot is committed, and that moves the slot on.
func FuzzLedger(f *testing.F) {
	f.Add(string(must(os.ReadFile("testdata/stored/ledger.json"))))
	for _, seed := range []string{"", " \r\n", "null", "[]", "{", "{}{}", `{"v":2}`, `{"manual":{"n":-1}}`,
		`{"manual":{"repeats":-1}}`, `{"manual":{"n":1e99}}`,
		`{"manual":{"n":9223372036854775807}}`, `{"manual":{"n":4503599627370496}}`, `{"once":{"at":"0000-01-01T00:00:00+24:00"}}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		in := given(automation.ModeDisabled)
		a := &in.Observed.Automation
		a.Ledger = text
		var job automation.AnsibleJob
		job.Name, job.Finalizers = a.Slots()[0], []string{automation.Finalizer}
		in.Observed.Jobs = []automation.AnsibleJob{job}

		d := machine.Decide(in)
		require.Equal(t, "commit a job", d.Reason)
		a.Ledger = d.Actions[0].(automation.Commit).Ledger
		require.True(t, json.Valid([]byte(a.Ledger)))
		require.NotEqual(t, job.Name, a.Slots()[0])
	})
}
