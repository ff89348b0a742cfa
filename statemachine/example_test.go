package statemachine_test

import (
	"fmt"
	"time"

	sm "github.com/settle/settle/statemachine"
)

// doc:table
type backups struct {
	Listed, Running bool
	Last            time.Time
}

type input = sm.Input[backups, sm.NoRecords]

type start struct{ After time.Time }

func (start) String() string { return "start a backup" }

func backupTable() (*sm.Table[backups, sm.NoRecords], error) {
	return sm.NewTable([]sm.Fact[backups, sm.NoRecords]{
		{Name: "Running", Test: func(in input) sm.Finding {
			switch {
			case !in.Observed.Listed:
				return sm.Unsure("ListFailed", "")
			case in.Observed.Running:
				return sm.Yes("JobActive", "")
			}
			return sm.No("NoJob", "")
		}},
		{Name: "Due", Test: func(in input) sm.Finding {
			if due := in.Observed.Last.Add(time.Hour); in.Now.Before(due) {
				return sm.No("Recent", "").Until(due)
			}
			return sm.Yes("TooOld", "")
		}},
	}, []sm.Rule[backups, sm.NoRecords]{
		{Name: "wait", When: sm.True("Running"), State: "Running"},
		{Name: "back up", When: sm.All(sm.False("Running"), sm.True("Due")), State: "Due",
			Then: func(in input, _ sm.Facts) sm.Decision {
				return sm.Decision{Actions: []sm.Action{start{After: in.Observed.Last}}}
			}},
		{Name: "rest", State: "Idle"},
	})
}

// doc:end

func ExampleTable_Explain() {
	table, err := backupTable()
	if err != nil {
		panic(err)
	}
	// The backup is overdue, but the jobs could not be listed.
	in := input{Now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
	fmt.Println(table.Decide(in).Actions)
	fmt.Println(table.Explain(in))
	// Output:
	// []
	// rule "rest" fired
	//   not "wait": Running is Unknown (ListFailed)
	//   not "back up": Running is Unknown (ListFailed)
}

func ExampleDeriveName() {
	fmt.Println(sm.DeriveName("My.App", "backup", "owner-uid", "7"))
	// Output: my-app-backup-0c19d5c697
}
