package automation_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settle/settle/automation"
	"github.com/settle/settle/statemachine/machinetest"
)

// The file pins the names of the types and fields that users' recordings hold.
func TestAStoredRecordingReplays(t *testing.T) {
	m, err := automation.New(automation.Options{})
	require.NoError(t, err)
	machinetest.CheckReplay(t, m, "testdata/stored/recording-v1.jsonl", "automation")
}
