package userconfig_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settle/settle/jenkins/userconfig"
	"github.com/settle/settle/statemachine/machinetest"
)

// The file pins the names of the types and fields that users' recordings hold.
func TestAStoredRecordingReplays(t *testing.T) {
	m, err := userconfig.New(userconfig.Options{})
	require.NoError(t, err)
	machinetest.CheckReplay(t, m, "testdata/stored/recording-v1.jsonl", "userconfig")
}
