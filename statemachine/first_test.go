package statemachine_test

import (
	"fmt"
	"time"

	"github.com/settle/settle/requeue"
	sm "github.com/settle/settle/statemachine"
)

type certificate struct{ Expires time.Time }

type renew struct{}

func (renew) String() string { return "renew the certificate" }

func decide(in sm.Input[certificate, sm.NoRecords]) sm.Decision {
	due := in.Observed.Expires.Add(-24 * time.Hour)
	if in.Now.Before(due) {
		return sm.Decision{State: "Valid", Result: requeue.At(due, "renewal")}
	}
	return sm.Decision{State: "Expiring", Actions: []sm.Action{renew{}}}
}

func Example() {
	cert := certificate{Expires: time.Date(2030, 3, 1, 0, 0, 0, 0, time.UTC)}
	for _, now := range []time.Time{cert.Expires.AddDate(0, -1, 0), cert.Expires.Add(-time.Hour)} {
		d := decide(sm.Input[certificate, sm.NoRecords]{Observed: cert, Now: now})
		fmt.Println(d.State, d.Actions, d.Result)
	}
	// Output:
	// Valid [] 2030-02-28T00:00:00Z (renewal)
	// Expiring [renew the certificate] no timer
}
