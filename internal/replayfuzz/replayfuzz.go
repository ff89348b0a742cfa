// Package replayfuzz fuzzes a machine with damaged forms of its stored recording.
package replayfuzz

import (
	"bytes"
	"io"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

// Run checks that no input, record or outcome that can be decoded makes replay panic, and that an
// error names its line. Each line of the file is a seed.
func Run(f *testing.F, file string, replay func(io.Reader) error) {
	recording, err := os.ReadFile(file)
	require.NoError(f, err)
	for line := range bytes.Lines(recording) {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		if err := replay(bytes.NewReader(line)); err != nil {
			require.Regexp(t, `line \d+|is empty`, err.Error())
		}
	})
}
