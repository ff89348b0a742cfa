// Package replayfuzz fuzzes a machine with damaged forms of its stored recording.
package replayfuzz

import (
	"bytes"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/machinetest"
)

// Run checks that no input, record or outcome that can be decoded makes the machine panic, and that an
// error names its line. Each line of the file is a seed.
func Run[O, R any](f *testing.F, m statemachine.Machine[O, R], file string) {
	recording, err := os.ReadFile(file)
	require.NoError(f, err)
	for line := range bytes.Lines(recording) {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		if _, err := machinetest.Replay(m, bytes.NewReader(line), ""); err != nil {
			require.Regexp(t, `line \d+|is empty`, err.Error())
		}
	})
}
