package main

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheShortFormMakesFewMoreRequests(t *testing.T) {
	if os.Getenv("KUBEBUILDER_ASSETS") == "" && os.Getenv("CI") == "" {
		t.Skip("no API server: make test fetches one")
	}
	srv, err := startServer()
	require.NoError(t, err)
	defer func() { assert.NoError(t, srv.Stop()) }()
	var costs [][]cost
	for _, build := range []buildFunc{buildPlain, buildShort} {
		o, err := startOperator(t.Context(), srv, build)
		require.NoError(t, err)
		run, err := playPhases(t.Context(), o, "a")
		require.NoError(t, errors.Join(err, o.close()))
		costs = append(costs, run)
	}
	changedChildren := map[string]int{"first reconcile": 7, "a config edit": 2}
	for i, p := range phases {
		byHand, short := costs[0][i], costs[1][i]
		assert.LessOrEqual(t, short.total(), byHand.total()+4, p.name)
		assert.LessOrEqual(t, short.childWrites, changedChildren[p.name], p.name)
		if p.name == "a wake with nothing new" || p.name == "a restart" {
			assert.Zero(t, short.total()+byHand.total(), p.name)
		}
	}
}

// codeLines counts the lines after the imports that are neither empty nor a comment.
func codeLines(t *testing.T, file string) (count int) {
	text, err := os.ReadFile(file)
	require.NoError(t, err)
	_, code, _ := strings.Cut(string(text), "\n)\n")
	for line := range strings.Lines(code) {
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "//") {
			count++
		}
	}
	return count
}

func TestTheShortFormIsShorter(t *testing.T) {
	short, byHand := codeLines(t, "../cache/controller.go"), codeLines(t, "plain/cache.go")
	t.Logf("%d lines against %d", short, byHand)
	assert.Less(t, 3*short, 2*byHand)
}
