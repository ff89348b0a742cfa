package branchplan_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settle/settle/statemachine/machinetest"
	"github.com/settle/settle/terraform/branchplan"
)

// The file pins the names of the types and fields that users' recordings hold.
func TestAStoredRecordingReplays(t *testing.T) {
	m, err := branchplan.New(branchplan.Options{Planner: "test-sqp9w"})
	require.NoError(t, err)
	machinetest.CheckReplay(t, m, "testdata/stored/recording-v1.jsonl", "branchplan")
}
