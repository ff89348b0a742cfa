package golden_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settle/settle/internal/golden"
)

// A user's own flag of the usual name must not clash with ours.
var _ = flag.Bool("update", false, "unused")

type spy struct {
	testing.TB
	failure string
}

func (s *spy) Errorf(format string, args ...any) { s.failure += fmt.Sprintf(format, args...) }

func setUpdate(t *testing.T, flagValue, envValue string) {
	before := flag.Lookup("settle.update").Value.String()
	require.NoError(t, flag.Set("settle.update", flagValue))
	t.Cleanup(func() { require.NoError(t, flag.Set("settle.update", before)) })
	t.Setenv("SETTLE_UPDATE", envValue)
}

func TestCheck(t *testing.T) {
	setUpdate(t, "false", "")
	for name, tc := range map[string]struct{ file, got, failure string }{
		"equal":         {file: "a\nb\n", got: "a\nb\n"},
		"CRLF checkout": {file: "a\r\nb\r\n", got: "a\nb\n"},
		"changed line":  {file: "a\nb\n", got: "a\nc\n", failure: `"c"`},
		"final newline": {file: "a\n", got: "a", failure: "differs"},
		"missing file":  {failure: "-settle.update"},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "x.txt")
			if tc.file != "" {
				require.NoError(t, os.WriteFile(path, []byte(tc.file), 0o600))
			}
			s := &spy{TB: t}
			golden.Check(s, path, tc.got)
			require.Equal(t, tc.failure == "", s.failure == "", s.failure)
			require.Contains(t, s.failure, tc.failure)
		})
	}
}

func TestUpdate(t *testing.T) {
	for name, how := range map[string][2]string{"flag": {"true", ""}, "environment": {"false", "1"}} {
		t.Run(name, func(t *testing.T) {
			setUpdate(t, how[0], how[1])
			path := filepath.Join(t.TempDir(), "testdata", "x.txt")
			golden.Check(t, path, "new\n")
			got, err := os.ReadFile(path)
			require.NoError(t, err)
			require.Equal(t, "new\n", string(got))
		})
	}
}
