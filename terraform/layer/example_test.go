package layer_test

import (
	"fmt"
	"time"

	"k8s.io/utils/ptr"

	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/terraform/layer"
)

func Example() {
	m, err := layer.New(layer.Options{NonDestructiveApply: true})
	if err != nil {
		panic(err)
	}
	now := time.Date(2026, time.May, 4, 10, 0, 0, 0, time.UTC)
	in := layer.Input{Now: now, UID: "1234", Observed: layer.Observed{
		Name:     "app",
		Settings: layer.Settings{OpenTofu: ptr.To(true), AutoApply: ptr.To(true)},
		LastPlan: layer.Report{Commit: "c1", Date: now.Format(time.UnixDate), Sum: ptr.To("9f2c"), Run: "app-plan-1/0"},
	}}
	query := m.Decide(in).Actions[0]
	fmt.Println(query)

	in.Outcomes = []statemachine.Outcome{{Action: query, Value: layer.Summary{Text: "Plan: 0 to add, 0 to change, 2 to destroy."}}}
	fmt.Println(m.Decide(in).Reason)

	in.Observed.Approval = "9f2c"
	fmt.Println(m.Decide(in).Actions[0])
	// Output:
	// read the summary of app-plan-1/0
	// held by the guard
	// create run app-apply-16ab4dafec at c1
}
