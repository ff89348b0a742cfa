package statemachine_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/internal/golden"
	"github.com/settle/settle/requeue"
	sm "github.com/settle/settle/statemachine"
)

type (
	facts = []sm.Fact[backups, sm.NoRecords]
	rules = []sm.Rule[backups, sm.NoRecords]
)

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func fact(name string, f sm.Finding) sm.Fact[backups, sm.NoRecords] {
	return sm.Fact[backups, sm.NoRecords]{Name: name, Test: func(input) sm.Finding { return f }}
}

func TestNewTableRefuses(t *testing.T) {
	ab, last := facts{fact("A", sm.Finding{}), fact("B", sm.Finding{})}, sm.Rule[backups, sm.NoRecords]{Name: "last"}
	for want, c := range map[string]struct {
		facts facts
		rules rules
	}{
		`fact "A": the name is empty or repeated`:    {append(ab, ab[0]), rules{last}},
		`fact "A": Test is nil`:                      {facts{{Name: "A"}}, rules{last}},
		`fact "a b": rename or hide it`:              {facts{fact("a b", sm.Finding{})}, rules{last}},
		`rule "r": there is no fact "C"`:             {ab, rules{{Name: "r", When: sm.Any(sm.True("A"), sm.All(sm.False("C")))}, last}},
		`rule "last": the name is empty or repeated`: {ab, rules{{Name: "last", When: sm.True("A")}, last}},
		`rule "narrow" can never fire`:               {ab, rules{{Name: "wide", When: sm.True("A")}, {Name: "narrow", When: sm.All(sm.True("B"), sm.True("A"))}, last}},
		`rule "never" can never fire`:                {ab, rules{{Name: "never", When: sm.All(sm.True("A"), sm.False("A"))}, last}},
		`rule "last" can never fire`:                 {ab, rules{{Name: "known", When: sm.Any(sm.True("A"), sm.False("A"))}, {Name: "unknown", When: sm.Unknown("A")}, last}},
		"must end in a rule without a guard":         {ab, rules{{Name: "r", When: sm.True("A")}}},
		"a table must end":                           {},
	} {
		_, err := sm.NewTable(c.facts, c.rules)
		assert.ErrorContains(t, err, want)
	}
}

func TestLargeTableIsChecked(t *testing.T) {
	var fs facts
	var rs rules
	for i := range 60 {
		a, b := fmt.Sprint("A", i), fmt.Sprint("B", i)
		fs = append(fs, fact(a, sm.Finding{}), fact(b, sm.Finding{}))
		rs = append(rs, sm.Rule[backups, sm.NoRecords]{Name: a, When: sm.All(sm.True(a), sm.False(b))})
	}
	_, err := sm.NewTable(fs, append(rs, rules{{Name: "again", When: rs[59].When}, {Name: "last"}}...))
	assert.ErrorContains(t, err, `rule "again" can never fire`)
}

func TestTableDecides(t *testing.T) {
	hidden := fact("not published", sm.No("Early", "").Until(now.Add(time.Minute)))
	hidden.Hidden = true
	table, err := sm.NewTable(
		facts{fact("A", sm.Yes("Yes", "a").Until(now.Add(time.Hour))), hidden, fact("B", sm.Finding{Reason: "Zero"})},
		rules{
			{Name: "unknown is not false", When: sm.False("B"), State: "Wrong"},
			{Name: "fires", When: sm.All(sm.True("A"), sm.Any(sm.True("B"), sm.False("not published"))), State: "Right",
				Then: func(in input, f sm.Facts) sm.Decision {
					return sm.Decision{
						Conditions: []metav1.Condition{conditions.True("C", f.Get("not published").Reason, ""), conditions.True("A", "Yes", "more")},
						Result:     requeue.After(in.Now, 2*time.Minute, "own"),
					}
				}},
			{Name: "last"},
		})
	require.NoError(t, err)
	assert.Empty(t, cmp.Diff(sm.Decision{
		State: "Right", Reason: "fires", Result: requeue.After(now, time.Minute, "not published"),
		Conditions: []metav1.Condition{conditions.True("A", "Yes", "more"), conditions.Unknown("B", "Zero", ""), conditions.True("C", "Early", "")},
	}, table.Machine().Decide(input{Now: now})))
}

func TestMermaid(t *testing.T) {
	table, err := backupTable()
	require.NoError(t, err)
	golden.Check(t, "testdata/backup.mmd", table.Mermaid())

	table, err = sm.NewTable(nil, rules{{Name: "\"]\nclick r0 <img> `x` #1;", State: "%%{init}"}})
	require.NoError(t, err)
	assert.Equal(t, `flowchart TD
  r0["<b>#34;#93;#10;click r0 #60;img#62; #96;x#96; #35;1#59;</b><br/>otherwise"]
  s0(["#37;#37;#123;init#125;"])
  r0 --> s0
`, table.Mermaid())
}

func TestAnswer(t *testing.T) {
	a, b, c, d := start{now}, start{now.Add(1)}, start{now.Add(2)}, start{now.Add(3)}
	outcomes := []sm.Outcome{{Action: a, Value: []int{}}, {Action: b, Err: errors.New("down")}, {Action: c, Value: "text"}}
	for action, want := range map[start]string{
		a: "[] true <nil>", b: "[] true down", c: "[] true start a backup yielded a string, not a []int", d: "[] false <nil>",
	} {
		value, asked, err := sm.Answer[[]int](outcomes, action)
		assert.Equal(t, want, fmt.Sprint(value, asked, err))
	}
}

func TestInputChanges(t *testing.T) {
	in := input{Generation: 5, Conditions: conditions.Merge(nil, conditions.MarkReady("Done", "m"), 1, now)}
	assert.False(t, in.Changes(conditions.True("Ready", "Done", "m")), "a new generation alone is no news")
	assert.True(t, in.Changes(conditions.True("Ready", "Done", "other")))
	assert.True(t, in.Changes(conditions.True("New", "Done", "m")))
}

func FuzzDeriveName(f *testing.F) {
	for _, s := range []string{"", "a.b", "-", "日本", "\xff", strings.Repeat("Long", 80)} {
		f.Add(s, "plan", "uid")
		f.Add("app", s, s)
	}
	f.Fuzz(func(t *testing.T, base, role, key string) {
		name := sm.DeriveName(base, role, key)
		assert.Empty(t, validation.IsDNS1123Label(name), name)
		assert.NotEqual(t, name, sm.DeriveName(base, role, key, "next"))
	})
}

// Names made by earlier releases must be made again.
func TestDeriveNameIsPinned(t *testing.T) {
	assert.Equal(t, "app-plan-df59627bb4", sm.DeriveName("app", "plan", "uid", "1"))
	assert.Equal(t, strings.Repeat("a", 47)+"-plan-df59627bb4", sm.DeriveName(strings.Repeat("A", 300), "plan", "uid", "1"))
}
