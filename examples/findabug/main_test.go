package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle/internal/golden"
)

func TestSearchFindsTheBugAndPassesTheRepair(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(&out))
	parts := strings.Split(out.String(), "\n\n")
	require.Len(t, parts, 3)
	golden.Check(t, "testdata/finding.txt", parts[1]+"\n")
	assert.Contains(t, parts[2], "Findings: 0.")
}
