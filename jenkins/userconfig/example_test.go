package userconfig_test

import (
	"fmt"
	"time"

	"github.com/settle/settle/jenkins/userconfig"
)

func Example() {
	m, err := userconfig.New(userconfig.Options{})
	if err != nil {
		panic(err)
	}
	in := userconfig.Input{Now: time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC), Observed: userconfig.Observed{
		BaseDone:   true,
		Pod:        userconfig.Pod{UID: "a-new-pod", Ready: true},
		Status:     userconfig.Status{LastBackup: 10, PendingBackup: 10},
		Containers: []string{"backup"},
		Backup:     userconfig.Backup{Container: "backup", RestoreContainer: "backup", HasBackup: true, HasRestore: true},
	}}
	in.Records = m.Record(in, nil)
	d := m.Decide(in)
	fmt.Println(d.State, d.Actions)

	// Output: Restoring [try [restore backup 10]]
}
