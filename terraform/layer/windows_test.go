package layer_test

import (
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/yaml"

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

func TestMistypedActionsAndLayersFailClosed(t *testing.T) {
	// By its schedule the deny is never open, and the allow always.
	deny, allow := window("deny", "0 0 30 2 *", "1h"), window("allow", "* * * * *", "1h")
	check := func(w layer.Window, why string) {
		t.Helper()
		run(t,
			rests(why+"/apply", given(windows(w)), layer.ApplyNeeded, drift),
			rests(why+"/plan", given(windows(w), requested), layer.PlanNeeded, drift),
		)
		require.Contains(t, message(decide(machine, given(windows(w))), layer.ConditionHasLastPlanFailed), why)
	}
	for _, action := range []layer.Verb{"Apply", "plan,apply", "*", ""} {
		for _, w := range []layer.Window{deny, allow} {
			w.Actions = []layer.Verb{action}
			check(w, fmt.Sprintf("actions: %q is neither", action))
		}
	}
	for _, pattern := range []string{
		"x, app", "{x,app}", "App", "", "prod/app", "^app$", ".*", "prod-.*", "app-", "a_p", "[A-Z]*", "[!x]*", "x[", `x\*`, strings.Repeat("?", 254),
	} {
		deny.Layers, allow.Layers = []string{pattern}, []string{"app", pattern}
		check(deny, fmt.Sprintf("layers: the pattern %q", pattern))
		check(allow, fmt.Sprintf("layers: the pattern %q", pattern))
	}
}

func TestAFaultyWindowOfOtherLayersBlocksNothing(t *testing.T) {
	deny, allow := window("deny", "* * * * *", "1h"), window("allow", "* * * * *", "1h")
	deny.Layers, deny.Actions, allow.Layers = []string{"db"}, []layer.Verb{"Apply"}, []string{"x, app"}
	require.Empty(t, decide(machine, given(windows(deny))).Events)
	d := decide(machine, given(windows(deny, allow)))
	require.Len(t, d.Actions, 1)
	require.Contains(t, message(d, layer.ConditionHasLastPlanFailed), "syncWindows[1] is invalid: layers")
}

func TestAPatternIsFaultyOnlyIfNoNameMatches(t *testing.T) {
	// Patterns of up to three elements that match any name match one of up to five characters.
	names, elements := []string{""}, []string{"x", "-", ".", "*", "?", "[-_]", `[\-_]`, "[^a-z0-9]", `\x`, ","}
	for i := 0; len(names[i]) < 5; i++ {
		names = append(names, names[i]+"x", names[i]+"-", names[i]+".")
	}
	names = slices.DeleteFunc(names, func(name string) bool { return validation.IsDNS1123Subdomain(name) != nil })
	for i := range 11 * 11 * 10 {
		optional := append(elements, "")
		pattern := optional[i%11] + optional[i/11%11] + elements[i/121]
		w := window("deny", "0 0 30 2 *", "1h")
		w.Layers = []string{pattern}
		matches := slices.ContainsFunc(names, func(name string) bool {
			ok, _ := path.Match(pattern, name)
			return ok
		})
		require.Equal(t, matches, len(decide(machine, given(windows(w))).Actions) == 1, pattern)
	}
}

func TestADefaultWindowThatNoNameCanMatchIsReportedAndNotRefused(t *testing.T) {
	w := window("deny", "0 0 30 2 *", "1h")
	w.Layers = []string{"x, app"}
	d := decide(newMachine(layer.Options{DefaultWindows: []layer.Window{w}}), given())
	require.Empty(t, d.Actions)
	require.Contains(t, message(d, layer.ConditionHasLastPlanFailed), "DefaultWindows[0] is invalid: layers")
}

func TestTheManualsWindowFreezesTheWeekend(t *testing.T) {
	text, err := os.ReadFile("testdata/weekend.yaml")
	require.NoError(t, err)
	var weekend []layer.Window
	require.NoError(t, yaml.UnmarshalStrict(text, &weekend))
	appliesOn := func(day int) bool {
		in := given(windows(weekend...))
		in.Now = time.Date(2026, time.May, day, 12, 0, 0, 0, time.UTC)
		in.Observed.Name, in.Observed.LastPlan.Date = "prod-db", in.Now.Format(time.UnixDate)
		return len(decide(machine, in).Actions) > 0
	}
	const friday, sunday, monday = 1, 3, 4
	require.Equal(t, []bool{true, false, true}, []bool{appliesOn(friday), appliesOn(sunday), appliesOn(monday)})
}
