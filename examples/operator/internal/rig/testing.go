package rig

import (
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"testing"

	"github.com/settle/settle/internal/testenv"
)

// Build compiles a program of this module for a test and returns its path. The directory is relative
// to the module, so "." is the operator.
func Build(t *testing.T, dir string) string {
	t.Helper()
	pkg := path.Join("github.com/settle/settle/examples/operator", dir)
	binary := filepath.Join(t.TempDir(), path.Base(pkg))
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-o", binary, pkg).CombinedOutput(); err != nil {
		t.Fatalf("build %s: %v\n%s", pkg, err, out)
	}
	return binary
}

// Missing skips a test for want of a tool, or fails it when CI=true.
func Missing(t *testing.T, why error) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(why)
	}
	t.Skip(why)
}

// NeedServer calls Missing unless an API server can be started.
func NeedServer(t *testing.T) {
	t.Helper()
	if os.Getenv("KUBEBUILDER_ASSETS") == "" {
		Missing(t, testenv.ErrNoAssets)
	}
}
