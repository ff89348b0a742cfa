package branchplan_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	sm "github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/machinetest"
	bp "github.com/settle/settle/terraform/branchplan"
)

func blank() bp.ConfigGap { return must(bp.ParseConfig(nil, "flux-system")).Gap }

func missing(namespace, name, runtimeNamespace string) bp.ConfigGap {
	return bp.MissingConfig(bp.Ref{Namespace: namespace, Name: name}, runtimeNamespace).Gap
}

func TestAMissingOrBlankConfigMap(t *testing.T) {
	const poll = 30 * time.Second
	withGap := func(gap bp.ConfigGap) bp.Input {
		in := given([]*object{planObject(), planSource()})
		in.Observed.Listed = false
		in.Observed.ConfigGap = gap
		return in
	}
	reported := *records(`{"planner": "earlier", "reported": {"ForkSkipped": [8]}}`)
	machinetest.Run(t, must(bp.New(bp.Options{})), []machinetest.Case[bp.Observed, bp.Records]{
		{
			Name: "without the default one, the runtime namespace is planned", Given: withGap(missing("infra", "branch-planner", "infra")),
			Actions: []sm.Action{listPulls}, Wake: poll,
		},
		{
			Name: "and no other namespace", Given: withGap(missing("flux-system", "branch-planner", "flux-system")),
			Actions: deletes(planObject()), Wake: poll,
		},
		{Name: "one of another name must exist", Given: withGap(missing("infra", "mine", "infra")), Wake: poll},
		{Name: "one in another namespace must exist", Given: withGap(missing("ci", "branch-planner", "infra")), Wake: poll},
		{Name: "a blank one removes nothing", Given: withGap(blank()), Wake: poll},
		{
			Name:    "a blank one overrules Listed, and keeps the records",
			Given:   edit(withGap(blank()), func(in *bp.Input) { in.Observed.Listed, in.Stored = true, reported }),
			Records: &reported, Wake: poll,
		},
	})
}

func TestWhoRemovesTheCopiesOfAPrimaryThatIsGone(t *testing.T) {
	const poll = 30 * time.Second
	planRef := bp.Ref{Namespace: "infra", Name: "app-pr-7"}
	// The copies bear the name of another planner than the one that decides, unless a case says otherwise.
	gone := func(selected []bp.Ref, copies ...*object) bp.Input {
		in := given(copies)
		in.Gone = true
		in.Observed.HasSelector = true
		in.Observed.Selected = selected
		return in
	}
	opts := bp.Options{Planner: "shard a"}
	ownSource := must(bp.PlanSource(primary(), source(), seven, opts))
	bystander := with(primary(), "metadata: {name: bystander}")
	machinetest.Run(t, must(bp.New(opts)), []machinetest.Case[bp.Observed, bp.Records]{
		{
			Name: "without a selector, any planner that lists it", Given: edit(gone(nil, planObject()), func(in *bp.Input) { in.Observed.HasSelector = false }),
			State: "Removing", Actions: deletes(planObject()), Wake: poll,
		},
		{Name: "the planner that selects its plan object", Given: gone([]bp.Ref{planRef}, planObject()), State: "Removing", Actions: deletes(planObject()), Wake: poll},
		{Name: "no other planner", Given: gone(nil, planObject(), planSource()), State: "Idle"},
		{Name: "another object's labels do not count", Given: gone([]bp.Ref{{Namespace: "infra", Name: "bystander"}}, bystander, planObject()), State: "Idle"},
		{Name: "a lone plan source is left to the planner that made it", Given: gone(nil, planSource()), State: "Idle"},
		{Name: "which removes it", Given: gone(nil, ownSource), State: "Removing", Actions: deletes(ownSource), Wake: poll},
		{
			Name: "the selector says nothing about a primary that exists", Given: edit(gone(nil, planObject()), func(in *bp.Input) { in.Gone = false }),
			Actions: []sm.Action{listPulls}, Wake: poll,
		},
	})
}

func TestAMissingConfigMapMeansTheDefaultSecret(t *testing.T) {
	config := bp.MissingConfig(bp.Ref{Namespace: "infra", Name: bp.DefaultConfigMap}, "infra")
	require.Equal(t, "infra/branch-planner-token", config.Credentials.String())
}
