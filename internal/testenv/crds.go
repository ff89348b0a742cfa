package testenv

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/yaml"
)

// Two namespaced kinds for tests of the core. Both have a free-form spec and a
// status subresource.
const (
	// APIVersion is that of Widget and Gadget.
	APIVersion = "test.settle.settle.github.io/v1"
	// WidgetCRD defines Widget, whose status holds state, observedGeneration,
	// validated conditions and free-form records.
	WidgetCRD = "test.settle.settle.github.io_widgets.yaml"
	// GadgetCRD defines Gadget, whose status keeps state and prunes the rest.
	GadgetCRD = "test.settle.settle.github.io_gadgets.yaml"
)

//go:embed crds/*.yaml
var ownCRDs embed.FS

// InstallCRDs installs the CRDs with the given file names, unless it already
// has, and waits until they are served.
func (s *Server) InstallCRDs(names ...string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range names {
		if _, done := s.crds[name]; done {
			continue
		}
		if err := s.installCRD(name); err != nil {
			return fmt.Errorf("CRD %s: %w", name, err)
		}
	}
	return nil
}

func (s *Server) installCRD(name string) error {
	data, err := readCRD(name)
	if err != nil {
		return err
	}
	crd := &apiextensionsv1.CustomResourceDefinition{}
	if err := yaml.Unmarshal(data, crd); err != nil {
		return err
	}
	options := envtest.CRDInstallOptions{CRDs: []*apiextensionsv1.CustomResourceDefinition{crd}, MaxTime: patience}
	if _, err := envtest.InstallCRDs(s.Config, options); err != nil {
		return err
	}
	for _, version := range crd.Spec.Versions {
		if version.Served {
			s.crds[name] = metav1.TypeMeta{APIVersion: crd.Spec.Group + "/" + version.Name, Kind: crd.Spec.Names.Kind}
		}
	}
	return nil
}

// CRDFiles returns the paths of the CRDs with the given file names, for a simulated cluster.
func CRDFiles(t testing.TB, names ...string) (paths []string) {
	t.Helper()
	dir := t.TempDir()
	for _, name := range names {
		data, err := readCRD(name)
		must(t, err)
		paths = append(paths, filepath.Join(dir, name))
		must(t, os.WriteFile(paths[len(paths)-1], data, 0o600))
	}
	return paths
}

func readCRD(name string) ([]byte, error) {
	if dir := os.Getenv("SETTLE_CRDS"); dir != "" {
		// A mistyped directory must not pass for a run on the original CRDs.
		if _, err := os.Stat(dir); err != nil {
			return nil, fmt.Errorf("SETTLE_CRDS: %w", err)
		}
		if data, err := os.ReadFile(filepath.Join(dir, name)); !errors.Is(err, fs.ErrNotExist) {
			return data, err
		}
	}
	return ownCRDs.ReadFile("crds/" + name)
}
