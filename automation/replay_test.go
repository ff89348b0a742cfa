package automation_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settle/settle/automation"
	"github.com/settle/settle/statemachine/machinetest"
)

// The file pins the names of the types and fields that users' recordings hold.
func TestAStoredRecordingReplays(t *testing.T) {
	m, err := automation.New(automation.Options{Hold: 10 * time.Minute})
	require.NoError(t, err)
	machinetest.CheckReplay(t, m, "testdata/stored/recording-v1.jsonl", "automation")
}
