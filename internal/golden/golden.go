// Package golden compares a test's output with a checked-in file.
//
// To rewrite the files, run the tests with -settle.update, or with
// SETTLE_UPDATE=1 in the environment. Only the latter works across packages
// that do not all import this one.
package golden

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// The name has a prefix because this package ends up in users' test binaries,
// which often define -update themselves.
var update = flag.Bool("settle.update", false, "rewrite settle's golden files")

const remedy = "to accept the new output, run the test with -settle.update or SETTLE_UPDATE=1"

// Check fails the test unless the file at path holds got. CRLF and LF compare
// equal, and a missing file is a failure. When updating, it writes the file
// and its directories instead.
func Check(t testing.TB, path, got string) {
	t.Helper()
	if *update || os.Getenv("SETTLE_UPDATE") == "1" {
		if err := write(path, got); err != nil {
			t.Errorf("update golden file: %v", err)
		}
		return
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Errorf("read golden file: %v\n%s", err, remedy)
		return
	}
	if diff := cmp.Diff(lines(string(want)), lines(got)); diff != "" {
		t.Errorf("%s differs (-want +got):\n%s%s", path, diff, remedy)
	}
}

func write(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(text), 0o644)
}

func lines(text string) []string {
	return strings.Split(strings.ReplaceAll(text, "\r\n", "\n"), "\n")
}
