package branchplan_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	sm "github.com/settle/settle/statemachine"
	bp "github.com/settle/settle/terraform/branchplan"
)

func TestTheTableExplainsTheWholeDecision(t *testing.T) {
	const poll, retry, noStatus = "wake for the next poll", "retry a postponed request", "store no status"
	unlisted := func(in *bp.Input) { in.Observed.Listed = false }
	m := must(bp.New(bp.Options{AllowedNamespaces: []string{"infra"}}))
	for name, c := range map[string]struct {
		in   bp.Input
		want []string
	}{
		"planned":               {given(nil, pulls()), []string{poll}},
		"postponed":             {given(nil, sm.Outcome{Action: listPulls, Value: bp.Postponed{}}), []string{poll, retry}},
		"never listed":          {edit(given(nil), unlisted), []string{poll, noStatus}},
		"listed earlier":        {edit(edit(given(nil), unlisted), func(in *bp.Input) { in.State = "Planning" }), []string{poll}},
		"gone, without copies":  {edit(given(nil), func(in *bp.Input) { in.Gone = true }), nil},
		"namespace not allowed": {given([]*object{with(primary(), "metadata: {namespace: other}")}), []string{poll}},
	} {
		require.Equal(t, c.want, m.Table.Explain(c.in).FollowUps, name)
		require.Equal(t, m.Table.Decide(c.in), m.Decide(c.in), name)
	}
}
