package branchplan_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/validation"

	sm "github.com/settle/settle/statemachine"
	bp "github.com/settle/settle/terraform/branchplan"
)

func writesFor(app *object, copies ...*object) (writes []sm.Action) {
	in := given(copies, pulls(seven), noComments)
	in.Observed.Primary = app
	for _, steps := range must(bp.New(bp.Options{})).Decide(in).Actions {
		writes = append(writes, steps.(sm.Try)...)
	}
	return writes
}

func TestANewCopyGetsANameThatWorks(t *testing.T) {
	for spec, c := range map[string]struct {
		workspace string
		longest   int
	}{
		"interval: 1h":            {"default", 233},
		"workspace: a":            {"a", 238},
		"workspace: production":   {"production", 230},
		"dependsOn: []":           {"default", 233},
		"dependsOn: [{name: db}]": {"default", 41},
	} {
		for _, length := range []int{1, c.longest, c.longest + 1, 253} {
			name := strings.Repeat("p", length)
			app := with(primary(), fmt.Sprintf("{metadata: {name: %s}, spec: {%s}}", name, spec))
			plan := writesFor(app)[1].(bp.Create).Object
			require.Equal(t, length <= c.longest, plan.GetName() == name+"-pr-7", "%s, %d", spec, length)
			require.Empty(t, validation.IsDNS1123Subdomain("tfplan-"+c.workspace+"-"+plan.GetName()))
			require.Empty(t, validation.IsDNS1123Subdomain(plan.GetName()+"-tf-runner"))
			if strings.Contains(spec, "db") {
				require.Empty(t, validation.IsQualifiedName("tf.dependency.of."+plan.GetName()))
			}
			defaulted := with(app, "spec: {workspace: "+c.workspace+"}")
			require.Equal(t, plan.GetName(), must(bp.PlanObject(defaulted, seven, bp.Options{})).GetName())
		}
	}
}

func TestAnExistingCopyKeepsItsName(t *testing.T) {
	samples := parse("kind: Names\n" + stored("long-names.yaml")).Object
	app := with(primary(), "{metadata: {name: "+strings.Repeat("p", 253)+"}, spec: {workspace: default}}")
	planSource, short := must(bp.PlanSource(app, source(), seven, bp.Options{})), must(bp.PlanObject(app, seven, bp.Options{}))
	requireYAML(t, stored("short-name.yaml"), tree{"planObject": short.GetName()})
	long := short.DeepCopy()
	long.SetName(samples["planObject"].(string))
	require.Empty(t, writesFor(app, planSource, long))
	require.Equal(t, []sm.Action(deletes(long)[0].(sm.Try)), writesFor(app, planSource, long, short), "of two, the one that works stays")

	free := with(app, "spec: {workspace: a}")
	writes := writesFor(free, planSource, short)
	require.Len(t, writes, 1)
	require.Equal(t, short.GetName(), writes[0].(bp.Update).Object.GetName())
}

func TestAFilterThatIsNotUnderstoodPlansAndRemovesNothing(t *testing.T) {
	for name, c := range map[string]struct {
		spec string
		opts bp.Options
	}{
		"a blank label":            {opts: bp.Options{Label: " "}},
		"the scope as text":        {spec: "branchPlanner: {enablePathScope: 'true'}"},
		"the planner as a boolean": {spec: "branchPlanner: true"},
		"the path as a list":       {spec: "branchPlanner: {enablePathScope: true}, path: [infra]"},
	} {
		app := with(primary(), "spec: {"+c.spec+"}")
		for _, objects := range [][]*object{{app}, {app, must(bp.PlanObject(app, seven, c.opts)), planSource()}} {
			actions, reasons := actionsFor(c.opts, given(objects, pulls(seven), noComments))
			require.Empty(t, actions, name)
			require.Equal(t, []string{"FilterInvalid"}, reasons, name)
		}
	}
}
