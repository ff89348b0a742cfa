package lifecycle_test

import (
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settle/settle/internal/replayfuzz"
	"github.com/settle/settle/jenkins/lifecycle"
	"github.com/settle/settle/statemachine/machinetest"
)

// storedRecording pins the names of the types and fields that users' recordings hold.
const storedRecording = "testdata/stored/recording-v1.jsonl"

func TestAStoredRecordingReplays(t *testing.T) {
	m, err := lifecycle.New(lifecycle.Options{})
	require.NoError(t, err)
	machinetest.CheckReplay(t, m, storedRecording, "lifecycle")
}

func FuzzRecordedInput(f *testing.F) {
	m, err := lifecycle.New(lifecycle.Options{})
	require.NoError(f, err)
	replayfuzz.Run(f, storedRecording, func(recording io.Reader) error {
		_, err := machinetest.Replay(m, recording, "")
		return err
	})
}
