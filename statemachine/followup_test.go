package statemachine_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/internal/golden"
	sm "github.com/settle/settle/statemachine"
)

type followUp = sm.FollowUp[backups, sm.NoRecords]

// announcing returns a follow-up that sends an event, with the decision's state and the fact A in it.
func announcing(name string, when sm.Guard) followUp {
	return followUp{Name: name, When: when, Then: func(_ input, found sm.Facts, d sm.Decision) sm.Decision {
		d.Events = append(d.Events, sm.Event{Reason: name, Message: string(d.State) + " " + found.Get("A").Reason})
		return d
	}}
}

// overruling returns a table whose one rule publishes the opposite of its one fact, A.
func overruling(t *testing.T) *sm.Table[backups, sm.NoRecords] {
	overrule := func(input, sm.Facts) sm.Decision {
		return sm.Decision{Conditions: []metav1.Condition{conditions.False("A", "Overruled", "")}}
	}
	table, err := sm.NewTable(facts{fact("A", sm.Yes("Found", ""))}, rules{{Name: "only", State: "Idle", Then: overrule}})
	require.NoError(t, err)
	return table
}

func TestFollowUpsRunInOrderOnTheFactsAsFound(t *testing.T) {
	plain := overruling(t)
	first, err := plain.WithFollowUps(announcing("First", sm.True("A")), announcing("Skipped", sm.False("A")))
	require.NoError(t, err)
	table, err := first.WithFollowUps(announcing("<Last>", sm.Guard{}))
	require.NoError(t, err)

	d := table.Machine().Decide(input{})
	assert.Equal(t, []sm.Event{{Reason: "First", Message: "Idle Found"}, {Reason: "<Last>", Message: "Idle Found"}}, d.Events)
	assert.Equal(t, []metav1.Condition{conditions.False("A", "Overruled", "")}, d.Conditions)
	golden.Check(t, "testdata/followups.txt", table.Explain(input{}).String()+"\n\n"+table.Mermaid())

	assert.Empty(t, plain.Decide(input{}).Events, "the table that was extended stays as it was")
	assert.Equal(t, []string{"First"}, first.Explain(input{}).FollowUps)
}

func TestWithFollowUpsRefuses(t *testing.T) {
	for want, followUps := range map[string][]followUp{
		`follow-up "": the name is empty or repeated`:  {announcing("", sm.Guard{})},
		`follow-up "f": the name is empty or repeated`: {announcing("f", sm.Guard{}), announcing("f", sm.True("A"))},
		`follow-up "f": Then is nil`:                   {{Name: "f"}},
		`follow-up "f": there is no fact "B"`:          {announcing("f", sm.True("B"))},
		`follow-up "f" can never run`:                  {announcing("f", sm.All(sm.True("A"), sm.False("A")))},
	} {
		_, err := overruling(t).WithFollowUps(followUps...)
		assert.ErrorContains(t, err, want)
	}
}
