package lifecycle_test

import (
	"fmt"
	"time"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/jenkins/lifecycle"
)

// A Jenkins that was ready loses its pod.
func Example() {
	machine, err := lifecycle.New(lifecycle.Options{})
	if err != nil {
		panic(err)
	}
	in := lifecycle.Input{
		Now:   time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC),
		State: "ready",
		Observed: lifecycle.Observed{
			APIURL:   "http://ci:8080",
			Password: lifecycle.Secret{Name: "ci-admin-password", Exists: true},
			Token:    lifecycle.Secret{Name: "ci-admin-token", Exists: true},
			Workload: lifecycle.Workload{Exists: true, Total: 1, Updated: 1, Available: 0},
		},
	}
	decision := machine.Decide(in)
	ready, _ := conditions.Get(decision.Conditions, conditions.Ready)
	fmt.Println(ready.Status, ready.Message)
	fmt.Println(decision.Result)
	// Output:
	// False waiting for the Deployment's replicas: 1 wanted, 1 in all, 1 updated, 0 available
	// 2026-01-01T12:00:30Z (DeploymentNotReady)
}
