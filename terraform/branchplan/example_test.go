package branchplan_test

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/terraform/branchplan"
)

func ExamplePlanObject() {
	app := primary() // the Terraform object infra/app, which applies the GitRepository "repo"

	pr := branchplan.PullRequest{Number: 7, Head: "fix"}
	plan, err := branchplan.PlanObject(app, pr, branchplan.Options{})
	if err != nil {
		panic(err)
	}
	source, _ := branchplan.SourceOf(plan)
	planOnly, _, _ := unstructured.NestedBool(plan.Object, "spec", "planOnly")
	fmt.Println(plan.GetName(), source, planOnly)

	// Output: app-pr-7 infra/repo-79cbfe4c4514f2f1fd0b-pr-7 true
}

// The machine first asks for the pull requests, and decides again with the answer.
func Example() {
	machine, err := branchplan.New(branchplan.Options{})
	if err != nil {
		panic(err)
	}
	in := branchplan.Input{Observed: branchplan.Observed{Primary: primary(), Source: source(), Listed: true}}
	query := machine.Decide(in).Actions[0]
	fmt.Println(query)

	open := branchplan.PullRequests{Items: []branchplan.PullRequest{{Number: 7, Head: "fix"}}}
	in.Outcomes = []statemachine.Outcome{{Action: query, Value: open}}
	fmt.Println(machine.Decide(in).Actions[0])
	// Output:
	// list the pull requests of https://git.example/acme/infra
	// try [create GitRepository infra/repo-79cbfe4c4514f2f1fd0b-pr-7; create Terraform infra/app-pr-7]
}
