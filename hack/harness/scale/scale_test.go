package main

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle/hack/harness/internal/rig"
)

func TestARatioPastTheLimitFails(t *testing.T) {
	small := cost{elapsed: time.Second, cpu: time.Second, requests: 100, resident: 100, allocated: 100}
	for name, c := range map[string]struct {
		change func(*cost)
		want   string
	}{
		"at the limit": {func(*cost) {}, ""},
		"time":         {func(c *cost) { c.elapsed += time.Second }, "time grew 13.00 times, and the limit is 12"},
		"CPU":          {func(c *cost) { c.cpu += time.Second }, "CPU grew 13.00 times, and the limit is 12"},
		"requests":     {func(c *cost) { c.requests++ }, "requests grew 12.01 times, and the limit is 12"},
		"memory":       {func(c *cost) { c.resident++ }, "peak memory grew 12.01 times, and the limit is 12"},
		"no reading":   {func(c *cost) { c.resident = 0 }, "peak memory was not measured"},
	} {
		t.Run(name, func(t *testing.T) {
			large := cost{elapsed: 12 * time.Second, cpu: 12 * time.Second, requests: 1200, resident: 1200, allocated: 1200}
			c.change(&large)
			var out strings.Builder
			err := layersCase.compare(&out, small, large)
			assert.Contains(t, out.String(), "5000 layers")
			if c.want == "" {
				assert.NoError(t, err)
			} else {
				assert.EqualError(t, err, "layers: "+c.want)
			}
		})
	}
}

func TestFlagsChooseCasesAndSizes(t *testing.T) {
	chosen, err := choose("", 0, 0)
	require.NoError(t, err)
	assert.Len(t, chosen, len(cases))

	chosen, err = choose("", 10, 0)
	require.NoError(t, err)
	require.Len(t, chosen, 1)
	assert.Equal(t, []any{"layers", 10, 5000}, []any{chosen[0].name, chosen[0].small, chosen[0].large})

	_, err = choose("layer", 0, 0)
	require.ErrorContains(t, err, "not one of layers")
	_, err = choose("layers", 0, 10)
	require.ErrorContains(t, err, "-large above it")
}

func TestSlowAFewLayersSettleAndAreMeasured(t *testing.T) {
	rig.NeedServer(t)
	spent, err := layersCase.try(t.Context(), rig.BuildOperator(t), 10, 4)
	require.NoError(t, err)
	assert.Greater(t, spent.requests, 20.0, "each layer takes a create and a status")
	assert.Positive(t, spent.elapsed)
	assert.Positive(t, spent.cpu)
	assert.Positive(t, spent.resident)
	assert.Positive(t, spent.allocated)
}

func TestSlowAFewOldRunsArePrunedAndMeasured(t *testing.T) {
	rig.NeedServer(t)
	spent, err := oldRunsCase.try(t.Context(), rig.BuildOperator(t), 40, 4)
	require.NoError(t, err)
	assert.Greater(t, spent.requests, 30.0)
	assert.Positive(t, spent.cpu)
}
