package layer_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/machinetest"
	"github.com/settle/settle/terraform/layer"
)

// at moves the decision, and the last plan with it, to an instant.
func at(instant string) edit {
	t, err := time.Parse(time.RFC3339, instant)
	if err != nil {
		panic(err)
	}
	return func(in *layer.Input) { in.Now, in.Observed.LastPlan.Date = t, t.Format(time.UnixDate) }
}

func TestWindowsBlockUntilTheirEdge(t *testing.T) {
	midnight, nightly := at("2026-03-02T00:00:00Z"), window("deny", "0 0 * * *", "1h")
	only := func(layers []string, verbs ...layer.Verb) edit {
		w := nightly
		w.Layers, w.Actions = layers, verbs
		return windows(w)
	}
	run(t,
		rests("the first instant", given(midnight, windows(nightly)), layer.ApplyNeeded, time.Hour),
		rests("no longer than drift", given(midnight, windows(window("deny", "0 0 * * *", "24h"))), layer.ApplyNeeded, drift),
		rests("a skipped start", given(at("2026-03-29T01:45:00Z"), windows(window("deny", "CRON_TZ=Europe/Paris 30 2 * * *", "1h"))), layer.ApplyNeeded, 15*time.Minute),
		rests("a closed allow", given(midnight, requested, windows(window("allow", "0 2 * * *", "1h"))), layer.PlanNeeded, 2*time.Hour),
		rests("deny beats allow", given(midnight, windows(window("allow", "0 0 * * *", "8h"), nightly)), layer.ApplyNeeded, time.Hour),
		applies("the end", given(at("2026-03-02T01:00:00Z"), windows(nightly))),
		applies("another action", given(midnight, only([]string{"*"}, layer.Plan))),
		applies("another layer", given(midnight, only([]string{"[b-z]*"}, layer.Apply))),
		applies("no layers", given(midnight, only(nil, layer.Apply))),
	)
	machinetest.Run(t, newMachine(layer.Options{DefaultWindows: []layer.Window{nightly}}), []testCase{
		rests("a default window", given(midnight), layer.ApplyNeeded, time.Hour),
	})
}

func TestAWindowThatOpensDuringASlowQueryBlocks(t *testing.T) {
	in := given(at("2026-03-01T23:59:58Z"), guarded, summary(harmless), windows(window("deny", "0 0 * * *", "1h")))
	in.Outcomes[0].At = in.Now.Add(time.Second)
	require.Len(t, decide(machine, in).Actions, 1)
	in.Outcomes[0].At = in.Now.Add(2 * time.Second)
	require.Empty(t, decide(machine, in).Actions)
}

func TestInvalidWindowsFailClosed(t *testing.T) {
	malformed := window("deny", "* * * * *", "1h")
	malformed.Layers = []string{"other["}
	for _, w := range []layer.Window{
		window("deny", "0 0 30 2 *", "2d"), window("deny", "0 0 30 2", "1h"), window("deny", "0 0 30 2 *", "0s"),
		window("deny", "@every 1h", "1s"), window("deny", "TZ=UTC", "1h"), window("deny", "TZ=Mars/Olympus 0 0 30 2 *", "1h"),
		window("allow", "* * * * *", "2d"), malformed,
	} {
		in := given(windows(w))
		run(t, rests(w.Schedule+" "+w.Duration, in, layer.ApplyNeeded, drift))
		require.True(t, slices.ContainsFunc(decide(machine, in).Events, func(e statemachine.Event) bool { return e.Warning }))
	}
}
