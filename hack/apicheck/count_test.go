package main

import (
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Most names are the contract between a machine and its binding, which users copy for a CRD of their own. Lower the
// limit when names go, and raise it only for a feature that is worth learning.
func TestThePublicAPIDoesNotGrow(t *testing.T) {
	const limit = 1645
	found, err := count(os.DirFS("../.."))
	require.NoError(t, err)
	assert.Less(t, found.total(), limit, "too many exported names:\n%s", found)
}

func TestWhatCountsAsAnExportedName(t *testing.T) {
	for source, want := range map[string]int{
		"const A, b, C = 1, 2, 3; var D, e int":                     3,
		"func F() { type Local int; const C = 1 }; func g() {}":     1,
		"type T struct{ A, B, c int; Embedded }":                    3,
		"type I interface{ M(); m(); Embedded }":                    2,
		"type T[p any] int; func (*T[p]) M() {}; func (T[p]) m(){}": 2,
		"type t[P any] struct{ A int }; func (t[P]) M() {}":         0,
		"type A = other.T": 1,
	} {
		found, err := count(fstest.MapFS{"shop/shop.go": file("package shop; " + source)})
		require.NoError(t, err, source)
		assert.Equal(t, want, found.total(), source)
	}
}

func TestOnlyPublicPackagesCount(t *testing.T) {
	tree := fstest.MapFS{}
	for _, name := range []string{
		"shop/a.go", "shop/b.go", "shop/till/a.go", "shop/a_test.go", "shop/a.txt",
		"shop/internal/a.go", "shop/testdata/a.go", "cmd/a.go", "examples/a.go", "hack/a.go", ".cache/a.go",
	} {
		tree[name] = file("package p; const A = 1")
	}
	var out strings.Builder
	require.NoError(t, printCounts(&out, tree))
	assert.Equal(t, "    2 shop\n    1 shop/till\n    3 in all\n", out.String())
}

func TestAFileThatDoesNotParseFailsTheCount(t *testing.T) {
	_, err := count(fstest.MapFS{"shop/a.go": file("package")})
	assert.ErrorContains(t, err, "shop/a.go")
}
