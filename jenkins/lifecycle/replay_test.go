package lifecycle_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settle/settle/jenkins/lifecycle"
	"github.com/settle/settle/statemachine/machinetest"
)

// The file pins the names of the types and fields that users' recordings hold.
func TestAStoredRecordingReplays(t *testing.T) {
	m, err := lifecycle.New(lifecycle.Options{})
	require.NoError(t, err)
	machinetest.CheckReplay(t, m, "testdata/stored/recording-v1.jsonl", "lifecycle")
}
