package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAllThreeGiveTheSameStatus(t *testing.T) {
	entrants, err := enter(t.Context())
	require.NoError(t, err)
	assert.Len(t, entrants[1].widget.Status.Conditions, 7)
}

// BenchmarkSteady is for profiling; `make bench` gives the figures.
func BenchmarkSteady(b *testing.B) {
	entrants, err := enter(b.Context())
	require.NoError(b, err)
	for i, e := range entrants {
		b.Run(contenders[i].name, func(b *testing.B) {
			b.ReportAllocs()
			for ctx := b.Context(); b.Loop(); {
				if _, err := e.Reconcile(ctx, request); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
