package branchplan_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	sm "github.com/settle/settle/statemachine"
	bp "github.com/settle/settle/terraform/branchplan"
)

// inOrder returns comments with the IDs 101, 102 and so on.
func inOrder(bodies ...string) (comments []bp.Comment) {
	for i, body := range bodies {
		comments = append(comments, bp.Comment{ID: int64(101 + i), Body: body, Created: requested})
	}
	return comments
}

func TestACommentThatRepeatsAnotherIsBlanked(t *testing.T) {
	a := posting{status: planned, text: "A"}
	b := posting{status: planned, text: "B"}
	answer := posting{status: planned, text: "A", annotations: replanned, comments: []bp.Comment{request, placeholder}}
	for name, c := range map[string]struct {
		last     posting
		comments []bp.Comment
		blanked  []int64
	}{
		"once":                        {a, inOrder(a.body()), nil},
		"twice":                       {a, inOrder(a.body(), "looks good", a.body()), []int64{103}},
		"twice, and then a new plan":  {b, inOrder(a.body(), a.body(), b.body()), []int64{102}},
		"again, after a newer plan":   {b, inOrder(a.body(), b.body(), a.body()), []int64{103}},
		"a plan that has come back":   {a, inOrder(a.body(), b.body(), a.body()), nil},
		"the same plan on request":    {answer, inOrder(a.body(), answer.body()), nil},
		"a quotation":                 {a, inOrder(a.body(), "> "+a.body()), nil},
		"a placeholder that was late": {answer, inOrder(answer.body(), placeholder.Body), []int64{102}},
		"a second placeholder":        {answer, inOrder(placeholder.Body, answer.body()), []int64{101}},
	} {
		t.Run(name, func(t *testing.T) {
			var blanked []int64
			for _, write := range (posting{status: planned, annotations: c.last.marks(), comments: c.comments}).writes() {
				blanked = append(blanked, write.(bp.PostResult).Replace)
			}
			require.Equal(t, c.blanked, blanked)
		})
	}
}

func TestARepeatThatCannotBeBlankedIsTriedForTenMinutes(t *testing.T) {
	a := posting{status: planned, text: "A"}
	plan := with(planObject(), "{status: {"+planned+"}, metadata: {annotations: {"+a.marks()+"}}}")
	comments := sm.Outcome{Action: noComments.Action, Value: inOrder(a.body(), a.body())}
	m := must(bp.New(bp.Options{PostPlans: true}))
	in := given([]*object{plan, planSource()}, pulls(seven), comments)
	in.Now = requested.Add(10 * time.Minute)
	actions := m.Decide(in).Actions
	require.Len(t, actions, 1, "the first attempt is made at any age")

	refused := in
	refused.Outcomes = append(in.Outcomes[:2:2], sm.Outcome{Action: actions[0].(sm.Try)[0], Err: errHost})
	refused.Records = m.Record(refused, refused.Outcomes)
	d := m.Decide(refused)
	require.Empty(t, d.Actions)
	require.Len(t, d.Events, 1)
	require.Equal(t, "RepeatStays", d.Events[0].Reason)
	require.Equal(t, "Polling", d.Conditions[0].Reason, "no result waits")

	in.Stored = refused.Records
	require.Equal(t, in.Stored, m.Record(in, nil))
	require.Empty(t, m.Decide(in).Actions)
	in.Now = in.Now.Add(-time.Second)
	require.Len(t, m.Decide(in).Actions, 1)
}
